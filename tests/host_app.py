"""A user's own FastAPI application under uvicorn, or their own script, for tests of `asgi` and `serve`."""

import os
import re
import subprocess
import sys
import textwrap
import time

import httpx2
import psutil

from support import ROOT, Server

HEAD = """
import logging
from fastapi import FastAPI
from ringfence import *
from ringfence_voice import asgi
logging.basicConfig()
logging.getLogger("ringfence").setLevel("INFO")
app = FastAPI()
"""


class Program(Server):
    def __init__(self, folder, *arguments, **environment):
        self.log_file = folder / "server.log"
        ours = {"RINGFENCE_MAX_CALLS": "200", "HOLDING_AFTER": "20", "PYTHONPATH": str(ROOT / "tests")}
        with self.log_file.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, *arguments],
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | ours | environment,
                cwd=folder,
            )

    def logged(self, pattern):
        deadline = time.monotonic() + 90
        while not (found := re.search(pattern, self.log)):
            assert (time.monotonic() < deadline, self.process.poll()) == (True, None), self.log
            time.sleep(0.05)
        return found


class Script(Program):
    """`python app.py`, which serves on a free port."""

    def __init__(self, folder, source, **environment):
        (folder / "app.py").write_text(textwrap.dedent(source))
        super().__init__(folder, "app.py", RINGFENCE_PORT="0", **environment)
        self.banner = os.read(self.process.stdout.fileno(), 1 << 16).decode()
        found = re.match(r"Ringfence is serving .* Open (\S+)/", self.banner)
        assert found, self.log
        self.url = found[1]


class HostApp(Program):
    def __init__(self, folder, source, *options, **environment):
        (folder / "host.py").write_text(HEAD + textwrap.dedent(source))
        super().__init__(folder, "-m", "uvicorn", "host:app", "--port=0", "--no-access-log", *options, **environment)

    def __enter__(self):
        try:
            self.url = self.origin = self.logged(r"Uvicorn running on (\S+)")[1]
        except BaseException:
            self.__exit__()
            raise
        return self

    def visit(self, prefix):
        """The first request, which starts what is mounted there."""
        self.url = self.origin + prefix
        assert httpx2.get(f"{self.url}/healthz", timeout=90).status_code == 200, self.log
        self.ports = {name: int(port) for name, port in re.findall(r"(\w+): +\S+ port (\d+)", self.log)}
