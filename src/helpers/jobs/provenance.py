"""What the manifests of a run say about how its results were made."""

from typing import Any

from helpers.jobs.current import Result
from helpers.jobs.job import OpenJob
from helpers.models.hub import read_json
from helpers.settings import studies
from helpers.storage.results import Row, numbers


def marked(results: list[Result], mark: str) -> list[str]:
    """The jobs that ran `by_hand`, or whose saved notebook `is_edited`."""
    return [str(result.job) for result in results if result.manifest.get(mark)]


def changed_settings(job: OpenJob) -> list[str]:
    """Those that are not the study's own. One that only some piles were drawn with names them."""
    changed = studies.changed_settings(job.study)
    piles = [result for result in job.earlier if result.job.stage == "generate"]
    for change in dict.fromkeys(c for pile in piles for c in pile.manifest.get("changed", [])):
        having = [pile.job for pile in piles if change in pile.manifest.get("changed", [])]
        if len(having) < len(piles):
            which = ", ".join(f"{pile.setup} {pile.prompt}" for pile in having)
            changed = [other for other in changed if other != change]
            changed.append(f"{change} for {which} alone")
    return changed


def departures(job: OpenJob) -> list[Row]:
    """Rows of results, from which every caption says what is not the study's own."""
    # The figures only draw the numbers, so how they were run is no departure.
    counting = [result for result in job.earlier if not result.job.is_of("figures")]
    listed = {
        "changed_setting": changed_settings(job),
        "edited": marked(counting, "is_edited"),
        "by_hand": marked(counting, "by_hand"),
    }
    rows = []
    for measure, groups in listed.items():
        rows += numbers(measure, dict.fromkeys(groups, 1))
    return rows


def provenance_of(job: OpenJob) -> dict[str, Any]:
    """What someone needs in order to repeat the study, and nothing from the data."""
    digests = _digests_of_0_4(job)
    sources: dict[str, list[str]] = {}
    versions: dict[str, str] = {}
    devices = set()
    for result in job.earlier:
        manifest = result.manifest
        digests |= manifest.get("digests", {})
        sources |= digests.get("sources", {})
        versions |= manifest["versions"]
        if "device" in manifest:
            devices.add(f"{manifest['device']}, {manifest['precision']}")
    digests["sources"] = {name: sources[name] for name in job.study.source_names if name in sources}
    return {
        "digests": digests,
        "settings": job.study.shareable_settings(),
        "versions": versions,
        "devices": sorted(devices),
    }


def _digests_of_0_4(job: OpenJob) -> dict[str, Any]:
    """That release kept them with the figures, and not in each manifest."""
    if all("digests" in result.manifest for result in job.earlier):
        return {}
    for result in job.current.stored:
        if "provenance.json" in result.digests:
            return dict(read_json(result.folder / "provenance.json")["digests"])
    return {}
