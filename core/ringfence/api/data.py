"""`Data`: collections of JSON objects, shared by all of an agent's conversations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .scope import ask_store, current_scope


@dataclass(frozen=True)
class Entry:
    id: int
    data: dict[str, Any]
    created_at: float  # Unix times
    updated_at: float


class Data:
    @staticmethod
    def create(collection: str, data: Mapping[str, Any], search_text: str | None = None, shared: bool = False) -> Entry:
        """The entry is erased with the current user, unless it is `shared`."""
        user = current_scope("Data").user
        owner = None if shared or user is None else user.id
        return Entry(**ask_store("create", collection=collection, data=data, search_text=search_text, owner=owner))

    @staticmethod
    def get(collection: str, filter: Mapping[str, Any] | None = None, page: int = 1, limit: int = 20) -> list[Entry]:
        return _find(collection, filter, None, page, limit)

    @staticmethod
    def search(
        collection: str, text: str, filter: Mapping[str, Any] | None = None, page: int = 1, limit: int = 20
    ) -> list[Entry]:
        """The entries that hold every word of `text`."""
        return _find(collection, filter, str(text), page, limit)

    @staticmethod
    def get_entry(collection: str, id: int) -> Entry | None:
        entry = ask_store("read", collection=collection, id=id)
        return Entry(**entry) if entry else None

    @staticmethod
    def update(collection: str, id: int, changes: Mapping[str, Any], search_text: str | None = None) -> Entry:
        """Store these keys, and leave the others."""
        return Entry(**ask_store("change", collection=collection, id=id, put=changes, search_text=search_text))

    @staticmethod
    def increment(collection: str, id: int, key: str, by: float = 1) -> Entry:
        return Entry(**ask_store("change", collection=collection, id=id, add={key: by}))

    @staticmethod
    def delete(collection: str, id: int) -> bool:
        return bool(ask_store("delete", collection=collection, id=id))


def _find(collection: str, filter: Mapping[str, Any] | None, text: str | None, page: int, limit: int) -> list[Entry]:
    found = ask_store("find", collection=collection, filter=filter or {}, text=text, page=page, limit=limit)
    return [Entry(**entry) for entry in found]
