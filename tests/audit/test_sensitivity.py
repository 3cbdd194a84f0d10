"""From the user's file to the noisy sum: one row or person moves it by the clip norm at most."""

import math
from collections import Counter
from unittest import mock

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from opacus.accountants import PRVAccountant
from torch.nn.functional import one_hot
from torch.utils.data import DataLoader, TensorDataset

from entleak.auditing.evidence import privacy
from entleak.auditing.models.sentences import SentenceEncoder
from entleak.auditing.texts import copies
from entleak.auditing.texts.remedies import as_trained
from entleak.planning.methods import methods
from entleak.readers import synthetic
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from helpers.errors import InputError
from helpers.models import vocabulary
from helpers.models.loading import new_classifier
from helpers.models.paths import network_for
from helpers.settings import recipes, studies

reading, finetune, head = map(methods, ["01_preprocess", "03_finetune", "03c_private_head"])
REPAIR = studies.load_study("repair")
MAILS = pd.DataFrame(map(vars, synthetic.corpus(40)))[["text", "label"]]
CLASSES = sorted(set(MAILS.label))
FILE = MAILS.assign(author=[f"author {row % 9}" if row % 4 else "" for row in range(40)])
any_text = st.sampled_from(list(MAILS.text)) | st.text("abc xyz!0é", min_size=1).filter(str.strip)
any_rows = st.lists(st.tuples(any_text, st.sampled_from(CLASSES)), min_size=1, max_size=6)


def training_texts(table, folder, person):
    table.to_csv(folder / "file.csv", index=False)
    corpus = open_corpus([str(folder / "file.csv")], "text", "label", header=True, person=person)
    rows = pd.DataFrame(reading.usable(corpus, Counter()), columns=Record._fields)
    texts = methods("01a_texts").split_by_lot(rows, {"test": 0.2}, 0, None)
    return copies.without_copies(texts[texts.split == "train"]).reset_index(drop=True)


