"""Connecting to SQLite or PostgreSQL. Every difference between the two is in this file."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Integer,
    Table,
    cast,
    create_engine,
    event,
    func,
    inspect,
    make_url,
)
from sqlalchemy.exc import ArgumentError, OperationalError, SQLAlchemyError

from ..common.errors import StoreError
from .attempt import PATIENCE_S, Attempt
from .location import without_password
from .schema import REVISIONS, metadata

if TYPE_CHECKING:
    from sqlalchemy.dialects.postgresql import Insert

POSTGRESQL_WRITERS = 8  # of the pool's 15 connections, so that some are left for reading
LOCK_POLL_S = 0.05  # how soon a waiting writer notices that it has been given up
UPGRADE_PATIENCE_S = 300
MIGRATION_LOCK = 0x52494E47
# With a write-ahead log, NORMAL loses nothing to a killed process, and spares each write a wait for the disk.
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL", "secure_delete=ON", "journal_size_limit=16777216")


class Database:
    def __init__(self, url: str) -> None:
        self.name = without_password(url)
        self._engine = self._connect(url)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        # SQLite's own way to queue writers is to sleep and try again.
        self._writers = threading.Semaphore(1 if self._is_sqlite else POSTGRESQL_WRITERS)
        self._file = self._identify_file()
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _connect(self, url: str) -> Engine:
        try:
            parts = make_url(url) if "://" in url else URL.create("sqlite", database=url)
            if parts.get_backend_name() in ("postgres", "postgresql"):
                return _postgresql(parts)
            if parts.get_backend_name() == "sqlite" and parts.database not in (None, "", ":memory:"):
                return _sqlite(Path(str(parts.database)).absolute())
        except (ArgumentError, ValueError):
            pass
        except ImportError:
            raise StoreError("PostgreSQL needs its driver: pip install 'ringfence[postgres]'") from None
        except OSError as error:
            raise StoreError(f"Cannot create the store {self.name}: {error.strerror}. See --store.") from None
        raise StoreError(f"The store must be a file's path or a postgresql:// URL, not {self.name}.")

    def _identify_file(self) -> tuple[int, int] | None:
        if self._is_sqlite:
            with contextlib.suppress(OSError):
                status = os.stat(str(self._engine.url.database))
                return status.st_dev, status.st_ino
        return None

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        # SQLite would go on with the file that has gone. Taking up an empty one would drop the deployed guards.
        if self._identify_file() != self._file:
            raise StoreError(f"The store {self.name} was deleted or replaced while in use. Put it back, or restart.")
        try:
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]  # later lines may quote a row
            raise StoreError(f"The store {self.name} failed: {cause}") from None

    @contextlib.contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, in which rows read `with_for_update` cannot change."""
        attempt = Attempt.current()
        while not self._writers.acquire(timeout=LOCK_POLL_S):
            if not attempt.may_wait:
                raise StoreError(f"The store {self.name} failed: database is locked")
        try:
            with self.read() as connection:
                if self._is_sqlite:
                    _lock_for_writing(connection, attempt)
                yield connection
                attempt.begin_commit()
                connection.commit()
        finally:
            self._writers.release()

    def upsert(self, table: Table) -> "Insert":
        """An insert that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
        insert: Insert = import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}").insert(table)
        return insert

    def whole_part(self, number: ColumnElement[Any]) -> ColumnElement[int]:
        """Of a number that is not negative. PostgreSQL's cast rounds, and SQLite may have no `floor`."""
        return cast(number if self._is_sqlite else func.floor(number), Integer)

    def wipe_deleted(self) -> None:
        if self._is_sqlite:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            if (revision := self._revision(connection)) == REVISIONS[-1]:
                return
        # Another process may be upgrading a large store.
        with Attempt(UPGRADE_PATIENCE_S if revision else PATIENCE_S).running(), self.write() as connection:
            if not self._is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            if self._revision(connection):
                from .migrations import upgrade

                upgrade(connection)
                return
            if clash := metadata.tables.keys() & inspect(connection).get_table_names():
                raise StoreError(f"{self.name} has another program's table {min(clash)!r}. Use an empty database.")
            # The same tables as the migrations make, without the wait for Alembic's import.
            metadata.create_all(connection, checkfirst=False)
            connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
            connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISIONS[-1]}')")

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if revision not in REVISIONS:
            raise StoreError(
                f"The store {self.name} has format {revision}, from a newer release of Ringfence or another program. "
                f"This release knows formats up to {REVISIONS[-1]}: upgrade it."
            )
        return str(revision)

    def close(self) -> None:
        self._engine.dispose()


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if path.parent.name == ".ringfence":
            (path.parent / ".gitignore").write_text("*\n")
        os.close(os.open(path, os.O_CREAT, 0o600))
    options = {"isolation_level": None, "timeout": PATIENCE_S}
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=options, hide_parameters=True)
    event.listen(engine, "connect", _set_pragmas)
    return engine


def _lock_for_writing(connection: Connection, attempt: Attempt) -> None:
    """In short waits, since SQLite's own cannot be cut short."""
    driver = connection.connection.driver_connection
    assert driver
    driver.execute(f"PRAGMA busy_timeout={LOCK_POLL_S * 1000:.0f}")
    try:
        while True:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return
            except OperationalError as error:
                if not (getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY") and attempt.may_wait):
                    raise
    finally:
        driver.execute(f"PRAGMA busy_timeout={PATIENCE_S * 1000}")


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    give_up_at = time.monotonic() + PATIENCE_S
    while True:
        try:
            connection.executescript("".join(f"PRAGMA {pragma};" for pragma in PRAGMAS))
            return
        except sqlite3.OperationalError as error:
            # Two processes that turn on a new file's log at once do not wait for each other.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)


def _postgresql(url: URL) -> Engine:
    limits = {"connect_timeout": "3", "tcp_user_timeout": str(PATIENCE_S * 1000), "keepalives_idle": str(PATIENCE_S)}
    url = url.set(drivername="postgresql+psycopg", query=limits | dict(url.query))
    return create_engine(url, pool_pre_ping=True, hide_parameters=True)
