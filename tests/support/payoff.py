"""Tests of copies, waits and what pinning paid. They run on the mock and on a real GPU alike.

A module imports them all, and sets `Rig.build` to a function that compiles a CUDA program for its
side and prepares the environment.
"""
import json
import os
import re
import signal
from pathlib import Path

from support import (
    BENCHLINE,
    GIB,
    MIB,
    MS,
    ROOT,
    alone,
    cases,
    near,
    record,
    report,
    run,
    slow,
    start,
    wait_for_timeline,
)


class Rig:
    build = None


def mover(steps):
    return [Rig.build("cuda/mover.c"), *steps.split()]


def paying():
    return Rig.build(ROOT / "examples/paying.cu", f"-DBYTES={512 * MIB}UL")


def about_the_gpu(result):
    """A busy machine may add findings of other kinds."""
    return {code: text for code, text in result.findings.items()
            if code.startswith(("pin_", "copy_", "gpu_", "blocked"))}


def test_the_pin_that_was_never_copied_is_named():
    result = record(paying())
    text = report(result.path)
    print(text)
    sites = {site["function"]: site for site in result.facts["sites"] if site["op"] == "pin"}
    assert sites["stage_witness"]["copied_bytes"] == 5 * GIB
    assert sites["stage_scratch"]["copied_bytes"] == 0
    assert result.facts["copies"] == {"pinned_bytes": 5 * GIB, "pageable_bytes": 0,
                                      "pageable_ns": 0}
    assert ", copied 10 times\n" in text and ", no copy seen\n" in text
    assert list(about_the_gpu(result)) == ["pin_unused"]
    finding = result.findings["pin_unused"]
    assert finding.startswith("stage_scratch paying.cu:") and "a kernel, a NIC" in finding


def test_pinning_that_pays_gets_no_finding():
    assert not about_the_gpu(record(paying(), "witness"))


def test_repeated_copies_from_pageable_memory_are_a_finding():
    result = record(paying(), "pageable")
    print(report(result.path))
    copies = result.facts["copies"]
    assert (copies["pinned_bytes"], copies["pageable_bytes"]) == (0, 5 * GIB)
    assert copies["pageable_ns"] > 200 * MS
    finding = about_the_gpu(result)["copy_pageable"]
    assert "5.0 GiB" in finding and "in prove paying.cu:" in finding and "assumes" in finding


@alone
def test_one_copy_from_pageable_memory_is_no_finding():
    assert not about_the_gpu(record(*mover("touched 512 down 1")))


def test_copies_are_counted_in_their_phases_without_a_record_each():
    result = record(*mover("touched 2 small 7 pin 0 phase 1 small 50000 within 9 phase 0 "
                           "phase 2 wait 20000 down 3 phase 0 small 1"))
    facts = result.facts
    pinned = 50001 * 256 + 6 * MIB
    assert (facts["copies"]["pinned_bytes"], facts["copies"]["pageable_bytes"]) == (pinned, 7 * 256)
    assert [site["copied_bytes"] for site in facts["sites"] if site["op"] == "pin"] == [pinned]
    assert [{op: call["count"] for op, call in phase["calls"].items()}
            for phase in facts["phases"]] == [{"copy_pinned": 50000},
                                              {"gpu_wait": 20000, "copy_pinned": 3}]
    assert len(result.of("call")) + len(result.of("counts")) < 1000


def test_a_tight_loop_of_copies_ends_with_its_pin():
    facts = record(*mover("touched 1 pin 0 tight 5000 unpin 0 tight 70 pin 0 tight 3000")).facts
    assert [facts["calls"][op]["count"] for op in ("copy_pinned", "copy_pageable")] == [8000, 70]
    assert sum(s["copied_bytes"] for s in facts["sites"] if s["op"] == "pin") == 8000 * 256


