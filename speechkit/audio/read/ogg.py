"""The pages of an Ogg file, which show where it ends and whether it is whole."""

import re
import struct
import zlib
from bisect import bisect_right
from itertools import accumulate

from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.audio.read.source import FileSection, FileView
from speechkit.core.warnings import LossWarning

_PAGE = re.compile(rb"OggS\x00[\x00-\x07]")
_FIRST_PAGE = re.compile(rb"OggS\x00\x02")
_HEADER = struct.Struct("<5xBqIIIB")
_FIRST, _LAST = 2, 4
_FULL_SEGMENT = 255
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def first_link(file: FileView) -> FileSection:
    """Radio recorders chain files, and FFmpeg stops where the codec or layout changes."""
    numbers: dict[int, int] = {}
    unfinished: set[int] = set()
    position = previous = 0
    is_opening, has_audio, is_live, has_holes = True, False, False, False
    while position < file.size:
        head = file.at(position, _HEADER.size + _FULL_SEGMENT)
        if not _PAGE.match(head) or len(head) < _HEADER.size:
            # The last page may have been cut, with another file joined to what is left of it.
            if (following := file.find(_FIRST_PAGE, previous + 1, position)) < position:
                return _cut_link(file, previous, following)
            if position and looks_like_audio(file.at(position, HEAD_BYTES)):
                break
            position = file.find(_PAGE, position + 1)
            continue
        flags, granule, serial, number, _, count = _HEADER.unpack_from(head)
        # First pages in a row are the tracks of one file.
        if flags & _FIRST and not is_opening:
            break
        is_opening = bool(flags & _FIRST)
        end = position + _HEADER.size + count + sum(head[_HEADER.size :][:count])
        if end > file.size:
            return _cut_link(file, position, file.find(_FIRST_PAGE, position + 1))
        if number != numbers.get(serial, number - 1) + 1:
            # A listener who joins a broadcast gets its headers, and then its current page.
            has_holes, is_live = has_holes or has_audio, is_live or not has_audio
        numbers[serial] = number
        has_audio |= granule > 0
        (unfinished.discard if flags & _LAST else unfinished.add)(serial)
        previous, position = position, end
    return FileSection(
        FileView(file, 0, position),
        position,
        is_cut=bool(unfinished) and not is_live,
        is_plain=len(numbers) == 1 and not is_live,
        warning=LossWarning("The audio is damaged; some of it is missing.") if has_holes else None,
    )


def _cut_link(file: FileView, last_page: int, end: int) -> FileSection:
    """Decoders drop a cut page, which can hold seconds, so it is rebuilt from its whole packets."""
    remnant = file.at(last_page, end - last_page)
    count = remnant[_HEADER.size - 1] if len(remnant) >= _HEADER.size else 0
    sizes, body = remnant[_HEADER.size :][:count], remnant[_HEADER.size + count :]
    sizes = sizes[: bisect_right(list(accumulate(sizes)), len(body))].rstrip(b"\xff")
    page = b""
    if sizes:
        before = remnant[:5] + bytes([remnant[5] & ~_LAST]) + remnant[6:22]
        after = bytes([len(sizes)]) + sizes + body[: sum(sizes)]
        page = before + _checksum(before + bytes(4) + after) + after
    view = FileView(file, 0, last_page + len(page), (last_page, page))
    return FileSection(view, end, is_cut=True, is_plain=False)


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the bits in the other order, and no inversions."""
    crc = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return crc.to_bytes(4, "big").translate(_REVERSED_BITS)
