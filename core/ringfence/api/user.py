"""An end user, and their data that lasts across calls."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from .scope import ask_store, current_scope


class User:
    """`id` is the caller's number, or the id that your backend vouched for, or else unique to this conversation.

    The store is read only when `data` is first used, so a guard that never uses it does not depend on it.
    """

    def __init__(
        self,
        id: str,
        phone: str | None = None,
        recent_turns: Sequence[float] = (),  # Unix times of their latest turns, this one included
        data: Mapping[str, Any] | None = None,  # for unit tests
    ) -> None:
        self.id, self.phone, self.recent_turns = id, phone, recent_turns
        self._read: dict[str, Any] | None = None if data is None else dict(data)
        self._data = copy.deepcopy(self._read)

    def __repr__(self) -> str:
        return f"User(id={self.id!r}, phone={self.phone!r})"

    @staticmethod
    def current() -> "User":
        user = current_scope("User.current()", needs_turn=True).user
        assert user
        return user

    @staticmethod
    def find(id: str) -> "User | None":
        """Another user, by number or id, if they have any data or turns."""
        data = ask_store("read_user", user=id)
        return None if data is None else User(id, data=data)

    @property
    def data(self) -> dict[str, Any]:
        """Changes to this dictionary last only if you call `save`."""
        if self._data is None:
            self._read = ask_store("read_user", user=self.id) or {}
            self._data = copy.deepcopy(self._read)
        return self._data

    def get(self, key: str, default: Any = None) -> Any:
        return self.data.get(key, default)

    def update(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Store these keys, and leave the others."""
        self._change(put=dict(changes or {}, **more))

    def unset(self, *keys: str) -> None:
        self._change(unset=keys)

    def increment(self, key: str, by: float = 1) -> Any:
        """Add to a number in one step, so that calls at the same moment all count. Returns the sum."""
        self._change(add={key: by})
        return self.data[key]

    def save(self) -> None:
        """Store the keys of `data` that you changed. Raises StoreConflict if another call has changed them too."""
        put, unset = self._unsaved()
        if put or unset:
            self._change(put=put, unset=unset, read=self._read)

    def chat_history(self, limit: int = 20) -> list[dict[str, Any]]:
        """The messages of their latest turns on any channel, oldest first."""
        return list(ask_store("history", user=self.id, limit=limit))

    def _unsaved(self) -> tuple[dict[str, Any], list[str]]:
        read, data = self._read or {}, self._data or {}
        put = {key: value for key, value in data.items() if key not in read or repr(read[key]) != repr(value)}
        return put, [key for key in read if key not in data]

    def _change(self, **changes: Any) -> None:
        stored = ask_store("change_user", user=self.id, **changes)
        touched = {key for kind in ("put", "unset", "add") for key in changes.get(kind, ())}
        # Other keys stay as they were read, so that unsaved edits survive and `save` can still see a conflict.
        if self._read is None or self._data is None:
            self._read, self._data = stored, copy.deepcopy(stored)
            return
        for view in (self._read, self._data):
            for key in touched - stored.keys():
                view.pop(key, None)
            view.update(copy.deepcopy({key: stored[key] for key in touched & stored.keys()}))
