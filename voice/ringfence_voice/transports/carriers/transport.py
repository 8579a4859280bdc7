from ringfence import RingfenceError
from ringfence.api.party import Party

from ..protocol import NotPlaced, Transport, TransportContext
from .dialect import Dialect, Leg
from .placing import Placing


class Carrier(Transport):
    """The transport for a dialect. To call out through the carrier, subclass it with `can_dial` and `request_call`."""

    needs_public_url = True
    names_calls = False  # True if `request_call` returns the id in the call's webhooks, which is then ours too

    def __init__(self, dialect: Dialect, caller_id: str = "") -> None:
        self.name, self.dialect, self.caller_id = dialect.name, dialect, caller_id
        if not dialect.credential:
            raise RingfenceError(f"{dialect.credential_name} is empty, so anybody could sign a {self.name} webhook.")

    def start(self, context: TransportContext) -> None:
        from .routes import carrier_routes

        super().start(context)
        self.placing = Placing(context, self)
        context.add_routes(carrier_routes(self))

    @property
    def url(self) -> str:
        return f"{self.context.url}/{self.name}"

    def describe(self) -> dict[str, str]:
        return {f"{self.title} webhook": f"{self.url}/voice"}

    async def dial(self, party: Party, ring_for: int) -> str:
        return await self.placing.dial(party, ring_for)

    async def request_call(self, leg: Leg) -> str | None:
        """Ask the carrier to ring, and to post to the leg's URLs. Raises NotPlaced."""
        raise NotPlaced(f"{self.title} cannot call out.")
