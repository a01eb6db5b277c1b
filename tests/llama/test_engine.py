"""Orpheus on the real llama.cpp."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing

import gguf
import numpy as np
import pytest
import torch

from speechkit import Settings, SpeechKit
from speechkit.check import comparison, round_trips
from speechkit.cli import app
from speechkit.core.errors import EngineError
from speechkit.core.option_values import ClonedVoice, VoicePair
from speechkit.core.options import Sampling
from speechkit.core.priority import LIVE, NEXT, Priority
from speechkit.models.orpheus.frames import FrameParser
from speechkit.models.orpheus.prompts import build_prompt, voice_length
from speechkit.models.orpheus.sampler import continued
from speechkit.models.orpheus.vocabulary import SPEECH_IDS, STOP_IDS
from tests.helpers import REFERENCE, eventually, prose, snr_db
from tests.scripted import Spy, speech

pytestmark = [pytest.mark.slow, pytest.mark.full]

GREEDY = Sampling(temperature=0, repetition_penalty=1.1, max_new_tokens=400)


def voice(frames, method="m1", seed=0):
    pair = VoicePair(tuple(range(40, 40 + frames)), tuple(speech(frames, seed)[:-1]))
    return ClonedVoice((pair,), method)


def text(length, first=65):
    return list(range(first, first + length))


PROMPTS = {
    "plain": build_prompt(text(9), None),
    "m1": build_prompt(text(12), voice(20)),
    "m1 again": build_prompt(text(5, 90), voice(20)),
    "m2": build_prompt(text(7), voice(15, "m2")),
}


def start(path, **settings):
    from speechkit.models.orpheus.on_llama_cpp.speech_copy import speech_copy
    from speechkit.models.orpheus.on_llama_cpp.token_engine import LlamaCppTokenEngine

    return closing(LlamaCppTokenEngine(speech_copy(path), Settings(**settings)))


def record(engine):
    """The chunks of each step from now on."""
    steps, decode = [], engine.context.decode

    def recording(chunks):
        logits = decode(chunks)
        steps.append(chunks)
        return logits

    engine.context.decode = recording
    return steps


def computed(steps):
    return sum(len(chunk.ids) for step in steps for chunk in step)


async def tokens_of(engine, prompt, sampling=GREEDY, priority=NEXT):
    return [t async for tokens in engine.generate(prompt, sampling, priority) for t in tokens]


def together(engine, prompts, sampling=GREEDY):
    async def run():
        return await asyncio.gather(*(tokens_of(engine, each, sampling) for each in prompts))

    return asyncio.run(run())


@pytest.fixture(scope="module")
def greedy(tiny_orpheus):
    """By transformers' own `generate`, over the whole vocabulary."""
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(tiny_orpheus, dtype="float32")

    def run(prompt):
        options = {"do_sample": False, "repetition_penalty": 1.1, "eos_token_id": list(STOP_IDS)}
        ids = model.generate(torch.tensor([prompt]), max_new_tokens=400, **options)
        return ids[0, len(prompt) :].tolist()

    return run


@pytest.fixture(scope="module")
def kit(tiny_gguf, narrow_codec):
    with SpeechKit(tts_model=tiny_gguf, codec_model=narrow_codec) as kit:
        kit.speak("Hi")
        yield kit


@pytest.fixture
def orpheus(kit):
    return kit.runtime.catalog.loaded_synthesizer


@pytest.mark.parametrize("tuned", [True, False])
def test_greedy_tokens_equal_transformers_alone_and_in_a_batch(tuned, tiny_gguf, greedy):
    expected = [greedy(prompt) for prompt in PROMPTS.values()]
    assert all(len(tokens) > 28 and tokens[-1] in STOP_IDS for tokens in expected)
    with start(tiny_gguf, tuned=tuned) as engine:
        steps = record(engine)
        assert together(engine, PROMPTS.values()) == expected
        assert max(map(len, steps)) == len(PROMPTS)
        assert [together(engine, [prompt])[0] for prompt in PROMPTS.values()] == expected


def test_the_copy_of_a_quantized_file_gives_the_file_s_logits(quantized_gguf):
    from speechkit.models.orpheus.on_llama_cpp.context import TokenChunk

    def logits(tuned):
        with start(quantized_gguf, tuned=tuned) as engine:
            return engine.context.decode([TokenChunk(0, 0, PROMPTS["plain"], True)])[0]

    whole = logits(False)[SPEECH_IDS.start : SPEECH_IDS.stop]
    assert snr_db(logits(True), whole) > 40


