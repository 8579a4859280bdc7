"""A small SIP user agent: UDP and TCP, G.711, and what a trunk, a PBX or a softphone asks of an endpoint.

network ──> transactions ──> user_agent ──> line (one for each call: dialog, session timer, transfer) ──> rtp
"""
