import asyncio
import json
import subprocess
import sys

import aiohttp
import pytest

from ringfence import Agent, Block, ImageMessage, PreProcessor, Reply, User
from ringfence.runtime.text import stream, text_messages
from ringfence.turns import session
from support import APOLOGY, Server

KEY = "a-key-of-sixteen-characters"
AGENT = """
import asyncio, json, time
from ringfence import *

def guard(user, messages, channel):
    text = text_of(messages)
    if text == "crash": raise ValueError
    if text.startswith("block"): return Block(text[6:], {"why": 1})
    return Proceed(metadata={"seen": [user.id, channel, Lua.request.channel, *(each.type for each in messages)]})

def rewrite(user, message, response, channel):
    if message == "slow": time.sleep(1.5)
    if message == "broken": raise ValueError
    if isinstance(message, list): return Rewrite(" ".join(part.type for part in message))
    return Rewrite("New words." if message in ("change", "slow") else "")

async def model(conversation):
    last = conversation[-1]["content"]
    if last == "history":
        yield json.dumps([entry["content"] for entry in conversation])
        return
    yield "Old\\n"
    if last == "cut": raise ConnectionError
    yield "words."

agent = Agent(model=model, pre_processors=[PreProcessor(name="guard", execute=guard)],
              post_processors=[PostProcessor(name="rewrite", execute=rewrite, required=False)])
"""


@pytest.fixture(scope="module")
def chat_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "app.py").write_text(AGENT)
    with Server(folder, agent=f"{folder}/app.py", RINGFENCE_API_KEY=KEY) as running:
        yield running


@pytest.fixture
async def http(chat_server):
    async with aiohttp.ClientSession(chat_server.url, headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


async def generate(http, message, **more):
    async with http.post("/chat/generate", json={"message": message, **more}) as response:
        return await response.json()


async def events(http, message):
    async with http.post("/chat/stream", json={"message": message}) as response:
        assert response.content_type == "text/event-stream"
        found = [
            [line.partition(": ")[2] for line in each.split("\n")] for each in (await response.text()).split("\n\n")
        ]
    return [(name, json.loads(data)["text"]) for name, data in found[:-1]]


async def test_generate_blocks_and_fails_open(http):
    blocked = [await generate(http, text) for text in ("block No.", "block")]
    assert [(each["type"], each["text"], each["metadata"]) for each in blocked] == [
        ("preprocessor_blocked", "No.", {"why": 1}),
        ("preprocessor_blocked", "", {"why": 1}),
    ]
    assert [(await generate(http, text))["text"] for text in ("crash", "broken", "change", "cut")] == [
        "Old\nwords.",
        "Old\nwords.",
        "New words.",
        APOLOGY,
    ]


async def test_images_and_files_reach_both_kinds_of_processor(http):
    parts = [
        {"type": "text", "text": "look"},
        {"type": "image", "image": "A" * 3_000_000, "mediaType": "image/png"},
        {"type": "file", "data": "https://example.com/a.pdf", "mediaType": "application/pdf"},
    ]
    reply = await generate(http, parts, user_id="u1", channel="email")
    assert (reply["text"], reply["metadata"]["seen"]) == (
        "text image file",
        ["u1", "email", "email", "text", "image", "file"],
    )


async def test_a_stream_shows_the_models_words_and_then_replaces_them(http):
    old = [("text", "Old\n"), ("text", "words.")]
    assert await events(http, "same") == [*old, ("done", "Old\nwords.")]
    assert await events(http, "change") == [*old, ("replace", "New words."), ("done", "New words.")]
    assert await events(http, "cut") == [old[0], ("replace", APOLOGY), ("done", APOLOGY)]
    for message, shown in (("block No.", "No."), ("block", "User not eligible for agent response")):
        assert await events(http, message) == [("text", shown), ("done", shown)]


async def test_a_stream_waits_ten_seconds_for_the_chain_unless_a_postprocessor_is_required(open_session, monkeypatch):
    async def shown(source, text):
        return [
            (name, body["text"]) async for name, body in stream(await open_session(source, "web"), text_messages(text))
        ]

    assert session.STREAM_WAIT_S == 10
    monkeypatch.setattr(session, "STREAM_WAIT_S", 0.3)
    assert (await shown(AGENT, "slow"))[2:] == [("done", "Old\nwords.")]
    required = AGENT.replace("required=False", "required=True")
    assert await shown(required, "slow") == [("text", "New words."), ("done", "New words.")]
    assert await shown(required, "broken") == [("text", APOLOGY), ("done", APOLOGY)]


async def test_a_user_goes_on_from_their_own_thread(http):
    for text in ("change", "block", "crash", "cut"):
        await generate(http, text, user_id="u2")
    others = ({"user_id": "u2"}, {"user_id": "u2", "thread": "t"}, {"user_id": "u3"}, {}, {})
    seen = [json.loads((await generate(http, "history", **who))["text"]) for who in others]
    assert seen == [["change", "New words.", "history"], *[["history"]] * 4]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "JSON"),
        ("[" * 50_000, 400, "JSON"),
        ({"message": " "}, 400, "empty"),
        ({"message": "hi", "userId": "u"}, 400, "userId"),
        ({"message": "hi", "channel": "voice"}, 400, "for calls"),
        ({"message": "hi", "user_id": "\0"}, 400, "printable"),
        ({"message": [{"type": "image"}]}, 400, "image or file message"),
        ({"message": "x" * 100_001}, 413, "100,000 characters"),
    ],
    ids=range(8),
)
async def test_a_bad_request_is_refused(http, body, status, cause):
    for path in ("/chat/generate", "/chat/stream"):
        async with http.post(path, data=body if isinstance(body, str) else json.dumps(body)) as response:
            assert (response.status, cause in await response.text()) == (status, True)


