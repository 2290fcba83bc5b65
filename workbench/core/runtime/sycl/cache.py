"""Build products on disk: bounded, shared between processes, and safe when a writer is killed.

An entry is a folder with a lock file. Its writer holds the lock alone and writes a manifest of checksums last;
its users share the lock. The kernel frees a dead process's locks, so an unlocked folder without a
manifest is debris, and an entry that is in use is never evicted.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import resource
import shlex
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ...errors import BuildError
from ..host import cache_folder
from ..messages import BuildRequest

# Part of every key. Raise it when the content of any kind of entry changes.
_FORMAT = 2
# Room for a dozen sets of precompiled headers (up to 100 MB each) and a long tuning run.
MAX_BYTES = 2 << 30
MAX_ENTRIES = 4000
# Eviction reads every manifest, so small entries trigger it only this often.
_TRIM_SECONDS = 30
_SMALL_BYTES = 256 << 10
_LOCK, _MANIFEST, _NOTES = ".lock", ".manifest", ".notes"
_NAMES_A_FILE = re.compile(r"^(-i(system|quote|nclude|macros|dirafter)|-L|@)|\.(a|o|c|cc|cpp|cxx)$")

Manifest = dict[str, list[int]]


def root() -> Path:
    """The cache's folder."""
    return cache_folder("sycl")


def stamp(file: str | Path) -> tuple[str, int, int]:
    """What tells one version of a large file, such as a compiler, from the next."""
    status = os.stat(file)
    return os.path.realpath(file), status.st_size, int(status.st_mtime)


def nonce(request: BuildRequest) -> bytes:
    """Random bytes for the key if the build reads files that the request does not carry, else none."""
    reads_files = any(_NAMES_A_FILE.search(word) for word in shlex.split(request.options))
    return os.urandom(16) if reads_files or request.search_dirs else b""


@functools.lru_cache(maxsize=64)
def _remembered_checksum(file: Path, *version: int) -> int:
    return zlib.crc32(file.read_bytes())


def _contents(folder: Path) -> Manifest:
    """Each file's size and checksum. A precompiled header is read only once while it stays untouched."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - {_NOTES}
        for file in (Path(parent, name) for name in names if name not in (_LOCK, _MANIFEST)):
            status = file.stat()
            checksum = (
                _remembered_checksum if status.st_size > _SMALL_BYTES else _remembered_checksum.__wrapped__
            )
            found[str(file.relative_to(folder))] = [
                status.st_size,
                checksum(file, status.st_ino, status.st_ctime_ns),
            ]
    return found


def _manifest(folder: Path) -> Manifest | None:
    try:
        listed = json.loads((folder / _MANIFEST).read_bytes())
        return {name: [int(size), int(checksum)] for name, (size, checksum) in dict(listed).items()}
    except (OSError, ValueError, TypeError):
        return None


def _complete(folder: Path) -> bool:
    try:
        return (listed := _manifest(folder)) is not None and listed == _contents(folder)
    except OSError:
        return False


def _seal(folder: Path) -> Manifest:
    (folder / _MANIFEST).write_text(json.dumps(listed := _contents(folder)))
    return listed


def _bytes(listed: Manifest | None) -> int:
    return sum(size for size, _ in (listed or {}).values())


def _unusable(error: OSError) -> BuildError:
    return BuildError(
        f"Cannot use {root()} for SYCL builds: {error.strerror}.\n"
        "Make room there, or set WORKBENCH_CACHE to a folder that you can write to."
    )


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
            raise _unusable(error) from error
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


def has_room(size: int) -> bool:
    """Whether a file of this size can be written now."""
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return shutil.disk_usage(root()).free >= size and not 0 <= limit < size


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
        return _bytes(_seal(folder))
    except BaseException as error:
        _remove(folder)
        if isinstance(error, OSError):
            raise _unusable(error) from error
        raise


@contextlib.contextmanager
def notes(folder: Path) -> Iterator[Path]:
    """A folder in an entry for a program's own small cache. It is emptied if it changed between uses."""
    if not _complete(inner := folder / _NOTES):
        shutil.rmtree(inner, ignore_errors=True)
    yield inner
    with contextlib.suppress(OSError):
        _seal(inner)


def _trim_if_due(added: int) -> None:
    marker = root() / ".trimmed"
    with contextlib.suppress(OSError):
        if added <= _SMALL_BYTES and marker.exists() and time.time() - marker.stat().st_mtime < _TRIM_SECONDS:
            return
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
        listed = _manifest(folder)
        total += _bytes(listed)
        over = total > MAX_BYTES or count > MAX_ENTRIES
        if over or listed is None:
            with contextlib.suppress(OSError, BuildError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                if over or _manifest(folder) is None:
                    _remove(folder)
