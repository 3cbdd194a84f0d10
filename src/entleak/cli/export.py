"""`entleak export`."""

from argparse import Namespace
from pathlib import Path

from entleak.auditing.export import export, export_texts
from entleak.auditing.views.card import loading_line
from helpers.storage import store


def announce(folder: Path) -> str:
    loading = loading_line(folder, with_pipeline=(folder / "model.safetensors").is_file())
    return f"Model: {folder}\nRead its README.md before you share it. To load it:\n  {loading}"


def main(arguments: Namespace) -> None:
    study = arguments.study or next(iter(store.Store(arguments.out).studies()), "repair")
    print(announce(export(arguments.setup, study, arguments.out, arguments.force)))
    if arguments.texts:
        print(f"Private texts: {export_texts(arguments.setup, study, arguments.out)}")
