"""--heap: what it reads, what follows from that, and that reading does no harm."""
import json
from pathlib import Path

from support import MIB, Skip, cases, facts, findings, held, near, record, report, target
from support.synthetic import Timeline


def rising(in_use=None, freed=None, timeline=None):
    """The same RSS each time. The functions give the heap's parts from it."""
    timeline = timeline or Timeline(options={"heap": bool(in_use)})
    for mib in range(10, 310):
        timeline.sample(mib).wait(100)
        if in_use:
            timeline.add("heap", pid=100, in_use_bytes=in_use(mib) * MIB,
                         held_bytes=freed(mib) * MIB)
    return findings(timeline.end().save())


def test_a_leak_and_a_held_heap_with_the_same_curve_are_told_apart():
    leak = rising(lambda mib: mib - 2, lambda _: 1)
    assert list(leak) == ["rss_growth"] and "look for a leak" in leak["rss_growth"]
    kept = rising(lambda _: 1, lambda mib: mib - 2)
    assert "no leak" in kept["rss_growth"] and "look for" not in kept["rss_growth"]
    assert "might release up to 307.0 MiB" in kept["heap_held"]
    assert "not in malloc's heap" in rising(lambda _: 1, lambda _: 1)["rss_growth"]


def test_growth_points_to_heap_unless_that_cannot_help():
    assert "--heap tells" in rising()["rss_growth"]
    other = rising(timeline=Timeline().add("usage", pid=100, allocator="libmimalloc.so"))
    assert "--time mi_collect" in other["rss_growth"]
    assert "libmimalloc.so" in other["rss_growth"] and "--heap" not in other["rss_growth"]


def holds(held_mib, rss_mib, ms):
    timeline = Timeline().sample(rss_mib).add("heap", pid=100, in_use_bytes=MIB, held_bytes=0)
    timeline.wait(10_000 - ms).add("heap", pid=100, in_use_bytes=MIB, held_bytes=held_mib * MIB)
    return "heap_held" in findings(timeline.wait(ms).end().save())


def test_held_and_its_near_misses():
    assert holds(100, 300, 3000)
    assert not holds(100, 500, 3000) and not holds(100, 300, 2000) and not holds(30, 40, 3000)


def test_processes_are_summed_while_they_live():
    timeline = Timeline()
    for pid in (100, 101, 102):
        timeline.add("heap", pid=pid, in_use_bytes=10, held_bytes=1)
    timeline.add("process", event="exit", pid=101)
    timeline.add("heap", pid=100, in_use_bytes=5, held_bytes=2)
    assert facts(timeline.end().save())["heap"] == {
        "peak_in_use_bytes": 30, "last_in_use_bytes": 15, "last_held_bytes": 3}


def test_a_reading_that_is_out_of_date_is_not_shown_as_the_last():
    timeline = Timeline().sample(300).add("heap", pid=100, in_use_bytes=MIB, held_bytes=200 * MIB)
    path = timeline.wait(10).add("heap", pid=100).wait(10_000).sample(300).end().save()
    assert facts(path)["heap"] == {"peak_in_use_bytes": MIB}
    assert "out of date" in report(path) and "heap_held" not in findings(path)


@cases("leak", "held", "child")
def test_real_heaps(mode):
    large, small = ["in_use_bytes", "held_bytes"][::-1 if mode == "held" else 1]
    recorded = held("--heap", target("heaper.c"), mode, until=lambda so_far: any(
        heap.get(large, 0) > 126 * MIB and heap[small] < 2 * MIB for heap in so_far.of("heap")))
    assert near(recorded.facts["heap"][f"last_{large}"], 128 * MIB, 0.02)
    assert " in use, " in report("t.jsonl")
    assert "heap held" in report("t.jsonl", "--export-svg", "-")
    trace = json.loads(report("t.jsonl", "--export-trace", "-"))
    assert any(event["name"] == "heap in use" for event in trace)


@cases("forks", "signal", "unshare", "pthread_exit", "exit_in_handler")
def test_reading_does_no_harm(mode):
    assert record("--heap", "--timeout", 60, target("heaper.c"), mode).err == b""


def test_the_job_gets_no_thread():
    assert record("--heap", "grep", "Threads", "/proc/self/status").out == b"Threads:\t1\n"


def test_what_forks_inherit_counts_once():
    recorded = held("--heap", target("heaper.c"), "workers", until=lambda so_far: len({
        heap["pid"] for heap in so_far.of("heap") if heap.get("in_use_bytes", 0) > 7 * MIB}) == 5)
    assert near(recorded.facts["heap"]["peak_in_use_bytes"], (128 + 4 * 8) * MIB, 0.05)


def test_a_heap_that_is_costly_to_read_follows_the_samples():
    recorded = held("--heap", target("heaper.c"), "fragments", until=lambda so_far: any(
        heap.get("held_bytes", 0) > 108 * MIB and heap["in_use_bytes"] < 36 * MIB
        for heap in so_far.of("heap")))
    assert recorded.facts["heap"]["last_held_bytes"] < 140 * MIB


def test_a_sample_takes_little_of_a_threads_stack():
    job = target("heaper.c", "-Wl,-z,now"), "stack"
    assert int(record("--heap", *job).out) - int(record(*job).out) < 1536


def test_a_trim_lowers_what_is_held_though_nothing_is_allocated_after_it():
    recorded = held("--heap", target("heaper.c"), "trimmed", until=lambda so_far: any(
        heap.get("in_use_bytes", MIB) < MIB and heap["held_bytes"] < 8 * MIB
        and heap["t_ns"] > call["t_ns"]
        for heap in so_far.of("heap") for call in so_far.of("call")))
    assert recorded.facts["heap"]["last_held_bytes"] < 8 * MIB


def test_under_another_allocator_it_says_that_it_cannot():
    found = list(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    if not found:
        raise Skip("jemalloc is not installed")
    recorded = record("--heap", target("heaper.c", found[0]), "signal")
    assert "its malloc is not glibc's" in report("t.jsonl")
    assert "libjemalloc" in next(usage["allocator"] for usage in recorded.of("usage")
                                 if "allocator" in usage)


def test_a_static_program_does_not_look_like_an_empty_heap():
    assert "heap" not in record("--heap", target("heaper.c", "-static"), "signal").facts
    assert "heap     its totals could not be read" in report("t.jsonl")
