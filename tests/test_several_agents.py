"""Several agents on one server: which of them a call or a request reaches."""

import re
from types import SimpleNamespace
from unittest.mock import Mock

import aiohttp
import pytest

import carrier
from browser_peer import browse
from carrier import CREDENTIALS
from phones import SipPhone
from ringfence import Agent, RingfenceError
from ringfence_voice import SpeechSettings
from ringfence_voice.call.speech_engines import shared_engines
from ringfence_voice.server.plan import Plan, entries_of, entry_in
from sip_peer import sip_phone
from support import ROOT, Server, ringfence, until, vosk_processes

AGENTS = f"{ROOT}/tests/agents/departments.py"
KEY = "k" * 20


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    others = (f"+15550002={AGENTS}:pharmacy", f"/drugs={AGENTS}:pharmacy", f"204={AGENTS}:pharmacy")
    with Server(
        folder := tmp_path_factory.mktemp("shared"),
        "--sip-port",
        "0",
        agent=[f"+15550001={AGENTS}:clinic", *others],
        RINGFENCE_API_KEY=KEY,
        LEDGER=str(folder / "ledger"),
        **CREDENTIALS,
    ) as server:
        yield server


@pytest.fixture
async def http(shared):
    async with aiohttp.ClientSession(shared.url, headers={"Authorization": f"Bearer {KEY}"}) as session:
        yield session


async def who_heard(server, keys):
    ledger = server.log_file.with_name("ledger")
    return (await until(lambda: ledger.exists() and re.search(rf"The (\w+) heard {keys}\.", ledger.read_text())))[1]


def test_the_banner_lists_each_agent_and_they_share_one_recognizer(shared):
    assert f"{shared.url}/agents/clinic/" in shared.banner
    assert "+15550002, tel:204" in shared.banner
    hosts = [each for each in shared.process.children() if "vosk/host_main" in " ".join(each.cmdline())]
    assert hosts == vosk_processes(shared.process)[:1] != []


@pytest.mark.parametrize(
    ("path", "called", "agent", "keys"),
    [
        ("", "+15550001", "clinic", "1"),
        ("", "+15550002", "pharmacy", "2"),
        ("", "15550002", "pharmacy", "3"),
        ("", "+15550999", "clinic", "4"),
        ("/drugs", "+15550001", "pharmacy", "5"),
    ],
)
async def test_a_carriers_call_reaches_the_agent_at_its_path_or_with_its_number(shared, path, called, agent, keys):
    async with carrier.phone(SimpleNamespace(url=shared.url + path), To=called) as stream:
        await stream.press(f"{keys}#")
        assert await who_heard(shared, keys) == agent
    assert called != "+15550999" or "no agent has the number +15550999, so 'clinic' answers" in shared.log


async def test_a_sip_call_reaches_the_agent_with_its_extension(shared):
    async with sip_phone(shared.ports["SIP"]) as peer:
        peer.target = peer.target.replace("+15550199", "204")
        assert (await peer.call()).code == 200
        async with SipPhone(peer).running() as phone:
            await phone.press("8#")
            assert await who_heard(shared, "8") == "pharmacy"


async def test_each_path_has_its_agents_page_text_and_guards(http):
    for path, agent in {"": "clinic", "/agents/clinic": "clinic", "/drugs": "pharmacy"}.items():
        assert (await (await http.get(f"{path}/webrtc/config")).json())["name"] == agent
        assert [(await http.get(f"{path}{page}")).status for page in ("/", "/static/page.js")] == [200, 200]
        for route in ("generate", "stream"):
            answer = await (await http.post(f"{path}/chat/{route}", json={"message": "opioids"})).text()
            assert ("Not here." if agent == "pharmacy" else "The clinic heard opioids.") in answer
    assert (await http.get("/drugs")).url.path == "/drugs/"
    assert (await http.get("/drugstore/")).status == 404


async def test_a_call_token_is_good_for_one_agent(shared, http):
    token = (await (await http.post("/drugs/webrtc/tokens", json={})).json())["token"]
    assert (await http.get("/webrtc/config", headers={"Authorization": f"Bearer {token}"})).status == 401
    async with browse(f"{shared.url}/drugs", token) as client:
        assert (await until(lambda: client.of_type("said")))[0]["text"] == "Pharmacy here."
        assert client.location.startswith("/drugs/webrtc/")


def test_the_speech_settings_of_one_language_are_not_given_to_another(tmp_path):
    runtimes = [
        Mock(agent=Agent(model=str, language=language), **{"rollout.chain.listen_for": []})
        for language in (None, "es", "en-GB")
    ]
    with shared_engines(runtimes, SpeechSettings(stt_model=tmp_path, voice="en-us")) as engines:
        english, spanish, british = engines.values()
    assert english is british
    assert [(each.settings.stt_model, each.settings.voice) for each in (english, spanish)] == [
        (tmp_path, "en-us"),
        (None, ""),
    ]


def test_the_agent_at_the_root_comes_first_and_keys_take_their_usual_form():
    plan = Plan(entries_of({"+1 555 0001": "a.py", "/b/": "b.py", "/": "c.py"}), {})
    assert plan.entries == [("", "c.py"), ("+15550001", "a.py"), ("/b", "b.py")]
    assert [entry_in("/b=b.py:agent"), entry_in("b.py")] == [("/b", "b.py:agent"), ("", "b.py")]


@pytest.mark.parametrize(
    ("agents", "problem"),
    [
        ({}, "no agent to serve"),
        ({"billing": "a.py"}, "not 'billing'"),
        ({"/a b": "a.py"}, "not '/a b'"),
        ({"/a/../b": "a.py"}, "a path such as"),
        ({"/a": ""}, "No agent is named for /a"),
        ({"+15550001": "a.py", "15550001": "b.py"}, "given twice"),
        ({15550001: "a.py"}, "must be a string"),
        (print, "not a builtin_function"),
    ],
)
def test_wrong_keys_and_agents_are_refused(agents, problem):
    with pytest.raises((RingfenceError, TypeError), match=problem):
        Plan(entries_of(agents), {})


@pytest.mark.peers
@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ("one/a.py", "one/b.py", "Two agents are named 'one'"),
        ("one/a.py", "two/a.py", "each have a module named 'shared'"),
        ("one/a.py", "/chat=one/a.py", "cannot be at /chat"),
    ],
)
def test_agents_that_would_be_confused_are_refused(tmp_path, first, second, problem):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "shared.py").touch()
        for file in ("a.py", "b.py"):
            source = f"import shared, ringfence\nagent = ringfence.Agent(name={folder!r}, model=str)"
            (tmp_path / folder / file).write_text(source)
    result = ringfence("serve", first, second, "--port", "0", cwd=tmp_path)
    assert (result.returncode, problem in result.stderr, "Traceback" in result.stderr) == (1, True, False), result
