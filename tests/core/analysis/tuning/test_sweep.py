import csv
import io
import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_tuner.file_utils import output_file_schema

import workbench as wb
from workbench.core.analysis.tuning.curves import crossovers
from workbench.core.analysis.tuning.space import Space


def test_sizes_and_devices(saxpy):
    def make(n, device):
        return saxpy.bind(2, np.ones(n, "f4"), np.ones(n, "f4"), global_size=n, device=device)

    cpus = [cpu := wb.devices("cpu")[0], *cpu.partition([1])]
    result = wb.sweep(make, {"n": [1 << 8, 1 << 22], "device": cpus}, budget=0.05)
    assert [trial.device for trial in result.trials] == cpus * 2
    assert result.trials[2].seconds > result.trials[0].seconds > 0
    assert list(result.to_dataframe()["device"]) == [device.id for device in cpus] * 2
    assert "4 points" in repr(result)


def test_failures_are_recorded_and_exported(twice, statuses, tmp_path):
    twice.y = wb.to_device(twice.y)
    modes = {"=right": "right", "wrong": "wrong", "wild": "wild", "bad": "no_such"}
    result = wb.sweep(
        lambda status, spin: twice.make(spin, MODE=modes[status]),
        {"status": modes, "spin": np.arange(1)},
        budget=0.02,
    )
    assert list(statuses(result).values()) == ["ok", "ok", "crashed", "build failed"]
    assert not twice.y.get().any()

    frame = result.to_dataframe()
    assert list(frame["status"]) == list(modes) and list(frame["status_"])[2] == "crashed"
    assert frame["seconds"][0] == result.trials[0].seconds and frame["seconds"].isna().sum() == 2

    text = result.to_csv(tmp_path / "r.csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert (tmp_path / "r.csv").read_bytes() == text.encode()
    assert rows[0]["status"] == "'=right" and float(rows[0]["seconds"]) == result.trials[0].seconds

    t4 = json.loads(result.to_t4())
    jsonschema.validate(t4, output_file_schema("results")[1])
    assert [each["invalidity"] for each in t4["results"]] == ["correct", "correct", "runtime", "compile"]
    assert t4["results"][0]["measurements"][0]["value"] == 1e3 * result.trials[0].seconds
    assert t4["results"][0]["configuration"] == {"status": "=right", "spin": 0}
    with pytest.raises(wb.ArgumentError, match="Cannot write"):
        result.to_t4(tmp_path / "missing" / "r.json")


def test_a_crossover_lies_where_power_laws_meet():
    sizes = [1.0, 10.0, 1000.0, 1e4]
    (found,) = crossovers({"cpu": {n: n for n in sizes}, "gpu": {n: 10 * n**0.5 for n in sizes}})
    assert (found.before, found.after) == ("cpu", "gpu")
    assert (found.size, found.seconds) == pytest.approx((100, 100))


def test_noise_and_missing_sizes_make_no_crossover():
    assert not crossovers({"a": {1: 1.0, 2: 1.02, 3: 1.0}, "b": {1: 1.02, 2: 1.0, 3: 1.03}})
    assert not crossovers({"a": {1: 1.0}, "b": {1: 2.0, 2: 3.0}})


@given(
    st.lists(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats()
        | st.text(max_size=2)
        | st.tuples(st.integers()),
        min_size=1,
    )
)
def test_every_value_has_a_label_of_its_own_that_json_can_hold(values):
    (labels,) = Space({"a": values}).labels
    assert len({json.dumps(label, allow_nan=False) for label in labels}) == len(labels) <= len(values)
