"""The tables as they are now. A change here needs a revision in migrations/versions, named in REVISIONS."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISIONS = ("0001",)
metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

users = Table(
    "users",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("data", JSON, nullable=False),
    Column("anonymous_since", Double, index=True),
)
entries = Table(
    "entries",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("collection", Text, nullable=False),
    Column("owner", Text),
    Column("data", JSON, nullable=False),
    Column("search_text", JSON),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("ix_entries_collection", "agent", "collection", "id"),
    Index("ix_entries_owner", "agent", "owner"),
    sqlite_autoincrement=True,  # a deleted entry's id is never another's
)
terms = Table(
    "terms",
    metadata,
    Column("field", BigInteger, primary_key=True),
    Column("value", LargeBinary, primary_key=True),
    Column("entry_id", BigInteger, primary_key=True),
    Index("ix_terms_entry", "entry_id", "field", "value"),
    sqlite_with_rowid=False,
)
turns = Table(
    "turns",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("key", Text, nullable=False, unique=True),
    Column("at", Double, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("call_id", Text, nullable=False, index=True),
    Column("channel", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("words", JSON(none_as_null=True)),
    Index("ix_turns_user", "agent", "user_id", "at"),
    Index("ix_turns_thread", "agent", "user_id", "channel", "thread", "at"),
    Index("ix_turns_at", "agent", "at"),
    sqlite_autoincrement=True,
)
steps = Table(
    "steps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("turn_key", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Text),
    Column("verdict", Text, nullable=False),
    Column("duration", Double, nullable=False),
    Column("error", JSON(none_as_null=True)),
    Index("ix_steps_verdict", "verdict", "id"),
    sqlite_autoincrement=True,
)
snapshots = Table(
    "snapshots",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("reference", Text, nullable=False),
    Column("archive", LargeBinary, nullable=False),
)
versions = Table(
    "versions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("snapshot", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("pushed_at", Double, nullable=False),
    UniqueConstraint("agent", "kind", "name", "version", name="uq_versions"),
)
deployments = Table(
    "deployments",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version_id", BigInteger),
    Column("active", Boolean, nullable=False),
)
tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)
