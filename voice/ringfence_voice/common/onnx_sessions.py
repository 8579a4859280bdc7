"""ONNX Runtime, set up for many calls at once."""

from pathlib import Path
from typing import Any

import onnxruntime

from ringfence import RingfenceError

onnxruntime.disable_telemetry_events()  # for a program that loaded it before this package could set its variable


def open_session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # calls run side by side; a thread pool for each would only spin
    options.enable_cpu_mem_arena = False  # or the longest sentence's memory is held for good
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise RingfenceError(f"The model {path} is damaged; delete it and try again. ({error})") from None
