"""Gathers a text's timed words and sentences, part by part, and gives them back as typed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from speechkit.core.threads import checked
from speechkit.core.transcript import Segment, Word
from speechkit.speak.align import shown
from speechkit.text.clean import without_colours
from speechkit.text.length import EMOTION_TAG
from speechkit.text.spoken.wording import Wording
from speechkit.text.words import needs_space, split_words


class Spelling:
    """Gives back each word as it was typed, before cleaning, but for terminal colours."""

    def __init__(self, typed: str, clean: Callable[[str], str]) -> None:
        self._typed: dict[str, deque[str]] = defaultdict(deque)
        for word in checked(split_words(typed)) if clean(typed) != typed else ():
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


def typed_sentences(wording: Wording, spoken: Sequence[Segment]) -> Sequence[Segment]:
    """The spoken sentences' times, on the sentences as they were typed."""
    if wording.typed == wording.spoken or not spoken:
        return spoken
    starts = [start for start, _ in _places(wording.spoken, (each.text for each in spoken))]
    pieces = zip(wording.cut(starts[1:]), spoken, strict=True)
    return [
        replace(sentence, text=text, words=tuple(typed_words(piece, sentence.words)))
        for piece, sentence in pieces
        if (text := shown(piece.typed) or EMOTION_TAG.sub("", piece.typed).strip())
    ]


def typed_words(wording: Wording, spoken: Sequence[Word]) -> list[Word]:
    """Each typed word, timed by the spoken ones that stand for it."""
    if not spoken:
        return []
    places = _places(wording.spoken, (word.text for word in spoken))

    def time_at(index: int, place: int) -> float:
        (first, end), word = places[index], spoken[index]
        share = min(max((place - first) / max(end - first, 1), 0), 1)
        return word.start + share * (word.end - word.start)

    texts, words = split_words(shown(wording.typed) or wording.typed), []
    inverse = wording.reversed()
    for text, span in zip(texts, _places(wording.typed, texts), strict=True):
        first, end = map(inverse.typed_offset, span)
        opening = min(bisect_right(places, first, key=lambda place: place[1]), len(places) - 1)
        closing = max(bisect_left(places, end, key=lambda place: place[0]) - 1, 0)
        start = time_at(opening, first)
        words.append(Word(text, start, max(start, time_at(closing, end))))
    return words


def _places(text: str, pieces: Iterable[str]) -> list[tuple[int, int]]:
    """The start and the end of each piece. They may lack the text's tags, and space it anew."""
    text = EMOTION_TAG.sub(lambda tag: " " * len(tag[0]), text)
    places, end = [], 0
    for piece in pieces:
        start = None
        for token in piece.split():
            if (at := text.find(token, end)) >= 0:
                start, end = at if start is None else start, at + len(token)
        places.append((end if start is None else start, end))
    return places
