"""--heap: who holds the memory at the peak, and that the hooks on the allocator do no harm."""
import json
import os
import re
import signal
from pathlib import Path

from support import (BENCHLINE, MIB, PYTHON, Skip, cases, facts, findings, near, need, record,
                     report, run, start, target, wait_for_timeline)
from support.synthetic import Timeline

ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
WORKLOADS = {
    "tiny": ["64_tiny"],
    "freed small": ["64_small"],
    "calloc zeros read populate huge": ["32_of_calloc", "32_read", "32_populated", "32_huge"],
    "hole mremap realloc": ["32_around_a_hole", "16_in_the_hole", "32_remapped", "32_grown"],
    "file small": ["64_small"],
    "brief": ["64_briefly"],
    "small release": ["64_small"],
    "churn small threads": ["64_small", "32_in_threads"],
    "fork small": ["64_small"],
}


def holders(*flags, **options):
    return target("holders.c", "-g", "-O0", *flags, **options)


def library(name):
    found = list(Path("/usr/lib").glob(f"*/{ALLOCATORS[name]}"))
    if not found:
        raise Skip(f"{name} is not installed")
    return str(found[0])


def by_function(run_facts):
    sizes = {}
    for site in run_facts["peak_sites"]:
        sizes[site["function"]] = sizes.get(site["function"], 0) + site["bytes"]
    return sizes


def check(run_facts, names):
    """Each function's name gives the MiB that it holds. No other may hold much."""
    sizes = by_function(run_facts)
    for name in names:
        assert near(sizes.pop(f"holds_{name}"), int(name.split("_")[0]) * MIB, 0.15), name
    assert sum(sizes.values()) < 3 * MIB, sizes


@cases(*WORKLOADS)
def test_sites_have_their_resident_bytes(workload):
    run_facts = record("--heap", holders(), *workload.split()).facts
    check(run_facts, WORKLOADS[workload])
    memory = run_facts["memory"]
    whole = sum(by_function(run_facts).values()) + memory["peak_unattributed_bytes"]
    assert near(whole, run_facts["peak_rss_bytes"], 0.05)
    assert "not attributed" in report("t.jsonl")


@cases("glibc", *ALLOCATORS)
def test_new_and_malloc_under_any_allocator(name):
    env = {"LD_PRELOAD": library(name)} if name in ALLOCATORS else {}
    program = target("holders.cpp", "-g", "-std=c++17", compiler="c++")
    check(record("--heap", program, env=env).facts, ["32_list", "32_aligned"])
    check(record("--heap", holders(), "freed", "small", "threads", env=env).facts,
          ["64_small", "32_in_threads"])


def test_on_musl():
    check(record("--heap", holders(compiler="musl-gcc"), "small", "mremap").facts,
          ["64_small", "32_remapped"])


def test_together_with_the_profile():
    run_facts = record("--heap", "--profile", holders(), "tiny", "small").facts
    check(run_facts, ["64_tiny", "64_small"])
    assert run_facts["profile"]["samples"]


def test_python_lines():
    Path("job.py").write_text("def large():\n    return b'x' * (48 << 20)\n"
                              "def many():\n    return [b'y' * n for n in [447] * 70000]\n"
                              "kept = large(), many()\n")
    first, second = record("--heap", PYTHON, "job.py").facts["peak_sites"][:2]
    assert (first["function"], first["line"]) == ("large", 2)
    assert near(first["bytes"], 48 * MIB, 0.05)
    assert second["line"] == 4 and near(second["bytes"], 33 * MIB, 0.15)


def test_what_cannot_be_sampled_is_not_attributed():
    Path("own.c").write_text("#include <stddef.h>\nvoid *__libc_malloc(size_t);\n"
                             "void *malloc(size_t size) { return __libc_malloc(size); }\n")
    for flags, why in [(os.path.abspath("own.c"), "a malloc of its own"),
                       ("-static", "static program"), ("-fsanitize=address", "under a sanitizer")]:
        assert "peak_sites" not in record("--heap", holders(flags, optional=True), "brief").facts
        assert "none of the peak is attributed" in report("t.jsonl") and why in report("t.jsonl")


def test_a_plug_in_keeps_its_own_operator_new():
    Path("own.cpp").write_text(
        "static long own;\nvoid *operator new(unsigned long) { return &own; }\n"
        'extern "C" int is_own() { return new long == &own; }\n')
    plug_in = target(os.path.abspath("own.cpp"), "-shared", "-fPIC", compiler="c++")
    script = f"from ctypes import *; CDLL('libstdc++.so.6'); print(CDLL('{plug_in}').is_own())"
    assert record("--heap", PYTHON, "-c", script).out == run(PYTHON, "-c", script).stdout


def test_nothing_stands_before_malloc_without_the_option():
    need("nm")
    for options in ([], ["--profile"], ["--heap"]):
        (shim,) = set(re.findall(r"/\S+/libbenchline\S+",
                                 record(*options, "cat", "/proc/self/maps").out.decode()))
        exports = run("nm", "-D", "--defined-only", shim).stdout
        assert (b" malloc\n" in exports) == (options == ["--heap"])


def attributed(reading):
    return sum(int(stack.split()[1]) for stack in reading.get("stacks", []))


def has_seen(mib):
    return lambda so_far: any(attributed(each) > mib * MIB for each in so_far.of("holders"))


