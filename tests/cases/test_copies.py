"""Copies, waits and what pinning paid: the shared tests on the mock, and what only it can show."""
import os
import re
from pathlib import Path

from support import (BENCHLINE, GIB, MIB, MS, ROOT, cases, facts, findings, mock_cuda, record,
                     report, run, slow, target)
from support.payoff import *  # noqa: F401, F403
from support.payoff import Rig, check_driver_copies, counts_of, mover
from support.synthetic import Timeline


def build(source, *flags, runtime=None):
    os.environ.update(mock_cuda.environment(MOCK_COSTS="1"))
    os.environ["LD_LIBRARY_PATH"] += f":{Path(mock_cuda.cupti()).parent}"
    return target(source, "-g", "-D_GNU_SOURCE", f"-I{ROOT}/common", *flags,
                  *(runtime or mock_cuda.static_runtime()), before=("-x", "c"))


Rig.build = build


ROUTES = {
    "dlsym": lambda: mock_cuda.static_runtime(110),
    "four arguments": lambda: mock_cuda.static_runtime(118),
    "shared": mock_cuda.shared_runtime,
}


@cases(*ROUTES)
def test_each_copy_is_counted_once(route):
    program = build("cuda/mover.c", runtime=ROUTES[route]())
    calls = record(program, *"touched 1 up 2 pin 0 down 3 small 4 wait 5".split()).facts["calls"]
    assert [calls[op]["count"] for op in ("copy_pageable", "copy_pinned", "gpu_wait")] == [2, 7, 5]
    assert calls["copy_pinned"]["bytes"] == 3 * MIB + 1024


def test_the_drivers_other_copies_and_its_handles():
    os.environ.update(mock_cuda.environment())
    check_driver_copies(target("cuda/driver_copies.c", mock_cuda.driver()))


@slow
def test_more_threads_than_counters():
    assert record(*mover("churn 40000")).facts["calls"]["gpu_wait"]["count"] == 40000


def test_the_chart_and_the_trace_show_copies():
    record(*mover("touched 2 up 1 pin 0 up 2 small 5"))
    report("t.jsonl", "--export-svg", "c.svg", "--export-trace", "trace.json")
    assert "Copied so far" in Path("c.svg").read_text()
    assert str(4 * MIB + 5 * 256) in Path("trace.json").read_text()


@cases("old", "traced", "seen")
def test_copies_that_were_not_seen_are_not_zero(kind):
    made = Timeline("ptrace" if kind == "traced" else "preload", counts_copies=kind != "old")
    known = {"copied_bytes": 0} if kind == "seen" else {}
    made.call("pin", 500, bytes=GIB, addr="0x1000").call("unpin", 1, addr="0x1000", **known)
    path = made.end().save()
    seen = kind == "seen"
    assert ("copies" in facts(path)) == ("gpu_wait" in facts(path)["calls"]) == seen
    assert ("pin_unused" in findings(path)) == seen
    assert ("copies were not seen" in report(path)) != seen


@cases(0, 1, 2)
def test_how_many_copies_a_pin_needs(copies):
    made = Timeline(counts_copies=True).call("pin", 700, bytes=GIB, addr="0x1000")
    made.add("range", pid=100, addr="0x1000", copied_bytes=copies * GIB, copies=copies)
    assert ("pin_unused" in findings(made.end().save())) == (copies < 2)


def test_the_same_seconds_are_blamed_once():
    made = Timeline(counts_copies=True)
    made.call("pin", 900, bytes=GIB, addr="0x1000", rss_before_bytes=0, rss_after_bytes=GIB)
    found = findings(made.call("unpin", 0, addr="0x1000", copied_bytes=0).end().save())
    assert "900 ms" in found["pin_unused"] and " ms" not in found["pin_cold_pages"]


def test_short_unpins_behind_kernels_are_waiting_too():
    made = Timeline()
    for _ in range(100):
        made.call("pin", 0.1, bytes=MIB, addr="0x1000")
        made.call("unpin", 8, addr="0x1000", cpu_ns=8 * MS, system_ns=0)
    assert facts(made.end().save())["calls"]["unpin"]["gpu_wait_ns"] > 600 * MS


