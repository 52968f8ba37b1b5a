"""Real CUDA on a real GPU. Each test prints what it measured."""
import json
import os
import statistics
from pathlib import Path

from support import (
    BENCHLINE,
    BUILD,
    CALLERS_ENVIRONMENT,
    GIB,
    MIB,
    MS,
    PYTHON,
    ROOT,
    Recorded,
    Skip,
    cases,
    mock_cuda,
    near,
    need,
    record,
    report,
    run,
    target,
    timeout,
)
from support.payoff import *  # noqa: F401, F403
from support.payoff import Rig, about_the_gpu, check_driver_copies, counts_of, mover

SIZE = 96 * MIB + 4096  # unlike anything that a library pins for itself


def need_gpu(module=None):
    for name in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES"):
        if name in CALLERS_ENVIRONMENT:
            os.environ[name] = CALLERS_ENVIRONMENT[name]
    need("nvidia-smi")
    if run("nvidia-smi", "-L").returncode:
        raise Skip("there is no NVIDIA GPU")
    probe = f"import importlib.util as u; exit(not u.find_spec({module!r}))"
    if module and run(PYTHON, "-c", probe).returncode:
        raise Skip(f"{module} is not installed")


def nvcc(source, *flags):
    return target(source, *flags, compiler="nvcc")


def build_as_cuda(source, *flags):
    need_gpu()
    return target(source, "-g", f"-I{ROOT}/common", *flags, compiler="nvcc", before=("-x", "cu"))


Rig.build = build_as_cuda


def sized(result, size):
    return [(c["op"], c["name"], c["result"]) for c in result.of("call") if c.get("bytes") == size]


@cases("static", "shared")
def test_cudart(linkage):
    need_gpu()
    result = record(
        nvcc("cuda/pinner.c", "-cudart", linkage, "-Xlinker", "-rpath=/usr/local/cuda/lib64")
    )
    calls = [call for call in result.of("call") if call["op"] != "gpu_init"]
    print([(call["name"], call["dur_ns"]) for call in result.of("call")])
    assert [(call["op"], call.get("bytes")) for call in calls] == [
        ("pin", 3 * MIB),
        ("unpin", None),
        ("pin_alloc", 5 * MIB),
        ("pin_alloc", 7 * MIB),
        ("pin_free", None),
        ("pin_free", None),
    ]
    assert calls[0]["name"] == ("cuMemHostRegister" if linkage == "static" else "cudaHostRegister")
    inits = result.calls("gpu_init")
    assert inits and calls[0]["start_ns"] >= inits[-1]["start_ns"] + inits[-1]["dur_ns"]
    assert calls[0]["dur_ns"] < sum(init["dur_ns"] for init in inits) / 4


def test_4_gib_pin_agrees_with_the_programs_clock():
    need_gpu()
    result = record(BUILD / "examples/pinning", 4096)
    print(report(result.path))
    own = [float(line.split("=")[1]) * MS for line in result.lines]
    pins = result.calls("pin")
    assert [pin["bytes"] for pin in pins] == [4 * GIB] * 2
    for pin, own_ns in zip(pins, own):
        print(f"benchline {pin['dur_ns'] / MS:.3f} ms, program {own_ns / MS:.3f} ms")
        near(pin["dur_ns"], own_ns, 0.01)
    assert "pin_cold_pages" in result.findings


PROGRAMS = {
    "torch pin_memory": (
        "pin_alloc",
        128 * MIB,
        f"""import torch
assert torch.empty({128 * MIB}, dtype=torch.uint8).pin_memory().is_pinned()""",
    ),
    "torch cudaHostRegister": (
        "pin",
        SIZE,
        f"""import torch
x = torch.ones({SIZE}, dtype=torch.uint8)
assert int(torch.cuda.cudart().cudaHostRegister(x.data_ptr(), {SIZE}, 0)) == 0
assert x.is_pinned()""",
    ),
    "cupy hostRegister": (
        "pin",
        SIZE,
        f"""import cupy, numpy
x = numpy.ones({SIZE}, dtype="u1")
cupy.cuda.runtime.hostRegister(x.ctypes.data, {SIZE}, 0)
cupy.cuda.runtime.hostUnregister(x.ctypes.data)""",
    ),
    "cupy hostAlloc": (
        "pin_alloc",
        SIZE,
        f"""import cupy
cupy.cuda.runtime.freeHost(cupy.cuda.runtime.hostAlloc({SIZE}, 0))""",
    ),
    "numba pinned": (
        "pin",
        SIZE,
        f"""import numpy
from numba import cuda
with cuda.pinned(numpy.ones({SIZE}, dtype="u1")):
    pass""",
    ),
}


