"""Carries what workers print to the server's own output. It always reads, so that no print() waits for a reader."""

import os
import threading
import time

from ..common.output import FINISH_WITHIN_S, LossyOutput

READ_EVERY_S = 0.001  # so that a loop of prints costs the server little


class OutputRelay:
    def __init__(self, destination: int) -> None:
        self._destination = destination
        self._read_end, self.write_end = os.pipe()
        self._reader = threading.Thread(target=self._relay, name="output relay", daemon=True)

    def start(self) -> None:
        """Once the child has its copy of `write_end`."""
        os.close(self.write_end)
        self._reader.start()

    def _relay(self) -> None:
        with LossyOutput(self._destination) as output:
            while chunk := os.read(self._read_end, 1 << 16):
                output.write(chunk)
                time.sleep(READ_EVERY_S)
            os.close(self._read_end)
            output.wait_until_written()

    def finish(self) -> None:
        """Once the children are dead, wait for their last lines."""
        self._reader.join(FINISH_WITHIN_S)
