"""docs/reference/ against the code, both ways: nothing is missing, nothing is stale, and the defaults are right."""

import argparse
import dataclasses
import inspect
import os
import re
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from fastapi.routing import iter_route_contexts

import ringfence
import ringfence.guards
import ringfence_voice
from carrier import CREDENTIALS, DIALECTS
from ringfence_voice.cli.parser import build_parser
from ringfence_voice.common.environment import VARIABLES
from ringfence_voice.common.settings import flag
from ringfence_voice.server.app import create_app
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.server.transports import load_transports
from ringfence_voice.testing import plugin
from ringfence_voice.testing.conditions import Conditions
from ringfence_voice.testing.faults import BYPASS, FAULTS
from ringfence_voice.testing.heard_turn import HeardTurn
from ringfence_voice.testing.simulated_call import SimulatedCall
from ringfence_voice.testing.simulator import Simulator
from support import ROOT

SETTINGS = (ServerSettings, ringfence_voice.SpeechSettings)
FOR_RINGFENCE_ITSELF = {"Agent": {"deadline", "phrases_in"}}
REQUIRED = "Required"


def rows(page, first_column, section=None):
    """Each row's section and cells, from the tables whose first column has this heading."""
    found, heading, columns = [], "", None
    for line in (ROOT / f"docs/reference/{page}.md").read_text().splitlines():
        if not line.startswith("|"):
            heading, columns = line.strip("#` ") if line.startswith("#") else heading, None
            continue
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if not columns:
            columns = cells
        elif columns[0] == first_column and cells[0] != "---" and section in (None, heading):
            found.append(SimpleNamespace(section=heading, cells=cells, names=re.findall("`(.+?)`", cells[0])))
    return found


def entries(*table):
    return [name for row in rows(*table) for name in row.names]


def sections(page, first_column):
    return sorted({row.section for row in rows(page, first_column)})


def signature_of(function):
    """As the reference writes it: with no `self` and no annotations, and in double quotes."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def check_entries(written, owner, names):
    assert sorted(entry.partition("(")[0] for entry in written) == sorted(names)
    for name, parenthesis, rest in (entry.partition("(") for entry in written):
        if parenthesis:
            assert f"{name}({rest}" == name + signature_of(getattr(owner, name))


def defaults_of(function):
    made = {each.name: each.default_factory for each in getattr(function, "__dataclass_fields__", {}).values()}
    return {
        name: made[name]() if callable(made.get(name)) else REQUIRED if each.default is each.empty else each.default
        for name, each in inspect.signature(function).parameters.items()
        if each.kind != each.VAR_KEYWORD and name != "self"
    }


def written_defaults(page, section):
    names = vars(ringfence) | {REQUIRED: REQUIRED}
    return {row.names[0]: eval(row.cells[1].strip("`"), names) for row in rows(page, "Argument", section)}


def members_of(kind):
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    assigned = re.findall(r"^ +(self\.[\w., ]+)(?::.*)? = ", inspect.getsource(kind), re.MULTILINE)
    names = {*dir(kind), *fields, *re.findall(r"self\.(\w+)", " ".join(assigned))} - set(dir(tuple))
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize(("page", "package"), [("python", ringfence), ("voice", ringfence_voice)])
def test_public_names(page, package):
    with_a_section = {*sections(page, "Argument"), *sections(page, "Member")}
    check_entries([*entries(page, "Name"), *with_a_section], package, package.__all__)


def test_ready_made_guards():
    check_entries(entries("python", "Guard"), ringfence.guards, ringfence.guards.__all__)
    for row in rows("python", "Guard"):
        name = row.names[0].partition("(")[0]
        guard = getattr(ringfence.guards, name)(*[["a phrase"]] * (name == "block_list"))
        assert (name, guard.priority, guard.required) == (name, int(row.cells[1]), True)


@pytest.mark.parametrize("name", sections("python", "Argument"))
def test_arguments_and_their_defaults(name):
    assert written_defaults("python", name) == defaults_of(getattr(ringfence, name))


@pytest.mark.parametrize(("page", "package"), [("python", ringfence), ("voice", ringfence_voice)])
def test_members(page, package):
    for name in sections(page, "Member"):
        kind, arguments = getattr(package, name), entries(page, "Argument", name)
        names = members_of(kind) - {*arguments, *FOR_RINGFENCE_ITSELF.get(name, ())}
        check_entries(entries(page, "Member", name), kind, names)


def test_the_pytest_plugin():
    fixtures = [name for name, each in vars(plugin).items() if type(each) is type(plugin.dial)]
    check_entries(entries("pytest", "Fixture"), plugin, fixtures)
    options = defaults_of(Simulator.dial) | defaults_of(Conditions)
    del options["store"]  # which the fixture gives
    assert written_defaults("pytest", "dial") == options
    check_entries(entries("pytest", "Member", "The call"), SimulatedCall, members_of(SimulatedCall))
    check_entries(entries("pytest", "Member", "A turn"), HeardTurn, members_of(HeardTurn))
    assert entries("pytest", "Fault") == [*FAULTS, BYPASS]


def as_written(default):
    if isinstance(default, range):
        return f"`{default.start}-{default[-1] + 1}`"  # RTCP has the port after the last
    if default in (None, "", b"", (), []) or default is False:
        return ""
    return f"`{default:g}`" if isinstance(default, float) else f"`{default}`"


def test_settings():
    written = {row.cells[1].strip("`"): (row.cells[0].strip("`"), row.cells[2]) for row in rows("settings", "Flag")}
    assert written.keys() == VARIABLES
    for settings in SETTINGS:
        for name, field in settings.model_fields.items():
            assert written[settings.variable(name)] == (flag(name), as_written(field.default))


def test_commands(monkeypatch):
    for name in VARIABLES & os.environ.keys():
        monkeypatch.delenv(name)
    (commands,) = [each.choices for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction)]
    also_takes = {row.names[0]: row.cells[2] for row in rows("commands", "Command")}
    assert also_takes.keys() == commands.keys() >= set(sections("commands", "Option"))
    for name, command in commands.items():
        options = {
            tuple(each.option_strings or [each.metavar or each.dest]): (
                REQUIRED if each.required and each.dest != "agents" else as_written(each.default)
            )
            for each in command._actions
            if each.dest not in ("help", "log_level", "log_error_messages")
        }
        options |= {("agent",): ""} if name == "serve" else {}  # it has RINGFENCE_AGENT, as --agent has
        for shared in re.findall("`(.+?)`", also_takes[name]):
            del options[shared,]
        assert {tuple(row.names): row.cells[1] for row in rows("commands", "Option", name)} == options, name
        kind = re.search(r"(\w+) settings", also_takes[name])
        assert len(command.settings) == {None: 0, "speech": 1, "all": 2}[kind and kind[1]], name


def test_routes():
    context = MagicMock(url="http://127.0.0.1")
    context.tasks.start = lambda work: work.close()
    app = create_app(context)
    context.add_routes = app.include_router
    for transport in load_transports(ServerSettings(audiosocket_port=0, **CREDENTIALS)):
        transport.start(context)
    carriers, served = "|".join(each.name for each in DIALECTS), set()
    for route in iter_route_contexts(app.routes):
        path = re.sub(f"^/({carriers})/", "/{carrier}/", route.path).replace(":path", "").removesuffix("/{token}")
        if path == "/static":
            served.add("GET /static/{file}")
        else:
            served |= {f"{method} {path}" for method in getattr(route, "methods", None) or ["WebSocket"]}
    assert set(entries("http", "Route")) == served
