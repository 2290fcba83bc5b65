"""Build products on disk: bounded, shared between processes, and safe when a writer is killed.

An entry is a folder with a lock file. Its writer holds the lock alone and writes a manifest last;
its users share the lock. The kernel frees a dead process's locks, so an unlocked folder without a
manifest is debris, and an entry that is in use is never evicted.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from ...errors import BuildError
from ..messages import BuildRequest

# Part of every key. Raise it when the content of any kind of entry changes.
_FORMAT = 1
# Room for a dozen sets of precompiled headers (up to 100 MB each) and a long tuning run.
MAX_BYTES = 2 << 30
MAX_ENTRIES = 4000
# Eviction reads every manifest, so small entries trigger it only this often.
_TRIM_SECONDS = 30
_SMALL_BYTES = 256 << 10
_LOCK, _MANIFEST = ".lock", ".manifest"
# A folder in an entry where its users may keep a little of their own.
NOTES = ".notes"
_NAMES_A_FILE = re.compile(r"^(-i(system|quote|nclude|macros|dirafter)|-L|@)|\.(a|o|c|cc|cpp|cxx)$")


def root() -> Path:
    """The cache's folder."""
    return Path(os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("kernel-workbench"), "sycl")


def stamp(file: str | Path) -> tuple[str, int, int]:
    """What tells one version of a large file, such as a compiler, from the next."""
    status = os.stat(file)
    return os.path.realpath(file), status.st_size, int(status.st_mtime)


def nonce(request: BuildRequest) -> bytes:
    """Random bytes for the key if the build reads files that the request does not carry, else none."""
    reads_files = any(_NAMES_A_FILE.search(word) for word in shlex.split(request.options))
    return os.urandom(16) if reads_files or request.search_dirs else b""


def _sizes(folder: Path) -> dict[str, int]:
    files = (file for file in folder.iterdir() if file.name not in (_LOCK, _MANIFEST, NOTES))
    return {file.name: file.stat().st_size for file in files}


def _manifest(folder: Path) -> dict[str, int] | None:
    try:
        return dict(json.loads((folder / _MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _complete(folder: Path) -> bool:
    return _manifest(folder) == _sizes(folder)


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    while True:
        try:
            root().mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            lock = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and root().is_dir():
                continue  # Evicted between the two calls.
            raise BuildError(
                f"Cannot use {root()} for SYCL builds: {error.strerror}.\n"
                "Set WORKBENCH_CACHE to a folder that you can write to."
            ) from error
        try:
            fcntl.flock(lock, mode)
            if os.fstat(lock).st_nlink:  # Else it was evicted while we waited.
                yield
                return
        finally:
            os.close(lock)


def _empty(folder: Path) -> None:
    (folder / _MANIFEST).unlink(missing_ok=True)
    for item in folder.iterdir():
        if item.is_dir():
            shutil.rmtree(item)
        elif item.name != _LOCK:
            item.unlink()


def _remove(folder: Path) -> None:
    _empty(folder)
    (folder / _LOCK).unlink()
    with contextlib.suppress(OSError):  # Somebody has already begun it anew.
        folder.rmdir()


def _folder(kind: str, key: object) -> Path:
    return root() / f"{kind}-{hashlib.sha256(repr((_FORMAT, key)).encode()).hexdigest()[:32]}"


def has(kind: str, key: object) -> bool:
    """Whether the entry is there now."""
    return _manifest(_folder(kind, key)) is not None


@contextlib.contextmanager
def entry(kind: str, key: object, make: Callable[[Path], object]) -> Iterator[Path]:
    """The folder for `key`, which `make(folder)` fills if nobody has yet. It stays while in use.

    `key` is plain data, told apart by its `repr`. If `make` raises, nothing is kept.
    """
    folder, added = _folder(kind, key), None
    while True:
        with _locked(folder, fcntl.LOCK_SH):
            if _complete(folder):
                os.utime(folder / _LOCK)
                if added is not None:
                    _trim_if_due(added)
                yield folder
                return
        # Waiting for the lock outright could mean waiting for a long-lived user of the finished entry.
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(_locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                time.sleep(0.01)
                continue
            if not _complete(folder):
                added = _fill(folder, make)


def _fill(folder: Path, make: Callable[[Path], object]) -> int:
    _empty(folder)
    try:
        make(folder)
        sizes = _sizes(folder)
        (folder / _MANIFEST).write_text(json.dumps(sizes))
    except BaseException:
        _remove(folder)
        raise
    return sum(sizes.values())


def _trim_if_due(added: int) -> None:
    marker = root() / ".trimmed"
    if added > _SMALL_BYTES or not marker.exists() or time.time() - marker.stat().st_mtime > _TRIM_SECONDS:
        marker.touch()
        trim()


def trim() -> None:
    """Remove debris, and the least recently used entries beyond the limits."""
    entries = []
    for folder in root().glob("*-*"):
        with contextlib.suppress(OSError):
            entries.append(((folder / _LOCK).stat().st_mtime, folder))
    total = 0
    for count, (_, folder) in enumerate(sorted(entries, reverse=True), 1):
        sizes = _manifest(folder)
        total += sum((sizes or {}).values())
        over = total > MAX_BYTES or count > MAX_ENTRIES
        if over or sizes is None:
            with contextlib.suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                if over or _manifest(folder) is None:
                    _remove(folder)
