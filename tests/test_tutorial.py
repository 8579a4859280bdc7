"""Follows docs/tutorial.md as a reader would, with stand-ins for the LLM and for Twilio."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from carrier import TOKEN, Call, Twilio, post
from support import ROOT, Server, ringfence, until

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)


def blocks(language):
    return [text for each, text in BLOCKS if each == language]


def commands(block):
    """Each command, with the lines that the tutorial shows of its output."""
    for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = part.splitlines()
        yield shlex.split(command), shown


def check_output(output, shown):
    assert [line for line in shown if line not in output] == [], output


def run(block):
    for (program, *arguments), shown in commands(block):
        if program == "cd":
            os.chdir(*arguments)
            continue
        command = [Path(sys.executable).with_name(program), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        check_output(done.stdout, shown)


def use_an_llm(url):
    (line,), source = blocks("py"), Path("app.py").read_text()
    source = re.sub(r"def model.*\n.*\n", re.sub(r'http://[^"]+', url, line), source)
    Path("app.py").write_text(source.replace("import Agent,", "import Agent, OpenAIModel,"))


async def ask_for_a_refund_by_phone(server, webhook):
    async with aiohttp.ClientSession() as http:
        call = Call(http, Twilio())
        xml = await post(http, f"{server.url}/twilio/voice", call.form, signed_url=webhook)
        stream = xml.find("Connect/Stream")
        stream.set("url", stream.get("url").replace("wss:", "ws:"))  # the proxy ends TLS
        async with call.connect(xml, node=server) as line:
            await until(lambda: line.marks, 120)
            await line.say("refund_no_number")
            await until(lambda: f"{call.id}: turn 1 blocked" in server.log, 120)


@pytest.mark.peers
async def test_each_step_does_what_the_tutorial_shows(tmp_path, monkeypatch, stand_in):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RINGFENCE_STORE")
    *_, serving, listing = blocks("console")
    for language, text in BLOCKS:
        if language == "python":
            Path(text.split()[1]).write_text(text)
        elif language == "console" and text not in (serving, listing):
            run(text)

    use_an_llm(stand_in.url)
    _, *arguments = shlex.split(blocks("sh")[-1])
    assert (ringfence(*arguments).returncode, "opening hours" in str(stand_in.requests)) == (0, True)

    (settings,), ((_, banner),) = blocks("ini"), commands(serving)
    with open(".env", "a") as file:
        file.write(settings.replace("replace-with-your-auth-token", TOKEN))
    with Server(tmp_path, agent="app.py:agent") as server:
        check_output(server.banner, banner)
        await ask_for_a_refund_by_phone(server, webhook=banner[0].split()[-1])
    run(listing)
