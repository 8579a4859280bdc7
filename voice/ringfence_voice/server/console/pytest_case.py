"""Writing a call from the record as a pytest file. Text from the call only ever goes in through `repr`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...call.keypad import KEYS

Row = dict[str, Any]
STAGED = {"failedPreprocessor": "preprocessor", "failedPostprocessor": "postprocessor", "failedModel": "model"}
FAULTS = {"deadline": "hang", "process died": "die"}  # by what a failure's reason says
HEAD = """\
# Call {id!r}, from the record. It has only the words that the guards passed, as they left them.
# Each test starts with an empty store: add the Data and User records that this call relied on.
{imports}
AGENT = {reference!r}


def failed_steps(turn):
    return [step["name"] for step in turn.steps if step["verdict"] == "failed"]
"""
PART = """

def test_call_{name}(dial):
{note}    call = dial({agent}, {who})
"""
LATER = "    # A later part of the call. It begins here without the history and the state that it had then.\n"
REPLAY = """

def test_call_{name}_from_its_recording(replay_call):
    # The recording has the caller's own voice, also in the turns that were blocked or failed.
    # Once the fault is mended, those turns will be listed as different.
    assert replay_call({agent}, {recording!r}, compare=["outcome", "blocked_by"]) == []
"""


def pytest_case(call: Row, references: Mapping[str, str]) -> dict[str, str]:
    """The file's name, and its source, with tests for each part of the call. `references` are by the agents' names."""
    name, first = re.sub(r"[^A-Za-z0-9]", "_", call["id"])[:40], references[call["agent"]]
    parts = [call, *call.get("later_parts", ())]
    imports = "\nimport pytest\n" * any(_is_private(turn) for part in parts for turn in _turns_of(part))
    source = HEAD.format(id=call["id"], imports=imports, reference=first)
    for number, part in enumerate(parts, 1):
        agent = "AGENT" if part["agent"] == call["agent"] else repr(references[part["agent"]])
        source += _tests_of(part, agent, name + f"_part_{number}" * (number > 1), LATER * (number > 1))
    return {"name": f"test_call_{name}.py", "source": source}


def _turns_of(call: Row) -> list[Row]:
    return [entry for entry in call["timeline"] if entry["type"] == "turn" and not entry["superseded"]]


def _tests_of(call: Row, agent: str, name: str, note: str) -> str:
    turns = _turns_of(call)
    who = f"to={call['called']!r}" if call["direction"] == "outbound" else f"caller={call['caller']!r}"
    source = PART.format(name=name, note=note, agent=agent, who=who)
    for number, turn in enumerate(turns, 1):
        source += "\n" + "".join(f"    {line}\n" for line in _take(number, turn))
    if not any(turn["user"] or _staged_cause(turn) for turn in turns):
        source += "\n    assert call.ended is None  # no turn can be taken again from the record alone\n"
    if call["recording"] and not any(map(_is_private, turns)):
        source += REPLAY.format(name=name, agent=agent, recording=call["recording"])
    return source


def _is_private(turn: Row) -> bool:
    return any(step["kind"] == "private entry" for step in turn["steps"])


def _staged_cause(turn: Row) -> str | None:
    return next((cause for cause in turn["causes"] or () if cause in STAGED), None)


def _take(number: int, turn: Row) -> Iterator[str]:
    if _is_private(turn):
        yield f"# Turn {number} was a private entry, which is never kept."
        yield 'digits = ""'
        yield "if not digits:"
        yield f'    pytest.skip("Give test digits for turn {number}.")'
        yield 'assert call.press(digits).outcome == "answered"'
    elif turn["user"]:
        yield from _repeat(number, turn)
    elif cause := _staged_cause(turn):
        yield from _stage_failure(number, turn, cause)
    elif turn["outcome"] == "blocked":
        yield f"# Turn {number} was blocked, so its words were not kept. To take it again, supply them:"
        yield f'# assert call.type("...").blocked_by == {turn["blocked_by"]!r}'
    else:
        yield f"# Turn {number} ({turn['outcome']}) is left out: its words were not kept."


def _repeat(number: int, turn: Row) -> Iterator[str]:
    words = turn["user"]
    yield f"# Turn {number}"
    yield from (f"# Then, {_why(step)}" for step in turn["steps"] if step["verdict"] == "failed")
    is_keyed = turn["source"] == "keyed" and KEYS.issuperset(words)
    yield f"turn = call.press({words.rstrip('#') + '#'!r})" if is_keyed else f"turn = call.type({words!r})"
    yield 'assert (turn.outcome, failed_steps(turn)) == ("answered", [])'
    if turn["assistant"]:
        yield f"# assert turn.reply == {turn['assistant']!r}"


def _stage_failure(number: int, turn: Row, cause: str) -> Iterator[str]:
    kind = STAGED[cause]
    name = "model" if kind == "model" else turn["causes"][cause]
    failed = [step for step in turn["steps"] if (step["kind"], step["verdict"]) == (kind, "failed")]
    reason = (failed[-1]["error"] or "").partition("\n")[0] if failed else ""
    fault = next((fault for sign, fault in FAULTS.items() if sign in reason), "raise")
    yield f"# Turn {number} failed" + (f": {_why(failed[-1])}" if failed else ".")
    yield "# Its words were not kept, so the failure is staged. To test a mend, delete the sabotage,"
    yield '# type words that set the fault off, and expect "answered".'
    for step in turn["steps"]:
        if step["kind"] == "preprocessor" and step["verdict"] != "failed":  # it might block the stand-in words
            yield f'call.sabotage({step["name"]!r}, "bypass", kind="preprocessor")'
    yield f'call.sabotage({name!r}, "{fault}", kind="{kind}")'
    yield 'turn = call.type("hello")'
    yield f'assert (turn.outcome, turn.metadata["{cause}"]) == ("failed", {True if kind == "model" else name!r})'
    yield "call.mend()"


def _why(step: Row) -> str:
    reason = (step["error"] or "").partition("\n")[0]
    return f"{step['kind']} {step['name']!r} failed with {reason!r}."
