"""Mends the spaces that clients add or drop between their messages, keeping numbers apart."""

from speechkit.text.spoken.draft import pattern

SEAM_CHARACTERS = 60
IN_DOUBT = (
    "A number may have been split between messages, where the client adds a space, and was read "
    "as two, or without its sign. Send whole words."
)

# In these, a NUL stands where two messages meet.
_MAY_BE_PADDED = pattern(r"(?r) (?<!\n\d\d?\.[ ]) [,.:?\-\]] [ ] \Z")
_PADDED = pattern(
    r"""\d , \x00 000 (?!\d) | \d (?: : \x00 00 | \. \x00 00 (?!:) ) (?!\d)  # Zeros are no amount.
    | (?<!\S) \. \x00 \d  # .5
    | (?<![\p{L}'’]) \p{L} \. \x00 \p{L} \.  # a.m.
    | \bhttps?: \x00 / | \p{L} \. \x00 (?:com|org|edu|gov) \b
    | (?: :// | \bwww | \w@ ) \S* (?<=[.?\-]) \x00 \p{Ll}
    | \] \x00 \( | <break [ ] [^<>\x00]* \x00"""
)
_DOUBTFUL = pattern(r"(?: \d [.:\-] | \S [ ]+ - ) \x00 \d | \d , \x00 \d{2,3} (?!\d)")
_GLUED = pattern(
    r"""(?: [!?…] | (?<!\d|(?<!\p{L})\p{L}|[@/.]\S*|www) \. ) ["'”’)*]* \x00 [^\s\p{P}]
    | \p{Terminal_Punctuation} ["'”’)*]* \x00 (?: ["“*]*\p{Lu}(?!\.) | \d+[.)][ ]\S | [\-*•][ ] )"""
)
_SENTENCE_TO_NUMBER = pattern(r"(?: \S [.:] | \S [ ] \S* \d ) \x00 \p{Sc}? \d")
"""Of the last message alone: a lone mark, or a word with none, is a token and no sentence."""


class Spacing:
    """For one context.

    ElevenLabs' Python SDK ends each message at any punctuation and adds a space if there is none,
    so "3.5" and "3. 5" both come as "3. " and "5 ". Pipecat, with `auto_mode`, sends sentences with
    no space between them.
    """

    def __init__(self, has_sentences: bool) -> None:
        self.is_in_doubt = False
        """A space between figures was kept, though the client may have added it."""
        self._has_sentences = has_sentences
        self._recent = self._last = self._held = ""

    def mend(self, text: str, is_padded: bool) -> str:
        recent, held, self._held = self._recent, self._held, ""
        seam = f"\0{text[:SEAM_CHARACTERS]}"
        if held:
            if not _PADDED.search(recent + seam):
                self.is_in_doubt |= _DOUBTFUL.search(recent + seam) is not None
                text = held + text
        elif self._has_sentences and (
            _GLUED.search(recent + seam) or _SENTENCE_TO_NUMBER.search(self._last + seam)
        ):
            text = " " + text
        if is_padded and text.strip() and _MAY_BE_PADDED.match(recent + text[-SEAM_CHARACTERS:]):
            text, self._held = text[:-1], " "
        self._last = text[-SEAM_CHARACTERS:].replace("\0", " ")
        self._recent = (recent + self._last)[-SEAM_CHARACTERS:]
        return text
