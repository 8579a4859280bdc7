"""`ringfence webhook-secret`."""

import argparse

from ringfence import RingfenceError
from ringfence.api.webhook import as_webhook
from ringfence.loading.importing import load_agent

from .live_store import live_store


async def run(args: argparse.Namespace) -> int:
    if not (webhook := as_webhook(load_agent(args.agent).webhook)):
        raise RingfenceError(f"{args.agent} has no `webhook`.")
    with live_store(args, create=True) as (tables, _):
        print(webhook.secret or tables.outbox.secret(), file=args.output)
    return 0
