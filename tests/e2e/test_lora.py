import hashlib
import json

import numpy as np
import pytest

from adapters import WEIGHTS, factor_names, factors, join, load, product, save, split
from policies import policy_file

PRECISION = {"F32": 2**-21, "F16": 2**-9, "BF16": 2**-6}


@pytest.fixture
def box(pen):
    pen("create", "box")
    return pen


def call(pen, tool, ok=True, **args):
    return pen.call(tool, "--agent", ok=ok, **{"sandbox": "box", "adapter": "in", **args})


def compacted(pen, out="out", **args):
    result = call(pen, "lora_compact", out=out, **args)
    pen("apply", "box")
    config = json.loads((pen.project / out / "adapter_config.json").read_text())
    return result, config, load(pen.project / out)


def best(update, rank):
    u, singular, vt = np.linalg.svd(update, full_matrices=False)
    return u[:, :rank] * singular[:rank] @ vt[:rank]


def assert_close(got, wanted, dtype="F32"):
    assert np.linalg.norm(got - wanted) <= PRECISION[dtype] * np.linalg.norm(wanted)


def mixed_adapter(pen, dtype="F32", rslora=False):
    """Returns each module's update, with the scale that PEFT gives it."""
    chance = np.random.default_rng(1)
    modules = {"layers.0.q": (8, 16), "layers.1.q": (12, 16), "layers.11.q": (8, 16),
               "layers.0.v": (2, 5), "embed_tokens": (8, -3), "conv": (8, 16)}
    tensors = {"odd": (np.arange(3), "U8"), "head.weight": (chance.random((3, 5)), "F16"),
               "steps": (np.arange(2), "I64")}
    for name, (rank, _) in modules.items():
        tensors |= factors(name, chance, rank, dtype=dtype, kernel=(3, 3) * (name == "conv"))
    save(pen.project / "in", tensors, r=8, lora_alpha=16, use_rslora=rslora, bias="none",
         rank_pattern={r"1\.q": 12, "v": 2}, alpha_pattern={"v": 5, "^embed.*": -3})
    stored = load(pen.project / "in")
    return {name: alpha / (rank ** 0.5 if rslora else rank) * product(stored, name)
            for name, (rank, alpha) in modules.items()}


@pytest.mark.parametrize("dtype, rslora", [("F32", False), ("F16", True), ("BF16", False)])
def test_it_is_numpys_best_approximation(box, dtype, rslora):
    updates = mixed_adapter(box, dtype, rslora)
    before = (box.project / "in" / WEIGHTS).read_bytes()
    result, config, tensors = compacted(box, rank=3)
    for name, update in updates.items():
        assert_close(product(tensors, name), best(update, 3), dtype)
    assert (config["r"], config["lora_alpha"], config["use_rslora"]) == (3, 3, False)
    assert config["rank_pattern"] == config["alpha_pattern"] == {r"^layers\.0\.v": 2}
    assert tensors[factor_names("conv")[0]].shape == (3, 48, 3, 3)
    for name in "odd", "head.weight", "steps":
        assert np.array_equal(tensors[name], load(box.project / "in")[name])

    manifest = json.loads((box.project / result["manifest"]).read_text())
    after = (box.project / "out" / WEIGHTS).read_bytes()
    for side, content in ("input", before), ("output", after):
        assert manifest[side] == {"bytes": len(content),
                                  "sha256": hashlib.sha256(content).hexdigest()}
    assert manifest["energy_kept"] == pytest.approx(
        sum(np.sum(best(each, 3) ** 2) for each in updates.values())
        / sum(np.sum(each ** 2) for each in updates.values()))
    assert "not evaluated" in manifest["note"] and len(manifest["modules"]) == len(updates)
    assert (box.project / "in" / WEIGHTS).read_bytes() == before


@pytest.mark.parametrize("share", [0.3, 0.99, 1])
def test_the_smallest_rank_is_chosen(box, share):
    energies = {name: np.cumsum(np.linalg.svd(update, compute_uv=False) ** 2)
                for name, update in mixed_adapter(box).items()}

    def smallest(cumulative):
        return int(np.argmax(cumulative / cumulative[-1] >= share - 1e-12)) + 1

    report = call(box, "lora_choose_rank", min_energy=share)
    own = {module["name"]: module["rank"] for module in report["modules"]}
    assert report["rank"] == smallest(sum(energies.values()))
    assert own == {name: smallest(energy) for name, energy in energies.items()}
    assert compacted(box, min_energy=share)[1]["r"] == report["rank"]
    tensors = compacted(box, "each", min_energy=share, per_module=True)[2]
    assert {name: len(tensors[factor_names(name)[0]]) for name in own} == own
    assert call(box, "lora_choose_rank", adapter="each", min_energy=1)["rank"] == max(own.values())


