"""Whether a WAV or AIFF header covers all of the sound. A recorder that is stopped, or streams, leaves it short."""

import os
from pathlib import Path
from typing import IO, Literal

from ringfence import RingfenceError

Order = Literal["little", "big"]
BYTE_ORDERS: dict[bytes, Order] = {b"RIFF": "little", b"RF64": "little", b"RIFX": "big", b"FORM": "big"}
HEADER_BYTES = 8
MAX_CHUNKS = 1000


def is_length_understated(path: Path) -> bool:
    """Raises if the sound past the stated length cannot be had."""
    with path.open("rb") as file:
        magic = file.read(12)[:4]
        if (order := BYTE_ORDERS.get(magic)) is None or (end := _stated_end(file, order)) is None:
            return False
        file.seek(end + end % 2)
        if file.read(4) == magic:
            raise RingfenceError(f"Cannot read {path}: it is several files joined end to end, each with its header.")
        # Some writers leave out the byte that pads a chunk to an even length.
        if any(_only_tags_follow(file, start, order) for start in {end, end + end % 2}):
            return False
    if magic == b"FORM":
        raise RingfenceError(f"Cannot read {path}: its header gives too short a length for the sound in it.")
    return True


def _stated_end(file: IO[bytes], order: Order) -> int | None:
    long_size = None
    for _ in range(MAX_CHUNKS):
        header, start = file.read(HEADER_BYTES), file.tell()
        size = int.from_bytes(header[4:], order)
        if header[:4] == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], order)
        elif header[:4] in (b"data", b"SSND"):
            return min(start + (size if long_size is None else long_size), file.seek(0, os.SEEK_END))
        file.seek(start + size + size % 2)
    return None


def _only_tags_follow(file: IO[bytes], start: int, order: Order) -> bool:
    end = file.seek(0, os.SEEK_END)
    for _ in range(MAX_CHUNKS):
        file.seek(start)
        header = file.read(HEADER_BYTES)
        if len(header) < HEADER_BYTES or (header[:3] == b"TAG" and end - start == 128):
            return True
        if header[:3] == b"ID3" and header[3] in (2, 3, 4) and header[4] == 0:
            return True
        size = int.from_bytes(header[4:], order)
        if not (header[:4].replace(b" ", b"").replace(b"_", b"").isalnum() and start + HEADER_BYTES + size <= end):
            return False
        start += HEADER_BYTES + size + size % 2
    return False
