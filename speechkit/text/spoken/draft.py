"""Rewrites a text rule by rule. What one rule has read is masked, so no later rule reads it again.

Patterns enter a run only at its first character, and bound what they repeat, to stay linear.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import regex

from speechkit.core.threads import checked, checkpoint
from speechkit.text.spoken.wording import Change, Wording
from speechkit.text.words import SPACED_LETTER

# Unicode keeps these two for a program's own use.
QUANTITY = "\ufdd0"
"""Masks an amount, a date or a time, which a dash may join to another."""
WORDS = "\ufdd1"

Match: TypeAlias = regex.Match[str]
Read: TypeAlias = Callable[[Match], str | None]
"""The words for a match, or None to leave it to later rules."""

_MASKED = regex.compile(f"[{QUANTITY}{WORDS}]")
_SPACED_LETTER = regex.compile(f"(?V1){SPACED_LETTER}")


@dataclass(frozen=True)
class Rule:
    pattern: regex.Pattern[str]
    read: Read
    mask: str = WORDS


def pattern(source: str) -> regex.Pattern[str]:
    """Compiles a verbose pattern, in which a space is written `[ ]`."""
    return regex.compile(source, regex.VERBOSE | regex.VERSION1)


def rule(source: str, mask: str = WORDS) -> Callable[[Read], Rule]:
    return lambda read: Rule(pattern(source), read, mask)


def any_of(words: Iterable[str]) -> str:
    """A group that tries the longest first."""
    ordered = sorted(words, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(regex.escape(word) for word in ordered)})"


def is_after(context: regex.Pattern[str], found: Match) -> bool:
    """Whether `context`, which is a lookbehind, holds at the start of the match."""
    return context.match(found.string, found.start()) is not None


def is_before(context: regex.Pattern[str], found: Match) -> bool:
    return context.match(found.string, found.end()) is not None


class Draft:
    def __init__(self, typed: str, plain: str, grow: Callable[[int], None]) -> None:
        """`plain` is `typed` with single characters exchanged. `grow` is told of added ones."""
        self.text = plain
        self._grow = grow
        self._typed, self._plain = typed, plain
        self._rewrites: list[tuple[int, int, str]] = []

    def apply(self, rule: Rule, applies_at: Callable[[int], bool] = lambda _: True) -> None:
        spans = (
            (*found.span(), words)
            for found in checked(rule.pattern.finditer(self.text))
            if applies_at(found.start()) and (words := rule.read(found)) is not None
        )
        self.rewrite(spans, rule.mask)

    def rewrite(self, spans: Iterable[tuple[int, int, str]], mask: str = WORDS) -> None:
        """Replaces the spans, which are in order: each a start, an end and the words for it."""
        checkpoint()
        pieces, done = [], 0
        for start, end, words in checked(spans):
            if _MASKED.search(self.text, start, end):
                continue
            self._grow(len(words) - (end - start))
            self._rewrites.append((start, end, words))
            pieces += [self.text[done:start], mask * (end - start)]
            done = end
        if pieces:
            self.text = "".join([*pieces, self.text[done:]])

    def apply_throughout(self, rule: Rule) -> None:
        """Applies a rule to earlier rules' words too. It must leave ASCII as it is."""
        for index, (start, end, words) in enumerate(checked(self._rewrites)):
            if not words.isascii():
                inner = Draft(words, words, self._grow)
                inner.apply(rule)
                self._rewrites[index] = start, end, inner.finish().spoken
        if not self._plain.isascii():
            self.apply(rule)

    def finish(self) -> Wording:
        pieces, changes, done, length, last = [], [], 0, 0, ""
        rewrites = sorted(self._rewrites)
        for index, (start, end, words) in enumerate(checked(rewrites)):
            kept = self._plain[done:start]
            last = kept[-1:] or last
            is_joined = index + 1 < len(rewrites) and rewrites[index + 1][0] == end
            following = "" if is_joined else self._plain[end : end + 1]
            words = _space(last, words[:1]) + words
            words += _space(words[-1:] or last, following)
            pieces += [kept, words]
            length += len(kept)
            changes.append(Change(start, end, length, length + len(words)))
            done, length, last = end, length + len(words), words[-1:] or last
        return Wording(self._typed, "".join([*pieces, self._plain[done:]]), tuple(changes))


def _space(before: str, after: str) -> str:
    """What keeps the words for "MP3" apart."""
    return " " if _SPACED_LETTER.match(before) and _SPACED_LETTER.match(after) else ""
