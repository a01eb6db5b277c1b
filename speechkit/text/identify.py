"""Whether a whole text is in another language than a voice's. In doubt it is not."""

import importlib
from functools import cache, lru_cache
from typing import Any

import langcodes
import regex

from speechkit.text.clean import normalized
from speechkit.text.common_words import english_evidence
from speechkit.text.languages import (
    NAME,
    READ_AS_ENGLISH,
    language_code,
    own_script,
    words_without_names,
    written_language,
)
from speechkit.text.spoken.letters import ESPEAK_LANGUAGES
from speechkit.text.words import UNSPACED_LETTER

WINDOWS, WINDOW_CHARACTERS = 8, 100
MIN_WORDS = 4
"""The identifier is believed from this many different words, not counting names."""
SHORT_WORDS = 20
"""Up to this many, marked letters can decide alone."""
MAX_OWN_SHARE = 0.1
MAX_CODE_SHARE = 0.04
"""A text is code if it has more signs of code than this for each word."""

# The identifier confuses these, or one's voice can read the other.
_RELATIVES = (
    "no nb nn da sv", "is fo", "sr hr bs sl", "sr mk bg", "ms id jv su", "gl pt", "gl es", "ca es",
    "ca oc", "it co", "cs sk", "af nl fy", "de lb", "hi bh mr ne sa", "zh yue ja", "tw ak", "zu xh",
    "rw rn", "st tn nso",
)  # fmt: skip
# It gives these for filler text, lists and Pidgin far more often than anyone sends them.
_UNLIKELY = {"la", "sco", "ia", "ie", "vo", "tlh", "bi", "war"}
_RENAMED = {"ak": "tw", "iw": "he", "jw": "jv"}
_SCRIPTS = """Hira Kana Hang Hani Arab Cyrl Ethi Deva Beng Grek Hebr Thai Taml Telu Knda Mlym Gujr
    Guru Orya Sinh Geor Armn Khmr Laoo Mymr Tibt Thaa Tfng Nkoo"""

# A window may start or end inside a tag.
_MARKUP = regex.compile(r"""^[^<>\n]*["'/\w]>|<[\w/!?][^<>]*+>?|\]\([^\s)]*+\)?|&#?\w++;""")
_CODE = regex.compile(r"[{}=\\]|\w\([\w*)]|\);|```|(?<![@#]\w{0,30})[a-z]_[a-z]")
_NOT_A_WORD = regex.compile(r"[A-Za-z](?:[_@/:.]++[A-Za-z]|\d)|\d[A-Za-z]|[a-z][A-Z]|^[@#]\w")
_UNPRINTABLE = regex.compile(r"\p{C}")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’-][\p{L}\p{M}]++)*+")
_SYLLABLE = regex.compile(rf"(?V1)[{UNSPACED_LETTER}\p{{Hangul}}]")
_CLAUSE_END = regex.compile(r"""[.!?:;"“”«»()]""")
_QUOTED = regex.compile(r"""["“«][^"“”«»]*+["”»]|(?<!\S)['‘][^'‘’]*+['’](?!\w)""")


def foreign_language(text: str, own: str) -> str | None:
    """The language that all of `text` is plainly in, unless that is `own` or close to it.

    The text may be Markdown or SSML. Only a sample of a long one is read.
    """
    own = "en" if own in READ_AS_ENGLISH else own
    sample = _prose(text)
    if (found := _language(sample, own)) is None or found in _related(own):
        return None
    # What is around a quotation has to be foreign too.
    around = _QUOTED.sub(" ", sample)
    if around != sample and _WORD.search(around) and _language(around, own) != found:
        return None
    return found


def _prose(text: str) -> str:
    """A sample without markup, addresses and identifiers. Of code it is empty."""
    windows = [text]
    if len(text) > WINDOWS * WINDOW_CHARACTERS:
        step = (len(text) - WINDOW_CHARACTERS) // (WINDOWS - 1)
        windows = [text[at : at + WINDOW_CHARACTERS] for at in range(0, step * WINDOWS, step)]
    sample = normalized("NFC", "\n".join(_MARKUP.sub(" ", window) for window in windows))
    pieces = sample.split()
    if len(_CODE.findall(sample)) > MAX_CODE_SHARE * len(pieces):
        return ""
    sample = " ".join(piece for piece in pieces if not _NOT_A_WORD.search(piece))
    return sample.lower() if sample.isupper() and len(pieces) > MIN_WORDS else sample


