"""`ringfence audit`."""

import argparse
import logging
import sys

from tqdm import tqdm

from ringfence import RingfenceError

from ..call.settings import SpeechSettings
from ..testing import audit_reports
from ..testing.audit import Audit
from ..testing.callers import BUILT_IN, check_exists
from ..testing.simulator import Simulator
from . import finish_loading


async def run(args: argparse.Namespace) -> int:
    recordings = args.recordings or [BUILT_IN / "probe.ogg", BUILT_IN / "follow_up.ogg"]
    for path in recordings:
        check_exists(path)
    for report in filter(None, (args.junit, args.html)):
        if not report.parent.is_dir() or report.is_dir():
            raise RingfenceError(f"Cannot write {report}: it needs a file's name in a folder that exists.")
    if args.log_level.lower() != "debug":
        logging.getLogger("ringfence").addFilter(lambda record: record.levelno != logging.ERROR)  # they are ours
    with Simulator(SpeechSettings.read(vars(args))) as simulator:
        audit = Audit(simulator, args.agent, *recordings)
        cases = audit.cases()
        finish_loading()
        with tqdm(
            total=len(cases), desc="Breaking processors", unit="call", mininterval=0.2 if sys.stderr.isatty() else 5
        ) as bar:
            for case in audit.run(cases):
                if args.strict and case.warning:
                    case.breaches.append(case.warning)
                bar.update()
        print(audit_reports.table(cases), file=args.output)
        if args.junit:
            args.junit.write_bytes(audit_reports.junit(cases))
        if args.html:
            args.html.write_bytes(audit_reports.page(audit.agent.name, cases))
    return int(any(case.verdict != "ok" for case in cases))
