"""`verify` and `timestamps`."""

import base64
import json
import unicodedata
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np
import pytest

from scripts.accuracy.verify import SENTENCES, Prepared, as_given, run
from scripts.test_data.piper_words import AlignedPiper
from speechkit.core.errors import InvalidRequestError
from speechkit.models.piper.loader import DEFAULT_PIPER_VOICE
from speechkit.text.scoring import comparable_words
from tests.helpers import STORY, hiss, silence, wav
from tests.models import handler_of
from tests.scripted import speech
from tests.serving import borrowing, in_thread

YORUBA = "Ọ̀rẹ́ mi, ẹ káàárọ̀. Ṣé àlàáfíà ni?"
AWKWARD = "Dr. Green paid $25 for 3 books, in 1999! <laugh> It's “ALL” well-known."


@pytest.fixture
def piper(cpu_kit):
    # `speaking` borrows the loaded engine.
    cpu_kit.bridge.call(cpu_kit.runtime.catalog.default_engine("tts").get())
    return cpu_kit


@contextmanager
def speaking(kit, piper, text, *takes):
    """`kit` hears, and Piper's place is taken by these takes of the text."""
    prepared = Prepared(piper.runtime.catalog.loaded_synthesizer, {as_given(text): list(takes)})
    with borrowing(kit, prepared) as own:
        yield own


@pytest.mark.slow
@pytest.mark.full
def test_damaged_parts_are_caught_and_good_ones_left_alone(piper):
    results = run(AlignedPiper(DEFAULT_PIPER_VOICE), piper, SENTENCES.read_text().splitlines())

    def share_redone(*sizes):
        return np.mean([c.tries > 1 for trial, c in results if len(trial.words.split()) in sizes])

    # 20 damaged parts are too few to show 95%; scripts/accuracy/verify.py has 120.
    assert share_redone(2, 3) == 1
    assert share_redone(1) > 0.5
    assert share_redone(0) <= 0.05


def test_a_bad_take_is_redone_and_only_the_good_one_is_heard(whisper_kit, piper):
    good = piper.speak(STORY[0]).samples
    skipping = piper.speak("The children walked in the morning.").samples
    inventing = piper.speak("The children walked to the hospital early in the morning.").samples
    with (
        speaking(whisper_kit, piper, STORY[0], skipping, inventing, good) as kit,
        kit.stream(STORY[0], verify=True) as stream,
    ):
        np.testing.assert_array_equal(np.concatenate(list(stream)), good)
    (part,) = stream.report.checked_parts
    assert (part.check.tries, part.check.score, part.check.method) == (3, 1, "words")
    assert stream.report.warnings == []


def test_when_every_take_is_bad_the_best_is_kept_and_the_reply_says_so(piper):
    texts = ("The children.", "The children walked to the market in the morning.", "Good night.")
    takes = [piper.speak(text).samples for text in texts]
    with speaking(piper, piper, STORY[0], *takes) as kit:
        reply = handler_of(kit)({"inputs": STORY[0], "parameters": {"verify": True}})
    (part,) = reply["verification"]
    assert (part["passed"], part["tries"], part["faults"]) == (False, 3, ["skipped 'early'"])
    assert len(reply["audio_sample"]) == len(takes[1])
    assert "best of 3" in reply["warnings"][0]


def test_numbers_case_punctuation_and_tags_are_forgiven(whisper_kit, spoken, piper):
    with speaking(whisper_kit, piper, AWKWARD, piper.speak(AWKWARD).samples) as kit:
        (part,) = kit.speak(AWKWARD, verify=True).parts
    assert (part.check.passed, part.check.tries, part.check.method) == (True, 1, "words")


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda good: good[:7000], "too short"),
        (lambda good: np.insert(good, 30_000, np.tile(good[20_000:30_000], 2)), "repeats itself"),
        (lambda good: np.insert(good, 30_000, silence(2, 24000)), "falls silent"),
        (lambda good: good[:0], "too short"),
    ],
)
def test_an_untrusted_language_is_judged_by_its_sound_and_says_so(piper, damage, fault):
    good = piper.speak(STORY[0]).samples
    with speaking(piper, piper, STORY[0], damage(good), good) as kit:
        mended = kit.speak(STORY[0], verify=True, language="Igbo")
    check = mended.parts[0].check
    assert (check.method, check.tries, check.score, check.passed) == ("sound", 2, None, None)
    assert "not trusted with Igbo" in mended.report.warnings[-1]
    if len(damage(good)):
        with speaking(piper, piper, STORY[0], damage(good)) as kit:
            faulty = kit.speak(STORY[0], verify=True, language="ig")
        assert fault in faulty.report.warnings[-1]
        assert (faulty.parts[0].check.score, faulty.parts[0].check.passed) == (None, False)


