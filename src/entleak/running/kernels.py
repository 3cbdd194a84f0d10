"""Execute notebooks through papermill, on a kernel that stays warm between jobs."""

import json
import logging
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import papermill
import psutil
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from jupyter_core.utils import run_sync
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from entleak.planning.code import ILLUSTRATIONS
from helpers.jobs.saving import Handover
from helpers.progress import HANDOVER, PROGRESS_FILE
from helpers.settings.layout import COPIES

# Forget the last job's variables and widgets, and keep its imports: they cost ten seconds.
_RESET = """
import sys
if "ipywidgets" in sys.modules: sys.modules["ipywidgets"].Widget.close_all()
if "helpers.jobs.saving" in sys.modules:
    sys.modules["helpers.jobs.saving"].BatchJob.give_up()
get_ipython().reset(new_session=True)
import sys
__spec__ = None  # The reset removes it, and multiprocessing needs it.
import ctypes, gc
gc.collect()
gc.freeze()  # Or each collection walks the million objects of the imports.
gc.set_threshold(20_000)
if sys.platform == "linux": getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # See KEEP_MEMORY.
del ctypes, gc, sys
"""


class _ThisPython(AsyncKernelManager):
    """Ignores installed kernelspecs, since a user's own `python3` would shadow ours."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
        options = ["--HistoryManager.enabled=False", "--log-level=ERROR"]
        # A `helpers.py` or `random.py` in the working folder is the user's, and must not be run.
        options += ["--InteractiveShellApp.ignore_cwd=True"]
        return KernelSpec(argv=[sys.executable, "-P", *launch, *options], language="python")


class _WorkingCellsOnly(PapermillNotebookClient):
    """Illustrations are in no key, so they must not get the chance to change a result."""

    def execute_cell(self, cell: Any, *arguments: Any, **options: Any) -> Any:
        if ILLUSTRATIONS.isdisjoint(cell.metadata.get("tags", [])):
            return super().execute_cell(cell, *arguments, **options)
        return cell


class _WarmEngine(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        kind = PapermillNotebookClient if options["illustrates"] else _WorkingCellsOnly
        client = kind(nb_man, km=options["manager"], store_widget_state=False)
        client.kc = options["channels"]
        client.execute()


papermill_engines.register("entleak", _WarmEngine)
# The runner reports failures itself, without their text.
logging.getLogger("papermill").setLevel(logging.CRITICAL)


class Kernel:
    def __init__(self, environment: dict[str, str]) -> None:
        # A socket's path holds about 100 bytes, and a cluster's TMPDIR can be longer.
        is_too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > 70
        self._folder = tempfile.TemporaryDirectory("", "entleak-", "/tmp" if is_too_long else None)
        folder = Path(self._folder.name)
        self._progress_file = folder / "progress"
        self._handover_file = folder / "handover.json"
        # Sockets in a private folder, so that no other user of the machine can listen.
        sockets = {"transport": "ipc", "ip": str(folder / "k")} if os.name == "posix" else {}
        self._manager = _ThisPython(connection_file=str(folder / "kernel.json"), **sockets)
        files = {PROGRESS_FILE: str(self._progress_file), HANDOVER: str(self._handover_file)}
        variables = os.environ | environment | files
        run_sync(self._manager.start_kernel)(env=variables)
        self._channels = self._manager.client()
        self._channels.allow_stdin = False
        run_sync(self._connect)()

    async def _connect(self) -> None:
        self._channels.start_channels()
        await self._channels.wait_for_ready(timeout=120)

    async def _reset(self, variables: dict[str, str]) -> None:
        reset = f"import os; os.environ.update({variables!r}){_RESET}"
        await self._channels.execute(reset, silent=True, reply=True, timeout=120)

    def reset(self, variables: dict[str, str]) -> None:
        run_sync(self._reset)(variables)

    def execute(
        self, notebook: Path, executed: Path, parameters: dict, handover: Handover, copies: str
    ) -> None:
        self._progress_file.write_text("")
        self._handover_file.write_text(json.dumps(vars(handover)))
        self.reset({COPIES: copies})
        papermill.execute_notebook(
            notebook,
            executed,
            parameters,
            engine_name="entleak",
            progress_bar=False,
            request_save_on_cell_execute=False,
            manager=self._manager,
            channels=self._channels,
            illustrates=handover.again,
        )

    def progress(self) -> str:
        try:
            return self._progress_file.read_text()
        except OSError:
            return ""

    def kill(self) -> None:
        with suppress(psutil.Error):
            kernel = psutil.Process(self._manager.provisioner.pid)
            for process in [*kernel.children(recursive=True), kernel]:
                process.kill()

    def close(self) -> None:
        self._channels.stop_channels()
        run_sync(self._manager.shutdown_kernel)(now=True)
        self._folder.cleanup()
