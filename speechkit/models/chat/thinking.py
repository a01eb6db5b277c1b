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
_ALL = (*TAGS, *TAGS.values())
_TAG = re.compile("|".join(map(re.escape, _ALL)))
_LONGEST = max(map(len, _ALL))


class ThinkingFilter:
    """A tag may be split between pieces at any character."""

    def __init__(self, starts_thinking: bool = False) -> None:
        """Some templates end the prompt with the opening tag, so the reply has only the other."""
        self.is_thinking = starts_thinking
        self.lacked_opening = False
        self._thought: list[str] = []
        self._is_in_doubt = starts_thinking
        self._has_answered = False
        self._rest = ""

    def push(self, piece: str) -> str:
        """The answer's part of the text so far."""
        text, answer, done = self._rest + piece, "", 0
        for tag in _TAG.finditer(text):
            answer += self._take(text[done : tag.start()])
            done = tag.end()
            if tag[0] in TAGS:
                self._thought.append(tag[0])
                self._is_in_doubt = self._has_answered
            else:
                self.lacked_opening |= not self.is_thinking and self._has_answered
                self._thought.clear()
            self.is_thinking = tag[0] in TAGS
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