@cases(*PROGRAMS)
def test_each_pin_is_seen_once(name):
    need_gpu(name.split()[0])
    op, size, code = PROGRAMS[name]
    result = record(PYTHON, "-c", code)
    print(sized(result, size))
    assert "gpu_work_unawaited" not in result.findings
    assert [(call[0], call[2]) for call in sized(result, size)] == [(op, 0)]


def test_torch_nvtx_ranges_and_device_memory():
    need_gpu("torch")
    code = f"""import time, torch
with torch.cuda.nvtx.range("warm"):
    torch.zeros(1, device="cuda"); torch.cuda.synchronize(); time.sleep(0.5)
torch.cuda.nvtx.mark("before")
with torch.cuda.nvtx.range("allocate"):
    x = torch.empty({GIB}, dtype=torch.uint8, device="cuda"); time.sleep(0.5)"""
    result = record("--gpu", PYTHON, "-c", code)
    print(report(result.path))
    assert [phase["name"] for phase in result.facts["phases"]] == ["warm", "allocate"]
    at = result.of("mark", name="before")[0]["t_ns"]
    before = [s["gpu_memory_bytes"] for s in result.of("sample") if s["t_ns"] < at][-1]
    near(result.facts["memory"]["peak_gpu_bytes"] - before, GIB, 0.02)
    print(result.facts["memory"])


def test_nvidias_nvtx_header():
    need("nvcc")
    result = record(nvcc("cuda/nvtx_user.c"))
    assert [(mark["kind"], mark["name"]) for mark in result.of("mark")] == mock_cuda.NVTX_MARKS


def test_compare_names_pinning():
    need_gpu()
    for side in ("before", "after"):
        Path(side).mkdir()
        for repeat in range(3):
            record(BUILD / "examples/pin_regression", side, path=f"{side}/{repeat}.jsonl")
    text = run(BENCHLINE, "--compare", "before", "after", "--export-json", "c.json").stdout.decode()
    print(text)
    comparison = json.loads(Path("c.json").read_text())["comparison"]
    assert "cause    pinning  +" in text
    prove = next(
        row for row in comparison["rows"] if row["name"] == "prove" and row["unit"] == "ns"
    )
    near(prove["change"], 80 * MS, 0.1)


def test_time_on_host_functions():
    """One of the program's own, and one inside the static runtime."""
    need_gpu()
    program = BUILD / "examples/pin_regression"
    done = run(BENCHLINE, "--runs", 3, "--time", "pinned_buffer", "--time", "cudaHostRegister",
               "--export-json", "c.json", "--baseline", f"{program} before", program, "after",
               check=True)
    print(done.stdout.decode(), done.stderr.decode())
    runs = json.loads(Path("c.json").read_text())["runs"]
    for facts, count in zip(runs, [1, 1, 1, 8, 8, 8], strict=True):
        own, runtime = facts["functions"]["pinned_buffer"], facts["functions"]["cudaHostRegister"]
        pins = facts["calls"]["pin"]
        assert own["count"] == runtime["count"] == pins["count"] == count
        assert own["total_ns"] >= runtime["total_ns"] >= pins["total_ns"]
        near(own["total_ns"], pins["total_ns"], 0.1)


@timeout(240)
def test_every_pin_of_a_tight_loop_is_counted():
    need_gpu()
    program = nvcc("cuda/pinner.c")
    bare, wrapped = [], []
    for _ in range(3):
        bare.append(int(run(program, 4096, 5000, check=True).stdout))
        result = record(program, 4096, 5000)
        wrapped.append(int(result.out))
        assert len(result.calls("pin")) == len(result.calls("unpin")) == 5000
    print(
        f"ns a pair: bare {sorted(bare)}, benchline {sorted(wrapped)}, "
        f"ratio of medians {statistics.median(wrapped) / statistics.median(bare):.3f}"
    )


