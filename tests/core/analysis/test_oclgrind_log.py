"""The reader of Oclgrind's log, on real logs that are cut short or damaged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.analysis import findings, oclgrind_log

EVERY_MISTAKE = """__kernel void k(__global float *x, __global int *y) {
    int i = get_global_id(0), l = get_local_id(0);
    __local float t[4];
    float p[2], unset;
    t[l] = x[i + 1];
    p[l] = t[3 - l];
    y[0] = l;
    x[i] = l ? p[0] : unset;
    if (l < 2) barrier(CLK_LOCAL_MEM_FENCE);
}"""


@pytest.fixture(scope="module")
def recorded():
    """The longest log of a real check, and the reader that took it."""
    logs, readers = [], []
    parse, read = oclgrind_log.parse, findings.Reader.findings
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oclgrind_log, "parse", lambda log: logs.append(log) or parse(log))
        patch.setattr(findings.Reader, "findings", lambda self, m: readers.append(self) or read(self, m))
        kernel = wb.build(EVERY_MISTAKE)["k"]
        report = wb.check(kernel.bind(np.ones(4, "f4"), np.zeros(4, "i4"), global_size=4, local_size=4))
    assert {"out-of-bounds", "race", "barrier-divergence"} <= {found.kind for found in report.findings}
    return max(logs, key=len), readers[-1]


@given(st.floats(0, 1))
def test_a_log_cut_anywhere_keeps_its_whole_messages(recorded, share):
    log, reader = recorded
    messages = list(oclgrind_log.parse(log[: int(share * len(log))]))
    assert messages[:-1] == list(oclgrind_log.parse(log))[: max(len(messages) - 1, 0)]
    assert all(found.message for found in reader.findings(messages))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 80), st.text("\t\n (),:09fxé\0", max_size=4))))
def test_a_damaged_log_gives_findings_in_the_source(recorded, edits):
    log, reader = recorded
    for share, length, text in edits:
        start = int(share * len(log))
        log = log[:start] + text + log[start + length :]
    for found in reader.findings(oclgrind_log.parse(log)):
        assert found.message and found.count >= 1
        assert found.line is None or 1 <= found.line <= len(EVERY_MISTAKE.splitlines())
