"""Who spoke: the real speaker encoder, on three of Piper's voices and on people."""

import json
import random
import subprocess
import sys
from itertools import accumulate, groupby
from types import SimpleNamespace

import numpy as np
import pytest

from scripts.accuracy.speakers import measure, score
from scripts.test_data.conversations import by_telephone, read_labelled, read_speakers, short_turns
from speechkit import SpeechKit
from speechkit.audio.resample import resample
from speechkit.audio.vad import FRAME
from speechkit.core.errors import InvalidRequestError, UnsupportedError
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.models import device
from speechkit.text.scoring import word_error_rate
from speechkit.transcribe.diarize.clips import clips_of
from speechkit.transcribe.diarize.clustering import MAX_CLUSTERED_CLIPS, find_speakers
from speechkit.transcribe.diarize.embeddings import ClipEmbeddings, unit_length
from speechkit.transcribe.windows import Window
from tests.helpers import STORY, b64, hiss, silence, wav, wav16
from tests.serving import in_thread

pytestmark = pytest.mark.slow

ORDER = "ABACBC"


@pytest.fixture(scope="module")
def talk(spoken, other_voices):
    voices = dict(zip("ABC", (spoken, *other_voices), strict=True))
    turns = [voices[name](text) for name, text in zip(ORDER, STORY, strict=False)]
    return SimpleNamespace(
        voices=voices,
        file=wav16(*turns),  # With no gaps between them.
        starts=[count / 16000 for count in accumulate(map(len, turns[:-1]), initial=0)],
    )


def turns_of(segments):
    return [(name, list(own)) for name, own in groupby(segments, lambda each: each.speaker)]


def test_every_turn_gets_its_speaker_its_words_and_its_time(whisper_kit, talk):
    turns = turns_of(whisper_kit.transcribe(talk.file, diarize=True).segments)
    assert "".join(name for name, _ in turns) == ORDER
    texts = ["".join(segment.text for segment in own) for _, own in turns]
    assert word_error_rate(STORY[:6], texts) <= 0.06
    np.testing.assert_allclose([own[0].start for _, own in turns], talk.starts, atol=0.4)


def test_it_works_with_nemo(tiny_nemo, talk):
    first, second = tiny_nemo.clips[1:3]
    audio = wav16(
        first.samples, silence(2.5), talk.voices["B"](STORY[0]), silence(2.5), second.samples
    )
    with SpeechKit(asr_model=tiny_nemo.path) as kit:
        segments = kit.transcribe(audio, diarize=True).segments
    # It knows only its own sentences, so what it makes of the other voice is beside the point.
    assert [each.text.strip() for each in segments if each.speaker == "A"] == [
        first.text,
        second.text,
    ]


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("meeting-dev00", 0.9),
        ("meeting-dev01", 0.89),
        ("call-367-533", 0.74),
        ("call-1998-3331", 0.75),
        ("call-3080-533", 0.75),
    ],
)
def test_two_people_in_one_room_or_on_one_line_are_counted(name, least, cpu_kit, corpora):
    result = score(cpu_kit, dict(read_labelled(corpora / "recordings"))[name])
    assert result.found == 2 and result.share >= least


def test_one_voice_by_telephone_stays_one(cpu_kit, talk):
    speech = np.concatenate([*map(talk.voices["C"], STORY[:5])])
    heard = cpu_kit.transcribe(wav16(by_telephone(speech, random.Random(0))), diarize=True)
    assert {segment.speaker for segment in heard.segments} == {"A"}


def test_people_who_read_whole_sentences_are_neither_split_nor_joined(cpu_kit, corpora):
    share, counted = measure(cpu_kit, read_speakers(corpora / "speech"), each=2, seed=1)
    assert share >= 0.99
    assert counted == 1


@pytest.mark.full
def test_people_in_short_turns(cpu_kit, corpora):
    people = read_speakers(corpora / "speech")
    share, _ = measure(cpu_kit, people, each=3, seed=1, turns_from=short_turns)
    assert share >= 0.9


def test_one_speaker_silence_and_a_single_word(cpu_kit, spoken):
    def speakers(*pieces, **options):
        transcript = cpu_kit.transcribe(wav16(*pieces), diarize=True, **options)
        return {segment.speaker for segment in transcript.segments}, transcript.warnings

    assert speakers(*map(spoken, STORY[:4])) == ({"A"}, [])
    assert speakers(silence(3)) == (set(), [])
    assert speakers(spoken("Yes."), speaker_count=2) == (
        {"A"},
        ["1 of 2 speakers could be told apart."],
    )


def test_a_given_count_is_obeyed(cpu_kit, talk):
    segments = cpu_kit.transcribe(talk.file, speaker_count=2).segments
    assert {segment.speaker for segment in segments} == {"A", "B"}


