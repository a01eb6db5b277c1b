"""Addresses of mail and of the web."""

import regex

from speechkit.text.spoken.draft import Match, any_of, rule
from speechkit.text.spoken.english.numbers import amount, digits

# Without "www" or a scheme, only these endings make an address: "Done.It works" is none.
_ENDINGS = "com org net edu gov int io ai co app dev info biz tv xyz africa ng gh ke za tz ug rw uk"
_HOST = r"(?: [\p{L}\d] [\p{L}\p{M}\d\-]{0,62}+ \. ){1,8}"
_PATH = r"""(?: :\d{1,5} )? (?: [/?\#] [^\s<>"“”—\ufdd0\ufdd1]* (?<![.,;:!?)\]'’]) )?"""
_SIGNS = {
    ".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", ":": "colon",
    "?": "question mark", "=": "equals", "&": "and", "#": "hash", "+": "plus", "%": "percent",
    "~": "tilde",
}  # fmt: skip
_ADDRESS = rf"""(?<![\w.+\-@]) (?:
    [\w+\-][\w.+\-']{{0,63}}+ @ {_HOST} \p{{L}}{{2,24}} \b
  | (?: (?i:https?|ftp):// [\w\-]++ (?:\.[\w\-]++)*+ | (?i:www)\. {_HOST} \p{{L}}{{2,24}} \b
      | {_HOST} {any_of(_ENDINGS.split())} \b (?!\.\p{{L}})
    ) {_PATH}
)"""


@rule(_ADDRESS)
def address(found: Match) -> str:
    """Reads an address as people say it, without its "https://"."""
    text = regex.sub(r"(?i)^https?://|/$", "", found[0])
    return " ".join(map(_piece, regex.finditer(r"[\p{L}\p{M}']+|\d+|.", text)))


def _piece(found: Match) -> str:
    piece = found[0]
    if piece.isdecimal():
        return amount(piece) if len(piece) < 3 else digits(piece)
    is_ending = len(piece) == 2 and found.string[found.start() - 1] == "." and piece != "co"
    has_no_vowel = piece.isascii() and not regex.search("(?i)[aeiouy]", piece)
    return _SIGNS.get(piece) or (piece.upper() if is_ending or has_no_vowel else piece)


@rule(r"(?<![\w@\#&]) (?: @ (?=\w|[ ]) | \# (?=\p{L}) )")
def handle(found: Match) -> str:
    return "at" if found[0] == "@" else "hashtag"
