"""`connect`, and the devices that clusters have added to the topology."""

import contextlib
import functools
import itertools
import sys
import threading
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...devices.model import Device, Platform, Problem, Topology
from ...devices.selectors import best_first
from ...errors import DeviceError
from .. import discovery, worker

if TYPE_CHECKING:
    from distributed import Client

    from .link import Link
    from .process import Route

# How long the workers together get to find a free thread, and import this package.
START_SECONDS = 30.0


@dataclass
class _Joined:
    """One device, which every Dask worker of its host may be able to reach."""

    device: Device
    platform: Platform
    routes: "list[Route]" = field(default_factory=list)

    def route(self, search: bool) -> "Route | None":
        """The first live route. With `search`, workers that joined since are asked too, as after a restart."""
        if search and self.route(False) is None:
            for client in {link.client for link, _ in self.routes if link.client.status == "running"}:
                with contextlib.suppress(OSError):  # The scheduler may be what has gone.
                    _adopt(client, again=False)
        return next((route for route in self.routes if not route[0].trouble), None)


_lock = threading.RLock()
_joined: dict[tuple[object, ...], _Joined] = {}
# By client id and worker address.
_links: "dict[tuple[str, str], Link]" = {}
_problems: "dict[Link, tuple[Problem, ...]]" = {}
_last: tuple[Topology, object, Topology] | None = None


def _join(link: "Link", platform: Platform, theirs: Device) -> None:
    # Two jobs on one node each call their own GPU number 0, so its address tells them apart.
    key = (theirs.host, theirs.platform, theirs.name, theirs.hardware or theirs.index, theirs.compute_units)
    if key not in _joined:
        from .process import RemoteProcess

        stem = f"{theirs.id}@{theirs.host}"
        ids = itertools.chain([stem], (f"{stem}#{n}" for n in itertools.count(2)))
        device = replace(theirs, id=next(name for name in ids if name not in discovery.cluster_ids))
        joined = _Joined(device, platform)
        worker.remote_starts[device.id] = functools.partial(RemoteProcess, joined.route)
        discovery.cluster_ids.add(device.id)
        _joined[key] = joined
    joined = _joined[key]
    joined.routes = [*(route for route in joined.routes if not route[0].trouble), (link, theirs)]


def _adopt(client: "Client", again: bool) -> None:
    """Ask the workers that are new to us for their devices; with `again`, also those that failed before."""
    from .link import Link

    with _lock:
        new = []
        for address in sorted(client.nthreads()):  # type: ignore[no-untyped-call]
            old = _links.get((client.id, address))
            if old is None or (again and old.trouble):
                _problems.pop(old, None)  # type: ignore[arg-type]
                _links[client.id, address] = link = Link(client, address)
                new.append(link)
        deadline, surveys = time.monotonic() + START_SECONDS, {}
        for link in new:
            try:
                link.await_start(max(deadline - time.monotonic(), 0.1))
                surveys[link] = link.send("survey")
            except DeviceError as error:
                _note_failure(link, error)
        for link, survey in surveys.items():
            try:
                found: Topology = link.receive(survey)
            except DeviceError as error:
                _note_failure(link, error)
                continue
            _problems[link] = tuple(
                replace(p, driver=f"{p.driver} on {link.address}") for p in found.problems
            )
            # `check` simulates on this machine, whichever device a launch is on.
            for platform in found.platforms:
                for device in (device for device in platform.devices if not device.simulator):
                    _join(link, platform, device)


def _note_failure(link: "Link", error: DeviceError) -> None:
    cause, _, fix = str(error).partition("\n")
    _problems[link] = (Problem(f"Dask worker {link.address}", cause, fix or "Connect again."),)


def _with_clusters(local: Topology) -> Topology:
    """The same object for as long as no device comes or goes."""
    global _last
    live = [joined for joined in list(_joined.values()) if joined.route(False)]
    problems = tuple(
        problem
        for link, each in _problems.copy().items()
        if link.client.status == "running"
        for problem in each
    )
    state = ([joined.device.id for joined in live], problems)
    if _last is None or _last[0] is not local or _last[1] != state:
        platforms: dict[tuple[str, str], Platform] = {}
        for joined in live:
            key = (joined.device.host, joined.platform.name)
            so_far = platforms[key].devices if key in platforms else ()
            platforms[key] = replace(joined.platform, devices=(*so_far, joined.device))
        _last = local, state, Topology((*local.platforms, *platforms.values()), local.problems + problems)
    return _last[2]


def _check(client: "Client") -> None:
    if not isinstance(client, getattr(sys.modules.get("distributed"), "Client", ())):
        raise DeviceError(
            f"wb.connect takes a dask.distributed.Client, but got {client!r:.80}.\n"
            "Make one with Client(address) or Client(cluster); `pip install 'kernel-workbench[remote]'` installs Dask."
        )
    if client.asynchronous:
        raise DeviceError("The Dask client is asynchronous.\nMake one without asynchronous=True.")
    if client.status != "running":
        raise DeviceError(f"The Dask client is {client.status}.\nMake a new one, and connect that.")


def connect(client: "Client") -> list[Device]:
    """Add the devices of a Dask cluster's workers to the topology, and return them, best first.

    They stay until the client is closed. Call it again to add workers that have joined since.
    """
    _check(client)
    discovery.with_clusters = _with_clusters
    _adopt(client, again=True)
    links = [link for (owner, _), link in _links.copy().items() if owner == client.id]
    live = {link for link in links if not link.trouble}
    devices = [j.device for j in list(_joined.values()) if any(link in live for link, _ in j.routes)]
    problems = [str(problem) for link in links for problem in _problems.get(link, ())]
    if devices:
        if problems:
            warnings.warn("\n".join(["Part of the cluster cannot be used.", *problems]), stacklevel=2)
        return best_first(devices)
    if live or problems:
        fix = problems or ["Run `workbench doctor` on their hosts."]
        raise DeviceError("\n".join(["The cluster's workers offer no OpenCL device.", *fix]))
    raise DeviceError("The cluster has no workers.\nCall client.wait_for_workers(1), and connect again.")
