"""Each finding on a made-up timeline: where it fires, and a near miss where it must not."""
import json
from pathlib import Path

from support import (GIB, MIB, MS, ROOT, Skip, cases, facts, findings, near, record, report,
                     slow, target)
from support.synthetic import Timeline


def found(timeline, **end):
    return findings(timeline.end(**end).save())


def only(code, timeline, *words, **end):
    result = found(timeline, **end)
    assert list(result) == [code], result
    assert all(word in result[code] for word in words), result


def pin(timeline, mib, ms, grown_mib=0, addr="0x1000", **fields):
    return timeline.call("pin", ms, bytes=mib * MIB, addr=addr, rss_before_bytes=GIB,
                         rss_after_bytes=GIB + grown_mib * MIB, **fields)


def trims(count, ms, released, timeline=None):
    timeline = timeline or Timeline()
    for _ in range(count):
        timeline.call("trim", ms, rss_before_bytes=GIB, rss_after_bytes=GIB - released)
    return timeline


def curve(seconds, mib_at):
    timeline = Timeline()
    for step in range(seconds * 10):
        timeline.sample(mib_at(step / 10)).wait(100)
    return timeline


def state(timeline, verdict, seconds):
    return timeline.add("state", verdict=verdict, text=f"Seen {verdict}.").wait(1000 * seconds)


def test_cold_pages_fires_from_32_mib_however_short_the_run():
    only("pin_cold_pages", pin(Timeline(), 32, 2, 32, faults=8192), "32.0 MiB", "up to 2.00 ms",
         "estimate")


def test_cold_pages_are_not_hidden_by_huge_pages():
    only("pin_cold_pages", pin(Timeline(), 64, 9, 64, faults=32), "64.0 MiB")


def test_cold_pages_suggest_huge_pages_unless_they_were_huge():
    check = "Check it: benchline --what-if huge-pages ./job"
    assert check in found(pin(Timeline(), 64, 9, 64, faults=16384))["pin_cold_pages"]
    assert check not in found(pin(Timeline(), 64, 9, 64, faults=600))["pin_cold_pages"]


def test_cold_pages_cost_is_what_warm_pins_did_not_take():
    timeline = pin(pin(Timeline(), 512, 50), 1024, 600, 1024, addr="0x2000")
    only("pin_cold_pages", timeline, "1.0 GiB", "about 500 ms")


def test_cold_pages_near_misses():
    assert not found(pin(Timeline(), 30, 20, 30))
    assert not found(pin(Timeline(), 1024, 20, 40))  # nearly all had been touched
    assert not found(pin(Timeline(), 64, 20, 64, faults=0))  # another thread brought them in
    assert not found(Timeline().call("pin_alloc", 20, bytes=GIB, addr="0x10", rss_before_bytes=0,
                                     rss_after_bytes=GIB))


def repins(sizes, idle_ms=0, step=0):
    timeline = Timeline()
    for i, mib in enumerate(sizes):
        addr = hex(4096 + i * step)
        pin(timeline, mib, 10, addr=addr).call("unpin", 5, addr=addr)
    return timeline.wait(idle_ms)


def test_repeated_pins():
    only("pin_repeated", repins([8] * 4), "8.0 MiB was pinned 4 times", "3 repeated", "45.0 ms")


def test_repeated_pins_near_misses():
    assert not found(repins([8] * 3))
    assert not found(repins([8] * 4, idle_ms=5000))
    assert not found(repins([8] * 4, step=GIB))
    assert not found(repins([8, 9, 10, 11]))


def test_failed_pins():
    timeline = pin(pin(pin(Timeline(), 8, 1), 8, 1, result=712), 8, 1, result=2)
    only("pin_failed", timeline, "2 of 3 pin calls", "error 712", "already pinned")


def test_failed_pins_near_misses():
    assert not found(Timeline().call("trim", 1, result=1).call("unpin", 1, addr="0x1", result=713))


def test_useless_trims():
    only("trim_useless", trims(2, 10, 4096).wait(1000), "2 of 2", "20.0 ms")
    only("trim_useless", trims(20, 0.001, 0).wait(1000), "20 of 20")


def test_useless_trims_near_misses():
    assert not found(trims(2, 10, MIB).wait(1000))
    assert not found(trims(2, 10, 0).wait(2100))
    assert not found(trims(19, 0.001, 0).wait(1000))
    assert not found(trims(1, 1, 500 * MIB, trims(20, 0.001, 0)).wait(1000))
    assert not found(Timeline().call("trim", 500))  # not measured


