"""Refuses JSON of too many values: a parser holds the interpreter's lock until it is done."""

from speechkit.core.errors import TooLargeError
from speechkit.core.settings import variable
from speechkit.core.threads import checked

BLOCK_CHARACTERS = 2**18
"""Other threads run between blocks, and a refusal need not read the rest."""
CHARACTERS_PER_VALUE = 64
"""Outside strings. A number of thousands of digits is slow to read, too."""


def check_json_size(text: str, max_values: int) -> None:
    """A value follows each comma and each opening bracket, but for those within strings."""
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
        bare = "".join(pieces[in_string::2])
        in_string ^= len(pieces) % 2 == 0
        values += sum(map(bare.count, ",[{"))
        characters += len(bare) - sum(map(bare.count, " \t\r\n")) + len(pieces) - 1
        if values > max_values or characters > CHARACTERS_PER_VALUE * max_values:
            raise TooLargeError(
                f"The JSON holds over {max_values:,} values ({variable('max_json_values')}). "
                "Send audio as a file or in base64, not as a list of numbers."
            )
