"""Compacting an adapter of rank 64 with the shapes of a 7B Llama."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lora_numpy
from measure import Timing, compare
from projects import sh
from report import MemoryRow, Row
from suites import suite

WIDE, WIDER = 4096, 11008
MODULES = {"q": (WIDE, WIDE), "k": (WIDE, WIDE), "v": (WIDE, WIDE), "o": (WIDE, WIDE),
           "gate": (WIDE, WIDER), "up": (WIDE, WIDER), "down": (WIDER, WIDE)}


def write_adapter(folder: Path, layers: int) -> None:
    chance = np.random.default_rng(0)
    lora_numpy.save(folder, {
        f"base_model.model.layers.{layer}.{module}_proj.lora_{factor}.weight":
            (chance.standard_normal(shape, np.float32) / 50).astype("f2")
        for layer in range(layers) for module, (inputs, outputs) in MODULES.items()
        for factor, shape in (("A", (64, inputs)), ("B", (outputs, 64)))}, 64, 128)


def peak_memory(folder: Path, adapter: str) -> int:
    args = json.dumps({"adapter": adapter, "out": f"/tmp/{adapter}", "rank": 16})
    call = {"sandbox": "lora", "argv": ["/run/forkpen/tools/forkpen-lora", "lora_compact"],
            "stdin": args}
    answer = subprocess.check_output(["forkpen", "call", "run", json.dumps(call)], cwd=folder)
    result = json.loads(answer)["result"]
    if result["exit_code"]:
        raise SystemExit(result["stdout"])
    return int(result["usage"]["peak_memory"])


@suite
def lora(scratch: Path) -> Iterator[Row | MemoryRow]:
    folder = scratch / "lora"
    folder.mkdir()
    write_adapter(folder / "small", 2)
    write_adapter(folder / "full", 32)
    sh(folder, "forkpen create lora")
    args = json.dumps({"sandbox": "lora", "adapter": "full", "out": "out", "rank": 16})
    ours = Timing(f"forkpen call lora_compact '{args}'", "forkpen exec lora -- rm -rf out")
    peer = Timing(f"python3 -B {lora_numpy.__file__} full ../numpy-out 16", "rm -rf ../numpy-out")
    compare(folder, ours, peer, runs=1, rounds=3, warmup=1)
    yield Row("`lora_compact`, 224 modules from rank 64 to 16", ours, "numpy", peer, faster=2)
    yield MemoryRow("Its peak memory, against 1.1x that with 14 modules",
                    peak_memory(folder, "full"), 1.1 * peak_memory(folder, "small"))
    sh(folder, "forkpen rm lora")