def test_words_are_checked_at_the_speed_at_which_they_are_heard(piper):
    brisk, rushed = (piper.speak(STORY[0], verify=True, speed=speed) for speed in (1.3, 4))
    assert (brisk.parts[0].check.passed, brisk.report.warnings) == (True, [])
    check = rushed.parts[0].check
    assert (check.passed, check.score, check.heard, check.tries) == (None, None, None, 1)
    assert "At speed 4" in rushed.report.warnings[0]


@pytest.mark.parametrize(
    ("text", "parameters", "settings", "reason"),
    [
        (YORUBA, {}, {}, "not trusted with Yoruba"),
        ("Good day.", {"mode": "translate", "language": "yo"}, {}, "In a translation"),
        ("Good day.", {}, {"asr_engine": "none"}, "SPEECHKIT_ASR_ENGINE is none"),
    ],
)
def test_where_words_cannot_be_judged_or_timed_both_say_why(
    scripted, text, parameters, settings, reason
):
    handler, _ = scripted(lambda text: speech(len(text)), **settings)
    reply = handler({"inputs": text, "parameters": parameters | {"verify": 1, "timestamps": 1}})
    assert reply["verification"][0]["method"] == "sound"
    assert reply["verification"][0]["score"] is None and not reply["verification"][0]["passed"]
    assert (reply["timestamps"]["granularity"], reply["timestamps"]["words"]) == ("sentence", [])
    assert " ".join(each["text"] for each in reply["timestamps"]["sentences"]) == text
    assert sum(reason in warning for warning in reply["warnings"]) == 2


def test_each_try_has_another_seed_and_is_never_greedy(scripted):
    handler, engine = scripted(lambda text: speech(1), asr_engine="none", max_verify_tries=4)
    handler.kit.speak(STORY[0], verify=True, seed=2**63 - 2, temperature=0)
    assert len({call.sampling.seed for call in engine.calls}) == 4
    assert [call.sampling.temperature for call in engine.calls] == [0, 0.6, 0.6, 0.6]


@pytest.mark.vllm
def test_orpheus_on_vllm_is_redone_when_it_does_not_say_its_text(vllm_handler, vllm_spy):
    parameters = {"verify": True, "timestamps": "srt", "language": "en", "seed": 1}
    reply = vllm_handler({"inputs": "Good day.", "parameters": parameters})
    (part,) = reply["verification"]  # The tiny model speaks noise.
    assert (part["passed"], part["tries"], len(vllm_spy.calls)) == (False, 3, 3)
    assert "Good day." in reply["subtitles"]


@pytest.mark.parametrize("speed", [0.5, 1, 1.7])
def test_word_times_are_right_at_any_speed(piper, speed):
    """The truth is where pieces that were spoken apart have been put."""
    pieces = ["Good morning,", "Dr. Green paid $25", "for 3 books.", "Was it 1999?"]
    sounds = [np.append(piper.speak(piece).samples, silence(0.4, 24000)) for piece in pieces]
    starts = [count / 24000 / speed for count in accumulate(map(len, sounds), initial=0)]
    text = " ".join(pieces)
    with speaking(piper, piper, text, np.concatenate(sounds)) as kit:
        timed = kit.speak(text, timestamps=True, speed=speed)
    assert "".join(word.text for word in timed.words) == text
    assert all(a.start < a.end <= b.start for a, b in pairwise(timed.words))
    words = iter(timed.words)
    for piece, (start, end) in zip(pieces, pairwise(starts), strict=True):
        own = [next(words) for _ in piece.split()]
        assert own[0].start == pytest.approx(start, abs=0.2 / speed)
        assert own[-1].end == pytest.approx(end - 0.5 / speed, abs=0.3 / speed)


