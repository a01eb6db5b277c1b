"""A pronunciation lexicon: words, each with a spelling that makes a voice say it rightly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import regex

from speechkit.text.clean import clean_text
from speechkit.text.words import SPACED_LETTER

# A tone mark is part of its word, so "Ọyọ" is not found in "Ọyọ́".
_TOKEN = regex.compile(rf"(?V1){SPACED_LETTER}++|\S")


@dataclass
class _Node:
    respelling: str | None = None
    following: dict[str, "_Node"] = field(default_factory=dict)


class Lexicon:
    """An entry matches whole words: as written, with a capital first, or all in capitals."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        """Of two entries for one word, the later holds."""
        self._root = _Node()
        entries = [(clean_text(word).strip(), clean_text(said).strip()) for word, said in pairs]
        self.has_phrases = any(len(word.split()) > 1 for word, _ in entries)
        for form in (str.upper, lambda word: word[:1].upper() + word[1:], str):
            for word, respelling in entries:
                node = self._root
                for token in _TOKEN.findall(clean_text(form(word))):
                    node = node.following.setdefault(_key(token), _Node())
                node.respelling = respelling

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the respelling of each match. The longest entry wins."""
        place = 0
        while self._root.following and (first := _TOKEN.search(text, place)):
            place, respelling = first.end(), None
            node = self._root
            token: regex.Match[str] | None = first
            while token and (following := node.following.get(_key(token[0]))):
                node = following
                if node.respelling is not None:
                    place, respelling = token.end(), node.respelling
                token = _TOKEN.search(text, token.end())
            if respelling is not None:
                yield first.start(), place, respelling


def _key(token: str) -> str:
    return "'" if token == "’" else token