def test_openais_client_gets_known_speakers_events_and_subtitles(cpu_kit, talk):
    # Longer than a form's field may usually be.
    large = wav(resample(np.concatenate([*map(talk.voices["B"], STORY[7:])]), 16000, 96000), 96000)
    asked = {
        "model": "gpt-4o-transcribe-diarize",
        "file": talk.file,
        "chunking_strategy": "auto",
        "known_speaker_names": ["Adé"],
        "known_speaker_references": [f"data:audio/wav;base64,{b64(large)}"],
    }
    with in_thread(cpu_kit) as server:
        create = server.openai.audio.transcriptions.create
        reply = create(**asked, response_format="diarized_json")
        events = list(create(**asked, response_format="diarized_json", stream=True))
        subtitles = create(**asked, response_format="vtt")
        for form, param in [
            ({"diarize": "true"}, "response_format"),
            ({"response_format": "text", "known_speaker_names[]": "A"}, "known_speaker_references"),
            ({"response_format": "diarized_json", "speaker_count": 0}, "speaker_count"),
        ]:
            refusal = server.post("/v1/audio/transcriptions", data=form, files={"file": talk.file})
            assert refusal.json()["error"]["param"] == param
    type(reply).model_validate(reply.to_dict())
    assert (reply.task, reply.usage.type) == ("transcribe", "duration")
    assert [name for name, _ in turns_of(reply.segments)] == ["A", "Adé", "A", "B", "Adé", "B"]
    streamed = [event for event in events if event.type == "transcript.text.segment"]
    assert [(e.id, e.speaker) for e in streamed] == [(s.id, s.speaker) for s in reply.segments]
    assert events[-1].text == reply.text
    assert "<v Adé>Their mother" in subtitles


def test_the_handler_says_who_did_not_speak(cpu_handler, talk):
    clips = [b64(wav16(talk.voices[name](STORY[8]))) for name in "AC"]
    parameters = {"known_speaker_names": ["Ada", "Cy"], "known_speaker_references": clips}
    audio = wav16(talk.voices["B"](STORY[1]), talk.voices["A"](STORY[0]))
    reply = cpu_handler({"inputs": audio, "parameters": parameters})
    assert [segment["speaker"] for segment in reply["segments"]] == ["A", "Ada"]
    assert reply["warnings"] == ["No voice matched 'Cy'."]


@pytest.mark.parametrize("clip", [b"words", wav(hiss(3))], ids=["unreadable", "noise"])
def test_a_bad_reference_is_named(cpu_kit, talk, clip):
    with pytest.raises(InvalidRequestError, match="clip of 'Ada' cannot be used"):
        cpu_kit.transcribe(talk.file, known_speakers={"Ada": clip})


def test_without_the_extra_the_error_names_it(talk, monkeypatch):
    real = device.find_spec
    monkeypatch.setattr(
        device, "find_spec", lambda name: None if name == "resemblyzer" else real(name)
    )
    with SpeechKit() as kit, pytest.raises(UnsupportedError, match=r"\[diarize\]"):
        kit.transcribe(talk.file, diarize=True)


