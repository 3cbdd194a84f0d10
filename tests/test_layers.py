"""The helpers import only downward, and the command's own path stays light."""

import ast
import subprocess
import sys

import pytest

from helpers import layout

# From the bottom up. A module may import its own layer and those below it.
LAYERS = [
    "errors layout config digests store progress intervals matching stats results synthetic",
    "methods hub foreign sources ner language plugins people verdicts bert plots studies",
    "plan stage preflight estimates kernels workers cluster runner stepping explorers report",
    "settings_page auditing overview inspection upkeep book commands cli __main__ __init__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


@pytest.mark.parametrize("path", sorted(layout.PACKAGE.rglob("*.py")), ids=lambda path: path.stem)
def test_imports_go_downward(path):
    own = LEVEL[path.relative_to(layout.PACKAGE).parts[0].removesuffix(".py")]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("helpers"):
            for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                assert name == "__version__" or LEVEL[name] <= own, name


def test_planning_and_upkeep_never_import_torch():
    script = "import sys; from helpers import auditing, cli, overview, runner, upkeep; "
    assert (
        subprocess.run(
            [sys.executable, "-c", script + "sys.exit('torch' in sys.modules)"]
        ).returncode
        == 0
    )