def test_counts_of_several_threads_stay_within_the_run():
    made = Timeline(counts_copies=True).wait(1000)
    made.add("counts", op="gpu_wait", count=900, total_ns=7000 * MS, max_ns=9 * MS, start_ns=0,
             end_ns=1000 * MS, wall_ns=950 * MS)
    path = made.call("gpu_wait", 500).end().save()
    assert facts(path)["calls"]["gpu_wait"]["wall_ns"] == 1450 * MS
    assert " 1.45 s " in report(path)


def test_a_buffer_that_did_not_pay_is_found_among_those_of_its_site():
    result = record(*mover("touched 256 pin 0 up 9 touched 256 pin 0"))
    assert "on pinning 256.0 MiB (of its 512.0 MiB, called from main" in result.findings[
        "pin_unused"]


def notes_of(result):
    return {note["code"]: note["text"] for note in result.facts["notes"]}


def test_no_saving_is_promised_where_waits_cannot_be_told_from_copies():
    result = record(*mover("touched 8 kernel 500 down 1"), env={"MOCK_NO_EVENTS": "1"})
    assert "copies_hold_waits" in notes_of(result) and "copy_pageable" not in result.findings


@cases(False, True)
def test_an_older_timeline_is_promised_no_saving(separates):
    made = Timeline(counts_copies=True, separates_waits=separates)
    path = made.call("copy_pageable", 2000, bytes=8 * MIB).end().save()
    assert ("copy_pageable" in findings(path)) == separates
    assert ("includes their waits" in report(path)) != separates


@cases("13020", "99000")
def test_a_pin_is_not_condemned_under_a_newer_driver(version):
    result = record(*mover("touched 256 pin 0"), env={"MOCK_VERSION": version})
    assert ("drop the pin" in result.findings["pin_unused"]) == (version == "13020")


def driver_program(code, *libraries):
    os.environ.update(mock_cuda.environment())
    Path("job.c").write_text(code)
    run("cc", "-w", "job.c", "-o", "job", mock_cuda.driver(), *libraries,
        *(f"-Wl,-rpath,{Path(each).parent}" for each in libraries), check=True)
    return "./job"


def test_a_copy_with_attributes_is_seen():
    program = driver_program("""int cuMemcpyWithAttributesAsync(long, void *, long, void *, void *);
        int main(void) { char c[9]; return cuMemcpyWithAttributesAsync(1L << 60, c, 9, c, 0); }""")
    assert record(program).facts["copies"]["pageable_bytes"] == 9


def test_a_profiler_of_the_jobs_own_takes_over():
    program = driver_program("""#include <stdlib.h>
        int cuDevicePrimaryCtxRetain(void **, int), cuCtxSynchronize(void), cuLaunchKernel(char *,
            int, int, int, int, int, int, int, long, long, long), cuptiActivityEnable(int),
            cuptiActivityRegisterCallbacks(void *, void *), cuptiActivityFlushAll(int);
        static char space[4096]; static size_t got;
        static void request(void **buffer, size_t *size) { *buffer = space; *size = 4096; }
        static void complete(void *a, int b, void *c, size_t d, size_t used) { got = used; }
        static void launch(char *name) {
            cuLaunchKernel(name, 1, 1, 1, 1, 1, 1, 8, 9, 10, 11); cuCtxSynchronize(); }
        int main(void) {
            void *context; cuDevicePrimaryCtxRetain(&context, 0); launch("ours"); launch("ours");
            if (cuptiActivityRegisterCallbacks(request, complete)) return 1;
            cuptiActivityEnable(10); launch("theirs"); cuptiActivityFlushAll(0);
            return got ? 0 : 2; }""", mock_cuda.cupti())
    result = record("--profile", program)
    assert counts_of(result.facts["kernels"]) == {"ours": 2} and "gpu_idle_ns" not in result.facts
    assert "a profiler of its own" in notes_of(result)["no_kernels"]


def launching(symbols, end="return 0"):
    launches = "".join(f'cuLaunchKernel("{symbol}", 1, 1, 1, 1, 1, 1, 8, 9, 10, 11);\n'
                       for symbol in symbols)
    return driver_program("""#include <unistd.h>
        #include <sys/wait.h>
        int cuDevicePrimaryCtxRetain(void **, int), cuCtxSynchronize(void), cuLaunchKernel(char *,
            int, int, int, int, int, int, int, long, long, long);
        int main(void) {
            if (fork()) return wait(0) < 0;
            void *context; cuDevicePrimaryCtxRetain(&context, 0); %s cuCtxSynchronize(); %s; }
        """ % (launches, end), "-Wl,--no-as-needed", mock_cuda.cupti())


