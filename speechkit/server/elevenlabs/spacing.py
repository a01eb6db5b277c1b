"""Mends the spaces that clients add or drop between their messages."""

import regex

_PARTED = regex.compile(r"\d, \d{3}(?!\d)|\d[.:\-] \d|(?<![\p{L}'’])\p{L}\. \p{L}\.")
_MAY_BE_PARTED = regex.compile(r"(?r)(?:\d[,.:\-]|(?<![\p{L}'’])\p{L}\.)(?<!\n\d\d?\.) \Z")
_GLUED = regex.compile(
    r"""(?x)
    (?: [!?…] | (?<!\d|(?<!\p{L})\p{L}|[@/.]\S*|www) \. ) ["'”’)*]* \0 [^\s\p{P}]
  | \p{Terminal_Punctuation} ["'”’)*]* \0 (?: ["“*]*\p{Lu}(?!\.) | \d+[.)][ ]\S | [\-*•][ ] )
    """
)
"""A NUL stands where the two messages meet."""
SEAM_CHARACTERS = 60


class Spacing:
    """For one context.

    ElevenLabs' Python SDK ends each message at any punctuation and adds a space, so "3.5" comes as
    "3. " and "5 ". Pipecat, with `auto_mode`, sends sentences with no space between them.
    """

    def __init__(self, has_sentences: bool) -> None:
        self._has_sentences = has_sentences
        self._recent = ""
        self._held = ""

    def mend(self, text: str, is_padded: bool) -> str:
        recent, held, self._held = self._recent, self._held, ""
        if held:
            seam = len(recent)
            found = _PARTED.finditer(f"{recent} {text[:5]}", overlapped=True)
            text = text if any(each.start() < seam < each.end() for each in found) else held + text
        elif self._has_sentences and _GLUED.search(f"{recent}\0{text[:SEAM_CHARACTERS]}"):
            text = " " + text
        if is_padded and _MAY_BE_PARTED.search(recent + text[-SEAM_CHARACTERS:]):
            text, self._held = text[:-1], " "
        self._recent = (recent + text[-SEAM_CHARACTERS:])[-SEAM_CHARACTERS:]
        return text
