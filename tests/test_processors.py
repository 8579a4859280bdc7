import subprocess
import sys

import pytest

import ringfence
from ringfence import Agent, Block, ImageMessage, PostProcessor, PreProcessor, Proceed, TextMessage, preprocessor
from ringfence.api.results import parse_rewrite, parse_verdict


def proceed(user, messages, channel):
    return Proceed()


@pytest.mark.parametrize("kind", [PreProcessor, PostProcessor])
@pytest.mark.parametrize("name", [{}, {"name": ""}, {"name": " \t"}, {"name": None}])
def test_a_blank_name_is_refused(kind, name):
    with pytest.raises(ValueError) as error:
        kind(description="", execute=proceed, **name)
    assert str(error.value) == f"{kind.__name__} requires a non-empty `name` (used as the server-side identifier)."


def test_defaults_and_direct_execution():
    guard = PreProcessor(name="a", description="b", execute=proceed)
    assert (guard.name, guard.description, guard.priority, guard.async_) == ("a", "b", 100, False)
    assert guard.execute(None, [TextMessage("hi")], "web") == Proceed()
    assert PostProcessor(name="a", execute=print).priority == 100


def test_aliases():
    assert (ringfence.LuaAgent, ringfence.LuaPreprocessor, ringfence.LuaPostprocessor) == (
        Agent,
        PreProcessor,
        PostProcessor,
    )


def test_the_decorator_names_a_processor_after_its_function():
    @preprocessor(priority=5)
    def order_check(user, messages, channel):
        """Checks orders."""

    assert (order_check.name, order_check.description, order_check.priority) == ("order-check", "Checks orders.", 5)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"pre_processors": [proceed]}, "each item a PreProcessor"),
        ({"pre_processors": [PreProcessor(name="a", execute=proceed)] * 2}, "2 entries named 'a'"),
        ({"timeout": 0}, "positive number"),
        ({"transfer_to": "<Dial>"}, "E.164"),
        ({"tools": [lambda untyped: None]}, "`untyped` must be a named parameter with a type"),
    ],
)
def test_a_wrong_agent_is_refused(options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        Agent(model=str, **options)


def test_results_in_dictionary_form():
    image = {"type": "image", "image": "aGk=", "mediaType": "image/png"}
    assert parse_verdict({"action": "proceed", "modifiedMessage": [image]}) == Proceed(
        [ImageMessage("aGk=", "image/png")]
    )
    assert parse_verdict({"action": "block", "response": "", "metadata": {"a": 1}}) == Block("", {"a": 1})
    assert parse_rewrite({"modifiedResponse": "x"}) == "x"


@pytest.mark.parametrize(
    "result",
    [
        None,
        True,
        "proceed",
        Proceed,
        {"action": "allow"},
        {"action": "block"},
        {"action": "proceed", "modified_message": []},
        {"action": "proceed", "modifiedMessage": "text"},
        {"action": "proceed", "modifiedMessage": ["text"]},
        {"action": "proceed", "metadata": 3},
        Block(None),
        Proceed([TextMessage(None)]),
    ],
)
def test_any_other_result_is_an_error(result):
    with pytest.raises(TypeError):
        parse_verdict(result)


def test_the_core_imports_nothing_heavy():
    heavy = "{'numpy', 'openai', 'pydantic', 'fastapi', 'ringfence_voice'}"
    code = f"import sys, ringfence, ringfence.guards, ringfence.runtime; print(set(sys.modules) & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
