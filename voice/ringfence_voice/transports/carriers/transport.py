from ringfence import RingfenceError

from ..protocol import Transport, TransportContext
from .dialect import Dialect


class Carrier(Transport):
    """The transport for a dialect. To call out through the carrier, subclass it with `can_dial` and `dial`."""

    needs_public_url = True

    def __init__(self, dialect: Dialect) -> None:
        self.name, self.dialect = dialect.name, dialect
        if not dialect.credential:
            raise RingfenceError(f"{dialect.credential_name} is empty, so anybody could sign a {self.name} webhook.")

    def start(self, context: TransportContext) -> None:
        from .routes import carrier_routes

        super().start(context)
        context.add_routes(carrier_routes(context, self.dialect))

    @property
    def webhook_url(self) -> str:
        return f"{self.context.url}/{self.name}/voice"

    def describe(self) -> dict[str, str]:
        return {f"{self.title} webhook": self.webhook_url}
