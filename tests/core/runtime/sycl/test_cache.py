import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from workbench import BuildError
from workbench.core.runtime.sycl import cache


@pytest.fixture(autouse=True)
def _own_cache(_on_a_sycl_device, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))


def get(key, text="made", made=None):
    def make(folder):
        (made if made is not None else []).append(key)
        time.sleep(0.02)
        (folder / "file").write_text(text)

    with cache.entry("test", key, make) as folder:
        return (folder / "file").read_text()


def test_concurrent_users_make_an_entry_once():
    made = []
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: get(1, made=made), range(16))) == {"made"}
    assert made == [1]


def test_a_failed_writer_leaves_nothing():
    with pytest.raises(ZeroDivisionError), cache.entry("test", 1, lambda folder: 1 / 0):
        pass
    assert not list(cache.root().glob("test-*"))


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_killed_writers_files_are_never_used(trimmed):
    script = (
        "import os; from workbench.core.runtime.sycl import cache\n"
        "with cache.entry('test', 1, lambda f: ((f / 'file').write_text('half'), os.kill(os.getpid(), 9))): pass"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(list(cache.root().glob("test-*/file"))) == 1
    if trimmed:
        cache.trim()
        assert not list(cache.root().glob("test-*"))
    assert get(1) == "made"


def test_a_truncated_entry_is_made_anew():
    get(1)
    os.truncate(next(cache.root().glob("test-*/file")), 1)
    assert get(1, "again") == "again"


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 8), ("MAX_ENTRIES", 2)])
def test_the_least_recently_used_go_first_but_none_in_use(monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    with cache.entry("test", "held", lambda folder: (folder / "file").write_text("held")):
        for key in (1, 2, 3, 1):
            time.sleep(0.01)
            get(key)
        cache.trim()
        assert [cache.has("test", key) for key in ("held", 1, 2, 3)] == [True, True, False, True]


def test_a_folder_that_cannot_be_written_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "file"))
    with pytest.raises(BuildError, match="set WORKBENCH_CACHE"):
        get(1)
