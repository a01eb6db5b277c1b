"""Whole numbers, decimals, ordinals, years and fractions."""

from unicodedata import normalize

import regex
from unicode_rbnf import FormatPurpose

from speechkit.text.spoken.draft import QUANTITY, Match, is_after, is_before, pattern, rule
from speechkit.text.spoken.number_words import (
    MAX_DIGITS,
    digit_words,
    is_read_by_digit,
    number_words,
)

START = r"(?<![\d]|\d[.,](?=\d{3}(?!\d)))"
"""This holds anywhere but in the middle of a number."""
WHOLE = r"""(?:
    [1-9]\d{0,2} (?: (?:,\d{3}){1,4}+ | (?:,\d\d){1,3},\d{3} | (?:[ ]\d{3}(?!\d)){1,4}+ ) (?!\d)
  | \d++
)"""
NUMBER = rf"(?: {WHOLE} (?:\.\d++)?+ | (?<![\w.])\.\d++ )"
SCALES = {
    "k": "thousand", "m": "million", "mn": "million", "mm": "million", "mil": "million",
    "b": "billion", "bn": "billion", "t": "trillion", "tn": "trillion", "trn": "trillion",
}  # fmt: skip
FRACTION_SIGN = r"[¼-¾⅐-⅞]"
COUNTED = pattern(
    r"""[ ] (?: people | men | women | children | feet
    | (?! (?:was|is|has|as|his|its|this|us|plus|thus|less|does|says|across)\b )
      \p{Ll}++ (?<=s) ) \b"""
)
"""A plural noun follows."""
AFTER_ARTICLE = pattern(r"(?i)(?<=\ban?[ ])")
SCORE_CUE = pattern(
    r"(?<= \b(?i: (?P<page>page|part|step|slide) | rat(?:ed|ing) | scor(?:ed?|es) | got ) :?[ ] )"
)

_USUAL_DENOMINATORS = (*range(2, 11), 12, 16, 32, 64, 100, 1000)
_INTRODUCES_YEAR = pattern(
    r"(?i)(?<=\b(?:in|since|until|till|year|the|circa|AD|early|late|mid)[ \-])"
)
_NOT_A_YEAR = pattern(r"(?<=(?:^|[\s(])[\-−+] | [\#=×*+][ ]? | \b(?i:pages?|pp?\.|no\.)[ ])")
_INTRODUCES_SECONDS = pattern(r"(?i)(?<=\b(?:wait|for|every|after|within|takes?|took)[ ])")
_PEOPLE = pattern(r"[ ](?:people|men|women|children)\b")
_LETTER_BEFORE = pattern(r"(?<=\p{L})")
_DIGITS_IN_A_GROUP = 4


def cardinal(number: int) -> str:
    return number_words(number) or digit_words(str(number))


def ordinal(number: int) -> str:
    return number_words(number, "en", FormatPurpose.ORDINAL) or cardinal(number)


def year(digits: str) -> str:
    if len(digits) == 2:
        return after_oh(int(digits))
    words = number_words(int(digits), "en", FormatPurpose.YEAR) or digit_words(digits)
    return words.replace("oh-", "oh ")


def after_oh(number: int) -> str:
    """The second half of a year or a time."""
    return cardinal(number) if number > 9 else f"oh {cardinal(number) if number else 'oh'}"


def digits(figure: str) -> str:
    """The digits one by one, with a pause where the figure has a gap, and in any long run."""
    groups = regex.findall(r"\d+", figure)
    size = _DIGITS_IN_A_GROUP
    return ", ".join(
        digit_words(short)
        for group in groups
        for short in (regex.findall(rf".{{1,{size}}}", group) if len(group) > 6 else [group])
    )


def amount(figure: str) -> str:
    """The words for anything that NUMBER matches."""
    grouped, _, fraction = figure.partition(".")
    whole = regex.sub(r"\D", "", grouped)
    words = digits(whole) if is_read_by_digit(whole) or not whole else cardinal(int(whole))
    return f"{words} point {digit_words(fraction)}".lstrip() if fraction else words


def fraction(numerator: int, denominator: int, whole: str | None = None) -> str:
    name = {2: "half", 4: "quarter"}.get(denominator) or ordinal(denominator).removeprefix("one ")
    if numerator != 1:
        words = f"{cardinal(numerator)} {'halves' if denominator == 2 else name + 's'}"
    else:
        words = f"{('an' if name[0] == 'e' else 'a') if whole else 'one'} {name}"
    return f"{amount(whole)} and {words}" if whole else words


