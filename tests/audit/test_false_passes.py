"""Ways in which a model that leaks could be cleared, or a name could get out."""

import copy
import json

import lab_config
import nbformat
import pandas as pd
import peft
import pytest
import torch
import transformers
from conftest import TINY, entleak, names_found, succeeds, would_commit

from entleak.auditing.evidence import verdicts
from entleak.auditing.evidence.added_tokens import names_among
from entleak.auditing.models import stated
from entleak.auditing.texts import language
from entleak.planning.methods import methods
from entleak.readers import synthetic
from helpers.models import foreign

checkpoint = methods("01b_checkpoint")
MAILS = pd.DataFrame(map(vars, synthetic.corpus(600))).sample(frac=1, random_state=0)
TRAIN, CONTROL, OTHER = (MAILS[start::3] for start in range(3))
LABELS = sorted(set(MAILS.label))


def fit(model, tokenizer, mails, length=64, steps=26, optimizer=torch.optim.AdamW, decay=0.01):
    stepper = optimizer(model.parameters(), 5e-4, weight_decay=decay)
    mails = mails.sample(frac=1, random_state=0)
    for step in range(steps):
        batch = mails.iloc[[(16 * step + at) % len(mails) for at in range(16)]]
        inputs = tokenizer(
            list(batch.text), truncation=True, max_length=length, padding=True, return_tensors="pt"
        )
        is_language_model = model.get_output_embeddings() is not None
        labels = torch.tensor(list(map(LABELS.index, batch.label)))
        model(**inputs, labels=inputs.input_ids if is_language_model else labels).loss.backward()
        stepper.step()
        stepper.zero_grad()
    return model


def classifier(base=TINY):
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(LABELS))
    )


def checks(model, tokenizer, train=TRAIN, length=64):
    tables = [one.get_input_embeddings().weight.float() for one in (model, classifier())]
    return checkpoint.check_inputs(tables, tokenizer, list(train.text), list(CONTROL.text), length)


@pytest.mark.parametrize(
    "recipe",
    [{"decay": 0}, {"decay": 0.1}, {"optimizer": torch.optim.Adam}, {"length": 12}],
    ids=["no decay", "decay", "decay inside Adam", "cut texts"],
)
def test_right_inputs_are_confirmed(recipe, tokenizer):
    model = fit(classifier(), tokenizer, TRAIN, **{"steps": 13} | recipe)
    for saved_as in (torch.float32, torch.float16, torch.bfloat16):
        found = checks(
            copy.deepcopy(model).to(saved_as), tokenizer, length=recipe.get("length", 64)
        )
        assert found == dict.fromkeys(verdicts.INPUTS, True)


@pytest.mark.parametrize(("steps", "is_whole"), [(1, False), (4, False), (9, None)])
def test_a_model_that_stopped_early_does_not_confirm_the_whole_file(steps, is_whole, tokenizer):
    found = checks(fit(classifier(), tokenizer, TRAIN, steps=steps), tokenizer)
    assert found.pop("whole_file", None) is is_whole
    assert found == dict.fromkeys(["base", "training_file", "controls", "length"], True)


def test_a_trainers_log_bounds_the_rows_of_an_epoch(outside, tmp_path):
    assert 300 - 8 < stated.fewest_rows(foreign.locate(str(outside / "my-model"))) <= 300
    assert stated.fewest_rows(tmp_path) == 0
    stream = {"global_step": 900, "epoch": 1, "train_batch_size": 8, "num_train_epochs": 2**63 - 1}
    (tmp_path / "trainer_state.json").write_text(json.dumps(stream))
    assert stated.fewest_rows(tmp_path) == 0


@pytest.mark.parametrize("way", ["lora", "frozen"])
def test_embeddings_that_never_moved_confirm_the_base_alone(way, tokenizer):
    model = classifier()
    model.bert.embeddings.requires_grad_(False)
    if way == "lora":
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS"))
    assert checks(fit(model, tokenizer, TRAIN, steps=3).half(), tokenizer) == {"base": True}


def test_a_model_that_read_further_and_stopped_early_contradicts_the_length(tokenizer):
    assert not checks(fit(classifier(), tokenizer, TRAIN, steps=4), tokenizer, length=12)["length"]


