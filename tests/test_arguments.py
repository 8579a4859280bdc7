"""A wrong argument is refused when it is given, by name."""

import functools
import inspect
from dataclasses import fields

import pytest

from ringfence import Agent, Language, MCPServer, Pacing, Phrases, PostProcessor, PreProcessor, Tool, preprocessor


def book(day: str) -> str:
    return day


REQUIRED = {
    Agent: {"model": str},
    PreProcessor: {"name": "guard", "execute": lambda user, messages, channel: None},
    PostProcessor: {"name": "style", "execute": lambda user, message, response, channel: None},
    Tool: {"function": book},
    MCPServer: {"address": "http://127.0.0.1:1/mcp"},
    Phrases: {},
    Pacing: {},
    Language: {},
}


@pytest.mark.parametrize("cls", REQUIRED)
def test_every_field_refuses_another_type_and_a_misspelling(cls):
    for name in (each.name for each in fields(cls)):
        for wrong in (b"bytes", [3.5], {1: 2}):
            with pytest.raises(TypeError, match=f"`{name}`"):
                cls(**REQUIRED[cls] | {name: wrong})
        with pytest.raises(TypeError, match=f"{cls.__name__} has no argument `{name}x`. Did you mean `{name}`"):
            cls(**REQUIRED[cls] | {f"{name}x": 1})


@pytest.mark.parametrize(
    ("cls", "name", "value", "says"),
    [
        (Agent, "greeting", lambda call: "Hello", "takes a string, not the function <lambda>(call)"),
        (Agent, "model", "llama3.2", "not a string"),
        (Agent, "model", lambda: "Hello", "the conversation"),
        (Agent, "fallback_model", lambda conversation, user: "Hello", "the conversation"),
        (Agent, "on_call_start", lambda: None, "a function of 1 argument or"),
        (Agent, "on_call_end", lambda call: None, "a function of 2 arguments"),
        (Agent, "on_machine", "hangup", "'hang_up' or 'talk'"),
        (Agent, "pre_processors", [book], "a list that holds the function book(day)"),
        (Agent, "pre_processors", PreProcessor(**REQUIRED[PreProcessor]), "not a PreProcessor"),
        (Agent, "post_processors", [PreProcessor(**REQUIRED[PreProcessor])], "holds a PreProcessor"),
        (Agent, "tools", [functools.partial(book)], "needs a name"),
        (Agent, "phrases", Phrases, "the class Phrases itself"),
        (Agent, "timeout", True, "not a bool"),
        (Agent, "model_timeout", None, "not None"),
        (Agent, "transfer_to", "555 0100", "E.164"),
        (Agent, "max_history_chars", -1, "negative"),
        (PreProcessor, "execute", lambda messages: None, "a function of 3 arguments"),
        (PreProcessor, "required", "no", "True or False"),
        (PostProcessor, "execute", lambda user, messages, channel: None, "a function of 4 arguments"),
        (Tool, "confirm", True, "a string"),
        (Pacing, "idle_after", None, "a number"),
    ],
)
def test_the_error_says_what_is_wanted(cls, name, value, says):
    with pytest.raises((TypeError, ValueError), match=f"`{name}`") as refusal:
        cls(**REQUIRED[cls] | {name: value})
    assert says in str(refusal.value)


def test_arguments_go_by_name():
    with pytest.raises(TypeError, match="Agent takes its arguments by name: name, model"):
        Agent(str)
    with pytest.raises(TypeError, match="`timeuot`"):
        preprocessor(timeuot=1)(lambda user, messages, channel: None)
    assert "greeting" in inspect.signature(Agent).parameters


def test_what_works_is_not_refused():
    def with_database(hook):
        return functools.wraps(hook)(lambda call: hook(call, "database"))

    class Shop(Agent):
        def __init__(self, town):
            super().__init__(model=lambda conversation, *, tools: "", name=town)

    agent = Agent(
        model=str,
        persona=None,
        greeting=None,
        pre_processors=(each for each in [PreProcessor(**REQUIRED[PreProcessor])]),
        vocabulary={"latte": 3.5},
        client_metadata={"tier"},
        on_call_start=with_database(lambda call, database: None),
        on_call_end=lambda *anything: None,
        timeout=2,
    )
    assert (agent.greeting, len(agent.pre_processors), agent.vocabulary) == ("", 1, ("latte",))
    assert Shop(town="Leeds").name == "Leeds"
