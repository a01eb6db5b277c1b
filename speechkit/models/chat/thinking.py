"""Takes a model's thinking out of its text, where the server has left it there."""

import re

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<|channel>thought": "<channel|>",
    "[THINK]": "[/THINK]",
}
LONE_CLOSING = "</think>"
_ALL = (*TAGS, *TAGS.values())
_TAG = re.compile("|".join(map(re.escape, _ALL)))
_LONGEST = max(map(len, _ALL))


class ThinkingFilter:
    """A tag may be split between pieces at any character."""

    def __init__(self, starts_thinking: bool = False) -> None:
        """Some templates end the prompt with the opening tag, so the reply has only the other."""
        self.lacked_opening = False
        self._closing = LONE_CLOSING if starts_thinking else None
        self._thought: list[str] = []
        self._is_in_doubt = starts_thinking
        self._has_answered = False
        self._rest = ""

    @property
    def is_thinking(self) -> bool:
        return self._closing is not None

    def push(self, piece: str) -> str:
        """The answer's part of the text so far."""
        text, answer, done = self._rest + piece, "", 0
        for tag in _TAG.finditer(text):
            answer += self._take(text[done : tag.start()])
            done = tag.end()
            if tag[0] == self._closing:
                self._closing = None
                self._thought.clear()
            elif tag[0] in TAGS and (self._closing is None or not any(self._thought)):
                self._closing, self._is_in_doubt = TAGS[tag[0]], self._has_answered
                self._thought.append(tag[0])
            elif tag[0] == LONE_CLOSING and self._closing is None:
                self.lacked_opening |= self._has_answered
            else:
                answer += self._take(tag[0])
        starts = range(max(done, len(text) - _LONGEST), len(text))
        held = next((at for at in starts if _may_start_tag(text[at:])), len(text))
        self._rest = text[held:]
        return answer + self._take(text[done:held])

    def flush(self, is_whole: bool) -> str:
        """In a whole reply, a tag that is never closed was only mentioned, or never came."""
        answer, self._rest = self._take(self._rest), ""
        was_no_thought = self.is_thinking and self._is_in_doubt and is_whole
        return "".join(self._thought) if was_no_thought else answer

    def _take(self, text: str) -> str:
        if self.is_thinking:
            self._thought.append(text)
            return ""
        self._has_answered |= bool(text.strip())
        return text


def _may_start_tag(text: str) -> bool:
    return any(tag.startswith(text) for tag in _ALL)