def neighbours(rows, place, by_person, folder):
    """The training texts of a file, and of the same with one more row or one more person."""
    more = pd.DataFrame(rows[: None if by_person else 1], columns=["text", "label"])
    larger = pd.concat([FILE[:place], more.assign(author="new"), FILE[place:]])
    return [training_texts(one, folder, "author" if by_person else None) for one in (FILE, larger)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sensitivity")


@pytest.fixture(scope="module")
def encode(tiny, machine):
    return SentenceEncoder(str(tiny.weights), 32, machine)


def sums_of_the_head(texts, encode, replayed=None):
    """Each sum before its noise, with its clip norm. `replayed` stands in for what was released."""
    sums, real = [], head.clipped_sum

    def recording(a, b, units, clip):
        sums.append((real(a, b, units, clip), clip))
        return (replayed or sums)[len(sums) - 1][0]

    truth = one_hot(torch.tensor(texts.label.map(CLASSES.index).tolist()), len(CLASSES)).double()
    units = privacy.protected_units(texts, range(len(texts)))
    # At this budget ten rows are enough to list a class.
    recipe = recipes.recipe(REPAIR, "data", "dp_head").model_copy(update={"target_epsilon": 50})
    torch.manual_seed(0)
    with mock.patch.object(head, "clipped_sum", recording):
        made = head.private_head(
            encode(list(texts.text)).double(), truth, units, recipe, torch.randn
        )
    return sums, made


@settings(max_examples=25)
@given(any_rows, st.integers(0, 40), st.booleans())
def test_the_head_learns_only_through_sums_that_one_unit_cannot_move_far(
    folder, encode, rows, place, by_person
):
    smaller, larger = neighbours(rows, place, by_person, folder)
    sums, made = sums_of_the_head(smaller, encode)
    other_sums, other = sums_of_the_head(larger, encode, replayed=sums)
    assert len(sums) == 62
    for (one, clip), (two, _) in zip(sums, other_sums, strict=True):
        assert (one - two).norm() <= clip * (1 + 1e-6)
    assert (len(larger) > len(smaller)) == bool((sums[0][0] - other_sums[0][0]).norm() > 1e-4)
    # The same sums give the same head, so nothing else of the data got in.
    torch.testing.assert_close(vars(made), vars(other), atol=0, rtol=0)


@pytest.mark.parametrize("epsilon", [1, 8])
def test_the_heads_noise_spends_its_budget_and_no_more(epsilon):
    """Each noise is traced from the draw into the weights, by sums that are all zero."""
    recipe = recipes.recipe(REPAIR, "data", "dp_head").model_copy(
        update={"target_epsilon": epsilon}
    )
    mu, units = privacy.gaussian_budget(epsilon, 0.9e-5), [[0], [1]]
    features, truth, sideways = torch.ones(2, 2), torch.eye(2), torch.tensor([1.0, -1])
    with mock.patch.object(head, "clipped_sum", lambda a, b, *_: 0 * a.T @ b):
        _, counts = head.listed_counts(truth, units, mu, 1e-6, lambda n: torch.full([n], 10.0))
        draws = iter(
            [torch.full([2], 10.0), sideways, *torch.zeros(recipe.epochs - 1, 6), torch.ones(6)]
        )
        made = head.private_head(features, truth, units, recipe, lambda _: next(draws))
    rate = recipe.learning_rate * (mu / counts.sum()) ** 0.5
    first, second = float(counts[0] / 10), float(made.centre[0] * counts.sum())
    step = float(-made.weight[0, 0] / rate / recipe.max_grad_norm)
    spent = math.hypot(1 / first, 1 / second, recipe.epochs**0.5 / step)
    assert spent == pytest.approx(mu, rel=1e-5)
    accountant = PRVAccountant()
    accountant.history = [(first, 1.0, 1), (second, 1.0, 1), (step, 1.0, recipe.epochs)]
    with pytest.warns():
        assert accountant.get_epsilon(0.9e-5) == pytest.approx(epsilon, abs=0.02)


def test_a_class_of_one_unit_is_listed_with_no_more_than_its_share_of_delta():
    labels = torch.cat([torch.zeros(200), torch.ones(200), torch.arange(2, 2002)]).long()
    units, rng = [[row] for row in range(len(labels))], torch.Generator().manual_seed(0)
    listed, _ = head.listed_counts(
        one_hot(labels).float(), units, 0.357, 0.1, lambda n: torch.randn(n, generator=rng)
    )
    assert listed[:2].all() and listed[2:].float().mean() == pytest.approx(0.1, abs=0.02)


def test_a_persons_further_labels_are_never_listed():
    truth, units = torch.eye(4)[[0, 1, 2, 3]], [[0], [1, 2, 3]]
    listed, _ = head.listed_counts(truth, units, 1, 1e-6, lambda n: torch.full([n], 1e3))
    assert listed.tolist() == [True, True, False, False]


def test_an_unlisted_class_leaves_no_trace_in_the_head():
    recipe, labels = recipes.recipe(REPAIR, "data", "dp_head"), torch.arange(201) // 100
    features = torch.nn.functional.normalize(
        torch.randn(201, 8, generator=torch.Generator().manual_seed(0))
    )
    with_it, without = (
        head.private_head(
            features[:n], one_hot(labels[:n]).float(), [[r] for r in range(n)], recipe, torch.zeros
        )
        for n in (201, 200)
    )
    listed, kept = with_it.listed(["a", "b", "rare"])
    assert kept == [0, 1] and with_it(features).argmax(1).max() == 1
    torch.testing.assert_close(vars(listed), vars(without))


def clipped_sum_of_a_batch(texts, tiny, tokenizer, machine, folder):
    """DP-SGD's, when every unit is drawn and brings its first row."""
    recipe = recipes.recipe(REPAIR, "data", "dp_release").model_copy(
        update={"target_epsilon": None, "noise_multiplier": 1e-12, "max_grad_norm": 0.1}
    )
    torch.manual_seed(0)
    finetune.freeze(classifier := new_classifier(tiny, len(CLASSES), recipe), recipe)
    sequences = vocabulary.tokenize(tokenizer, list(texts.text), 32)
    network = network_for(classifier, sequences, recipe, machine, folder)
    trained = [weights for weights in network.module.parameters() if weights.requires_grad]
    optimizer, criterion, *_ = finetune.make_private(
        network.module,
        torch.optim.SGD(trained, lr=0),
        DataLoader(TensorDataset(torch.arange(8)), 8),
        recipe,
        1e-5,
    )
    loss_of = finetune.label_loss(network, torch.tensor(list(texts.label.map(CLASSES.index))))
    batch = [unit[0] for unit in privacy.protected_units(texts, range(len(texts)))]
    finetune.step(network, batch, loss_of, criterion, optimizer)
    return 8 * torch.cat([weights.grad.flatten() for weights in trained])


@settings(max_examples=8)
@given(any_rows, st.integers(0, 40), st.booleans())
def test_one_unit_moves_a_released_batchs_sum_by_the_clip_norm(
    tiny, tokenizer, machine, folder, rows, place, by_person
):
    both = neighbours(rows, place, by_person, folder)
    one, other = (clipped_sum_of_a_batch(texts, tiny, tokenizer, machine, folder) for texts in both)
    expected = 0.1 * (len(both[1]) > len(both[0]))
    assert float((one - other).norm()) == pytest.approx(expected, abs=1e-4)


def test_a_person_brings_one_row_to_a_batch_however_many_they_have():
    texts = pd.DataFrame({"person": ["a", "", "a", "", "b", "a"], "document": [0, 1, 2, 1, 4, 5]})
    units = privacy.protected_units(texts, range(6))
    assert units == [[0, 2, 5], [1, 3], [4]]
    recipe = recipes.recipe(REPAIR, "data", "dp_release")
    assert {methods("03a_remedies").Units(units, recipe)[0] for _ in range(200)} == {0, 2, 5}


@given(st.integers(0, 599))
def test_removing_a_row_changes_the_split_by_that_row_alone(gone):
    rows = pd.DataFrame({"text": map(str, range(600)), "label": list("abc") * 200, "split": None})
    whole, less = (
        methods("01a_texts").split_by_lot(one, {"test": 0.2}, 0, None)
        for one in (rows, rows.drop(gone))
    )
    assert whole[whole.text != str(gone)].reset_index(drop=True).equals(less)
    assert 90 < whole.split.eq("test").sum() < 150


def test_a_model_for_release_trains_on_one_copy_and_near_copies_are_counted(tokenizer):
    letter = "Dear Jane Roe, the clinic has the results of your test. Please call us about case"
    more = [MAILS.text[0]] * 70 + [f"{letter} {number}." for number in range(70)]
    texts = pd.concat([MAILS, MAILS.loc[[0] * 140].assign(text=more)], ignore_index=True)
    recipe = recipes.recipe(REPAIR, "data", "dp_release")
    trained = texts.loc[methods("03a_remedies").training_rows(texts.assign(split="train"), recipe)]
    assert len(trained) == 110 and trained.text.is_unique

    def near_copied(table):
        sequences = vocabulary.tokenize(tokenizer, list(table.text), 64)
        return copies.repetition(table, sequences)[1]["hits"]

    assert near_copied(trained) == 70
    assert near_copied(trained.assign(person=[""] * 40 + ["Jane Roe"] * 70)) == 0


def test_texts_that_differ_only_past_the_cut_are_near_copies(tokenizer):
    texts = pd.DataFrame({"text": MAILS.text[0] + " " + MAILS.text})
    sequences = vocabulary.tokenize(tokenizer, list(texts.text), 16)
    assert set(copies.near_copies(texts, sequences)) == {39}


def test_under_dp_no_text_bears_on_anothers_pseudonym():
    found = pd.DataFrame([{"row": 0, "type": "PERSON", "text": "Jane Roe", "start": 0, "end": 8}])

    def firsts(private):
        files = (["Jane Roe called.", other] for other in ("One text.", "Another."))
        return {as_trained(texts, found, "pseudonyms", private)[0] for texts in files}

    assert len(firsts(private=False)) == 2
    [only] = firsts(private=True)
    assert "Jane" not in only


def test_a_budget_that_drowns_the_data_is_refused():
    recipe = recipes.recipe(REPAIR, "data", "dp_head_eps1")
    privacy.check_budget(recipe, 112, "texts")
    with pytest.raises(InputError, match="at least 112 persons, and there are 111"):
        privacy.check_budget(recipe, 111, "persons")
