"""Settings as flags."""

import argparse
import inspect
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..common.settings import Settings


def add_settings(parser: argparse.ArgumentParser, settings: type["Settings"]) -> None:
    """With a section for each class that declares some."""
    from ..common.settings import flag

    for part in reversed(settings.__mro__):
        section = parser.add_argument_group(part.__doc__)
        for name in filter(settings.model_fields.__contains__, inspect.get_annotations(part)):
            field = settings.model_fields[name]
            is_plain = field.default and isinstance(field.default, str | int | float)
            notes = f"default: {field.default}; " * bool(is_plain) + settings.variable(name)
            text = f"{field.description} [{notes}]"
            if field.annotation is bool:
                section.add_argument(flag(name), nargs="?", const="true", metavar="true|false", help=text)
            else:
                section.add_argument(flag(name), metavar="…", help=text)
