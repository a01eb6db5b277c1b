"""The nearest letters that espeak-ng, Piper's phonemizer, can say in a language.

It spells out a whole word for one letter that it lacks, and names that letter by its code.
"""

from functools import lru_cache

import regex
from anyascii import anyascii

from speechkit.text.clean import normalized
from speechkit.text.languages import own_script
from speechkit.text.spoken.draft import pattern
from speechkit.text.words import UNSPACED_LETTER

_LANGUAGES = """ab af am an ar as az ba be bg bn bpy bs ca chr crh cs cv cy da de el en eo es et eu
    fa fi fr ga gd gn grc gu hak haw he hi hr ht hu hy ia id io is it ja jbo ka kk kl kn ko kok ku
    ky la lb lfn lt lv mi mk ml mn mr ms mt mto my nb nci ne nl nn no nog om or pa pap pl pt qu quc
    qya ro ru rup sd shn si sjn sk sl smj sq sr sv sw ta te th ti tk tn tr tt ug uk ur uz vi yue
    zh"""
ESPEAK_LANGUAGES = frozenset(_LANGUAGES.split())

_COMMON_LETTERS = r"[\x00-\u017f--ŊŋŉĸſĿŀ]"
"""Every language reads these, if only as the letter without its accent."""
_OWN_LETTERS = {
    "az": "Əə", "ca": "Ŀŀ", "cy": "Ẁ-ẅỲỳ", "gn": r"ẼẽỸỹʼ\u0303", "haw": "ʻ", "ro": "Ș-ț",
    "rup": "Ș-ț", "smj": "Ŋŋ", "uz": "ʻʼ", "vi": "ƠơƯưẠ-ỹ", "zh": "Ǎ-ǜ",
}  # fmt: skip
_READ_SCRIPTS = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Deva", "Beng", "Guru", "Gujr", "Taml", "Knda", "Mlym", "Sinh", "Geor", "Hang")
)
"""In any language, it reads these as words."""
_SH = {
    "bs": "š", "cs": "š", "de": "sch", "eu": "x", "fr": "ch", "hr": "š", "ku": "ş", "lb": "sch",
    "lt": "š", "lv": "š", "nb": "sj", "no": "sj", "pl": "sz", "sk": "š", "sl": "š", "sr": "š",
    "sv": "sch", "tr": "ş",
}  # fmt: skip
_ENGLISH_VOWELS = {"e": "eh", "i": "ee", "u": "oo"}
"""Alone, these letters would be read by their names."""

_LATIN = r"[\p{Latin}[\p{L}&&\p{Common}]]"
_HAS_LATIN = pattern(rf"[{_LATIN}--\p{{Lm}}]")
_SOUNDS_AS_SH = pattern(r"(?i) s [\u0323\u0329\u0327\u030c] | ʃ")
_FINAL_E = pattern(r"(?i) (?<=[a-z--aeiou]) e $")
_SYLLABIC_N = pattern(r"[Ńń]")
_CONSONANTS = pattern(r"(?i) (?: [a-z--aeiouys] \p{M} | [łđħŧ] ) [a-z--aeiouy]")
_SYMBOL = pattern(r"[Α-Ωα-ω]{1,2} | [Α-Ωα-ω--ε] [A-Za-z]++ | [A-Za-z]++ [Α-Ωα-ω--ε]")
"""In "π", "Δx" or "kΩ", the letter's name is meant. People type "ε" for Twi's "ɛ"."""
_ABJAD = pattern(r"[\p{Arabic}\p{Hebrew}]")
_HAN = pattern(r"\p{Han}")


class Alphabet:
    def __init__(self, language: str) -> None:
        script = own_script(language)
        is_latin = language == "sr" or regex.match(script, "a") is not None
        self._language = language
        # A language with another script reads Latin letters as English.
        self._is_english = language == "en" or not is_latin
        self._has_no_accents = self._is_english or language in ("sw", "id", "ms")
        self._sayable = pattern(rf"[{_COMMON_LETTERS}{_OWN_LETTERS.get(language, '')}]++")
        foreign = rf"[\p{{L}}--{_LATIN}--{script}--[{_READ_SCRIPTS}]]"
        spaced = rf"[{_LATIN}{foreign}--{UNSPACED_LETTER}]"
        unspaced = rf"[{foreign}&&{UNSPACED_LETTER}]"
        self.words = pattern(
            rf"""(?<![A-Za-z]) (?= [A-Za-z]*+ [{spaced}\p{{M}}--A-Za-z] )
                (?= \p{{Lm}}{{0,2}} [{spaced}--\p{{Lm}}] ) {spaced} [{spaced}\p{{M}}]*+
            | {unspaced} [{unspaced}\p{{M}}\p{{Lm}}]*+"""
        )
        """This finds the words that may need other letters."""

    def nearest(self, word: str) -> str:
        """One of `words`, given in NFC, in the nearest letters. With none near, it stays."""
        if _SYMBOL.fullmatch(word):
            return word
        if not _HAS_LATIN.search(word):
            near = _romanized(word)
        elif self._can_say(word):
            return word
        else:
            near = self._plain(word)
        if not any(map(str.isalpha, near)):  # A glottal stop, such as "እ", or a sign.
            return "a" if near else word
        near = near.replace("`", "'")
        return near.upper() if word.isupper() and len(word) > 2 else near

    def _can_say(self, word: str) -> bool:
        if _SYLLABIC_N.match(word) and self._language != "pl":
            return False
        if self._has_no_accents and _names_its_accent(word):
            return False
        return self._sayable.fullmatch(word) is not None

    def _plain(self, word: str) -> str:
        """The word without its marks, since a tone mark is not the accent that it looks like."""
        sh = _SH.get(self._language, "sh")
        plain = sh.join(map(anyascii, _SOUNDS_AS_SH.split(normalized("NFD", word))))
        if self._is_english:
            plain = _ENGLISH_VOWELS.get(plain.lower(), plain)
        if self._is_english or self._language == "fr":
            plain = _FINAL_E.sub("é", plain)  # "Ṣadé" is not "shade".
        return plain[:1].upper() + plain[1:] if word[0].isupper() else plain


@lru_cache(maxsize=64)
def alphabet(language: str) -> Alphabet | None:
    """The language's alphabet, or None if espeak-ng lacks it: such a voice has its own way."""
    return Alphabet(language) if language in ESPEAK_LANGUAGES else None


def _names_its_accent(word: str) -> bool:
    """Whether espeak-ng names an accented letter: one alone, or before a run of consonants."""
    if len(word) == 1:
        return not word.isascii() and word not in "àÀªºµ"
    return _CONSONANTS.match(normalized("NFD", word[:2])) is not None


def _romanized(word: str) -> str:
    if _HAN.search(word):
        return regex.sub(r"(?<=[a-z])(?=[A-Z])", " ", anyascii(word))
    if not _ABJAD.match(word):
        return anyascii(word)
    # These leave most vowels unwritten, and a word without any would be spelled out.
    said = ""
    for letter in filter(None, (anyascii(letter).lower() for letter in word)):
        if letter in ("'", "`"):
            letter = "" if said.endswith("a") else "a"
        elif said and said[-1] not in "aeiou" and letter[0] not in "aeiou":
            letter = {"y": "i", "w": "u", "v": "o"}.get(letter, "a" + letter)
        said += letter
    return said
