"""The playground, in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.browser import chromium
from tests.helpers import STORY, eventually, silence, wav16
from tests.realtime.parts import chat_server
from tests.serving import borrowing, in_thread

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
AWKWARD = """@It's "$HOME" `id`; a\\b <ẹ>"""
MARKET = re.compile("market early in the morning", re.IGNORECASE)


@pytest.fixture(scope="module")
def recording(spoken, tmp_path_factory):
    path = tmp_path_factory.mktemp("playground") / "market.wav"
    path.write_bytes(wav16(silence(0.5), spoken(STORY[0]), silence(5)))
    return path


@pytest.fixture(scope="module")
def browser(recording):
    microphone = (
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={recording}",
    )
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(*microphone) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page that must log no error, bar the statuses in `page.refusals`, and stay at home.

    Name it after `scripted_server`, so that it closes before the server does.
    """
    permissions = ["microphone", "clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.refusals = []
        errors, urls = [], []
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        yield page
    allowed = [f"status of {status}" for status in page.refusals]
    assert [error for error in errors if not any(text in error for text in allowed)] == []
    # The browser's own audio controls load their icons from data: URLs.
    assert len({urlsplit(url).netloc for url in urls if not url.startswith("data:")}) == 1


def visit(page, server, tab="Speak"):
    page.goto(server.url)
    expect(page.locator("#server-state")).to_have_text("Ready")
    return switch(page, tab)


def switch(page, tab):
    page.get_by_role("tab", name=tab).click()
    return page.get_by_role("tabpanel", name=tab)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def state(panel):
    return panel.locator(".stage [role=status]")


def figure(panel, label):
    return panel.locator(f"dt:text-is('{label}') + dd")


def saved(panel, name):
    with panel.page.expect_download() as download:
        button(panel, name).click()
    return download.value.path()


def choose(panel, path):
    with panel.page.expect_file_chooser() as chooser:
        button(panel, "Choose a file").click()
    chooser.value.set_files(path)


def speak(panel, text):
    panel.get_by_label("Text").fill(text)
    with panel.page.expect_request("**/v1/audio/speech") as request:
        button(panel, "Speak").click()
    return request.value.post_data_json


def enroll(panel, name, path, transcript=""):
    panel.get_by_label("Name").fill(name)
    choose(panel, path)
    panel.get_by_label("Transcript").fill(transcript)
    panel.get_by_role("checkbox").check()


def copied(panel, language):
    button(panel, language).click()
    button(panel, "Copy").click()
    expect(panel.get_by_text("Copied")).to_be_visible()
    return panel.page.evaluate("navigator.clipboard.readText()")


def run(code, language, folder, **environment):
    program = "sh" if language == "curl" else sys.executable
    return subprocess.check_output(
        [program, "-c", code], cwd=folder, env=os.environ | environment, text=True
    )


def answer_speech_with(page, *events):
    body = "".join(f"data: {event}\n\n" for event in events)
    page.route("**/v1/audio/speech", lambda route: route.fulfill(body=body))


def painted(panel):
    return panel.locator("canvas").evaluate(
        """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
            .data.filter(Boolean).length"""
    )


def test_speaks_draws_replays_and_downloads(page, cpu_server):
    panel = visit(page, cpu_server)
    blank = painted(panel)
    speak(panel, STORY[0])
    expect(state(panel)).to_have_text("Complete")
    expect(button(panel, "Stop")).to_be_disabled()  # It has played to the end.
    assert painted(panel) > 5 * blank
    expect(figure(panel, "First audio")).to_have_text(re.compile(r"\d m?s"))
    assert float(figure(panel, "Real-time factor").inner_text()) > 0

    path = saved(panel, "Download WAV")
    samples, rate = soundfile.read(path, dtype="int16")
    body = {"input": STORY[0], "response_format": "pcm"}
    direct = np.frombuffer(cpu_server.post("/v1/audio/speech", json=body).content, "<i2")
    assert rate == 24000
    np.testing.assert_allclose(samples, direct, atol=2)

    button(panel, "Replay").click()
    expect(button(panel, "Stop")).to_be_enabled()


def test_stop_ends_a_long_text_and_says_so(page, cpu_server):
    panel = visit(page, cpu_server)
    speak(panel, " ".join(STORY * 8))
    expect(figure(panel, "Length")).to_have_text(re.compile(r"\d"))
    expect(state(panel)).to_have_text("Generating")
    button(panel, "Stop").click()
    expect(state(panel)).to_have_text("Stopped early")
    expect(button(panel, "Stop")).to_be_disabled()


def test_sends_speed_and_language_and_shows_warnings(scripted_server, page):
    panel = visit(page, scripted_server(asr_engine="auto"))
    panel.get_by_label("Speed").fill("1.5")
    panel.get_by_label("Translate to").fill("Welsh")
    assert speak(panel, "Good morning.")["speed"] == 1.5
    expect(panel.locator(".warning").first).to_contain_text("'Welsh' is not one of")


@pytest.mark.parametrize(
    ("ending", "message"),
    [([], "closed before"), (['{"error": {"message": "The engine died."}}'], "The engine died.")],
)
def test_a_broken_stream_does_not_look_complete(page, cpu_server, ending, message):
    panel = visit(page, cpu_server)
    answer_speech_with(page, '{"type": "speech.audio.delta", "audio": "AAAAAAAA"}', *ending)
    speak(panel, "Hello.")
    expect(panel.locator(".error")).to_contain_text(message)
    expect(state(panel)).to_have_text("Incomplete")


def test_transcribes_a_file_and_saves_subtitles(page, cpu_server, recording):
    panel = visit(page, cpu_server, "Transcribe")
    choose(panel, recording)
    button(panel, "Transcribe").click()
    expect(state(panel)).to_have_text("Complete")
    expect(panel.locator(".transcript")).to_contain_text(MARKET)
    expect(figure(panel, "Language")).to_have_text("English")
    assert re.match(
        r"1\n00:00:0\d,\d+ --> .*\n.*children", saved(panel, "Download SRT").read_text()
    )
    assert saved(panel, "Download VTT").read_text().startswith("WEBVTT")


def test_transcribes_the_microphone(page, cpu_server, recording):
    panel = visit(page, cpu_server, "Transcribe")
    button(panel, "Record").click()
    seconds = soundfile.info(recording).duration + 1
    page.wait_for_function(
        "([clock, seconds]) => parseInt(clock.textContent) > seconds",
        arg=[panel.locator(".drop small").element_handle(), seconds],
    )
    button(panel, "Stop recording").click()
    button(panel, "Transcribe").click()
    expect(state(panel)).to_have_text("Complete")
    expect(panel.locator(".transcript")).to_contain_text("market")


def test_a_dropped_file_that_is_not_audio_shows_the_servers_message(page, cpu_server):
    refusal = cpu_server.post("/v1/audio/transcriptions", files={"file": ("notes.txt", b"notes")})
    page.refusals.append(refusal.status_code)
    panel = visit(page, cpu_server, "Transcribe")
    dropped = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["notes"], "notes.txt"));
            return transfer;
        }"""
    )
    panel.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    button(panel, "Transcribe").click()
    expect(panel.locator(".error")).to_have_text(refusal.json()["error"]["message"])


