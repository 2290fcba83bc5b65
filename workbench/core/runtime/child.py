"""Child processes that Jupyter's interrupt does not reach and that never outlive their parent."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# The folder that holds this package goes last on the child's path, so that a checkout that is not
# installed works too.
_BOOTSTRAP = (
    "import runpy, sys; sys.path.append(sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)
_PACKAGE_PARENT = str(Path(__file__).parents[3])

_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that runs one of our modules. -P keeps a user's `random.py` from shadowing Python's."""
    return [sys.executable, "-P", "-c", _BOOTSTRAP, _PACKAGE_PARENT, module, *arguments]


class Child(subprocess.Popen[bytes]):
    """A process in a group of its own. The group dies with this object, or with this process.

    The child holds the read end of a pipe that is set to send SIGKILL to its group when the write
    end, ours, closes. That needs no help from the child, which may be stuck in a driver. Unlike
    PR_SET_PDEATHSIG, it does not fire when the thread that started the child ends.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        **options: Any,
    ) -> None:
        theirs, ours = os.pipe()
        self._cut_lifeline = weakref.finalize(self, os.close, ours)
        options.setdefault("stdin", subprocess.DEVNULL)
        try:
            super().__init__(command, env=env, pass_fds=(*pass_fds, theirs), process_group=0, **options)
            fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        finally:
            os.close(theirs)
        _children.add(self)

    def kill(self) -> None:
        """Kill the whole group, without waiting for it to go."""
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._cut_lifeline()


def describe_exit(status: int) -> str:
    """`SIGSEGV (Segmentation fault)` or `exit status 1`, from a `returncode`."""
    if status >= 0:
        return f"exit status {status}"
    return f"{signal.Signals(-status).name} ({signal.strsignal(-status)})"


def _disown() -> None:
    # A forked copy of the parent must not keep the parent's children alive.
    for child in list(_children):
        child._cut_lifeline()


os.register_at_fork(after_in_child=_disown)
