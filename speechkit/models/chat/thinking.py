"""Takes a model's thinking out of its text, where the server has left it there."""

import re

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<|channel>thought": "<channel|>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
}
LONE_CLOSING = "</think>"
_OPENINGS = {closing: opening for opening, closing in TAGS.items()}
_ALL = (*TAGS, *TAGS.values())
_TAG = re.compile("|".join(map(re.escape, _ALL)))
_AS_A_WORD = re.compile(r" [a-z]|[`\"'.,;:)]|\s*\Z")
"""What follows a tag that a sentence only names."""
_LONGEST = max(map(len, _ALL))


class ThinkingFilter:
    """A tag may be split between pieces at any character."""

    def __init__(self, is_in_doubt: bool = False) -> None:
        """Some templates end the prompt with the opening tag, so the reply has only the other.

        While that `is_in_doubt`, all text is held.
        """
        self.is_in_doubt = is_in_doubt
        self.held = ""
        self.lacked_opening = False
        self.gave_thinking = False
        self.may_have_dropped_answer = False
        self._closing: str | None = None
        self._thought: list[str] = []
        self._has_answered = False
        self._rest = ""

    def push(self, piece: str) -> str:
        """The answer's part of the text so far."""
        return self._hold(piece) if self.is_in_doubt else self._filter(piece)

    def release(self) -> str:
        """The held text did not start inside a thought."""
        held, self.held, self.is_in_doubt = self.held, "", False
        return self._filter(held)

    def flush(self, is_whole: bool) -> str:
        """In a whole answer, a tag that is never closed may only have been mentioned."""
        answer = self.release() if is_whole else ""
        answer, self._rest = answer + self._take(self._rest), ""
        if self._closing is not None and self._has_answered and is_whole:
            if _AS_A_WORD.match("".join(self._thought[1:])):
                return answer + "".join(self._thought)
            self.may_have_dropped_answer = True
        return answer

    def _hold(self, piece: str) -> str:
        searched, self.held = max(0, len(self.held) - _LONGEST), self.held + piece
        for tag in _TAG.finditer(self.held, searched):
            before = self.held[: tag.start()]
            if tag[0] in TAGS:
                if not before.strip():
                    return self.release()
            elif tag[0] == LONE_CLOSING or _OPENINGS[tag[0]] not in before:
                self.may_have_dropped_answer = _OPENINGS[tag[0]] in before
                self.held, self.lacked_opening = self.held[tag.end() :], True
                return self.release()
        return ""

    def _filter(self, piece: str) -> str:
        text, answer, done = self._rest + piece, "", 0
        for tag in _TAG.finditer(text):
            answer += self._take(text[done : tag.start()])
            done = tag.end()
            if tag[0] == self._closing:
                self._closing = None
                self._thought.clear()
            elif tag[0] in TAGS and self._closing is None:
                self._closing = TAGS[tag[0]]
                self._thought.append(tag[0])
            elif self._closing is None:
                self.lacked_opening = True
                self.gave_thinking |= self._has_answered
            else:
                answer += self._take(tag[0])
        starts = range(max(done, len(text) - _LONGEST), len(text))
        held = next((at for at in starts if _may_start_tag(text[at:])), len(text))
        self._rest = text[held:]
        return answer + self._take(text[done:held])

    def _take(self, text: str) -> str:
        if self._closing is not None:
            self._thought.append(text)
            return ""
        self._has_answered |= bool(text.strip())
        return text


def _may_start_tag(text: str) -> bool:
    return any(tag.startswith(text) for tag in _ALL)
