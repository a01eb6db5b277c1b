"""Finds the files within a file. Decoders read the first, and say nothing of the others."""

import re
from collections.abc import Iterator

from speechkit.audio.read.ogg import first_link
from speechkit.audio.read.riff import AIFF, WAV, first_riff
from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.audio.read.source import FileSection, FileView, after_id3

_MP4 = re.compile(rb"ftyp(?<=\x00\x00\x00.ftyp)[ -~]{4}", re.DOTALL)
_MATROSKA = re.compile(rb"\x1a\x45\xdf\xa3.{0,40}(webm|matroska)", re.DOTALL)
_SEGMENT = b"\x18\x53\x80\x67"
_MP4_BOXES = (b"mdat", b"moof", b"moov")
# MP3, AAC and MPEG streams are not here: they are runs of frames, which stay valid when joined.
_OTHERS = [
    re.compile(signature, re.DOTALL)
    for signature in (
        rb"fLaC[\x00\x80]\x00\x00\x22",
        rb"RF64\xff{4}WAVE",
        rb"RIFF.{4}AVI LIST",
        rb"riff\x2e\x91\xcf\x11\xa5\xd6",
        rb"\.snd\x00\x00\x00.{5}\x00\x00\x00",
        rb"caff\x00\x01\x00\x00desc",
        rb"#!AMR(-WB)?\n",
        rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
        rb"FLV\x01.\x00\x00\x00\x09",
        rb"NIST_1A\n",
    )
]


def parts_of(file: FileView, max_seconds: float) -> Iterator[FileSection]:
    start = 0
    while start < file.size:
        part = _first_part(FileView(file, start), max_seconds)
        yield part
        start += part.length


def _first_part(file: FileView, max_seconds: float) -> FileSection:
    start = after_id3(file)
    head = file.at(start, 64)
    if not start:
        if head.startswith(b"OggS"):
            return first_link(file)
        if WAV.match(head) or AIFF.match(head):
            return first_riff(file, max_seconds)
        if _MP4.match(head, 4):
            return _first_mp4(file)
        if _MATROSKA.match(head):
            return _first_matroska(file)
    signature = next((each for each in _OTHERS if each.match(head)), None)
    return _up_to(file, file.find(signature, start + 1) if signature else file.size)


def _up_to(file: FileView, end: int, is_cut: bool = False) -> FileSection:
    return FileSection(FileView(file, 0, end), end, is_cut)


def _first_mp4(file: FileView) -> FileSection:
    position = previous = 0
    name = b""
    while position < file.size:
        head = file.at(position, 16)
        if position and (head[4:8] == b"ftyp" or _starts_a_file(file, position, head[4:8])):
            return _up_to(file, position)
        size = int.from_bytes(head[:4])
        size = int.from_bytes(head[8:]) if size == 1 else size or file.size - position
        if size < 8 or not re.fullmatch(rb"[ -~]{4}", head[4:8]):
            break
        name, previous, position = head[4:8], position, position + size
    if position == file.size:
        return _up_to(file, position)
    following = file.find(_MP4, previous + 8)
    end = following - 4 if following < file.size else following
    return _up_to(file, end, end < position and name in _MP4_BOXES)


def _starts_a_file(file: FileView, position: int, box: bytes) -> bool:
    # Old QuickTime files start with either of these, but newer ones have them inside.
    return box not in (b"moov", b"wide") and looks_like_audio(file.at(position, HEAD_BYTES))


def _first_matroska(file: FileView) -> FileSection:
    position = previous = 0
    while position < file.size:
        head = file.at(position, 64)
        if position and _MATROSKA.match(head):
            return _up_to(file, position)
        # An element is a name and a size. The leading zeros of each give its width.
        name_width = 9 - head[0].bit_length()
        width = 9 - int.from_bytes(head[name_width : name_width + 1]).bit_length()
        if name_width > 4 or width > 8:
            break
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(head[name_width : name_width + width]) & unknown
        # A live recording gives no size for an element that holds others, so those come next.
        previous = position
        position += name_width + width + (0 if size == unknown else size)
        if head.startswith(_SEGMENT) and size != unknown:
            if looks_like_audio(file.at(position, HEAD_BYTES)):
                return _up_to(file, position)
            break
    end = position if position == file.size else file.find(_MATROSKA, previous + 1)
    return _up_to(file, end, end < position)