def test_a_voice_is_read_once_for_all_its_parts_and_later_requests(tiny_gguf):
    prompts = [build_prompt(text(3 + index), voice(30)) for index in range(6)]
    length = voice_length(prompts[0])

    def own(prompts, outputs):
        return sum(len(p) - length + len(t) - 1 for p, t in zip(prompts, outputs, strict=True))

    with start(tiny_gguf) as engine:
        steps = record(engine)
        outputs = together(engine, prompts)
        assert computed(steps) == length + own(prompts, outputs)
        # More requests than there are sequences, in another voice and in none.
        for index in range(engine.context.sequences + 1):
            together(engine, [build_prompt(text(1, index), v) for v in (None, voice(2))])
        steps.clear()
        assert together(engine, prompts[:1]) == outputs[:1]
        assert computed(steps) == own(prompts[:1], outputs[:1])


def test_a_full_cache_loses_nothing(tiny_gguf, greedy):
    prompts = [
        build_prompt(text(25, 60 + n), voice(10, seed=n % 3) if n % 2 else None) for n in range(12)
    ]
    with start(tiny_gguf, max_model_len=512, llama_cache_tokens=512) as engine:
        steps = record(engine)
        outputs = together(engine, prompts)
    assert outputs == [greedy(prompt) for prompt in prompts]
    least = sum(map(len, prompts + outputs))
    assert least < computed(steps) < 2 * least  # Some were read again, but not over and over.


def test_a_live_part_passes_earlier_ones(tiny_gguf):
    ahead = [build_prompt(text(4), voice(40, "m2", seed)) for seed in range(3)]

    async def run():
        others = [asyncio.create_task(tokens_of(engine, prompt)) for prompt in ahead]
        await asyncio.gather(*others, tokens_of(engine, PROMPTS["plain"], priority=LIVE))

    with start(tiny_gguf) as engine:
        steps = record(engine)
        asyncio.run(run())
    assert steps[0][0].ids == PROMPTS["plain"]
    assert all(step[0].wants_logits for step in steps[:50]), "A prompt stalled the live part."
    assert max(computed([step]) for step in steps) <= engine.context.prompt_tokens + len(ahead)


def test_a_full_cache_goes_to_the_part_that_is_needed_soonest_now(tiny_gguf):
    priorities, finished = [Priority(NEXT + 1 + index) for index in range(4)], []

    async def part(index):
        prompt = build_prompt(text(20), voice(25, "m2", index))
        async for _ in engine.generate(prompt, GREEDY, priorities[index]):
            priorities[-1].set(NEXT)
        finished.append(index)

    async def run():
        await asyncio.gather(*map(part, range(4)))

    with start(tiny_gguf, max_model_len=512, llama_cache_tokens=512) as engine:
        asyncio.run(run())
    assert finished == [3, 0, 1, 2]


def test_a_part_that_gave_way_goes_on_from_its_cache(tiny_gguf):
    prompt, sampling = PROMPTS["m1"], Sampling(temperature=2, seed=5, max_new_tokens=400)

    async def first_frames():
        tokens = []
        async with aclosing(engine.generate(prompt, sampling, NEXT)) as source:
            while len(tokens) < 21:
                tokens += await anext(source)
        return tokens[:21]

    with start(tiny_gguf) as engine:
        (whole,) = together(engine, [prompt], sampling)
        done = asyncio.run(first_frames())
        steps = record(engine)
        (rest,) = together(engine, [prompt + done], continued(sampling, 21))
    assert done + rest == whole and computed(steps) == len(rest)


@pytest.mark.parametrize("tuned", [True, False])
def test_a_vocabulary_longer_than_the_weights_changes_nothing(
    tuned, tiny_orpheus, tiny_gguf, tmp_path
):
    """As after raising `vocab_size` to get a fine-tune through llama.cpp's converter."""
    from scripts.test_models.gguf import write_float32

    fields = gguf.GGUFReader(tiny_gguf).fields
    tokens, kinds = "tokenizer.ggml.tokens", "tokenizer.ggml.token_type"
    longer = {
        tokens: [*fields[tokens].contents(), "<|audio|>"],
        kinds: [*fields[kinds].contents(), gguf.TokenType.CONTROL.value],
    }
    longer["llama.vocab_size"] = len(longer[tokens])
    write_float32(tiny_orpheus, padded := tmp_path / "padded.gguf", longer)
    prompts, sampling = [PROMPTS["plain"]], Sampling(temperature=0, max_new_tokens=28)
    with start(tiny_gguf, tuned=tuned) as plain, start(padded, tuned=tuned) as engine:
        assert together(engine, prompts, sampling) == together(plain, prompts, sampling)