@timeout(240)
def test_torchrun_gives_a_timeline_for_each_rank():
    need_gpu("torch")
    code = f"""import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
torch.empty({128 * MIB} * int(total), dtype=torch.uint8).pin_memory()
dist.all_reduce(total)
print(f"total={{int(total)}}")
dist.destroy_process_group()"""
    run(PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1",
        "--no-python", BENCHLINE, "-q", "-o", "run.%r.jsonl", PYTHON, "-c", code,
        env={"GLOO_SOCKET_IFNAME": "lo"}, check=True)
    for rank in range(2):
        result = Recorded(f"run.{rank}.jsonl")
        assert "total=3" in result.lines and len(sized(result, 128 * MIB * (rank + 1))) == 1
    text = report("run.0.jsonl", "run.1.jsonl")
    print(text)
    assert "largest: rank 1," in text


@cases("static", "shared")
def test_a_pin_is_attributed_to_the_users_line(linkage):
    need_gpu()
    Path("stage.cu").write_text("""#include <stdlib.h>
        namespace prover { int stage(size_t size) {
            return cudaHostRegister(malloc(size), size, 0); } }
        int main() { return prover::stage(1 << 28); }""")
    run("nvcc", "-g", f"--cudart={linkage}", "stage.cu", "-o", "stage", check=True)
    (site,) = [site for site in record("./stage").facts["sites"] if site["op"] == "pin"]
    print(report("t.jsonl"), site)
    assert (site["function"], site["line"]) == ("prover::stage", 3)


def test_torchs_pin_is_attributed_to_the_users_line():
    need_gpu("torch")
    Path("train.py").write_text("import torch\ndef load():\n    torch.empty(1 << 26).pin_memory()\n"
                                "load()\n")
    sites = record(PYTHON, "train.py").facts["sites"]
    print(report("t.jsonl"))
    assert ("pin_alloc", "load", 3) in [(s["op"], s.get("function"), s.get("line")) for s in sites]


def test_the_drivers_other_copies_and_its_handles():
    need_gpu()
    check_driver_copies(nvcc("cuda/driver_copies.c", "-DWITH_HEADER", "-lcuda"))


@cases("-cudart=shared", "--default-stream=per-thread")
def test_copies_by_other_routes(flag):
    program = build_as_cuda("cuda/mover.c", flag, "-Xlinker", "-rpath=/usr/local/cuda/lib64")
    calls = record(program, *"touched 1 up 2 pin 0 down 3 small 4 wait 5".split()).facts["calls"]
    assert [calls[op]["count"] for op in ("copy_pageable", "copy_pinned", "gpu_wait")] == [2, 7, 5]
    calls = record(program, *"touched 8 kernel 300 down 1".split()).facts["calls"]
    assert calls["copy_pageable"]["total_ns"] < 50 * MS < calls["gpu_wait"]["total_ns"]


def side_by_side(what, rounds, *argv, options=((),)):
    """For a program that prints times. All sides run on the same CPUs, since some are nearer to
    the GPU than others. Returns the last recording with each set of options."""
    argv = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-2:])), *argv]
    bare, wrapped, results = [], {each: [] for each in options}, {}
    for _ in range(rounds):
        bare.append(run(*argv, check=True).stdout.split())
        for number, each in enumerate(options):
            results[each] = record(*each, *argv, path=f"{number}.jsonl")
            wrapped[each].append(results[each].out.split())
    for index, name in enumerate(what):
        for each in options:
            a, b = (sorted(float(one[index]) for one in side) for side in (bare, wrapped[each]))
            print(f"{name}: bare {a}, benchline {' '.join(each)} {b}, ratio of medians "
                  f"{statistics.median(b) / statistics.median(a):.3f}, of minima {b[0] / a[0]:.3f}")
    return list(results.values())


def test_every_launch_of_a_tight_loop_is_timed():
    steps = "kernel 0 wait 1 lap 0 " + "empty 400 wait 1 " * 50 + "lap 20000 empty 50000 wait 1 "
    plain, profiled = side_by_side(["ns for a launch", "ns for a launch without waits"], 5,
                                   *mover(steps + "lap 50000"), options=((), ("--profile",)))
    print(report(plain.path), report(profiled.path))
    assert counts_of(profiled.facts["kernels"]) == {"spin": 70001}


@timeout(120)
def test_every_copy_of_a_tight_loop_is_counted():
    steps = ("touched 1 small 1000 wait 1 lap 0 small 50000 wait 1 lap 50000 pin 0 lap 0 "
             "small 100000 wait 1 lap 100000 within 100000 wait 1 lap 100000 "
             "wait 200000 lap 200000 tight 100000 wait 1 lap 100000")
    what = [f"ns for a {name}" for name in
            ("pageable copy", "pinned copy", "copy within", "wait", "directed pinned copy")]
    calls = side_by_side(what, 3, *mover(steps))[0].facts["calls"]
    assert (calls["copy_pageable"]["count"], calls["copy_pinned"]["count"]) == (51000, 200000)


