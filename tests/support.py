import asyncio
import contextlib
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from ringfence import Input, TextMessage
from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import to_pcm, to_samples

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "audio_fixtures"
SCRIPTED = f"{ROOT}/tests/agents/scripted.py:agent"
RINGFENCE = str(Path(sys.executable).with_name("ringfence"))
APOLOGY = "Sorry, I'm having trouble right now. Could you try that again?"


def clip(name):
    return FIXTURES / f"{name}.wav"


def pcm_of(name, rate):
    return b"".join(read_audio(clip(name), rate))


def noise(seconds, rate, rms, seed=0):
    return to_pcm(np.random.default_rng(seed).normal(0, rms, int(seconds * rate)))


def loudness(pcm):
    return float(to_samples(pcm).std()) if pcm else 0.0


def likeness(pcm, reference, rate):
    """How well the loudness contour of `reference` is matched somewhere in `pcm`, from -1 to 1."""

    def contour(sound):
        samples, size = to_samples(sound), rate // 100
        return samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)

    wanted = contour(reference)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(contour(pcm), len(wanted)), len(wanted))
    windows, wanted = windows - windows.mean(axis=1, keepdims=True), wanted - wanted.mean()
    return float(np.max(windows @ wanted / (np.linalg.norm(windows, axis=1) * np.linalg.norm(wanted) + 1e-9)))


def apology_sound(simulator, rate):
    return simulator.engine_for(SCRIPTED).parts.voice.apology(rate)


def user_texts(request):
    return [message["content"] for message in request if message["role"] == "user"]


def last_asked(call):
    return user_texts(call.model_requests[-1])[-1]


async def take_turn(session, *messages, on_text=None, continues=False, commit=True):
    """The turn's report. Unless it is committed, the next turn may continue it."""
    messages = [TextMessage(each) if isinstance(each, str) else each for each in messages]
    if session.channel != "voice":
        return await session.take(messages, on_text)
    turn = session.begin(messages, Input(), continues=continues)
    await session.answer(turn, on_text)
    if turn.outcome == "answered":
        turn.exchange.add_heard(turn.reply)
    if commit:
        turn.commit()
    return turn.report()


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result


def ringfence(*arguments, cwd=None, **environment):
    command = [RINGFENCE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, cwd=cwd, timeout=120)


def vosk_processes(process):
    """The Vosk host, then the processes that it has forked."""
    for each in process.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "vosk/host_main" in " ".join(each.cmdline()):
                return [each, *each.children()]
    return []


def holdings(server):
    """Processes and descriptors, less those of the store's and Vosk's pools, which fill as they are used."""
    process = server.process
    descriptors = process.num_fds() - sum(".db" in each.path for each in process.open_files())
    family = process.children(recursive=True)
    decoders = set(vosk_processes(process)[1:])
    return len(set(family) - decoders), descriptors - len(decoders)


def free_port():
    """Free for both TCP and UDP, and below the range from which the system hands ports out."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000, 2)
        with contextlib.suppress(OSError), socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            for each in (tcp, udp):
                each.bind(("127.0.0.1", port))
            return port


def system_program(*names):
    if found := next(filter(None, map(shutil.which, [*names, f"/usr/sbin/{names[0]}"])), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


class Server:
    """`ringfence serve` on a free loopback port."""

    def __init__(self, folder, *arguments, agent=SCRIPTED, prepare=None, **environment):
        self.log_file = folder / "server.log"
        agents = [agent] if isinstance(agent, str) else agent
        command = [RINGFENCE, *(["serve", *agents] if agents else ["demo"]), "--port", "0", *arguments]
        # Other tests keep this machine busy, for which a server would turn calls away and ask callers to hold.
        environment = os.environ | {"RINGFENCE_MAX_CALLS": "200", "HOLDING_AFTER": "20"} | environment
        with self.log_file.open("w") as log:
            self.process = psutil.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=environment, preexec_fn=prepare
            )
        self.banner = os.read(self.process.stdout.fileno(), 1 << 16).decode()
        assert re.match("Ringfence is serving", self.banner), self.log
        self.ports = {name: int(port) for name, port in re.findall(r"(\w+): +\S+ port (\d+)", self.banner)}
        listening = {each.laddr.port for each in self.process.net_connections("tcp") if each.status == "LISTEN"}
        (self.port,) = listening - set(self.ports.values())
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_file.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(20)
        finally:
            if self.process.poll() is None:
                self.process.kill()
            self.process.stdout.close()
