"""Alembic's revisions of the store's format."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def configure(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Inside the caller's transaction, so that a failure leaves the old format whole."""
    command.upgrade(configure(connection), "head")