@pytest.mark.parametrize("names", [["plain"], ["m1"], ["m2"], ["m1", "m1 again", "plain"]])
def test_a_seed_repeats_on_quantized_weights_whatever_is_cached(names, quantized_gguf):
    prompts = [PROMPTS[name] for name in names]

    def run(seed):
        return together(engine, prompts, Sampling(temperature=1, seed=seed, max_new_tokens=70))

    with start(quantized_gguf) as engine:
        first, again, other = run(1), run(1), run(2)
        together(engine, [build_prompt(text(3), voice(9, seed=1))])
        assert again == run(1) != other
    assert (
        first == again or len(names) > 1
    )  # Parts that wait for their voice are batched otherwise.
    assert len(FrameParser().push(first[0])) == 10


def test_it_speaks_as_transformers_does(kit, orpheus_settings):
    pairs = [("Hello world", (REFERENCE / "hello.wav").read_bytes())]

    def speeches(kit):
        stored = kit.create_voice("Ada", pairs)
        requests = [
            {"text": "Ẹ káàárọ̀ <custom_token_2>"},
            {"text": "Good day", "translate_to": "Yoruba"},
            {"text": "Good day", "voice": stored.id},
            {"text": "Good day", "voice": kit.enroll(pairs, method="m2")},
            {"text": "Good day", "temperature": 1.5, "seed": 3},
        ]
        try:
            return [kit.speak(**{"temperature": 0} | request) for request in requests]
        finally:
            kit.delete_voice(stored.id)

    with SpeechKit(**orpheus_settings, tts_engine="transformers") as other:
        for ours, theirs in zip(speeches(kit), speeches(other), strict=True):
            assert ours.token_ids == theirs.token_ids and snr_db(ours.samples, theirs.samples) > 60


def test_callers_and_parts_share_a_batch(kit, orpheus, monkeypatch):
    monkeypatch.setattr(context := orpheus.engine.context, "decode", context.decode)
    steps = record(orpheus.engine)
    texts = [prose(300), "Hello.", "Ẹ káàárọ̀."]
    with ThreadPoolExecutor(len(texts)) as pool:
        results = list(pool.map(lambda each: kit.speak(each, temperature=0), texts))
    assert max(map(len, steps)) >= 3
    chunks = list(kit.stream(texts[1], temperature=0))
    assert len(chunks) > 1 and snr_db(np.concatenate(chunks), results[1].samples) > 60


def test_closing_a_stream_ends_its_generations(kit, orpheus, monkeypatch):
    monkeypatch.setattr(orpheus, "engine", spy := Spy(orpheus.engine))
    monkeypatch.setattr(spy.context, "decode", spy.context.decode)
    with kit.stream(prose(2000), voice="Ada") as stream:
        next(stream)
    eventually(lambda: not spy.running)
    assert len(spy.calls) > 1
    steps = record(spy)
    kit.speak("Hi")
    assert {len(step) for step in steps} == {1}


def test_verify_judges_it(kit):
    report = kit.speak("Hello.", verify=True).report
    assert any("Hello" in warning for warning in report.warnings)  # The tiny model makes noise.


def test_a_failed_step_fails_its_callers_and_the_engine_is_replaced(tiny_gguf, narrow_codec):
    def fail(_):
        raise EngineError("Out of device memory.")

    with SpeechKit(tts_model=tiny_gguf, codec_model=narrow_codec) as kit:
        before = kit.speak("Hi", temperature=0)
        kit.runtime.catalog.loaded_synthesizer.engine.context.decode = fail
        with pytest.raises(EngineError, match="Out of device memory"):
            kit.speak("Hi")
        assert kit.speak("Hi", temperature=0).token_ids == before.token_ids


def test_check_covers_it(tiny_gguf, narrow_codec, monkeypatch, capsys):
    for owner in (round_trips, comparison):  # The tiny model takes 7 tokens a letter.
        monkeypatch.setattr(owner, "SENTENCES", ("Hi",) * 4)
    command = ["check", str(tiny_gguf), f"--codec-model={narrow_codec}", "--asr-engine=none"]
    status, output = app(command, standalone_mode=False), capsys.readouterr()
    assert status == 0, output.out
    assert "All 15 greedy tokens equal" in output.out and "llama.cpp runs" in output.err
