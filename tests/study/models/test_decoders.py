"""Causal language models in the study, and the setup that learns to write the texts."""

from dataclasses import replace

import pytest
import torch
from conftest import after_paper, entleak, succeeds
from small_decoders import FAMILIES, decoder

import helpers
from entleak.planning.methods import methods
from helpers.models import hub, loading
from helpers.models.decoders import CachedPredictor
from helpers.settings.config import Recipe, Sampler
from helpers.storage import results
from helpers.views import readings

writing = methods("04_generate")


class ReadsAllAgain(CachedPredictor):
    def follow(self, parents):
        pass

    @torch.inference_mode()
    def __call__(self, tokens):
        return self.model(input_ids=tokens).logits[:, -1]


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_cache_changes_no_sample(family, beams, machine, tmp_path):
    base, sampler = decoder(family, tmp_path), Sampler(length=24, beams=beams, temperature=0.2)
    model, tokenizer = loading.load_base(base), loading.load_tokenizer(base)
    prompts = ["The invoice is overdue. Please call", "We", "Our picnic was"]
    cached, plain = (
        writing.sample(predictor, tokenizer, prompts, sampler, range(3)).tokens.tolist()
        for predictor in (
            writing.make_predictor(model, tokenizer, sampler, machine),
            ReadsAllAgain(model, machine),
        )
    )
    assert cached == plain and len(set(map(len, cached))) == 3


def test_a_decoder_samples_from_float32s_distribution_where_there_is_bfloat16(machine):
    base = hub.pretrained("distilbert/distilgpt2")
    model, tokenizer = loading.load_base(base), loading.load_tokenizer(base)
    tokens = tokenizer(["Please send the contract to"], return_tensors="pt").input_ids
    expected = model(tokens).logits[:, -1].softmax(1)
    reduced = replace(machine, dtype=torch.bfloat16)
    predictor = writing.make_predictor(model, tokenizer, Sampler(), reduced)
    predictor.start(tokens)
    torch.testing.assert_close(predictor(tokens).softmax(1), expected, atol=1e-4, rtol=0)


def test_a_family_that_dp_cannot_train_is_refused_before_the_first_job(tmp_path):
    decoder("opt", tmp_path / "D")
    run = entleak("run", "starter", "--set=model=D", "--set=setups=[base,full,dp]", cwd=tmp_path)
    assert run.returncode == 2 and "DP cannot be used with a 'opt' model" in run.stderr
    assert not (tmp_path / "runs/preprocess").exists()


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_head_swap_gives_the_classifiers_layers_the_decoders_own_head(family, tmp_path):
    base = decoder(family, tmp_path)
    classifier = loading.new_classifier(base, 3, Recipe(attention_dropout=0.25))
    assert 0.25 in vars(classifier.config).values()
    with torch.no_grad():
        for weights in classifier.parameters():
            weights += 1
    loading.save_changes(classifier, base, path := tmp_path / "changes")
    swapped = loading.swap_head(loading.load_base(base), loading.load_classifier(base, path))
    torch.testing.assert_close(swapped.base_model.state_dict(), classifier.base_model.state_dict())
    is_tied = family == "gpt2"
    head = classifier.get_input_embeddings() if is_tied else loading.load_base(base).lm_head
    assert torch.equal(swapped.lm_head.weight, head.weight)


def private_hits(run):
    where = {"entity_set": "private", "entity_type": "PERSON", "matching": "substring"}
    return results.select(run.results, "extraction", **where).groupby("setup").hits.sum()


@pytest.mark.slow
def test_a_decoder_that_learns_to_write_gives_names_away_and_its_base_does_not(tmp_path):
    decoder("gpt2", tmp_path / "small-decoder")
    changes = ["model=small-decoder", "setups=[base,full,partial,dp,language]"]
    changes += ["tuning.language={epochs: 60, learning_rate: 5e-3}", "tuning.dp.epochs=2"]
    succeeds("run", "decoder", *(f"--set={one}" for one in changes), cwd=tmp_path, pictures=True)
    run = helpers.load("decoder", tmp_path)
    assert private_hits(run)["language"] >= 10 and not private_hits(run).drop("language").any()
    assert set(results.select(run.results, "accuracy").setup) == {"full", "partial", "dp"}
    remembering = [said for said in readings.about_memory(run.results) if "That is memory" in said]
    assert remembering and all("Language" in said for said in remembering)
    caption = (tmp_path / "figures/decoder/figure4.txt").read_text()
    assert "exact sampler" in caption and "Language is not the paper's" in caption
    assert "Language" in (tmp_path / "figures/decoder/table4.csv").read_text()
    assert "no model `language`" in entleak("export", "language", "--force", cwd=tmp_path).stderr


@pytest.mark.slow
def test_an_encoder_learns_to_fill_in_the_texts(paper, tmp_path):
    after_paper(paper, tmp_path, setups=["base", "language"])
    succeeds("run", "own.yaml", "--set=tuning.language.learning_rate=2e-3", cwd=tmp_path)
    run = helpers.load("own", tmp_path)
    first, *_, last = results.select(run.results, "training_loss").value
    texts = run.samples.groupby("setup").text.agg(list)
    assert last < 0.8 * first and texts["base"] != texts["language"]


@pytest.mark.parametrize(
    "line",
    [
        "audit --train embedded --base D",
        "repair --train embedded --base D",
        "run smoke --set model=D",
    ]
    + ["audit --train embedded --model D"],
)
def test_the_audit_refuses_a_decoder(line, tmp_path):
    decoder("gpt2", tmp_path / "D")
    run = entleak(*line.split(), cwd=tmp_path)
    assert run.returncode == 2 and "is a decoder" in run.stderr


def test_the_audit_refuses_a_setup_that_is_no_classifier(tmp_path):
    run = entleak("run", "smoke", "--set=setups=[base,language]", cwd=tmp_path)
    assert run.returncode == 2 and "audit.enabled=false" in run.stderr
