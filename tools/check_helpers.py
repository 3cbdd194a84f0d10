"""Hold `src/helpers` to its size, and to imports that Import Linter can see."""

import ast
import sys
from pathlib import Path

HELPERS = Path(__file__).resolve().parents[1] / "src" / "helpers"
# Lower it when the helpers shrink. What the six notebooks do not use belongs in `src/entleak`.
MOST_LINES = 8350
BY_STRING = {"import_module", "__import__", "spec_from_file_location", "resolve_name", "runpy"}
RUN_A_STRING = {"exec", "eval"}


def imports_by_string(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in BY_STRING | RUN_A_STRING
    if isinstance(node, ast.Attribute):
        return node.attr in BY_STRING or ast.unparse(node) == "sys.modules"
    return isinstance(node, ast.alias) and node.name in BY_STRING


def faults(folder: Path) -> list[str]:
    messages = []
    lines = 0
    for path in sorted(folder.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        lines += source.count("\n")
        for node in filter(imports_by_string, ast.walk(ast.parse(source))):
            messages.append(f"{path}:{node.lineno}: imports by a string")  # type: ignore[attr-defined]
    if lines > MOST_LINES:
        messages.append(f"{folder} has {lines:,} lines, and may have {MOST_LINES:,}.")
    return messages


if __name__ == "__main__":
    sys.exit("\n".join(faults(HELPERS)) or None)
