"""How loaded each server process is, in memory that they all share. Each writes only its own row."""

import mmap
import os
import struct
from typing import NamedTuple

ROW = struct.Struct("5d")


class Row(NamedTuple):
    calls: float = 0
    room: float = 0  # for further calls
    reserved: float = 0  # calls that a webhook has accepted, less those whose streams have come
    alive_at: float = 0  # on the monotonic clock, which processes share
    settled: float = 0  # its calls by their weight, and by how far each has yet shown what it costs


class LoadTable:
    def __init__(self, processes: int = 1, index: int = 0, descriptor: int = -1) -> None:
        self.processes, self.index = processes, index
        if descriptor >= 0:
            os.ftruncate(descriptor, ROW.size * processes)
        self._memory = mmap.mmap(descriptor, ROW.size * processes)

    def post(self, row: Row, index: int | None = None) -> None:
        ROW.pack_into(self._memory, ROW.size * (self.index if index is None else index), *row)

    def rows(self) -> list[Row]:
        return list(map(Row._make, ROW.iter_unpack(self._memory)))
