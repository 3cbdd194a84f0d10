"""To measure the audit on files that a model never saw, which it would otherwise refuse to pass."""

from pathlib import Path

from entleak.cli import init

_CHECK = "checks = check_inputs("


def switch_off_input_checks(folder: Path) -> Path:
    """In copies of the notebooks, so the results are marked as edited and never pass for ours."""
    init.copy_out(folder)
    [notebook] = folder.glob("notebooks/audit/01b_*.ipynb")
    source = notebook.read_text(encoding="utf-8")
    if _CHECK not in source:
        raise RuntimeError(f"{notebook} no longer has `{_CHECK}`.")
    notebook.write_text(source.replace(_CHECK, "checks = {} and check_inputs("), encoding="utf-8")
    return folder
