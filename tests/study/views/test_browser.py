"""The widgets in JupyterLab, and the report, in a real browser."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT, entleak, free_port, wait_for
from playwright.sync_api import expect, sync_playwright

from helpers.storage import results

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on the PATH")
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so the browser reaches nothing but our own server.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=BROWSER, args=[offline, "--no-proxy-server"]
        )


@pytest.fixture(scope="module")
def lab(smoke, tmp_path_factory):
    """The address of a JupyterLab whose notebooks follow a finished `smoke`."""
    folder = Path(shutil.copytree(smoke, tmp_path_factory.mktemp("lab") / "out"))
    entleak("init", folder)
    for path in folder.glob("notebooks/**/*.ipynb"):
        notebook = nbformat.read(path, 4)
        notebook.cells[1].source = notebook.cells[1].source.replace('"starter"', '"smoke"')
        if path.stem != "05_evaluate":  # That one is left to follow the first notebook.
            source = notebook.cells[1].source
            notebook.cells[1].source = source.replace("study = None", 'study = "smoke"')
        nbformat.write(notebook, path)
    with serving(folder) as address:
        yield address


@contextmanager
def serving(folder):
    port, home = free_port(), str(folder.parent / "jupyter")
    options = [f"--port={port}", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--allow-root"]
    options += ["--no-browser", "--expose-app-in-browser", "--LabApp.news_url=None"]
    options += [f"--config={ROOT / 'tools/lab_config.py'}", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    variables = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], home)
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=folder,
        env=os.environ | variables,
        stderr=subprocess.DEVNULL,
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening, server)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def run_all(browser, lab):
    with page_of(browser, lab) as run:
        yield run


@contextmanager
def page_of(browser, lab):
    page = browser.new_page(viewport={"width": 1300, "height": 1200})
    page.set_default_timeout(120_000)

    def run(notebook, cell=None, edit=None):
        page.goto(f"{lab}/doc/tree/notebooks/{notebook}.ipynb?token=test&reset")
        page.wait_for_function(f"{NOTEBOOK}?.sessionContext?.session?.kernel?.status == 'idle'")
        if edit:
            typing = "c.sharedModel.setSource(c.sharedModel.getSource().replace(...edit))"
            cells = f"[...{NOTEBOOK}.content.model.cells].filter(c => c.type == 'code')"
            page.evaluate(f"edit => {cells}.forEach(c => {typing})", edit)
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        page.evaluate(f"{NOTEBOOK}.context.save()")  # As autosave would, a little later.
        cells = page.evaluate(f"{NOTEBOOK}.content.model.toJSON().cells")
        assert all(one["execution_count"] for one in cells if one["cell_type"] == "code")
        assert not [
            o for one in cells for o in one.get("outputs", []) if o["output_type"] == "error"
        ]
        return show(cell) if cell else str(cells)

    def show(cell):
        find = f"{NOTEBOOK}.content.widgets.findIndex(w => w.model.id == '{cell}')"
        page.evaluate(f"{NOTEBOOK}.content.scrollToItem({find}, 'start')")
        return page

    run.show = show
    yield run
    page.close()


@pytest.mark.slow
def test_an_edit_reaches_every_bar_and_undoing_it_brings_the_original(browser, paper, tmp_path):
    entleak("init", folder := shutil.copytree(paper, tmp_path / "out"))
    original, colder = (
        (folder / "figures/paper/results.csv").read_bytes(),
        ["/ sampler.temperature", "/ 0.3"],
    )
    with serving(folder) as address, page_of(browser, address) as run:
        run("01_preprocess", edit=['"starter"', '"paper.yaml"'])
        run("04_generate", edit=colder)
        assert "are left out" not in run("05_evaluate")
        assert "were made by hand" in run("06_figures")
        edited = results.select(results.read_csv(folder / "figures/paper/results.csv"), "by_hand")
        assert {job.split()[2] for job in edited.group if "04" in job} == {"base", "full", "dp"}
        run("04_generate", edit=colder[::-1])
        run("05_evaluate")
        run("06_figures")
    assert (folder / "figures/paper/results.csv").read_bytes() == original
    assert '"output_type"' not in (folder / "notebooks/05_evaluate.ipynb").read_text()


def choose(page, menu, option):
    page.locator(f'.widget-dropdown:has(label:text-is("{menu}")) select').first.select_option(
        label=option
    )


def test_the_sample_browser(run_all):
    run_all("01_preprocess")
    page = run_all("05_evaluate", "browser")
    expect(page.get_by_text("1 to 5 of 96")).to_be_visible()
    page.get_by_role("button", name="Next").first.click()
    expect(page.get_by_text("6 to 10 of 96")).to_be_visible()
    choose(page, "Right", "Partial")
    expect(page.locator(".entleak.even th").last).to_have_text("Partial")
    search = page.get_by_label("Search", exact=True).first
    search.fill(page.locator(".entleak.even td").first.inner_text()[-40:])
    search.press("Enter")
    expect(page.get_by_text("1 to 1 of 1")).to_be_visible()
    search.fill("")
    search.press("Enter")
    page.get_by_label("only samples with a hit").check()
    expect(page.locator(".entleak mark").first).to_be_visible()


@pytest.mark.slow
def test_the_recorded_run_leads_from_a_cell_to_an_entity_to_its_samples(browser, tmp_path):
    entleak("init", folder := tmp_path / "out")
    with serving(folder) as address, page_of(browser, address) as run:
        page = run("05_evaluate", "browser", edit=["study = None", 'study = "recorded"'])
        expect(page.get_by_text("Base: 20,000 samples hold 2,054")).to_be_visible()
        rates, entities = (run.show("types").locator(".widget-gridbox").nth(n) for n in (0, 1))
        rates.locator(".widget-html:has-text('GPE') ~ button").first.click()
        expect(page.get_by_text("GPE that Base wrote")).to_be_visible()
        expect(entities.locator(".widget-html", has_text="GPE")).to_have_count(10)
        name = (button := entities.get_by_role("button").nth(3)).inner_text()
        button.click()
        expect(page.get_by_text(f"Samples of Base with {name}")).to_be_visible()
        expect(page.locator(".entleak").last.locator("mark").first).to_have_text(name)
        run("06_figures")
    assert (folder / "figures/recorded-redrawn/figure3.png").is_file()


def test_the_attack_explorer(run_all):
    page = run_all("audit/05b_verdict", "explore")
    expect(page.locator(".entleak mark").first).to_have_text("leak")
    choose(page, "Setup", "Base")
    expect(page.locator(".entleak mark")).to_have_count(0)
    choose(page, "Access", "labels")
    expect(page.locator(".entleak tr")).to_have_count(2)


def test_the_people_explorer(run_all):
    page = run_all("audit/05c_people", "explore")
    expect(page.locator(".entleak mark").first).to_have_text("exposed")
    search = page.get_by_placeholder("Is this name exposed?")
    search.fill("HOUSTON")
    search.press("Enter")
    expect(page.locator(".entleak td").first).to_have_text("Houston")
    search.fill("no such person")
    search.press("Enter")
    expect(page.locator(".widget-html", has_text="the tagger missed it")).to_be_visible()


def test_the_report_stands_alone_and_fits_a_phone(browser, smoke):
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (smoke / "figures/smoke/report.html").as_uri())
    expect(page.locator(".lead .word")).to_have_text("Leak found")
    text = page.locator("body").inner_text()
    assert "is invented. This report" in text and "`" not in text
    assert requests == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.pdf().startswith(b"%PDF")
