"""Audio from a speech service, in whatever form it comes, as 16-bit mono PCM."""

import io
import re
import struct
from collections.abc import AsyncIterator
from typing import NamedTuple

import numpy as np

from ..common.engine_calls import ServiceFailure
from .pcm import Resampler, to_pcm

MAX_HEADER_BYTES, MAX_COMPRESSED_BYTES = 1 << 16, 16 << 20
PLACEHOLDER_FROM = 100 << 20  # a WAV that streams cannot know its length, and claims none or a vast one
WAV_INTEGER, WAV_FLOAT, WAV_EXTENSIBLE = 1, 3, 0xFFFE
COMPRESSED = {b"ID3": "mp3", b"OggS": "ogg", b"fLaC": "flac"}


class Format(NamedTuple):
    rate: int
    width: int = 2  # in bytes
    channels: int = 1
    is_float: bool = False


class Converter:
    """For little-endian samples that come in pieces of any size."""

    def __init__(self, source: Format, rate: int) -> None:
        widths = (4, 8) if source.is_float else (1, 2, 3, 4)
        if not (4000 <= source.rate <= 384_000 and source.width in widths and 1 <= source.channels <= 8):
            raise ServiceFailure("its audio is in a format that cannot be read")
        self._source, self._resample, self._pending = source, Resampler(source.rate, rate), b""

    def __call__(self, piece: bytes, last: bool = False) -> bytes:
        _, width, channels, is_float = self._source
        piece = self._pending + piece
        whole = len(piece) - len(piece) % (width * channels)
        piece, self._pending = piece[:whole], piece[whole:]
        if is_float:
            samples = np.nan_to_num(np.frombuffer(piece, f"<f{width}")).clip(-1, 1) * 32767
        elif width == 1:
            samples = (np.frombuffer(piece, np.uint8) - 128.0) * 256
        else:  # each sample's two highest bytes
            samples = np.frombuffer(piece, np.uint8).reshape(-1, width)[:, -2:].copy().view("<i2")
        return to_pcm(self._resample(samples.reshape(-1, channels).mean(axis=1).astype(np.float32), last))


class _Reader:
    def __init__(self, pieces: AsyncIterator[bytes]) -> None:
        self._pieces, self._ahead = pieces, b""

    async def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and (piece := await anext(self._pieces, None)) is not None:
            self._ahead += piece
        return self._ahead[:size]

    async def take(self, size: int) -> bytes:
        if size > MAX_HEADER_BYTES or len(taken := await self.peek(size)) < size:
            raise ServiceFailure("its WAV header is damaged")
        self._ahead = self._ahead[size:]
        return taken

    async def rest(self) -> AsyncIterator[bytes]:
        yield self._ahead
        async for piece in self._pieces:
            yield piece


async def decoded(pieces: AsyncIterator[bytes], content_type: str, rate: int) -> AsyncIterator[bytes]:
    """WAV and raw PCM are passed on as they come. Raw PCM is at `rate`, unless `content_type` names another."""
    reader, content_type = _Reader(pieces), content_type.lower()
    start, least, most = await reader.peek(4), 0, PLACEHOLDER_FROM
    container = next((name for mark, name in COMPRESSED.items() if start.startswith(mark)), None)
    if container or (start.startswith(b"\xff") and re.search("mpeg|mp3", content_type)):
        yield await _decompressed(reader, container or "mp3", rate)
        return
    if start == b"RIFF":
        source, least, most = await _wav_header(reader)
    elif re.match("text/|.*json|audio/(aac|mp4|webm)", content_type):
        raise ServiceFailure("its answer is not audio that can be read")
    else:
        source = Format(int(named[1]) if (named := re.search(r"rate=(\d+)", content_type)) else rate)
    convert, size = Converter(source, rate), 0
    async for piece in reader.rest():
        yield convert(piece[: max(most - size, 0)])
        size += len(piece)
    if size < least:
        raise ServiceFailure("its audio was cut short")
    yield convert(b"", last=True)


async def _wav_header(reader: _Reader) -> tuple[Format, int, int]:
    """With the fewest and the most bytes of samples that follow."""
    (left,), source = struct.unpack("<4xI4x", await reader.take(12)), None
    while True:
        name, size = struct.unpack("<4sI", await reader.take(8))
        if name == b"data" and source:
            is_known, has_trailer = 0 < size < PLACEHOLDER_FROM, size + 20 < left < PLACEHOLDER_FROM
            return source, size * is_known, size if is_known and has_trailer else PLACEHOLDER_FROM
        chunk, left = (await reader.take(size + size % 2)).ljust(26, b"\0"), left - size - 8
        if name == b"fmt ":
            kind, channels, rate, bits, subkind = struct.unpack("<HHI6xH8xH", chunk[:26])
            kind = subkind if kind == WAV_EXTENSIBLE else kind
            source = Format(rate, bits // 8 * (kind in (WAV_INTEGER, WAV_FLOAT)), channels, kind == WAV_FLOAT)


async def _decompressed(reader: _Reader, container: str, rate: int) -> bytes:
    import av

    whole = io.BytesIO()
    async for piece in reader.rest():
        if whole.tell() + whole.write(piece) > MAX_COMPRESSED_BYTES:
            raise ServiceFailure("its answer is too long")
    whole.seek(0)
    resampler = av.AudioResampler("s16", "mono", rate)
    with av.open(whole, "r", container) as opened:
        frames = [each for frame in [*opened.decode(audio=0), None] for each in resampler.resample(frame)]
    return b"".join(frame.to_ndarray().tobytes() for frame in frames)