def with_jemalloc():
    return Timeline().add("note", code="other_allocator", text="The job uses libjemalloc.so.2.")


def test_other_allocator():
    only("trim_other_allocator", trims(30, 10, 0, with_jemalloc()), "libjemalloc", "30 calls",
         "--time mallctl.")


def test_other_allocator_near_misses():
    assert not found(with_jemalloc().wait(100))
    assert not found(trims(1, 10, 200 * MIB, with_jemalloc()))


def test_other_allocator_claims_no_figure_that_was_not_measured():
    text = found(with_jemalloc().call("trim", 1))["trim_other_allocator"]
    assert "0 B" not in text, text


def test_growth_under_a_sawtooth():
    only("rss_growth", curve(60, lambda t: 100 + 10 * t + 100 * (t % 2)), "estimate")
    text = found(curve(60, lambda t: 100 + 10 * t))["rss_growth"]
    assert abs(float(text.split("about ")[1].split(" MiB a minute")[0]) - 600) < 15, text


def test_growth_that_starts_late():
    only("rss_growth", curve(60, lambda t: 100 + 10 * max(t - 28, 0)))


def test_growth_near_misses():
    assert not found(curve(5, lambda t: 100 + 200 * t))  # too short
    assert not found(curve(60, lambda t: 100 + t / 2))  # too little
    assert not found(curve(60, lambda t: 100 + 50 * min(t, 30)))  # a warm-up
    assert not found(curve(60, lambda t: 100 + 50 * min(t, 52)))  # one that ends late
    assert not found(curve(60, lambda t: 1000 - 900 * 0.5 ** (t / 20)))  # a cache that fills
    assert not found(curve(60, lambda t: 100 + 900 * (t > 40)))  # one step
    assert not found(curve(60, lambda t: 100 + 10 * t * (t % 2)))  # only the peaks rise
    assert not found(curve(60, lambda t: 400 + 5 * t + 450 * (t > 40)))  # a second stage starts


def test_growth_counts_shared_pages_once():
    timeline = Timeline()
    for forks in range(60):
        timeline.wait(1000).sample(200 * (2 + forks), procs=2 + forks, unique_bytes=200 * MIB)
    assert not found(timeline)


def test_growth_that_was_freed_lazily_is_no_leak():
    timeline = Timeline()
    for t in range(60):
        timeline.wait(1000).sample(100 + 10 * t, lazy_bytes=9 * t * MIB)
    only("rss_growth", timeline, "no leak", "MADV_FREE")


def chatty(count, ms, stream="stdout", **run):
    timeline = Timeline(**run).line("x", stream)
    timeline.records += timeline.records[-1:] * (count - 1)
    return timeline.wait(ms)


def test_buffering_cost():
    only("buffering_cost", chatty(50_000, 500), "50000 writes", "50.0 ms", "estimate", "-b keep")
    redirected = Timeline(options={"no_capture": True}).wait(2000).sample(5, write_calls=10**6)
    only("buffering_cost", redirected, "1000000 writes", "1.00 s")


def test_buffering_cost_is_at_most_the_cpu_time():
    only("buffering_cost", chatty(50_000, 100), "about 20.0 ms", cpu_ns=20_000_000)


