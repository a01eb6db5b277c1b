"""Ogg files joined end to end, as radio recorders and `cat` make them."""

import re
from typing import BinaryIO

from speechkit.audio.read.source import FileView

_FIRST_PAGE = re.compile(rb"OggS\x00\x02")
_PAGE_HEADER_BYTES = 27
_CHUNK_BYTES = 1 << 20


def link_starts(file: BinaryIO) -> list[int]:
    """Where each of the joined files starts."""
    view = FileView(file)
    starts = [0]
    previous_end = 0
    for base in range(0, view.size, _CHUNK_BYTES):
        view.seek(base)
        # Five bytes more, for a match that straddles two chunks.
        for match in _FIRST_PAGE.finditer(view.read(_CHUNK_BYTES + 5)):
            start = base + match.start()
            # First pages in a row are the tracks of one file.
            if start != previous_end:
                starts.append(start)
            view.seek(start)
            segment_sizes = view.read(view.read(_PAGE_HEADER_BYTES)[-1])
            previous_end = view.tell() + sum(segment_sizes)
    return starts
