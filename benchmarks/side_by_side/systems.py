"""Starting each system on a core of its own."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from carrier import CREDENTIALS
from ringfence import RingfenceError
from support import RINGFENCE

from .model import Model

TITLES = {"ringfence": "Ringfence", "pipecat": "Pipecat", "livekit": "LiveKit Agents"}
SERVERS = Path(__file__).with_name("servers")
START_S = 900  # a peer's first start installs it
STOP_S = 10


@dataclass(frozen=True)
class Server:
    url: str
    model: Model
    log: Path


@dataclass(frozen=True)
class System:
    name: str
    core: int
    vosk_model: Path
    piper_voice: Path | None
    redacts: bool = True  # only Ringfence can

    @asynccontextmanager
    async def serving(self, model: Model) -> AsyncIterator[Server]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        inherited = {k: v for k, v in os.environ.items() if k == "RINGFENCE_CACHE" or not k.startswith("RINGFENCE_")}
        async with model.serving() as model_url:
            with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
                settings = {"MODEL_URL": model_url, "RINGFENCE_STORE": f"{folder}/store.db", "TMPDIR": folder}
                process = await asyncio.create_subprocess_exec(
                    *self._command(port, url),
                    cwd=folder,
                    env=inherited | CREDENTIALS | settings | {"ORT_DISABLE_TELEMETRY": "1"},
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    preexec_fn=lambda: os.sched_setaffinity(0, {self.core}),
                )
                try:
                    if not await _becomes_ready(url, process):
                        raise RingfenceError(f"{TITLES[self.name]} did not start:\n{log.read_text()[-3000:]}")
                    yield Server(url, model, log)
                finally:
                    await _stop(process)

    def _command(self, port: int, url: str) -> list[str | Path]:
        options = ["--port", str(port), "--stt-model", self.vosk_model]
        options += ["--voice", self.piper_voice] if self.piper_voice else []
        if self.name != "ringfence":
            return [sys.executable, "-m", "uv", "run", "--script", SERVERS / f"{self.name}_server.py", *options]
        agent = f"{SERVERS / 'ringfence_agent.py'}:{'redacting' if self.redacts else 'plain'}"
        options += ["--stt", "vosk", "--tts", "piper" if self.piper_voice else "pyttsx3", "--public-url", url]
        return [RINGFENCE, "serve", agent, *options, "--max-calls", "1000"]  # like the peers, it turns nobody away


async def _becomes_ready(url: str, process: asyncio.subprocess.Process) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(START_S), aiohttp.ClientSession(raise_for_status=True) as http:
            while process.returncode is None:
                with suppress(aiohttp.ClientError):
                    await http.get(f"{url}/healthz")
                    return True
                await asyncio.sleep(0.2)
    return False


async def _stop(process: asyncio.subprocess.Process) -> None:
    for each in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, TimeoutError):
            os.killpg(process.pid, each)
            await asyncio.wait_for(process.wait(), STOP_S)