def with_prefix(word: str, is_present: object, words: str) -> str:
    return f"{word} {words}" if is_present else words


def plural(words: str) -> str:
    return regex.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")


@rule(rf"{START} \d{{1,3}} (?: (?:,\d{{3}}(?!\d)){{5,}}+ | (?:[ ]\d{{3}}(?!\d)){{5,}}+ )", QUANTITY)
def long_number(found: Match) -> str:
    return digits(found[0])


@rule(rf"{START} (?P<whole>{WHOLE}) (?i:st|nd|rd|th) (?![\p{{L}}\d])", QUANTITY)
def ordinal_number(found: Match) -> str | None:
    whole = regex.sub(r"\D", "", found["whole"])
    return ordinal(int(whole)) if len(whole) <= MAX_DIGITS else None


@rule(
    r"""(?<![\w.,]) ['’]? (?P<decade> [12]\d\d0 | [1-9]0 | 100
    | (?<=\p{L}-)\d{2,3} ) ['’]?[sS] (?!\w)""",
    QUANTITY,
)
def decade(found: Match) -> str | None:
    digits = found["decade"]
    if len(digits) == 2 and found[0][0].isdecimal() and is_after(_INTRODUCES_SECONDS, found):
        return None
    if digits in ("10", "100", "1000") and found.string.startswith(" of ", found.end()):
        return plural(cardinal(int(digits)).removeprefix("one "))
    return plural(year(digits) if len(digits) == 4 else cardinal(int(digits)))


@rule(
    rf"""(?<![\d/.,]) (?: (?P<whole>\d{{1,4}}) (?: [ \-] | (?={FRACTION_SIGN}) ) )?
    (?: (?P<sign>{FRACTION_SIGN})
      | (?P<above>[1-9]\d{{0,2}}) [/⁄] (?P<below>[1-9]\d{{0,3}}) (?i:st|nd|rd|th)?s?
        (?![\w/]|[.,]\d)
    )""",
    QUANTITY,
)
def written_fraction(found: Match) -> str | None:
    """A pair such as 120/80 or 24/7 is no fraction."""
    if found["sign"]:
        above, below = map(int, normalize("NFKD", found["sign"]).split("⁄"))
    else:
        above, below = int(found["above"]), int(found["below"])
    if above >= below or not (below in _USUAL_DENOMINATORS or found[0][-1].isalpha()):
        return None
    return fraction(above, below, found["whole"])


@rule(
    rf"(?<![\w.,]) (?P<number>{NUMBER}) (?P<scale> k | M | bn | mn | tn | (?<=\.\d+)[KB] ) \b",
    QUANTITY,
)
def scaled_number(found: Match) -> str:
    return f"{amount(found['number'])} {SCALES[found['scale'].lower()]}"


@rule(
    rf"""{SCORE_CUE.pattern} (?P<own>{NUMBER}) / (?P<all>\d{{1,4}}) (?![\w/]|[ ]of\b)""",
    QUANTITY,
)
def score(found: Match) -> str:
    return f"{amount(found['own'])} {'of' if found['page'] else 'out of'} {amount(found['all'])}"


@rule(
    r"(?P<times> (?<=\d) [ ]?[x×][ ]? )? (?<![\d.,]) 10 (?P<minus>⁻)? (?P<power>[⁰¹²³⁴-⁹]{1,3})",
    QUANTITY,
)
def power(found: Match) -> str:
    exponent = with_prefix("minus", found["minus"], amount(normalize("NFKC", found["power"])))
    return with_prefix(" times", found["times"], f"ten to the power of {exponent}")


@rule(rf"(?<!\d) {NUMBER}", QUANTITY)
def plain_number(found: Match) -> str:
    """Reads any number that no other rule has taken."""
    figure = found[0]
    if not figure.isdecimal():
        return amount(figure)
    is_a_code = len(figure) > 3 and is_after(_LETTER_BEFORE, found)
    if is_a_code or (len(figure) > 6 and not figure.endswith("000")):
        return digits(figure)
    return year(figure) if len(figure) == 4 and _is_a_year(found) else amount(figure)


def _is_a_year(found: Match) -> bool:
    number = int(found[0])
    if not 1000 < number < 2100 or is_after(_NOT_A_YEAR, found):
        return False
    if is_after(_INTRODUCES_YEAR, found):
        return True
    # "The 2019 elections" is common, and "1234 votes" is too.
    return number >= 1100 and not is_before(COUNTED if number < 1900 else _PEOPLE, found)
