import itertools
import json
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.core.devices import storage
from workbench.core.devices.model import KINDS, Device, MemorySpace, Platform, Problem, Properties, Topology
from workbench.core.devices.selectors import inventory, select
from workbench.core.errors import DeviceError

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
SAMPLE = Topology.sample()
H100, CPU = select(SAMPLE)
HICR = (
    '{"Devices":[{"Type":"OpenCL GPU","Device Type":"OpenCL GPU","Device Identifier":0,"Compute Resources":'
    '[{"Type":"OpenCL GPU Processing Unit","Compute Resource Type":"OpenCL GPU Processing Unit"}],'
    '"Memory Spaces":[{"Type":"OpenCL GPU RAM","Memory Space Type":"OpenCL GPU RAM","Size":1024,'
    '"Usage":0}]}],"Metadata":null}'
)
NEWER_HICR = (
    '{"Devices":[{"Type":"","Device Type":"OpenCL GPU","Device Identifier":0,"Compute Resources":'
    '[{"Type":"","Compute Resource Type":"OpenCL Processor"}],'
    '"Memory Spaces":[{"Type":"","Memory Space Type":"OpenCL Device RAM","Size":1024}]}],"Metadata":null}'
)


def machine(*devices):
    return Topology((Platform("Test", devices),))


def sized(sizes):
    return machine(
        *(
            Device(f"d{i}", "d", "Test", kind, compute_units=units, memory_spaces=(MemorySpace("global", m),))
            for i, (kind, units, m) in enumerate(sizes)
        )
    )


def with_properties(device, **changes):
    return replace(device, properties=Properties({**device.properties, **changes}))


def test_the_sample_is_an_h100():
    assert (H100.id, H100.compute_units, H100.version, H100.fp64) == ("nvidia/gpu0", 132, (3, 0), True)
    assert not H100.shares_host_memory and CPU.shares_host_memory
    assert H100.memory("local") == 48 * 1024 and H100.properties["CL_DEVICE_WARP_SIZE_NV"] == 32


def test_a_device_is_frozen_hashable_and_picklable():
    assert {H100: 1}[pickle.loads(pickle.dumps(H100))] == 1
    with pytest.raises(FrozenInstanceError):
        H100.name = "other"
    with pytest.raises(TypeError):
        H100.properties["CL_DEVICE_NAME"] = "other"


@pytest.mark.parametrize(
    ("extensions", "fp64"),
    [("a cl_khr_fp64", True), ("cl_amd_fp64", True), ("cl_khr_fp64_x xcl_amd_fp64", False)],
)
def test_fp64_is_matched_as_a_whole_word(extensions, fp64):
    assert with_properties(H100, CL_DEVICE_EXTENSIONS=extensions).fp64 is fp64


def test_partition():
    parts = CPU.partition([2, 2, 3])
    assert [(part.id, part.compute_units) for part in parts][1:] == [
        ("pocl/cpu0/2x2+3.1", 2),
        ("pocl/cpu0/2x2+3.2", 3),
    ]
    assert [select(SAMPLE, part.id) for part in parts] == [[part] for part in parts]
    with pytest.raises(DeviceError, match="cannot be partitioned"):
        H100.partition([66, 66])


@pytest.mark.parametrize("counts", [[], [0], [-1, 2], [1.5], "11", 2, None, [CPU.compute_units, 1]])
def test_bad_partitions_are_refused(counts):
    with pytest.raises(DeviceError, match="Cannot partition pocl/cpu0 into"):
        CPU.partition(counts)


INTEGRATED = with_properties(
    replace(H100, id="intel/gpu0", name="Iris", platform="Intel", compute_units=512),
    CL_DEVICE_VENDOR_ID=0x8086,
    CL_DEVICE_HOST_UNIFIED_MEMORY=True,
)
SIMULATOR = Device("oclgrind/sim0", "Oclgrind Simulator", "Oclgrind", "custom", simulator=True)
MIXED = machine(SIMULATOR, CPU, INTEGRATED, H100)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, [H100, INTEGRATED, CPU, SIMULATOR]),
        (" GPU ", [H100, INTEGRATED]),
        ("gpu:1", [INTEGRATED]),
        ("gpu:2", []),
        ("cpu", [CPU]),
        ("accelerator", []),
        ("nvidia-gpu:0", [H100]),
        ("intel-gpu", [INTEGRATED]),
        ("amd-gpu", []),
        ("intel/gpu0", [INTEGRATED]),
        ("h100", [H100]),
        ("portable COMPUTING", [CPU]),
        ("pocl", [CPU]),
        ("@sample", [H100, INTEGRATED, CPU]),
        ("oclgrind", [SIMULATOR]),
        (lambda device: device.compute_units - 100, [INTEGRATED, H100]),
        (lambda device: 0, [H100, INTEGRATED, CPU, SIMULATOR]),
        (lambda device: device.kind == "cpu", [CPU]),
    ],
)
def test_selectors(selector, expected):
    assert select(MIXED, selector) == expected


@pytest.mark.parametrize("selector", ["", 3, ["gpu"], lambda device: None, lambda device: float("nan")])
def test_what_is_no_selector_is_refused(selector):
    with pytest.raises(DeviceError):
        select(MIXED, selector)


