import asyncio

import psutil
import pytest

from ringfence import FileMessage, ImageMessage
from support import APOLOGY, take_turn, until, user_texts

RECORDING_MODEL = """
requests = []
def model(conversation):
    requests.append(conversation)
    return "the reply"
model.requests = requests
def pre(name, execute, **options): return PreProcessor(name=name, execute=execute, **options)
def post(name, execute, **options): return PostProcessor(name=name, execute=execute, **options)
"""
FAULTY = (
    RECORDING_MODEL
    + """
async def faulty(user, messages, channel):
    match messages[0].text.split()[0]:
        case "RAISE": raise ValueError(f"cannot parse {messages[0].text}")
        case "HANG": await asyncio.Event().wait()
        case "SLEEP": time.sleep(60)
        case "SPIN": re.match(r"(a+)+$", "a" * 64 + "!")
        case "SWALLOW":
            try: await asyncio.sleep(60)
            except asyncio.CancelledError: pass
        case "LATE": time.sleep(1.2)
        case "EXIT": os._exit(1)
        case "QUIT": raise SystemExit
        case "KILL": os.kill(os.getpid(), 9)
        case "NONE": return None
        case "ALLOW": return {"action": "allow"}
    return Proceed(metadata={"pid": os.getpid()})
agent = Agent(model=model, pre_processors=[
    pre("faulty", faulty, timeout=1), pre("after", lambda *_: Proceed(metadata={"after": 1}))])
"""
)
FAULTS = "RAISE HANG SLEEP SPIN SWALLOW LATE EXIT QUIT KILL NONE ALLOW".split()


def requests_of(session):
    return session.runtime.agent.model.requests


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_call_fails_closed(open_session, caplog, fault):
    session = await open_session(FAULTY)
    turn = await take_turn(session, f"{fault} hunter2 secret")
    assert (turn.reply, turn.metadata) == (APOLOGY, {"failedPreprocessor": "faulty", "failClosed": True})
    assert requests_of(session) == []
    await until(lambda: "preprocessor 'faulty' failed" in caplog.text)
    assert "Traceback" in caplog.text or fault == "KILL"
    assert "in faulty" in caplog.text or fault in ("KILL", "NONE", "ALLOW")
    assert "hunter2" not in caplog.text

    assert (await take_turn(session, "hello")).reply == "the reply"
    assert requests_of(session) == [[{"role": "user", "content": "hello"}]]


@pytest.mark.parametrize("fault", ["RAISE", "SPIN", "EXIT", "ALLOW"])
async def test_a_text_channel_logs_skips_and_goes_on(open_session, caplog, fault):
    turn = await take_turn(await open_session(FAULTY, "web"), fault)
    assert (turn.reply, turn.metadata) == ("the reply", {"after": 1})
    await until(lambda: "preprocessor 'faulty' failed" in caplog.text)


async def test_order_replacement_and_metadata(open_session):
    session = await open_session(
        RECORDING_MODEL
        + """
def add(mark):
    return lambda user, said, channel: Proceed([TextMessage(said[0].text + mark)], {"last": mark, mark: channel})
agent = Agent(model=model, pre_processors=[
    pre("c", add("c")), pre("d", add("d")), pre("a", add("a"), priority=0, async_=True),
    pre("b", add("b"), priority=99),
    pre("e", lambda *_: {"action": "proceed", "metadata": {"failClosed": True, "n": float("nan")}}, priority=101),
])
"""
    )
    turn = await take_turn(session, ">")
    assert user_texts(requests_of(session)[0]) == [">abcd"]
    assert turn.metadata == {"last": "d", "n": None} | dict.fromkeys("abcd", "voice")


@pytest.mark.parametrize("response", ["No.", ""])
async def test_a_block_ends_the_turn_and_leaves_no_trace(open_session, response):
    session = await open_session(
        RECORDING_MODEL
        + f"""
agent = Agent(model=model, post_processors=[post("p", lambda *_: Rewrite("rewritten"))], pre_processors=[
    pre("gate", lambda u, m, c: Block({response!r}, {{"why": 1}}) if m[0].text == "bad" else Proceed()),
    pre("later", lambda *_: Proceed(metadata={{"later": 1}})),
])
"""
    )
    turn = await take_turn(session, "bad")
    assert (turn.outcome, turn.reply, turn.blocked_by, turn.metadata) == ("blocked", response, "gate", {"why": 1})
    await take_turn(session, "good")
    assert requests_of(session) == [[{"role": "user", "content": "good"}]]


async def test_messages_replaced_with_none_do_not_reach_the_model(open_session):
    session = await open_session(
        RECORDING_MODEL + "agent = Agent(model=model, pre_processors=[pre('a', lambda *_: Proceed([]))])"
    )
    assert (await take_turn(session, "secret")).outcome == "blocked"
    assert requests_of(session) == []


async def test_images_and_files(open_session):
    source = """
agent = Agent(model=model,
    pre_processors=[pre("a", lambda u, m, c: Proceed(metadata={"types": [each.type for each in m]}))],
    post_processors=[post("b", lambda u, m, r, c: Rewrite(m if isinstance(m, str) else m[1].media_type))])
"""
    session = await open_session(RECORDING_MODEL + source, "web")
    turn = await take_turn(session, "look", ImageMessage("aGk=", "image/png"), FileMessage("aGk=", "application/pdf"))
    assert (turn.metadata["types"], turn.reply) == (["text", "image", "file"], "image/png")
    assert requests_of(session)[0][0]["content"][1]["image_url"] == {"url": "data:image/png;base64,aGk="}
    assert (await take_turn(session, "plain")).reply == "plain"


