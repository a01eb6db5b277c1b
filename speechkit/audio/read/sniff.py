"""Telling audio from text by its first bytes."""

import re

HEAD_BYTES = 8200
"""Enough for `looks_like_audio` to see two frames of bare MP3 or AAC."""

# Each has bytes that text lacks, or is too long to be chance.
_SIGNATURES = re.compile(
    rb"""(RIFF|RIFX|RF64|BW64) .{4} (WAVE|AVI\ ) .{4,7} \x00
    | riff \x2e\x91\xcf\x11
    | FORM .{4} AIF[FC] .{4} \x00
    | \.snd \x00\x00
    | caff \x00\x01
    | fLaC [\x00\x80] \x00\x00\x22
    | OggS \x00 [\x00-\x07]
    | ID3 [\x02-\x04] \x00
    | \x00\x00 .. (ftyp|moov|wide)
    | \x1a\x45\xdf\xa3 .{0,40} (webm|matroska)
    | \#!AMR (-WB)? \n
    | \x30\x26\xb2\x75\x8e\x66\xcf\x11
    | FLV \x01 . \x00\x00\x00\x09
    | \x00\x00\x01\xba
    | \x47 [\x00\x40] [\x00\x11] .{185} \x47 .{187} \x47
    | NIST_1A \n
    | \xff [\xe2\xe3\xf2\xf3\xfa\xfb] .. \x00{9,34} (Xing|Info|VBRI)""",
    re.VERBOSE | re.DOTALL,
)
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_RATES = (44_100, 48_000, 32_000, 0)


def looks_like_audio(head: bytes) -> bool:
    """Whether a file that starts with `head` (`HEAD_BYTES` or more) is audio or video."""
    if _SIGNATURES.match(head):
        return True
    # A blanked tag can leave zeros and scraps before the first frame. Text never starts so.
    if head.startswith(bytes(8)):
        syncs = re.finditer(rb"\xff", head[:HEAD_BYTES])
        return any(_starts_with_two_frames(head[sync.start() : HEAD_BYTES]) for sync in syncs)
    return _starts_with_two_frames(head)


def _starts_with_two_frames(head: bytes) -> bool:
    # One frame header is only a dozen fixed bits: "//the" in base64 decodes to one.
    size = frame_size(head[:6])
    following = head[size : size + 6]
    return size > 0 and following[:2] == head[:2] and frame_size(following) > 0


def frame_size(header: bytes) -> int:
    """The length of the MP3 or ADTS frame that starts with `header`, or 0."""
    if len(header) < 6 or header[0] != 0xFF:
        return 0
    if header[1] & 0xF6 == 0xF0:
        return int.from_bytes(header[3:6], "big") >> 5 & 0x1FFF
    version = header[1] >> 3 & 3
    rate = _MPEG1_RATES[header[2] >> 2 & 3] // (4, 1, 2, 1)[version]
    kbps = (_MPEG1_KBPS if version == 3 else _MPEG2_KBPS)[header[2] >> 4]
    if header[1] & 0xE6 != 0xE2 or version == 1 or not rate or not kbps:
        return 0
    return (144_000 if version == 3 else 72_000) * kbps // rate + (header[2] >> 1 & 1)
