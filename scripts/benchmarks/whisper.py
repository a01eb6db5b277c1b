"""Whisper-base on a CPU, beside faster-whisper int8 on the same converted weights.

    python -m scripts.benchmarks.whisper CORPUS

Both decode greedily and may use every core. Both are told that the speech is English, except in
the second row, where both must detect it. The peer has a process of its own, so that our settings
for thread pools do not reach it. Each repeat of the long file has the clips in another order, since
that decides how many windows we must hear again.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from scripts.accuracy.wer import percent, read_corpus
from scripts.benchmarks.common import in_turn, own_process, report, timed
from scripts.test_data.corpus import joined
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.whisper.checkpoint import Checkpoint

MODEL = "openai/whisper-base"
LONG_SECONDS = 600

Hear = Callable[[Samples], str]
Work = tuple[list[Samples], list[str]]


@cache
def peers() -> tuple[Any, Any]:
    """faster-whisper's plain and batched pipelines."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    from speechkit.models.whisper.on_ctranslate2.convert import converted

    checkpoint = Checkpoint(MODEL, find_checkpoint(MODEL))
    vocabulary = checkpoint.vocabulary
    weights = converted(checkpoint.folder, vocabulary.tokens, [*vocabulary.languages.values()])
    with TemporaryDirectory() as folder:
        shutil.copytree(weights, folder, dirs_exist_ok=True)
        shutil.copy(checkpoint.folder / "tokenizer.json", folder)
        model = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=os.cpu_count())
    return model, BatchedInferencePipeline(model)


def peer_hears(is_batched: bool, audio: Samples, language: str | None) -> str:
    segments, _ = peers()[is_batched].transcribe(audio, language=language, beam_size=1)
    return "".join(segment.text for segment in segments)


def long_file(clips: list[Samples], texts: list[str], seed: int) -> Work:
    draw = np.random.default_rng(seed)
    order = np.concatenate([draw.permutation(len(clips)) for _ in range(10)])
    order = order[np.cumsum([len(clips[i]) / RATE + 0.5 for i in order]) <= LONG_SECONDS]
    return [joined([clips[i] for i in order], 0.5)], [" ".join(texts[i] for i in order)]


def compare(name: str, sides: list[Hear], rounds: list[Work]) -> None:
    errors: dict[Hear, list[float]] = {hear: [] for hear in sides}

    def run(hear: Hear) -> float:
        clips, texts = rounds[len(errors[hear])]
        return timed(lambda: errors[hear].append(percent(texts, [*map(hear, clips)])))

    ours, theirs = in_turn(len(rounds), *(partial(run, hear) for hear in sides))
    name += " (WER {:.1f} and {:.1f})".format(*map(np.mean, errors.values()))
    report(name, ours, theirs, "s", theirs / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    clips, texts = read_corpus(given.corpus)
    long_files = [long_file(clips, texts, seed) for seed in range(given.repeats)]
    with own_process() as peer, SpeechKit(asr_model=MODEL, asr_engine="ctranslate2") as kit:

        def theirs(is_batched: bool, audio: Samples, language: str | None = "en") -> str:
            return peer.submit(peer_hears, is_batched, audio, language).result()

        def ours(audio: Samples, language: str | None = "en") -> str:
            return kit.transcribe(encode(audio, RATE, "wav"), language=language).text

        plain, batched = partial(theirs, False), partial(theirs, True)
        plain(clips[0])  # First, so that its process starts before we change the environment.
        ours(clips[0])
        rounds = [(clips, texts)] * given.repeats
        compare("Short clips, language given", [ours, plain], rounds)
        detecting: list[Hear] = [partial(ours, language=None), partial(plain, language=None)]
        compare("Short clips, language detected", detecting, rounds)
        compare("A 10-minute file", [ours, batched], long_files)
        piece = joined(clips, 0.5)[: 30 * RATE]
        short, tenfold = in_turn(
            given.repeats,
            lambda: timed(lambda: ours(piece)),
            lambda: timed(lambda: ours(np.tile(piece, 10))),
        )
    report("Ten times the audio", tenfold, short, "s", tenfold / short)


if __name__ == "__main__":
    main()
