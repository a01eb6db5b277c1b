"""How much damaged speech `verify` catches, and how much good speech it generates again.

    python -m scripts.accuracy.verify [--voice PIPER_VOICE]... [--engine NAME] [--text FILE]

Each line of the text is a part. Three rounds each damage a different third of them: one to three
words in a row are cut out, repeated, or replaced by silence. The exit status is 1 under 95%
caught, or over 5% redone.
"""

import argparse
import random
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.test_data.piper_words import AlignedPiper
from speechkit import SpeechKit
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Synthesizer
from speechkit.core.speech import Check, PartResult, Samples, SpeechPlan
from speechkit.core.thresholds import VerifyThresholds
from speechkit.models.piper.loader import DEFAULT_PIPER_VOICE
from speechkit.text.spoken.normalizer import Normalizer

SENTENCES = Path(__file__).parents[1] / "test_data/sentences.txt"
DAMAGES: dict[str, Callable[[Samples], Samples]] = {
    "cut": lambda words: words[:0],
    "repeated": lambda words: np.tile(words, 2),
    "silenced": np.zeros_like,
}


class Prepared(Synthesizer):
    """A synthesizer that gives each text's prepared takes in turn, and then the last again."""

    def __init__(
        self,
        real: Synthesizer,
        takes: dict[str, list[Samples]],
        thresholds: VerifyThresholds | None = None,
    ) -> None:
        self.sample_rate, self.parallel_parts = real.sample_rate, 2
        self.abilities = replace(
            real.abilities, verify_thresholds=thresholds or real.abilities.verify_thresholds
        )
        self._real = real
        self._takes = takes

    def plan(self, text: str, options: SpeechOptions) -> SpeechPlan:
        return self._real.plan(text, options)

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        takes = self._takes[text]
        yield takes.pop(0) if len(takes) > 1 else takes[0]
        yield PartResult()

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Trial:
    text: str
    takes: list[Samples]
    damage: str = ""
    words: str = ""


def as_given(text: str) -> str:
    """The words that an English voice is given for the text."""
    return Normalizer()(text, voice_language="en").spoken


def prepare(piper: AlignedPiper, text: str, damage: str, seed: int) -> Trial:
    spoken = as_given(text)
    samples, bounds = piper.speak(spoken)
    if not damage:
        return Trial(text, [samples])
    words, draw = spoken.split(), random.Random(seed)
    size = draw.randint(1, 3)
    first = draw.randrange(len(words) - size + 1)
    before, within, after = np.split(samples, [bounds[first], bounds[first + size]])
    damaged = np.concatenate([before, DAMAGES[damage](within), after])
    return Trial(text, [damaged, samples], damage, " ".join(words[first : first + size]))


def run(
    piper: AlignedPiper,
    judge: SpeechKit,
    texts: Sequence[str],
    round_number: int = 0,
    thresholds: VerifyThresholds | None = None,
) -> list[tuple[Trial, Check]]:
    def trial(index: int) -> Trial:
        kind = list(DAMAGES)[index // 3 % 3] if index % 3 == round_number else ""
        return prepare(piper, texts[index], kind, seed=index)

    def verify(text: str) -> Check:
        (part,) = judge.speak(text, verify=True).parts
        assert part.check is not None
        return part.check

    with ThreadPoolExecutor(3) as pool:
        trials = list(pool.map(trial, range(len(texts))))
        takes = {as_given(each.text): list(each.takes) for each in trials}
        judge.warm_up()
        own = judge.runtime.catalog.loaded_synthesizer
        assert own is not None
        prepared = Prepared(own, takes, thresholds)
        with patch.multiple(own, synthesize=prepared.synthesize, abilities=prepared.abilities):
            return list(zip(trials, pool.map(verify, texts), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", action="append")
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--text", type=Path, default=SENTENCES)
    parser.add_argument("--rounds", type=int, choices=(1, 2, 3), default=3)
    add_set_flag(parser, VerifyThresholds)
    given = parser.parse_args()
    texts = given.text.read_text("utf-8").splitlines()
    tried, redone = Counter[str](), Counter[str]()
    thresholds = changed(VerifyThresholds(), given)
    lone_words = Counter[bool]()
    with SpeechKit(asr_engine=given.engine, max_verify_tries=2) as judge:
        for voice in given.voice or [DEFAULT_PIPER_VOICE]:
            piper = AlignedPiper(voice)
            for number in range(given.rounds):
                for trial, check in run(piper, judge, texts, number, thresholds):
                    tried[trial.damage] += 1
                    redone[trial.damage] += check.tries > 1
                    if len(trial.words.split()) == 1:
                        lone_words[check.tries > 1] += 1
                    if (check.tries > 1) != bool(trial.damage):
                        print(trial.damage or "good", repr(trial.words), check)
    for damage in tried:
        print(f"{damage or 'good'}: {redone[damage]} of {tried[damage]} were redone")
    print(f"Where one word was damaged: {lone_words[True]} of {lone_words.total()}")
    caught = (redone.total() - redone[""]) / (tried.total() - tried[""])
    print(f"{caught:.1%} of damaged parts caught; {redone[''] / tried['']:.1%} of good ones redone")
    raise SystemExit(caught < 0.95 or redone[""] > 0.05 * tried[""])


if __name__ == "__main__":
    main()
