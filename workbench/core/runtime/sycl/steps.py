"""Running a compiler's commands so that an interrupt ends them."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...errors import BuildError
from ..child import Child
from ..memfd import memfd_create


class Step:
    """A command that has started. It is killed if this object goes first."""

    def __init__(self, command: Sequence[str], scratch: Path, folder: str | None = None) -> None:
        self._log = open(memfd_create("log"), "w+b")  # noqa: SIM115 - `wait` closes it
        variables = os.environ | {"TMPDIR": str(scratch), "LC_ALL": "C"}
        try:
            self._child = Child(
                command, env=variables, cwd=folder, stdout=self._log, stderr=subprocess.STDOUT
            )
        except OSError as error:
            self._log.close()
            raise BuildError(f"Cannot run {command[0]}: {error.strerror}.") from None

    def running(self) -> bool:
        return self._child.poll() is None

    def join(self) -> None:
        self._child.wait()

    def wait(self) -> tuple[int, str]:
        """The exit status and the output."""
        try:
            status = self._child.wait()
            self._log.seek(0)
            return status, self._log.read().decode(errors="replace")
        finally:
            self.stop()

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        self._log.close()
