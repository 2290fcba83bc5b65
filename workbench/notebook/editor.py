"""Hooks for editors: Tab and Shift-Tab in any front end, and the line to the JupyterLab extension.

`%load_ext` waits for this module, so all that it hooks up is imported at first use.
"""

import functools
import re
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleMatcherResult, context_matcher
from IPython.core.interactiveshell import InteractiveShell

if TYPE_CHECKING:
    from .editor_link import Link

# labextension/src/link.ts asks for this name. A change to the messages changes its number.
TARGET = "kernel-workbench.v1"

_MAGIC = re.compile(r"\A\s*%%clkernel\s|^[ \t]*%clkernel\s", re.M)


def _serve_completions(completer: Any) -> None:
    @context_matcher(priority=100, identifier="workbench")  # type: ignore[untyped-decorator]
    def complete(context: CompletionContext) -> SimpleMatcherResult:
        if not _MAGIC.search(context.full_text):
            return {"completions": []}
        from .editor_help import completions

        return completions(context, completer)

    completer.custom_matchers.append(complete)


def _serve_help(kernel: Any) -> None:
    """IPython's own inspection is given a name without its cell, and so cannot tell C from Python."""
    inspect_python = kernel.do_inspect

    @functools.wraps(inspect_python)
    def do_inspect(code: str, cursor_pos: int, *args: Any, **kwargs: Any) -> Any:
        if _MAGIC.search(code):
            from .editor_help import inspection

            if (reply := inspection(code, cursor_pos)) is not None:
                return reply
        return inspect_python(code, cursor_pos, *args, **kwargs)

    kernel.do_inspect = do_inspect


def _serve_extension(shell: InteractiveShell, kernel: Any) -> None:
    """Answers leave by a comm that is never announced, so other front ends see nothing of it.

    Questions come in the metadata of requests to list that comm, which no running cell holds up.
    """
    import comm

    line = comm.create_comm(target_name=TARGET, comm_id=TARGET, primary=False)
    comm.get_comm_manager().register_comm(line)
    list_comms = kernel.control_handlers["comm_info_request"]

    @functools.cache
    def link() -> "Link":
        from .editor_link import Link

        return Link(shell, line.send)

    def comm_info_request(stream: object, ident: object, request: dict[str, Any]) -> Any:
        if (message := request["metadata"].get(TARGET)) is not None:
            link().receive(message)
        return list_comms(stream, ident, request)

    kernel.control_handlers["comm_info_request"] = comm_info_request


def register(shell: InteractiveShell) -> None:
    """Install the hooks. Calling it again does nothing."""
    if any(getattr(each, "__module__", "") == __name__ for each in shell.Completer.custom_matchers):
        return
    _serve_completions(shell.Completer)
    # Terminals have no kernel, and xeus-python has one that is not ipykernel's.
    kernel = getattr(shell, "kernel", None)
    if "comm_info_request" in getattr(kernel, "control_handlers", ()):
        _serve_help(kernel)
        _serve_extension(shell, kernel)