def test_enrolls_speaks_and_deletes_and_html_stays_text(scripted_server, page, recording):
    name, server = "<img src=x onerror=alert(1)>", scripted_server(asr_engine="auto")
    panel = visit(page, server, "Voices")
    enroll(panel, name, recording)
    button(panel, "Enroll").click()
    row = panel.get_by_role("list", name="Enrolled voices").get_by_role("listitem")
    expect(row.locator("strong")).to_have_text(name)
    expect(row.locator("q")).to_contain_text(MARKET)

    speaking = switch(page, "Speak")
    speaking.get_by_label("Voice").select_option(label=name)
    stored = server.get("/v1/audio/voices").json()["data"][-1]
    assert speak(speaking, "Good morning.")["voice"] == stored["id"]
    expect(state(speaking)).to_have_text("Complete")
    assert page.locator("main img").count() == 0

    switch(page, "Voices")
    page.once("dialog", lambda dialog: dialog.accept())
    button(panel, f"Delete {name}").click()
    expect(row).to_have_count(0)
    assert stored not in server.get("/v1/audio/voices").json()["data"]
    expect(switch(page, "Speak").get_by_label("Voice")).to_have_value("")


def test_says_when_the_model_cannot_clone(page, cpu_server):
    panel = visit(page, cpu_server, "Voices")
    expect(panel.get_by_text("cannot clone voices")).to_be_visible()
    expect(button(panel, "Enroll")).to_be_disabled()


def test_asks_for_the_key_and_keeps_it_out_of_snippets(scripted_server, page, tmp_path):
    page.refusals.append(401)
    page.goto(scripted_server(asr_engine="auto", api_key="open-sesame").url)
    for key, status in [("wrọng", 401), ("open-sesame", 200)]:
        page.get_by_label("API key").fill(key)
        with page.expect_response("**/v1/audio/voices") as response:
            button(page, "Use key").click()
        assert response.value.status == status
    expect(page.get_by_label("API key")).to_be_hidden()

    page.reload()
    panel = switch(page, "Speak")
    speak(panel, "Good morning.")
    expect(state(panel)).to_have_text("Complete")
    panel.get_by_label("Text").fill(AWKWARD)
    for language in ("curl", "Python"):
        code = copied(panel, language)
        assert "open-sesame" not in code
        run(code, language, tmp_path, SPEECHKIT_API_KEY="open-sesame")
        assert soundfile.info(tmp_path / "speech.mp3").duration > 0
        (tmp_path / "speech.mp3").unlink()


