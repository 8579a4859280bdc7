"""The queries that find entries by their terms. Building one costs more than running it, so each shape is kept."""

from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, FromClause, Select, bindparam, exists, func, select

from .schema import entries, terms
from .terms import Condition

COMMON = 200  # entries that meet a condition, past which it is not worth counting them
SHOWN = (entries.c.id, entries.c.data, entries.c.created_at, entries.c.updated_at)
DRIVER, OTHER = terms.alias("driver"), terms.alias("other")
Query = Select[*tuple[Any, ...]]
Shape = Literal["one", "any", "range"]


def matching(connection: Connection, conditions: list[Condition]) -> tuple[Query, dict[str, Any]]:
    """A query and its parameters. It walks the entries of the rarest condition, which a database cannot tell."""
    conditions = sorted(conditions, key=lambda condition: condition.values is not None)

    def how_common(index: int) -> tuple[int, int]:
        """Past COMMON, by how closely the first ones stand together. A range's stand anywhere."""
        shape = _shape(conditions[index])
        count, span = connection.execute(_probe(shape), _parameters([conditions[index]])).one()
        return count, -(COMMON**2 if shape == "range" else span or 0)

    rarest = min(range(len(conditions)), key=how_common) if len(conditions) > 1 else 0
    return _query(tuple(map(_shape, conditions)), rarest), _parameters(conditions)


def _shape(condition: Condition) -> Shape:
    return "range" if condition.values is None else "one" if len(condition.values) == 1 else "any"


def _parameters(conditions: list[Condition]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for at, condition in enumerate(conditions):
        given |= {f"{name}_{at}": value for name, value in vars(condition).items()}
        given[f"value_{at}"] = next(iter(condition.values or ()), None)
    return given


def _meets(table: FromClause, shape: Shape, at: int) -> list[ColumnElement[bool]]:
    field, value = table.c.field == bindparam(f"field_{at}"), table.c.value
    if shape == "range":
        return [field, value >= bindparam(f"low_{at}"), value < bindparam(f"high_{at}")]
    return [field, value == bindparam(f"value_{at}") if shape == "one" else value.in_(bindparam(f"values_{at}"))]


@lru_cache
def _probe(shape: Shape) -> Query:
    ids = select(terms.c.entry_id).where(*_meets(terms, shape, 0)).limit(COMMON).subquery().c.entry_id
    return select(func.count(ids), func.max(ids) - func.min(ids))


@lru_cache
def _query(shapes: tuple[Shape, ...], rarest: int) -> Query:
    same_entry = OTHER.c.entry_id == DRIVER.c.entry_id
    others = (exists().where(same_entry, *_meets(OTHER, shape, at)) for at, shape in enumerate(shapes) if at != rarest)
    query = select(*SHOWN).join_from(DRIVER, entries, entries.c.id == DRIVER.c.entry_id)
    if shapes[0] == "range":  # whose order is the index's own
        value = select(OTHER.c.value).where(same_entry, *_meets(OTHER, "range", 0)).limit(1)
        query = query.order_by(value.scalar_subquery() if rarest else DRIVER.c.value)
    return query.where(*_meets(DRIVER, shapes[rarest], rarest), *others).order_by(DRIVER.c.entry_id)
