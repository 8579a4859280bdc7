"""A PostgreSQL server of the tests' own, on loopback."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import psycopg

from support import free_port, system_program


class Postgres:
    def __init__(self):
        self.programs = Path(system_program("initdb", *glob.glob("/usr/lib/postgresql/*/bin/initdb"))).parent
        self.folder, self.port = tempfile.mkdtemp(prefix="ringfence-postgres-"), free_port()
        self.as_user = {"cwd": self.folder} | ({"user": "nobody"} if os.getuid() == 0 else {})  # it refuses root
        shutil.chown(self.folder, self.as_user.get("user", os.getuid()))
        command = [self.programs / "initdb", "-D", self.folder, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, **self.as_user)
        self.start()

    def start(self):
        options = ["-D", self.folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *options], stderr=subprocess.DEVNULL, **self.as_user
        )
        for _ in range(600):
            try:
                return psycopg.connect(self.url("postgres")).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise TimeoutError("PostgreSQL did not start")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(30)

    def url(self, name):
        return f"postgresql://test:hunter2@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
