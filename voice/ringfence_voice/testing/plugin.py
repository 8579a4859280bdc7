"""The pytest plugin. Pytest loads it in every project, so it imports nothing until a test dials."""

import re
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ringfence.store import Store

    from ..call.settings import SpeechSettings
    from .simulated_call import AsyncSimulatedCall, SimulatedCall
    from .simulator import Simulator

_PLACED = pytest.StashKey[tuple[list["SimulatedCall"], pytest.TempPathFactory]]()


@pytest.fixture(scope="session")
def ringfence_speech() -> "SpeechSettings":
    """Which speech engines test calls use: by default, what the RINGFENCE_ variables say. Override it to choose."""
    from ..call.settings import SpeechSettings

    return SpeechSettings.read({})


@pytest.fixture(scope="session")
def ringfence_simulator(ringfence_speech: "SpeechSettings") -> Iterator["Simulator"]:
    """The warm engines behind `dial`."""
    from .simulator import Simulator

    with Simulator(ringfence_speech) as simulator:
        yield simulator


@pytest.fixture
def ringfence_store() -> Iterator["Store"]:
    """An empty store for this test alone, shared by its calls. The test itself can use `Data` and `User` on it."""
    from ringfence.api.scope import Scope, inside
    from ringfence.store import Store

    with closing(Store(None, "sandbox")) as store, inside(Scope(store.ask)):
        yield store


@pytest.fixture
def dial(
    ringfence_simulator: "Simulator",
    ringfence_store: "Store",
    request: pytest.FixtureRequest,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[..., "SimulatedCall"]]:
    """`dial("app.py:agent")` places a call to a Ringfence agent."""
    calls: list[SimulatedCall] = []
    request.node.stash[_PLACED] = (calls, tmp_path_factory)

    def place(agent: Any, **options: Any) -> "SimulatedCall":
        calls.append(ringfence_simulator.dial(agent, store=ringfence_store, **options))
        return calls[-1]

    yield place
    for call in calls:
        call.hang_up()


@pytest.fixture
def async_dial(dial: Callable[..., "SimulatedCall"]) -> Callable[..., Awaitable["AsyncSimulatedCall"]]:
    """`dial`, for awaiting."""
    import asyncio

    from .simulated_call import AsyncSimulatedCall

    async def place(agent: Any, **options: Any) -> AsyncSimulatedCall:
        return AsyncSimulatedCall(await asyncio.to_thread(dial, agent, **options))

    return place


@pytest.fixture
def replay_call(dial: Callable[..., "SimulatedCall"]) -> Callable[..., list[str]]:
    """`replay_call("app.py:agent", "calls/x.wav")` plays a recorded call again, and lists what differs."""
    from functools import partial

    from .replay import replay

    return partial(replay, dial)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when == "call" and _PLACED in item.stash:
        from ..audio.stereo import write_stereo
        from .timeline import timeline

        calls, folders = item.stash[_PLACED]
        folder = folders.mktemp(re.sub(r"\W", "_", item.name)[:40])
        for number, call in enumerate(calls, 1):
            path = folder / f"call-{number}.wav"
            with path.open("wb") as file:
                write_stereo(file, [(bytes(call.caller_audio), bytes(call.agent_audio))], call.rate)
            report.sections.append((f"Ringfence call {number}", f"{timeline(call.events)}\naudio: {path}"))
    return report
