"""What the record says of a simulated call."""

from ringfence.store.call_reader import CallFilter


def record_of(call, store):
    """Ends the call, which must be the test's only one."""
    call.hang_up()
    store.flush()
    (found,) = store.open().call_reader.find(CallFilter(), 2)
    return store.open().call_reader.read(found["id"])[0]
