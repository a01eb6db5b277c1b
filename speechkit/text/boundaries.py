"""Patterns whose matches end where text may be cut, from the strongest boundary to the weakest.

A match never ends in whitespace. Runs are possessive and are entered only at their first
character, and lookbehinds are bounded, which keeps every search linear.
"""

import regex

from speechkit.text.length import EMOTION_TAG


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _compile(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERBOSE | regex.VERSION1)


_BEFORE_NAME = _any_of(
    "Mr Mrs Ms Mx Dr Drs Prof Rev Fr St Mt Hon Sen Rep Gov Pres Gen Col Maj Capt Lt Sgt Insp "
    "Engr Barr Alh Pst Amb Messrs Mme Mlle Sr Sra Srta Dra mr mrs dr prof vs v cf viz डॉ د"
)
_BEFORE_NUMBER = _any_of(
    "no nos nr fig vol ch sec art p pp tel ext rs approx ca "
    "jan feb mar apr jun jul aug sep sept oct nov dec"
)
_MAY_END_SENTENCE = _any_of("etc inc ltd plc co corp jr bros dept govt ave rd al approx ft lb oz")
SHORT_FORMS = regex.findall(r"[^(?:|)]+", _BEFORE_NAME + _BEFORE_NUMBER + _MAY_END_SENTENCE)

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Yi}ー]"
_STOP = r"[.!?…]"
_SCRIPT_STOP = r"[\p{Sentence_Terminal}།--[.!?．၊]]"
_CLOSER = r"""[\p{Pe}\p{Pf}"']"""
# German closes with an opening quote, French spaces its guillemets, Markdown ends emphasis.
_CLOSERS = rf"(?:[{_CLOSER}\p{{Pi}}*_]|\p{{Zs}}»(?!\w))*+"
_BLANK = r"[^\S\n]"

# Holds just after a full stop that belongs to its word.
_ABBREVIATED = rf"""(?:
    (?<= (?<![\w'’°]) (?: \p{{Lu}}\p{{M}}{{0,3}} | \p{{L}}\.\p{{L}} | {_BEFORE_NAME} ) \. )
  | (?= \s*+\d ) (?<= \b(?i:{_BEFORE_NUMBER}) \. )
  | (?= \s*+[\p{{Ll}}\d(] ) (?<= \b(?i:{_MAY_END_SENTENCE}) \. )
  | (?<= (?: ^ | \n | [.:;!?]\s ) {_BLANK}{{0,8}} \d{{1,3}} \. )  # 1. First
  | (?<= (?: ^ | \n ) {_BLANK}{{0,8}} (?: [a-z] | [IVX]{{2,4}} ) \. )  # a. First
)"""

SENTENCE = _compile(rf"""
    (?<!{_STOP}) (?:
        (?: \. (?=\s) (?!{_ABBREVIATED}) | [!?]++ (?=\s) ) (?!\p{{Zs}}»(?!\w))
        # After a quotation or an ellipsis, lower case carries the sentence on.
      | (?! \.\s (?!») ) {_STOP}++ {_CLOSERS} (?= \s++ [^\p{{Ll}}] )
      | [!?]++ (?={_UNSPACED})
    ) (?! \s*+ {_STOP} )
  | (?<!{_SCRIPT_STOP}) {_SCRIPT_STOP}++ {_STOP}*+ {_CLOSER}*+ (?! (?<={_CLOSER}) と )
    # A blank line, or a line that starts a list item.
  | \S (?= {_BLANK}*+ \n {_BLANK}*+ (?: \n | (?: [\-*•] | \d{{1,3}}[.)] ) {_BLANK} ) )
""")

CLAUSE = _compile(rf"""
    [,;:] (?<![,;:].) {_CLOSERS} (?= \s | {_UNSPACED} )
  | [،؛、，；：፣፤፥፦၊] (?! (?<=\d.) \d ) {_CLOSER}*+
  | (?: — | -- | (?<=\s)[\-–] (?=\s) | … | \.\.\. ) (?= \s | \p{{L}} )
""")

LINE = _compile(rf"\S (?= {_BLANK}*+ \n )")

# Spaces, but for those in "Dr. Ada", "« oui ! »" and "1 000". Ethiopic and Tibetan write theirs.
WORD = _compile(rf"""
    [^\s\p{{Ps}}«] (?= \s++ [^\p{{Terminal_Punctuation}}\p{{Pe}}»%] )
    (?! (?<=\.) {_ABBREVIATED} | (?<=\d) \s \d{{3}} \b )
  | [፡་] (?=\p{{L}})
""")

SPACE = _compile(r"\S (?=\s)")

# \X counts back over every flag before it, so flags are taken first.
_GRAPHEME = r"(?: \p{Regional_Indicator}{2} \p{M}*+ | \X )"
_TAG = EMOTION_TAG.pattern
_PUNCTUATED_TAG = rf"""[\p{{Ps}}\p{{Pi}}"']? {_TAG} [\p{{Terminal_Punctuation}}…{_CLOSER}]{{0,8}}"""

# What to keep whole where there is no space to cut at. Each divides the one before it.
UNITS = (
    _compile(
        rf"{_PUNCTUATED_TAG} | (?: [^\s<{_UNSPACED}]++ | (?!{_TAG})< )++ | (?=\S) {_GRAPHEME}"
    ),
    _compile(rf"\w++ (?: [.,:'’] \w++ )*+ | {_GRAPHEME}"),
    _compile(_GRAPHEME),
    _compile(r"\S"),
)

# Where a cut would part punctuation from the word that it belongs to.
AT_PUNCTUATION = _compile(
    r"(?<=[\p{Ps}\p{Pi}]) | (?=[\p{Terminal_Punctuation}\p{Pe}\p{Pf}\p{M}…ー]) | (?=\s)"
)
