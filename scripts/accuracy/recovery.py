"""What each rule for lost and invented words gains, as the errors that come without it.

    python -m scripts.accuracy.recovery CORPUS... [--music FOLDER] [--model ID]

Each CORPUS holds clips and a manifest.jsonl with `file`, `text` and `language`. Use speech that
the rules were not chosen on. FOLDER holds music without words, which is heard alone and under
speech. A window is decoded once, however many variants ask for it.
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scripts.test_data.corpus import Clip, joined, read_clips, trimmed
from scripts.test_models.stand_ins import default_recognizer
from speechkit import SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.audio.resample import resample
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Recognition
from speechkit.text.scoring import comparable_words, word_error_rate
from speechkit.transcribe.recover import recognize_window
from speechkit.transcribe.windows import Window, Windower

SHORT_SAMPLES = 6 * RATE
WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "halving": {"max_halvings": 0},
    "gaps": {"max_gap_seconds": inf},
    "too slow": {"min_characters_per_second": 0},
    "one side of a pause": {"usual_characters_per_second": 0},
    "its usual pace": {"usual_characters_per_second": 99},
    "its brisk pace": {"brisk_characters_per_second": 999},
    "shortest halved": {"min_halved_seconds": 2},
    "halves must say more": {"min_gain_characters": -inf},
    "by a margin": {"min_gain_characters": 0},
    "cutting loops": {"cuts_loops": False},
    "hallucinations": {"max_no_speech_prob": 1},
}
"""The changes to RecoveryThresholds that switch each rule off."""


class Case(NamedTuple):
    kind: str
    language: str
    text: str
    windows: list[Window]


class CachingRecognizer(Recognizer):
    """A recognizer that decodes each window once."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.abilities, self.parallel_windows = recognizer.abilities, recognizer.parallel_windows
        self.calls = 0
        self._results: dict[tuple[bytes, TranscribeOptions], Recognition] = {}
        self._recognizer = recognizer

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        self.calls += 1
        if (key := (sha256(samples.tobytes()).digest(), options)) not in self._results:
            self._results[key] = await self._recognizer.recognize(samples, options, priority)
        return self._results[key]

    def close(self) -> None:
        pass


def on_a_bad_line(samples: Samples, draw: np.random.Generator) -> Samples:
    narrow = resample(resample(samples, RATE, 8000), 8000, RATE)
    return (narrow + draw.normal(0, narrow.std() / 6, len(narrow))).astype(np.float32)


def cases(clips: list[Clip]) -> Iterator[Case]:
    draw = np.random.default_rng(0)
    for language in dict.fromkeys(clip.language for clip in clips):
        own = [clip for clip in clips if clip.language == language]
        tight = [clip._replace(samples=trimmed(clip.samples)) for clip in own]
        short = [clip for clip in tight if len(clip.samples) < SHORT_SAMPLES]
        orders = [[own[index] for index in draw.permutation(len(own))] for _ in range(2)]
        rows = [("alone", [clip], 0.0) for clip in own]
        rows += [("joined", orders[0], 0.5), ("bad line", orders[1], 0.0)]
        rows += [
            ("pairs", [a, b], 0.6) for a, b in zip(short, short[::-1], strict=True) if a is not b
        ]
        rows += [("twice", [clip, clip], 0.6) for clip in short[::2]]
        rows += [("twice", [each for clip in short[1::2] for each in (clip, clip)], 0.6)]
        for kind, row, gap in rows:
            if row:
                audio = joined([clip.samples for clip in row], gap)
                audio = on_a_bad_line(audio, draw) if kind == "bad line" else audio
                text = " ".join(clip.text for clip in row)
                yield Case(kind, language, text, Windower().push(audio, final=True))


def music_cases(clips: list[Clip], folder: Path) -> Iterator[Case]:
    english = [clip for clip in clips if clip.language == "en"]
    for number, file in enumerate(sorted(folder.iterdir())):
        piece = read_reference(file, RATE, 3600)[0][: 60 * RATE]
        row = english[number::20]
        speech = joined([clip.samples for clip in row], 1.5)
        mixed = speech + np.resize(piece, len(speech)) * (0.7 * speech.std() / piece.std())
        for audio, text in ((piece, ""), (mixed, " ".join(clip.text for clip in row))):
            yield Case("music", "en", text, Windower().push(audio, final=True))


async def errors(recognizer: CachingRecognizer, case: Case) -> int:
    options = TranscribeOptions(case.language)
    work = (recognize_window(recognizer, each, options, Priority()) for each in case.windows)
    text = " ".join(part.text for parts in await asyncio.gather(*work) for part in parts)
    if not case.text:
        return len(comparable_words(text, case.language))
    return round(word_error_rate([case.text], [text], case.language) * words(case))


def words(case: Case) -> int:
    return len(comparable_words(case.text, case.language))


async def compare(recognizer: CachingRecognizer, every: list[Case]) -> None:
    supported = recognizer.abilities.supported_languages or ()
    kinds = [case.kind if case.language in supported else "unsupported" for case in every]

    def show(name: str, counts: list[int], last: object) -> None:
        sums: Counter[str] = Counter()
        for kind, count in zip(kinds, counts, strict=True):
            sums[kind] += count
        print(f"{name:22}", *(f"{sums[kind]:13}" for kind in sorted(sums)), last, flush=True)

    print(f"{'Errors without':22}", *(f"{kind:>13}" for kind in sorted({*kinds})), "decodings")
    show("(words)", [*map(words, every)], "")
    own = recognizer.abilities
    variants = {
        name: replace(own, recovery_thresholds=replace(own.recovery_thresholds, **changes))
        for name, changes in WITHOUT.items()
    }
    variants["supported only"] = replace(own, supported_languages=None)
    for name, abilities in variants.items():
        recognizer.abilities, recognizer.calls = abilities, 0
        counts = await asyncio.gather(*(errors(recognizer, case) for case in every))
        show(name, counts, recognizer.calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--music", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    given = parser.parse_args()
    clips = [clip for clip in read_clips(*given.corpus) if clip.text]
    every = [*cases(clips), *(music_cases(clips, given.music) if given.music else ())]
    with SpeechKit(asr_model=given.model) as kit:
        recognizer = CachingRecognizer(default_recognizer(kit))
        kit.bridge.call(compare(recognizer, every))


if __name__ == "__main__":
    main()
