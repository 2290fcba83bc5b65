"""Builds the JupyterLab extension into the package, so that installing the package enables it."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "labextension/dist"
INSTALLED = "share/jupyter/labextensions/kernel-workbench"
SOURCES = (
    "labextension/*.json",
    "labextension/src/*",
    "labextension/starters/*",
    "labextension/style/*",
    "workbench/core/language/*.txt",
    "workbench/notebook/static/explorer.*",
)
NO_NPM = (
    "Building kernel-workbench from source needs Node.js 20.19 or newer, and npm is not on PATH.\n"
    "Install Node.js, or set HATCH_BUILD_NO_HOOKS=1 to install without the JupyterLab extension."
)


def _build(root: Path, sources: list[Path]) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit(NO_NPM)
    # A copy gets only the bundler, and leaves a developer's node_modules with its types and linters alone.
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            copy = Path(folder, source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / source, copy)
        for arguments in ("ci --omit=dev --ignore-scripts --no-audit --no-fund", "run build"):
            subprocess.run([npm, *arguments.split()], cwd=Path(folder, "labextension"), check=True)
        shutil.rmtree(root / BUILT, ignore_errors=True)
        shutil.copytree(Path(folder, BUILT), root / BUILT)


class LabExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        sources = sorted(
            path.relative_to(root) for pattern in SOURCES for path in root.glob(pattern) if path.is_file()
        )
        digest = hashlib.sha256(b"\0".join((root / source).read_bytes() for source in sources)).hexdigest()
        stamp = root / BUILT / "sources.sha256"
        if not stamp.exists() or stamp.read_text() != digest:
            _build(root, sources)
            stamp.write_text(digest)
        if self.target_name == "wheel":
            build_data["shared_data"] |= {
                BUILT: INSTALLED,
                "labextension/install.json": f"{INSTALLED}/install.json",
            }
        else:
            # With the build inside, a source distribution installs without Node.js.
            build_data["artifacts"].append(f"/{BUILT}")
