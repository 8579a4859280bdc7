"""ONNX Runtime, set up for many calls at once."""

import contextlib
import hashlib
import platform
import shutil
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime

from ringfence import RingfenceError

from .cores import instruction_sets
from .downloads import cache_folder

onnxruntime.disable_telemetry_events()  # for a program that loaded it before this package could set its variable

MODEL = "model.onnx"
WEIGHTS_APART = {
    "session.optimized_model_external_initializers_file_name": "weights",
    "session.optimized_model_external_initializers_min_size_in_bytes": "4096",
    "session.save_external_prepacked_constant_initializers": "1",
}


def open_session(path: Path) -> Any:
    """From a copy that is prepared once for this processor. Its weights are mapped, so all processes share them."""
    with contextlib.suppress(Exception):  # its errors share no base class; the cache may be full, or read-only
        options = _options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return _session(_prepared(path), options)
    try:
        return _session(path, _options())
    except Exception as error:
        raise RingfenceError(f"The model {path} is damaged; delete it and try again. ({error})") from None


def _prepared(path: Path) -> Path:
    status = path.stat()
    recipe = (
        status.st_size,
        status.st_mtime_ns,
        onnxruntime.__version__,
        platform.machine(),
        sorted(instruction_sets()),
    )
    copies = cache_folder() / "prepared" / _digest(path.resolve())
    if not (copy := copies / _digest(recipe)).is_dir():
        shutil.rmtree(copies, ignore_errors=True)  # those of an earlier model, runtime or processor
        copies.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copies.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            options = _options()
            options.optimized_model_filepath = str(draft / MODEL)
            for name, value in WEIGHTS_APART.items():
                options.add_session_config_entry(name, value)
            _session(path, options)
            draft.rename(copy)
    return copy / MODEL


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # calls run side by side; a thread pool for each would only spin
    options.enable_cpu_mem_arena = False  # or the longest sentence's memory is held for good
    options.log_severity_level = 3
    return options


def _session(path: Path, options: Any) -> Any:
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
