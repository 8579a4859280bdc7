"""What the record says of a simulated call."""

from ringfence.store.call_reader import CallFilter
from ringfence.store.schema import metadata


def record_of(call, store):
    """Ends the call, which must be the test's only one."""
    call.hang_up()
    store.flush()
    (found,) = store.open().call_reader.find(CallFilter(), 2)
    return store.open().call_reader.read(found["id"])[0]


def everything_in(store):
    with store.open().database.read() as connection:
        return str([connection.execute(table.select()).all() for table in metadata.sorted_tables])
