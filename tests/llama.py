"""A real llama-server on loopback, with a small model from the hub. Run this to print the model's file."""

import contextlib
import json
import os
import time

import httpx2
import numpy as np
from huggingface_hub import hf_hub_download

from programs import running
from ringfence_voice.common.downloads import cache_folder
from support import free_port, system_program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTALLED = cache_folder() / "tests/llama.cpp/bin/llama-server"  # by .ci/run
SETTINGS = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "block_count": "num_hidden_layers",
    "feed_forward_length": "intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
    "bos_token_id": "bos_token_id",
    "eos_token_id": "eos_token_id",
}


def model_file():
    target = cache_folder() / "tests/smollm2-135m.gguf"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        _convert(unfinished := target.with_suffix(f".{os.getpid()}"))
        unfinished.rename(target)
    return target


def _read(name):
    with open(hf_hub_download(MODEL, name), "rb") as file:
        return file.read()


def _convert(target):
    import gguf
    import safetensors

    config, tokenizer, chat = (
        json.loads(_read(f"{name}.json")) for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(target, "llama")
    for ours, theirs in SETTINGS.items():
        getattr(writer, f"add_{ours}")(config[theirs])
    numbers, special = tokenizer["model"]["vocab"], {each["id"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in range(len(numbers))])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize(_read("model.safetensors")):
        assert tensor["dtype"] == "BF16"  # the upper half of a float32
        weights = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, and transformers halves
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def llama_server(folder, *options):
    """Yields its URL once it has loaded the model. Replies are short, and take one core."""
    port, program = free_port(), str(INSTALLED) if INSTALLED.exists() else "llama-server"
    system_program(program)  # before the model is fetched
    place = ["--host", "127.0.0.1", "--port", port, "--offline", "--no-webui"]
    sizes = ["--threads", 1, "--parallel", 1, "--ctx-size", 4096, "--n-predict", 160]
    with running(folder, program, "--model", model_file(), "--jinja", *place, *sizes, *options) as server:
        while not _is_ready(port):
            assert server.poll() is None, server.log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"


def _is_ready(port):
    with contextlib.suppress(httpx2.TransportError):
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success


if __name__ == "__main__":
    print(model_file())
