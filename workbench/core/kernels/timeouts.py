"""The `timeout=` that whatever runs a kernel takes."""

import numbers

from ..errors import LaunchError


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
        raise LaunchError(f"timeout must be a positive number of seconds or None, but is {timeout!r}.")
