"""Kernels from source to SPIR-V, through the run-time compiler and the disk cache."""

import contextlib
import dataclasses
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import dpctl
from pyopencl import _cl

from ..messages import BuildRequest
from ..opencl.context import Context
from . import bridge, cache, entry_points, functions, headers, host_compiler, wheel
from .functions import Function

# These would hide the warning that carries the signatures.
_SILENCERS = ("-w", "--no-warnings")
# Twice the size of the full header, precompiled.
_PRECOMPILED_BYTES = 80 << 20
_SPIR_V = b"\x03\x02\x23\x07"


@dataclass(frozen=True)
class Compiled:
    """`programs` is None if the build failed. `log` still holds our reports."""

    programs: list[_cl._Program] | None
    images: list[bytes]
    log: str
    functions: list[Function]


class _NotToKeep(Exception):
    pass


def _kernels(preprocessed: str) -> list[Function]:
    return [function for function in functions.find(preprocessed) if function.role == "kernel"]


def compile_in_tier(
    queue: dpctl.SyclQueue, request: BuildRequest, preprocessed: str, tier: int, local: Mapping[str, int]
) -> Compiled:
    """One run of the compiler, on precompiled headers."""
    kernels = _kernels(preprocessed)
    prelude = entry_points.prelude(request, preprocessed, tier)
    text, files = entry_points.translation_unit(request, prelude, kernels, local)
    options = [
        *headers.include_options(tier),
        *(f"-I{folder}" for folder in request.search_dirs),
        # Arguments are set by position, so unused ones must stay.
        "-fno-sycl-dead-args-optimization",
        "-fpch-instantiate-templates",
        *(option for option in shlex.split(request.options) if option not in _SILENCERS),
    ]
    results = []

    def run(folder: Path) -> None:
        results.append(
            bridge.compile_source(queue, text, files, [*options, f"--persistent-auto-pch={folder}"])
        )

    key = (prelude, options, wheel.runtime(), wheel.own_files((".hpp",)))
    if cache.has("prelude", key) or cache.has_room(_PRECOMPILED_BYTES):
        # The first build for these options leaves the precompiled header in the folder.
        with cache.entry("prelude", key, run) as folder:
            if not results:
                run(folder)
    else:  # The compiler ends the process if it cannot finish writing one.
        results.append(bridge.compile_source(queue, text, files, options))
    return Compiled(*results[0], kernels)


def _compile(
    queue: dpctl.SyclQueue, request: BuildRequest, preprocessed: str, local: Mapping[str, int]
) -> Compiled:
    tier = headers.choose(preprocessed, request.source.all_code(), local_memory=bool(local))
    compiled = compile_in_tier(queue, request, preprocessed, tier, local)
    if compiled.programs is None and headers.may_cure(compiled.log, tier):
        return compile_in_tier(queue, request, preprocessed, headers.FULL, local)
    return compiled


def build(
    queue: dpctl.SyclQueue,
    request: BuildRequest,
    context: Context,
    *,
    needed: Mapping[str, int],
    likely: Mapping[str, int],
) -> Compiled:
    """`needed` and `likely` say which plain pointers of which kernels get local memory.

    The device is part of the key, since the runtime leaves out the modules that it cannot run.
    """
    fresh: list[Compiled] = []

    def make(folder: Path) -> None:
        preprocessed = host_compiler.preprocess(request)
        # Local memory takes heavier headers, and is of no use without a barrier.
        names = [kernel.name for kernel in _kernels(preprocessed)] if "barrier" in preprocessed else []
        local = {name: likely[name] for name in names if name in likely} | dict(needed)
        fresh.append(compiled := _compile(queue, request, preprocessed, local))
        # A module that the runtime linked with one of its libraries, as for bfloat16, comes back empty.
        if compiled.programs is None or not all(image.startswith(_SPIR_V) for image in compiled.images):
            raise _NotToKeep
        for number, image in enumerate(compiled.images):
            (folder / f"{number}.spv").write_bytes(image)
        (folder / "build.json").write_text(json.dumps([preprocessed, compiled.log]))

    key = (
        dataclasses.astuple(request),
        dict(needed),
        context.device.id,
        wheel.version(),
        cache.nonce(request),
    )
    with contextlib.suppress(_NotToKeep), cache.entry("kernels", key, make) as folder:
        if not fresh:
            preprocessed, log = json.loads((folder / "build.json").read_bytes())
            images = [file.read_bytes() for file in folder.glob("*.spv")]
            programs = [_cl._create_program_with_il(context.cl_context, image) for image in images]
            for program in programs:
                program._build(b"", None)
            return Compiled(programs, images, log, _kernels(preprocessed))
    return fresh[0]
