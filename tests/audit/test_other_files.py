"""Write whole or not at all, and only our own files."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import TINY, entleak, in_a_process, succeeds, would_commit

from entleak import cli
from entleak.auditing.export import _audited, export, export_texts
from helpers.jobs.current import Current
from helpers.storage import results
from helpers.storage.store import Store


@pytest.fixture
def out(paper, tmp_path):
    return shutil.copytree(paper, tmp_path / "out")


def theirs(folder):
    folder.mkdir(0o755)
    (folder / ".gitignore").write_text("*.log\n")
    return folder.stat().st_mode, "*.log\n"


def test_a_folder_of_models_that_is_not_ours_keeps_its_mode_and_its_files(out):
    before = theirs(folder := out / "models")
    succeeds("export", "full", "--force", "--texts", cwd=out)
    assert (folder.stat().st_mode, (folder / ".gitignore").read_text()) == before
    assert [path.stat().st_mode & 0o077 for path in folder.glob("[!.]*")] == [0, 0]
    assert not [name for name in would_commit(folder) if name.endswith(".jsonl")]


def test_so_does_a_folder_of_runs_and_a_python_file_beside_it_is_never_run(tmp_path):
    before = theirs(folder := tmp_path / "runs")
    for name in ("random.py", "pandas.py"):
        (tmp_path / name).write_text("open('ran', 'w')")
    run = in_a_process("run", "starter", "--until=preprocess", f"--set=model={TINY}", cwd=tmp_path)
    assert run.returncode == 0 and not (tmp_path / "ran").exists(), run.stderr
    assert (folder.stat().st_mode, (folder / ".gitignore").read_text()) == before
    assert (folder / "entleak").stat().st_mode & 0o077 == 0
    assert would_commit(folder) == [".gitignore"] and "1 done" in succeeds("status", cwd=tmp_path)


def test_a_damaged_export_is_written_again_and_two_at_once_take_turns(out):
    with ThreadPoolExecutor() as pool:
        [model] = set(pool.map(lambda _: export("full", "paper", out, force=True), range(2)))
    files = [model / "model.safetensors", export_texts("full", "paper", out) / "train.jsonl"]
    whole = [path.read_bytes() for path in files]
    files[0].write_bytes(whole[0][:-9])
    files[1].unlink()
    succeeds("export", "full", "--force", "--texts", cwd=out)
    assert [path.read_bytes() for path in files] == whole
    (model / "README.md").write_text("Mine, café", "cp1252")
    assert export("full", "paper", out, force=True) != model
    assert (model / "README.md").read_text("cp1252") == "Mine, café"


def test_a_card_without_a_verdict_is_written_from_all_that_its_caveats_need(out):
    shutil.rmtree(out / "runs/figures")
    current = Current.of("paper", Store(out))
    measured, verdict = _audited(current, current.find("finetune")[-1])
    assert verdict is None and len(results.select(measured, "epsilon"))
    assert "beyond max_rows" in set(results.select(measured, "dropped_rows").group)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plant --train t.csv --out t.csv", "--out is a file"),
        ("inspect t.csv --task pairs --text text+text", "two columns"),
        ("compare empty figures/paper", "holds no results"),
        (f"run smoke --set name={'a' * 300}", "at most 120 characters"),
    ],
)
def test_bad_input_gets_a_message(line, message, out):
    (out / "t.csv").write_text("text,label\na b,a\nc d,b\n")
    (out / "empty").mkdir()
    (out / "empty/results.csv").write_text(",".join(results.COLUMNS))
    run = entleak(*line.split(), cwd=out)
    assert run.returncode == 2 and message in run.stderr


def test_a_folder_may_be_named_like_a_heading(out):
    shutil.copytree(out / "figures/paper", out / "Setting")
    assert "Setting/" in succeeds("compare", "Setting", "figures/paper", cwd=out)


def test_a_second_signal_does_not_cut_the_clean_up_short():
    before = signal.signal(signal.SIGTERM, cli._stop)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