def test_each_word_is_at_its_time_across_parts(piper):
    timed = piper.speak(text := " ".join(STORY), timestamps=True, speed=1.25)
    assert len(timed.parts) > 1 and "".join(word.text for word in timed.words) == text
    last = timed.words[-11:-6]
    cut = timed.samples[round(last[0].start * 24000) : round(last[-1].end * 24000)]
    heard = piper.transcribe(wav(cut), language="en").text
    assert comparable_words(heard) == comparable_words("".join(word.text for word in last))


def test_captions_keep_the_callers_spelling_and_drop_tags(piper):
    text = unicodedata.normalize("NFD", "The café sells crème bru\u00adlée. <sigh> We LOVE it!")
    timed = piper.speak(text, timestamps=True)
    assert [word.text.strip() for word in timed.words] == text.replace("<sigh>", "").split()
    assert timed.captions("vtt").startswith("WEBVTT")
    assert json.loads(timed.captions("json"))["granularity"] == "word"
    with pytest.raises(InvalidRequestError, match="timestamps=True"):
        piper.speak("Hello.").captions()


def test_terminal_colours_stay_out_of_captions(piper):
    timed = piper.speak("\x1b[32mAll tests passed.\x1b[0m", timestamps=True)
    assert [word.text.strip() for word in timed.words] == ["All", "tests", "passed."]
    assert timed.captions("srt").splitlines()[2] == "All tests passed."


def test_sentence_times_need_no_word_times(whisper_kit, piper):
    texts = [STORY[1], "Why?", STORY[4], "Thank you, sir.", STORY[3]]
    sounds = [piper.speak(text).samples for text in texts]
    with speaking(whisper_kit, piper, text := " ".join(texts), np.concatenate(sounds)) as kit:
        report = kit.speak(text, timestamps=True, speed=2).report
    has_words = whisper_kit.abilities.word_times
    assert all(bool(sentence.words) == has_words for sentence in report.captions)
    assert has_words or "gives no word times" in report.warnings[0]
    assert [sentence.text.strip() for sentence in report.captions] == texts
    edges = [count / 48000 for count in accumulate(map(len, sounds), initial=0)]
    times = [(sentence.start, sentence.end) for sentence in report.captions]
    np.testing.assert_allclose(times, list(pairwise(edges)), atol=0.2)


def test_speech_that_is_unlike_its_text_gets_sentence_times(piper):
    with speaking(piper, piper, STORY[0], piper.speak(STORY[5]).samples) as kit:
        timed = kit.speak(STORY[0], timestamps=True)
    assert not timed.words and "too unlike" in timed.report.warnings[0]


def test_the_server_offers_both(piper):
    body = {"input": STORY[0], "response_format": "wav", "verify": True}
    with in_thread(piper) as server:

        def post(**more):
            return server.post("/v1/audio/speech", json=body | more)

        assert post().headers["x-speechkit-verification"] == "1.00/1"
        assert post(language="ig").headers["x-speechkit-verification"] == "null/1"
        whole = post(timestamps="srt", sample_rate=16000).json()
        lines = post(timestamps=True, stream_format="sse").text.splitlines()
        assert post(timestamps=True, stream=True).json()["error"]["param"] == "stream"
        assert "'srt'" in post(timestamps="ass").json()["error"]["message"]
        assert "not a language" in post(language="xx yy").json()["error"]["message"]
        asked = {"inputs": "Hello there.", "parameters": {"timestamps": True}}
        for_hub = server.post("/", json=asked, headers={"user-agent": "hf_hub/2"}).json()
    assert base64.b64decode(whole["audio"]).startswith(b"RIFF")
    assert whole["subtitles"].startswith("1\n00:00:00,") and whole["verification"][0]["passed"]
    done = json.loads(lines[-2].removeprefix("data: "))
    assert done["timestamps"] == whole["timestamps"]
    assert [word["word"] for word in for_hub["timestamps"]["words"]] == ["Hello", "there."]


def test_noise_never_passes(piper):
    text = "Good day, Ada."  # Too short to show its language.
    with speaking(piper, piper, text, hiss(1)) as kit:
        (part,) = kit.speak(text, verify=True).parts
    assert (part.check.passed, part.check.score, part.check.tries) == (False, 0, 3)
