"""Every route to CUDA, on a mock driver that speaks the real lookup protocol."""
import json
import os
import signal
from pathlib import Path

from support import (
    BENCHLINE,
    GIB,
    MIB,
    MS,
    PYTHON,
    ROOT,
    Recorded,
    cases,
    held,
    mock_cuda,
    record,
    report,
    run,
    start,
    target,
    wait_for_timeline,
)

RUNTIME_NAMES = [
    "cudaHostRegister",
    "cudaHostUnregister",
    "cudaHostAlloc",
    "cudaMallocHost",
    "cudaFreeHost",
    "cudaFreeHost",
]
DRIVER_NAMES = [
    "cuMemHostRegister",
    "cuMemHostUnregister",
    "cuMemHostAlloc",
    "cuMemHostAlloc",
    "cuMemFreeHost",
    "cuMemFreeHost",
]


def check_pin_all(result, names):
    memory, first, second = result.out.decode().split()
    calls = [call for call in result.of("call") if call["op"] != "gpu_init"]
    assert [(c["op"], c.get("bytes"), c["addr"], c["result"]) for c in calls] == [
        ("pin", 3 * MIB, memory, 0),
        ("unpin", None, memory, 0),
        ("pin_alloc", 5 * MIB, first, 0),
        ("pin_alloc", 7 * MIB, second, 0),
        ("pin_free", None, first, 0),
        ("pin_free", None, second, 0),
    ]
    assert [call["name"] for call in calls] == names
    assert [c["name"] for c in result.calls("gpu_init")] == ["cuInit", "cuDevicePrimaryCtxRetain"]
    assert len(result.of("enter")) == 8
    assert calls[0]["faults"] >= 1
    assert calls[0]["rss_after_bytes"] - calls[0]["rss_before_bytes"] >= 2 * MIB


@cases("110", "118", "130", "110 stripped", "118 stripped", "130 stripped")
def test_static_runtime(case):
    program = target(
        "cuda/pinner.c", *mock_cuda.static_runtime(case[:3]), *["-s"] * (len(case) > 3)
    )
    check_pin_all(record(program, env=mock_cuda.environment()), DRIVER_NAMES)


@cases("libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13", "unversioned", "libcudart.so.99")
def test_shared_runtime(name):
    program = target("cuda/pinner.c", *mock_cuda.shared_runtime(name, 0, name != "unversioned"))
    names = DRIVER_NAMES if name.endswith("99") else RUNTIME_NAMES
    check_pin_all(record(program, env=mock_cuda.environment()), names)


def test_linked_driver():
    result = record(target("cuda/driver_user.c", mock_cuda.driver()), env=mock_cuda.environment())
    assert [(call["op"], call["name"], call.get("bytes")) for call in result.of("call")] == [
        ("gpu_init", "cuInit", None),
        ("gpu_init", "cuCtxCreate", None),
        ("pin", "cuMemHostRegister", 8192),
        ("unpin", "cuMemHostUnregister", None),
        ("pin_alloc", "cuMemAllocHost", 100),
        ("pin_free", "cuMemFreeHost", None),
        ("pin_alloc", "cuMemAllocHost", 200),
    ]


def plug_in(*runtime):
    return target("cuda/pinner.c", "-O2", "-shared", "-fPIC", *mock_cuda.shared_runtime(*runtime))


def test_local_plug_in():
    code = f"import ctypes; exit(ctypes.CDLL({plug_in()!r}).pin_all())"
    check_pin_all(record(PYTHON, "-c", code, env=mock_cuda.environment()), RUNTIME_NAMES)


@cases("versions, by tail call", "copies without versions")
def test_two_runtimes_each_get_their_own(case):
    versioned = case.startswith("versions")
    paths = [
        plug_in(name, tag, versioned)
        for name, tag in (("libcudart.so.12", 12), ("libcudart.so.13", 13))
    ]
    function = "pin_tail" if versioned else "pin_plainly"
    code = f"""import ctypes
plug_ins = [ctypes.CDLL(path) for path in {paths!r}]
memory = ctypes.create_string_buffer(19)
print([plug_in.{function}(memory, ctypes.c_size_t(19)) for plug_in in plug_ins * 2])"""
    result = record(PYTHON, "-c", code, env=mock_cuda.environment())
    assert result.out == b"[12, 13, 12, 13]\n"
    assert [call["result"] for call in result.calls("pin")] == [12, 13, 12, 13]


def test_start_up_is_not_billed_to_the_pin():
    program = target("cuda/pinner.c", *mock_cuda.shared_runtime())
    result = record(program, env=mock_cuda.environment(MOCK_INIT_MS="40", MOCK_PIN_MS="20"))
    inits, pin = result.calls("gpu_init"), result.calls("pin")[0]
    assert all(init["dur_ns"] >= 40 * MS for init in inits) and pin["dur_ns"] >= 20 * MS
    assert pin["start_ns"] >= inits[-1]["start_ns"] + inits[-1]["dur_ns"]


def test_failed_pin_keeps_its_result():
    program = target("cuda/pinner.c", *mock_cuda.static_runtime())
    result = record(program, 13, 1, env=mock_cuda.environment(), status=2)
    assert result.facts["calls"]["pin"]["failed"] == 1
    assert "out of memory" in result.findings["pin_failed"]


