"""What real model servers demand of a request, and the odd things that they send."""

import json

from hypothesis import given
from hypothesis import strategies as st

from ringfence import ImageMessage, OpenAIModel, TextMessage, ToolCall
from ringfence.models.chat_format import alternating
from ringfence.turns.history import Exchange, History
from ringfence.turns.tool_messages import as_object, as_sent_to, tool_use
from stand_in_model import chunk, refusal_of, tool_call, words
from support import APOLOGY, take_turn

TOOL = "def add(a: int) -> int:\n    return a + 1\n"
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


def agent_at(server, options="", model_options=""):
    return (
        f"{TOOL}agent = Agent(model=OpenAIModel('m', base_url='{server.url}', {model_options}), tools=[add], {options})"
    )


@given(
    st.sampled_from(["", "Be brief."]),
    st.lists(st.sampled_from(["ask", "ask", "picture", "private", "hear", "tool", "signed", "withdrawn"]), max_size=25),
    st.sampled_from([40, 10_000]),
)
def test_every_history_alternates_and_starts_as_the_one_before_did(persona, events, max_chars):
    history, exchange, before = History(persona, max_chars), None, []
    for number, event in enumerate(events):
        if event == "hear":
            history.add_heard(f"reply {number}")
        elif event == "private":
            history.add(exchange := Exchange())
        elif event in ("ask", "picture", "withdrawn"):
            picture = [ImageMessage("aGk=", "image/png")] * (event == "picture")
            history.add(exchange := Exchange(asked=[TextMessage(f"words {number}"), *picture]))
            sent = alternating(as_sent_to("model", history.conversation()))
            assert refusal_of(sent) is None
            assert f"words {number}" in str(sent[-1]["content"])
            if max_chars > 40 and before:
                assert sent[: len(before) - 1] == before[:-1]
            before = sent
            if event == "withdrawn":
                history.remove(exchange)
                exchange, before = None, []
        elif exchange and exchange.asked:
            call = ToolCall("add", "{", call_fields=SIGNED if event == "signed" else {})
            exchange.answer += tool_use(call, 1, "model")
            assert refusal_of(alternating(as_sent_to("model", history.conversation()))) is None


def test_a_call_with_a_greeting_a_block_and_interruptions_is_never_refused(dictate, stand_in):
    guard = (
        "guard = PreProcessor(name='g', execute=lambda u, m, c: Block('No.') if 'rude' in text_of(m) else Proceed())\n"
    )
    call = dictate(guard + agent_at(stand_in, "greeting='Hello.', persona='Be brief.', pre_processors=[guard]"))
    stand_in.script = [
        words("A long reply, which nobody will hear."),
        [chunk(content="Wait. "), *tool_call("add", a=1)],
    ]
    call.type("one", wait=False)
    outcomes = [call.type(text).outcome for text in ("two", "rude", "three")]
    assert (outcomes, stand_in.requests[-1]["messages"][2]["content"]) == (
        ["answered", "blocked", "answered"],
        "Hello.",
    )
    assert "rude" not in repr(stand_in.requests)


async def test_the_sdks_options_are_options(stand_in):
    from openai import omit

    model = OpenAIModel(
        "m",
        base_url=stand_in.url,
        api_key="key",
        extra_body={"chat_template_kwargs": {"enable_thinking": False}, "top_p": 0.5},
        extra_headers={"X-Route": "a"},
        default_headers={"X-Team": "b"},
        extra_query={"api-version": "7"},
        timeout=30,
        max_retries=0,
        top_p=1,
        seed=omit,
    )
    conversation = [{"role": "user", "content": "hi"}]
    assert [piece async for piece in model(conversation)] == ["Fine."]
    fields = {"chat_template_kwargs": {"enable_thinking": False}, "top_p": 0.5}
    assert stand_in.requests == [{"model": "m", "messages": conversation, "stream": True, **fields}]
    headers = [stand_in.latest.headers[name] for name in ("X-Route", "X-Team", "Authorization")]
    assert (headers, stand_in.latest.path) == (["a", "b", "Bearer key"], "/v1/chat/completions?api-version=7")
    assert (model.connect().timeout, model.connect().max_retries) == (30, 0)
    await model.close()


