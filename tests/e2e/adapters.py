"""Writes and reads PEFT adapters with numpy alone."""

import json
import struct

import numpy as np

WEIGHTS = "adapter_model.safetensors"
PREFIX = "base_model.model."


def encode(array, dtype):
    if dtype == "BF16":
        return (array.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    return array.astype({"F32": "<f4", "F16": "<f2", "I64": "<i8", "U8": "u1"}[dtype]).tobytes()


def decode(data, dtype):
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").astype(float)
    kind = {"F32": "<f4", "F16": "<f2", "I64": "<i8", "U8": "u1"}[dtype]
    return np.frombuffer(data, kind).astype(float)


def join(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def split(content):
    end = 8 + struct.unpack_from("<Q", content)[0]
    return json.loads(content[8:end]), content[end:]


def save(folder, tensors, **config):
    """`tensors` has an array and a type for each name."""
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, (array, dtype) in tensors.items():
        start = len(data)
        data += encode(array, dtype)
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, len(data)]}
    folder.mkdir(exist_ok=True)
    (folder / WEIGHTS).write_bytes(join(header, data))
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", **config}))


def load(folder):
    header, data = split((folder / WEIGHTS).read_bytes())
    header.pop("__metadata__")
    return {name: decode(data[slice(*each["data_offsets"])], each["dtype"]).reshape(each["shape"])
            for name, each in header.items()}


def factor_names(module):
    kind = "lora_embedding_{}" if "embed" in module else "lora_{}.weight"
    return [f"{PREFIX}{module}.{kind.format(letter)}" for letter in "AB"]


def factors(module, chance, rank, inputs=48, outputs=40, dtype="F32", kernel=()):
    """Its singular values fall off, as a trained adapter's do."""
    falling = (0.7 ** np.arange(rank))[:, None] * chance.standard_normal((rank, rank))
    a = falling @ chance.standard_normal((rank, inputs * int(np.prod(kernel)))) / rank
    b = chance.standard_normal((outputs, rank, *[1] * len(kernel))) / 10
    return dict(zip(factor_names(module), [(a.reshape(rank, inputs, *kernel), dtype), (b, dtype)]))


def product(tensors, module):
    a, b = (tensors[name].reshape(len(tensors[name]), -1) for name in factor_names(module))
    return b @ a
