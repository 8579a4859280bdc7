"""A carrier that stops telling us how a call or a transfer is going."""

import asyncio
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.store import Store
from ringfence_voice.transports.carriers import placing, transfers
from ringfence_voice.transports.tickets import Tickets
from support import until

CARRIER = SimpleNamespace(url="https://a.example/acme", title="Acme", caller_id="", names_calls=False)


@pytest.fixture
async def context(tmp_path):
    with closing(Store(str(tmp_path / "store.db"), "agent")) as store:
        store.open()
        tasks = Tasks()
        yield Mock(tickets=lambda kind: Tickets(store, kind), tasks=tasks, report_unanswered=AsyncMock())
        await tasks.cancel()


@pytest.mark.parametrize(
    ("last_word", "outcome", "hung_up"),
    [("none", "failed", True), ("dialling", "connected", False), ("coming back", "failed", True)],
)
async def test_a_transfer_does_not_wait_for_ever(context, monkeypatch, last_word, outcome, hung_up):
    async def wait_for(self, token, seconds):
        await all_is_said.wait()
        return (await self.peek(token)).get(token)

    monkeypatch.setattr(Tickets, "wait_for", wait_for)
    all_is_said, ours = asyncio.Event(), transfers.Transfers(context, CARRIER)
    line = transfers.CarrierLine(Mock(), Party(), "CA1", ours)
    line.call = Mock(save=dict)
    making = asyncio.create_task(line.transfer("+15550123"))
    await until(lambda: line.stream.leave.called)
    (attempt,) = ours._waiting
    if last_word != "none":
        assert (await ours.leg_for("CA1", caller_is_there=True)).number == "+15550123"
    if last_word == "coming back":
        await ours.tell(attempt, last_word)
    all_is_said.set()
    assert (await making, line.call.hang_up.called) == (outcome, hung_up)
    await context.tasks.wait()
    assert (await ours.can_come_back(attempt), await ours.leg_for("CA1", caller_is_there=True)) == (False, None)


async def test_a_placed_call_gives_its_room_back_and_fails_in_the_end(context, monkeypatch):
    monkeypatch.setattr(Tickets, "wait_until_gone", AsyncMock(return_value=False))
    monkeypatch.setattr(placing, "PLACED_WITHIN_S", 5 + placing.SET_UP_S)
    carrier = SimpleNamespace(**vars(CARRIER), request_call=AsyncMock(return_value=None))
    party = Party(caller="+15550100", called="+15550123", outbound=True)
    assert await placing.Placing(context, carrier).dial(party, 5) == party.call_id
    await context.tasks.wait()
    reported, why, _ = context.report_unanswered.call_args.args
    assert (reported, why.outcome, "--public-url" in str(why)) == (party, "failed", True)
    assert context.reserve_slot.return_value.release.called
