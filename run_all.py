"""Run a study: `python run_all.py [STUDY] [options]` is `entleak run`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if find_spec("entleak") is None:
        # Started with another Python than the one that `make` set up.
        python = Path(__file__).resolve().parent / ".env" / "bin" / "python"
        if not python.exists() or Path(sys.prefix).resolve() == python.parents[1].resolve():
            sys.exit("entleak is not installed. Run `make env` first.")
        os.execv(python, [str(python), *sys.argv])

    from entleak.cli import main

    sys.exit(main(["run", *sys.argv[1:]]))
