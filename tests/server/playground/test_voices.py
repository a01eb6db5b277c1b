"""The playground's Voices tab, in Chromium."""

import re
import shutil
from unittest.mock import patch

import pytest
from playwright.sync_api import expect

from speechkit.core.errors import StoreError
from speechkit.voices.store import VoiceStore
from tests.helpers import REFERENCE, STORY
from tests.server.playground.steps import (
    AWKWARD,
    MARKET,
    button,
    choose,
    control,
    copied,
    error,
    run,
    speak,
    state,
    switch,
    visit,
)

pytestmark = pytest.mark.slow

STATE = "**/v1/playground/state"


def fill_in(panel, name, path, transcript=""):
    control(panel, "Name").fill(name)
    choose(panel, path)
    control(panel, "Transcript").fill(transcript)
    panel.get_by_role("checkbox").check()


def rows(panel):
    return panel.get_by_role("list", name="Enrolled voices").get_by_role("listitem")


def test_the_spoken_language_chooses_the_recognizer(scripted_server, page, recording):
    panel = visit(page, scripted_server(asr_engine="auto"), "Voices")
    fill_in(panel, "Ada", recording)
    control(panel, "Spoken language").fill("Igbo")
    page.refusals.append(400)
    button(panel, "Enroll").click()
    expect(panel.locator("form")).to_contain_text("For Igbo, set SPEECHKIT_ASR_MODEL=")


def test_enrolls_speaks_and_deletes_and_html_stays_text(scripted_server, page, recording):
    name, server = "<img src=x onerror=alert(1)>", scripted_server(asr_engine="auto")
    panel = visit(page, server, "Voices")
    fill_in(panel, name, recording)
    button(panel, "Enroll").click()
    expect(rows(panel).locator("strong")).to_have_text(name)
    expect(rows(panel).locator("q")).to_contain_text(MARKET)

    speaking = switch(page, "Speak")
    control(speaking, "Voice").select_option(label=name)
    stored = server.get("/v1/audio/voices").json()["data"][-1]
    assert speak(speaking, "Good morning.")["voice"] == stored["id"]
    expect(state(speaking)).to_have_text("Complete")
    assert page.locator("main img").count() == 0

    switch(page, "Voices")
    page.once("dialog", lambda dialog: dialog.accept())
    button(panel, f"Delete {name}").click()
    expect(rows(panel)).to_have_count(0)
    assert stored not in server.get("/v1/audio/voices").json()["data"]
    expect(control(switch(page, "Speak"), "Voice")).to_have_value("")


def test_a_transcript_that_is_doubted_can_be_insisted_on(scripted_server, page, recording):
    page.refusals.append(400)
    panel = visit(page, scripted_server(asr_engine="auto"), "Voices")
    fill_in(panel, "Ada", recording, "Hello world")
    button(panel, "Enroll").click()
    expect(panel.locator("form .error")).to_contain_text("switch off “Check the transcript”")
    panel.get_by_role("checkbox", name="Check the transcript").uncheck()
    button(panel, "Enroll").click()
    expect(rows(panel)).to_contain_text("Consent: This is my voice")
    expect(panel.get_by_role("checkbox")).to_have_count(1)


def test_follows_changes_made_elsewhere_and_the_form_stays_put(scripted_server, page):
    page.refusals.append(404)
    server = scripted_server()
    panel = visit(page, server, "Voices")
    before = panel.locator("form").bounding_box()
    for number in range(6):
        form = {"name": f"Ada {number}", "transcript": " ".join(STORY[:2])}
        files = {"audio_sample": (REFERENCE / "hello.wav").read_bytes()}
        server.post("/v1/audio/voices", data=form, files=files).raise_for_status()
    expect(rows(panel)).to_have_count(6)
    assert panel.locator("form").bounding_box() == before

    speaking = switch(page, "Speak")
    voice = control(speaking, "Voice")
    voice.select_option(label="Ada 0")
    # The page has not heard of the deletion when it speaks.
    stale = server.get("/v1/playground/state").json()
    page.route(STATE, lambda route: route.fulfill(json=stale))
    server.kit.delete_voice("Ada 0")
    speak(speaking, "Good morning.")
    expect(error(speaking)).to_have_text("That voice has been deleted.")
    page.unroute(STATE)
    expect(voice).to_have_accessible_description("“Ada 0” is no longer on the server.")
    expect(voice).to_have_value("")


def test_a_store_that_fails_leaves_the_other_tabs_working(tones, page):
    with patch.object(VoiceStore, "list", side_effect=StoreError("The bucket is gone.")):
        expect(visit(page, tones, "Voices").locator(".error")).to_have_text("The bucket is gone.")
        expect(control(switch(page, "Speak"), "Model")).to_have_value("tones")


def test_says_when_the_model_cannot_clone(tones, page):
    panel = visit(page, tones, "Voices")
    expect(panel.get_by_text("cannot clone voices")).to_be_visible()
    expect(button(panel, "Enroll")).to_be_disabled()


def test_asks_for_a_transcript_by_its_own_name_and_snippets_arrive_as_typed(
    scripted_server, page, recording, tmp_path
):
    page.refusals.append(400)
    server = scripted_server(asr_engine="auto", asr_trusted_languages="fr")
    panel = visit(page, server, "Voices")
    fill_in(panel, AWKWARD, shutil.copy(recording, tmp_path / """it's; a, "take" $1.wav"""))
    button(panel, "Enroll").click()
    expect(panel.locator("form .error")).to_have_text(re.compile("^“Transcript” is needed."))

    control(panel, "Transcript").fill(f"<{STORY[0]}")
    for language in ("curl", "Python"):
        run(copied(panel, language), language, tmp_path)
        stored = server.get("/v1/audio/voices").json()["data"][-1]
        assert (stored["name"], stored["transcript"]) == (AWKWARD, f"<{STORY[0]}")
        server.kit.delete_voice(stored["id"])
