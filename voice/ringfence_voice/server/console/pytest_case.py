"""Writing a call from the record as a pytest file. Text from the call only ever goes in through `repr`."""

import re
from collections.abc import Iterator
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


def test_call_{name}(dial):
    call = dial(AGENT, {who})
"""
REPLAY = """

def test_call_{name}_from_its_recording(replay_call):
    # The recording has the caller's own voice, also in the turns that were blocked or failed.
    # Once the fault is mended, those turns will be listed as different.
    assert replay_call(AGENT, {recording!r}, compare=["outcome", "blocked_by"]) == []
"""


def pytest_case(call: Row, reference: str) -> dict[str, str]:
    """The file's name and its source."""
    name = re.sub(r"[^A-Za-z0-9]", "_", call["id"])[:40]
    turns = [entry for entry in call["timeline"] if entry["type"] == "turn" and not entry["superseded"]]
    has_private = any(map(_is_private, turns))
    who = f"to={call['called']!r}" if call["direction"] == "outbound" else f"caller={call['caller']!r}"
    imports = "\nimport pytest\n" * has_private
    source = HEAD.format(id=call["id"], imports=imports, reference=reference, name=name, who=who)
    for number, turn in enumerate(turns, 1):
        source += "\n" + "".join(f"    {line}\n" for line in _take(number, turn))
    if not any(turn["user"] or _staged_cause(turn) for turn in turns):
        source += "\n    assert call.ended is None  # no turn can be taken again from the record alone\n"
    if call["recording"] and not has_private:
        source += REPLAY.format(name=name, recording=call["recording"])
    return {"name": f"test_call_{name}.py", "source": source}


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
