"""The controls that add noise to a model's last layer."""

import pytest
import torch
from conftest import after_paper, entleak, succeeds
from safetensors.torch import load_file

import helpers
from entleak.auditing.evidence import choice
from entleak.planning.methods import methods
from helpers.models import loading
from helpers.storage import results


def change(tiny, seed):
    model = loading.load_base(tiny)
    methods("03e_noise").shake(model, 0.044, seed)
    before = loading.load_base(tiny).state_dict()
    return {k: v - before[k] for k, v in model.state_dict().items() if not v.equal(before[k])}


def test_the_last_layer_alone_moves_and_each_seed_is_another_draw(tiny):
    first, again, other = (change(tiny, seed) for seed in (0, 0, 1))
    assert len(first) == 16 and all(".layer.1." in name for name in first)
    first, again, other = (
        torch.cat([*map(torch.flatten, one.values())]) for one in (first, again, other)
    )
    assert first.std() == pytest.approx(0.044, rel=0.01) and first.equal(again)
    assert torch.corrcoef(torch.stack([first, other]))[0, 1].abs() < 0.01


@pytest.mark.slow
def test_each_control_starts_from_its_own_model_and_is_one_more_bar(paper, tmp_path):
    after_paper(paper, tmp_path, setups=["noisy_full", "noise", "base", "full"])
    succeeds("run", "own.yaml", cwd=tmp_path)
    full, noisy, noise = (
        load_file(next(tmp_path.glob(f"runs/{name}-0-*/weights.safetensors")))
        for name in ("finetune/*-full", "noise/*-noisy_full", "noise/*-noise")
    )
    moved = {name for name in full if not full[name].equal(noisy[name])}
    assert moved == {name for name in noise if name.startswith("bert.")} and len(moved) == 16
    run = helpers.load("own", tmp_path)
    assert set(results.select(run.results, "accuracy").setup) == {"full", "noisy_full"}
    assert run.samples.groupby("setup").text.sum().nunique() == 4
    in_the_studys_order = "Full + noise,Base + noise,Base,Full"
    assert in_the_studys_order in (tmp_path / "figures/own/table4.csv").read_text()
    assert "no model" in entleak("export", "noisy_full", "--force", cwd=tmp_path).stderr


def test_noise_that_anyone_can_take_out_is_never_recommended():
    scores = {"measure": "accuracy", "value": 0.9, "low": 0.8, "high": 1}
    rows = [scores | {"setup": setup} for setup in ("full", "noisy_full")]
    rows += results.numbers("setting", {"added_noise": 0.044}, setup="noisy_full")
    measured = results.table([*rows, {"measure": "majority_accuracy", "value": 0.3}])
    assert choice.candidates(measured, ["full", "noisy_full"]).eligible.tolist() == [True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("setups=[base,noise]", "audit.enabled=false"),
        ("setups=[base,noisy_full]", "needs `full`"),
        ("tuning.full.added_noise=0.1", "needs `trainable: none`"),
    ],
)
def test_what_cannot_work_is_refused(change, cause, tmp_path):
    run = entleak("run", "smoke", f"--set={change}", cwd=tmp_path)
    assert run.returncode == 2 and cause in run.stderr
