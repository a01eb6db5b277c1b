"""Orpheus 3B's true shape as a Q4_K_M GGUF, with random weights, beside llama.cpp's bare decoding.

    python -m scripts.benchmarks.llama [--repeats 3]

Our side is a whole request, with its prompt, sampling and codec. The other is one stream of the
same file, on the same build and threads, with nothing timed but decoding a token at a time.
"""

import argparse
import logging
import os
import resource
import sys
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from scripts.benchmarks.common import (
    in_own_process,
    in_turn,
    own_process,
    report,
    timed,
    tiny_models,
)
from scripts.benchmarks.orpheus import (
    SENTENCE,
    TOKENIZER,
    engine_of,
    first_tokens,
    rate,
    shortened_handler,
)
from scripts.test_models.gguf import write_q4_k_m
from speechkit.models.orpheus.vocabulary import AUDIO_IDS

TOKENS = 245
"""Three seconds of speech, which SENTENCE takes."""
CALLERS = 8
GB = 1e9


@cache
def _handler(model: Path, codec: Path) -> Any:
    return shortened_handler(model, codec_model=codec)


def ours(model: Path, codec: Path, texts: list[str]) -> float:
    engine_of(handler := _handler(model, codec)).tokens = TOKENS
    return rate(handler, texts, 512)


def our_first_tokens(model: Path, codec: Path, repeats: int) -> list[float]:
    return first_tokens(_handler(model, codec), repeats)


def peak_bytes() -> int:
    """Of this process, or of the one that made the speech copy."""
    peaks = (
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return max(peaks) * (1 if sys.platform == "darwin" else 1024)


@cache
def _bare_context(model: Path, threads: int) -> Any:
    import llama_cpp as llama

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    llama.llama_backend_init()
    loaded = llama.llama_model_load_from_file(bytes(model), llama.llama_model_default_params())
    parameters = llama.llama_context_default_params()
    parameters.n_threads = parameters.n_threads_batch = threads
    return llama.llama_init_from_model(loaded, parameters)


def bare(model: Path, threads: int) -> float:
    import llama_cpp as llama

    context = _bare_context(model, threads)

    def decode(count: int) -> None:
        for token in AUDIO_IDS[:count]:
            ids = (llama.llama_token * 1)(token)
            if status := llama.llama_decode(context, llama.llama_batch_get_one(ids, 1)):
                raise RuntimeError(f"llama.cpp failed with status {status}.")
            llama.llama_synchronize(context)

    decode(2)
    llama.llama_memory_clear(llama.llama_get_memory(context), False)
    return TOKENS / timed(lambda: decode(TOKENS))


def write_model(tiny: Path, model: Path) -> int:
    """Gives the number of threads that our engine will take."""
    import torch

    write_q4_k_m(tiny, model, tokenizer=Path(hf_hub_download(TOKENIZER, "tokenizer.json")))
    return torch.get_num_threads()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tiny_models() as (tiny, codec), own_process() as we, own_process() as they:
        os.environ["XDG_CACHE_HOME"] = str(tiny.parent)
        threads = in_own_process(write_model, tiny, model := tiny.with_name("orpheus.gguf"))
        first, second = we.submit(our_first_tokens, model, codec, repeats).result()

        def our_rate(texts: list[str]) -> float:
            return we.submit(ours, model, codec, texts).result()

        one, base, many, split = in_turn(
            repeats,
            lambda: our_rate([SENTENCE]),
            lambda: they.submit(bare, model, threads).result(),
            lambda: our_rate([SENTENCE] * CALLERS),
            lambda: our_rate([" ".join([SENTENCE] * CALLERS)]),
        )
        peak, size = we.submit(peak_bytes).result() / GB, model.stat().st_size / GB
    report("One caller", one, base, "tokens/s", one / base)
    report("8 callers", many, base, "tokens/s", many / base)
    report("One text of 8 sentences", split, base, "tokens/s", split / base)
    report("A stored voice's second request", second, first, "s", first / second)
    print(f"| Peak memory | {peak:.2f} GB | {size:.2f} GB | {peak - size:.2f} GB more |")


if __name__ == "__main__":
    main()
