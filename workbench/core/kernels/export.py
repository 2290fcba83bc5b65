"""Writing a launch out for use in another host program."""

import json
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import WorkbenchError
from ..runtime.messages import LocalBytes, Parameter, Sampler
from .binding import Binder
from .operands import Operand

if TYPE_CHECKING:
    from .launch import Launch

FORMAT = "kernel-workbench-launch"
VERSION = 1
MANIFEST = "launch.json"


def _file_names(headers: list[str], taken: set[str]) -> dict[str, str]:
    """Headers come from anywhere, and all go into the one folder."""
    names = {}
    for header in headers:
        name = re.sub(r'["\\]', "_", Path(header).name)
        while name in taken:
            name = f"_{name}"
        names[header] = name
        taken.add(name)
    return names


def _argument(parameter: Parameter, argument: object, operands: list[Operand]) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": parameter.name, "kind": parameter.kind, "declaration": repr(parameter)}
    if isinstance(argument, bytes) and parameter.dtype is not None:
        entry["hex"] = argument.hex()
        if (
            parameter.dtype.base.kind in "iuf"
            and np.isfinite(value := np.frombuffer(argument, parameter.dtype)[0]).all()
        ):
            entry["value"] = value.tolist()
    elif isinstance(argument, LocalBytes):
        entry["bytes"] = argument.size
    elif isinstance(argument, Sampler):
        entry |= argument._asdict()
    elif isinstance(argument, int):
        entry |= {"buffer": argument, "bytes": operands[argument].size}
        if image := getattr(operands[argument], "image", None):
            entry["image"] = image._asdict()
    return entry


def _earlier_files(folder: Path) -> set[str]:
    """The files of an earlier export, which this one may replace."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {MANIFEST, manifest["source"], *manifest["headers"]} if manifest["format"] == FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def export(launch: "Launch", folder: Path) -> Path:
    signature, request = launch.signature, launch.kernel.program.request
    binder = Binder(launch.queue.worker, copies=True)
    arguments = binder.bind(signature, launch.values(signature))
    source_name = f"{launch.name}.{'cl' if request.lang == 'opencl' else 'cpp'}"
    names = _file_names(list(request.source.headers), {MANIFEST, source_name})
    files = {name: request.source.relinked(header, names.__getitem__) for header, name in names.items()}
    files[source_name] = request.source.relinked(None, names.__getitem__)
    flags = [f"-D{name}={value}" for name, value in request.defines] + [
        f"-I{path}" for path in request.search_dirs
    ]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "lang": request.lang,
        "kernel": launch.name,
        "source": source_name,
        "headers": list(names.values()),
        "defines": dict(request.defines),
        "options": f"{shlex.join(['-I.', *flags])} {request.options}".strip(),
        "global_size": launch.global_size,
        "local_size": signature.local_size(launch.global_size, launch.local_size, launch.global_offset),
        "global_offset": launch.global_offset,
        "arguments": [
            _argument(parameter, argument, binder.operands)
            for parameter, argument in zip(signature.info.parameters, arguments, strict=True)
        ],
    }
    files[MANIFEST] = json.dumps(manifest, indent=2) + "\n"
    try:
        ours = _earlier_files(folder)
        for name, text in files.items():
            if name not in ours and (path := folder / name).exists() and path.read_bytes() != text.encode():
                raise WorkbenchError(
                    f"Exporting would overwrite {path}, which no export wrote. Use another folder."
                )
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise WorkbenchError(f"Cannot export to {folder}: {error.strerror}.") from None
    return folder
