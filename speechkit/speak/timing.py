"""Gathers a text's timed words and sentences, part by part."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from speechkit.core.transcript import Segment, Word
from speechkit.text.clean import without_colours
from speechkit.text.words import needs_space, split_words


class Spelling:
    """Gives back each word as it was typed, before cleaning, but for terminal colours."""

    def __init__(self, typed: str, clean: Callable[[str], str]) -> None:
        self._typed: dict[str, deque[str]] = defaultdict(deque)
        for word in split_words(typed) if clean(typed) != typed else ():
            self._typed[clean(word).strip()].append(without_colours(word).strip())

    def __call__(self, word: str) -> str:
        forms = self._typed.get(bare := word.strip())
        return word.replace(bare, forms.popleft()) if forms else word


def place_captions(
    sentences: Sequence[Segment], into: list[Segment], start: float, speed: float, spell: Spelling
) -> None:
    """Add a part's sentences, which are timed from its own start and at its natural speed."""
    for sentence in sentences:
        space = " " if into and needs_space(into[-1].text, sentence.text) else ""
        texts = [spell(word) for word in split_words(space + sentence.text)]
        words = (
            Word(text, word.start / speed, word.end / speed)
            for text, word in zip(texts, sentence.words, strict=False)
        )
        scaled = replace(sentence, start=sentence.start / speed, end=sentence.end / speed)
        into.append(replace(scaled, text="".join(texts), words=tuple(words)).shifted(start))
