"""The record of calls. Existing tables only gain empty columns, so a large store is not rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Format 0001 knew of a call only through its turns.
CALLS_FROM_TURNS = """
INSERT INTO calls (
    key, agent, call_id, user_id, started_at, ended_at, outcome, turn_count, blocks, failures, blocked, failed, details
)
SELECT 'from-turns-' || MIN(key), agent, call_id, user_id, MIN(at), MAX(at), 'answered', COUNT(*),
    COUNT(*) FILTER (WHERE outcome = 'blocked'), COUNT(*) FILTER (WHERE outcome = 'failed'),
    COUNT(*) FILTER (WHERE outcome = 'blocked') > 0, COUNT(*) FILTER (WHERE outcome = 'failed') > 0, '{}'
FROM turns WHERE channel = 'voice' GROUP BY call_id, agent, user_id
"""
COUNTS_FROM_TURNS = """
INSERT INTO counts (agent, at, channel, measure, name, count)
SELECT agent, period, channel, measure, name, COUNT(*) FROM (
    SELECT agent, {period} AS period, channel, 'turns' AS measure, outcome AS name FROM turns
    UNION ALL
    SELECT agent, {period}, channel, kind || ' ' || verdict, name FROM steps JOIN turns ON turns.key = turn_key
    WHERE verdict IN ('blocked', 'failed')
) AS measured GROUP BY agent, period, channel, measure, name
"""


def upgrade() -> None:
    op.add_column("turns", sa.Column("call_key", sa.Text()))
    op.add_column("turns", sa.Column("details", sa.JSON(none_as_null=True)))
    op.add_column("steps", sa.Column("start", sa.Double()))
    _create_calls()
    op.create_table(
        "call_events",
        sa.Column("call_key", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
    )
    op.create_table(
        "counts",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("at", sa.BigInteger(), primary_key=True),
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("measure", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    seconds = "at" if op.get_bind().dialect.name == "sqlite" else "FLOOR(at)"
    op.execute(COUNTS_FROM_TURNS.format(period=f"CAST({seconds} AS BIGINT) / 900 * 900"))
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("call_key", sa.Text(), nullable=False, index=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("delivered_at", sa.Double()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text()),
        sa.Column("error", sa.Text()),
    )
    op.create_index("ix_webhooks_due", "webhooks", ["agent", "due_at"])
    op.create_table(
        "recordings",
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("host", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("call_key", sa.Text(), index=True),
    )
    op.create_table(
        "states",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("user_id", sa.Text(), primary_key=True),
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("thread", sa.Text(), primary_key=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
    )
    op.create_index("ix_states_updated", "states", ["agent", "updated_at"])
    op.create_table(
        "settings",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.JSON(), nullable=False),
    )


def _create_calls() -> None:
    op.create_table(
        "calls",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("direction", sa.Text()),
        sa.Column("caller", sa.Text()),
        sa.Column("called", sa.Text()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("seen_at", sa.Double()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("turn_count", sa.Integer(), nullable=False),
        sa.Column("blocks", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("analysis", sa.JSON(none_as_null=True)),
    )
    op.execute(CALLS_FROM_TURNS)
    op.create_index("ix_calls_call_id", "calls", ["call_id"])
    op.create_index("ix_calls_seen", "calls", ["agent", "seen_at"])
    op.create_index("ix_calls_started", "calls", ["agent", "started_at", "outcome", "direction"])
    for column in ("user_id", "caller", "called", "outcome", "blocked", "failed"):
        op.create_index(f"ix_calls_{column}", "calls", ["agent", column, "started_at"])
