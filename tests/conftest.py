import asyncio
import os
import sys
import textwrap
from contextlib import AsyncExitStack, aclosing

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from carrier import CREDENTIALS
from postgres import Postgres
from ringfence.runtime.runtime import Runtime
from ringfence_voice.common.downloads import cache_folder
from ringfence_voice.testing.simulator import Simulator
from stand_in_model import StandInModel
from support import Server
from vosk_model import vosk_model

pytest_plugins = ["pytester"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # Once, before xdist starts its workers, which inherit it.
    if not hasattr(config, "workerinput"):
        for name in [name for name in os.environ if name.startswith(("RINGFENCE_", "TWILIO_", "TELNYX_", "PLIVO_"))]:
            if name != "RINGFENCE_CACHE":
                del os.environ[name]
        os.environ["RINGFENCE_SECOND_STT"] = "off"  # or it would be downloaded
        os.environ.update(
            RINGFENCE_STT="vosk", RINGFENCE_STT_MODEL=str(vosk_model()), RINGFENCE_CACHE=str(cache_folder())
        )


@pytest.fixture(scope="session", autouse=True)
def store_outside_the_project(tmp_path_factory):
    os.environ["RINGFENCE_STORE"] = str(tmp_path_factory.mktemp("store") / "store.db")


@pytest.fixture
def write_agent(tmp_path):
    """Saves source code as an agent file, with the usual imports, and returns its name."""

    def write(source):
        path = tmp_path / "app.py"
        sys.modules.pop("ringfence_app_app", None)
        path.write_text("import asyncio, os, re, time\nfrom ringfence import *\n" + textwrap.dedent(source))
        return f"{path}:agent"

    return write


@pytest.fixture(scope="session")
def dictation_simulator(ringfence_speech):
    with Simulator(ringfence_speech.model_copy(update={"stt": "dictation:ears", "stt_model": None})) as simulator:
        yield simulator


@pytest.fixture
def dictate(dictation_simulator, ringfence_store, write_agent):
    """Like `dial`, from an agent's source code, on a line that hears `dictation.utterance` exactly."""
    calls = []

    def place(source, **options):
        calls.append(dictation_simulator.dial(write_agent(source), store=ringfence_store, **options))
        return calls[-1]

    yield place
    for call in calls:
        call.hang_up()


@pytest.fixture
async def open_runtime():
    async with AsyncExitStack() as stack:

        async def open_one(reference, store_url=None):
            runtime = await stack.enter_async_context(aclosing(Runtime.load(reference, store_url)))
            await runtime.start()
            return runtime

        yield open_one


@pytest.fixture
async def open_session(write_agent):
    """Opens sessions with no audio, and fails the test if closing them leaves a task behind."""
    runtimes = {}
    async with AsyncExitStack() as stack:

        async def open_one(source, channel="voice", party=None, store_url=None):
            if source not in runtimes:
                runtimes[source] = await stack.enter_async_context(
                    aclosing(Runtime.load(write_agent(source), store_url))
                )
                await runtimes[source].start()
            session = runtimes[source].session(channel, party)
            stack.push_async_callback(session.close)
            session.runtime = runtimes[source]
            return session

        yield open_one
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.fixture
def fresh_imports(tmp_path, monkeypatch):
    """Forgets the modules that the test imports from its folder."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__spec__")):
            del sys.modules[name]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    is_file = request.param == "sqlite"
    return str(tmp_path / "store.db") if is_file else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def stand_in():
    with StandInModel() as model:
        yield model


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), **CREDENTIALS) as running:
        yield running
