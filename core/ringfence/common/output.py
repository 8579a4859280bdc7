"""Writing to stdout or stderr from a thread, so that a stuck disk or pipe loses lines and holds up nobody."""

import contextlib
import io
import os
import queue
import threading
from typing import Any, TextIO

MAX_UNWRITTEN_BYTES = 8 << 20
FINISH_WITHIN_S = 1.0


class LossyOutput(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._chunks = queue.SimpleQueue[bytes | threading.Event | None]()
        self._accepted = self._written = 0
        self._counting = threading.RLock()
        threading.Thread(target=self._write_chunks, name="output", daemon=True).start()

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = bytes(data)
        with self._counting:
            if self._accepted - self._written < MAX_UNWRITTEN_BYTES:
                self._accepted += len(chunk)
                self._chunks.put(chunk)
        return len(chunk)

    def _write_chunks(self) -> None:
        while (chunk := self._chunks.get()) is not None:
            if isinstance(chunk, threading.Event):
                chunk.set()
                continue
            rest = memoryview(chunk)
            with contextlib.suppress(OSError):
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
            self._written += len(chunk)

    def wait_until_written(self) -> None:
        """For a moment at most."""
        self._chunks.put(reached := threading.Event())
        reached.wait(FINISH_WITHIN_S)

    def close(self) -> None:
        self._chunks.put(None)
        super().close()


def unbuffered_text(output: Any) -> TextIO:
    return io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
