"""What each rule for lost and invented words gains, as the errors that come without it.

    python -m scripts.accuracy.recovery CORPUS... [--music FOLDER] [--model ID]

Each CORPUS holds clips and a manifest.jsonl with `file`, `text` and `language`. Use speech that
the rules were not chosen on. FOLDER holds music without words, which is heard alone and under
speech. The first 3 s of each clip in another language are also heard as English, which
often loops. A window is decoded once, however many variants ask for it.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scripts.test_data.corpus import Clip, joined, read_clips, trimmed
from scripts.test_models.stand_ins import default_recognizer, load_stand_in
from speechkit import SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.audio.resample import resample
from speechkit.audio.write.encode import encode
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Recognition
from speechkit.text.scoring import comparable_words, word_error_rate

SHORT_SAMPLES = 6 * RATE
WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "decoding again": {"max_retries": 0},
    "a second retry": {"max_retries": 1},
    "a third retry": {"max_retries": 2},
    "gaps among words": {"max_word_gap_seconds": inf},
    "gaps among segments": {"max_gap_seconds": inf},
    "too slow": {"slow_characters_per_second": 4},
    "one side of a pause": {"usual_characters_per_second": 0},
    "its usual pace": {"usual_characters_per_second": 99},
    "its brisk pace": {"brisk_characters_per_second": 999},
    "shortest halved": {"min_halved_seconds": 2},
    "parts must say more": {"min_gain_characters": -99},
    "by a margin": {"min_gain_characters": 0},
    "cutting loops": {"cuts_loops": False},
    "hallucinations": {"max_no_speech_prob": 1},
}
"""The changes to RecoveryThresholds that switch each rule off."""


class Case(NamedTuple):
    kind: str
    language: str
    text: str
    samples: Samples


class CachingRecognizer(Recognizer):
    """A recognizer that decodes each window once."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.abilities, self.parallel_windows = recognizer.abilities, recognizer.parallel_windows
        self.calls = 0
        self._results: dict[tuple[bytes, str | None], Recognition] = {}
        self._recognizer = recognizer

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        self.calls += 1
        if (key := (sha256(samples.tobytes()).digest(), options.language)) not in self._results:
            timed = replace(
                options,
                word_times=self._recognizer.abilities.word_times,
                word_times_use=WordTimesUse.COVERAGE,
            )
            self._results[key] = await self._recognizer.recognize(samples, timed, priority)
        result = self._results[key]
        untimed = tuple(replace(segment, words=()) for segment in result.segments)
        return result if options.word_times else replace(result, segments=untimed)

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
        rows += [
            ("twice", [a, b, b, c], draw.uniform(0.15, 0.8))
            for a, b, c in zip(tight[::3], short[1::2], tight[1::3], strict=False)
        ]
        rows += [("twice", [each for clip in short[1::2] for each in (clip, clip)], 0.6)]
        for kind, row, gap in rows:
            if row:
                audio = joined([clip.samples for clip in row], gap)
                audio = on_a_bad_line(audio, draw) if kind == "bad line" else audio
                text = " ".join(clip.text for clip in row)
                yield Case(kind, language, text, audio)
        if language != "en":
            for clip in tight:
                yield Case("as English", "en", clip.text, clip.samples[: SHORT_SAMPLES // 2])


def music_cases(clips: list[Clip], folder: Path) -> Iterator[Case]:
    english = [clip for clip in clips if clip.language == "en"]
    for number, file in enumerate(sorted(folder.iterdir())):
        piece = read_reference(file, RATE, 3600)[0][: 60 * RATE]
        row = english[number::20]
        speech = joined([clip.samples for clip in row], 1.5)
        mixed = speech + np.resize(piece, len(speech)) * (0.7 * speech.std() / piece.std())
        for audio, text in ((piece, ""), (mixed, " ".join(clip.text for clip in row))):
            yield Case("music", "en", text, audio)


def errors(kit: SpeechKit, case: Case) -> int:
    text = kit.transcribe(encode(case.samples, RATE, "wav"), language=case.language).text
    if not case.text:
        return len(comparable_words(text, case.language))
    return round(word_error_rate([case.text], [text], case.language) * words(case))


def words(case: Case) -> int:
    return len(comparable_words(case.text, case.language))


def compare(kit: SpeechKit, recognizer: CachingRecognizer, every: list[Case]) -> None:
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
        counts = [errors(kit, case) for case in every]
        show(name, counts, recognizer.calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--music", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    given = parser.parse_args()
    clips = [clip for clip in read_clips(*given.corpus) if clip.text]
    every = [*cases(clips), *(music_cases(clips, given.music) if given.music else ())]
    with SpeechKit(asr_model=given.model) as real, SpeechKit() as kit:
        recognizer = CachingRecognizer(default_recognizer(real))
        load_stand_in(kit, "asr", recognizer)
        own = recognizer.abilities
        for word_times in dict.fromkeys([own.word_times, False]):
            print("With word times" if word_times else "Without word times, as on vLLM")
            recognizer.abilities = replace(own, word_times=word_times)
            compare(kit, recognizer, every)


if __name__ == "__main__":
    main()