async def test_postprocessors(open_session, caplog):
    source = """
agent = Agent(model=model, post_processors=[
    post("footer", lambda u, m, r, c: {"modifiedResponse": r + "!"}),
    post("upper", lambda u, m, r, c: Rewrite(r.upper()), priority=10),
    post("empty", lambda *_: Rewrite(""), priority=20),
    post("broken", lambda *_: 1 / 0, priority=30),
    post("redactor", lambda u, m, r, c: None if m == "fail" else Rewrite(r), required=True),
])
"""
    session, streamed = await open_session(RECORDING_MODEL + source), []
    assert (await take_turn(session, "hi", on_text=streamed.append)).reply == "THE REPLY!"
    assert "postprocessor 'broken' failed" in caplog.text
    turn = await take_turn(session, "fail", on_text=streamed.append)
    assert (turn.reply, turn.metadata) == (APOLOGY, {"failedPostprocessor": "redactor", "failClosed": True})
    assert streamed == []


async def test_deadlines(open_session):
    agent = (await open_session(FAULTY)).runtime.agent
    own, default = agent.pre_processors
    assert [agent.deadline("voice", own.timeout), agent.deadline("voice", default.timeout), agent.deadline("web")] == [
        1,
        5,
        180,
    ]


async def test_killing_one_calls_guard_spares_anothers(open_session):
    first, second = await open_session(FAULTY), await open_session(FAULTY)
    pid = (await take_turn(second, "hello")).metadata["pid"]
    victim = (await take_turn(first, "hello")).metadata["pid"]
    spun, fine = await asyncio.gather(take_turn(first, "SPIN"), take_turn(second, "hello"))
    assert (spun.outcome, fine.metadata["pid"]) == ("failed", pid)
    await until(lambda: not psutil.pid_exists(victim))


async def test_fifty_waiting_guards_run_at_once_in_light_processes(open_session, tmp_path):
    # Each guard waits until all fifty have begun, so any queueing would be a deadlock.
    source = f"""
async def meet(user, messages, channel):
    open("{tmp_path}/%d.here" % os.getpid(), "w").close()
    while sum(name.endswith(".here") for name in os.listdir("{tmp_path}")) < 50:
        await asyncio.sleep(0.05)
    return Proceed(metadata={{"pid": os.getpid()}})
agent = Agent(model=lambda _: "ok", timeout=30, pre_processors=[PreProcessor(name="meet", execute=meet)])
"""
    sessions = [await open_session(source) for _ in range(50)]
    turns = await asyncio.gather(*(take_turn(session, "hi") for session in sessions))
    assert max(psutil.Process(turn.metadata["pid"]).memory_full_info().uss for turn in turns) < 10e6


async def test_a_dead_fork_server_is_replaced_and_an_agent_that_no_longer_loads_fails_closed(open_session, tmp_path):
    session = await open_session(FAULTY.replace("timeout=1", "timeout=20"))

    async def kill_all():
        worker = psutil.Process((await take_turn(session, "hello")).metadata["pid"])
        fork_server = worker.parent()
        fork_server.kill()
        await until(lambda: fork_server.status() == psutil.STATUS_ZOMBIE)
        worker.kill()
        await asyncio.sleep(0.1)

    await kill_all()
    await kill_all()
    (tmp_path / "app.py").write_text("syntax error!")
    assert (await take_turn(session, "hello")).metadata == {"failedPreprocessor": "faulty", "failClosed": True}


async def test_a_continuation_is_never_joined_to_failed_text(open_session):
    session = await open_session(FAULTY)
    await take_turn(session, "RAISE secret", commit=False)
    assert (await take_turn(session, "more", continues=True)).reply == APOLOGY

    hanging = asyncio.create_task(take_turn(session, "HANG secret"))
    await asyncio.sleep(0.1)
    hanging.cancel()
    assert (await take_turn(session, "the rest", continues=True)).reply == APOLOGY
    assert requests_of(session) == []


async def test_a_continuation_is_joined_to_what_a_guard_left_of_the_first_part(open_session):
    source = "from ringfence.guards import *\nagent = Agent(model=model, pre_processors=[redact_card_numbers()])"
    session = await open_session(RECORDING_MODEL + source)
    await take_turn(session, "card 4539148803436467", commit=False)
    await take_turn(session, "12", continues=True)
    assert user_texts(requests_of(session)[-1]) == ["card [card number] 12"]


async def test_background_work_outlives_the_call_for_a_moment(open_session, tmp_path):
    source = f"""
async def later():
    await asyncio.sleep(0.2)
    open("{tmp_path}/sent", "w").close()
async def guard(user, messages, channel):
    guard.task = asyncio.create_task(later())
    return Proceed(metadata={{"pid": os.getpid()}})
agent = Agent(model=str, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""
    session = await open_session(source)
    pid = (await take_turn(session, "hi")).metadata["pid"]
    await session.close()
    await until(lambda: not psutil.pid_exists(pid))
    assert (tmp_path / "sent").exists()
