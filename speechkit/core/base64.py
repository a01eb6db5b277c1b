"""Binary data that arrives as text."""

import binascii
import re

from speechkit.core.errors import InvalidRequestError, LimitError

# Browsers put commas in the parameters: "data:video/webm;codecs=vp8,opus;base64,".
DATA_URL_PREFIX = re.compile(r"data:.{0,500}?;\s*base64,", re.IGNORECASE)
_URL_OR_PATH = re.compile(
    r"[a-z][a-z0-9+.-]*://|(file|blob):|[a-z]:[\\/]|[.~]{1,2}[\\/]|/[^/]|.*\.[a-z0-9]{2,5}$",
    re.IGNORECASE,
)
_LONGEST_URL = 4096
_TO_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


def decode_base64(text: str, field: str, max_bytes: int) -> bytes:
    """Decode base64 in any common form: a data: URL, wrapped, URL-safe or unpadded."""
    text = text.strip()
    if prefix := DATA_URL_PREFIX.match(text):
        text = text[prefix.end() :]
    elif text[:5].lower() == "data:":
        raise InvalidRequestError(f"{field} is a data: URL without ';base64,'.", param=field)

    # Anything outside ASCII becomes "?", which strict decoding refuses.
    digits = text.encode("ascii", "replace").translate(_TO_STANDARD_ALPHABET, b" \t\r\n\v\f")
    digits = digits.rstrip(b"=")
    size = len(digits) * 3 // 4
    if size > max_bytes:
        raise LimitError(f"{field} is {size:,} bytes; max is {max_bytes:,} bytes.", param=field)
    try:
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        raise InvalidRequestError(_refusal(text, field), param=field) from None


def _refusal(text: str, field: str) -> str:
    if len(text) <= _LONGEST_URL and _URL_OR_PATH.match(text):
        return (
            f"{field} is not valid base64: it looks like a URL or a path. The service fetches "
            "no URL and opens no path, so send the file's contents as base64."
        )
    return f"{field} is not valid base64: it is cut short or has characters that do not belong."