TRAINING = """import time, torch
torch.manual_seed(0)
def best(loop, tries):
    times = []
    for _ in range(tries):
        torch.cuda.synchronize(); began = time.perf_counter()
        loop(); torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    print(round(1000 * min(times), 3))
small, there = torch.ones(64).pin_memory(), torch.ones(64, device="cuda")
def copy():
    for _ in range(2000):
        there.copy_(small, non_blocking=True)
model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(4))).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(1024, 4096).pin_memory()
def train():
    for _ in range(20):
        loss = model(batch.cuda(non_blocking=True)).square().mean()
        optimiser.zero_grad(); loss.backward(); optimiser.step(); loss.item()
best(copy, 100); best(train, 3)"""


@timeout(240)
def test_a_training_loop_gets_no_finding():
    need_gpu("torch")
    for result in side_by_side(["ms to copy", "ms to train"], 2, PYTHON, "-c", TRAINING,
                               options=((), ("--profile",))):
        print(report(result.path))
        assert not result.findings and result.facts["calls"]["copy_pinned"]["count"] >= 200000


KERNELS = """import contextlib, sys, torch
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(4))).cuda()
batch = torch.ones(1024, 2048).cuda()
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
    for _ in range(100):
        model(batch).square().mean().backward()
    torch.cuda.synchronize()
if profile:
    times = [event.device_time for event in profile.events()
             if event.device_type.name == "CUDA" and not event.name.startswith("Mem")]
    print(len(times), round(1000 * sum(times)))"""


@timeout(120)
def test_kernel_times_agree_with_torchs_profiler_which_keeps_working():
    need_gpu("torch")
    count, total_ns = map(int, run(PYTHON, "-c", KERNELS, "own", check=True).stdout.split())
    result = record("--profile", PYTHON, "-c", KERNELS)
    kernels = result.facts["kernels"]
    ours = sum(kernel["total_ns"] for kernel in kernels)
    both = record("--profile", PYTHON, "-c", KERNELS, "own", path="both.jsonl")
    print(report(result.path), f"torch: {count} in {total_ns} ns; ours {ours}; both: {both.out}")
    assert sum(kernel["count"] for kernel in kernels) == count == int(both.out.split()[0])
    near(ours, total_ns, 0.05)
    near(int(both.out.split()[1]), total_ns, 0.05)
    assert "a profiler of its own" in report(both.path)


def test_nsight_compute_keeps_working():
    need("ncu")
    result = record("--profile", "ncu", "--clock-control", "none", "--metrics", "launch__grid_size",
                    *mover("msm 1 wait 1"))
    print(result.out, report(result.path))
    assert b"launch__grid_size" in result.out and "another profiler" in report(result.path)


def test_one_command_names_the_slower_kernel():
    need_gpu()
    program = BUILD / "examples/kernels"
    done = run(BENCHLINE, "--profile", "--runs", 3, "--baseline", f"{program} 2000", program, 3000,
               check=True)
    text = (done.stdout + done.stderr).decode()
    print(text)
    assert "prover::ntt" in text.partition("wall time  ")[0]


def test_torch_runs_out_of_device_memory():
    need_gpu("torch")
    Path("train.py").write_text("import torch\ndef load():\n"
                                "    torch.empty(1 << 40, device='cuda')\nload()\n")
    result = record(PYTHON, "train.py", status=1)
    print(report(result.path))
    assert "load train.py:3 could not get 4.0 TiB" in result.findings["gpu_alloc_failed"]


@timeout(120)
def test_offloading_from_pageable_memory_agrees_with_the_profiler():
    need_gpu("torch")
    Path("offload.py").write_text("""import contextlib, json, sys, torch
layers = [torch.ones(16 << 20) for _ in range(16)]
x = torch.ones(16 << 20, device="cuda")
def forward():
    for layer in layers:
        x.mul_(layer.cuda())
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
    for _ in range(30):
        forward()
    torch.cuda.synchronize()
if profile:
    profile.export_chrome_trace("p.json")
    events = json.load(open("p.json"))["traceEvents"]
    print(sum(e["args"]["bytes"] for e in events if "Pageable" in e.get("name", "")))""")
    profiled = int(run(PYTHON, "offload.py", "profile", check=True).stdout)
    result = record(PYTHON, "offload.py")
    print(report(result.path), profiled, result.facts["copies"])
    assert result.facts["copies"]["pageable_bytes"] == profiled
    assert "in forward offload.py:6" in result.findings["copy_pageable"]


