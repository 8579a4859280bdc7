"""The clinic line, as a user who has copied its folder would run it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from datetime import date, timedelta

import aiohttp
import pytest
import standardwebhooks
from aiohttp import web

from carrier import CREDENTIALS, TWILIO, Call
from carrier_api import ACCOUNTS, CarrierApi
from support import ROOT, Server, ringfence, until

pytestmark = pytest.mark.peers
PATIENT = "+14155550137"
# The diary is filled and read as by any script of the clinic's.
BOOK = f"diary.add(datetime.fromisoformat('{{}}T09:00'), surname='KELLY', born='1990-06-12', phone='{PATIENT}')"


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/clinic", tmp_path / "clinic"))
    monkeypatch.delenv("RINGFENCE_STORE")


def python(*arguments, **environment):
    command, environment = [sys.executable, *arguments], os.environ | environment
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_own_tests_pass(clinic):
    assert " passed" in (summary := python("-m", "pytest", "-q").splitlines()[-1])
    assert "skipped" not in summary


async def test_the_script_rings_a_patient_through_a_carrier_and_the_call_is_posted(clinic, tmp_path):
    async def receive(request):
        posts.append((await request.text(), dict(request.headers)))
        return web.Response(status=204)

    posts, runner = [], web.ServerRunner(web.Server(receive))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    hook = {"CLINIC_WEBHOOK_URL": f"http://127.0.0.1:{runner.addresses[0][1]}/calls"}
    twilio = {name: value for name, value in (CREDENTIALS | ACCOUNTS).items() if name.startswith("TWILIO")}
    days = [date.today() + timedelta(days) for days in (1, 2)]  # two, in case midnight passes meanwhile
    script = "from datetime import datetime\nimport diary, ringfence\nwith ringfence.open_store('clinic_line.py'): "
    python("-c", script + "; ".join(map(BOOK.format, days)))
    try:
        with CarrierApi() as api:
            options = (*api.options, "--allow-dial=+1415", "--caller-id=+15550199")
            with Server(tmp_path, *options, agent="clinic_line.py", **twilio, **hook) as server:
                reminding = asyncio.create_task(asyncio.to_thread(python, "reminders.py", CLINIC_SERVER=server.url))
                asked = await until(lambda: api.request_for(PATIENT), 120)
                async with aiohttp.ClientSession() as http:
                    call = Call(http, TWILIO, To=PATIENT, Direction="outbound-api", CallSid=asked.sid)
                    async with call.connect(await call.post(asked.answer_url, CallStatus="in-progress")) as stream:
                        await stream.press("06121990#")
                        assert (await reminding).endswith(": answered\n")
                        await until(lambda: f"{asked.sid}: turn" in server.log, 120)
                ((body, headers),) = await until(lambda: posts, 120)
    finally:
        await runner.cleanup()
    secret = ringfence("webhook-secret", "--agent", "clinic_line.py", **hook).stdout.strip()
    posted = standardwebhooks.Webhook(secret).verify(body, headers)["data"]
    assert (posted["direction"], posted["called"], posted["outcome"]) == ("outbound", PATIENT, "answered")
    # Without the state that the script sent, the turn would have failed, and its words would not be kept.
    assert [each["role"] for each in posted["transcript"]].count("user") == 1, json.dumps(posted)
