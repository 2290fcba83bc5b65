import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.analysis.tuning import journal
from workbench.core.analysis.tuning.candidate import Candidate
from workbench.core.analysis.tuning.journal import Journal
from workbench.core.analysis.tuning.trial import Outcome

OK = Outcome("ok", 0.5, (0.25, 0.75), 2, (0.25, 0.75))


def test_a_tuning_resumes_and_checks_its_finalists_again(twice, tmp_path):
    def search(spins, expect):
        return wb.tune(twice.make, {"spin": spins}, expect=expect, file=tmp_path / "r.jsonl", prune=False)

    search([0, 3000], twice.expect)
    result = search([0, 3000, 2000], twice.expect)
    assert [trial.resumed for trial in result.trials] == [False, True, False] and result.best == {"spin": 0}
    with pytest.raises(wb.Mismatch):
        search([0, 3000], {"y": twice.x})
    assert search([0, 3000], twice.expect).counts == {"ok": 2}


def test_resuming_does_not_hide_a_disagreement(twice, tmp_path):
    wb.tune(lambda MODE: twice.make(3000, MODE=MODE), {"MODE": ["right"]}, file=tmp_path / "r")
    with pytest.raises(wb.Mismatch, match="disagree"):
        wb.tune(
            lambda MODE: twice.make(3000 * (MODE == "right"), MODE=MODE),
            {"MODE": ["wrong", "right"]},
            file=tmp_path / "r",
        )


def test_a_sweep_reuses_only_what_is_unchanged(twice, tmp_path):
    def resumed():
        return wb.sweep(twice.make, {"spin": [0]}, budget=0, file=tmp_path / "r").trials[0].resumed

    assert [resumed(), resumed()] == [False, True]
    twice.x = twice.x.reshape(2, -1)
    assert [resumed(), resumed()] == [False, True]


def test_the_fingerprint_follows_all_but_the_arrays_values(twice):
    launch = twice.make()
    others = [
        launch.replace(kernel=wb.build(twice.kernel.program.source + "// edited")["twice"]),
        launch.replace(kernel=twice.kernel.define(SPIN=1)),
        launch.replace(device=wb.devices("cpu")[0].partition([1])[0]),
        launch.replace(local_size=32),
        twice.make(spin=1),
        wb.sequence(launch, repeat=2),
    ]
    twice.x = twice.x + 1
    same = twice.make()
    twice.x = twice.x.astype("f8")
    prints = [Candidate((), each).fingerprint() for each in (same, launch, twice.make(), *others)]
    assert prints[0] == prints[1] and len(set(prints)) == len(prints) - 1


def test_a_bom_crlf_and_a_torn_last_line_lose_nothing(tmp_path):
    Journal(path := tmp_path / "r").add("a", {"n": 1}, OK)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b'{"point": {"n')
    Journal(path).add("b", {"n": 2}, OK)
    assert Journal(path).entries == {"a": ({"n": 1}, OK), "b": ({"n": 2}, OK)}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"my notes", "not a results file"),
        (b"\xff\xfe{\x00", "not a results file in UTF-8"),
        (json.dumps({"format": journal.FORMAT, "version": 99}).encode(), "version 99"),
    ],
)
def test_other_files_are_refused_and_left_alone(tmp_path, content, words):
    (path := tmp_path / "r").write_bytes(content)
    with pytest.raises(wb.ArgumentError, match=words):
        Journal(path)
    assert path.read_bytes() == content


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(wb.ArgumentError, match="No such file"):
        Journal(tmp_path / "missing" / "r")


@given(
    st.sampled_from(["point", "status", "seconds", "samples", "runs", "interval", "share", "key"]),
    st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=3),
)
def test_a_damaged_line_is_left_out_or_still_sound(name, value):
    line = {
        "point": {},
        "status": "ok",
        "seconds": 1.0,
        "samples": [1.0],
        "runs": 1,
        "reason": "",
        "key": "k",
    }
    if entry := journal._entry(json.dumps(line | {name: value})):
        outcome = entry[1].outcome
        assert outcome.status == "ok" and outcome.seconds >= 0 and min(outcome.samples) >= 0
