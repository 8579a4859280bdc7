"""The collections behind `Data`."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ..api.party import check_name
from .database import Database
from .documents import Document, changed, checked
from .matching import SHOWN, matching
from .schema import entries, terms
from .terms import Index, Term

MAX_PAGE = 100
FORGET_TERM = terms.delete().where(*(column == bindparam(f"old_{column.name}") for column in terms.c))


class Entries:
    def __init__(self, database: Database, agent: str) -> None:
        self._database = database
        self._agent = agent
        is_entry = (entries.c.id == bindparam("entry"), entries.c.agent == agent)
        self._read = select(*SHOWN).where(*is_entry, entries.c.collection == bindparam("among"))
        in_collection = (entries.c.agent == agent, entries.c.collection == bindparam("among"))
        self._all = select(*SHOWN).where(*in_collection).order_by(entries.c.id)
        self._lock = self._read.add_columns(entries.c.search_text).with_for_update()
        self._create = entries.insert().returning(*SHOWN)
        self._update = entries.update().where(*is_entry).returning(*SHOWN)

    def create(self, collection: str, data: Document, search_text: str | None, owner: str | None) -> Document:
        checked({"search_text": search_text})
        found, now = self._index(collection).terms(checked(data), search_text), time.time()
        row = {"agent": self._agent, "collection": collection, "owner": owner, "data": data, "search_text": search_text}
        with self._database.write() as connection:
            entry = connection.execute(self._create, row | {"created_at": now, "updated_at": now}).one()
            _add_terms(connection, entry.id, found)
        return entry._asdict()

    def read(self, collection: str, id: int) -> Document | None:
        with self._database.read() as connection:
            entry = connection.execute(self._read, _naming(collection, id)).first()
        return entry._asdict() if entry else None

    def change(self, collection: str, id: int, search_text: str | None = None, **changes: Any) -> Document:
        checked({"search_text": search_text})
        index = self._index(collection)
        with self._database.write() as connection:
            if (old := connection.execute(self._lock, _naming(collection, id)).first()) is None:
                raise LookupError(f"{collection!r} has no entry {id}")
            data, search_text = changed(old.data, **changes), old.search_text if search_text is None else search_text
            before, after = index.terms(old.data, old.search_text), index.terms(data, search_text)
            if gone := [
                {"old_field": field, "old_value": value, "old_entry_id": id} for field, value in before - after
            ]:
                connection.execute(FORGET_TERM, gone)
            _add_terms(connection, id, after - before)
            row = {"entry": id, "data": data, "search_text": search_text, "updated_at": time.time()}
            return connection.execute(self._update, row).one()._asdict()

    def delete(self, collection: str, id: int) -> bool:
        with self._database.write() as connection:
            if found := connection.execute(self._lock, _naming(collection, id)).first():
                _delete(connection, entries.c.id == id)
        return bool(found)

    def erase(self, connection: Connection, user: str) -> int:
        return _delete(connection, (entries.c.owner == user) & (entries.c.agent == self._agent))

    def find(self, collection: str, filter: Document, text: str | None, page: int, limit: int) -> list[Document]:
        if not (type(page) is type(limit) is int and 0 < page < 1 << 31 and 0 < limit <= MAX_PAGE):
            raise ValueError(f"`page` counts from 1, and `limit` is from 1 to {MAX_PAGE}")
        conditions = self._index(collection).conditions(checked(filter), text)
        with self._database.read() as connection:
            query, given = matching(connection, conditions) if conditions else (self._all, {"among": collection})
            return [row._asdict() for row in connection.execute(query.offset((page - 1) * limit).limit(limit), given)]

    def _index(self, collection: str) -> Index:
        return Index(self._agent, check_name("a collection's name", collection))


def _naming(collection: str, id: int) -> dict[str, Any]:
    if not (type(id) is int and 0 <= id < 1 << 63):
        raise ValueError("an entry's id is the integer that create() gave it")
    return {"entry": id, "among": check_name("a collection's name", collection)}


def _add_terms(connection: Connection, id: int, found: Iterable[Term]) -> None:
    if rows := [{"field": field, "value": value, "entry_id": id} for field, value in found]:
        connection.execute(terms.insert(), rows)


def _delete(connection: Connection, which: ColumnElement[bool]) -> int:
    connection.execute(terms.delete().where(terms.c.entry_id.in_(select(entries.c.id).where(which))))
    return connection.execute(entries.delete().where(which)).rowcount
