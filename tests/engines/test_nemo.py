import asyncio
import io
import subprocess
import sys
import tarfile
from contextlib import closing

import numpy as np
import pytest
import torch

from scripts.test_models.nemo import SENTENCES, build, write_sbpn
from speechkit import SpeechKit
from speechkit.core.errors import EngineError, SetupError
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.checkpoints.source import Model
from speechkit.models.nemo.loader import ON_NEMO
from speechkit.models.nemo.recognizer import (
    NemoRecognizer,
    Token,
    spell_words,
    split_at_tags,
    split_sentences,
)
from speechkit.models.nemo.restore import import_models
from speechkit.models.nemo.tags import tagged_languages
from speechkit.text.recommended import SBPN
from tests.helpers import REFERENCE

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def recognizer(tiny_nemo):
    with closing(NemoRecognizer(tiny_nemo.path, "cpu", ("en",))) as recognizer:
        yield recognizer


def hear(recognizer, *windows, **options):
    async def together():
        asked = TranscribeOptions(**options)
        return await asyncio.gather(*(recognizer.recognize(w, asked, Priority()) for w in windows))

    return asyncio.run(together())


def noise(seconds):
    size = round(seconds * RECOGNITION_RATE)
    return 0.1 * np.random.default_rng(size).standard_normal(size, np.float32)


@slow
@pytest.mark.parametrize("padding", [(0, 0), (0.4, 0), (0, 0.4), (0.4, 0.4), (0.13, 0.27)])
def test_words_and_their_times(recognizer, tiny_nemo, padding):
    for clip in (clip.padded(*padding) for clip in tiny_nemo.clips):
        [heard] = hear(recognizer, clip.samples, word_times=True)
        [segment] = heard.segments
        assert segment.text == f" {clip.text}"
        assert [word.text for word in segment.words] == [word.text for word in clip.words]
        for word, spoken in zip(segment.words, clip.words, strict=True):
            assert (word.start, word.end) == pytest.approx((spoken.start, spoken.end), abs=0.3)
        assert (segment.start, segment.end) == (segment.words[0].start, segment.words[-1].end)
        assert segment.end <= len(clip.samples) / RECOGNITION_RATE
        assert 0.5 < heard.confidence <= 1


@slow
def test_without_word_times_a_segment_keeps_its_times_and_tokens(recognizer, tiny_nemo):
    [heard] = hear(recognizer, tiny_nemo.clips[0].samples)
    [segment] = heard.segments
    assert segment.words == ()
    assert segment.start < segment.end
    assert len(segment.tokens) == len(["H", "ello", "w", "orld", "."])
    assert segment.avg_logprob is segment.no_speech_prob is heard.language_probability is None


@slow
def test_twenty_clips_at_once_are_batched_and_heard_as_alone(recognizer, tiny_nemo, monkeypatch):
    clips = [clip.padded(n / 10, 0.4 - n / 10) for n in range(5) for clip in tiny_nemo.clips]
    alone = [hear(recognizer, clip.samples, word_times=True)[0] for clip in clips]
    sizes, run = [], recognizer._model.run
    monkeypatch.setattr(
        recognizer._model, "run", lambda batch: sizes.append(len(batch)) or run(batch)
    )
    windows = [clip.samples for clip in clips]
    together = hear(recognizer, *windows[:10], noise(30), *windows[10:], word_times=True)
    del together[10]
    assert sum(sizes) == 21
    assert max(sizes) > 1
    for clip, single, batched in zip(clips, alone, together, strict=True):
        assert batched.text == clip.text
        assert [(w.start, w.end) for w in batched.segments[0].words] == [
            (w.start, w.end) for w in single.segments[0].words
        ]
        assert batched.confidence == pytest.approx(single.confidence, abs=1e-4)


@slow
def test_silence_and_very_short_windows_give_no_segments(recognizer):
    silence = np.zeros(RECOGNITION_RATE, np.float32)
    for heard in hear(recognizer, silence, silence[:0], noise(0.001), noise(0.05)):
        assert (heard.segments, heard.confidence) == ((), None)


@slow
@pytest.mark.parametrize(
    ("languages", "asked", "expected"),
    [(("en",), None, "en"), (("en", "de"), None, None), (("en", "de"), "de", "de"), (None,) * 3],
)
def test_language_is_the_one_asked_for_or_the_only_one(tiny_nemo, languages, asked, expected):
    with closing(NemoRecognizer(tiny_nemo.path, "cpu", languages)) as recognizer:
        assert hear(recognizer, tiny_nemo.clips[0].samples, language=asked)[0].language == expected
    assert recognizer.abilities.trusted_languages == (languages or ())
    with pytest.raises(EngineError, match="closed"):
        hear(recognizer, noise(1))


