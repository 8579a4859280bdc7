"""How loaded each server process is, in memory that they all share. Each writes only its own row."""

import hashlib
import mmap
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

ROW = struct.Struct("5d")
MARK_BYTES = 8
MARKS_BYTES = 2048 * MARK_BYTES  # for the addresses of one process's calls


class Row(NamedTuple):
    calls: float = 0
    room: float = 0  # for further calls
    reserved: float = 0  # calls that a webhook has accepted, less those whose streams have come
    alive_at: float = 0  # on the monotonic clock, which processes share
    settled: float = 0  # its calls by their weight, and by how far each has yet shown what it costs


class LoadTable:
    def __init__(self, processes: int = 1, index: int = 0, descriptor: int = -1) -> None:
        self.processes, self.index = processes, index
        size = (ROW.size + MARKS_BYTES) * processes
        if descriptor >= 0:
            os.ftruncate(descriptor, size)
        self._memory = mmap.mmap(descriptor, size)

    def post(self, row: Row, index: int | None = None) -> None:
        ROW.pack_into(self._memory, ROW.size * (self.index if index is None else index), *row)

    def rows(self) -> list[Row]:
        return list(map(Row._make, ROW.iter_unpack(self._memory[: ROW.size * self.processes])))

    def post_addresses(self, addresses: Iterable[str | None]) -> None:
        """One for each of this process's calls."""
        marks, start = b"".join(map(_mark, addresses))[:MARKS_BYTES], self._marks_of(self.index)
        self._memory[start : start + len(marks)] = marks

    def calls_from(self, address: str) -> int:
        """In all processes. Only as many marks count as a row has calls, so those of a dead process do not."""
        spans = ((self._marks_of(index), int(row.calls) * MARK_BYTES) for index, row in enumerate(self.rows()))
        return sum(self._memory[at : at + min(size, MARKS_BYTES)].count(_mark(address)) for at, size in spans)

    def _marks_of(self, index: int) -> int:
        return ROW.size * self.processes + MARKS_BYTES * index


def _mark(address: str | None) -> bytes:
    return hashlib.blake2b((address or "").encode(errors="replace"), digest_size=MARK_BYTES).digest()
