"""`serve` from a script, and `asgi` in somebody's application. The conformance suite also runs on a mounted one."""

import asyncio
import re
import signal
import subprocess
import sys

import aiohttp
import httpx2
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import carrier
from agents.departments import clinic
from browser_peer import browse
from carrier import CREDENTIALS
from carrier_api import ACCOUNTS, CarrierApi
from chromium import chromium
from host_app import HostApp, Script
from ringfence import RingfenceError
from ringfence.loading.importing import load_agent
from ringfence_voice import asgi, place_call, serve
from support import ROOT, ringfence, until

KEY = "k" * 20
OPERATOR = {"Authorization": f"Bearer {KEY}"}
AGENT = """
import logging, os
from ringfence import *
from ringfence_voice import serve

@preprocessor()
def guard(user, messages, channel):
    logging.warning("the guard ran")
    return Block("No.") if "refund" in text_of(messages) else Proceed()

def make():
    return Agent(model=lambda conversation: "Yes.", pre_processors=[guard])
"""


def chat(url, message, client=httpx2, **options):
    return client.post(f"{url}/chat/generate", json={"message": message}, **options).json()["text"]


@pytest.mark.parametrize(
    "ending",
    [
        "agent = make()\nserve(agent)",
        pytest.param("if __name__ == '__main__':\n    serve(make())", marks=pytest.mark.peers),
        pytest.param(f"agent = make()\nserve(agent, workers=2, api_key='{KEY}')", marks=pytest.mark.peers),
    ],
    ids=["no guard", "made in a function", "workers"],
)
def test_a_script_serves_and_then_goes_on(tmp_path, ending):
    with Script(tmp_path, f"{AGENT}\n{ending}\nopen('ran', 'a').write('after')") as script:
        replies = [chat(script.url, text, headers=OPERATOR, timeout=60) for text in ("hello", "refund")]
        assert replies == ["Yes.", "No."]
        script.logged("the guard ran")
        assert not any(KEY in " ".join(each.cmdline()) for each in script.process.children())
        script.process.send_signal(signal.SIGTERM)
        assert (script.process.wait(60), (tmp_path / "ran").read_text()) == (0, "after"), script.log


