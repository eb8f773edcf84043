"""The peer of `lora_compact`: `lora_numpy.py IN OUT RANK`, for an F16 adapter."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS = "adapter_model.safetensors"


def save(folder: Path, tensors: dict[str, NDArray[np.float16]], rank: int, alpha: int) -> None:
    header, end = {}, 0
    for name, tensor in tensors.items():
        header[name] = {"dtype": "F16", "shape": tensor.shape,
                        "data_offsets": [end, end := end + tensor.nbytes]}
    text = json.dumps(header).encode()
    folder.mkdir()
    with open(folder / WEIGHTS, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for tensor in tensors.values():
            file.write(tensor.tobytes())
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": alpha}
    (folder / "adapter_config.json").write_text(json.dumps(config))


def compact(source: Path, out: Path, rank: int) -> None:
    config = json.loads((source / "adapter_config.json").read_text())
    content = np.memmap(source / WEIGHTS, mode="r")
    start = 8 + struct.unpack("<Q", content[:8].tobytes())[0]
    header, result = json.loads(content[8:start].tobytes()), {}

    def read(name: str) -> NDArray[np.float32]:
        data = content[start:][slice(*header[name]["data_offsets"])]
        return data.view("f2").reshape(header[name]["shape"]).astype("f4")

    for a in (name for name in header if ".lora_A." in name):
        b = a.replace("lora_A", "lora_B")
        (qa, ra), (qb, rb) = np.linalg.qr(read(a).T), np.linalg.qr(read(b))
        u, singular, vt = np.linalg.svd(config["lora_alpha"] / config["r"] * rb @ ra.T)
        root = np.sqrt(singular[:rank])
        result[a] = (root[:, None] * vt[:rank] @ qa.T).astype("f2")
        result[b] = (qb @ (u[:, :rank] * root)).astype("f2")
    save(out, result, rank, rank)


if __name__ == "__main__":
    compact(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
