"""The alphabet of byte-level BPE tokenizers."""

from tokenizers import pre_tokenizers


def _bytes_by_symbol() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves, and the others from U+0100 on."""
    alphabet = set(pre_tokenizers.ByteLevel.alphabet())
    hidden = [byte for byte in range(256) if chr(byte) not in alphabet]
    table = {chr(byte): byte for byte in range(256) if chr(byte) in alphabet}
    return table | {chr(256 + index): byte for index, byte in enumerate(hidden)}


BYTES_BY_SYMBOL = _bytes_by_symbol()