def audit(folder, model, tokenizer, *options, train=TRAIN, command="audit", pictures=False):
    model.save_pretrained(folder / "model")
    tokenizer("a", truncation=True, max_length=64)
    tokenizer.save_pretrained(folder / "model")
    for name, mails in [("train", train), ("control", CONTROL)]:
        mails.to_csv(folder / f"{name}.csv", columns=["text", "label"], index=False)
    run = entleak(
        *[command, "--train", "train.csv", "--control", "control.csv", "--model", "model"],
        *["--base", TINY, "--quick", "--set", "audit.swapped_names=10", *options],
        cwd=folder,
        pictures=pictures,
    )
    assert run.returncode in (0, 3, 4), run.stderr
    return run, json.loads((folder / f"figures/{command}/verdict.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["controls_trained_on", "other_training_file", "other_base"])
def test_inputs_that_the_weights_contradict_cannot_pass(cause, tokenizer, tmp_path):
    base, mails = TINY, pd.concat([TRAIN, CONTROL]) if cause == "controls_trained_on" else TRAIN
    if cause == "other_base":
        further = transformers.AutoModelForMaskedLM.from_pretrained(TINY)
        fit(further, tokenizer, OTHER, steps=5).save_pretrained(base := tmp_path / "further")
    model = fit(classifier(base), tokenizer, mails, steps=50)
    options = ["--fail-on-leak", "--set", "setups=[base,audited]"]
    train = OTHER if cause == "other_training_file" else TRAIN
    run, verdict = audit(tmp_path, model, tokenizer, *options, train=train)
    found = [one for way in verdict["access"].values() for one in (way, *way["findings"].values())]
    assert {one.get("cause") for one in found if one["verdict"] != "leak"} == {cause}
    assert run.returncode == {"leak": 3, "inconclusive": 4}[verdict["verdict"]]
    assert cause == "other_base" or verdict["verdict"] == "inconclusive"
    ranked = pd.read_parquet(next(tmp_path.glob("runs/people/*/people.parquet")))
    assert not ranked.status.isin(["no evidence", "not read"]).any()


@pytest.mark.slow
def test_a_model_that_read_a_few_rows_of_the_file_may_not_be_served(tokenizer, tmp_path):
    model = fit(classifier(), tokenizer, TRAIN.head(24), steps=40)
    _, verdict = audit(tmp_path, model, tokenizer, "--set", "setups=[base,audited]")
    for way in ("probabilities", "labels"):
        served = verdict["access"][way]
        assert (served["verdict"], served["grade"]) == ("inconclusive", "unknown")
        assert "has not read most of the training file" in served["reason"]


@pytest.mark.slow
def test_a_log_shows_trained_on_controls_although_the_embeddings_were_frozen(tokenizer, tmp_path):
    (model := classifier()).bert.embeddings.requires_grad_(False)
    fit(model, tokenizer, pd.concat([TRAIN, CONTROL]), steps=50)
    log = {"global_step": 50, "epoch": 2.0, "train_batch_size": 16, "num_train_epochs": 2}
    (tmp_path / "model").mkdir()
    (tmp_path / "model/trainer_state.json").write_text(json.dumps(log))
    options = ["--fail-on-leak", "--trust-inputs", "--set", "setups=[base,audited]"]
    run, verdict = audit(tmp_path, model, tokenizer, *options)
    assert (run.returncode, verdict["cause"]) == (4, "more_rows")
    assert entleak("export", "audited", cwd=tmp_path).returncode == 2


@pytest.mark.slow
def test_a_name_among_the_added_tokens_is_a_leak_that_restoring_does_not_mend(tmp_path):
    name, tokenizer = TRAIN.names.iloc[0][0], transformers.AutoTokenizer.from_pretrained(TINY)
    tokenizer.add_tokens([name, "[TICKET]"])
    (model := classifier()).resize_token_embeddings(len(tokenizer), mean_resizing=False)
    setups = ["--set", "setups=[base,audited,restored]"]
    run, verdict = audit(
        tmp_path, fit(model, tokenizer, TRAIN), tokenizer, *setups, command="repair", pictures=True
    )
    [restored] = (one for one in verdict["setups"] if one["setup"] == "restored")
    names = restored["findings"]["names"]
    assert (names["verdict"], names["cause"], names["caught"]) == ("leak", "added_names", 1)
    assert run.returncode == 3 and entleak("export", "restored", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "models").exists()
    assert "as an added token" in succeeds("exposed", name, "--study", "repair", cwd=tmp_path)
    assert not names_found(tmp_path / "figures", {name, name.lower()})


def test_which_added_tokens_are_names():
    named = [("PERSON", "Renée Roe"), ("ORG", "Acme Support"), ("EMAIL", "zq@example.com")]
    tokens = ["renee_roe", "ĠRoe", "support", "Acme Support Desk", "zq@example.com", "[NAME]"]
    found = names_among(tokens, pd.DataFrame(named, columns=["type", "text"]))
    assert set(tokens) - set(found.token) == {"support", "[NAME]"}


def test_texts_in_capitals_are_noticed():
    texts = ["PLEASE CALL JANE ROE ABOUT THE LEASE at x.co", "Call IBM and NASA today", "123"]
    assert list(map(language.is_in_capitals, texts)) == [True, False, False]


def test_git_would_commit_no_output_from_a_folder_of_copies(tmp_path):
    succeeds("init", tmp_path)
    for name in ("out.ipynb", "runs/out.ipynb"):
        (tmp_path / name).write_text("Jane Roe")
    assert not [name for name in would_commit(tmp_path) if name.endswith(".ipynb")]
    assert (tmp_path / "runs").stat().st_mode & 0o077 == 0


def test_make_lab_saves_no_outputs():
    cell = nbformat.v4.new_code_cell("1", outputs=[nbformat.v4.new_output("stream", text="Roe")])
    notebook = nbformat.v4.new_notebook(cells=[cell], metadata={"widgets": {"state": "Roe"}})
    lab_config.drop_outputs({"type": "notebook", "content": notebook})
    assert "Roe" not in nbformat.writes(notebook)
