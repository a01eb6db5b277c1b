"""Orpheus 3B's true shape, with dummy weights, beside the legacy handler.

    python -m scripts.benchmarks.orpheus REFERENCE_FOLDER [--repeats 3] [--dtype float32]

Dummy weights never stop, so every generation is ended after 70 tokens. The legacy handler cannot
take two callers at once; its container queues them, so its rate for 16 is its rate for one.
"""

import argparse
import json
import shutil
import time
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
from huggingface_hub import hf_hub_download

from scripts.benchmarks.common import (
    TRUE_SHAPE,
    in_own_process,
    in_turn,
    reference_handler,
    report,
    tiny_models,
)
from speechkit import EndpointHandler
from speechkit.audio.write.encode import encode
from speechkit.core.options import Sampling
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE

TOKENS = 70
CALLERS = 16
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""A real BPE. The tiny one's token a byte would make the prompts four times too long."""
SENTENCE = "The children walked to the market at dawn."


class Shortened:
    """Ends each generation after TOKENS, and notes when its first token came."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self.close = engine.close
        self.tokens = TOKENS
        self.first_token_at = 0.0

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        source = self._engine.generate(
            prompt, replace(sampling, max_new_tokens=self.tokens), priority
        )
        async with aclosing(source):
            async for tokens in source:
                self.first_token_at = self.first_token_at or time.perf_counter()
                yield tokens


def rate(handler: Any, texts: list[str], cap: int) -> float:
    requests = [{"inputs": text, "parameters": {"max_new_tokens": cap}} for text in texts]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(texts)) as pool:
        tokens: int = sum(reply["gen_ids_len"] for reply in pool.map(handler, requests))
    return tokens / (time.perf_counter() - start)


def theirs(
    folder: Path, model: Path, codec: Path, arguments: dict[str, Any], repeats: int
) -> float:
    with reference_handler(folder, model, codec, arguments) as handler:
        rate(handler, ["Hello."], 7)
        return in_turn(repeats, lambda: rate(handler, [SENTENCE], TOKENS))[0]


def shortened_handler(model: Path, **settings: Any) -> EndpointHandler:
    store = model.parent / "voices"
    handler = EndpointHandler(model, asr_engine="none", voice_store=store, **settings)
    orpheus: Any = handler.kit.runtime.catalog.loaded_synthesizer
    orpheus.engine = Shortened(orpheus.engine)
    return handler


def engine_of(handler: Any) -> Any:
    return handler.kit.runtime.catalog.loaded_synthesizer.engine


def first_tokens(handler: EndpointHandler, repeats: int) -> list[float]:
    """The seconds to the first token of a stored voice's first request, and of its second."""
    engine = engine_of(handler)
    voices: list[str] = []

    def first_token(is_new: bool) -> float:
        if is_new:
            noise = np.random.default_rng(len(voices)).normal(0, 0.1, 5 * SAMPLE_RATE)
            recording = encode(noise.astype(np.float32), SAMPLE_RATE, "wav")
            voices.append(handler.kit.create_voice(f"V{len(voices)}", [(SENTENCE, recording)]).id)
        engine.tokens, engine.first_token_at, start = 1, 0.0, time.perf_counter()
        handler(
            {
                "inputs": "Good morning." if is_new else "Thank you.",
                "parameters": {"voice": voices[-1]},
            }
        )
        return float(engine.first_token_at - start)

    return in_turn(repeats, lambda: first_token(True), lambda: first_token(False))


def ours(model: Path, codec: Path, arguments: dict[str, Any], repeats: int) -> list[float]:
    handler = shortened_handler(model, codec_model=codec, vllm_args=arguments)
    try:
        rates = in_turn(
            repeats,
            lambda: rate(handler, [SENTENCE], 512),
            lambda: rate(handler, [SENTENCE] * CALLERS, 512),
            lambda: rate(handler, [" ".join([SENTENCE] * CALLERS)], 512),
        )
        return rates + first_tokens(handler, repeats)
    finally:
        handler.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dtype", default="float32")
    given = parser.parse_args()
    arguments = {"load_format": "dummy", "dtype": given.dtype}
    with tiny_models() as (model, codec):
        config = json.loads((model / "config.json").read_text())
        (model / "config.json").write_text(json.dumps(config | TRUE_SHAPE))
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(hf_hub_download(TOKENIZER, name), model / name)
        base = in_own_process(theirs, given.reference, model, codec, arguments, given.repeats)
        one, many, split, first, second = in_own_process(
            ours, model, codec, arguments, given.repeats
        )
    report("One caller", one, base, "tokens/s", one / base)
    report("16 callers", many, base, "tokens/s", many / base)
    report("One text of 16 sentences", split, base, "tokens/s", split / base)
    report("A stored voice's second request", second, first, "s", first / second)


if __name__ == "__main__":
    main()
