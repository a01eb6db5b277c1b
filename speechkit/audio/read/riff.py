"""The chunks of a WAV or AIFF file, which show where its audio really ends."""

import math
import re
from typing import Literal

from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.audio.read.source import PLACEHOLDER_SIZE, FileSection, FileView, after_id3

_ByteOrder = Literal["little", "big"]

WAV = re.compile(rb"RIF[FX].{4}WAVE[ -~]{4}", re.DOTALL)
AIFF = re.compile(rb"FORM.{4}AIF[FC][ -~]{4}", re.DOTALL)
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAGS = re.compile(rb"LIST.{4}(INFO|adtl)|(id3|ID3) .{4}ID3|APETAGEX", re.DOTALL)
_NOT_ZERO = re.compile(rb"[^\x00]")
_ID3V1_BYTES = 128
_TAG_SEARCH_BYTES = 1 << 20
_STRAY_BYTES = 1024
"""Fewer stray bytes than this hold no word."""


def first_riff(file: FileView, max_seconds: float) -> FileSection:
    order: _ByteOrder = "little" if file.at(0, 4) == b"RIFF" else "big"
    signature = AIFF if file.at(0, 4) == b"FORM" else WAV
    position, byte_rate = 12, 0
    while (name := file.at(position, 4)) not in (b"data", b"SSND"):
        if not _CHUNK_NAME.match(name):
            return FileSection(file, file.size)
        if name == b"fmt ":
            byte_rate = int.from_bytes(file.at(position + 16, 4), order)
        position = _chunk_end(file, position, order)
    start, size = position + 8, int.from_bytes(file.at(position + 4, 4), order)
    if end := _end_of_trailers(file, start + size, size % 2, order):
        return FileSection(FileView(file, 0, end), end)

    # The size is wrong, so the audio runs to the next file. Past the limit, that does not matter.
    reach = (max_seconds + 1) * byte_rate
    end = file.find(signature, start, start + int(reach) if 0 < reach < math.inf else None)
    if not 0 < size < min(PLACEHOLDER_SIZE, end - start):
        return FileSection(FileView(file, 0, end), end)
    last = file.find(_TAGS, max(start + size, end - _TAG_SEARCH_BYTES), end)
    last = min(last, end, start + PLACEHOLDER_SIZE - 1)
    if last - start - size < _STRAY_BYTES or file.find(_NOT_ZERO, start + size, last) >= last:
        return FileSection(FileView(file, 0, end), end)
    view = FileView(file, 0, last, (position + 4, (last - start).to_bytes(4, order)))
    return FileSection(
        view, end, warning="The file holds more than its header says; all of it was read."
    )


def _chunk_end(file: FileView, position: int, order: _ByteOrder) -> int:
    size = int.from_bytes(file.at(position + 4, 4), order)
    end = position + 8 + size
    # An odd size should be followed by a byte of padding, which some programs leave out.
    return end + 1 if size % 2 and file.at(end, 1) == b"\0" else end


def _end_of_trailers(file: FileView, position: int, padding: int, order: _ByteOrder) -> int | None:
    """Where the file ends or another starts, if only chunks and tags lie between."""
    position += padding if file.at(position, 1) == b"\0" else 0
    while position < file.size:
        after_tag = after_id3(file, position)
        if looks_like_audio(file.at(after_tag, HEAD_BYTES)):
            return position
        head = file.at(position, 8)
        if after_tag > position:
            position = after_tag
        elif head.startswith(b"TAG"):
            position += _ID3V1_BYTES
        elif len(head) == 8 and _CHUNK_NAME.match(head):
            position = _chunk_end(file, position, order)
        else:
            return None
    return position if position == file.size else None
