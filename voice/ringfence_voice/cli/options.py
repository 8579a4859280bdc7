"""Settings as flags and environment variables."""

import argparse
import os
from dataclasses import Field, fields
from typing import Any, TypeVar

from ringfence import RingfenceError

T = TypeVar("T")


def add_settings(parser: argparse.ArgumentParser, group: Any) -> None:
    for each in fields(group):
        default = f"default: {each.default}; " if each.default else ""
        parser.add_argument(_flag(each), metavar="…", help=f"{each.metadata['help']} [{default}{_variable(each)}]")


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