async def test_a_malformed_tool_call_does_not_poison_later_turns(open_session, stand_in):
    session = await open_session(agent_at(stand_in))
    for name, arguments in [("add", '{"a": '), ("add", "[1]"), ("add", '{"a": NaN}'), ("", "{}"), ("add", '"\\ud83d"')]:
        call = {"index": 0, "id": "x", "function": {"name": name, "arguments": arguments}}
        stand_in.script = [[chunk("tool_calls", tool_calls=[call])]]
        assert (await take_turn(session, "go")).reply == "Fine."
        assert "error" in json.loads(stand_in.requests[-1]["messages"][-1]["content"])
    stand_in.script = [[chunk("tool_calls", tool_calls=[{"function": {"name": "add", "arguments": {"a": 2}}}])]]
    await take_turn(session, "go")
    assert stand_in.requests[-1]["messages"][-1]["content"] == "3"


@given(st.text('{}[]":,1aN\\ud8 ') | st.sampled_from(['{"a": Infinity}', '{"a": "\\ud83d"}', "[" * 5000]))
def test_arguments_go_back_as_a_strict_json_object(arguments):
    value = json.loads(as_object(arguments))
    assert json.dumps(value, allow_nan=False, ensure_ascii=False).encode().startswith(b"{")


async def test_signatures_go_back_with_parallel_calls_to_their_own_model_alone(open_session, stand_in):
    fallback = f"fallback_model=OpenAIModel('other', base_url='{stand_in.url}')"
    session = await open_session(agent_at(stand_in, fallback))
    first, second = (
        {"id": name, "type": "function", "function": {"name": "add", "arguments": f'{{"a": {len(name)}}}'}}
        for name in ("x", "yy")
    )
    thinking = [chunk(reasoning_content="Two "), chunk(reasoning_content="sums.")]
    stand_in.script = [[*thinking, chunk("stop", tool_calls=[first | SIGNED, second])], words("Done."), 400]
    await take_turn(session, "sums")
    await take_turn(session, "thanks")
    signed = {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Two sums.",
        "tool_calls": [first | SIGNED, second],
    }
    assert [request["messages"][1] for request in stand_in.requests[1:3]] == [signed] * 2
    assert stand_in.requests[3]["model"] == "other"
    assert not any(word in repr(stand_in.requests[3]) for word in ("signature", "Two sums"))


def test_withdrawing_digits_drops_the_thoughts_about_them():
    exchange = Exchange(answer=tool_use(ToolCall("add", message_fields={"reasoning_content": "4539"}), 1, "model"))
    exchange.rewrite(lambda text: text.replace("4539", "x"))
    assert "4539" not in repr(exchange.answer)


def test_replies_that_are_cut_short_or_have_no_words(dictate, stand_in):
    call = dictate(agent_at(stand_in))
    for script, heard in [
        ([chunk(content="It has shipped. It should arr"), chunk("length")], "It has shipped."),
        ([chunk(content="It costs 3."), chunk("length")], APOLOGY),
        ([chunk(content="It has shipped."), chunk("length")], "It has shipped."),
        ([chunk(content="Your code is"), chunk("content_filter")], APOLOGY),
        (words("Good \ud83d", "\ude00 day.", "\ud83d"), "Good 😀 day."),
        (words("..."), APOLOGY),
        (words("Fine."), "Fine."),
        (words("<think></think>"), APOLOGY),
    ]:
        stand_in.script = [script]
        turn = call.type("go on")
        assert (turn.reply, "arr" in turn.audible, "code" in turn.audible) == (heard, False, False)


async def test_a_confirmed_call_goes_back_signed_though_it_came_second(open_session, stand_in):
    session = await open_session(agent_at(stand_in).replace("[add]", "[Tool(add, confirm='Add {a}?')]"), "web")
    calls = [{"id": name, "function": {"name": name, "arguments": '{"a": 1}'}} for name in ("other", "add")]
    stand_in.script = [[chunk("stop", tool_calls=[calls[0] | SIGNED, calls[1]])]]
    assert [(await take_turn(session, text)).reply for text in ("add", "yes")] == ["Add 1?", "Fine."]
    request, result = stand_in.requests[-1]["messages"][-2:]
    assert (request["tool_calls"][0]["extra_content"], result["content"]) == (SIGNED["extra_content"], "2")