async def test_the_endpoints_need_the_key_and_are_documented(http):
    token = (await (await http.post("/webrtc/tokens")).json())["token"]
    for method, path in (("POST", "/chat/generate"), ("POST", "/chat/stream"), ("GET", "/openapi.json")):
        assert (await http.request(method, path, headers={"Authorization": f"Bearer {token}"})).status == 401
    described = (await (await http.get("/openapi.json")).json())["paths"]["/chat/generate"]["post"]
    assert "user_id" in described["requestBody"]["content"]["application/json"]["schema"]["properties"]


async def test_invoke_needs_no_server_and_no_importable_name():
    def guard(user, messages, channel):
        if messages[0].type == "image":
            return Block("")
        return Block(f"{User.current().increment('n')} {channel}")

    agent = Agent(name="invoked", model=str, pre_processors=[PreProcessor(name="guard", execute=guard)])
    replies = await asyncio.gather(*(agent.invoke("hi", user_id="u", channel="sms") for _ in range(5)))
    assert sorted(reply.text for reply in replies) == [f"{n} sms" for n in range(1, 6)]
    ran = {"preprocessors": {"guard": None}, "postprocessors": {}}
    assert await agent.invoke([ImageMessage("AAAA", "image/png")]) == Reply("preprocessor_blocked", "", {}, ran)
    with pytest.raises(ValueError, match="for calls"):
        await agent.invoke("hi", channel="voice")


def test_invoke_from_a_script_with_a_new_loop_for_each_turn(tmp_path, monkeypatch):
    monkeypatch.delenv("RINGFENCE_STORE")
    ending = "\nfor text in ('change', 'history'): print(asyncio.run(agent.invoke(text, user_id='u')).text)"
    (tmp_path / "app.py").write_text(AGENT + ending)
    result = subprocess.run([sys.executable, tmp_path / "app.py"], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ('New words.\n["change", "New words.", "history"]\n', "")
    assert (tmp_path / ".ringfence/app.db").stat().st_mode & 0o777 == 0o600
