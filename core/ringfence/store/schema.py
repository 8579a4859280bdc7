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

REVISIONS = ("0001", "0002")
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
    Column("call_key", Text),  # none on text, and in turns from format 0001
    Column("details", JSON(none_as_null=True)),  # what is shown and never searched, such as timings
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
    Column("start", Double),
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
# One agent's part of a call. A call that is handed on has a row for each part, with one `call_id`.
calls = Table(
    "calls",
    metadata,
    Column("key", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("call_id", Text, nullable=False, index=True),
    Column("user_id", Text, nullable=False),
    Column("direction", Text),  # unknown for calls from format 0001
    Column("caller", Text),
    Column("called", Text),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("seen_at", Double),  # only while it is live: when its server last said so
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("turn_count", Integer, nullable=False),
    Column("blocks", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("blocked", Boolean, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("details", JSON, nullable=False),  # what is shown and never searched, such as a transfer
    Column("analysis", JSON(none_as_null=True)),  # the model's summary and fields
    Index("ix_calls_seen", "agent", "seen_at"),
    Index("ix_calls_started", "agent", "started_at", "outcome", "direction"),
    *(
        Index(f"ix_calls_{column}", "agent", column, "started_at")
        for column in ("user_id", "caller", "called", "outcome", "blocked", "failed")
    ),
)
# What happens on a call outside its turns, such as the greeting or a hook.
call_events = Table(
    "call_events",
    metadata,
    Column("call_key", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("details", JSON, nullable=False),
)
# Totals for each period, so that a chart need not read every turn.
counts = Table(
    "counts",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("measure", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("call_key", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double),  # none once it has been delivered or given up
    Column("delivered_at", Double),
    Column("attempts", Integer, nullable=False),
    Column("body", Text),  # kept between attempts, so that each sends the same
    Column("error", Text),
    Index("ix_webhooks_due", "agent", "due_at"),
)
recordings = Table(
    "recordings",
    metadata,
    Column("path", Text, primary_key=True),  # without the files' endings
    Column("host", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("call_key", Text, index=True),  # none once the call is deleted, until a machine that has the files sees that
)
states = Table(
    "states",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    Column("data", JSON, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("ix_states_updated", "agent", "updated_at"),
)
settings = Table(
    "settings",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