def test_counts_survive_a_kill():
    result = record(*mover("touched 1 pin 0 tight 500 wait 40 die 9"), status=-signal.SIGKILL)
    assert result.facts["calls"]["gpu_wait"]["count"] == 40
    assert [s["copied_bytes"] for s in result.facts["sites"] if s["op"] == "pin"] == [500 * 256]


@slow
@cases("graph", "mapped")
def test_memory_that_is_read_without_copies_is_not_called_unused(how):
    steps = "pin 0 graph 3 wait 1" if how == "graph" else "pin 1"
    result = record(*mover(f"touched 1024 {steps} unpin 0"))
    assert not about_the_gpu(result)
    assert not any("copied_bytes" in site for site in result.facts["sites"])
    assert ("graphs replay copies unseen" in report(result.path)) == (how == "graph")


@slow
@cases("unpin 0", "unpin 0, blocking", "wait 1", "down 1", "up 1", "query 0", "query 1",
       "release 0")
def test_a_slower_kernel_is_put_down_to_the_gpu(wait):
    step, _, blocking = wait.partition(", ")
    for side, milliseconds in (("before", 100), ("after", 2000)):
        pin = "pin 0" if "unpin" in step else ""
        result = record(*mover(f"touched 8 allocate 1 {pin} kernel {milliseconds} {step}"),
                        path=side,
                        env={"MOCK_BLOCKING": "1"} if blocking else {})
        assert not about_the_gpu(result)
    text = run(BENCHLINE, "--compare", "before", "after", "--export-json", "c.json").stdout.decode()
    print(text)
    causes = json.loads(Path("c.json").read_text())["comparison"]["causes_ns"]
    near(causes["gpu_wait"], 1900 * MS, 0.15)
    assert abs(causes["pinning"]) + abs(causes["copies"]) < 100 * MS
    assert re.search(r"^cause +gpu_wait", text, re.M)


def compare(before, after, *options):
    for side, steps in (("before", before), ("after", after)):
        record(*options, *mover(steps), path=side)
    text = run(BENCHLINE, "--compare", "before", "after", "--export-json", "c.json").stdout.decode()
    print(text)
    return text, json.loads(Path("c.json").read_text())


@slow
@cases("touched 16", "touched 16 pin 0", "")
@alone
def test_a_copy_behind_each_kernel_does_not_get_its_time(memory):
    copy = "down 1" if memory else "peek 1"
    _, found = compare(*(f"{memory} " + f"kernel {ms} {copy} " * 60 for ms in (5, 10)))
    causes = found["comparison"]["causes_ns"]
    near(causes["gpu_wait"], 300 * MS, 0.4)
    assert causes["copies"] < 150 * MS


@slow
@alone
def test_the_saving_that_is_promised_leaves_out_the_kernels():
    """The truth is what the same loop takes longer than one with pinned memory."""
    loop = "lap 0 " + "kernel 50 up 1 " * 24 + "lap 1"
    pageable, pinned = (record(*mover(f"touched 128 {pin} {loop}"), path=f"t{pin[:1]}.jsonl")
                        for pin in ("", "pin 0"))
    number, unit = re.search(r"about (\S+) (\S+)", pageable.findings["copy_pageable"]).groups()
    promised = float(number) * {"ms": MS, "s": 1000 * MS}[unit]
    saved = int(pageable.out) - int(pinned.out)
    print(f"promised {promised / MS:.0f} ms, saved {saved / MS:.0f} ms")
    assert saved / 2 < promised < saved * 2


@cases(0, 1)
def test_a_copy_does_not_spoil_the_capture_of_a_graph(in_thread):
    result = record(*mover(f"touched 8 capture {in_thread} wait 1"))
    assert result.facts["calls"]["copy_pageable"]["count"] == 1 and not result.facts["notes"]


@slow
@alone
def test_launches_into_a_full_queue_are_waiting():
    facts = record(*mover("phase 1 flood 2024 phase 0 wait 1")).facts
    (phase,) = facts["phases"]
    near(phase["calls"]["gpu_wait"]["total_ns"], phase["wall_ns"], 0.3)


