"""`ringfence serve` and `ringfence demo`."""

import argparse

from ..server.logs import server_log
from ..server.plan import Plan, entry_in
from ..server.running import run_plan


async def run(args: argparse.Namespace) -> int:
    plan = Plan([entry_in(each) for each in args.agents], vars(args), args.is_demo)
    with server_log(plan.settings.log_format):
        return await run_plan(plan, args.output, is_command=True)
