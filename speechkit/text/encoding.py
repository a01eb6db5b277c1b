"""Text files as editors save them."""

import codecs

from speechkit.core.errors import InvalidRequestError
from speechkit.text.clean import require_unicode

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined")
"""Python has these too. A page may name one, and punycode takes quadratic time."""


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """UTF-8, or what a byte-order mark says. Other encodings cannot be told apart, so are asked."""
    marked = (codec for mark, codec in MARKED_ENCODINGS if data.startswith(mark))
    encoding = encoding or next(marked, "utf-8")
    fix = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
        text = data.decode(encoding)
    except LookupError:
        raise InvalidRequestError(f"{encoding!r} is not a known text encoding.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidRequestError(f"{name} is not {encoding} text (line {line}). {fix}") from None
    if "\0" in text:
        raise InvalidRequestError(f"{name} is not {encoding} text: it holds NUL bytes. {fix}")
    require_unicode(text, name)  # UTF-7 can hold half a character.
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
