"""Whisper-base on both engines, hearing Piper."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from speechkit import EndpointHandler, SpeechKit
from speechkit.core.errors import InvalidRequestError, UnsupportedError
from speechkit.core.transcript import Segment
from speechkit.models.whisper.segments import read_segments, with_words
from speechkit.text.scoring import comparable_words, word_error_rate
from tests.helpers import REFERENCE, STORY, hiss, silence, wav16, whisper_checkpoint

pytestmark = pytest.mark.slow


def test_it_hears_what_piper_says(whisper_kit, spoken):
    transcript = whisper_kit.transcribe(wav16(silence(5), spoken(STORY[0]), silence(3)))
    assert comparable_words(transcript.text) == comparable_words(STORY[0])
    assert (transcript.language, transcript.warnings) == ("en", [])
    assert transcript.duration == pytest.approx(8 + len(spoken(STORY[0])) / 16000)
    (segment,) = transcript.segments
    assert (segment.start, segment.end) == pytest.approx((5, transcript.duration - 3), abs=0.3)
    assert -0.5 < segment.avg_logprob < 0


def test_nothing_is_lost_in_a_long_talk_without_pauses(whisper_kit, spoken):
    pieces = [np.trim_zeros(np.where(np.abs(s) < 0.01, 0, s)) for s in map(spoken, STORY * 2)]
    transcript = whisper_kit.transcribe(wav16(*pieces))
    assert transcript.duration > 60
    assert word_error_rate([" ".join(STORY * 2)], [transcript.text]) < 0.03
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times) and len(transcript.segments) > 5


def test_silence_hiss_and_hum_say_nothing(whisper_kit):
    hum = 0.2 * np.sin(2 * np.pi * 50 * np.arange(80_000, dtype=np.float32) / 16000)
    transcript = whisper_kit.transcribe(wav16(silence(5), hiss(5, 16000), hum))
    assert (transcript.text, transcript.language, transcript.duration) == ("", None, 15)


def test_a_breath_after_the_last_word_says_nothing(cpu_kit, corpora):
    clip = corpora / "speech/librispeech-2414-128291-0001.flac"
    assert comparable_words(cpu_kit.transcribe(clip, language="en").text)[-1].startswith("neighbo")


def test_callers_at_once_each_get_their_own_words(whisper_kit, spoken):
    clips = [wav16(spoken(text)) for text in STORY[:6]]
    with ThreadPoolExecutor(6) as pool:
        heard = [transcript.text for transcript in pool.map(whisper_kit.transcribe, clips)]
    assert all(word_error_rate([a], [b]) < 0.2 for a, b in zip(STORY, heard, strict=False))


def test_decoding_options_take_effect(whisper_kit, spoken):
    clip = wav16(spoken("My name is Catherine."))
    plain, prompted = (
        whisper_kit.transcribe(clip, prompt=p) for p in (None, "Kathryn. My friend Kathryn.")
    )
    assert "Catherine" in plain.text and "Kathryn" in prompted.text
    assert "name is" in whisper_kit.transcribe(clip, beam_size=2, language="English").text
    hot = {
        whisper_kit.transcribe(clip, temperature=2, max_tokens=6, language="en").text for _ in "ab"
    }
    assert len(hot) == 2
    capped = whisper_kit.transcribe(clip, max_tokens=2, language="en-NG")
    assert (capped.text, capped.finish_reason) == ("My name", "length")


def test_other_languages_are_detected_and_translated(whisper_kit, corpora):
    clip = corpora / "speech/fleurs-es-000.ogg"
    written, english = (whisper_kit.transcribe(clip, translate=flag) for flag in (False, True))
    assert written.language == english.language == "es"
    assert "the" in comparable_words(english.text)
    assert "the" not in comparable_words(written.text)


@pytest.mark.full
def test_every_readable_format_is_transcribed(cpu_kit, corpora):
    late_starts = {"media3-bbb_1ch_8kHz_aac_lc.m4a": 0.256}  # The manifest counts only samples.
    for entry in map(json.loads, (corpora / "formats/manifest.jsonl").read_text().splitlines()):
        lengths = [entry[key] for key in ("soundfile", "av") if not isinstance(entry[key], str)]
        if any(lengths):
            transcript = cpu_kit.transcribe((corpora / "formats" / entry["file"]).read_bytes())
            end = late_starts.get(entry["file"], 0) + max(lengths)
            assert transcript.duration == pytest.approx(end, abs=0.1), entry["file"]


def test_word_times_follow_the_speech_and_change_no_word(cpu_kit, spoken):
    first, second = spoken(STORY[0]), spoken(STORY[1])
    audio = wav16(silence(3), first, silence(1.5), second)
    transcript = cpu_kit.transcribe(audio, word_times=True)
    assert "".join(word.text for word in transcript.words) == cpu_kit.transcribe(audio).text
    starts = {word.text.strip(): word.start for word in transcript.words}
    assert starts["The"] == pytest.approx(3, abs=0.2)
    assert starts["Their"] == pytest.approx(4.5 + len(first) / 16000, abs=0.2)
    times = [time for word in transcript.words for time in (word.start, word.end)]
    assert times == sorted(times)


@pytest.mark.vllm
@pytest.mark.compat(only=True)  # It matters where transformers is 4.
def test_vllm_hears_a_model_that_transformers_5_saved(saved_by):
    with SpeechKit(asr_engine="vllm", asr_model=saved_by(5) / "whisper") as kit:
        with ThreadPoolExecutor(3) as pool:
            for transcript in pool.map(kit.transcribe, [REFERENCE / "hello.wav"] * 3):
                assert "world" in transcript.text.lower()
        scheduler = kit.runtime.catalog.loaded_recognizer.engine.llm.vllm_config.scheduler_config
        assert min(scheduler.max_num_encoder_input_tokens, scheduler.encoder_cache_size) >= 2 * 1500
        with pytest.raises(UnsupportedError, match="CTranslate2"):
            kit.transcribe(REFERENCE / "hello.wav", word_times=True)


@pytest.mark.compat
@pytest.mark.parametrize("major", [4, 5])
def test_ctranslate2_hears_what_either_transformers_saved(major, saved_by, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    with SpeechKit(asr_engine="ctranslate2", asr_model=saved_by(major) / "whisper") as kit:
        assert "world" in kit.transcribe(REFERENCE / "hello.wav").text.lower()


def test_languages_are_understood_or_refused_by_name(cpu_kit):
    quiet = wav16(silence(1))
    for spelling in ("yo-NG", "Yoruba", "YO"):
        assert cpu_kit.transcribe(quiet, language=spelling).language == "yo"
    assert cpu_kit.transcribe(quiet, language="Javanese").language == "jw"
    for spelling, name in [("ig", "Igbo"), ("pcm", "Pidgin"), ("pg", "Pidgin")]:
        with pytest.raises(UnsupportedError, match=f"has no .*{name}"):
            cpu_kit.transcribe(quiet, language=spelling)
    with pytest.raises(InvalidRequestError, match="not a language"):
        cpu_kit.transcribe(quiet, language="Elvish tongue")


def test_a_fine_tuned_repository_is_an_asr_endpoint_in_its_own_language(tmp_path, spoken):
    """As such models are: older tokenizer files, a card, and another language's token."""
    from huggingface_hub import hf_hub_download

    folder = shutil.copytree(whisper_checkpoint("openai/whisper-tiny").folder, tmp_path / "igbo")
    shutil.copy(hf_hub_download("openai/whisper-tiny", "merges.txt"), folder)
    (folder / "tokenizer.json").unlink()
    (folder / "README.md").write_text("---\nlanguage:\n- ig\n---\n")
    handler = EndpointHandler(str(folder))
    reply = handler({"inputs": wav16(spoken(STORY[0])), "parameters": {"language": "Igbo"}})
    assert (reply["language"], "market" in reply["text"]) == ("ig", True)
    assert handler.kit.abilities.trusted_languages == ("ig",)
    assert "does not speak" in handler({"inputs": "Hello"})["error"]
    handler.close()


