"""What the playground's tabs share: the key, the server's state, the keyboard and the width."""

from contextlib import ExitStack
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
import soundfile
from playwright.sync_api import expect

from speechkit.server import run as running
from tests.server.playground.steps import (
    NO_CONNECTION,
    PHONE,
    button,
    control,
    copied,
    error,
    fits_its_width,
    run,
    serving,
    speak,
    state,
    switch,
    tab_to,
    visit,
)
from tests.serving import borrowing, in_thread

pytestmark = pytest.mark.slow

STATE = "**/v1/playground/state"


def test_asks_for_the_key_and_keeps_it_out_of_snippets(tones, page, tmp_path):
    page.refusals.append(401)
    with serving(page, tones.kit, api_key="open-sesame") as server:
        page.goto(server.url)
        alert, key = page.get_by_role("alert"), page.get_by_label("API key")
        expect(alert).to_have_text("This server needs an API key.")
        panel = switch(page, "Speak")
        speak(panel, "Good morning.")
        expect(error(panel)).to_have_text("Enter an API key that the server accepts.")

        key.fill("wrọng")
        key.press("Enter")
        expect(alert).to_have_text("That key was not accepted.")
        expect(key).to_have_attribute("aria-invalid", "true")
        key.fill("open-sesame")
        key.press("Enter")
        expect(key).to_be_hidden()
        expect(page.locator(".error:visible")).to_have_count(0)

        visit(page, server)
        speak(panel, "Good morning.")
        expect(state(panel)).to_have_text("Complete")
        for language in ("curl", "Python"):
            code = copied(panel, language)
            assert "open-sesame" not in code
            run(code, language, tmp_path, SPEECHKIT_API_KEY="open-sesame")
            assert soundfile.info(tmp_path / "speech.mp3").duration > 0
            (tmp_path / "speech.mp3").unlink()


def test_notices_that_the_server_has_stopped_and_that_it_is_back(tones, page):
    page.refusals.append(NO_CONNECTION)
    indicator = page.locator("#server-state")
    with borrowing(tones.kit) as kit, ExitStack() as first:
        server = first.enter_context(in_thread(kit))
        panel = visit(page, server, "Talk")
        first.close()
        expect(indicator).to_have_text("Unavailable")
        button(panel, "Start talking").click()
        expect(error(panel)).to_have_text("The server cannot be reached.")

        same_port = running.listen("127.0.0.1", urlsplit(server.url).port)
        with patch.object(running, "listen", return_value=same_port), in_thread(kit):
            expect(indicator).to_have_text("Ready")
            expect(page.locator(".error:visible")).to_have_count(0)


def test_a_page_that_nobody_uses_stops_asking(tones, page):
    page.clock.install()
    visit(page, tones)
    page.wait_for_load_state("networkidle")
    asked = []
    page.on("request", lambda request: request.url.endswith("/state") and asked.append(request))
    page.clock.fast_forward("10:00")
    page.evaluate("fetch('health').then((reply) => reply.text())")
    before = len(asked)  # One may have been under way.
    page.clock.fast_forward("01:00")
    page.evaluate("fetch('health').then((reply) => reply.text())")
    assert len(asked) == before <= 1
    with page.expect_request(STATE):
        page.keyboard.press("Shift")


def test_waits_while_the_server_warms_up(tones, page):
    page.refusals.append(503)
    loading = {"error": {"message": "The models are loading."}}
    page.route(STATE, lambda route: route.fulfill(status=503, json=loading))
    page.goto(tones.url)
    expect(page.get_by_role("alert")).to_contain_text("warming up. The models are loading.")
    page.unroute(STATE)
    expect(page.locator("#server-state")).to_have_text("Ready")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_works_behind_a_path_prefix(tones, page):
    urls = []

    def proxy(route):
        urls.append(route.request.url)
        route.fulfill(response=route.fetch(url=route.request.url.replace("/prefix/", "/")))

    page.route("**/*", proxy)
    page.goto(f"{tones.url}/prefix/")
    expect(page.locator("#server-state")).to_have_text("Ready")
    assert all(url.startswith(f"{tones.url}/prefix/") for url in urls)
    assert "/prefix/v1/audio/speech" in copied(switch(page, "Speak"), "curl")
    page.goto("about:blank")  # Without the proxy, a late request for the prefix would get 404.
    page.unroute_all(behavior="wait")


def test_every_tab_works_by_keyboard_alone_on_a_phone(tones, page, recording):
    page.set_viewport_size(PHONE)
    page.goto(tones.url)
    expect(page.locator("#server-state")).to_have_text("Ready")
    panel = page.get_by_role("tabpanel")

    def press(name):
        tab_to(page, button(panel, name))
        page.keyboard.press("Enter")

    def next_tab(name):
        assert fits_its_width(page)
        tab_to(page, page.get_by_role("tab", selected=True))
        page.keyboard.press("ArrowRight")
        expect(panel).to_have_accessible_name(name)

    def submit(name, ending="Complete"):
        press(name)
        expect(state(panel)).to_have_text(ending)
        expect(state(panel)).to_be_in_viewport()

    def pick_file():
        with page.expect_file_chooser() as chooser:
            press("Choose a file")
        chooser.value.set_files(recording)

    press("Script")
    tab_to(page, control(panel, "Line 1"))
    page.keyboard.type("Hello. ")
    submit("Speak")
    next_tab("Transcribe")
    pick_file()
    submit("Transcribe")
    next_tab("Talk")
    submit("Start talking", "Hearing you")
    submit("Hang up", "Ended")
    next_tab("Dub")
    pick_file()
    submit("Dub")
    next_tab("Voices")
    next_tab("Speak")
