"""Both ways to get a language wrong: an accent taken for another, and a short turn that vanishes.

    python -m scripts.accuracy.switching CORPUS... --accented CORPUS... [--model ID] [--count 40]

Each CORPUS holds clips and a manifest.jsonl with `file` and `language`. The first ones give English
with its `text`, and turns of 2 to 5 s in any other language. Each accented clip and each turn is
heard alone, and between two English sentences with 0.2 to 0.8 s on each side.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.test_data.corpus import Clip, read_clips, trimmed
from scripts.test_models.stand_ins import default_recognizer
from speechkit import SpeechKit, Transcript
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Segment
from speechkit.text.keywords import bare_letters

LONGEST_SAMPLES = 12 * RATE
SHORTEST_TURN_SAMPLES = 2 * RATE
MAX_OVERHANG_SECONDS = 1.0
MIN_LETTERS_PER_SECOND = 3


class Scene(NamedTuple):
    place: str
    language: str
    samples: Samples
    start: float
    end: float
    """The times of the clip that is scored."""
    other_text: str = ""

    def overlap(self, segment: Segment) -> float:
        return max(0, min(self.end, segment.end) - max(self.start, segment.start))


def scenes(clips: Sequence[Clip], english: Sequence[Clip], count: int) -> Iterator[Scene]:
    draw = np.random.default_rng(0)
    clips = [clip for clip in clips if len(clip.samples) >= SHORTEST_TURN_SAMPLES]
    for index in draw.permutation(len(clips))[:count]:
        clip = clips[index]
        longest = LONGEST_SAMPLES if clip.language == "en" else round(draw.uniform(2, 5) * RATE)
        own, gap = clip.samples[:longest], np.zeros(round(draw.uniform(0.2, 0.8) * RATE), "f4")
        before, after = (english[i] for i in draw.choice(len(english), 2, replace=False))
        start, seconds = (len(before.samples) + len(gap)) / RATE, len(own) / RATE
        yield Scene("alone", clip.language, own, 0, seconds)
        audio = np.concatenate([before.samples, gap, own, gap, after.samples])
        yield Scene(
            "between", clip.language, audio, start, start + seconds, before.text + after.text
        )


def outcome(scene: Scene, transcript: Transcript) -> str:
    segments = [each for each in transcript.segments if scene.overlap(each)]
    if scene.language == "en":
        foreign = sum(scene.overlap(each) for each in segments if each.language != "en")
        return "stays English" if segments and foreign < MAX_OVERHANG_SECONDS else "is not English"
    own = [each for each in segments if scene.overlap(each) > (each.end - each.start) / 2]
    if any(each.language != "en" for each in own):
        return "words in another language"
    if transcript.warnings:
        return "a warning"
    added = len(bare_letters(transcript.text)) - len(bare_letters(scene.other_text))
    has_words = added >= MIN_LETTERS_PER_SECOND * (scene.end - scene.start)
    return "English words alone" if has_words else "nothing"


def score(kit: SpeechKit, name: str, every: Sequence[Scene], language: str | None) -> None:
    for place in ("alone", "between"):
        counts: Counter[str] = Counter()
        for scene in (each for each in every if each.place == place):
            transcript = kit.transcribe(encode(scene.samples, RATE, "wav"), language=language)
            counts[outcome(scene, transcript)] += 1
            counts["(warned)"] += bool(transcript.warnings)
        print(f"{name}, {place}: {dict(sorted(counts.items()))}", flush=True)


def clips_of(folders: Sequence[Path]) -> list[Clip]:
    return [clip._replace(samples=trimmed(clip.samples)) for clip in read_clips(*folders)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--accented", type=Path, nargs="+", required=True)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--language", help="the list to give, such as en,yo,sw")
    parser.add_argument("--count", type=int, default=40, help="of the clips of each kind")
    parser.add_argument("--no-word-times", action="store_true", help="as on vLLM")
    add_set_flag(parser, LanguageThresholds)
    given = parser.parse_args()
    clips = clips_of(given.corpus)
    english = [c for c in clips if c.language == "en" and len(c.samples) <= LONGEST_SAMPLES]
    kinds = {
        "Accented English": clips_of(given.accented),
        "Short turns": [clip for clip in clips if clip.language != "en"],
    }
    with SpeechKit(asr_model=given.model, asr_engine=given.engine) as kit:
        recognizer = default_recognizer(kit)
        recognizer.abilities = replace(
            recognizer.abilities,
            language_thresholds=changed(recognizer.abilities.language_thresholds, given),
            word_times=recognizer.abilities.word_times and not given.no_word_times,
        )
        for name, own in kinds.items():
            score(kit, name, [*scenes(own, english, given.count)], given.language)


if __name__ == "__main__":
    main()
