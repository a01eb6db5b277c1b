"""Parses a caller's JSON without holding up other requests."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from speechkit.core.errors import InvalidRequestError, TooLargeError
from speechkit.core.settings import Settings, variable
from speechkit.core.threads import checked, on_thread

T = TypeVar("T")

THREAD_ABOVE_BYTES = 2**16
BLOCK_CHARACTERS = 2**18
"""Other threads run between blocks, and a refusal need not read the rest."""
CHARACTERS_PER_VALUE = 64
"""Only characters outside strings count. A number of thousands of digits is slow to read, too."""


async def parse(size: int, parser: Callable[..., T], *arguments: object) -> T:
    """Run the parser, on a thread if its input is large."""
    if size > THREAD_ABOVE_BYTES:
        return await on_thread(parser, *arguments)
    return parser(*arguments)


def starts_as_json(body: bytes) -> bool:
    head = body[:1024]
    return head.decode(json.detect_encoding(head), errors="replace").lstrip().startswith("{")


async def parse_json(body: bytes, settings: Settings, name: str = "body") -> Any:
    def read() -> Any:
        text = body.decode(json.detect_encoding(body), "surrogatepass")  # As `loads` would.
        check_json_size(text, settings.max_json_values)
        return json.loads(text)

    try:
        return await parse(len(body), read)
    except UnicodeDecodeError:
        raise InvalidRequestError(f"The {name} is not valid JSON: it is not UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"The {name} is not valid JSON: {error}") from None


def check_json_size(text: str, max_values: int) -> None:
    """Refuse too many values, since a parser holds the interpreter's lock until it is done.

    A value follows each comma and each opening bracket, but for those within strings.
    """
    if len(text) <= max_values:
        return
    values = characters = 0
    in_string, escape = False, ""
    for start in checked(range(0, len(text), BLOCK_CHARACTERS)):
        block, escape = escape + text[start : start + BLOCK_CHARACTERS], ""
        if "\\" in block:
            block = block.replace("\\\\", "").replace('\\"', "")
            escape = "\\" if block.endswith("\\") else ""
        if in_string and '"' not in block:
            continue
        pieces = block.split('"')
        bare = "".join(pieces[1::2] if in_string else pieces[::2])
        in_string ^= len(pieces) % 2 == 0
        values += sum(map(bare.count, ",[{"))
        characters += len(bare) - sum(map(bare.count, " \t\r\n")) + len(pieces) - 1
        if values > max_values or characters > CHARACTERS_PER_VALUE * max_values:
            raise TooLargeError(
                f"The JSON holds over {max_values:,} values ({variable('max_json_values')}). "
                "Send audio as a file or in base64, not as a list of numbers."
            )
