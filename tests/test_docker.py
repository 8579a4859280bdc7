"""The Docker files are linted, and their settings tried on a real server. Docker itself is not run."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from ringfence_voice.common.downloads import cache_folder
from support import ROOT, Server, free_port, ringfence, system_program

pytestmark = pytest.mark.peers
HADOLINT = Path(sys.executable).with_name("hadolint")
COMPOSE = cache_folder() / "tests/docker/bin/docker-compose"  # by .ci/run
DOCKERFILE = ROOT / "deploy/Dockerfile"


def run(program, *arguments):
    command = [system_program(str(program), program.name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": os.defpath}, timeout=120)


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE.read_text().replace("\\\n", ""), re.MULTILINE)


def test_the_dockerfile_is_clean_and_is_sent_all_that_it_copies():
    linted = run(HADOLINT, DOCKERFILE)
    assert (linted.returncode, linted.stdout) == (0, "")
    copied = {name for line in instructions("COPY") if "--from" not in line for name in line.split()[:-1]}
    assert copied == set(re.findall("^!(.*)", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def test_the_compose_file_needs_its_secrets_and_gives_a_healthy_server(tmp_path, postgres, monkeypatch):
    def configuration():
        return run(COMPOSE, "-f", ROOT / "deploy/compose.yaml", "--env-file", env, "config", "--format=json")

    ringfence("init", tmp_path)
    env = tmp_path / ".env"
    env.write_text(f"{env.read_text()}AGENT_FOLDER={tmp_path}\nPOSTGRES_PORT={postgres.port}\n")
    assert (configuration().returncode != 0, "openssl rand" in configuration().stderr) == (True, True)
    env.write_text(f"{env.read_text()}POSTGRES_PASSWORD=p@ss/word\nRINGFENCE_API_KEY={'k' * 24}\n")
    service = json.loads(configuration().stdout)["services"]["ringfence"]
    assert os.path.samefile(f"{service['build']['context']}/{service['build']['dockerfile']}", DOCKERFILE)

    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:  # as the image would
        connection.execute("CREATE USER ringfence")
        connection.execute("CREATE DATABASE ringfence OWNER ringfence")
    image = dict(each.split("=", 1) for each in shlex.split(instructions("ENV")[0]))
    here = {"PATH": os.environ["PATH"], "RINGFENCE_CACHE": str(cache_folder())}
    settings = image | service["environment"] | here
    assert settings["RINGFENCE_HOST"] == "127.0.0.1"
    monkeypatch.chdir(tmp_path)
    _, *check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD ")[2])

    def is_healthy(port):
        return subprocess.run([sys.executable, *check], env={"RINGFENCE_PORT": str(port)}, timeout=60).returncode == 0

    with Server(tmp_path, agent=settings["RINGFENCE_AGENT"], **settings) as server:
        assert (is_healthy(server.port), "postgresql://ringfence" in server.banner) == (True, True), server.banner
    assert not is_healthy(free_port())