UNHARMED = {
    "torch graph": """import torch
host, x = torch.ones(1 << 20).pin_memory(), torch.zeros(1 << 20, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.add_(host.to("cuda", non_blocking=True))
for _ in range(100):
    graph.replay()
print(x.sum().item())""",
    "torch compile": """import torch
f = torch.compile(lambda x: (x.sin() * 2).sum(), mode="reduce-overhead")
print([round(f(torch.ones(4096, device="cuda")).item()) for _ in range(4)])""",
    "torch emit_nvtx": """import torch
x = torch.ones(4, device="cuda", requires_grad=True)
with torch.autograd.profiler.emit_nvtx():
    for _ in range(6000):
        (x * 2).sum().backward()
print(x.grad.tolist())""",
    "torch DataLoader": """import os, sys, torch
total = torch.zeros(1, device="cuda")
data = torch.utils.data.TensorDataset(torch.ones(256, 1 << 14))
for (batch,) in torch.utils.data.DataLoader(data, 16, num_workers=2, pin_memory=True):
    total += batch.cuda(non_blocking=True).sum()
if not os.fork():
    sys.exit()
print(os.wait()[1], total.item())""",
    "jax": """import jax, jax.numpy as jnp
x = jnp.arange(1024.0).reshape(32, 32)
print(jax.devices()[0].platform, float((x @ x).sum()))""",
    "cupy": """import cupy, numpy
print(cupy.asarray(numpy.arange(1 << 22)).sum().get())""",
    "numba": """import numpy
numpy.row_stack = numpy.vstack  # which some versions of Numba still expect
from numba import cuda
@cuda.jit
def double(x):
    x[cuda.grid(1)] *= 2
x = cuda.to_device(numpy.ones(1 << 20))
double[1024, 1024](x)
print(x.copy_to_host().sum())""",
}


@timeout(240)
@cases(*UNHARMED)
def test_runs_unharmed(name):
    need_gpu(name.split()[0])
    Path("job.py").write_text(UNHARMED[name])
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    bare = run(PYTHON, "job.py", check=True).stdout
    for options in ((), ("--profile", "--heap")):
        result = record(*options, PYTHON, "job.py")
        found = result.facts
        assert result.out == bare and not about_the_gpu(result) and result.calls("gpu_init")
        assert not {"phases_limit", "no_kernels", "copies_hold_waits"} & {
            note["code"] for note in found["notes"]}
    print(report(result.path))
    assert found["kernels"]
    if name == "torch emit_nvtx":
        counts = {phase["name"]: phase["count"] for phase in found["phases"]}
        assert counts["aten::mul"] >= 6000 and not any("op_id" in each for each in counts)


@timeout(240)
@cases("", "--profile --heap")
def test_nccl_pins_and_ends_its_ranges(options):
    need_gpu("torch")
    code = """import time, torch, torch.distributed as dist
dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
total = torch.ones(1, device="cuda")
dist.all_reduce(total)
print(f"total={int(total)}")
time.sleep(1)
dist.destroy_process_group()"""
    run(PYTHON, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1",
        "--master-port", 29501 + bool(options), "--no-python", BENCHLINE,
        *options.split(), "-q", "-o", "t.jsonl", PYTHON, "-c", code,
        env={"NCCL_SOCKET_IFNAME": "lo"}, check=True)
    result = Recorded("t.jsonl")
    print(report(result.path), {call["name"] for call in result.calls("pin_alloc")})
    assert "total=1" in result.lines and not about_the_gpu(result)
    kinds = [mark["kind"] for mark in result.of("mark")]
    assert kinds.count("begin") == kinds.count("end") > 0


def test_device_printf_arrives_or_the_summary_says_why():
    need_gpu()
    lost = record(BUILD / "examples/device_printf", 1)
    print(lost.out)
    assert "gpu_work_unawaited" in lost.findings
    kept = record(BUILD / "examples/device_printf", 200000, "wait", "room")
    assert len(kept.lines) == 200000 and not about_the_gpu(kept)
