import json
import queue
import threading
import time

import pytest
from IPython.core.interactiveshell import InteractiveShell

from workbench.core.devices.model import Topology
from workbench.core.errors import DeviceError
from workbench.core.runtime import discovery, queues
from workbench.notebook import cell_boundary, explorer_audience
from workbench.notebook.explorer_feed import Feed


class View:
    def __init__(self, topology=None):
        self.messages = queue.SimpleQueue()
        self.feed = Feed(lambda message: self.messages.put(json.loads(json.dumps(message))), topology)

    def say(self, kind, **content):
        self.feed.receive({"type": kind, "view": "test", **content})

    def wait(self, kind, test=lambda message: True):
        deadline = time.monotonic() + 60
        while (message := self.messages.get(timeout=60))["type"] != kind or not test(message):
            assert time.monotonic() < deadline
        return message


@pytest.fixture
def view(monkeypatch):
    monkeypatch.setattr(queues, "_current", None)
    view = View()
    view.say("hello")
    view.wait("topology")
    yield view
    view.feed.close()


@pytest.fixture
def cells(view):
    """An IPython whose cells can click on a device, from another thread as ipykernel 7 does."""

    def click(device):
        thread = threading.Thread(target=view.say, args=("use",), kwargs={"id": device.id})
        thread.start()
        thread.join()

    existed = InteractiveShell.initialized()
    shell = InteractiveShell.instance()
    cell_boundary.watch_cells()
    first = queues.current().device
    other = discovery.resolve("cpu").partition([1])[0]
    view.say("partition", id=discovery.resolve("cpu").id, counts="1")
    shell.push({"click": click, "now": lambda: queues.current().device, "first": first, "other": other})
    yield shell
    if not existed:
        InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    "middle", ["pass", "get_ipython().run_cell('1')", "await __import__('asyncio').sleep(0.01)"]
)
def test_a_click_waits_for_the_running_cell_to_end(cells, middle):
    cells.run_cell(f"click(other)\n{middle}\nassert now() == first").raise_error()
    cells.run_cell("assert now() == other").raise_error()


def test_a_click_between_cells_acts_at_once(cells):
    cells.user_ns["click"](cells.user_ns["other"])
    assert queues.current().device == cells.user_ns["other"]


def test_a_view_out_of_sight_is_updated_while_a_cell_runs(cells, view):
    ticker = view.feed._audience._thread
    view.say("away")
    ticker.join(30)
    cells.push({"view": view, "use": queues.use})
    code = "use(other); view.wait('state', lambda message: message['state']['current'] == other.id)"
    cells.run_cell(code).raise_error()


@pytest.fixture
def no_device_used_yet(monkeypatch):
    monkeypatch.setattr(queues, "_default_queues", {})


def test_a_sub_device_that_code_uses_appears_and_is_selected(no_device_used_yet, view):
    part = queues.use(discovery.resolve("cpu").partition([1, 1])[1]).device
    message = view.wait("topology", lambda message: message["state"]["current"] == part.id)
    assert part.name in json.dumps(message["topology"]["platforms"])


@pytest.mark.parametrize(
    ("counts", "text"), [("a, b", "not a list"), ("", "not a list"), ("9999", "at most")]
)
def test_a_bad_partition_is_explained(view, counts, text):
    view.say("partition", id=discovery.resolve("cpu").id, counts=counts)
    assert text in view.wait("error")["text"]


def test_a_loaded_device_cannot_be_chosen():
    view = View(Topology.sample())
    view.say("use", id="nvidia/gpu0")
    assert "loaded topology" in view.wait("error")["text"]


def test_only_a_topology_can_be_explored():
    with pytest.raises(DeviceError, match="not a str"):
        View("gpu")


@pytest.mark.parametrize("how", ["bye", "away", "silence", "close"])
def test_updates_stop_when_the_view_is_gone(view, monkeypatch, how):
    ticker = view.feed._audience._thread
    assert ticker.is_alive()
    if how == "silence":
        monkeypatch.setattr(explorer_audience, "LEASE_SECONDS", 0)
    view.feed.close() if how == "close" else view.say("alive" if how == "silence" else how)
    ticker.join(30)
    assert not ticker.is_alive()
