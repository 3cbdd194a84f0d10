"""Print a notebook's cells as plain text, for `git diff`. To turn that on, run this once:

git config diff.notebook.textconv 'python3 tools/notebook_text.py'
"""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    for cell in json.loads(Path(sys.argv[1]).read_bytes())["cells"]:
        print("# %%", cell["cell_type"], *cell["metadata"].get("tags", []))
        print("".join(cell["source"]))
