"""Where the recordings in a file start and end.

Files get joined end to end, by `cat` or by recording a radio stream, and decoders stop after the first.
Only the framing is read here.
"""

import os
import re
from collections.abc import Callable
from typing import IO

from ehtnn.audio import mp3
from ehtnn.audio.byte_ranges import ByteRange, find
from ehtnn.audio.pcm import MAX_TAG_BYTES

_IFF = re.compile(rb"RIFF....WAVE|FORM....AIF[FC]", re.DOTALL)
_FLAC = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_MATROSKA = re.compile(rb"\x1aE\xdf\xa3.{1,8}B[\x82\x86]", re.DOTALL)
_MATROSKA_SEGMENT = b"\x18S\x80g"
_MP4 = re.compile(rb"....ftyp", re.DOTALL)
_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02\x00{8}....\x00{4}", re.DOTALL)
_OGG_HEADER_BYTES, _LONGEST_OGG_PAGE, _END_OF_STREAM = 27, 65_307, 4


def recordings_in(file: IO[bytes]) -> list[ByteRange]:
    """One or more, in order. A file whose framing is not known here is one recording."""
    size, (at, start) = file.seek(0, os.SEEK_END), mp3.start_after_tag(file)
    for signature, extent in _FRAMINGS:
        if signature.match(start):
            found = [extent(file, at, size)]
            while found[-1].end < size:
                found.append(extent(file, found[-1].end, size))
            return found
    may_be_mp3 = mp3.starts_with_frame(start) or (at and start.startswith(b"\0"))  # Padding after a tag.
    return (may_be_mp3 and [*mp3.runs_of_frames(file, size)]) or [ByteRange(0, size)]


def _read(file: IO[bytes], at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


def _iff(file: IO[bytes], at: int, size: int) -> ByteRange:
    """libsndfile itself notices if one is truncated."""
    header = _read(file, at, 8)
    claimed = int.from_bytes(header[4:], "little" if header.startswith(b"RIFF") else "big")
    after = at + 8 + claimed
    end = find(file, _IFF, after, last := min(after + MAX_TAG_BYTES, size))
    return ByteRange(at, end if end < last else size)


def _flac(file: IO[bytes], at: int, size: int) -> ByteRange:
    """Only decoding shows whether one is truncated."""
    return ByteRange(at, find(file, _FLAC, at + 1, size))


def _matroska(file: IO[bytes], at: int, size: int) -> ByteRange:
    """A live recorder leaves the segment's size unknown, which is written as all ones."""
    before, _, field = _read(file, at, 256).partition(_MATROSKA_SEGMENT)
    width = 9 - field[0].bit_length() if field else 0
    unknown = (1 << 7 * width) - 1
    claimed = int.from_bytes(field[:width], "big") & unknown
    end = at + 1 if claimed == unknown else at + len(before) + len(_MATROSKA_SEGMENT) + width + claimed
    return ByteRange(at, find(file, _MATROSKA, end, size), end > size)


def _mp4(file: IO[bytes], at: int, size: int) -> ByteRange:
    end = at
    while len(box := _read(file, end, 16)) >= 8:
        if box[4:8] == b"ftyp" and end > at:
            return ByteRange(at, end)
        length = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4], "big")
        if length < 8 or end + length > size:
            return ByteRange(at, size, length >= 8 and box[4:8] in (b"mdat", b"moof", b"moov"))
        end += length
    return ByteRange(at, size)


def _ogg(file: IO[bytes], at: int, size: int) -> ByteRange:
    end = at
    # Streams that play together, such as a video and its sound, put their first pages side by side.
    while _OGG_FIRST_PAGE.match(page := _read(file, end, _OGG_HEADER_BYTES + 255)):
        end += _page_length(page)
    end = find(file, _OGG_FIRST_PAGE, end, size)
    tail = _read(file, max(at, end - _LONGEST_OGG_PAGE), min(end - at, _LONGEST_OGG_PAGE))
    last = tail[tail.rfind(b"OggS\0") :]
    return ByteRange(at, end, _page_length(last) > len(last) or not last[5] & _END_OF_STREAM)


def _page_length(page: bytes) -> int:
    segments = page[_OGG_HEADER_BYTES - 1] if len(page) >= _OGG_HEADER_BYTES else 0
    return _OGG_HEADER_BYTES + segments + sum(page[_OGG_HEADER_BYTES:][:segments])


_FRAMINGS: tuple[tuple[re.Pattern[bytes], Callable[[IO[bytes], int, int], ByteRange]], ...] = (
    (_IFF, _iff),
    (_OGG_FIRST_PAGE, _ogg),
    (_FLAC, _flac),
    (_MP4, _mp4),
    (_MATROSKA, _matroska),
)
