"""A small SIP user agent: what a trunk, a PBX or a softphone asks of an endpoint, over UDP, TCP and TLS.

network ──> transactions ──> user_agent ──> line (one for each call: dialog, session timer) ──> media

The agent is on an `agent_line`. To transfer, that sends a REFER, or rings a second line and bridges the two.
"""
