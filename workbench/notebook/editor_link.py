"""The Python end of the JupyterLab extension. The other, labextension/src/link.ts, lists the messages."""

import threading
from collections.abc import Callable

from IPython.core.interactiveshell import InteractiveShell

from ..core.errors import DeviceError, Diagnostic
from ..core.language.drafts import Drafts
from ..core.runtime import discovery, queues
from . import cell_boundary
from .editor_text import KernelText
from .explorer_content import Json
from .explorer_feed import Feed

# Errors come first. Generated source can draw a warning on every line.
MOST_MARKS = 200


def _devices(problem: str) -> Json:
    devices, current = discovery.devices(), None
    try:
        queue = queues.chosen()
        current = cell_boundary.pending() or (queue.device if queue else discovery.resolve(None))
    except DeviceError as error:
        problem = str(error)
    # Sub-devices are no part of the topology.
    devices += [worker.device for worker in queues.workers().values() if worker.device not in devices]
    return {
        "type": "devices",
        "current": current and current.id,
        "devices": [{"id": each.id, "name": each.name, "platform": each.platform} for each in devices],
        "problem": problem,
    }


class Link:
    """Serves every page that shows the notebook. `send` reaches all of them, from any thread."""

    def __init__(self, shell: InteractiveShell, send: Callable[[Json], None]) -> None:
        self._shell = shell
        self._send = send
        self._feed = Feed(self._send_to_explorer)
        self._lock = threading.Lock()
        self._drafts = Drafts()
        shell.events.register("pre_run_cell", lambda _info: self._drafts.cancel())
        queues.on_change(lambda _queue: self._show_devices())

    def receive(self, message: Json) -> None:
        """Act on a message and return at once, as the control channel also carries the order to shut down."""
        match message:
            case {"type": "hello"}:
                self._show_devices()
            case {"type": "use", "device": str(device)}:
                self._use(device)
            case {"type": "diagnose", "id": str(request), "cell": str(cell), "source": str(source)}:
                self._diagnose(request, cell, source)
            case {"type": "explorer", "message": dict(inner)}:
                self._feed.receive(inner)

    def _diagnose(self, request: str, cell: str, source: str) -> None:
        text = KernelText.of(source)

        def answer(diagnostics: tuple[Diagnostic, ...]) -> None:
            marks = [
                {"severity": each.severity, "message": each.message, "line": each.line, "column": each.column}
                for each in (text.placed(diagnostics) if text else ())[:MOST_MARKS]
            ]
            self._send({"type": "diagnostics", "id": request, "diagnostics": marks})

        if text is None:
            answer(())
        elif not cell_boundary.cell_is_running():
            self._drafts.submit(cell, lambda: text.program(self._shell.user_ns), answer)

    def _send_to_explorer(self, message: Json) -> None:
        self._send({"type": "explorer", "message": message})
        if message["type"] == "topology":
            self._show_devices()

    def _use(self, device: str) -> None:
        try:
            cell_boundary.choose(discovery.resolve(device))
        except DeviceError as error:
            self._show_devices(str(error))

    def _show_devices(self, problem: str = "") -> None:
        def show() -> None:
            # Read under the lock, so that the last message sent is the newest.
            with self._lock:
                self._send(_devices(problem))

        threading.Thread(target=show, name="workbench-toolbar", daemon=True).start()
