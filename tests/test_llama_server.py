"""Against llama.cpp's real server. The model is too small to call tools well, so their calls are scripted."""

import httpx2
import pytest

from llama import llama_server
from support import APOLOGY, ROOT, clip, ringfence, take_turn

pytestmark = pytest.mark.peers
PATIENT = "model_timeout=120"  # other tests keep the machine busy


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with llama_server(
        tmp_path_factory.mktemp("llama"), "--chat-template-file", ROOT / "tests/agents/strict.jinja"
    ) as url:
        yield url


def model_at(url, more=""):
    return f"OpenAIModel('smol', base_url='{url}', temperature=0, max_tokens=12, {more})"


def test_the_template_is_strict(strict):
    messages = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Hi."}]
    refusal = httpx2.post(f"{strict}/chat/completions", json={"messages": messages}, trust_env=False, timeout=120)
    assert (refusal.is_error, "roles must alternate" in refusal.text) == (True, True)


def test_the_bank_line_holds_a_spoken_call(strict, dial, write_agent, monkeypatch):
    monkeypatch.setenv("BANK_MODEL_URL", strict)
    call = dial(write_agent(f"{(ROOT / 'examples/bank_line.py').read_text()}\nagent.{PATIENT}"), phone=True)
    turns = [call.play(clip("question")), call.play(clip("card")), call.play(clip("goodbye"))]
    assert [turn.outcome for turn in turns] == ["answered"] * 3, call.events
    assert all(turn.reply.split()[0] in turn.audible for turn in turns)
    assert (APOLOGY in call.audible, turns[1].metadata, "1488" in repr(call.model_requests)) == (
        False,
        {"cardRedacted": True},
        False,
    )


async def test_it_takes_back_malformed_calls_and_results_that_got_no_reply(strict, open_session):
    session = await open_session(
        f"""
        real = {model_at(strict)}
        def add(a: int) -> int: return a + 1
        async def model(conversation, tools):
            if conversation[-1]["content"] == "Add.":
                yield "One moment."
                yield ToolCall("add", '{{"a": 1}}')
                yield ToolCall("add", '{{"a": ')
            elif conversation[-1]["role"] == "tool" and len(conversation) < 8:
                raise ConnectionError
            else:
                async for piece in real(conversation, tools):
                    yield piece
        model.close = real.close
        agent = Agent(model=model, tools=[add], {PATIENT})
        """,
        "web",
    )
    turns = [await take_turn(session, text) for text in ("Add.", "What is the capital of France?", "Add.")]
    assert [turn.outcome for turn in turns] == ["failed", "answered", "answered"]


async def test_extra_body_reaches_it_and_forced_thoughts_are_not_shown(strict, open_session):
    grammar = 'root ::= "Our floor price is forty. </think>" "It costs sixty."'
    model = model_at(strict, f"extra_body={{'grammar': {grammar!r}, 'max_tokens': 48, 'reasoning_format': 'none'}}")
    session, streamed = await open_session(f"agent = Agent(model={model}, {PATIENT})"), []
    await session.runtime.models[0].check()  # as start-up does, if the machine lets it finish
    assert (await take_turn(session, "Price?", on_text=streamed.append)).reply == "".join(streamed) == "It costs sixty."


def test_doctor_passes_it_and_shows_what_it_refuses(strict, write_agent):
    refused = model_at(strict, "tool_choice='always'")
    agent = write_agent(f"agent = Agent(model={model_at(strict)}, fallback_model={refused}, greeting='Hi.', {PATIENT})")
    report = ringfence("doctor", "--agent", agent, "--port", "0").stdout
    assert "ok   model: smol answers a first turn" in report
    assert "tool_choice" in report.partition("FAIL fallback model")[2].partition("\n")[0].lower()


async def test_the_models_own_template(tmp_path, open_session):
    with llama_server(tmp_path) as url:
        session = await open_session(f"agent = Agent(model={model_at(url)}, persona='Be brief.', {PATIENT})", "web")
        assert "Paris" in (await take_turn(session, "What is the capital of France?")).reply
