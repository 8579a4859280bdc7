"""The errors that Ringfence raises."""


class RingfenceError(Exception):
    """A problem that the operator can mend. The message names its cause."""


class StoreError(RingfenceError):
    """The database cannot be reached or written."""


class StoreConflict(RingfenceError):
    """Saving would overwrite a change that somebody else has made."""
