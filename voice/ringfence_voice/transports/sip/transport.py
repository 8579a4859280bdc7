import re
import socket

from ringfence.api.party import Party
from ringfence.common.tasks import Tasks

from ..protocol import Flow, Transport, TransportContext
from .settings import SipSettings

# A Call-ID of ours names the server process that made it.
CALL_ID = re.compile(rb"\n(?:call-id|i)[ \t]*:[ \t]*(ringfence-([0-9]{1,3})-)?(\S{1,200})", re.IGNORECASE)


class Sip(Transport):
    name = "sip"
    title = "SIP"
    port_setting = "--sip-port"
    takes_datagrams = True
    checks_peers = True

    def __init__(self, settings: SipSettings) -> None:
        self.port, self.can_dial = settings.sip_port, bool(settings.sip_server)
        self._settings, self._registering = settings, Tasks()

    def start(self, context: TransportContext) -> None:
        from .user_agent import UserAgent  # needs the sip extra

        self._user_agent = UserAgent(context, self._settings)
        if account := self._user_agent.account:
            self._registering.start(account.stay_registered())

    async def serve_connection(self, connection: socket.socket) -> None:
        await self._user_agent.network.serve(connection)

    def receive_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        self._user_agent.network.receive_datagram(data, source)

    def flow_of(self, data: bytes, source: tuple[str, int]) -> Flow | None:
        found = CALL_ID.search(data)
        return Flow(found[3], data.startswith(b"INVITE"), int(found[2]) if found[2] else None) if found else None

    async def dial(self, party: Party, ring_for: int) -> str:
        return await self._user_agent.dial(party, ring_for)

    async def drain(self) -> None:
        await self._registering.cancel()
        if account := self._user_agent.account:
            await account.unregister()

    async def aclose(self) -> None:
        await self._user_agent.aclose()