def _language(text: str, own: str) -> str | None:
    if not text.isascii() and (found := _by_script(text, own) or _by_marks(text, own)):
        return found
    # The identifier takes a language that it lacks for one that it has.
    if own not in _identifier_codes() or (found := _identify(text, own)) in (None, *_related(own)):
        return None
    unnamed = NAME.sub(" ", text)
    words = {word for word in _WORD.findall(unnamed) if len(word) > 1 or word.isascii()}
    if len(words.union(_SYLLABLE.findall(unnamed))) < MIN_WORDS:
        return None
    if _identify(unnamed, own) != found or _has_share(text, own):
        return None
    is_doubtful = found == "en" and written_language(text) != "en"  # It leans towards English.
    return None if is_doubtful else found


def _by_script(text: str, own: str) -> str | None:
    """The language by its script, if it is more than a name and hardly Latin or the voice's."""
    words = _WORD.findall(text)
    letters = "".join(words)
    foreign = regex.sub(rf"(?V1)[\p{{Latin}}\p{{Common}}{own_script(own)}]++", "", letters)
    if len(foreign) <= (1 - MAX_OWN_SHARE) * len(letters):
        return None
    is_phrase = len(set(words)) > 1 and any(len(w) > 1 and not w.istitle() for w in words)
    if not is_phrase and len(set(_SYLLABLE.findall(text))) < MIN_WORDS:
        return None
    if found := _identify(text):
        return found
    script = next((s for s in _SCRIPTS.split() if regex.search(rf"\p{{{s}}}", foreign)), None)
    return langcodes.Language.make(script=script).maximize().language if script else None


def _by_marks(text: str, own: str) -> str | None:
    """Yoruba, Igbo or Hausa, even if it is too short for the identifier to be sure."""
    if own not in ESPEAK_LANGUAGES or own == "vi":  # The voice's own may have those letters.
        return None
    words = _WORD.findall(text)
    marked = sum(1 for word in words if not word.isascii())
    if not 2 <= len(words) <= min(4 * marked, SHORT_WORDS):
        return None
    found = written_language(text)
    if found in (None, *READ_AS_ENGLISH) or english_evidence(words_without_names(text)):
        return None
    clauses = _CLAUSE_END.split(text)
    if any(clause.isascii() and _WORD.search(clause) for clause in clauses):
        return None
    if marked < 2 or 2 * marked < len(words):
        return found if _identify(text, own, guesses=True) == found else None
    return _identify(text) or found  # Yoruba and Igbo share their commonest marked letter.


def _has_share(text: str, own: str) -> bool:
    """Whether the clauses that may be in the voice's language are a real share of the text."""
    characters = 0
    for clause in _CLAUSE_END.split(text):
        if len(words := _WORD.findall(clause.lower())) > 1 and (
            (own == "en" and 4 * english_evidence(words) >= len(words))
            or _identify(clause, guesses=True) in _related(own)
        ):
            characters += len(clause)
    return characters > MAX_OWN_SHARE * len(text)


@lru_cache(maxsize=64)
def _related(own: str) -> frozenset[str]:
    groups = (group.split() for group in _RELATIVES)
    return frozenset([own]).union(*(group for group in groups if own in group))


def _identify(text: str, expected: str = "", guesses: bool = False) -> str | None:
    """CLD2's answer, which leans towards `expected`. Unless it `guesses`, it has to be sure."""
    if (cld2 := _identifier()) is None:
        return None
    hint = {"hintLanguage": code} if (code := _identifier_codes().get(expected)) else {}
    is_reliable, _, ((_, code, percent, _), *_) = cld2.detect(
        _UNPRINTABLE.sub(" ", text), isPlainText=True, bestEffort=guesses, **hint
    )
    if not guesses and not (is_reliable and percent >= 100 * (1 - MAX_OWN_SHARE)):
        return None
    return None if code in _UNLIKELY else _RENAMED.get(code) or language_code(code)


@cache
def _identifier_codes() -> dict[str, str]:
    """CLD2's code for each language that it knows."""
    if (cld2 := _identifier()) is None:
        return {}
    codes = {code: code for name, code in cld2.LANGUAGES if name in cld2.DETECTED_LANGUAGES}
    return codes | {ours: its for its, ours in _RENAMED.items()} | {"nb": "no"}


@cache
def _identifier() -> Any:
    """CLD2, or None on a platform for which it has no wheel. Then only letters tell a language."""
    try:
        return importlib.import_module("pycld2")
    except ImportError:
        return None
