import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from workbench.core.devices.model import Topology
from workbench.core.errors import DeviceError
from workbench.core.runtime import discovery, drivers, load


@pytest.fixture
def fake_driver(tmp_path):
    def build(*macros, name=None):
        library = tmp_path / (name or f"libfake{''.join(macros)}.so")
        source = Path(__file__).with_name("fake_driver.c")
        subprocess.run(["cc", "-shared", "-fPIC", *macros, source, "-o", library], check=True)
        return str(library)

    return build


@pytest.fixture
def vendors(monkeypatch, tmp_path):
    """An empty folder of ICD files, in a process that has discovered nothing yet."""
    folder = tmp_path / "vendors"
    folder.mkdir()
    monkeypatch.setattr(discovery, "_found", None)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(folder))
    for name in ("OCL_ICD_FILENAMES", "WORKBENCH_DEVICE", "WORKBENCH_DRIVERS"):
        monkeypatch.delenv(name, raising=False)
    return folder


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def as_clinfo_prints(name, value):
    if name == "CL_DEVICE_DOUBLE_FP_CONFIG":  # clinfo names this bit only for single precision.
        value = tuple(flag for flag in value if "DIVIDE_SQRT" not in flag)
    if isinstance(value, bool):
        return ["CL_TRUE" if value else "CL_FALSE"]
    return words(" ".join(map(str, value)) if isinstance(value, tuple) else str(value))


def words(text):
    parts = text.replace("|", " ").replace("CL_NONE", "").split()
    return sorted(str(int(part, 16)) if re.fullmatch("0x[0-9a-f]+", part) else part for part in parts)


@pytest.mark.needs("clinfo")
def test_every_property_that_clinfo_prints_is_there_with_the_same_value():
    for platform in discovery.topology().platforms:
        for device in platform.devices:
            environment = drivers.environment(device)
            raw = subprocess.run(["clinfo", "--raw"], env=environment, capture_output=True, text=True).stdout
            # Lines with no prefix describe the platform. clinfo builds a kernel for CL_KERNEL_ queries.
            pattern = rf"^(?:\[\S+/{device.index}\])? +(CL_(?:DEVICE|DRIVER|PLATFORM)_\w+) *(.*)$"
            printed = {n: words(v) for n, v in re.findall(pattern, raw, re.M) if ": error -" not in v}
            ours = {**platform.properties, **device.properties}
            printed.pop("CL_DEVICE_LUID_KHR", None)  # stray bytes, on NVIDIA
            assert len(printed) > 70
            assert {name: as_clinfo_prints(name, ours.get(name, "missing")) for name in printed} == printed


def test_sycl_reaches_the_devices_that_dpctl_lists():
    code = """if True:
        import importlib.util
        for d in __import__("dpctl").get_devices("opencl") if importlib.util.find_spec("dpctl") else ():
            print(d.name.strip(), d.has_aspect_fp16, d.has_aspect_usm_system_allocations)"""
    for device in discovery.devices("cpu"):
        aspects = device.properties.words("SYCL_ASPECTS")
        line = f"{device.name} {'fp16' in aspects} {'usm_system_allocations' in aspects}\n"
        assert python(code, env=drivers.environment(device)) == (line if "sycl" in device.apis else "")


def test_ids_are_the_same_in_another_run_which_loads_no_driver():
    code = """if True:
        import sys
        from workbench.core.runtime import discovery
        print(*[device.id for device in discovery.devices()])
        assert not {"pyopencl", "dpctl", "numpy"} & set(sys.modules)
        assert "OpenCL" not in open("/proc/self/maps").read()"""
    assert python(code).split() == [device.id for device in discovery.devices()]


def test_one_cpu_under_two_drivers_is_two_devices_marked_as_the_same_hardware():
    cpus = [device.id for device in discovery.devices("cpu")]
    same = discovery.topology().same_hardware()
    assert {cpu: set(same.get(cpu, ())) for cpu in cpus} == {cpu: set(cpus) - {cpu} for cpu in cpus}


def test_a_worker_sees_only_its_driver_and_opens_sub_devices():
    code = """if True:
        import pickle, sys, pyopencl
        from workbench.core.runtime.locate import open_device
        opened = open_device(pickle.load(sys.stdin.buffer))
        print(opened.max_compute_units, *{platform.name for platform in pyopencl.get_platforms()})"""
    for device in discovery.devices() + [cpu.partition([1])[0] for cpu in discovery.devices("cpu")]:
        output = python(code, input=pickle.dumps(device), env=drivers.environment(device))
        assert output == f"{device.compute_units} {device.platform}\n"


def test_a_drivers_odd_answers_are_read_with_care(vendors, fake_driver):
    (vendors / "fake.icd").write_bytes(b"\xef\xbb\xbf" + fake_driver().encode() + b"\r\n")
    device = discovery.resolve("amd-gpu")
    assert (device.id, device.name, device.memory()) == ("fake/gpu0", "Fake <b>\ufffd</b>", 2**33)
    assert (device.kind, device.fp64, device.fp16, device.shares_host_memory) == ("gpu", False, True, False)
    assert device not in discovery.devices("nvidia-gpu")