@pytest.mark.peers
@pytest.mark.parametrize(
    ("ending", "problem"),
    [
        ("serve(make(), workers=2)", "must be a variable at the top level"),
        ("if __name__ == '__main__':\n    serve(agent := make(), workers=2)", '"__main__":` is not imported'),
        ("from other import agent\nagent.pre_processors.append(guard)\nserve(agent)", "has other processors when"),
    ],
)
def test_a_script_whose_agent_workers_cannot_have_is_told_why(tmp_path, ending, problem):
    (tmp_path / "other.py").write_text("from ringfence import Agent\nagent = Agent(model=str)")
    (tmp_path / "app.py").write_text(f"{AGENT}\nos.environ['RINGFENCE_PORT'] = '0'\n{ending}")
    ran = subprocess.run([sys.executable, "app.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, problem in ran.stderr) == (1, True), ran.stderr


@pytest.mark.parametrize("reference", ["{}/unguarded.py:agent", "unguarded:agent"])
def test_importing_a_script_for_its_agent_stops_where_it_would_serve(tmp_path, fresh_imports, reference):
    (tmp_path / "unguarded.py").write_text(f"{AGENT}\nagent = make()\nserve(agent)\nraise SystemExit")
    agent = load_agent(reference.format(tmp_path), tmp_path)
    assert [each.name for each in agent.pre_processors] == ["guard"]
    assert load_agent(reference.format(tmp_path), tmp_path) is agent


def test_an_agent_that_only_a_script_makes_cannot_be_imported(tmp_path, fresh_imports):
    (tmp_path / "guarded.py").write_text(f"{AGENT}\nif __name__ == '__main__':\n    agent = make()")
    with pytest.raises(RingfenceError, match=r"under `if __name__ .* is not imported"):
        load_agent(f"{tmp_path}/guarded.py:agent")


@pytest.mark.parametrize(
    ("function", "settings", "problem"),
    [
        (serve, {"prot": 1}, "no setting `prot`. Did you mean `port`"),
        (serve, {"port": 70_000}, "port cannot be '70000'"),
        (serve, {"stt": object()}, r"Agent\(stt=...\)"),
        (asgi, {"port": 8000}, "up to the application"),
        (asgi, {"api_key": "short"}, "16 characters"),
        (asgi, {"public_url": "example.com"}, "must look like"),
    ],
)
def test_wrong_settings_are_refused_at_once(function, settings, problem):
    with pytest.raises((TypeError, RingfenceError), match=problem):
        function(clinic, **settings)


async def test_serve_inside_an_event_loop_points_to_asgi():
    with pytest.raises(RingfenceError, match=r"use asgi\(\)"):
        serve(clinic)


@pytest.mark.slow
def test_a_mounted_server_with_its_lifespan(caplog):
    voice = asgi(clinic, public_url="https://example.com", api_key=KEY, twilio_auth_token=carrier.TOKEN, max_calls=9)
    app = FastAPI(lifespan=voice.lifespan)
    app.mount("/a/voice", voice)
    with TestClient(app) as client:
        assert chat("/a/voice", "lawsuit", client, headers=OPERATOR) == "Not here."
        assert client.post("/a/voice/chat/generate", json={"message": "hi"}).status_code == 401
        assert "give asgi() a `webrtc_host`" in caplog.text
        assert client.get("/a/voice/record/calls", headers=OPERATOR).status_code == 200
        assert client.get("/a/voice").url.path == "/a/voice/"
        assert client.get("/a/voice/openapi.json", headers=OPERATOR).json()["servers"] == [{"url": "/a/voice"}]

        def ring(signed_for):
            headers = carrier.TWILIO.sign(signed_for, form := carrier.TWILIO.new_form())
            return client.post("/a/voice/twilio/voice?x=1", data=form, headers=headers)

        assert ring("https://example.com/twilio/voice?x=1").status_code == 403
        answer = ring("https://example.com/a/voice/twilio/voice?x=1").text
        assert 'url="wss://example.com/a/voice/twilio/stream' in answer
        with client.websocket_connect("/a/voice/twilio/stream") as socket:
            socket.send_text(" " * (1 << 20))
            assert socket.receive()["code"] == 1009


def test_a_mounted_server_that_cannot_start_says_why(caplog):
    voice = asgi("missing.py:agent")
    (app := FastAPI()).mount("/voice", voice)
    assert TestClient(app).get("/voice/healthz").status_code == 503
    assert "cannot start: There is no file missing.py" in caplog.text
    with pytest.raises(RingfenceError, match=r"no file missing\.py"), TestClient(FastAPI(lifespan=voice.lifespan)):
        pass


@pytest.mark.peers
def test_with_no_key_a_mounted_server_takes_only_this_machine_as_its_operator():
    voice = asgi(clinic, max_calls=9)
    with TestClient(voice, "http://localhost", client=("127.0.0.1", 1)) as local:
        assert chat("", "hi", local) == "The clinic heard hi."
        assert TestClient(voice, "http://localhost", client=("192.0.2.1", 1)).get("/metrics").status_code == 401


PLAIN_MOUNT = """
import time
from agents.departments import clinic, pharmacy
app.mount("/voice", asgi({"/": clinic, "/pharmacy": pharmacy}, drain_seconds=60))

@app.get("/block")
async def block():
    while not __import__("os").path.exists("go on"):
        time.sleep(0.05)
"""


@pytest.mark.peers
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_plain_mount_stops_cleanly(tmp_path, number):
    ledger, store = tmp_path / "ledger", str(tmp_path / "store.db")
    with HostApp(tmp_path, PLAIN_MOUNT, LEDGER=str(ledger), RINGFENCE_STORE=store, **CREDENTIALS) as host:
        host.visit("/voice")
        async with carrier.phone(host) as stream, aiohttp.ClientSession() as http:
            await stream.press("1#")
            await until(lambda: "turn 1 answered" in host.log)
            family = host.process.children(recursive=True)
            host.process.send_signal(number)
            if number == signal.SIGTERM:  # the call goes on
                await until(lambda: "stopping, once 1 call" in host.log)
                assert (await http.get(f"{host.url}/healthz")).status == 503
                await stream.press("2#")
                await until(lambda: "turn 2 answered" in host.log)
                await stream.socket.close()
            await until(lambda: host.process.poll() is not None, 60)
    assert ledger.read_text().splitlines()[-1] == ("caller hung up" if number == signal.SIGTERM else "server stopped")
    await until(lambda: not any(each.is_running() and each.status() != "zombie" for each in family))
    assert ("Finished server process" in host.log, re.findall("ERROR.*|Traceback", host.log)) == (True, [])
    steps = ringfence("logs", "--agent", f"{ROOT}/tests/agents/departments.py:clinic", "--store", store).stdout
    assert steps.count("clinic-guard") == (2 if number == signal.SIGTERM else 1)


@pytest.mark.peers
async def test_a_browsers_call_goes_on_while_the_application_blocks_its_loop(tmp_path):
    with HostApp(tmp_path, PLAIN_MOUNT) as host:
        host.visit("/voice")
        async with browse(f"{host.url}/pharmacy") as client, aiohttp.ClientSession() as http:
            blocked = asyncio.ensure_future(http.get(f"{host.origin}/block"))
            for turn in (1, 2):
                client.send(type="text", text="hello")
                await until(lambda turn=turn: len(client.of_type("reply")) == turn)
            assert (client.of_type("reply")[1]["reply"], blocked.done()) == ("The pharmacy heard hello.", False)
            (tmp_path / "go on").touch()
            await blocked


@pytest.mark.peers
def test_a_program_that_ends_without_a_signal_closes_the_server_first(tmp_path):
    (tmp_path / "app.py").write_text(f"""{AGENT}
from fastapi import FastAPI
from fastapi.testclient import TestClient
from ringfence_voice import asgi
agent, app = make(), FastAPI()
app.mount("/voice", asgi(agent, api_key="{KEY}", store="store.db"))
if __name__ == "__main__":
    for _ in range(2):
        print(TestClient(app).post("/voice/chat/generate", json={{"message": "hi"}}, headers={OPERATOR}).json()["text"])
""")
    ran = subprocess.run([sys.executable, "app.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout, "Traceback" in ran.stderr) == (0, "Yes.\nYes.\n", False), ran.stderr
    assert ringfence("logs", "--agent", "app.py", "--store", "store.db", cwd=tmp_path).stdout.count("guard") == 2


@pytest.mark.peers
def test_the_page_calls_an_agent_under_a_prefix(tmp_path):
    with HostApp(tmp_path, PLAIN_MOUNT) as host, chromium() as page:
        page.goto(f"{host.origin}/voice/pharmacy", timeout=90_000)
        page.get_by_role("button", name="Call", exact=True).click()
        expect(page.get_by_role("log")).to_contain_text("Pharmacy here.", timeout=60_000)
        page.get_by_label("Type a message").fill("hello")
        page.keyboard.press("Enter")
        expect(page.get_by_role("log")).to_contain_text("The pharmacy heard hello.", timeout=60_000)


def test_the_examples_in_the_guide_make_what_they_show(tmp_path, fresh_imports):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    for number, example in enumerate(examples):
        (file := tmp_path / f"example{number}.py").write_text(example)
        name = "pharmacy" if "pharmacy" in example else "agent"
        assert load_agent(f"{file}:{name}").name == name


@pytest.mark.peers
async def test_a_mounted_agent_calls_out_and_the_carrier_comes_back_to_its_path(tmp_path):
    with CarrierApi() as api:
        urls = dict(option.removeprefix("--").replace("-", "_", 2).split("=") for option in api.options)
        source = f"""
            from agents.departments import clinic, pharmacy
            app.mount("/voice", asgi({{"/": clinic, "+15550002": pharmacy}}, allow_dial=["+1555"], **{urls}))
        """
        with HostApp(tmp_path, source, LEDGER=str(tmp_path / "ledger"), **CREDENTIALS, **ACCOUNTS) as host:
            host.visit("/voice")
            await asyncio.to_thread(place_call, "+15550123", via="plivo", agent="pharmacy", server=host.url)
            asked = api.request_for("+15550123")
            assert (asked.caller, asked.answer_url.startswith(f"{host.url}/agents/pharmacy/")) == ("+15550002", True)
            async with aiohttp.ClientSession() as http:
                call = carrier.Call(http, carrier.PLIVO, To="+15550123", Direction="outbound")
                async with call.connect(await call.post(asked.answer_url)) as stream:
                    await stream.press("1#")
                    await until(lambda: "turn 1 answered" in host.log)
                assert (await http.get(f"{host.url}/console")).url.path == "/voice/console/"
    assert (tmp_path / "ledger").read_text().startswith("The pharmacy heard 1.")
