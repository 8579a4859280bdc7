"""Keeping a call: a stereo WAV file and a log of its turns, readable by the server's user alone."""

import json
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from ringfence import RingfenceError
from ringfence.api.actions import Withdraw
from ringfence.api.party import Party
from ringfence.guards.redacting import NumberRedactor

from ..audio.pcm import size_of
from .call_log import CallLog
from .line import Notice

log = logging.getLogger("ringfence")
STRETCH_S = 10.0
MAX_HEADER_BYTES = 4096
ONSET_S = 0.5  # of speech, before it is noticed
GAP_S = 0.3  # more than jitter: the line sent nothing for a while


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise RingfenceError(f"Cannot record to {folder}: {error.strerror}.") from None


def recordings_of(caller: str, folder: Path) -> Iterator[str]:
    """Their paths, without endings, by their own headers: the store knows of none that an earlier release made."""
    for path in folder.glob("*.jsonl"):
        with suppress(OSError, ValueError, AttributeError), path.open("rb") as file:
            header = json.loads(file.readline(MAX_HEADER_BYTES))
            if (header.get("type"), header.get("caller")) == ("call", caller):
                yield str(path.with_suffix(""))


class Recording:
    """Each side is spooled to disk by its time in the call. A disk that fails ends the recording, not the call."""

    def __init__(
        self, folder: Path, party: Party, rate: int, now: float, redactors: Sequence[NumberRedactor], part: int = 1
    ) -> None:
        self._redactors = redactors
        self.path = folder.absolute() / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{party.call_id}{f'-{part}' * (part > 1)}"
        self._rate = rate
        self._began = now
        self._files = ExitStack()
        self._failed = False
        with self._surviving_the_disk():
            self._caller, self._agent = (self._files.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in "LR")  # noqa: SIM115
            self._log = CallLog(self._files.enter_context(self._create(".jsonl")))
        self.note({"type": "call", "version": 1, "id": party.call_id, "caller": party.caller, "rate": rate}, now)

    def _create(self, ending: str) -> IO[bytes]:
        return open(f"{self.path}{ending}", "wb", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _offset(self, moment: float) -> int:
        return size_of(max(moment - self._began, 0), self._rate)

    def heard(self, pcm: bytes, now: float) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                if (due := self._offset(now) - len(pcm)) - self._caller.tell() > size_of(GAP_S, self._rate):
                    self._caller.seek(due)
                self._caller.write(pcm)

    def played(self, pcm: bytes, starts_at: float) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                self._agent.seek(self._offset(starts_at))
                self._agent.write(pcm)

    def cleared(self, now: float) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                self._agent.truncate(self._offset(now))

    def note(self, notice: Notice, now: float) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                self._log.add({"at": round(now - self._began, 2)} | notice, self._caller.tell())

    def mute_caller(self, since: float, now: float) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                end = self._caller.tell()  # which may be ahead of the clock, or behind it
                start = min(self._offset(since), end - size_of(now - since, self._rate)) - size_of(ONSET_S, self._rate)
                _silence(self._caller, max(start, 0), end)

    def withdraw(self, withdrawal: Withdraw) -> None:
        if not self._failed:
            with self._surviving_the_disk():
                self._log.withdraw(withdrawal)

    def save(self) -> None:
        from ..audio.stereo import write_stereo

        if not self._failed:
            with self._surviving_the_disk(), self._files, self._create(".wav") as file:
                self._log.redact(self._redactors)
                for start, end in self._log.hidden_caller():
                    _silence(self._caller, start, end + size_of(ONSET_S, self._rate))  # the last key's tone
                for since, until in self._log.hidden_agent():
                    _silence(self._agent, size_of(since, self._rate), size_of(until, self._rate) if until else None)
                write_stereo(file, self._stretches(), self._rate)

    def _stretches(self) -> Iterator[tuple[bytes, bytes]]:
        size = size_of(STRETCH_S, self._rate)
        self._caller.seek(0)
        self._agent.seek(0)
        while any(sides := (self._caller.read(size), self._agent.read(size))):
            yield sides

    @contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            log.error("cannot record to %s: %s", self.path.parent, error.strerror)
            with suppress(OSError):
                self._files.close()


def _silence(spool: IO[bytes], start: int, end: int | None) -> None:
    size = spool.seek(0, os.SEEK_END)
    spool.seek(start := min(start, size))
    spool.write(bytes(max(min(end or size, size) - start, 0)))