@slow
@pytest.mark.parametrize("kind", ["ctc", "rnnt", "tdt", "hybrid"])
def test_each_kind_of_model_writes_what_nemo_does(kind, tmp_path):
    model = build(kind, SENTENCES, tmp_path)
    model.save_to(str(file := tmp_path / "untrained.nemo"))
    windows = [noise(1), noise(1.3), noise(2.5)]  # NeMo pads a shorter one.
    with closing(NemoRecognizer(file, "cpu", None)) as recognizer:
        results = hear(recognizer, *windows, word_times=True)
    assert results[-1].text
    for window, heard in zip(windows, results, strict=True):
        [expected] = model.transcribe([window], verbose=False)
        assert "".join(heard.text.split()) == "".join(expected.text.split())
        times = [t for s in heard.segments for word in s.words for t in (word.start, word.end)]
        assert times == sorted(times)
        assert all(0 <= time <= len(window) / RECOGNITION_RATE for time in times)


@slow
@pytest.mark.parametrize("kind", ["ctc", "rnnt", "tdt"])
def test_confidence_is_a_true_probability(kind, tmp_path):
    model = build(kind, SENTENCES, tmp_path)
    head = model.decoder.decoder_layers[0] if kind == "ctc" else model.joint.joint_net[-1]
    others = model.decoding.blank_id
    with torch.no_grad():  # Always the same token, at odds of 1 to 3.
        head.weight.zero_()
        head.bias.zero_()
        head.bias[model.tokenizer.text_to_ids("Hello")[0]] = np.log(others / 3)
    model.save_to(str(file := tmp_path / "fixed.nemo"))
    with closing(NemoRecognizer(file, "cpu", None)) as recognizer:
        assert hear(recognizer, noise(0.5))[0].confidence == pytest.approx(0.25, abs=1e-4)


@slow
def test_a_bad_file_is_a_setup_error(tmp_path, tiny_nemo):
    (tmp_path / "text.nemo").write_text("not a model")
    (tmp_path / "cut.nemo").write_bytes(tiny_nemo.path.read_bytes()[:100_000])
    for name in ("text.nemo", "cut.nemo", "missing.nemo"):
        with pytest.raises(SetupError, match=f"Cannot load .*{name}"):
            NemoRecognizer(tmp_path / name, "cpu", None)


@slow
def test_a_model_of_another_kind_is_named(tmp_path):
    config = b"target: nemo.collections.tts.models.FastPitchModel"
    with tarfile.open(file := tmp_path / "voice.nemo", "w") as archive:
        entry = tarfile.TarInfo("model_config.yaml")
        entry.size = len(config)
        archive.addfile(entry, io.BytesIO(config))
    with pytest.raises(SetupError, match="holds a NeMo FastPitchModel"):
        NemoRecognizer(file, "cpu", None)