def test_letters_split_across_tokens_arrive_whole():
    vocabulary = whisper_checkpoint("openai/whisper-base").vocabulary
    text = " Ọ̀yọ́ ṣe ɗaya ƙasa ụtụtụ <|en|>"
    tokens = vocabulary.encode(text)
    assert len(tokens) > len(text) / 2 and max(tokens) < vocabulary.end
    segments = read_segments(tokens, vocabulary, Segment("", 0, 9))
    (segment,) = with_words(segments, vocabulary, range(len(tokens) + 1), [1] * len(tokens))
    assert [word.text.strip() for word in segment.words] == text.split()


def test_the_short_window_is_only_for_what_was_measured(cpu_kit, spoken, monkeypatch):
    recognizer, sizes = cpu_kit.bridge.call(cpu_kit.runtime.catalog.default_engine("asr").get()), []
    real = recognizer._submit
    monkeypatch.setattr(
        recognizer, "_submit", lambda job, p: sizes.append(job.frames) or real(job, p)
    )

    def frames_used(audio, **options):
        sizes.clear()
        cpu_kit.transcribe(wav16(audio), **options)
        return sizes[:2]

    assert frames_used(spoken(STORY[0])) == [1500]
    assert frames_used(spoken(STORY[0]), language="fr")[0] == 3000
    assert frames_used(spoken(STORY[0])[::-1], language="en") == [1500, 3000]
    assert cpu_kit.transcribe(REFERENCE / "hello.wav").text == "Hello world."  # Not so at 15 s.


@pytest.mark.vllm
def test_vllm_s_sampling_fields_steer_the_draw(vllm_whisper_kit, spoken):
    def text(**sampling):
        options = {"language": "en", "temperature": 2, "max_tokens": 12} | sampling
        return vllm_whisper_kit.transcribe(wav16(spoken(STORY[0])), **options).text

    greedy = text(temperature=0)
    assert text(top_k=1) == text(top_p=0.001) == text(min_p=1) == greedy
    assert text(seed=1) == text(seed=1) != text(seed=2) != greedy
