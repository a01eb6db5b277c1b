"""Number words from Unicode's rules, for the languages that have them."""

from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

MAX_DIGITS = 15
"""A longer number is read digit by digit."""

_UNICODE_CODES = {"tl": "fil", "nb": "no", "tw": "ak"}
# From these up, the library gives the words of another number.
_RIGHT_BELOW = {"sl": 3000, "zu": 11_000, "ga": 20_000, "lt": 100_000}


def has_number_words(language: str) -> bool:
    return _engine(language) is not None


@lru_cache(maxsize=4096)
def number_words(
    number: int, language: str = "en", purpose: FormatPurpose = FormatPurpose.CARDINAL
) -> str | None:
    """The number in words, or None where the rules have no right ones for it."""
    engine = _engine(language)
    if engine is None or number >= _RIGHT_BELOW.get(language, 10**MAX_DIGITS):
        return None
    try:
        return engine.format_number(number, purpose).text.replace("\u200b", "")
    except (RbnfError, ValueError):
        return None


def is_read_by_digit(whole: str) -> bool:
    return len(whole) > MAX_DIGITS or (len(whole) > 1 and not int(whole[0]))


def digit_words(digits: str, language: str = "en") -> str:
    """Each digit as a word of its own, or as itself in a language that has no number words."""
    return " ".join(number_words(int(digit), language) or digit for digit in digits)


def with_fraction(words: str | None, fraction: str, language: str) -> str | None:
    """A whole number's words, followed by those for its decimals. None if either has none."""
    if not (words and fraction):
        return words
    point = _point_word(language)
    return point and f"{words} {point} {digit_words(fraction, language)}"


@cache
def _point_word(language: str) -> str | None:
    """The word for the decimal mark, where it simply stands between the digits.

    The library's own reading of fractions gives wrong digits in some languages.
    """
    engine = _engine(language)
    try:
        sample = engine.format_number("7.5").text.replace("\u200b", "") if engine else ""
    except RbnfError:
        return None
    seven, five = digit_words("7", language), digit_words("5", language)
    if not (sample.startswith(seven) and sample.endswith(five)):
        return None
    return sample[len(seven) : -len(five)].strip() or None


@cache
def _engine(language: str) -> RbnfEngine | None:
    code = _UNICODE_CODES.get(language, language)
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None