@alone
def test_launches_that_the_gpu_keeps_up_with_are_no_wait():
    facts = record(*mover("kernel 0 wait 1 phase 1 " + "empty 100 nap 1 " * 50 + "phase 0 wait 1")
                   ).facts
    (phase,) = facts["phases"]
    assert phase["calls"].get("gpu_wait", {"count": 0})["count"] < 10


def test_one_look_at_a_stream_is_no_wait():
    facts = record(*mover("kernel 200 glance 1 nap 400 glance 1 kernel 1 wait 1")).facts
    assert facts["calls"]["gpu_wait"]["count"] == 1


@cases(0, 3)
def test_a_failed_allocation_is_a_finding_if_the_job_fails(status):
    result = record(*mover(f"allocate {4 << 20} allocate 1 quit {status}"), status=status)
    print(report(result.path))
    assert result.lines == ["2", "0"] and ("gpu_alloc_failed" in result.findings) == bool(status)
    if status:
        assert re.match(r"allocate mover.c:\d+ could not get 4.0 TiB of device memory",
                        result.findings["gpu_alloc_failed"])


def counts_of(kernels):
    return {kernel["name"]: kernel["count"] for kernel in kernels}


def test_the_slower_of_three_kernels_is_named():
    text, found = compare(*(f"ntt {ms} msm 20 kernel 30 wait 1 " * 5 for ms in (10, 50)),
                          "--profile")
    assert " kernel prover::ntt<4>  +" in text
    after = found["runs"][1]
    assert counts_of(after["kernels"]) == {"prover::ntt<4>": 5, "spin": 5, "msm_buckets": 5}
    for kernel, milliseconds in zip(after["kernels"], (250, 150, 100)):
        near(kernel["total_ns"], milliseconds * MS, 0.02)
    near(after["wall_ns"] - after["gpu_idle_ns"], 500 * MS, 0.02)
    (row,) = [row for row in found["comparison"]["rows"] if row["name"] == "prover::ntt<4>"]
    assert row["kind"] == "kernel"
    near(row["change"], 200 * MS, 0.02)
    summary = report("after", "--export-html", "page.html")
    print(summary)
    assert "none ran for" in summary
    assert "msm_buckets" in summary and "msm_buckets" in Path("page.html").read_text()


def test_kernels_are_in_the_phases_in_which_they_ran():
    steps = "phase 1 ntt 2 wait 1 phase 0 phase 2 msm 1 msm 1 wait 1 phase 0 kernel 1 wait 1 " * 40
    result = record("--profile", *mover(steps))
    print(report(result.path))
    one, two = result.facts["phases"]
    assert [counts_of(one["kernels"]), counts_of(two["kernels"])] == [{"prover::ntt<4>": 40},
                                                                      {"msm_buckets": 80}]
    assert "% prover::ntt<4>)" in report(result.path)


def test_without_the_option_no_kernel_is_timed():
    facts = record(*mover("kernel 1 wait 1")).facts
    assert "kernels" not in facts and "gpu_idle_ns" not in facts and not facts["notes"]


def test_a_killed_job_keeps_its_kernels_but_has_no_idle_time():
    facts = record("--profile", *mover("msm 30 wait 1 die 9"), status=-signal.SIGKILL).facts
    assert counts_of(facts["kernels"]) == {"msm_buckets": 1} and "gpu_idle_ns" not in facts


@slow
@alone
def test_threads_that_pin_together_wait_for_each_other():
    result = record(*mover("cold 256 threads 8"))
    text = report(result.path)
    print(text)
    pins, wall_ns = result.facts["calls"]["pin"], result.facts["wall_ns"]
    assert pins["total_ns"] > 2 * pins["wall_ns"] and pins["work_ns"] < 1.1 * pins["wall_ns"]
    assert all("system_ns" in call for call in result.of("call", op="pin"))
    assert set(about_the_gpu(result)) == {"pin_serialised", "pin_cold_pages"}
    words = re.sub(r"\S+ s summed over the threads", "", text).replace(",", " ").split()
    for number, unit in zip(words, words[1:]):
        assert unit != "s" or float(number) <= wall_ns / 1e9 + 0.01 or number == words[
            words.index("CPU") + 1], number


