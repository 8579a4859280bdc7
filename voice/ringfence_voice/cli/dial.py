"""`ringfence dial`."""

import argparse

from ..outbound import place_call


async def run(args: argparse.Namespace) -> int:
    print(place_call(args.number, via=args.via, server=args.server), file=args.output)
    return 0
