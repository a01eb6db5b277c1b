import base64
import io
import json
import shutil
import socket
import tempfile
import time
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import requests

from speechkit.core.options import DubOptions
from speechkit.kit import DubArguments
from tests.dub.parts import packets, script
from tests.helpers import eventually, wav16
from tests.realtime.parts import HOLD
from tests.serving import borrowing, in_thread, with_tones

PATH = "/v1/audio/dubbing"
LINES = script((1, 2, "Hola.", "A"), (3, 4, "Adiós.", "B"), language="es")


@pytest.fixture
def server(chat, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with with_tones(chat_url=chat.url, max_dubs=1, max_audio_seconds=60) as live:
        yield live


def form(video, lines=LINES, **fields):
    files = {"file": ("talk.mp4", video.read_bytes()), "script": ("a.vtt", lines)}
    return {"files": files, "data": {"to_language": "en"} | fields}


def test_the_reply_is_the_file(server, humming, tmp_path):
    reply = server.post(PATH, **form(humming, clonee="true"))
    assert (reply.status_code, reply.headers["content-type"]) == (200, "video/mp4")
    assert reply.headers["x-speechkit-translator"] == "chat"
    assert "did you mean clone?" in reply.headers["x-speechkit-warnings"]
    (tmp_path / "out.mp4").write_bytes(reply.content)
    assert packets(tmp_path / "out.mp4") == packets(humming)


def test_a_dub_has_let_go_of_everything_when_its_reply_ends(server, humming, tmp_path, monkeypatch):
    remove = shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", lambda *a, **k: (time.sleep(0.3), remove(*a, **k)))
    for _ in range(2):
        assert server.post(PATH, **form(humming)).status_code == 200
        assert not [*tmp_path.glob("speechkit-*")]


def test_a_zip_holds_everything_and_a_script_comes_alone(server, humming):
    fields = {"response_format": "zip", "format": "mkv", "voices": '{"A": "high"}'}
    archive = zipfile.ZipFile(io.BytesIO(server.post(PATH, **form(humming, **fields)).content))
    assert archive.namelist() == ["dub.en.mkv", "dub.en.srt", "script.vtt", "report.json"]
    report = json.loads(archive.read("report.json"))
    assert report["voices"] == [{"speaker": "A", "voice": "high"}, {"speaker": "B", "voice": "low"}]
    assert [(line["text"], line["start"]) for line in report["lines"]] == [
        ("HOLA.", 1),
        ("ADIÓS.", 3),
    ]
    alone = server.post(PATH, **form(humming, response_format="script"))
    assert alone.content == archive.read("script.vtt") and "<v B>ADIÓS." in alone.text


def test_a_stream_has_progress_then_the_file_then_the_report(server, humming, tmp_path):
    reply = server.post(PATH, **form(humming, stream="true"))
    events = [json.loads(line[6:]) for line in reply.content.split(b"\n\n") if line]
    kinds = list(dict.fromkeys(event["type"] for event in events))
    assert kinds == ["dub.progress", "dub.delta", "dub.done"] and "HOLA." in events[-1]["subtitles"]
    data = base64.b64decode("".join(event.get("data", "") for event in events))
    (tmp_path / "out.mp4").write_bytes(data)
    assert packets(tmp_path / "out.mp4") == packets(humming)


@pytest.mark.parametrize("stream", ["false", "true"])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"to_language": ""}, "to_language is needed"),
        ({"format": "../x.mp4"}, "format must be one of"),
        ({"voices": "A=high"}, "voices is not valid JSON"),
        ({"voices": '{"A": 1}'}, "voices must be an object"),
        ({"clone": "maybe"}, "clone must be true or false"),
        ({"translator": "me"}, "translator must be auto"),
        ({"lines": b"/etc/hosts"}, "has no SRT or WebVTT cues"),
        ({"lines": script((70, 71, "Hi."))}, "SPEECHKIT_MAX_AUDIO_SECONDS"),
    ],
)
def test_a_bad_request_is_a_400(fields, message, stream, server, humming):
    reply = server.post(PATH, **form(humming, stream=stream, **fields))
    assert reply.status_code == 400 and message in reply.json()["error"]["message"]


@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_hang_up_stops_the_work_and_frees_its_slot(stream, server, chat, humming, tmp_path):
    usual, chat.scripts = chat.answer, [["Hello."]]
    chat.answer = lambda _: [HOLD]
    request = requests.Request("POST", server.url, **form(humming, stream=stream)).prepare()
    address = urlsplit(server.url)
    with closing(socket.create_connection((address.hostname, address.port))) as caller:
        headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        caller.sendall(f"POST {PATH} HTTP/1.1\r\nhost: x\r\n{headers}\r\n".encode() + request.body)
        eventually(lambda: len(chat.requests) == 3)
        refused = server.post(PATH, **form(humming))
        assert refused.status_code == 429 and "SPEECHKIT_MAX_DUBS" in refused.text
    eventually(lambda: chat.hang_ups == 2 and not [*tmp_path.glob("speechkit-*")])
    chat.answer = usual
    eventually(lambda: server.post(PATH, **form(humming)).status_code == 200)


def test_every_option_is_in_openapi_and_known_to_type_checkers(server):
    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    assert set(DubArguments.__annotations__) == set(DubOptions.declared())
    assert set(DubOptions.declared()) - set(schemas["DubForm"]["properties"]) == {"known_speakers"}


@pytest.mark.slow
def test_a_translation_can_be_subtitles(cpu_kit, chat, spoken):
    with borrowing(cpu_kit, chat_url=chat.url) as kit, in_thread(kit) as live:
        subtitles = live.openai.audio.transcriptions.create(
            model="whisper-1",
            file=wav16(spoken("The market opens early.")),
            response_format="srt",
            extra_body={"to_language": "ha"},
        )
    assert "THE MARKET OPENS EARLY." in subtitles