@pytest.mark.parametrize(
    ("macro", "cause"), [("-DCRASH", "SIGABRT"), ("-DHANG", "within 3 s"), ("-DFAIL", "OpenCL error -6")]
)
def test_a_broken_driver_is_reported_and_the_good_ones_are_listed(
    vendors, fake_driver, monkeypatch, macro, cause
):
    if macro == "-DHANG":
        monkeypatch.setenv("WORKBENCH_DISCOVERY_TIMEOUT", "3")
    (vendors / "bad.icd").write_text(fake_driver(macro))
    (vendors / "good.icd").write_text(fake_driver("-DCOUNT=256"))  # more output than a pipe holds
    [problem] = discovery.topology().problems
    assert cause in problem.cause and str(vendors / "bad.icd") in problem.fix
    assert len(discovery.devices("fake")) == 256
    probes = [p for p in psutil.process_iter(["cmdline"]) if str(vendors.parent) in str(p.info["cmdline"])]
    assert not psutil.wait_procs(probes, timeout=10)[1]


def test_icd_files_that_name_no_driver(vendors):
    for name, text in {"a": "/no/such/lib.so", "b": "", "c": "libm.so.6"}.items():
        (vendors / f"{name}.icd").write_text(text)
    missing, empty, other = (problem.cause for problem in discovery.topology().problems)
    assert "No such file" in missing and "names no library" in empty and "not an OpenCL driver" in other


def test_a_driver_that_is_registered_twice_is_listed_once(vendors, fake_driver, monkeypatch):
    library = Path(fake_driver("-DCOUNT=2", name="libtwice.so"))
    (vendors / "twice.icd").write_text(library.name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent), prepend=os.pathsep)
    monkeypatch.setenv("OCL_ICD_FILENAMES", f"{library}:{library}")
    assert [device.id for device in discovery.devices("fake")] == ["fake/gpu0", "fake/gpu1"]


def test_nvidias_driver_is_found_without_an_icd_file(vendors, fake_driver, monkeypatch):
    library = fake_driver(name=drivers.NVIDIA_LIBRARY)
    monkeypatch.setenv("LD_LIBRARY_PATH", os.path.dirname(library))
    assert discovery.resolve().driver == library


def test_refresh_finds_a_new_driver_and_keeps_the_ids(vendors, fake_driver):
    (vendors / "z.icd").write_text(fake_driver(name="libold.so"))
    before = discovery.topology()
    (vendors / "a.icd").write_text(fake_driver(name="libnew.so"))
    assert discovery.topology() is before
    assert set(before.devices) < set(discovery.refresh().devices)
    assert discovery.resolve("fake/gpu1").driver.endswith("libnew.so")


def test_threads_share_one_discovery(vendors):
    with ThreadPoolExecutor(4) as pool:
        assert len({id(found) for found in pool.map(lambda _: discovery.topology(), range(4))}) == 1


def test_with_no_driver_the_error_names_the_broken_one_and_the_fix(vendors, monkeypatch):
    monkeypatch.setenv("WORKBENCH_DRIVERS", "/no/such/lib.so")
    assert discovery.devices() == []
    with pytest.raises(DeviceError, match=r"(?s)no OpenCL device.*/no/such/lib.so.*pip install"):
        discovery.resolve()


def test_the_default_is_the_variable_else_the_best_device_and_never_a_simulator(monkeypatch):
    cpu = discovery.devices("cpu")[-1]
    simulator = replace(cpu, id="oclgrind/sim0", simulator=True)
    platform = replace(discovery.topology().platforms[0], devices=(simulator,))
    monkeypatch.setenv("WORKBENCH_DEVICE", cpu.id)
    assert discovery.resolve() == cpu
    monkeypatch.setenv("WORKBENCH_DEVICE", "abacus")
    with pytest.raises(DeviceError, match=f"(?s)WORKBENCH_DEVICE='abacus'.*{cpu.id}"):
        discovery.resolve()
    monkeypatch.delenv("WORKBENCH_DEVICE")
    monkeypatch.setattr(discovery, "_found", Topology((platform,)))
    with pytest.raises(DeviceError, match="no OpenCL device"):
        discovery.resolve()


def test_a_loaded_device_runs_only_if_it_is_this_machines():
    for device in Topology.from_json(discovery.topology().to_json()).devices:
        assert discovery.resolve(device) is discovery.resolve(device.id)
    for device in Topology.sample().devices + Topology.from_json(discovery.topology().to_hicr()).devices:
        with pytest.raises(DeviceError, match="loaded topology"):
            discovery.resolve(device)


def test_a_bad_timeout_is_refused(vendors, monkeypatch):
    monkeypatch.setenv("WORKBENCH_DISCOVERY_TIMEOUT", "soon")
    with pytest.raises(DeviceError, match="'soon'"):
        discovery.topology()


def test_a_cpu_tells_its_load_per_core():
    cpu = discovery.resolve("cpu")
    found = load.sample([cpu, *cpu.partition([1])])
    assert list(found) == [cpu] and len(found[cpu].cores) == len(os.sched_getaffinity(0))
    assert 0 < found[cpu].memory_used < found[cpu].memory_total


@pytest.mark.gpu
def test_a_gpu_is_the_default_with_no_icd_file_and_tells_its_load(vendors):
    gpu = discovery.resolve()
    assert gpu == discovery.resolve("nvidia-gpu")
    found = load.sample([gpu])[gpu]
    assert 0 <= found.busy <= 1 and found.memory_total == pytest.approx(gpu.memory(), rel=0.05)
