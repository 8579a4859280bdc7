"""Settings as flags, environment variables and lines of `.env`, in that order of precedence."""

import argparse
import os
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

from ringfence import RingfenceError
from ringfence.common.failure import SHOW_MESSAGES

from ..settings import GROUPS

T = TypeVar("T")
OTHER_VARIABLES = ("RINGFENCE_AGENT", "RINGFENCE_CACHE", "RINGFENCE_LOG_LEVEL", SHOW_MESSAGES)


def load_environment() -> None:
    """Add `.env` to the environment, and refuse a misspelt setting, which would leave its default in force."""
    in_file = _read_dotenv(Path(".env")) if os.path.isfile(".env") else {}
    os.environ.update({name: value for name, value in in_file.items() if name not in os.environ})
    known = {*OTHER_VARIABLES, *(_variable(each) for group in GROUPS for each in fields(group))}
    for name in sorted(os.environ.keys() - known):
        if name.startswith("RINGFENCE_"):
            from difflib import get_close_matches

            names = [each.removeprefix("RINGFENCE_") for each in known]
            near = get_close_matches(name.removeprefix("RINGFENCE_"), names, 1, 0.75)
            if near or name in in_file:  # the environment may hold a platform's own, such as RINGFENCE_SERVICE_HOST
                meant = [each for each in known if near and each.removeprefix("RINGFENCE_") == near[0]]
                raise RingfenceError(f"{name} is not a setting.{f' Did you mean {meant[0]}?' if meant else ''}")


def _read_dotenv(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except (OSError, ValueError) as error:
        raise RingfenceError(f"Cannot read {path}, which must be UTF-8 text: {error}") from None
    for line in lines:
        if line.error or (line.key and line.value is None) or "\0" in line.original.string:
            raise RingfenceError(f"{path}, line {line.original.line}: expected NAME=value, in UTF-8.")
    return {line.key: line.value or "" for line in lines if line.key}


def add_settings(parser: argparse.ArgumentParser, group: Any) -> None:
    for part in reversed(group.__bases__ if object not in group.__bases__ else [group]):
        section = parser.add_argument_group(part.__doc__)
        for each in fields(part):
            default = (
                f"default: {each.default}; " if each.default and isinstance(each.default, str | int | float) else ""
            )
            section.add_argument(_flag(each), metavar="…", help=f"{each.metadata['help']} [{default}{_variable(each)}]")


def read_settings(args: argparse.Namespace | None, group: type[T]) -> T:
    values = {}
    for each in fields(group):  # type: ignore[arg-type]
        given = getattr(args, each.name, None)
        source, text = (_variable(each), os.environ.get(_variable(each))) if given is None else (_flag(each), given)
        try:
            if text:
                values[each.name] = each.metadata["parse"](text)
        except ValueError:
            raise RingfenceError(f"{source} cannot be {text!r} ({each.metadata['help']}).") from None
    return group(**values)


def _flag(setting: Field[Any]) -> str:
    return "--" + setting.name.replace("_", "-")


def _variable(setting: Field[Any]) -> str:
    return str(setting.metadata["variable"] or f"RINGFENCE_{setting.name.upper()}")