def test_kernels_whose_symbols_differ_have_names_that_differ():
    long = "_ZN7cutlass7Kernel2I90" + "x" * 89 + "%sEEvNT_6ParamsE"
    huge = "_ZN7cutlass13device_kernelI2000" + "x" * 1999 + "%sEEvNT_6ParamsE"
    symbols = ["_ZN6prover3nttILi4EEEvl", "_ZN6prover3nttILi8EEEvl", "_Z3addPf", "_Z3addPd",
               "_ZN2at6native4eachINS0_12_GLOBAL__N_13AddIfEEEEvT_", "fusion.1", "fusion.2",
               long % "a", long % "b", huge % "a", huge % "b"]
    result = record("--profile", launching(symbols))
    names = sorted(counts_of(result.facts["kernels"]))
    assert [re.sub("x+… #.{6}$| #.{6}$", " #", name) for name in names] == [
        "add", "add #", "at::native::each<Add<float>>", "cutlass::Kernel2< #",
        "cutlass::Kernel2< #", "cutlass::device_kernel… #", "cutlass::device_kernel… #",
        "fusion.1", "fusion.2", "prover::ntt<4>", "prover::ntt<8>"]
    again = record("--profile", launching(symbols[:3:-1])).facts["kernels"]
    assert set(counts_of(again)) < set(names)


@cases("return 0", "_exit(0)", "kill(getpid(), 9)", 'execlp("true", "true", NULL)')
def test_the_idle_time_is_unknown_if_a_child_could_not_report_its_last_kernels(end):
    result = record("--profile", launching(["first"], end))
    is_whole = end == "return 0"
    assert ("gpu_idle_ns" in result.facts) == is_whole
    assert ("last kernels" in notes_of(result).get("no_kernels", "")) != is_whole


def test_nsight_keeps_cupti():
    result = record("--profile", *mover("kernel 1 wait 1"), env={"CUDA_INJECTION64_PATH": "x"})
    assert "kernels" not in result.facts and "another profiler" in notes_of(result)["no_kernels"]


@cases("--phase", "--phase-end")
def test_kernels_that_are_reported_late_reach_their_phases_and_windows(option):
    made = Timeline().line("step 1").wait(100).line("step 2").wait(100).line("step 3").wait(500)
    for name, start in (("early", 10), ("late", 110)):
        made.add("counts", op="kernel", name=name, count=4, total_ns=40 * MS,
                 start_ns=start * MS, end_ns=(start + 80) * MS)
    path = made.end().save()
    phases = {phase["name"]: counts_of(phase.get("kernels", []))
              for phase in facts(path, option, "step (.)")["phases"]}
    first, second = "12" if option == "--phase" else "23"
    assert (phases[first], phases[second]) == ({"early": 4}, {"late": 4})
    assert counts_of(facts(path, "--to", "0.15s")["kernels"]) == {"early": 4, "late": 2}


def test_phases_and_comparisons_have_device_memory_and_utilisation():
    for side, gib in (("before", 1), ("after", 3)):
        made = Timeline()
        for name, own, busy in (("load", 0, 10), ("prove", gib, 30 * gib)):
            made.add("mark", name=name, kind="begin", pid=100, tid=100)
            for _ in range(10):
                made.add("sample", rss_bytes=MIB, gpu_memory_bytes=8 * GIB, gpu_util_percent=busy,
                         gpu_own_bytes=own * GIB).wait(100)
            made.add("mark", name=name, kind="end", pid=100, tid=100)
        made.end().save(side)
    load, prove = facts("after")["phases"]
    assert (load["peak_own_gpu_bytes"], prove["peak_own_gpu_bytes"]) == (0, 3 * GIB)
    assert (load["gpu_busy_ns"], prove["gpu_busy_ns"]) == (100 * MS, 900 * MS)
    assert "GPU 90% busy  device peak 3.0 GiB" in report("after")
    text = run(BENCHLINE, "--compare", "before", "after").stdout.decode()
    assert re.search(r"peak device memory +1.0 GiB +3.0 GiB", text)
    assert re.search(r"GPU utilisation +19 % +48 %", text)