def test_awkward_factors_keep_their_precision(box):
    chance, tensors = np.random.default_rng(2), {}
    for i in range(60):
        a, b = chance.standard_normal((8, chance.integers(1, 30))), chance.standard_normal((20, 8))
        balance = 10.0 ** chance.integers(-9, 9, 8)
        a, b = [(a * balance[:, None], b / balance), (a, b * 0), (a[[0, 1, 2] * 2 + [3, 3]], b),
                (a * 1e-4 ** np.arange(8)[:, None], b), (a, b[:, [0] * 8])][i % 5]
        tensors |= dict(zip(factor_names(f"m{i}"), [(a, "F32"), (b, "F32")]))
    save(box.project / "in", tensors, r=8, lora_alpha=8)
    stored, result = load(box.project / "in"), compacted(box, rank=6)[2]
    for i in range(60):
        assert_close(product(result, f"m{i}"), best(product(stored, f"m{i}"), 6))


A, B = factor_names("q")


def in_header(name, **members):
    def damage(content):
        header, data = split(content)
        header[name] |= members
        return join(header, data)
    return damage


def test_a_damaged_file_is_named_and_nothing_is_left(box):
    save(box.project / "in", factors("q", np.random.default_rng(3), 4, 10, 10), r=4)
    whole = (box.project / "in" / WEIGHTS).read_bytes()
    for damage, cause in [
        (lambda content: content[:-1], "truncated"),
        (lambda content: content[:20], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: content + b"x", "no tensor"),
        (lambda content: b"\xff" * 99, "not in the safetensors format"),
        (lambda content: b"version https://example.org/spec/v1\n", "Git LFS"),
        (lambda content: content[:-4] + np.float32("nan").tobytes(), "lora_B.weight holds NaN"),
        (in_header(B, data_offsets=[156, 316]), "overlaps"),
        (in_header(B, data_offsets=[2**63 - 161, 2**63 - 1]), "past the end"),
        (in_header(B, shape=[2**62, 4]), "do not fit"),
        (in_header(B, shape=[4, 10]), "do not match"),
        (in_header(B, dtype="I32"), "only F32, F16 and BF16"),
        (lambda content: content.replace(b"lora_B", b"lora_C"), "no lora_B.weight"),
    ]:
        (box.project / "in" / WEIGHTS).write_bytes(damage(whole))
        error = call(box, "lora_compact", ok=False, out="out", rank=2)
        assert cause in error["message"] and error["code"] in ("invalid_args", "unsupported")
    assert box.exec("box", "ls -A").stdout == "in\n"


def test_what_would_come_out_wrong_is_refused_by_name(box):
    plain = factors("q", np.random.default_rng(4), 4)
    for extra, config, cause in [
        ({}, {"use_dora": True}, "DoRA"),
        ({"q.lora_magnitude_vector": (np.ones(2), "F32")}, {}, "DoRA"),
        ({}, {"init_lora_weights": "pissa_niter_4"}, "pissa_niter_4"),
        ({}, {"lora_bias": True}, "lora_bias"),
        ({}, {"peft_type": "ADALORA"}, "ADALORA"),
        ({}, {"r": 5}, "has rank 4"),
        ({}, {"rank_pattern": {"(": 1}}, "no regular expression"),
        (factors("v", np.random.default_rng(4), 4, dtype="F16"), {"lora_alpha": 1e14}, "overflow"),
    ]:
        save(box.project / "in", plain | extra, **{"r": 4, **config})
        assert cause in call(box, "lora_compact", ok=False, out="out", rank=2)["message"]
    save(box.project / "in", plain, r=4)
    for args, cause in [({"rank": 0}, "from 1"), ({"rank": 5}, "own, 4"), ({}, "either"),
                        ({"min_energy": 95}, "up to 1"), ({"min_energy": 0}, "above 0"),
                        ({"rank": 2, "min_energy": 1}, "either"),
                        ({"rank": 2, "out": "in"}, "there already")]:
        assert cause in call(box, "lora_compact", ok=False, **{"out": "out", **args})["message"]
    (box.project / "in" / WEIGHTS).rename(box.project / "in/adapter_model.bin")
    assert "pickle" in call(box, "lora_choose_rank", ok=False, min_energy=1)["message"]
    assert "export a LoRA adapter" in call(box, "gguf_patch", ok=False, offset=1)["message"]


def test_lua_can_call_it_unless_the_policy_has_switched_it_off(box):
    mixed_adapter(box)
    code = """local report, why = forkpen.call("lora_choose_rank", {adapter = "in", min_energy = 1})
              return report and report.rank or why"""
    assert box.call("run_code", sandbox="box", language="lua", code=code)["value"] == "12"
    box("create", "shut", "--policy", policy_file(box, "tools: {deny: [weights]}"))
    assert call(box, "lora_choose_rank", ok=False, sandbox="shut", min_energy=1)["code"] == "denied"
    refusal = box.call("run_code", sandbox="shut", language="lua", code=code)["value"]
    assert "switched off" in refusal
