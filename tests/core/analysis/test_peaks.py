import json
import subprocess
import sys

import pytest

import workbench as wb
from workbench.cli import main
from workbench.core.analysis.peaks import peaks
from workbench.notebook.cards.peaks import card


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The figures, and the file that holds them."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workbench.core.analysis.peaks._disturbed", {})
        patch.setenv("WORKBENCH_CACHE", str(folder))
        # Other tests may be keeping the machine busy.
        patch.setattr("workbench.core.analysis.peaks.LEAST_CPU_SHARE", 0)
        found = peaks(refresh=True)
        (file,) = (folder / "peaks").iterdir()
        yield found, file


def test_figures_are_possible_for_the_hardware(measured):
    found, _ = measured
    units = found.device.compute_units
    # No compute unit does more than 256 operations a cycle at 6 GHz: more would mean work was optimized away.
    assert 1e8 < found.flops < units * 256 * 6e9
    assert 1e7 < found.flops64 < units * 128 * 6e9
    assert 1e8 < found.read_bandwidth <= found.bandwidth < units * 2e11
    assert 0 < found.latency < found.round_trip
    assert min(found.to_device, found.from_device) > 1e7
    assert found.data >= 4 * found.device.memory("cache")
    assert "measured" in card(found).text and "fp64" in card(found).text


def test_another_process_gets_the_stored_figures(measured, python):
    script = "from workbench.core.analysis.peaks import peaks; print(peaks().flops)"
    assert float(python(script)) == measured[0].flops


def test_the_command(measured, capsys):
    assert main(["peaks", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["flops"] == measured[0].flops
    assert main(["peaks"]) == 0
    assert "launch latency" in capsys.readouterr().out
    assert main(["peaks", "oclgrind"]) == 1
    assert "simulator" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [{"version": 0}, {"flops": "fast"}, {"flops": 0}, {"extra": 1}, None])
def test_a_damaged_file_is_measured_again(measured, damage):
    found, file = measured
    saved = file.read_bytes()
    file.write_text(json.dumps(found.as_dict() | damage) if damage else "{")
    with pytest.raises(wb.DeviceError, match="time limit"):
        peaks(timeout=1e-3)
    file.write_bytes(saved)


def test_a_failed_measurement_costs_no_device_array(measured):
    kept = wb.to_device([1.0, 2.0])
    with pytest.raises(wb.DeviceError, match="time limit"):
        peaks(refresh=True, timeout=1e-3)
    assert list(kept.get()) == [1, 2]
    assert peaks() == measured[0]


def test_figures_from_a_busy_machine_are_marked_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr("workbench.core.analysis.peaks.LEAST_CPU_SHARE", 0.8)
    monkeypatch.setattr("workbench.core.analysis.peaks._disturbed", {})
    cpu = wb.devices("cpu")[0]
    rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cpu.compute_units)]
    try:
        found = peaks(cpu, refresh=True)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert "busy" in found.summary and not (tmp_path / "peaks").exists()
    assert peaks(cpu) is found
