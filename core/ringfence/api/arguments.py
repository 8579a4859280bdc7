"""Refusing a wrong argument at once and by name, from a dataclass's annotations. Pydantic is too slow to import."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, fields
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

Class = TypeVar("Class", bound=type)
NUMBERS = {int: Integral, float: Real}
IN_WORDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    NoneType: "None",
    PathLike: "a path",
}


def checked(cls: Class) -> Class:
    """Goes above `@dataclass`. Any iterable will do for a sequence, and None for a field that is empty by default."""
    declared = {each.name: each for each in fields(cls) if each.init}
    positional = [name for name, each in declared.items() if not each.kw_only]
    initialize = vars(cls)["__init__"]

    @wraps(initialize)
    def check_and_initialize(self: object, /, *values: Any, **given: Any) -> None:
        owner = type(self).__name__
        if len(values) > len(positional):
            but = "".join(f", but for `{name}`" for name in positional)
            raise TypeError(f"{owner} takes its arguments by name{but}: {', '.join(declared)}.")
        arguments = dict(zip(positional, values, strict=False))
        for name, value in given.items():
            if name not in declared:
                raise TypeError(f"{owner} has no argument `{name}`. {_suggestion(name, list(declared))}")
            if name in arguments:
                raise TypeError(f"{owner} was given `{name}` twice.")
            if not (value is None and _is_empty_by_default(declared[name])):
                arguments[name] = list(value) if isinstance(value, Iterator) else value  # checking would use it up
        # Signatures come last, so that the class's own complaints, such as a missing name, are made first.
        functions = [name for name, value in arguments.items() if callable(value) and _is_hook(declared[name])]
        for name in (each for each in arguments if each not in functions):
            _check(owner, declared[name], arguments[name])
        initialize(self, **arguments)
        for name in functions:
            _check(owner, declared[name], arguments[name])

    cls.__init__ = check_and_initialize  # type: ignore[misc]
    return cls


def can_take(function: Callable[..., Any], count: int, *keywords: str) -> bool:
    try:
        signature = inspect.signature(function, follow_wrapped=False)  # a decorator may supply arguments
    except (TypeError, ValueError):  # native code does not say
        return True
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _check(owner: str, field: Field[Any], value: Any) -> None:
    if not _fits(value, field.type):
        raise TypeError(f"{owner}'s `{field.name}` takes {_wanted(field.type)}, not {_given(value, field.type)}.")


def _is_hook(field: Field[Any]) -> bool:
    return _may_be(Callable, field.type)


def _is_empty_by_default(field: Field[Any]) -> bool:
    return (field.default if field.default_factory is MISSING else field.default_factory()) in ("", (), {})


def _suggestion(name: str, names: list[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"It takes {', '.join(names)}."


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _may_be(kind: object, annotation: Any) -> bool:
    return any(get_origin(each) is kind for each in _options(annotation))


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _fits(value: Any, annotation: Any) -> bool:
    if len(options := _options(annotation)) > 1:
        return any(_fits(value, each) for each in options)
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Any:
        return True
    if kind is Literal:
        return any(isinstance(value, type(each)) and value == each for each in inner)
    if kind is Callable:
        return callable(value) and (not isinstance(inner[0], list) or can_take(value, len(inner[0])))
    if kind is Sequence:
        return _is_list(value) and all(_fits(each, inner[0]) for each in value)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(_fits(k, inner[0]) and _fits(v, inner[1]) for k, v in value.items())
    if kind in NUMBERS:
        return isinstance(value, NUMBERS[kind]) and not isinstance(value, bool)
    return isinstance(value, kind)


def _wanted(annotation: Any) -> str:
    if len(options := _options(annotation)) > 1:
        return " or ".join(map(_wanted, options))
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Literal:
        return " or ".join(map(repr, inner))
    if kind is Callable:
        count = len(inner[0]) if isinstance(inner[0], list) else None
        return "a function" if count is None else f"a function of {count} argument{'s' * (count != 1)}"
    if kind is Sequence:
        return "a list of strings" if inner[0] is str else f"a list (each item {_wanted(inner[0])})"
    if kind is Mapping:
        return f"a dictionary (each value {_wanted(inner[1])})"
    return IN_WORDS.get(kind) or _with_article(kind.__name__)


def _given(value: Any, annotation: Any = Any) -> str:
    """Never the value itself, which may be a secret."""
    if inspect.isfunction(value) or inspect.ismethod(value):
        return f"the function {value.__name__}({', '.join(inspect.signature(value).parameters)})"
    if isinstance(value, type):
        return f"the class {value.__name__} itself"
    if isinstance(value, str):
        return "that string" if _may_be(Literal, annotation) else "a string"
    described = "None" if value is None else _with_article(type(value).__name__)
    for option in _options(annotation):
        if get_origin(option) is Sequence and _is_list(value):
            wrong = next(each for each in value if not _fits(each, get_args(option)[0]))
            return f"{described} that holds {_given(wrong)}"
    return described


def _with_article(noun: str) -> str:
    return f"{'an' if noun.lower()[0] in 'aeio' else 'a'} {noun}"
