"""Cuts text that is still being written into phrases that can be spoken."""

import regex

from speechkit.text.boundaries import CLAUSE, LINE, SENTENCE
from speechkit.text.length import is_speakable
from speechkit.text.split import split_text

LONGEST_PHRASE = 300

# Unlike a full stop, or a comma after a digit or in a URL, these surely end a phrase.
_SURE_END = regex.compile(r"(?r)(?<!://\S*)\D[,;!?]\Z")
_MARKDOWN = regex.compile(
    r"(?m)^\s*(?:#{1,6}|[-*•>])\s+|(?<![\w*])\*{1,3}(?=\S)|(?<=\S)\*{1,3}(?![\w*])|`+"
)
_WRAPPED = regex.compile(r"(?|\[([^]]*)\]\([^)\s]*\)|(?<!\w)_{1,2}([^_]+)_{1,2}(?!\w))")


class PhraseCutter:
    """The first clause, so that speech starts soon, and then sentences. They join to the text."""

    def __init__(self) -> None:
        self._text = ""
        self._boundaries: tuple[regex.Pattern[str], ...] = (CLAUSE, SENTENCE, LINE)

    def push(self, text: str) -> list[str]:
        self._text += text
        return self._cut(" " if _SURE_END.match(self._text[-LONGEST_PHRASE:]) else "")

    def lull(self) -> list[str]:
        """The writer has paused, so a full stop at the end is taken to end its sentence."""
        return [] if self._text[-2:-1].isdigit() else self._cut(" ")

    def flush(self) -> list[str]:
        rest, self._text = self._text, ""
        return [rest] if rest else []

    def _cut(self, expected: str) -> list[str]:
        phrases = []
        while end := self._first_end(self._text[: 2 * LONGEST_PHRASE] + expected):
            phrases.append(self._text[:end])
            self._text = self._text[end:]
            self._boundaries = (SENTENCE, LINE)
        return phrases

    def _first_end(self, text: str) -> int | None:
        ends = [match.end() for pattern in self._boundaries for match in pattern.finditer(text)]
        if speakable := [end for end in ends if is_speakable(text[:end])]:
            return min(speakable)
        if len(text) <= LONGEST_PHRASE:
            return None
        first = next(iter(split_text(text, LONGEST_PHRASE // 2)), text)
        return text.index(first) + len(first)


def without_markdown(text: str) -> str:
    """Chat models write emphasis and bullets however they are told not to."""
    return _MARKDOWN.sub("", _WRAPPED.sub(r"\1", text))