def test_a_long_recordings_speakers_come_from_a_sample():
    draw = np.random.default_rng(0)
    truth = np.repeat(np.arange(MAX_CLUSTERED_CLIPS // 4) % 3, 12)
    vectors = unit_length(draw.normal(size=(3, 64))[truth] + draw.normal(0, 0.4, (len(truth), 64)))
    heard = ClipEmbeddings(vectors, np.full(len(truth), 0.3), np.zeros(len(truth), bool))
    labels = find_speakers(heard, SpeakerThresholds(), None, vectors[:0]).labels
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 3


def among_another_voice(likeness, turns, is_known=False):
    """How many speakers are found when turns of these lengths lie among 30 s of another voice."""
    main, other = np.array([[1, 0], [likeness, (1 - likeness**2) ** 0.5]], np.float32)
    vectors = np.array([main] * 10 + [other] * len(turns) + [main] * 10)
    seconds = np.array([1.5] * 10 + turns + [1.5] * 10)
    heard = ClipEmbeddings(vectors, seconds, np.ones(len(seconds), bool))
    return len(
        find_speakers(heard, SpeakerThresholds(), None, other[None][: int(is_known)]).centres
    )


def closest_told_apart(turns, is_known=False):
    """The greatest likeness to the main voice at which these turns are still another speaker's."""
    likenesses = np.linspace(0, 1, 101)
    found = [among_another_voice(likeness, turns, is_known) for likeness in likenesses]
    assert found == sorted(found, reverse=True) and (found[0], found[-1]) == (2, 1)
    return likenesses[found.count(2) - 1]


def test_the_more_a_voice_says_the_less_it_need_differ():
    word, phrase, phrases, talk = map(closest_told_apart, ([0.5], [1.0], [1.0] * 3, [1.6] * 8))
    assert word < phrase < phrases <= talk


def test_a_count_that_could_have_gone_the_other_way_is_in_doubt():
    def doubts(likeness):
        voices = np.array([[1, 0], [likeness, (1 - likeness**2) ** 0.5]], np.float32)
        heard = ClipEmbeddings(voices.repeat(4, axis=0), np.full(8, 1.2), np.ones(8, bool))
        found = find_speakers(heard, SpeakerThresholds(), None, voices[:0])
        return len(found.centres), found.may_be_fewer, found.may_be_more

    outcomes = [outcome for outcome, _ in groupby(map(doubts, np.linspace(0, 1, 201)))]
    assert outcomes == [(2, False, False), (2, True, False), (1, False, True), (1, False, False)]


def two_speakers_among(likeness, brief_likeness, is_by_telephone):
    """The labels of two long runs of clips and a brief one, when two speakers are asked for."""
    third = (1 + likeness) / 2 * brief_likeness
    cosines = [[1, likeness, third], [likeness, 1, third], [third, third, 1]]
    voices = np.linalg.cholesky(cosines) @ np.eye(3, 256)
    truth = np.repeat([0, 2, 1], [10, 1, 10])
    noise = np.random.default_rng(0).normal(0, 0.03, (len(truth), 256))
    seconds, at_pause = np.full(len(truth), 1.2), np.ones(len(truth), bool)
    heard = ClipEmbeddings(unit_length(voices[truth] + noise), seconds, at_pause, is_by_telephone)
    labels = find_speakers(heard, SpeakerThresholds(), 2, heard.vectors[:0]).labels
    return [set(labels[truth == each]) for each in range(3)]


def test_in_a_meeting_a_brief_speaker_is_kept_and_the_main_one_is_not_split():
    before, after, brief = two_speakers_among(0.86, 0.78, is_by_telephone=False)
    assert before == after != brief


def test_in_a_call_an_odd_sound_does_not_take_the_place_of_a_party():
    caller, called, _ = two_speakers_among(0.86, 0.78, is_by_telephone=True)
    assert not caller & called


@pytest.mark.parametrize(
    ("speech", "stretches"),
    [
        ([(0, 10), (20, 30), (100, 130)], [(0, 30), (100, 130)]),
        ([(0, 20), (34, 42), (50, 70)], [(0, 20), (34, 70)]),
        ([(0, 20), (28, 36), (50, 70)], [(0, 36), (50, 70)]),
        ([(0, 20), (40, 48)], [(0, 20)]),
    ],
    ids=["together", "with what follows", "with what precedes", "too far away"],
)
def test_scraps_of_speech_share_a_clip_with_their_nearest_neighbour(speech, stretches):
    is_speech = np.zeros(speech[-1][1], bool)
    for first, end in speech:
        is_speech[first:end] = True
    window = Window(0, np.ones(len(is_speech) * FRAME, np.float32), is_speech)
    assert [(clip.first, clip.end) for clip in clips_of(window, SpeakerThresholds())] == stretches


def test_a_known_voice_is_found_however_little_it_says():
    closest = closest_told_apart([0.5], is_known=True)
    assert closest == pytest.approx(SpeakerThresholds().same_speaker_cosine, abs=0.011)
    assert closest > closest_told_apart([1.0] * 3)


def test_someone_s_own_short_remarks_are_not_another_speaker_s(cpu_kit, talk):
    texts = (STORY[0], "Yes.", STORY[1], "Oh, no!", "Hush.", STORY[2])
    audio = wav16(*(piece for text in texts for piece in (talk.voices["B"](text), silence(0.8))))
    assert {each.speaker for each in cpu_kit.transcribe(audio, diarize=True).segments} == {"A"}


def test_our_encoder_gives_resemblyzers_embeddings(cpu_kit, spoken, tmp_path):
    clips = [spoken(STORY[0])[:size] for size in (25_600, 9000)]
    np.savez(tmp_path / "clips.npz", *(clip * (10 ** (-26 / 20) / clip.std()) for clip in clips))
    theirs = """
import json, numpy, resemblyzer, torch
encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)
mels = map(resemblyzer.wav_to_mel_spectrogram, numpy.load("clips.npz").values())
print(json.dumps([encoder(torch.from_numpy(mel[None]))[0].tolist() for mel in mels]))
"""
    expected = json.loads(subprocess.check_output([sys.executable, "-c", theirs], cwd=tmp_path))
    encoder = cpu_kit.bridge.call(cpu_kit.runtime.catalog.speaker_encoder.get())
    ours = cpu_kit.bridge.call(encoder.embed(clips))
    assert ((ours * expected).sum(axis=1) > 0.995).all()


def test_someone_who_says_little_is_still_a_speaker(cpu_kit, talk):
    first, second = talk.voices["A"], talk.voices["B"]
    audio = wav16(
        first(STORY[0]), silence(0.4), second("Is that really so?"), silence(0.4), first(STORY[1])
    )
    segments = cpu_kit.transcribe(audio, diarize=True).segments
    assert [name for name, _ in turns_of(segments)] == ["A", "B", "A"]
