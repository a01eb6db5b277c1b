"""ElevenLabs' SDK, and LiveKit's plugin for it, outside a call."""

import asyncio
import re
import ssl
import statistics
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.agents.parts import is_about, words
from tests.helpers import STORY

pytestmark = [pytest.mark.full, pytest.mark.slow]

TEXT = " ".join(STORY[:3])


def assert_timed(starts, client, name):
    """The words are the text's, and start about where the recognizer hears them in that file."""
    assert [word for word, _ in starts] == TEXT.split()
    transcript = client.kit.transcribe((client.folder / name).read_bytes(), word_times=True)
    heard = [word for segment in transcript.segments for word in segment.words]
    errors = [
        min(abs(word.start - start) for word in alike)
        for text, start in starts
        if (alike := [word for word in heard if words(word.text) == words(text)])
    ]
    assert len(errors) > 0.8 * len(starts)
    assert statistics.median(errors) < 0.25 and max(errors) < 0.8


def word_starts(alignments):
    text = "".join(character for each in alignments for character in each["characters"])
    times = [time for each in alignments for time in each["character_start_times_seconds"]]
    return [(word[0], times[word.start()]) for word in re.finditer(r"\S+", text)]


def test_elevenlabs_sdk_speaks_over_http(client, serve):
    report = client.run(serve(), "elevenlabs", "on_elevenlabs", "http", TEXT)
    assert is_about(client.heard("morning.mp3"), "Good morning to you all.")
    for name in ("convert.pcm", "stream.mp3", "timed.mp3", "timed-stream.mp3"):
        assert is_about(client.heard(name), TEXT), name
    assert report["fetched"] == report["voices"][0] == report["searched"][0]
    assert_timed(word_starts(report["whole"]), client, "timed.mp3")
    assert_timed(word_starts(report["parts"]), client, "timed-stream.mp3")


def test_elevenlabs_sdk_streams_text_in_through_a_tls_proxy(client, serve, tmp_path):
    with behind_tls(serve(), tmp_path) as (url, certificate):
        client.run(url, "elevenlabs", "on_elevenlabs", "socket", TEXT, SSL_CERT_FILE=certificate)
    assert is_about(client.heard("realtime.mp3"), TEXT)


def test_elevenlabs_sdk_streams_text_in_without_tls_when_told_to(client, serve):
    client.run(serve(), "elevenlabs elevenlabs-plain", "on_elevenlabs", "socket", TEXT)
    assert is_about(client.heard("realtime.mp3"), TEXT)


def said_in(sent):
    times = filter(None, (each.get("normalizedAlignment") for each in sent))
    return "".join(character for each in times for character in each["chars"])


def test_elevenlabs_sdk_keeps_amounts_whole_if_it_is_given_whole_words(client, serve, sent):
    text = "|".join("It is $1,250.50 at -3.5 degrees. 2 are due.")
    recipes = "elevenlabs elevenlabs-plain elevenlabs-words"
    client.run(serve(), recipes, "on_elevenlabs", "socket", text)
    assert " ".join(said_in(sent).split()) == (
        "It is one thousand two hundred fifty dollars and fifty cents at minus three point five "
        "degrees. two are due."
    )


def test_elevenlabs_sdk_never_has_two_numbers_joined(client, serve, sent):
    """The program ends a piece at each bar."""
    text = (
        "Your balance is N500. |2 payments are due. |Press 1. |2 is for| $|5|,|000|.| See| www|."
        "example|.com| at| 9|:|00| a|.m|.| Rooms 101, |102 are free."
    )
    client.run(serve(), "elevenlabs elevenlabs-plain", "on_elevenlabs", "socket", text)
    assert " ".join(re.findall(r"\w+", said_in(sent))) == (
        "Your balance is five hundred naira two payments are due Press one two is for five "
        "thousand dollars See WWW dot example dot com at nine AM Rooms one hundred one one hundred "
        "two are free"
    )
    (warning,) = (warning for each in sent for warning in each.pop("warnings", ()))
    assert "was read as two" in warning


def test_livekit_lists_voices_and_speaks_whole_and_streamed_text(client, serve):
    report = client.run(serve(), "livekit", "on_livekit_tts", TEXT)
    assert report["voices"]
    assert is_about(client.heard("synthesize.wav"), TEXT)
    assert is_about(client.heard("stream.wav"), TEXT)
    starts = [(word.strip(), start) for word, start in report["words"] if word.strip()]
    assert_timed(starts, client, "stream.wav")
    assert client.complaints() == []


@contextmanager
def behind_tls(url, folder):
    """The address of a proxy that adds TLS to this server, and the path of its certificate."""
    certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(reader, writer):
        replies, requests = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(copy(reader, requests), copy(replies, writer))

    with asyncio.Runner() as runner:
        proxy = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        loop = runner.get_loop()
        (thread := threading.Thread(target=loop.run_forever)).start()
        try:
            yield f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", certificate
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            proxy.close()
