"""The languages of MMS's adapters, and of Omnilingual."""

from collections import defaultdict
from collections.abc import Iterable

import langcodes

from speechkit.text.languages import TRANSLATION_LANGUAGES, language_code

OMNILINGUAL_LANGUAGES = (
    *("yo", "ha", "ig", "pcm", "sw", "en", "fr", "es", "pt", "ar", "af", "ak", "am", "anw", "bm"),
    *("ee", "ego", "ff", "fon", "ibb", "idu", "igl", "ki", "kr", "lg", "ln", "luo", "mg", "nso"),
    *("nup", "ny", "om", "rn", "rw", "sn", "so", "ti", "tn", "ts", "urh", "wo", "xh", "zu"),
)
"""Its files name none of its 1,600 languages. These are the main ones of Africa on Meta's list."""


def adapter_codes(names: Iterable[str]) -> dict[str, str]:
    """Maps our code for each language to its adapter's name, such as `yo` to `yor`.

    Where several adapters share a language, the usual one gets the code. The others keep their
    names, and come last, so that a search by language finds the usual one.
    """
    by_code = defaultdict(list)
    for name in sorted(names):
        code = language_code(iso := name.partition("-")[0])
        # Our `ann` is Hypa's code for Annang, and ISO's is another language.
        if code == iso or iso not in TRANSLATION_LANGUAGES:
            by_code[code or name.lower()].append(name)
    usual, others = dict[str, str](), dict[str, str]()
    for code, alike in by_code.items():
        if len(alike) > 1 and langcodes.tag_is_valid(code):
            alike.sort(key=lambda name: _oddness(name, code))
        usual[code] = alike[0]
        others |= {name.lower(): name for name in alike[1:] if name.lower() != code}
    return usual | others


def _oddness(name: str, code: str) -> tuple[bool, bool]:
    """Congo's Swahili, `swc`, is regional, and `azj-script_cyrillic` has an unusual script."""
    iso, _, variant = name.partition("-")
    script = langcodes.Language.get(code).maximize().script_name() or ""
    is_regional = langcodes.Language.get(iso).territory is not None
    return is_regional, variant not in ("", f"script_{script.lower()}")
