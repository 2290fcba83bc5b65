import json
import os
import subprocess
import sys

import pytest

from workbench.cli import main
from workbench.core.devices.model import Topology
from workbench.core.runtime import discovery
from workbench.core.runtime.sycl import toolchain


def workbench(*words, **variables):
    command = [sys.executable, "-m", "workbench.cli", *words]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_devices_lists_this_machine(capsys):
    assert main(["devices"]) == 0
    output = capsys.readouterr().out
    assert all(device.id in output and device.name in output for device in discovery.devices())


def test_devices_json_is_the_topology(capsys):
    main(["devices", "--json"])
    assert Topology.from_json(capsys.readouterr().out) == discovery.topology()


def test_devices_converts_and_filters_a_file(capsys, tmp_path):
    (tmp_path / "saved.json").write_text(Topology.sample().to_json())
    main(["devices", "gpu", "--hicr", "--file", str(tmp_path / "saved.json")])
    assert [device["Type"] for device in json.loads(capsys.readouterr().out)["Devices"]] == ["OpenCL GPU"]


def test_devices_all_shows_properties(capsys):
    main(["devices", "--sample", "--all"])
    assert "CL_DEVICE_LOCAL_MEM_SIZE: 48 KiB" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "text"), [(["--sample", "abacus"], "nvidia/gpu0"), (["--file", "/no/such"], "No such file")]
)
def test_a_mistake_gets_a_message(capsys, words, text):
    assert main(["devices", *words]) == 1
    assert text in capsys.readouterr().err


def test_lab_hands_its_arguments_to_jupyterlab():
    import jupyterlab

    assert workbench("lab", "--version").stdout.strip() == jupyterlab.__version__


def test_install_sycl_says_what_it_needs(tmp_path):
    nothing = dict.fromkeys(["PATH", "MAMBA_EXE", "CONDA_EXE", toolchain.VARIABLE], "")
    done = workbench("install-sycl", XDG_DATA_HOME=str(tmp_path), **nothing)
    assert done.returncode == 1 and "micromamba" in done.stderr


def test_doctor_runs_a_kernel_on_every_device():
    done = workbench("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    passed = [line for line in done.stdout.splitlines() if line.startswith("ok")]
    assert all(any(device.id in line for line in passed) for device in discovery.devices())


def test_doctor_gives_the_fix_for_a_broken_driver_and_for_having_none():
    done = workbench("doctor", WORKBENCH_DRIVERS="/no/such/lib.so")
    assert done.returncode == 1
    assert "take it out of WORKBENCH_DRIVERS" in done.stdout and "pip install intel-opencl-rt" in done.stdout


def test_a_terminal_without_unicode_still_gets_the_tree():
    done = workbench("devices", "--sample", PYTHONIOENCODING="ascii")
    assert done.returncode == 0 and "NVIDIA H100" in done.stdout
