"""Speech that the VAD heard is covered by words, or decoded again by itself, or reported."""

import asyncio
import re
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.test_models.stand_ins import load_stand_in
from speechkit import SpeechKit
from speechkit.audio.vad import FRAME, FRAME_SECONDS
from speechkit.core.bridge import Stream
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.thresholds import RecoveryThresholds
from speechkit.core.transcript import Abilities, Recognition, Segment, Transcript, Word
from speechkit.text.scoring import comparable_words
from speechkit.transcribe.coverage import word_gaps
from speechkit.transcribe.language.tracker import LanguageSpan
from speechkit.transcribe.live.turn import Turn
from speechkit.transcribe.recover import Decoding, recover
from speechkit.transcribe.windows import Window, runs
from tests.helpers import STORY, silence, wav16

WORD_SECONDS = 0.3
MARK_HERTZ = 7500
"""A faint tone marks the speech that the stand-in skips."""


class Skipper(Recognizer):
    """Writes a word for each 0.3 s of sound, but stretches one over any that is marked."""

    parallel_windows = 2

    def __init__(self, word_times, hears_it_alone):
        self.abilities = Abilities("Skipper", ("en",), ("en",), word_times)
        self.hears_it_alone, self.calls = hears_it_alone, 0

    async def recognize(self, samples, options, priority):
        self.calls += 1
        size = round(WORD_SECONDS * 16000)
        blocks = samples[: len(samples) // size * size].reshape(-1, size)
        marked = np.abs(np.fft.rfft(blocks))[:, round(MARK_HERTZ * WORD_SECONDS)] > 10
        plain = (blocks.std(axis=1) > 0.02) & ~marked
        text, heard = " plain", plain
        if self.hears_it_alone and plain.sum() < 2:
            text, heard = " other", marked
        ends = (np.flatnonzero(heard) + 1) * WORD_SECONDS
        words = tuple(Word(text, start, end) for start, end in pairwise([0, *ends.tolist()]))
        timed = words if options.word_times else ()
        segment = Segment(text * len(words), 0, len(samples) / 16000, timed)
        return Recognition((segment,) if words else (), "en")


@pytest.fixture
def kit_with():
    with ExitStack() as stack:

        def make(word_times, hears_it_alone):
            kit = stack.enter_context(SpeechKit())
            load_stand_in(kit, "asr", Skipper(word_times, hears_it_alone))
            return kit

        yield make


@pytest.fixture
def scene(spoken):
    """Three sentences, and the times of the second, which is marked."""
    first, second, third = map(spoken, STORY[:3])
    mark = 0.02 * np.sin(2 * np.pi * MARK_HERTZ * np.arange(len(second)) / 16000).astype("f4")
    start = len(first) / 16000 + 0.5
    samples = np.concatenate([first, silence(0.5), second + mark, silence(0.5), third])
    return samples, start, start + len(second) / 16000


def reported_times(transcript):
    (warning,) = transcript.warnings
    return [float(each) for each in re.search(r"between (.*?)s and (.*?)s:", warning).groups()]


@pytest.mark.parametrize("word_times", [True, False])
def test_skipped_speech_is_decoded_by_itself(word_times, kit_with, scene):
    samples, start, end = scene
    heard = kit_with(word_times, hears_it_alone=True).transcribe(wav16(samples))
    (other,) = (each for each in heard.segments if "other" in each.text)
    assert (other.start, other.end) == pytest.approx((start, end), abs=0.5)
    assert not heard.warnings and not heard.words


@pytest.mark.parametrize("word_times", [True, False])
def test_speech_that_gives_no_words_is_reported_and_no_segment_covers_it(
    word_times, kit_with, scene
):
    samples, start, end = scene
    heard = kit_with(word_times, hears_it_alone=False).transcribe(wav16(samples))
    assert reported_times(heard) == pytest.approx([start, end], abs=0.5)
    first, last = heard.segments
    assert first.end < start and last.start > end


def test_what_comes_before_an_early_stop_is_not_decoded_again(kit_with, scene):
    samples, start, end = scene
    kit = kit_with(word_times=True, hears_it_alone=True)
    first, second = kit.transcribe(wav16(samples[: round(end * 16000)])).segments
    assert "other" not in first.text and "plain" not in second.text and first.end < start
    assert kit.runtime.catalog.loaded_recognizer.calls == 2


def test_speech_with_all_its_words_is_decoded_once(kit_with, spoken):
    kit = kit_with(word_times=True, hears_it_alone=False)
    heard = kit.transcribe(wav16(*(p for text in STORY[:4] for p in (spoken(text), silence(0.5)))))
    assert (heard.warnings, kit.runtime.catalog.loaded_recognizer.calls) == ([], 1)


def test_a_live_turn_reports_it_on_the_stream_s_clock(kit_with, scene, spoken):
    kit, (samples, start, end) = kit_with(word_times=True, hears_it_alone=False), scene
    earlier = np.concatenate([spoken(STORY[3]), silence(3)])

    async def audio():
        for block in np.array_split(np.concatenate([earlier, samples, silence(2)]), 100):
            yield block

    following = kit.runtime.transcription.follow(audio(), TranscribeOptions())
    with Stream(kit.bridge, following) as stream:
        first, second = [each for each in stream if isinstance(each, Transcript) and each.text]
    times = np.array([start, end]) + len(earlier) / 16000
    assert not first.warnings and reported_times(second) == pytest.approx(times, abs=0.5)


@pytest.mark.parametrize(("middle", "parts"), [(" wordy words", 3), (" wordy one", 1)])
def test_parts_replace_a_whole_with_a_slow_word_only_if_they_say_more(middle, parts):
    def decoding(window, words):
        segment = Segment("".join(word.text for word in words), 0, window.duration, tuple(words))
        span = LanguageSpan(window, "en", None, [], 0)
        abilities = Abilities("", None, (), word_times=True)
        return Decoding(span, Recognition((segment,)), TranscribeOptions(), abilities)

    async def decode(span, is_suspect):
        seconds = span.window.duration
        words = [Word(middle, 0, seconds)] if is_suspect else words_at([seconds / 10] * 10)
        return [decoding(span.window, words)]

    phrase, pause = [True] * 90, [False] * 12
    window = window_of([*phrase, *pause, *[True] * 72, *pause, *phrase])
    after = [replace(w, start=w.start + 5.95, end=w.end + 5.95) for w in words_at([0.29] * 10)]
    whole = decoding(window, [*words_at([0.29] * 10), Word(" wordy word", 3.1, 5.8), *after])
    assert len(asyncio.run(recover(whole, decode, Priority()))) == parts


def test_a_turn_s_last_decoding_clears_the_doubt_of_a_partial_one():
    turn, text = Turn(), "Please send the money to my brother"
    partial = Transcript([Segment(text, 0, 2, is_unreliable=True)], confidence=0.6)
    assert turn.offer(partial, "long pause")
    last = Transcript([Segment(f"{text} today.", 0, 3)], duration=3)
    turn.pieces.append(Mock(result=lambda: last, cancelled=lambda: False, exception=lambda: None))
    turn.finish()
    assert [each.is_unreliable for each in turn.transcript.segments] == [False, False]


def window_of(flags):
    noise = np.random.default_rng(0).normal(0, 0.1, len(flags) * FRAME)
    return Window(7, noise.astype("f4"), np.array(flags))


def words_at(lengths):
    return [Word(" word", *span) for span in pairwise(np.cumsum([0, *lengths]).tolist())]


@pytest.mark.parametrize(
    ("lengths", "gaps"),
    [
        ([0.3] * 20, []),
        ([0.9] * 20, []),
        ([0.3] * 10 + [2.3] + [0.3] * 10, [(3, 5.3)]),
        ([0.3] * 10 + [0.9] * 3 + [0.3] * 10, [(3, 5.7)]),
    ],
    ids=["brisk", "slow", "one word stretched", "three words stretched"],
)
def test_a_gap_is_judged_by_the_speaker_s_own_pace(lengths, gaps):
    window = window_of([True] * round(sum(lengths) / FRAME_SECONDS))
    found = word_gaps(words_at(lengths), window, RecoveryThresholds())
    assert found == [pytest.approx(gap) for gap in gaps]


@given(st.lists(st.integers(1, 90), min_size=1, max_size=12), st.lists(st.floats(0, 1), max_size=6))
def test_the_parts_around_any_gaps_hold_the_whole_window(lengths, shares):
    window = window_of([n % 2 == 0 for n, length in enumerate(lengths) for _ in range(length)])
    edges = sorted(share * window.duration for share in shares)
    parts = window.cut_around(zip(edges[::2], edges[1::2], strict=False))
    assert np.array_equal(np.concatenate([part.samples for part in parts]), window.samples)
    assert parts[0].first_frame == 7 and all(runs(part.is_speech) for part in parts)


@pytest.mark.slow
def test_whisper_does_not_pass_over_speech_that_is_no_language(whisper_kit, spoken):
    before, backwards = spoken(STORY[0]), spoken(STORY[1])[::-1]
    heard = whisper_kit.transcribe(
        wav16(before, silence(0.4), backwards, silence(0.4), spoken(STORY[2]))
    )
    start = len(before) / 16000 + 0.4
    first, last = heard.segments[0], heard.segments[-1]
    assert "market" in first.text and first.end < start + 0.3 and heard.warnings
    assert "baskets" in last.text and last.start > start + len(backwards) / 16000 - 0.3


@pytest.mark.slow
@pytest.mark.parametrize(("again", "pause"), [("Close the door.", 0.2), (STORY[4], 0.3)])
def test_whisper_writes_a_repeat_amid_other_sentences_twice(again, pause, cpu_kit, spoken):
    texts = [STORY[0], again, again, STORY[6]]
    heard = cpu_kit.transcribe(wav16(*(p for t in texts for p in (spoken(t), silence(pause)))))
    last_word = comparable_words(again)[-1]
    assert comparable_words(heard.text).count(last_word) == 2
