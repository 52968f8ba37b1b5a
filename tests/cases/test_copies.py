"""Copies, waits and what pinning paid: the shared tests on the mock, and what only it can show."""
import os
from pathlib import Path

from support import (GIB, MIB, MS, ROOT, cases, facts, findings, mock_cuda, record, report, slow,
                     target)
from support.payoff import *  # noqa: F401, F403
from support.payoff import Rig, check_driver_copies, mover
from support.synthetic import Timeline


def build(source, *flags, runtime=None):
    os.environ.update(mock_cuda.environment(MOCK_COSTS="1"))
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
