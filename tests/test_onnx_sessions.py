import numpy as np
import onnx
import psutil
import pytest

from ringfence import RingfenceError
from ringfence_voice.common.onnx_sessions import open_session

SIZE = 64


def write_model(path, factor):
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, SIZE]) for name in "xy"]
    weights = onnx.numpy_helper.from_array(np.eye(SIZE, dtype=np.float32) * factor, "w")
    product = onnx.helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = onnx.helper.make_graph([product], "times", ends[:1], ends[1:], [weights], doc_string="." * factor)
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)
    return path


def factor_of(session):
    return session.run(None, {"x": np.ones((1, SIZE), np.float32)})[0].mean()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RINGFENCE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_weights_are_mapped_from_one_copy_which_follows_the_model(cache, tmp_path):
    first = open_session(write_model(tmp_path / "m.onnx", 2))
    (weights,) = cache.rglob("weights")
    assert str(weights) in {each.path for each in psutil.Process().memory_maps()}
    second = open_session(write_model(tmp_path / "m.onnx", 3))
    assert (factor_of(first), factor_of(second), len(list(cache.rglob("weights")))) == (2, 3, 1)


def test_a_cache_that_is_unwritable_or_damaged_costs_only_memory(cache, tmp_path):
    cache.touch()
    model = write_model(tmp_path / "m.onnx", 2)
    assert factor_of(open_session(model)) == 2
    cache.unlink()
    open_session(model)
    next(cache.rglob("weights")).write_bytes(b"")
    assert factor_of(open_session(model)) == 2


def test_a_damaged_model_is_named(cache, tmp_path):
    (tmp_path / "m.onnx").write_text("not a model")
    with pytest.raises(RingfenceError, match=r"m\.onnx is damaged"):
        open_session(tmp_path / "m.onnx")
