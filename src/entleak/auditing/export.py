"""Write a setup's model to `models/`, in a form that opens without entleak."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from entleak import private_files
from entleak.auditing.evidence import confirmation, verdicts
from entleak.auditing.evidence.grades import ACCEPTED
from entleak.auditing.texts.remedies import as_trained
from entleak.auditing.views import card
from entleak.planning.stages import recipe_of
from helpers.errors import InputError
from helpers.jobs.current import Current, Result
from helpers.jobs.inputs import pretrained_of
from helpers.settings import recipes
from helpers.settings.config import AUDITED, CLASSIFYING, PAIR_MARK, REWRITING, Recipe, Study
from helpers.storage import digests, results, writing
from helpers.storage.store import Store


def _find(setup: str, current: Current) -> tuple[Result, Recipe | None]:
    study = current.study
    if study.task not in CLASSIFYING or len(study.datasets) > 1:
        raise InputError("`export` is for a study of one dataset, with one class a text.")
    known = [name for name in study.setups if _is_classifier(name, study)]
    if setup not in known:
        listed = ", ".join(known) or "none"
        raise InputError(f"`{study.name}` has no model `{setup}` to export. It has: {listed}.")
    model = current.one("finetune", setup=setup, seed=study.seeds[0])
    if model.job.stage == "checkpoint":
        return model, None
    # A notebook's parameters may have changed the recipe, and the manifest knows.
    trained_as = model.manifest["settings"].get("recipe")
    return model, Recipe(**trained_as) if trained_as else recipe_of(study, model.job)


def _is_classifier(setup: str, study: Study) -> bool:
    if setup == AUDITED:
        return bool(study.checkpoint)
    if setup == "base" or setup in recipes.positive_controls(study):
        return False
    return recipes.stage_of(study, next(iter(study.datasets)), setup) not in ("language", "noise")


def _destination(model: Result, study: str, where: Store) -> Path:
    weights = model.folder / "weights.safetensors"
    return where.out / card.folder_of(study, str(model.job.setup), weights)


@contextmanager
def _written_whole(where: Store, folder: Path) -> Iterator[Path]:
    """A new folder takes its name once it is complete. An earlier one has its damage mended."""
    writing.make_private(folder.parent)
    with writing.lock(where.root / "export"), private_files.workshop(folder.parent) as workshop:
        (working := workshop / folder.name).mkdir(0o700)
        yield working
        if not folder.exists():
            working.rename(folder)
            return
        for new in [path for path in working.rglob("*") if path.is_file()]:
            old = folder / new.relative_to(working)
            is_data = new.suffix in (
                ".safetensors",
                ".jsonl",
            )  # Its owner may have edited the rest.
            if not old.is_file() or (is_data and not filecmp.cmp(old, new, shallow=False)):
                old.parent.mkdir(exist_ok=True)
                new.replace(old)


def _audited(current: Current, model: Result) -> tuple[pd.DataFrame, dict | None]:
    """The results, and the verdict if it is about the models as they are now."""
    if current.exhibits:
        measured = results.read_csv(current.exhibits / "results.csv")
        return measured, verdicts.read(current.exhibits / "verdict.json")
    # The card's caveats come from how the texts were drawn, and from a checkpoint's tokenizer.
    about = [model, *current.find("preprocess"), *current.find("checkpoint")]
    folders = dict.fromkeys(result.folder for result in about)
    return results.joined(pd.read_parquet(folder / "results.parquet") for folder in folders), None


def _objection(
    setup: str, recipe: Recipe | None, verdict: dict | None, way: str, is_trusted: bool = False
) -> str | None:
    found = next((one for one in (verdict or {}).get("setups", []) if one["setup"] == setup), None)
    if recipe and recipe.private and not recipe.release:
        return "its DP noise came from a known seed, so anyone can take it out."
    if not found:
        return "it has not been audited."
    found = found.get("access", {}).get(way, found)
    if "unconfirmed" in found:
        return f"the repair passed it over. {confirmation.REASONS[found['unconfirmed']]}"
    if "on_trust" in found and not is_trusted:  # An audit of 0.4 passed it without being asked to.
        return "its audit could not check the inputs. Audit it again with --trust-inputs."
    # An audit of 0.3 has no grades.
    is_cleared = (
        found["grade"] in ACCEPTED if "grade" in found else found["verdict"] == "none_found"
    )
    grade = f", and its grade `{found['grade']}`" if "grade" in found else ""
    why = f"its verdict for sharing the {way} is `{found['verdict']}`{grade}. {found['reason']}"
    return None if is_cleared else why


def export(setup: str, study: str, out: Path, force: bool = False) -> Path:
    where = Store(out)
    current = Current.of(study, where)
    model, recipe = _find(setup, current)
    measured, verdict = _audited(current, model)
    audit = current.study.audit
    objection = _objection(setup, recipe, verdict, audit.share or "weights", audit.trust_inputs)
    if objection and not force:
        raise InputError(f"`{setup}` was not written, since {objection} --force writes it anyway.")
    text = card.write(current.study, setup, recipe, measured, verdict)
    folder = _destination(model, study, where)
    readme = folder / "README.md"
    if (
        readme.is_file() and readme.read_bytes() != text.encode()
    ):  # Another audit's, or its owner's.
        folder = folder.with_name(f"{folder.name}-{digests.of_value(text)[:4]}")
    from entleak.auditing.models import exporting  # Only now is torch needed.

    data = current.one("preprocess").folder
    with _written_whole(where, folder) as working:
        base, length = pretrained_of(current.study), current.study.max_length
        encoder = recipe.encoder if recipe and recipe.stage == "head" else None
        exporting.write(model.folder, data, base, encoder, length, working)
        (working / "README.md").write_text(text, encoding="utf-8")
    return folder


def export_texts(setup: str, study: str, out: Path) -> Path:
    """Beside the model's folder and not in it, so that they do not go out with it."""
    where = Store(out)
    current = Current.of(study, where)
    model, recipe = _find(setup, current)
    folder = Path(f"{_destination(model, study, where)}-texts")
    texts = pd.read_parquet(current.one("preprocess").folder / "texts.parquet")
    held_out = texts[texts.split == "test"]
    if recipe and recipe.remedy in REWRITING:
        mentions = pd.read_parquet(current.one("entities").folder / "mentions.parquet")
        texts = texts.assign(text=as_trained(texts.text, mentions, recipe.remedy, recipe.private))
    trained = texts.loc[pd.read_parquet(model.folder / "trained.parquet").row]
    with _written_whole(where, folder) as working:
        (working / ".gitignore").write_text("*\n")
        for name, rows in [("train", trained), ("held_out", held_out)]:
            table = rows[["text", "label"]]
            if current.study.task == "pairs":
                halves = table.text.str.partition(PAIR_MARK)
                table = table.assign(text=halves[0].str.strip(), text_pair=halves[2].str.strip())
            path = working / f"{name}.jsonl"
            table.to_json(path, orient="records", lines=True, force_ascii=False)
    return folder
