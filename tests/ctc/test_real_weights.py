"""facebook/wav2vec2-base-960h through each interface that Whisper has."""

from itertools import groupby, pairwise

import numpy as np
import pytest

from scripts.test_data.corpus import read_clips, trimmed
from scripts.test_data.videos import in_turn, write_video
from speechkit import SpeechKit
from speechkit.audio.vad import VoiceDetector
from speechkit.core.errors import InvalidRequestError, SpeechKitError, UnsupportedError
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import index_checkpoint
from speechkit.models.ctc import chunks
from speechkit.models.ctc import recognizer as ctc
from speechkit.models.ctc.checkpoint import CtcCheckpoint
from speechkit.models.ctc.on_torch import TorchNetwork
from speechkit.models.piper.loader import DEFAULT_PIPER_VOICE
from speechkit.text.recommended import recognizer_advice
from speechkit.text.scoring import comparable_words, word_error_rate
from tests.ctc.parts import load, recognize, theirs
from tests.helpers import STORY, b64, silence, wav, wav16
from tests.realtime.parts import HEARD, calling
from tests.serving import borrowing, in_thread

pytestmark = pytest.mark.slow

MODEL = "facebook/wav2vec2-base-960h"
CLEAR = [STORY[index] for index in (0, 2, 4, 5, 8, 9)]
"""The model has no sense of spelling, and wavers on a word of each of the other sentences."""


def plain(text):
    return " ".join(comparable_words(text))


@pytest.fixture(scope="module")
def kit():
    with SpeechKit(asr_model=MODEL) as kit:
        yield kit


def test_at_full_precision_the_text_is_transformers_own(spoken):
    """On ONNX Runtime, and in one padded batch on torch, though this model has group norm."""
    clips = [spoken(STORY[0]), spoken("Adebayo lives in Abeokuta."), spoken("Yes.")]
    expected = [text.lower() for text in theirs(MODEL, clips)[1]]
    with load(MODEL, asr_dtype="float32") as recognizer:
        assert [each.text for each in recognize(recognizer, [(c, None) for c in clips])] == expected
    checkpoint = CtcCheckpoint(Model(MODEL))
    network = TorchNetwork(checkpoint, folder := find_checkpoint(MODEL), "cpu", "float32", 8)
    head = checkpoint.head(None, index_checkpoint(folder))
    paths = network.run([*map(checkpoint.features, clips)], head)
    segments = (ctc.decode(path, head.vocabulary, 0.02) for path in paths)
    assert ["".join(each.text for each in own).strip() for own in segments] == expected


@pytest.mark.full
def test_on_people_s_speech_too_and_eight_bits_cost_little(kit, corpora):
    clips = [clip for clip in read_clips(corpora / "speech") if clip.language == "en"]
    said, windows = [clip.text for clip in clips], [(clip.samples, None) for clip in clips]
    expected = [text.lower() for text in theirs(MODEL, [clip.samples for clip in clips])[1]]
    with load(MODEL, asr_dtype="float32") as recognizer:
        assert [each.text for each in recognize(recognizer, windows)] == expected
    heard = [kit.transcribe(wav16(clip.samples)).text for clip in clips]
    assert word_error_rate(said, heard) <= word_error_rate(said, expected) + 0.005


def test_no_word_is_lost_or_doubled_at_a_cut_in_speech_without_a_pause(kit, spoken, monkeypatch):
    """The VAD hears speech throughout, as over music. Short chunks make ten cuts of three."""
    texts = [*CLEAR] * 4
    audio = wav16(*(trimmed(spoken(text)) for text in texts))
    detect = VoiceDetector.push
    monkeypatch.setattr(VoiceDetector, "push", lambda *arguments: detect(*arguments) | True)
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 8)
    monkeypatch.setattr(chunks, "PAUSE_LEVEL_RATIO", 0)
    heard = kit.transcribe(audio, word_times=True)
    assert heard.duration > ctc.WINDOW_SECONDS and not heard.warnings
    assert heard.text.split() == plain(" ".join(texts)).split()
    assert all(a.end <= b.start + 1e-6 for a, b in pairwise(heard.words))
    assert max(segment.end - segment.start for segment in heard.segments) < 10.5


def test_a_first_word_that_starts_at_once_is_kept(kit, spoken):
    """transformers writes "he children"."""
    heard = kit.transcribe(wav16(spoken(STORY[0])), word_times=True)
    assert heard.text == plain(STORY[0]) and 0 <= heard.words[0].start < 0.1
    assert heard.words[1].start < 0.25


def test_word_times_are_those_of_the_speech(kit):
    from scripts.test_data.piper_words import AlignedPiper  # Not every environment has Piper.

    speech, bounds = AlignedPiper(DEFAULT_PIPER_VOICE).speak(CLEAR[1])
    heard = kit.transcribe(wav(np.concatenate([silence(1, 24000), speech])), word_times=True)
    times = 1 + np.array(bounds) / 24000
    assert (heard.text, heard.language) == (plain(CLEAR[1]), "en")
    np.testing.assert_allclose([word.start for word in heard.words], times[:-1], atol=0.12)
    np.testing.assert_allclose([word.end for word in heard.words[:-1]], times[1:-1], atol=0.15)
    assert min(word.probability for word in heard.words) > 0.8 and heard.confidence > 0.9