@slow
def test_nemo_prints_nothing_and_leaves_warnings_alone(tiny_nemo):
    program = """
import asyncio, sys, warnings, numpy
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.models.nemo.recognizer import NemoRecognizer
recognizer = NemoRecognizer(sys.argv[1], "cpu", None)
samples = numpy.hanning(16000).astype("float32")
asyncio.run(recognizer.recognize(samples, TranscribeOptions(), Priority()))
warnings.warn("ours")
"""
    done = subprocess.run(
        [sys.executable, "-c", program, tiny_nemo.path], capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
    assert done.stderr == "<string>:9: UserWarning: ours\n"


@pytest.fixture(scope="module")
def sbpn(tmp_path_factory):
    """From its folder, SBPN's Hub ids are paths that lead to it. It has no card."""
    root = tmp_path_factory.mktemp("hub")
    write_sbpn(file := root / "sbpn.nemo", "<|pd|>", "how body dey")
    for each in SBPN:
        (root / each.model).mkdir(parents=True)
        (root / each.model / "model.nemo").symlink_to(file)
    return file


@slow
def test_nemo_alone_cannot_load_sbpn(sbpn):
    with pytest.raises(Exception, match="k2"):
        import_models().EncDecHybridRNNTCTCBPEModel.restore_from(str(sbpn))


@slow
@pytest.mark.parametrize("recommended", SBPN, ids=lambda each: each.model)
def test_sbpn_s_tag_is_its_language_and_no_word(sbpn, recommended, monkeypatch):
    monkeypatch.chdir(sbpn.parent)
    monkeypatch.setenv(*recommended.line.split("="))
    with SpeechKit() as kit:
        heard = kit.transcribe(REFERENCE / "hello.wav", word_times=True)
        assert kit.abilities.trusted_languages == ("en", "yo", "ha", "ig", "pcm")
    assert (heard.text, heard.language, heard.languages) == ("how body dey", "pcm", ["pcm"])
    assert [word.text for word in heard.words] == ["how", " body", " dey"]
    assert [len(segment.tokens) for segment in heard.segments] == [6]
    assert heard.language_probability > 0.9


@slow
def test_a_listed_sbpn_gets_its_languages_and_its_tag_corrects_the_guess(sbpn):
    with SpeechKit(models={"naija": sbpn}) as kit:
        for language in ("Pidgin", "Igbo", "yo"):
            heard = kit.transcribe(REFERENCE / "hello.wav", language=language)
            assert (heard.text, heard.language) == ("how body dey", "pcm")
        assert "world" in kit.transcribe(REFERENCE / "hello.wav", language="en").text.lower()


def test_sbpn_on_the_hub_is_routed_to_before_it_downloads():
    for each in SBPN:
        assert {"pcm", *each.word_error_rates} <= {*ON_NEMO.languages(Model(each.model))}


@pytest.mark.parametrize(
    ("tokens", "languages"),
    [("<|yo|> <|pd|> <unk> a", ("yo", "pcm")), ("<|startoftranscript|> <|yo|>", ())],
)
def test_canary_s_tokenizer_claims_no_language(tokens, languages, tmp_path):
    (config := tmp_path / "config").write_text(f"labels: {tokens.split()}")
    with tarfile.open(file := tmp_path / "model.nemo", "w") as archive:
        archive.add(config, "./model_config.yaml")
    assert tagged_languages(file) == languages


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["<|yo|>", " ba", "wo"], [("yo", " bawo")]),
        ([" ", "<|pd|>", "how"], [("pcm", " how")]),
        ([" <", "|", "ha", "|>", " sannu"], [("ha", " sannu")]),
        (["<|en|>", " yes", " <|ig|>", " biko"], [("en", " yes"), ("ig", " biko")]),
        ([" a", " <", " b"], [(None, " a < b")]),
        (["<|yo|>"], []),
    ],
)
def test_tags_leave_the_words(pieces, expected):
    def decode(ids):
        return "".join(pieces[each] for each in ids).lstrip()

    tokens = [Token(id_, id_, id_ + 0.5, None) for id_ in range(len(pieces))]
    runs = [run for run in split_at_tags(tokens, decode) if run.tokens]
    texts = ["".join(word.text for word in spell_words(run.tokens, decode)) for run in runs]
    assert [(run.language, text) for run, text in zip(runs, texts, strict=True)] == expected


def spell(*pieces, starts=None):
    """Words, from pieces of text or of UTF-8 that last half a second each."""
    data = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    starts = starts or range(len(pieces))
    tokens = [Token(id_, start, start + 0.5, None) for id_, start in enumerate(starts)]
    return spell_words(
        tokens, lambda ids: b"".join(data[i] for i in ids).decode(errors="replace").lstrip()
    )


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([" to", "day", " is"], [(" today", 0, 1.5), (" is", 2, 2.5)]),
        (["a", " ", "b", "e", " "], [(" a", 0, 0.5), (" be", 2, 3.5)]),
        ([" no", " ", ",", " ¿", "qué", "?"], [(" no,", 0, 0.5), (" ¿qué?", 3, 4.5)]),
        ([" 3", ".", "5"], [(" 3.5", 0, 2.5)]),
        ([" caf", b"\xc3", b"\xa9"], [(" café", 0, 2.5)]),
        ([" 今日", "は", "。"], [("今日", 0, 0.5), ("は。", 1, 1.5)]),
    ],
)
def test_tokens_join_into_words(pieces, expected):
    assert [(word.text, word.start, word.end) for word in spell(*pieces)] == expected


def test_a_segment_ends_with_a_sentence_or_at_a_pause():
    words = spell(" Yes", ".", " Well", ",", " so", " then", starts=[0, 0.5, 1, 1.5, 2, 5])
    texts = ["".join(word.text for word in run) for run in split_sentences(words)]
    assert texts == [" Yes.", " Well, so", " then"]
