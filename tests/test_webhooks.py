import asyncio
import json
import time
from contextlib import aclosing
from dataclasses import dataclass
from datetime import date

import pytest
import standardwebhooks
from aiohttp import web

from ringfence import Agent, Webhook
from ringfence.api.party import Party
from ringfence.models.running import running_models
from ringfence.runtime import webhooks
from ringfence.runtime.runtime import Runtime
from ringfence.runtime.summary import Summarizer
from support import take_turn, until

SECRET = "whsec_c2lnbmluZyBrZXkgZm9yIHRlc3RzIG9ubHk="
SOURCE = """
import json
def guard(user, messages, channel):
    text = text_of(messages)
    if "crash" in text: raise ValueError(text)
    return Block(text) if "forbidden" in text else Proceed()
def book() -> str: return "booked"
def model(conversation, tools=()):
    if tools: return "Noted."
    if "JSON" in conversation[0]["content"]: return '```json\\n{"booked": "yes", "guests": "several"}\\n```'
    return f"{time.time()} {conversation[1]['content']}"
agent = Agent(model=model, tools=[book], pre_processors=[PreProcessor(name="guard", execute=guard)], webhook=%s)
"""


@pytest.fixture
async def receiver(monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_S", 0.02)
    monkeypatch.setattr(webhooks, "FIRST_RETRY_S", 0.02)

    async def receive(request):
        receive.posts.append((request.path, dict(request.headers), await request.text(), receive.status))
        return web.Response(status=receive.status, headers={"Location": "/elsewhere"})

    receive.posts, receive.status = [], 204
    await (runner := web.ServerRunner(web.Server(receive))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    receive.url = f"http://127.0.0.1:{runner.addresses[0][1]}/hook"
    yield receive
    await runner.cleanup()


async def hold_call(runtime, *texts):
    session = runtime.session("voice", Party("the-call", caller="+15550100"))
    await session.open()
    for text in texts:
        await take_turn(session, text)
    await session.close("caller hung up")


def posting(runtime):
    return next((each["webhook"] for each in runtime.store.open().call_reader.read("the-call")), None) or {}


async def test_a_call_is_posted_signed_across_a_503_and_a_restart(
    receiver, write_agent, open_runtime, store_url, monkeypatch
):
    monkeypatch.setenv("RINGFENCE_LOG_ERROR_MESSAGES", "true")
    options = f"secret={SECRET!r}, summary=True, fields=dict(booked=bool, guests=int)"
    reference, receiver.status = write_agent(SOURCE % f"Webhook({receiver.url!r}, {options})"), 503
    async with aclosing(Runtime.load(reference, store_url)) as first:
        await first.start()
        await hold_call(first, "book it", "forbidden marzipan", "crash nougat")
        await until(lambda: len(receiver.posts) > 1)
    receiver.status = 200
    second = await open_runtime(reference, store_url)
    await until(lambda: posting(second).get("delivered_at"), 60)

    assert len({(headers["webhook-id"], body) for _, headers, body, _ in receiver.posts}) == 1
    _, headers, body, status = receiver.posts[-1]
    event = standardwebhooks.Webhook(SECRET).verify(body, headers)
    call = event["data"]
    assert (status, event["type"], call["id"], call["reason"]) == (200, "call.ended", "the-call", "caller hung up")
    assert call["summary"].endswith(" Caller: book it\nAgent: Noted.")
    assert call["fields"] == {"booked": True, "guests": None}
    assert [word for word in ("marzipan", "nougat", "ValueError") if word in body] == ["ValueError"]
    assert second.store.open().call_reader.read("the-call")[0]["summary"] == call["summary"]


@pytest.mark.peers
async def test_several_servers_post_each_call_once_under_a_secret_that_they_share(
    receiver, write_agent, open_runtime, store_url
):
    reference = write_agent(SOURCE % repr(receiver.url))
    servers = [await open_runtime(reference, store_url) for _ in range(2)]
    for number in range(20):
        servers[0].record_unanswered(Party(str(number), outbound=True), "busy", time.time(), "sip")
    await until(lambda: len(receiver.posts) >= 20, 60)
    checker = standardwebhooks.Webhook(servers[1].store.open().outbox.secret())
    await asyncio.gather(*(server.aclose() for server in servers))
    calls = [checker.verify(body, headers)["data"] for _, headers, body, _ in receiver.posts]
    assert sorted((int(call["id"]), call["outcome"]) for call in calls) == [(n, "busy") for n in range(20)]


async def test_a_redirect_is_not_followed_and_a_post_is_given_up_in_the_end(
    receiver, write_agent, open_runtime, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(webhooks, "GIVE_UP_AFTER_S", 0)
    receiver.status = 307
    runtime = await open_runtime(write_agent(SOURCE % repr(f"{receiver.url}?token=hunter2")), str(tmp_path / "s.db"))
    await hold_call(runtime)
    await until(lambda: posting(runtime).get("error"))
    assert (posting(runtime)["due_at"], posting(runtime)["error"]) == (None, "the receiver answered 307")
    assert ([path for path, *_ in receiver.posts], "hunter2" in caplog.text) == (["/hook"], False)


async def test_a_model_that_fails_does_not_keep_the_call_from_being_posted(
    receiver, write_agent, open_runtime, tmp_path
):
    reference = write_agent(SOURCE % f"Webhook({receiver.url!r}, summary=True, model=lambda _: 1 / 0)")
    await hold_call(await open_runtime(reference, str(tmp_path / "store.db")), "book it")
    await until(lambda: receiver.posts)
    call = json.loads(receiver.posts[0][2])["data"]
    assert (call["summary"], len(call["transcript"])) == (None, 2)


async def test_fields_may_be_a_class():
    @dataclass
    class Booking:
        day: date

    agent = Agent(model=lambda _: 'Here: {"day": "2027-01-31"}.', webhook=Webhook("http://127.0.0.1", fields=Booking))
    summarizer = Summarizer(agent, agent.webhook, running_models(agent))
    assert await summarizer.analyze([{"role": "user", "content": "hi"}], "") == (
        {"fields": {"day": "2027-01-31"}},
        None,
    )


def test_a_test_call_is_never_posted(dictate, ringfence_store):
    call = dictate(SOURCE % "'http://127.0.0.1:9/hook'")
    call.type("hello")
    call.hang_up()
    ringfence_store.flush()
    tables = ringfence_store.open()
    assert (len(tables.call_reader.agents()), tables.outbox.claim(1)) == (1, None)


@pytest.mark.parametrize(
    "options",
    [
        {"url": "example.com/hook"},
        {"url": "http://[/"},
        {"secret": "not base64!"},
        {"secret": ""},
        {"summary": 1},
        {"fields": ["booked"]},
        {"fields": {"booked": "whether they booked"}},
        {"fields": int},
        {"model": "gpt"},
    ],
)
def test_a_wrong_argument_is_refused_by_name(options):
    with pytest.raises((TypeError, ValueError), match=f"`{next(iter(options))}`"):
        Webhook(**{"url": "https://example.com/hook"} | options)
