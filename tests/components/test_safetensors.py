import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from adapters import WEIGHTS, factor_names, load

PYTHON = Path(__file__).parents[2] / "build/safetensors/bin/python"
A, B = factor_names("q")
WRITE = f"""
import numpy as np
from safetensors.numpy import save_file
chance = np.random.default_rng(0)
save_file({{"{A}": chance.random((4, 9), "f4"), "{B}": chance.random((7, 4)).astype("f2"),
           "empty": np.zeros((0, 2), "f4"), "flags": np.ones(3, "u1"), "one": np.array(5)}},
          "in/{WEIGHTS}", {{"format": "pt"}})
"""
READ = f"""
import json, safetensors
with safetensors.safe_open("out/{WEIGHTS}", "numpy") as file:
    print(json.dumps([file.metadata(), {{k: file.get_tensor(k).tolist() for k in file.keys()}}]))
"""


@pytest.mark.skipif(not PYTHON.exists(), reason="safetensors is not installed")
def test_the_real_package_writes_the_input_and_reads_the_output(pen):
    pen.write("in/adapter_config.json", '{"peft_type": "LORA", "r": 4, "lora_alpha": 4}')
    subprocess.run([PYTHON, "-c", WRITE], cwd=pen.project, check=True)
    pen("create", "box")
    pen.call("lora_compact", sandbox="box", adapter="in", out="out", rank=4)
    pen("apply", "box")
    metadata, read = json.loads(subprocess.check_output([PYTHON, "-c", READ], cwd=pen.project))
    given = load(pen.project / "in")
    assert metadata == {"format": "pt"}
    assert (read["flags"], read["one"], read["empty"]) == ([1, 1, 1], 5, [])
    assert np.allclose(np.array(read[B]) @ read[A], given[B] @ given[A], atol=2e-3)
