"""A client of ElevenLabs' sockets, and the ways in which real ones add up character times."""

import base64
import json
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

WAIT_SECONDS = 60


class TextSocket:
    def __init__(self, socket):
        self.socket, self.seen = socket, []

    def send(self, text=None, **fields):
        self.socket.send(json.dumps(fields if text is None else {"text": text, **fields}))

    def next(self):
        self.seen.append(json.loads(self.socket.recv(WAIT_SECONDS)))
        return self.seen[-1]

    def until(self, key, context=None):
        """The next message of this context in which `key` is set."""
        while not ((message := self.next()).get(key) and message.get("contextId") == context):
            pass
        return message

    def until_closed(self):
        with suppress(ConnectionClosed):
            while True:
                self.next()
        return self.socket.close_code

    def say(self, *pieces, **opening):
        """A whole stream, to its end."""
        self.send(" ", **opening)
        for piece in (*pieces, ""):
            self.send(piece)
        assert self.until_closed() == 1000
        assert self.seen[-1]["isFinal"]
        return self

    def of(self, context):
        return [message for message in self.seen if message.get("contextId") == context]

    def audio(self, context=None):
        return b"".join(base64.b64decode(each.get("audio") or "") for each in self.of(context))

    def warnings(self):
        return " ".join(warning for each in self.seen for warning in each.get("warnings", ()))

    def words(self, context=None, key="alignment", from_start=False):
        """Each word that a space has ended, with its start, and the end of the last character."""
        words, word, began, end = [], "", 0, 0
        for times in filter(None, (message.get(key) for message in self.of(context))):
            base = 0 if from_start else end
            rows = zip(
                times["chars"], times["charStartTimesMs"], times["charDurationsMs"], strict=True
            )
            for character, start, duration in rows:
                assert base + start >= end
                assert duration >= 0
                end = base + start + duration
                if character != " ":
                    began, word = began if word else base + start, word + character
                elif word:
                    words.append((word, began / 1000))
                    word = ""
        return words, end / 1000

    def text(self, context=None, key="alignment", **how):
        return " ".join(word for word, _ in self.words(context, key, **how)[0])


@contextmanager
def text_socket(live, voice="low", multi=False, headers=None, connecting=None, **query):
    route = "multi-stream-input" if multi else "stream-input"
    query = urlencode({"output_format": "pcm_24000"} | query)
    url = f"{live.url.replace('http', 'ws')}/v1/text-to-speech/{voice}/{route}?{query}"
    with connect(url, additional_headers=headers, proxy=None, **connecting or {}) as socket:
        yield TextSocket(socket)
