"""Where tickets go while the store cannot take them. One that is spent is remembered, as a slow write may yet land."""

import contextlib
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

Value = dict[str, Any]
MAX_IN_MEMORY = 100_000
SWEEP_EVERY_S = 10.0


class InMemory:
    reach = "this process"

    def __init__(self) -> None:
        self._kept: dict[str, tuple[float, Value]] = {}

    def __contains__(self, token: str) -> bool:
        return token in self._kept

    def issue(self, token: str, value: Value, life: float) -> None:
        now, kept = time.monotonic(), self._kept
        while kept and (kept[oldest := next(iter(kept))][0] < now or len(kept) >= MAX_IN_MEMORY):
            del kept[oldest]
        kept[token] = (now + life, value)

    def peek(self, token: str) -> Value | None:
        expires_at, value = self._kept.get(token, (0, {}))
        return value if expires_at >= time.monotonic() else None

    def redeem(self, token: str) -> Value | None:
        value, self._kept[token] = self.peek(token), (0, {})
        return value

    def forget(self, token: str) -> None:
        self._kept.pop(token, None)


class InFolder:
    """For the server processes of one node. A ticket is a file, dated when it expires, and is claimed by a rename."""

    reach = "this node"

    def __init__(self, folder: Path) -> None:
        self._folder, self._swept_at = folder, 0.0

    def __contains__(self, token: str) -> bool:
        return any(map(os.path.exists, self._files(token)))

    def issue(self, token: str, value: Value, life: float) -> None:
        """Raises OSError."""
        self._sweep()
        self._put(self._files(token)[0], json.dumps(value), time.time() + life)

    def _put(self, file: Path, text: str, expires_at: float) -> None:
        (draft := self._folder / f"{os.getpid()}.ticket").write_text(text)
        os.utime(draft, (expires_at, expires_at))
        draft.replace(file)

    def peek(self, token: str) -> Value | None:
        return _read(self._files(token)[0])

    def redeem(self, token: str) -> Value | None:
        good, spent = self._files(token)
        try:
            value, expires_at = _read(good.replace(spent)), spent.stat().st_mtime
        except OSError:
            return None
        with contextlib.suppress(OSError):  # it may hold a conversation, and only its name and date are needed now
            self._put(spent, "", expires_at)
        return value

    def forget(self, token: str) -> None:
        for file in self._files(token):
            with contextlib.suppress(OSError):
                file.unlink()

    def _files(self, token: str) -> tuple[Path, Path]:
        digest = hashlib.sha256(token.encode(errors="replace")).hexdigest()
        return self._folder / f"{digest}.good.ticket", self._folder / f"{digest}.spent.ticket"

    def _sweep(self) -> None:
        if (now := time.time()) - self._swept_at > SWEEP_EVERY_S:
            self._swept_at = now
            for file in self._folder.glob("*.ticket"):
                with contextlib.suppress(OSError):
                    if file.stat().st_mtime < now - SWEEP_EVERY_S:
                        file.unlink()


def _read(file: Path) -> Value | None:
    try:
        return dict(json.loads(file.read_text())) if file.stat().st_mtime >= time.time() else None
    except OSError:
        return None
