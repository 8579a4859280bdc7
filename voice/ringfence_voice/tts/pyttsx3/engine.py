"""The default voice: pyttsx3, in a process of its own, since it allows one engine to each and may crash."""

import contextlib
import json
import os
import select
import subprocess
import sys
import tempfile
import threading
import wave
from pathlib import Path

from ringfence import RingfenceError

from ...audio.files import read_audio

TIMEOUT_S = 8.0
FIRST_TIMEOUT_S = 30.0  # includes starting Python, perhaps beside other programs that are starting


class Pyttsx3:
    sample_rate = 22_050

    def __init__(self, voice: str = "", language: str = "en") -> None:
        self._arguments = [voice, language]
        self._lock, self._timeout = threading.Lock(), FIRST_TIMEOUT_S
        self._host: subprocess.Popen[bytes] | None = None
        self._launch()

    def _launch(self) -> subprocess.Popen[bytes]:
        self.close()
        # A file with no name leaves nothing behind a killed server, and one in memory needs no room on a disk.
        if hasattr(os, "memfd_create"):
            self._descriptor = os.memfd_create("speech")
            name = f"/proc/self/fd/{self._descriptor}"
        else:
            self._descriptor, name = tempfile.mkstemp(".wav", "ringfence-")
        self._file = Path(name)
        command = [sys.executable, "-P", str(Path(__file__).with_name("host.py")), name, *self._arguments]
        self._host = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
            pass_fds=[self._descriptor],
        )
        return self._host

    def synthesize(self, text: str) -> list[bytes]:
        with self._lock:
            host = self._host if self._host and self._host.poll() is None else self._launch()
            assert host.stdin and host.stdout
            self._file.write_bytes(b"")  # whatever goes wrong, the last caller's sentence is not read again
            with contextlib.suppress(BrokenPipeError):
                host.stdin.write(json.dumps(text).encode() + b"\n")
            waiting = select.poll()
            waiting.register(host.stdout, select.POLLIN)
            answer = host.stdout.readline() if waiting.poll(self._timeout * 1000) else b""
            self._timeout = TIMEOUT_S
            if problem := json.loads(answer or '"it stopped or stalled"'):
                self.close()
                raise RingfenceError(f"pyttsx3 failed: {problem}.")
            if sys.platform != "linux":  # the system's own voices write AIFF
                return [b"".join(read_audio(self._file, self.sample_rate))]
            with wave.open(str(self._file)) as sound:
                return [sound.readframes(sound.getnframes())]

    def close(self) -> None:
        if self._host:
            with self._host as host:
                host.kill()
            os.close(self._descriptor)
            if not hasattr(os, "memfd_create"):
                self._file.unlink()
            self._host = None
