"""Whisper's adapters on a real vLLM engine, beside their merges on transformers."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import torch

from speechkit import SpeechKit
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.models.whisper.frames import FULL_FRAMES
from speechkit.models.whisper.on_vllm.features import WindowFeatures
from tests.adapters import WHISPER, folders, in_one_step, merges
from tests.helpers import ROOT, wav16, whisper_checkpoint

pytestmark = [pytest.mark.vllm, pytest.mark.compat]


@pytest.fixture(scope="module")
def kit(whisper_adapters):
    arguments = {"kv_cache_memory_bytes": 2**30, "max_num_batched_tokens": 4 * 1500}
    with SpeechKit(
        tts_engine="none",
        asr_engine="vllm",
        asr_model=WHISPER,
        asr_vllm_args=arguments,
        models=folders(whisper_adapters),
    ) as kit:
        kit.warm_up()
        yield kit


@pytest.fixture(scope="module")
def speech():
    import soundfile
    import soxr

    samples, rate = soundfile.read(ROOT / "speechkit/check/sample.opus", dtype="float32")
    return soxr.resample(samples, rate, 16000)[: 6 * 16000]


def test_adapters_share_a_batch_and_hear_as_their_merges(kit, whisper_adapters, speech):
    import vllm

    # The CPU build of 0.19 is over 1% from transformers on merged weights too.
    tolerance = 0.03 if vllm.__version__.startswith("0.19") else 0.003
    whisper, merged = kit.runtime.catalog.loaded_recognizer, merges(WHISPER, whisper_adapters)
    names = [None, *whisper_adapters]
    # The same audio under each, and then other audio in another order.
    jobs = [*product([speech], names), *product([speech[16000:]], names[:0:-1])]
    options = TranscribeOptions("en", max_tokens=12)
    work = [whisper.adapted(name).recognize(samples, options, Priority()) for samples, name in jobs]
    heard, steps = kit.bridge.call(in_one_step(whisper.engine.llm, work))
    for (samples, name), recognition in zip(jobs, heard, strict=True):
        tokens, logprob = greedy_transcript(merged(name), samples, options)
        (segment,) = recognition.segments
        assert list(segment.tokens) == tokens, name
        assert segment.avg_logprob == pytest.approx(logprob, rel=tolerance), name
    assert len({recognition.text for recognition in heard[: len(names)]}) == len(names)
    assert len(steps[0]) == 4 and len({*steps[0]}) > 1  # These were encoded together too.
    assert max(len({*step}) for step in steps) == 3  # `ears` has the base model's decoder.


def test_adapters_share_no_encoding_even_of_the_same_features(kit, speech):
    whisper, options = kit.runtime.catalog.loaded_recognizer, TranscribeOptions("en", max_tokens=4)
    base, adapted = whisper, whisper.adapted("ears")  # They differ only on the audio's side.
    shared = kit.bridge.call(WindowFeatures.of(speech, whisper.mel_bins, FULL_FRAMES))

    def confidence(model, features):
        return kit.bridge.call(model.decode(speech, features, options, 0))[0].confidence

    plain, own = confidence(base, shared), confidence(adapted, WindowFeatures(shared.mel))
    assert confidence(adapted, shared) == pytest.approx(own) != plain


def test_requests_of_different_lengths_keep_their_adapters_in_one_step(kit, speech):
    whisper = kit.runtime.catalog.loaded_recognizer
    features = kit.bridge.call(WindowFeatures.of(speech, whisper.mel_bins, 1000))
    jobs = [("ears", np.arange(0, 500, 5)), (None, None), ("ears", None), (None, np.arange(200))]

    def work():
        return [whisper.adapted(name).detect(features, 0, places) for name, places in jobs]

    together, steps = kit.bridge.call(in_one_step(whisper.engine.llm, work()))
    assert len(steps[0]) == len(jobs)
    doubts = [1 - chances["en"] for chances in together]
    alone = [1 - kit.bridge.call(job)["en"] for job in work()]
    assert doubts == pytest.approx(alone, rel=0.01)
    assert doubts[1] != pytest.approx(doubts[2], rel=0.05)


def test_a_language_reaches_the_adapter_whose_card_names_it(kit, speech):
    def hear(**options):
        return kit.transcribe(wav16(speech), max_tokens=8, **options)

    by_language, by_name = hear(language="ig"), hear(model="igbo")
    assert (by_language.language, by_language.text) == ("ig", by_name.text)
    assert by_name.language == "ig" and by_name.confidence != hear().confidence
    whisper = kit.runtime.catalog.loaded_recognizer
    assert whisper.adapted("igbo").abilities.trusted_languages == ("ig",)
    assert "ig" not in whisper.adapted("igbo").adapted(None).abilities.languages


@cache
def whisper_parts():
    from transformers import WhisperFeatureExtractor

    return whisper_checkpoint(WHISPER), WhisperFeatureExtractor.from_pretrained(WHISPER)


@torch.no_grad()
def greedy_transcript(model, samples, options):
    """By transformers alone: the tokens of text, and the mean log probability of all."""
    checkpoint, extract = whisper_parts()
    vocabulary = checkpoint.vocabulary
    features = extract(samples, sampling_rate=16000, return_tensors="pt").input_features
    encoded = model.model.encoder(features)
    ids, past = [*checkpoint.start(options.language, options), vocabulary.no_timestamps], None
    tokens, total = [], 0.0
    while len(tokens) < options.max_tokens and vocabulary.end not in tokens:
        output = model(
            encoder_outputs=encoded, decoder_input_ids=torch.tensor([ids]), past_key_values=past
        )
        logprobs, past = output.logits[0, -1].log_softmax(0), output.past_key_values
        logprobs[checkpoint.suppressed] = -torch.inf
        tokens += (ids := [int(logprobs.argmax())])
        total += float(logprobs.max())
    return [*filter(vocabulary.is_text, tokens)], total / len(tokens)
