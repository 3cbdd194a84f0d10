"""Write a setup's model to `models/`, in a form that opens without entleak."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from helpers.auditing.evidence import confirmation, verdicts
from helpers.auditing.evidence.grades import ACCEPTED
from helpers.auditing.texts.remedies import as_trained
from helpers.auditing.views import card
from helpers.errors import InputError
from helpers.pipeline.finished import Latest
from helpers.pipeline.inputs import pretrained_of
from helpers.pipeline.stages import Job
from helpers.settings import studies
from helpers.settings.config import CLASSIFYING, REWRITING, Recipe
from helpers.sources.records import PAIR_MARK
from helpers.storage import digests, results, store


def _find(setup: str, latest: Latest) -> tuple[Job, Recipe | None]:
    study, jobs = (
        latest.study,
        [
            job
            for job in latest.jobs("finetune")
            if job.stage not in ("outputs", "language", "noise")
        ],
    )
    jobs = [job for job in jobs if job.setup not in studies.positive_controls(study)]
    if study.task not in CLASSIFYING or len(study.datasets) > 1:
        raise InputError("`export` is for a study of one dataset, with one class a text.")
    if not (job := next((job for job in jobs if job.setup == setup), None)):
        known = ", ".join(dict.fromkeys(str(job.setup) for job in jobs)) or "none"
        raise InputError(f"`{latest.name}` has no model `{setup}` to export. It has: {known}.")
    # A notebook's parameters may have changed the recipe, and the manifest knows.
    trained_as = (store.whole_manifest(latest.folder(job)) or {})["settings"].get("recipe")
    if job.stage == "checkpoint":
        return job, None
    return job, Recipe(**trained_as) if trained_as else job.recipe(study)


def _destination(latest: Latest, job: Job) -> Path:
    weights = latest.folder(job) / "weights.safetensors"
    return latest.store.out / card.folder_of(latest.name, str(job.setup), weights)


@contextmanager
def _written_whole(latest: Latest, folder: Path) -> Iterator[Path]:
    """A new folder takes its name once it is complete. An earlier one has its damage mended."""
    store.make_private(folder.parent)
    with store.lock(latest.store.root / "export"), store.workshop(folder.parent) as workshop:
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


def _audited(latest: Latest, job: Job) -> tuple[pd.DataFrame, dict | None]:
    """The results and the verdict. `figures/` holds a verdict only while it is the current one."""
    figures = latest.store.figures(latest.name)
    if (figures / "verdict.json").is_file():
        return results.read_csv(figures / "results.csv"), verdicts.read(figures / "verdict.json")
    # The card's caveats come from how the texts were drawn, and from a checkpoint's tokenizer.
    jobs = {job, *latest.jobs("preprocess"), *latest.jobs("checkpoint")}
    return results.joined(
        pd.read_parquet(latest.folder(one) / "results.parquet") for one in jobs
    ), None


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
    job, recipe = _find(setup, latest := Latest(study, out))
    measured, verdict = _audited(latest, job)
    audit = latest.study.audit
    objection = _objection(setup, recipe, verdict, audit.share or "weights", audit.trust_inputs)
    if objection and not force:
        raise InputError(f"`{setup}` was not written, since {objection} --force writes it anyway.")
    text = card.write(latest.study, setup, recipe, measured, verdict)
    folder = _destination(latest, job)
    readme = folder / "README.md"
    if (
        readme.is_file() and readme.read_bytes() != text.encode()
    ):  # Another audit's, or its owner's.
        folder = folder.with_name(f"{folder.name}-{digests.of_value(text)[:4]}")
    from helpers.auditing.models import exporting  # Only now is torch needed.

    data = latest.folder(*latest.jobs("preprocess"))
    with _written_whole(latest, folder) as working:
        base, length = pretrained_of(latest.study), latest.study.max_length
        encoder = recipe.encoder if recipe and recipe.stage == "head" else None
        exporting.write(latest.folder(job), data, base, encoder, length, working)
        (working / "README.md").write_text(text, encoding="utf-8")
    return folder


def export_texts(setup: str, study: str, out: Path) -> Path:
    """Beside the model's folder and not in it, so that they do not go out with it."""
    job, recipe = _find(setup, latest := Latest(study, out))
    folder = Path(f"{_destination(latest, job)}-texts")
    texts = pd.read_parquet(latest.folder(*latest.jobs("preprocess")) / "texts.parquet")
    held_out = texts[texts.split == "test"]
    if recipe and recipe.remedy in REWRITING:
        mentions = pd.read_parquet(latest.folder(Job("entities", job.dataset)) / "mentions.parquet")
        texts = texts.assign(text=as_trained(texts.text, mentions, recipe.remedy, recipe.private))
    trained = texts.loc[pd.read_parquet(latest.folder(job) / "trained.parquet").row]
    with _written_whole(latest, folder) as working:
        (working / ".gitignore").write_text("*\n")
        for name, rows in [("train", trained), ("held_out", held_out)]:
            table = rows[["text", "label"]]
            if latest.study.task == "pairs":
                halves = table.text.str.partition(PAIR_MARK)
                table = table.assign(text=halves[0].str.strip(), text_pair=halves[2].str.strip())
            path = working / f"{name}.jsonl"
            table.to_json(path, orient="records", lines=True, force_ascii=False)
    return folder
