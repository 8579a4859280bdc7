"""What lasts between calls. SQLAlchemy is slow to import, so it is left until the store is first used."""

from .store import HISTORY_PATIENCE_S, TURN_PATIENCE_S, Store

__all__ = ["HISTORY_PATIENCE_S", "TURN_PATIENCE_S", "Store"]