def test_the_last_reading_survives_a_kill():
    job = start("--heap", holders(), "small", "wait", "kill", stdin=-1)
    wait_for_timeline(has_seen(60))
    job.communicate()
    check(facts("t.jsonl"), ["64_small"])


def test_a_lost_free_keeps_nothing_attributed():
    """The job frees while the launcher is stopped and the pipe is full."""
    Path("job.py").write_text(
        "import ctypes, os, sys\nblock = b'x' * (64 << 20)\nsys.stdin.readline()\n"
        "for _ in range(10000):\n    ctypes.CDLL(None).malloc_trim(0)\n"
        "del block\nother = ctypes.CDLL('libc.so.6').malloc\nother.restype = ctypes.c_void_p\n"
        "ctypes.memset(other(64 << 20), 1, 64 << 20)\nopen('done', 'w')\nsys.stdin.readline()\n"
        "more = b'y' * (16 << 20)\nsys.stdin.read()\n")
    job = start("--heap", PYTHON, "job.py", stdin=-1)
    wait_for_timeline(has_seen(60))
    os.kill(job.pid, signal.SIGSTOP)
    os.write(job.stdin.fileno(), b"\n")
    wait_for_timeline(lambda _: Path("done").exists())
    os.kill(job.pid, signal.SIGCONT)
    wait_for_timeline(lambda so_far: so_far.of("note", code="events_dropped"))
    wait_for_timeline(lambda so_far: all(
        "in_use_bytes" not in heap for heap in so_far.of("heap")[-1:]))
    os.write(job.stdin.fileno(), b"\n")
    wait_for_timeline(lambda so_far: so_far.of("holders")[-1]["rss_bytes"] > 85 * MIB)
    job.communicate()
    run_facts = facts("t.jsonl")
    assert run_facts["memory"]["peak_unattributed_bytes"] > 64 * MIB
    assert near(run_facts["peak_sites"][0]["bytes"], 16 * MIB, 0.3)


def made(sizes, path="made.jsonl"):
    """A run with a reading for each item of `sizes`, which has the MiB of each stack."""
    timeline = Timeline(options={"heap": True})
    for number, name in enumerate(["main", "load", "cache", "grab"], 1):
        timeline.add("frame", id=number, function=name, file="job.c", line=number)
    for stacks in sizes:
        rss = sum(stacks.values()) + 10
        timeline.sample(rss).add("holders", rss_bytes=rss * MIB, stacks=[
            f"{stack} {mib * MIB}" for stack, mib in stacks.items()]).wait(100)
    return timeline.end().save(path)


def test_a_helper_is_shown_with_its_callers():
    rows = [line.split() for line in report(made([{"1;2;4": 60, "1;3;4": 30}])).splitlines()]
    at = rows.index(["grab", "job.c:4", "90.0", "MiB", "90%"])
    assert [row[-5:-2] for row in rows[at + 1:at + 4]] == [
        ["load", "job.c:2", "60.0"], ["cache", "job.c:3", "30.0"], ["not", "attributed", "10.0"]]


def test_the_reading_at_the_peak_counts_and_a_window_has_its_own():
    path = made([{"1;2": 50}, {"1;3": 90}, {"1;2": 20}, {"1;2": 30}])
    assert by_function(facts(path)) == {"cache": 90 * MIB}
    assert by_function(facts(path, "--from", "0.19s")) == {"load": 30 * MIB}
    assert "Held at the peak" in report(path, "--export-html", "-")


def test_readings_during_a_slow_release_do_not_replace_that_of_the_peak():
    timeline = Timeline(options={"heap": True}).add("frame", id=1, function="load").sample(110)
    for mib in range(100, 0, -2):
        timeline.add("holders", rss_bytes=110 * MIB, stacks=[f"1 {mib * MIB}"]).wait(100)
    assert by_function(facts(timeline.end().save()))["load"] >= 98 * MIB


def test_a_peak_that_no_reading_caught_is_not_attributed():
    timeline = Timeline(options={"heap": True}).add("frame", id=1, function="load").sample(50)
    timeline.add("holders", rss_bytes=50 * MIB, stacks=[f"1 {45 * MIB}"]).wait(10).sample(200)
    path = timeline.end().save()
    assert facts(path)["memory"]["peak_unattributed_bytes"] == 155 * MIB
    assert "No reading caught the peak" in report(path)


def test_growth_names_the_site_that_grew_and_not_the_largest():
    path = made([{"1;2": 500, "1;3": 1 + step} for step in range(300)])
    assert "allocated by cache job.c:3" in findings(path)["rss_growth"]


def test_a_comparison_names_the_site_behind_a_higher_peak():
    before = made([{"1;2": 500, "1;3": 20}], "before.jsonl")
    after = made([{"1;2": 500, "1;3": 220}], "after.jsonl")
    compared = [BENCHLINE, "--compare", before, after]
    assert b"cache job.c:3  +200.0 MiB held at the peak, 100% of" in run(*compared).stdout
    rows = json.loads(run(*compared, "--export-json", "-").stdout)["comparison"]["rows"]
    assert {row["name"]: row["change"] for row in rows if row["kind"] == "peak_site"} == {
        "cache (job.c)": 200 * MIB, "load (job.c)": 0}
    assert b"held at the peak," not in run(BENCHLINE, "--compare", after, after).stdout
