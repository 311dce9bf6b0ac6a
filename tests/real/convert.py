"""Convert SmolLM2-135M-Instruct from safetensors to 8-bit GGUF, without torch.

Usage: python -m tests.real.convert MODEL_FOLDER OUTPUT.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors

QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def convert(folder, output):
    config = read_json(folder / "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    add_dimensions(writer, config)
    add_tokenizer(writer, folder, config)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def add_dimensions(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, folder, config):
    tokenizer = read_json(folder / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # The chat template opens with that token already.
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for source, tensor in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        weights = as_float32(source, tensor)
        if heads := rotary_heads.get(source.split(".")[-2]):
            # transformers keeps the two halves of each rotary pair apart; llama.cpp wants them adjacent.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        name = names.get_name(source, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION)


def as_float32(name, tensor):
    if tensor["dtype"] != "BF16":
        raise ValueError(f"{name} is {tensor['dtype']}; only BF16 weights can be converted.")
    # numpy has no bfloat16, but one is the upper half of a float32.
    bits = np.frombuffer(tensor["data"], dtype="<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