@seeded
@given(st.text(min_size=1) | st.from_regex(r"(pocl/cpu0/|gpu:)[0-9x+.]{1,12}", fullmatch=True))
def test_any_text_selects_devices_or_is_refused(text):
    try:
        assert all(isinstance(device, Device) for device in select(MIXED, text))
    except DeviceError as error:
        assert "\n" in str(error)


def test_the_inventory_lists_what_there_is():
    assert all(device.id in inventory(MIXED) for device in MIXED.devices)


values = st.text() | st.booleans() | st.integers() | st.lists(st.text()) | st.lists(st.integers(0, 2**64 - 1))


@seeded
@given(st.text(), st.dictionaries(st.text(), values, max_size=4))
def test_json_round_trips_exactly(name, properties):
    device = replace(CPU.partition([1, 2])[1], name=name, properties=Properties(properties))
    topology = replace(machine(device, H100), problems=(Problem(name, "cause", "fix"),))
    loaded = Topology.from_json(topology.to_json())
    assert loaded == topology and loaded.to_json() == topology.to_json()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "my machine.json"
    path.write_text(SAMPLE.to_json(), encoding=encoding, newline="\r\n")
    assert Topology.from_json(path) == Topology.from_json("\ufeff" + SAMPLE.to_json()) == SAMPLE


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("text", [sized([("gpu", 2, 8)]).to_json(), HICR], ids=["ours", "hicr"])
def test_damage_anywhere_names_the_key_or_does_no_harm(text):
    root = json.loads(text)
    refused = 0
    for (parent, key), damage in itertools.product(list(places(root)), [None, -1, 1.5, "\ud800", [{}], ...]):
        whole = parent.copy()
        if damage is ...:
            del parent[key]
        else:
            parent[key] = damage
        try:
            str(Topology.from_json(json.dumps(root))).encode()
        except DeviceError as error:
            refused += 1
            assert (key if isinstance(key, str) else f"[{key}]") in str(error)
        parent.clear()
        parent.update(whole) if isinstance(parent, dict) else parent.extend(whole)
    assert refused > 40


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "an object"),
        (None, "Pass JSON text"),
        (SAMPLE.to_json().replace('"version": 1', '"version": 2'), '"version" 2'),
        (machine(H100, H100).to_json(), r"devices\[1\].id"),
    ],
    ids=range(6),
)
def test_what_is_no_topology_is_refused(source, message):
    with pytest.raises(DeviceError, match=message):
        Topology.from_json(source)


def test_text_past_the_limit_is_refused():
    with pytest.raises(DeviceError, match="limit of 64 MiB"):
        Topology.from_json(" " * (storage.LARGEST_TEXT + 1))


def test_hicr_is_read_in_both_forms_and_written_back():
    topology = Topology.from_json(HICR)
    assert topology == Topology.from_json(NEWER_HICR)
    assert [(d.kind, d.compute_units, d.memory()) for d in topology.devices] == [("gpu", 1, 1024)]
    assert json.loads(topology.to_hicr()) == json.loads(HICR)


def test_hicr_keeps_kinds_and_sizes_under_distinct_identifiers():
    topology = sized([(kind, 3, 5) for kind in KINDS])
    written = json.loads(topology.to_hicr())["Devices"]
    names = ["OpenCL GPU", "OpenCL Accelerator", "OpenCL Host", "OpenCL Custom Hardware"]
    assert [(device["Device Identifier"], device["Type"]) for device in written] == list(enumerate(names))
    loaded = Topology.from_json(topology.to_hicr())
    assert loaded.satisfies(topology) and topology.satisfies(loaded)


def test_merge_lists_a_device_once_and_keeps_ids_distinct():
    assert SAMPLE.merge(SAMPLE) == SAMPLE
    twin = machine(replace(H100, host="node2"))
    merged = SAMPLE.merge(twin).merge(twin)
    assert [device.id for device in select(merged, "gpu")] == ["nvidia/gpu0", "nvidia/gpu0@node2"]
    request = Topology.from_json(HICR)
    assert len({device.id for device in request.merge(request).merge(request).devices}) == 3
    assert "node2  (host)\n└─ Test" in str(merged) and "(host)" not in str(SAMPLE)
    assert Topology.from_json(merged.to_json()) == merged


sizes = st.lists(st.tuples(st.sampled_from(["cpu", "gpu"]), st.integers(1, 3), st.integers(1, 3)), max_size=5)


@settings(seeded, max_examples=400)
@given(sizes, sizes)
def test_satisfies_agrees_with_trying_every_assignment(offer, request):
    expected = any(
        all(o[0] == r[0] and o[1] >= r[1] and o[2] >= r[2] for o, r in zip(chosen, request, strict=True))
        for chosen in itertools.permutations(offer, len(request))
    )
    assert sized(offer).satisfies(sized(request)) is expected


def test_the_text_tree_does_not_pass_control_characters_on():
    text = str(machine(replace(H100, name="a\x1b[2J\nb")))
    assert r"a\x1b[2J\nb" in text and "132 compute units" in text
