import socket
from typing import TYPE_CHECKING

from ringfence.api.party import Party
from ringfence.common.tasks import Tasks

from ..protocol import Flow, Transport, TransportContext
from .flows import call_id_in, process_named_in
from .settings import SipSettings
from .tls import Certificates

if TYPE_CHECKING:
    from .network import Network


class Sip(Transport):
    name = "sip"
    title = "SIP"
    port_setting = "--sip-port"
    takes_datagrams = True
    checks_peers = True

    def __init__(self, settings: SipSettings) -> None:
        self.port, self.can_dial = settings.sip_port, bool(settings.sip_server)
        self._settings, self._registering, self._finding = settings, Tasks(), Tasks()
        uses_tls = settings.sip_tls_port is not None or settings.server_transport == "TLS"
        self._certificates = Certificates(settings) if uses_tls else None

    def start(self, context: TransportContext) -> None:
        from .user_agent import UserAgent  # needs the sip extra

        self._user_agent = UserAgent(context, self._settings, self._certificates)
        self.network: Network = self._user_agent.network
        if account := self._user_agent.account:
            self._finding.start(account.keep_finding_server())
            if self._settings.registers and context.process_index == 0:
                self._registering.start(account.stay_registered())

    def describe(self) -> dict[str, str]:
        settings = self._settings
        return {
            "SIP server": settings.sip_server and f"{settings.sip_server}, over {settings.server_transport}",
            "SIP calls": "only with TLS and SRTP" * settings.sip_require_encryption,
        }

    async def serve_connection(self, connection: socket.socket) -> None:
        await self.network.serve(connection, "TCP")

    def receive_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        self.network.receive_datagram(data, source)

    def flow_of(self, data: bytes, source: tuple[str, int]) -> Flow | None:
        call_id = call_id_in(data)
        return Flow(call_id, data.startswith(b"INVITE"), process_named_in(data)) if call_id else None

    async def dial(self, party: Party, ring_for: int) -> str:
        return await self._user_agent.dial(party, ring_for)

    async def drain(self) -> None:
        await self._registering.cancel()
        if account := self._user_agent.account:
            await account.unregister()

    async def aclose(self) -> None:
        await self._finding.cancel()
        await self._user_agent.aclose()


class SipTlsPort(Transport):
    """A second door to `Sip`, which must be started first, and whose calls these are."""

    name = "sip-tls"
    title = "SIP over TLS"
    port_setting = "--sip-tls-port"
    checks_peers = True

    def __init__(self, sip: Sip, settings: SipSettings) -> None:
        self.port, self._sip = settings.sip_tls_port, sip

    def start(self, context: TransportContext) -> None:
        self._sip.network.ports["TLS"] = context.port

    async def serve_connection(self, connection: socket.socket) -> None:
        await self._sip.network.serve(connection, "TLS")


def sip_transports(settings: SipSettings) -> list[Transport]:
    if not settings.has_sip:
        return []
    sip = Sip(settings)
    return [sip] if settings.sip_tls_port is None else [sip, SipTlsPort(sip, settings)]