def test_subtitles_follow_the_sentences_without_punctuation(kit, spoken):
    clips = [trimmed(spoken(text)) for text in CLEAR[:3]]
    sound, starts = in_turn(clips, 16000, [1, 0.7, 0.7, 1])
    with in_thread(kit) as server:
        fields, files = {"response_format": "srt"}, {"file": wav16(sound)}
        cues = server.post("/v1/audio/transcriptions", data=fields, files=files).text
    cues = [cue.split("\n") for cue in cues.strip().split("\n\n")]
    assert [" ".join(cue[2:]) for cue in cues] == [*map(plain, CLEAR[:3])]
    segments = kit.transcribe(wav16(sound)).segments
    ends = [start + len(clip) / 16000 for start, clip in zip(starts, clips, strict=True)]
    np.testing.assert_allclose(
        [(s.start, s.end) for s in segments], [*zip(starts, ends, strict=True)], atol=0.3
    )


def test_speakers_get_their_own_words(kit, spoken, other_voices):
    turns = [(spoken, other_voices[0])[turn % 2](CLEAR[turn]) for turn in range(4)]
    segments = kit.transcribe(wav16(*turns), diarize=True).segments
    heard = [
        (name, "".join(s.text for s in own)) for name, own in groupby(segments, lambda s: s.speaker)
    ]
    assert "".join(name for name, _ in heard) == "ABAB"
    assert word_error_rate(CLEAR[:4], [text for _, text in heard]) <= 0.05


def test_live_turns_are_transcribed(kit, spoken):
    with (
        borrowing(kit) as own,
        in_thread(own) as server,
        calling(server, extra_query={"intent": "transcription"}) as caller,
    ):
        for text in CLEAR[:2]:
            caller.say(spoken(text))
            assert caller.until(HEARD)["transcript"] == plain(text)


def test_verify_passes_right_speech_and_times_its_words(kit):
    speech = kit.speak("She paid 25 dollars for the basket.", verify=True, timestamps=True)
    (check,) = (part.check for part in speech.report.checked_parts)
    words = [word.text.strip() for line in speech.report.captions for word in line.words]
    assert words[:3] == ["She", "paid", "25"]
    assert check.passed and check.heard == "she paid twenty five dollars for the basket"


def test_enrolling_takes_its_transcript_and_refuses_a_wrong_one_or_nonsense(kit, scripted, spoken):
    handler, _ = scripted(asr_model=MODEL)
    speech = spoken(STORY[0])
    reply = handler({"enroll_user": True, "enrollments": [{"audio": b64(wav16(speech))}]})
    assert reply["transcripts"] == [plain(STORY[0])]
    with pytest.raises(InvalidRequestError, match=plain(STORY[0])):
        handler.kit.enroll([(STORY[5], wav16(speech))])
    with pytest.raises(SpeechKitError, match="not understood"):
        handler.kit.enroll([(None, wav16(speech[::-1]))])


def test_a_dub_has_a_line_for_each_sentence(kit, spoken, tmp_path):
    sound, starts = in_turn([*map(spoken, CLEAR[:2])], 16000, [1, 0.8, 1])
    video = write_video(tmp_path / "talk.mp4", sound, 16000)
    dub = kit.dub(video, tmp_path / "dub.mp4", language="en", to_language="en")
    assert [line.original_text for line in dub.lines] == [*map(plain, CLEAR[:2])]
    np.testing.assert_allclose([line.start for line in dub.lines], starts, atol=0.3)
    assert (
        word_error_rate([" ".join(CLEAR[:2])], [kit.transcribe(tmp_path / "dub.mp4").text]) < 0.15
    )


def test_beside_whisper_it_gets_the_language_that_whisper_detects(cpu_kit, spoken):
    with borrowing(cpu_kit, models={"english": MODEL}) as both:
        assert both.models[-1].languages == ("en",)
        assert both.transcribe(wav16(spoken(STORY[0]))).text == plain(STORY[0])
        both.runtime.catalog._engines.popitem()[1].close()


def test_what_it_cannot_do_is_refused(kit, spoken):
    for options, message in (
        ({"language": "yo"}, "has no Yoruba"),
        ({"prompt": "Hi"}, "takes none"),
    ):
        with pytest.raises(UnsupportedError, match=message):
            kit.transcribe(wav16(spoken(STORY[0])), **options)


def test_nonsense_is_unreliable_unless_its_language_is_given_and_trusted(kit, spoken):
    backwards = wav16(silence(1, 16000), spoken(" ".join(CLEAR[:2]))[::-1])
    with borrowing(kit, asr_trusted_languages="en") as trusting:
        for own, language in ((kit, None), (kit, "en"), (trusting, None)):
            heard = own.transcribe(backwards, language=language)
            assert {segment.is_unreliable for segment in heard.segments} == {True}
            (warning,) = (each for each in heard.warnings if "nonsense" in each)
            start = float(warning.partition("first at ")[2].partition("s")[0])
            assert 0.5 < start < 1.5 and recognizer_advice() in warning
        vouched = trusting.transcribe(backwards, language="en")
    assert vouched.text == heard.text and not any("nonsense" in each for each in vouched.warnings)
    assert {segment.is_unreliable for segment in vouched.segments} == {False}


def test_noisy_speech_with_wrong_words_is_not_taken_for_nonsense(kit, spoken):
    speech = spoken(text := " ".join(CLEAR[:2]))
    hiss = np.random.default_rng(0).normal(0, speech.std() / 2, len(speech)).astype(np.float32)
    heard = kit.transcribe(wav16(speech + hiss))
    assert heard.text != plain(text) and word_error_rate([text], [heard.text]) < 0.5
    assert not any(segment.is_unreliable for segment in heard.segments)
