"""What lasts between calls. SQLAlchemy is slow to import, so it is left until the store is first used."""

from .store import TURN_PATIENCE_S, Store

__all__ = ["TURN_PATIENCE_S", "Store"]
