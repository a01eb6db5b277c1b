"""A realtime caller for the measurements, which notes when each event arrives."""

import base64
import json
import threading
import time
from typing import Any, NamedTuple

from websockets.sync.client import connect

from speechkit import SpeechKit
from speechkit.audio.pcm import to_pcm16
from speechkit.core.speech import Samples

STOPPED = "input_audio_buffer.speech_stopped"
WORDS = "conversation.item.input_audio_transcription.delta"
HEARD = "conversation.item.input_audio_transcription.completed"
AUDIO = "response.output_audio.delta"
STEP_SECONDS = 0.02


class Arrival(NamedTuple):
    seconds: float
    """Since the audio began."""
    event: dict[str, Any]


def call(
    url: str, audio: Samples, rate: int, session: dict[str, Any], until: str | None
) -> list[Arrival]:
    """At a speaker's pace until an event of this type. With none, as fast as the server hears."""
    with connect(url.replace("http", "ws") + "/v1/realtime", ping_interval=None) as socket:

        def send(type: str, **fields: Any) -> None:
            socket.send(json.dumps({"type": type, **fields}))

        def talk() -> None:
            step = round(STEP_SECONDS * rate) if until else len(audio)
            for first in range(0, len(audio), step):
                if until:
                    time.sleep(max(0, start + (first + step) / rate - time.perf_counter()))
                data = base64.b64encode(to_pcm16(audio[first : first + step]))
                send("input_audio_buffer.append", audio=data.decode())
            send("session.update", session={})

        def read(last: str) -> list[Arrival]:
            arrivals: list[Arrival] = []
            while not arrivals or arrivals[-1].event["type"] != last:
                event = json.loads(socket.recv())
                if event["type"] == "error" or ("session" in event and event["warnings"]):
                    raise RuntimeError(event.get("error") or event["warnings"])
                arrivals.append(Arrival(time.perf_counter() - start, event))
            return arrivals

        start = time.perf_counter()
        format = {"audio": {"input": {"format": {"type": "audio/pcm", "rate": rate}}}}
        send("session.update", session=session | format)
        read("session.updated")
        start = time.perf_counter()
        (talker := threading.Thread(target=talk)).start()
        arrivals = read(until or "session.updated")
        talker.join()
        return arrivals


def first(arrivals: list[Arrival], type: str) -> float:
    return next(seconds for seconds, event in arrivals if event["type"] == type)


def reconfigure(kit: SpeechKit, **settings: object) -> None:
    """For the calls from now on, on the same engines. Other settings return to the kit's own."""
    kit.runtime.settings = kit.settings.model_copy(update=settings)
