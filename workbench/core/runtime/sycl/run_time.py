"""Kernels from source to SPIR-V, through the run-time compiler and the disk cache."""

import dataclasses
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import dpctl

from ..messages import BuildRequest
from . import bridge, cache, entry_points, functions, headers, host_compiler, wheel
from .functions import Function

# These would hide the warning that carries the signatures.
_SILENCERS = ("-w", "--no-warnings")


@dataclass(frozen=True)
class Compiled:
    """`images` is None if the build failed. `log` still holds our reports."""

    images: list[bytes] | None
    log: str
    functions: list[Function]
    tier: int


class _Failed(Exception):
    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled


def _kernels(preprocessed: str) -> list[Function]:
    return [function for function in functions.find(preprocessed) if function.role == "kernel"]


def compile_in_tier(
    queue: dpctl.SyclQueue, request: BuildRequest, preprocessed: str, tier: int, local: Mapping[int, int]
) -> Compiled:
    """One run of the compiler, on precompiled headers."""
    kernels = _kernels(preprocessed)
    prelude = f"{entry_points.configuration(preprocessed)}#include <workbench/tier{tier}.hpp>\n"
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

    # The first build for these options leaves the precompiled header in the folder.
    with cache.entry("prelude", (prelude, options, wheel.version()), run) as folder:
        if not results:
            run(folder)
    return Compiled(*results[0], kernels, tier)


def _compile(
    queue: dpctl.SyclQueue, request: BuildRequest, preprocessed: str, local: Mapping[int, int]
) -> Compiled:
    tier = headers.choose(preprocessed, request.source.all_code(), local_memory=bool(local))
    compiled = compile_in_tier(queue, request, preprocessed, tier, local)
    if compiled.images is None and headers.may_cure(compiled.log, tier):
        return compile_in_tier(queue, request, preprocessed, headers.FULL, local)
    return compiled


def build(queue: dpctl.SyclQueue, request: BuildRequest, device: str, local: Mapping[int, int]) -> Compiled:
    """`device` identifies the device, since the runtime leaves out the modules that it cannot run."""
    fresh = []

    def make(folder: Path) -> None:
        preprocessed = host_compiler.preprocess(request)
        compiled = _compile(queue, request, preprocessed, local)
        if compiled.images is None:
            raise _Failed(compiled)
        for number, image in enumerate(compiled.images):
            (folder / f"{number}.spv").write_bytes(image)
        (folder / "build.json").write_text(json.dumps([preprocessed, compiled.log, compiled.tier]))
        fresh.append(compiled)

    key = (dataclasses.astuple(request), dict(local), device, wheel.version(), cache.nonce(request))
    try:
        with cache.entry("kernels", key, make) as folder:
            if fresh:
                return fresh[0]
            preprocessed, log, tier = json.loads((folder / "build.json").read_bytes())
            return Compiled(
                [file.read_bytes() for file in folder.glob("*.spv")], log, _kernels(preprocessed), tier
            )
    except _Failed as failure:
        return failure.compiled