@slow
@cases("the same", "cold", "touched")
@alone
def test_new_memory_at_an_old_address_is_no_repeat(memory):
    renew = {"the same": "", "cold": "renew 0", "touched": "renew 1"}[memory]
    result = record(*mover("touched 128 " + f"{renew} pin 1 unpin 0 " * 5))
    assert set(about_the_gpu(result)) == {
        "the same": {"pin_repeated"}, "cold": {"pin_cold_pages"}, "touched": set()}[memory]


def test_a_reset_ends_what_was_pinned():
    result = record(*mover("touched 4 pin 0 up 2 reset 1"))
    assert result.facts["pinned"]["at_exit_bytes"] == 0
    assert [s["copied_bytes"] for s in result.facts["sites"] if s["op"] == "pin"] == [8 * MIB]


def places_of(threads):
    return [(each.get("function"), Path(each.get("file", "")).name) for each in threads]


@cases("spinning", "blocking")
def test_a_wait_for_the_gpu_is_called_that(how):
    if how == "blocking":
        os.environ["MOCK_BLOCKING"] = "1"
    job = start(*mover("kernel 5000 wait 1"))
    wait_for_timeline(lambda so_far: so_far.of("state", gpu_wait=True))
    text = run(BENCHLINE, "--why", job.pid, "--export-json", "why.json").stdout.decode()
    why = json.loads(Path("why.json").read_text())
    print(text)
    if why["verdict"] != "starved":  # as on a busy machine
        assert why["gpu_wait"] and text.splitlines()[0].endswith(") is waiting for the GPU")
    assert "waits for the GPU" in why["evidence"]
    assert any("for the GPU, in a synchronise call" in wait for wait in why["waiting_on"])
    assert ("wait", "mover.c") in places_of(why["threads"])
    assert job.wait() == 0 and "blocked" not in report("t.jsonl")


@cases("spinning", "blocking", "polling")
def test_a_kernel_that_hangs_is_a_finding_at_the_timeout(how):
    step = "query" if how == "polling" else "wait"
    result = record("--timeout", 3, *mover(f"kernel 8000 {step} 1"), status=124,
                    env={"MOCK_BLOCKING": "1"} if how == "blocking" else {})
    print(report(result.path))
    assert "waiting for the GPU at the timeout" in result.findings["blocked"]
    assert [call["op"] for call in result.facts["unfinished_calls"]] == ["gpu_wait"]
    assert ("nap" if how == "polling" else "wait", "mover.c") in places_of(result.facts["threads"])


@cases("", "small 1", "wait 1", "query 1", "down 1", "unpin 0", "reset 1")
def test_an_exit_that_does_not_wait_for_the_last_kernel(then):
    result = record(*mover(f"touched 1 pin 0 kernel 1 wait 1 kernel 50 {then}"))
    assert ("gpu_work_unawaited" in result.findings) == (then in ("", "small 1"))


def check_driver_copies(program):
    result = record(program)
    facts = result.facts
    assert (facts["copies"]["pinned_bytes"], facts["copies"]["pageable_bytes"]) == (832, 128)
    assert [(call["name"], call.get("bytes")) for call in result.of("call")
            if call["op"].startswith("pin")] == [
        ("cuMemHostAlloc", 2 * MIB), ("cuMemCreate", 4 * MIB), ("cuMemRelease", None),
        ("cuMemCreate", 8 * MIB), ("cuMemUnmap", None)]
    assert (facts["pinned"]["peak_bytes"], facts["pinned"]["at_exit_bytes"]) == (10 * MIB, 2 * MIB)