@pytest.mark.parametrize("language", ["curl", "Python"])
def test_a_copied_form_arrives_as_typed(scripted_server, page, recording, tmp_path, language):
    server = scripted_server(asr_engine="auto")
    panel = visit(page, server, "Voices")
    path = shutil.copy(recording, tmp_path / """it's; a, "take" $1.wav""")
    enroll(panel, AWKWARD, path, transcript=f"<{STORY[0]}")
    run(copied(panel, language), language, tmp_path)
    stored = server.get("/v1/audio/voices").json()["data"][-1]
    assert (stored["name"], stored["transcript"]) == (AWKWARD, f"<{STORY[0]}")


def test_the_copied_transcription_runs(page, cpu_server, recording):
    panel = visit(page, cpu_server, "Transcribe")
    choose(panel, recording)
    panel.get_by_label("Spoken language").fill("English")
    panel.get_by_label("Translate to English").check()
    code = copied(panel, "curl")
    assert "'language=English'" in code
    assert "'to_language=en'" in code
    assert MARKET.search(run(code, "curl", recording.parent))


def test_waits_while_the_server_warms_up(page, cpu_server):
    page.refusals.append(503)
    loading = {"error": {"message": "The models are loading."}}
    page.route("**/v1/audio/voices", lambda route: route.fulfill(status=503, json=loading))
    page.goto(cpu_server.url)
    expect(page.get_by_role("alert")).to_contain_text("warming up. The models are loading.")
    page.unroute("**/v1/audio/voices")
    expect(page.locator("#server-state")).to_have_text("Ready")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_works_behind_a_path_prefix(page, cpu_server):
    urls = []

    def proxy(route):
        urls.append(route.request.url)
        route.fulfill(response=route.fetch(url=route.request.url.replace("/prefix/", "/")))

    page.route("**/*", proxy)
    page.goto(f"{cpu_server.url}/prefix/")
    expect(page.locator("#server-state")).to_have_text("Ready")
    assert all(url.startswith(f"{cpu_server.url}/prefix/") for url in urls)
    assert "/prefix/v1/audio/speech" in copied(switch(page, "Speak"), "curl")
    page.unroute_all(behavior="wait")


def test_tabs_follow_the_arrow_keys_and_fit_a_phone(page, cpu_server):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, cpu_server)
    for name in ("Transcribe", "Talk", "Voices", "Speak"):
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("tabpanel")).to_have_accessible_name(name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_verifies_and_follows_captions(page, cpu_server):
    panel = visit(page, cpu_server)
    panel.get_by_label("Verify the speech").check()
    panel.get_by_label("Captions").check()
    speak(panel, STORY[0])
    expect(panel.locator(".chips li")).to_have_text("Passed: 100%, 1 take")
    expect(panel.locator(".captions")).to_have_text(STORY[0])
    button(panel, "Replay").click()
    expect(panel.locator(".captions [aria-current]")).to_have_count(1)
    assert "children" in saved(panel, "Download VTT").read_text()


def test_says_who_spoke(page, cpu_server, spoken, other_voices, tmp_path):
    (tmp_path / "talk.wav").write_bytes(wav16(spoken(STORY[0]), other_voices[0](STORY[2])))
    panel = visit(page, cpu_server, "Transcribe")
    choose(panel, tmp_path / "talk.wav")
    panel.get_by_label("Who spoke").check()
    button(panel, "Transcribe").click()
    expect(state(panel)).to_have_text("Complete")
    expect(panel.locator(".speaker")).to_have_text(["A:", "B:"])
    assert "b: on the way" in saved(panel, "Download SRT").read_text().lower()


def test_talks_is_answered_and_interrupts(cpu_kit, page):
    """The microphone repeats its sentence, and so speaks over the answer."""
    with (
        chat_server() as chat,
        borrowing(cpu_kit, chat_url=chat.url, api_key="a key/=") as kit,
        in_thread(kit) as server,
    ):
        chat.scripts = [[" ".join(STORY[1:])]] * 20
        page.refusals.append(401)
        page.goto(server.url)
        page.get_by_label("API key").fill("a key/=")
        button(page, "Use key").click()
        panel = switch(page, "Talk")
        panel.get_by_label("Instructions").fill("Tell a story.")
        button(panel, "Start talking").click()
        expect(panel.locator("li.user").first).to_have_text(MARKET)
        expect(panel.locator("li.assistant", has_text="…").first).to_be_visible()
        expect(figure(panel, "Wait for the answer")).to_have_text(re.compile(r"\d m?s"))
        eventually(lambda: any(role == "assistant" for role, _ in chat.history), 120)
        assert chat.requests[0]["messages"][0]["content"] == "Tell a story."
        assert not any(STORY[-1] in text for _, text in chat.history)
        expect(panel.locator(".error")).to_have_count(0)
        button(panel, "Hang up").click()
        expect(state(panel)).to_have_text("Ended")
        key = {"authorization": "Bearer a key/="}
        eventually(lambda: "conversations 0" in server.get("/metrics", headers=key).text)