def test_hanging_pin_shows_as_an_entry():
    program = target("cuda/pinner.c", *mock_cuda.static_runtime())
    job = start(program, 17, 1, env={**os.environ, **mock_cuda.environment()})
    wait_for_timeline(lambda seen: seen.of("enter", op="pin"))
    job.send_signal(signal.SIGTERM)
    job.wait()
    result = Recorded("t.jsonl")
    assert result.of("enter", op="pin")[0]["bytes"] == 17 and not result.calls("pin")
    assert "never returned" in report("t.jsonl")


def test_large_pins_keep_their_detail_in_a_burst():
    program = target("cuda/pinner.c", *mock_cuda.static_runtime())
    pins = record(program, MIB, 500, env=mock_cuda.environment()).calls("pin")
    assert len(pins) == 500 and all("rss_after_bytes" in pin and "faults" in pin for pin in pins)


def example(name):
    return target(
        ROOT / f"examples/{name}.cu",
        *mock_cuda.static_runtime(),
        f"-I{ROOT}/common",
        "-ldl",
        before=["-x", "c"],
    )


def test_pinning_example_finds_the_cold_pages():
    result = record(example("pinning"), 40, env=mock_cuda.environment())
    assert [pin["bytes"] for pin in result.calls("pin")] == [40 * MIB] * 2
    assert result.findings["pin_cold_pages"][:2] in ("39", "40")


def test_compare_names_pinning_as_the_cause():
    environment = mock_cuda.environment(MOCK_PIN_MS="200")
    sides = [
        record(example("pin_regression"), side, 1, path=f"{side}.jsonl", env=environment)
        for side in ("before", "after")
    ]
    spent = [
        sum(call["dur_ns"] for call in side.calls("pin") + side.calls("unpin")) for side in sides
    ]
    share = (spent[1] - spent[0]) / (sides[1].exit["t_ns"] - sides[0].exit["t_ns"])
    done = run(BENCHLINE, "--compare", "before.jsonl", "after.jsonl", "--export-json", "c.json")
    assert b"cause    pinning  +" in done.stdout and f"{share:.0%}".encode() in done.stdout
    comparison = json.loads(Path("c.json").read_text())["comparison"]
    assert comparison["causes_ns"]["pinning"] == spent[1] - spent[0] >= 1000 * MS


def test_nvtx_ranges_become_marks_and_phases():
    result = record(target("cuda/nvtx_client.c"))
    assert [(mark["kind"], mark["name"]) for mark in result.of("mark")] == mock_cuda.NVTX_MARKS
    assert [(phase["name"], phase["count"]) for phase in result.facts["phases"]] == [
        ("plain", 1),
        ("widé€", 1),
        ("registered", 1),
        ("first", 1),
        ("ex", 2),
        ("payload", 1),
    ]


def test_a_users_nvtx_tool_keeps_its_place():
    result = record(
        "printenv", "NVTX_INJECTION64_PATH", env={"NVTX_INJECTION64_PATH": "/my/tool.so"}
    )
    assert result.out == b"/my/tool.so\n"


def test_gpu_samples():
    nvml = Path(mock_cuda.library("nvml.c", "libnvidia-ml.so.1")).parent
    script = f"""await() {{ until tail -n +2 t.jsonl | grep -q "$1"; do sleep 0.02; done; }}
                 await gpu_memory; touch allocated; await {GIB + 200 * MIB}"""
    result = record("--gpu", "sh", "-c", script, env={"LD_LIBRARY_PATH": str(nvml)})
    samples = result.of("sample")
    assert samples[0]["gpu_memory_bytes"] == 200 * MIB and samples[0]["gpu_util_percent"] == 70
    assert result.facts["memory"]["peak_gpu_bytes"] == GIB + 200 * MIB
    assert not result.findings


def test_the_jobs_own_device_memory():
    nvml = {"LD_LIBRARY_PATH": str(Path(mock_cuda.library("nvml.c", "libnvidia-ml.so.1")).parent)}
    os.environ.update(nvml, MOCK_MIG="1")
    stranger = held("--gpu", "cat", until=lambda seen: any(
        "gpu_memory_bytes" in sample for sample in seen.of("sample")))
    del os.environ["MOCK_MIG"]
    assert "peak_own_gpu_bytes" not in stranger.facts["memory"]
    assert "own is not known" in report(stranger.path) and "MIG mode" in report(stranger.path)
    script = f"""echo $$ >u; mv u user
                 until tail -n +2 t.jsonl | grep -q "own_bytes.:{600 * MIB}\\b"
                 do sleep 0.02; done"""
    result = record("--gpu", "sh", "-c", script)
    assert result.facts["memory"]["peak_own_gpu_bytes"] == 600 * MIB
    assert "own memory: peak 600.0 MiB" in report(result.path) and "MIG" not in report(result.path)


def test_gpu_without_a_driver_is_a_note():
    Path("libnvidia-ml.so.1").write_bytes(b"broken" * 100)
    result = record("--gpu", "echo", "ran", env={"LD_LIBRARY_PATH": "."})
    assert result.out == b"ran\n" and result.of("note", code="no_gpu")
    assert not any("gpu_memory_bytes" in sample for sample in result.of("sample"))


def test_a_cold_pin_counts_at_the_peak_that_it_makes():
    program = target("cuda/pinner.c", *mock_cuda.static_runtime())
    result = record(program, 100 * MIB, 1, env=mock_cuda.environment(MOCK_PIN_MS="50"))
    assert result.facts["pinned"]["at_memory_peak_bytes"] == 100 * MIB
