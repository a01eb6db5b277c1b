"""Plain numbers and amounts of money in languages other than English.

Unicode has their words, but not the grammar of a date, a time or an ordinal. Those stay as typed.
"""

from functools import cache, partial

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name, get_decimal_symbol

from speechkit.text.spoken.currencies import CURRENCIES
from speechkit.text.spoken.draft import QUANTITY, Match, Rule, any_of, is_before, pattern
from speechkit.text.spoken.number_words import (
    MAX_DIGITS,
    digit_words,
    has_number_words,
    is_read_by_digit,
    number_words,
    with_fraction,
)
from speechkit.text.words import UNSPACED_LETTER

# "$" and "¥" are each the sign of several currencies.
_SIGN = any_of(["€", "£", "₦", "GH₵", "₵", "₹", "US$", "R$", "KSh", "TSh", "USh"])
_JOINED = rf"[[\p{{L}}\p{{N}}\p{{M}}_$¥]--{UNSPACED_LETTER}--\p{{Hangul}}]"
_FIGURE = pattern(rf"""
    (?<! {_JOINED} | \w[\-/@] | \d[.,:] ) (?: (?P<sign>{_SIGN}) [ ]? )?
    (?P<figure> \d{{1,3}} (?: [ '’]\d{{3}}(?!\d) ){{1,4}}+ (?:[.,]\d++)?+ | \d++ (?:[.,]\d++)*+ )
    (?! [ ]?[$¥] | [\-–:/]\d | [\-@]\w | {_JOINED} | [º°ª] )
    (?: [ ]? (?P<sign>{_SIGN}) (?![ ]?\d) )?
""")
_TELEPHONE = pattern(
    r"(?<![\w+.,:/\-]) (?: \+ | (?=0) ) \d{1,14}+ (?: [ \-]\d{1,8}+ ){0,6}+ (?!\w)"
)
_GROUPED = pattern(r"[1-9]\d{0,2} (?: (\D)\d{3} (?:\1\d{3})*+ | (?:,\d\d)++ ,\d{3} )")
_ORDINAL_DOT = pattern(r"\.[ ]\p{L}")
_WRITE_ORDINALS_WITH_A_DOT = {
    "bs", "cs", "da", "de", "et", "fi", "fo", "hr", "hu", "is", "lb", "lv", "nb", "nn", "no", "pl",
    "sk", "sl", "sr", "tr",
}  # fmt: skip


@cache
def rules_for(language: str) -> tuple[Rule, ...]:
    if not has_number_words(language):
        return ()
    return (
        Rule(_TELEPHONE, partial(_telephone, language)),
        Rule(_FIGURE, partial(_figure, language), QUANTITY),
    )


def _telephone(language: str, found: Match) -> str | None:
    groups = regex.findall(r"\d+", found[0])
    if len("".join(groups)) < 9:
        return None
    words = ", ".join(digit_words(each, language) for each in groups)
    return f"+ {words}" if found[0].startswith("+") else words


def _figure(language: str, found: Match) -> str | None:
    figure, locale = found["figure"], _locale(language)
    is_ordinal = language in _WRITE_ORDINALS_WITH_A_DOT and is_before(_ORDINAL_DOT, found)
    number = _parse(figure, locale)
    if number is None or (is_ordinal and len(figure) < 3 and not found["sign"]):
        return None
    whole, fraction = number
    if is_read_by_digit(whole):
        words: str | None = digit_words(whole, language)
    elif language == "zh" and len(figure) == 4 and found.string.startswith("年", found.end()):
        words = digit_words(whole, language).replace(" ", "")
    else:
        words = number_words(int(whole), language)
    words = with_fraction(words, fraction, language)
    if words and (sign := found["sign"]):
        count = int(whole[-MAX_DIGITS:]) + (0.5 if fraction else 0)
        words += f" {get_currency_name(CURRENCIES[sign].code, count, locale) if locale else sign}"
    return words


def _parse(figure: str, locale: Locale | None) -> tuple[str, str] | None:
    """The digits before and after the decimal mark. None for a date or a version."""
    mark = get_decimal_symbol(locale) if locale else "."
    if mark not in figure and _GROUPED.fullmatch(figure):
        return regex.sub(r"\D", "", figure), ""
    whole, _, fraction = figure.partition(mark)
    if fraction and not fraction.isdecimal():
        return None
    if whole.isdecimal() or _GROUPED.fullmatch(whole):
        return regex.sub(r"\D", "", whole), fraction
    return None


@cache
def _locale(language: str) -> Locale | None:
    try:
        return Locale.parse(language)
    except UnknownLocaleError:
        return None
