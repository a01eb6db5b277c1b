"""The playground's Dub tab, in Chromium."""

import re

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from scripts.test_data.videos import write_video
from tests.helpers import STORY, silence
from tests.server.playground.steps import (
    PHONE,
    button,
    choose,
    control,
    copied,
    download,
    figure,
    fits_its_width,
    run,
    saved,
    state,
    until,
    visit,
)

pytestmark = pytest.mark.slow


def kinds_of_track(path):
    with av.open(str(path)) as file:
        return [stream.type for stream in file.streams]


def test_dubs_a_video_and_plays_it_beside_the_original(cpu_server, page, spoken, tmp_path):
    sound = np.concatenate([silence(1), spoken(STORY[0]), silence(20)])
    video = write_video(tmp_path / "-my talk.mp4", sound, 16000)
    panel = visit(page, cpu_server, "Dub")
    expect(control(panel, "Dub into").locator("option")).to_have_text(["English"])
    clone = panel.get_by_label("Clone each")
    expect(clone).to_be_disabled()
    expect(clone).to_have_accessible_description(re.compile("cannot clone"))
    choose(panel, video)
    button(panel, "Dub").click()
    expect(state(panel)).to_have_text("Complete")
    expect(panel.locator(".transcript")).to_contain_text("market")
    expect(figure(panel, "Late lines")).to_have_text("0 of 1")

    original, dubbed = control(panel, "Original"), control(panel, "Dubbed")
    for player in (original, dubbed):
        until(player, "video => video.videoWidth === 64")
    left, right = original.bounding_box(), dubbed.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    dubbed.evaluate("video => video.onseeking = () => video.landed = video.currentTime")
    original.evaluate("video => { video.currentTime = 8; video.loop = true; return video.play(); }")
    dubbed.evaluate("video => video.play()")
    until(dubbed, "video => video.landed >= 8")
    assert original.evaluate("video => video.paused")
    original.evaluate("video => video.play()")
    panel.locator(".transcript span").click()
    until(dubbed, "video => video.landed < 2 && video.currentTime > video.landed")
    assert dubbed.evaluate("video => video.landed") == pytest.approx(1, abs=0.3)

    file = download(panel, "Download dub")
    assert file.suggested_filename == "-my talk.en.mp4"
    assert "market" in saved(panel, "Download SRT").read_text()
    run(copied(panel, "curl"), "curl", tmp_path)
    for path in (file.path(), tmp_path / "-my talk.en.mp4"):
        assert kinds_of_track(path) == ["video", "audio"]

    page.set_viewport_size(PHONE)
    assert fits_its_width(page)
    choose(panel, video)
    expect(dubbed).to_be_hidden()
    expect(button(panel, "Download dub")).to_be_disabled()


def test_orpheus_dubs_into_its_languages_in_cloned_voices(scripted_server, page, recording):
    server = scripted_server(asr_engine="auto")
    panel = visit(page, server, "Dub")
    control(panel, "Dub into").select_option(label="Yoruba")
    panel.get_by_label("Clone each").check()
    expect(control(panel, "Voice")).to_be_disabled()
    choose(panel, recording)
    button(panel, "Dub").click()
    expect(figure(panel, "Translated by")).to_have_text("Orpheus")
    expect(button(panel, "Download SRT")).to_be_disabled()
    until(control(panel, "Dubbed"), "sound => sound.duration > 5")


def test_says_when_the_server_cannot_dub(scripted_server, page):
    submit = button(visit(page, scripted_server(), "Dub"), "Dub")
    expect(submit).to_be_disabled()
    expect(submit).to_have_accessible_description(re.compile("cannot dub"))