@slow
@cases("recorded", "-b all")
def test_buffering_cost_names_the_process(case):
    if not Path("/proc/thread-self/io").exists():
        raise Skip("this kernel does not count writes")
    flood = f"{target('bench_load.c', '-O2')} lines"
    arguments = {"recorded": ["sh", "-c", f"{flood} 100000; :"],
                 "-b all": ["-b", "all", "sh", "-c", f"{flood} 600000 >o; :"]}[case]
    records = record(*arguments).records
    for each in records:  # as on an idle machine
        each["t_ns"] = min(each["t_ns"], 100_000_000)
    Path("t.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    text = findings("t.jsonl")["buffering_cost"]
    assert "from bench_load" in text, text


def test_buffering_cost_near_misses():
    assert not found(chatty(50_000, 1100))
    assert not found(chatty(50_000, 500, stream="stderr"))
    assert not found(chatty(50_000, 500, options={"buffer": "keep"}))
    assert not found(Timeline().wait(2000).sample(5, write_calls=10**6))  # its own files


@slow
def test_buffering_cost_spares_a_job_that_writes_in_blocks():
    assert not found(chatty(50_000, 500), write_calls=100)
    only("buffering_cost", chatty(50_000, 500), "50000 writes", write_calls=60_000)
    if not Path("/proc/thread-self/io").exists():
        raise Skip("this kernel does not count writes")
    Path("text").write_text("a line\n" * 300_000)
    assert "buffering_cost" not in record("cat", "text").findings
    near(record("sed", "", "text").exit["write_calls"], 300_000, 0.001)


@cases("blocked", "starved", "paging")
def test_stall(verdict):
    timeline = state(state(state(Timeline(), "computing", 2), verdict, 4), "computing", 4)
    only(verdict, timeline, f"was {verdict} ",
         f" for 4.00 s of its 10.0 s, starting at 2.00 s. Seen {verdict}.")
    only(verdict, state(state(Timeline(), verdict, 61), "computing", 900), "61.0 s")
    only(verdict, state(Timeline(), verdict, 1), timed_out=True)


@cases("blocked", "starved", "paging")
def test_stall_near_misses(verdict):
    assert not found(state(Timeline(), verdict, 2.9))
    assert not found(state(state(Timeline(), verdict, 4), "computing", 17))
    assert not found(state(state(Timeline(), verdict, 1), "computing", 1), timed_out=True)


def test_paging_in_a_real_recording():
    path = ROOT / "tests/data/paging.jsonl"
    assert list(findings(path)) == ["paging"] and "40.5 MiB more was swapped out" in report(path)


def test_short_stalls_add_up_unless_they_are_waits():
    def alternating(verdict):
        timeline = Timeline()
        for _ in range(5):
            state(state(timeline, verdict, 1), "computing", 1)
        return timeline
    only("starved", alternating("starved"), "5.00 s")
    assert not found(alternating("blocked"))


def test_a_job_that_prints_is_not_blocked():
    timeline = state(Timeline(), "blocked", 1)
    for _ in range(10):
        timeline.line("tick").wait(1000)
    assert not found(timeline)


def test_output_without_a_line_is_progress_too():
    def printing(gap_ms):
        timeline = state(Timeline(), "blocked", 0)
        for _ in range(3):
            timeline.wait(gap_ms).add("output", stream="stdout")
        return timeline
    assert not found(printing(2900))
    only("blocked", printing(3100), "3.10 s")
    dots = record("sh", "-c", "for i in $(seq 20); do printf .; sleep 0.2; done")
    assert "blocked" not in dots.findings and dots.lines == ["." * 20]
    assert 3 <= len(dots.of("output", stream="stdout")) <= dots.exit["t_ns"] / (500 * MS)


def test_a_timeout_names_the_last_wait_and_not_the_longest():
    def timed_out(quiet_ms):
        timeline = state(Timeline(), "blocked", 5).line("loaded").wait(quiet_ms)
        timeline.add("state", verdict="blocked", text="A lock.")
        timeline.add("note", code="timeout", text="At the timeout, a lock.")
        return timeline.wait(10).line("terminated").wait(10)
    only("blocked", timed_out(1500), "1.50 s of its 6.52 s, starting at 5.00 s. A lock.",
         timed_out=True)
    only("blocked", timed_out(100), "5.00 s of its 5.12 s. Seen blocked.", timed_out=True)
    assert "At the timeout, a lock." in report("made.jsonl")


def test_not_covered():
    timeline = Timeline()
    for pid in (101, 102):
        timeline.add("process", event="start", pid=pid, name="tool", coverage="none",
                     reason="static")
    only("not_covered", timeline, "tool (pid 101) and 1 more", "--ptrace always")
    assert facts("made.jsonl")["coverage"] == "partial"
    only("not_covered", Timeline("none"), "job (pid 100)")
    assert (facts("made.jsonl")["coverage"], facts("made.jsonl")["calls"]) == ("none", {})
    assert "0 calls" not in report("made.jsonl")


def test_not_covered_near_miss():
    assert not found(Timeline("ptrace").add("process", event="exit", pid=100, name="job"))
    assert facts("made.jsonl")["calls"]["trim"]["count"] == 0


def test_events_dropped():
    only("events_dropped", Timeline(), "7 events were lost", dropped=7)
    cut = Timeline().add("note", code="events_dropped", text="Some were lost.")
    assert list(findings(cut.save())) == ["events_dropped"]
    assert not found(Timeline(), dropped=0)


def test_a_healthy_run_gets_none():
    timeline = pin(Timeline().add("state", verdict="computing", text="Busy."), 256, 12)
    for round_number in range(60):
        for step in range(10):
            timeline.sample(300 + 80 * step + round_number % 7).wait(100)
        trims(1, 20, 700 * MIB, timeline).line(f"round={round_number}")
    assert not found(timeline.call("unpin", 4, addr="0x1000"), launcher_cpu_ns=20 * MS)
    assert facts("made.jsonl")["notes"] == []
