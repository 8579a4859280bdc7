"""Writes OpenAI's whisper-tiny in the form that faster-whisper reads. Its own converter would need PyTorch.

Run it with the Wyoming servers' Python: convert_whisper.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

folder = Path(sys.argv[1])
names = ("model.safetensors", "tokenizer.json", "config.json")
weights_file, tokenizer_file, config_file = (hf_hub_download("openai/whisper-tiny", name) for name in names)
weights, config = load_file(weights_file), json.loads(Path(config_file).read_text())


def norm(spec, name):
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]


def linear(spec, *names):
    matrices = [weights[f"{name}.weight"] for name in names]
    biases = [weights.get(f"{name}.bias", np.zeros(len(matrices[0]), np.float32)) for name in names]
    spec.weight, spec.bias = np.concatenate(matrices), np.concatenate(biases)


def attention(spec, name, groups):
    norm(spec.layer_norm, f"{name}_layer_norm")
    for each, group in zip(spec.linear, [*groups, ["out"]], strict=True):
        linear(each, *(f"{name}.{part}_proj" for part in group))


layers, heads = config["encoder_layers"], config["encoder_attention_heads"]
model = WhisperSpec(layers, heads, layers, heads)
for side, name in ((model.encoder, "model.encoder"), (model.decoder, "model.decoder")):
    side.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
    norm(side.layer_norm, f"{name}.layer_norm")
    for number, layer in enumerate(side.layer):
        at = f"{name}.layers.{number}"
        attention(layer.self_attention, f"{at}.self_attn", ["qkv"])
        if side is model.decoder:
            attention(layer.attention, f"{at}.encoder_attn", ["q", "kv"])
        norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
        linear(layer.ffn.linear_0, f"{at}.fc1")
        linear(layer.ffn.linear_1, f"{at}.fc2")
linear(model.encoder.conv1, "model.encoder.conv1")
linear(model.encoder.conv2, "model.encoder.conv2")
model.decoder.embeddings.weight = model.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]

tokens = Tokenizer.from_file(tokenizer_file).get_vocab()
model.register_vocabulary(sorted(tokens, key=tokens.get))
model.config.suppress_ids, model.config.suppress_ids_begin = config["suppress_tokens"], config["begin_suppress_tokens"]
model.config.lang_ids, model.config.alignment_heads = list(range(tokens["<|en|>"], tokens["<|translate|>"])), []
model.validate()
model.optimize(quantization="int8")
folder.mkdir(exist_ok=True)
model.save(str(folder))
shutil.copy(tokenizer_file, folder / "tokenizer.json")
