"""A pronunciation lexicon: words, each with a spelling that makes a voice say it rightly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from speechkit.core.threads import checked
from speechkit.text.clean import clean_text
from speechkit.text.words import SPACED_LETTER

# A tone mark is part of its word, so "Ọyọ" is not found in "Ọyọ́".
_TOKEN = regex.compile(rf"(?V1){SPACED_LETTER}++|\S")
_ROOT = 0


class Lexicon:
    """An entry matches whole words: as written, with a capital first, or all in capitals.

    It is an Aho-Corasick automaton that reads tokens backwards, so that one pass gives the longest
    entry that starts at each. Trying the entries at each token would be 200 times as slow at worst.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        """Takes words with their respellings. If a word comes twice, the later entry holds."""
        self._steps: dict[str, dict[int, int]] = defaultdict(dict)
        """For each token, the state that it leads to from each state."""
        self._fallbacks = [_ROOT]
        self._longest: list[tuple[int, str] | None] = [None]
        """For each state, an entry's number of tokens and its respelling."""
        entries = [(clean_text(word).strip(), clean_text(said).strip()) for word, said in pairs]
        self.has_phrases = any(len(word.split()) > 1 for word, _ in entries)
        forms = {
            tuple(_tokens(clean_text(form(word)))): respelling
            for form in (str.upper, lambda word: word[:1].upper() + word[1:], str)
            for word, respelling in checked(entries)
        }
        # A state falls back on a shallower one, so they are made one depth at a time.
        unfinished = [(tokens, said, _ROOT) for tokens, said in forms.items() if tokens]
        depth = 0
        while unfinished:
            depth += 1
            deeper = []
            for tokens, respelling, state in checked(unfinished):
                state = self._extended(state, tokens[-depth])
                if len(tokens) == depth:
                    self._longest[state] = depth, respelling
                else:
                    deeper.append((tokens, respelling, state))
            unfinished = deeper

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the respelling of each match. The longest entry wins."""
        if not self._steps:
            return
        state, longest = _ROOT, []
        for token in checked(reversed(_tokens(text))):
            state = self._after(state, token)
            longest.append(self._longest[state])
        tokens = _TOKEN.finditer(text) if any(longest) else iter(())
        for first in checked(tokens):
            if entry := longest.pop():
                last, (length, respelling) = first, entry
                for _ in range(length - 1):
                    last = next(tokens)
                    longest.pop()
                yield first.start(), last.end(), respelling

    def _extended(self, state: int, token: str) -> int:
        if state not in self._steps[token]:
            fallback = _ROOT if state == _ROOT else self._after(self._fallbacks[state], token)
            self._steps[token][state] = len(self._fallbacks)
            self._fallbacks.append(fallback)
            self._longest.append(self._longest[fallback])
        return self._steps[token][state]

    def _after(self, state: int, token: str) -> int:
        if (steps := self._steps.get(token)) is None:
            return _ROOT
        while state != _ROOT and state not in steps:
            state = self._fallbacks[state]
        return steps.get(state, _ROOT)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.replace("’", "'"))
