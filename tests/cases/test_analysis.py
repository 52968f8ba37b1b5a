"""Phases and the accounts of calls, on made-up timelines."""
import re

from support import GIB, MIB, MS, SECOND, facts, report
from support.synthetic import Timeline


def phases(timeline, *arguments):
    return {phase["name"]: phase for phase in facts(timeline.save(), *arguments)["phases"]}


def notes(result):
    return {note["code"]: note["text"] for note in result["notes"]}


def span(timeline, op, start_ms, end_ms, **fields):
    """A call of another thread, recorded now or at its end, whichever is later."""
    timeline.t_ns = max(timeline.t_ns, end_ms * MS)
    return timeline.add("call", op=op, name="f", pid=100, tid=200 + start_ms, result=0,
                        start_ns=start_ms * MS, dur_ns=(end_ms - start_ms) * MS, **fields)


def two_phases(**run):
    timeline = Timeline(**run).sample(10).line("== load").wait(1000).sample(500)
    timeline.line("\x1b[1m== solve\x1b[0m\r").wait(500).sample(900, cpu_ns=3 * SECOND)
    timeline.call("trim", 500, bytes=800 * MIB).sample(100, cpu_ns=5 * SECOND)
    return timeline.line("== load").wait(250).sample(50, cpu_ns=5 * SECOND).end(cpu_ns=5 * SECOND)


def test_lines_start_phases():
    result = phases(two_phases(), "--phase", "^== (.*)$")
    keys = "count wall_ns cpu_ns start_rss_bytes peak_rss_bytes end_rss_bytes".split()
    assert {name: [phase[key] for key in keys] for name, phase in result.items()} == {
        "load": [2, 1250 * MS, SECOND, 10 * MIB, 500 * MIB, 50 * MIB],
        "solve": [1, SECOND, 4 * SECOND, 500 * MIB, 900 * MIB, 100 * MIB]}
    assert result["load"]["calls"] == {}
    assert result["solve"]["calls"] == {
        "trim": {"count": 1, "failed": 0, "total_ns": 500 * MS, "max_ns": 500 * MS,
                 "bytes": 800 * MIB}}


def test_the_pieces_of_a_progress_bar_are_not_repeats():
    timeline = Timeline()
    for name in ("train", "train", "test"):
        timeline.line(f"\r{name} 10%", "stderr", partial=True).wait(100).line("a log line")
        timeline.line(f"\r{name} 50%", "stderr", partial=True).wait(100)
        timeline.line(f"\r{name} 100%", "stderr")
    result = phases(timeline.end(), "--phase", "train|test")
    assert {name: (phase["count"], phase["wall_ns"]) for name, phase in result.items()} == {
        "train": (2, 400 * MS), "test": (1, 200 * MS)}


def test_recorded_expressions_apply_unless_others_are_given():
    timeline = two_phases(options={"phase": ["lo.d"]})
    assert list(phases(timeline)) == ["load"]
    assert list(phases(timeline, "--phase", "nothing", "--phase", "s[a-z]+")) == ["solve"]
    assert "no line matched" in report("made.jsonl", "--phase", "nothing")
    assert "bad_phase" in notes(facts(two_phases(options={"phase": ["("]}).save()))


def test_perl_classes_in_expressions():
    timeline = Timeline().line("step 12 a_1 x").end()
    for expression, name in [(r"step (\d+)", "12"), (r"[\d]+", "12"), (r"a[\w]+", "a_1"),
                             (r"[[:alpha:]]_\d", "a_1"), (r"^[^\s]+", "step")]:
        assert list(phases(timeline, "--phase", expression)) == [name], expression


def test_marks_nest_and_overlap():
    timeline = Timeline().sample(1).mark("outer", "begin").mark("stray", "end").mark("p", "point")
    timeline.wait(100).mark("work", "begin").wait(100).mark("work", "begin", tid=101)
    timeline.wait(100).mark("work", "end").wait(100).mark("work", "end", tid=101).wait(600).end()
    assert {name: (phase["count"], phase["wall_ns"], phase["cpu_ns"])
            for name, phase in phases(timeline).items()} == {
        "outer": (1, SECOND, SECOND), "work": (2, 300 * MS, 300 * MS)}


def test_a_spike_between_samples_belongs_to_the_phase_around_it():
    timeline = Timeline().mark("a", "begin").sample(10, hwm_bytes=10 * MIB).wait(5)
    timeline.mark("b", "begin").wait(5).sample(10, hwm_bytes=GIB).end()
    assert [phase["peak_rss_bytes"] for phase in phases(timeline).values()] == [GIB, 10 * MIB]
    assert "peak 1.0 GiB between samples, before 10.0 ms" in report("made.jsonl")


def test_what_was_not_measured_is_left_out():
    timeline = Timeline().mark("a", "begin").call("trim", 5)
    result = facts(timeline.save())
    assert not {"cpu_ns", "peak_rss_bytes"} & {*result, *result["phases"][0]}
    assert "bytes" not in result["calls"]["trim"]


def test_the_limit_on_phase_names():
    timeline = Timeline()
    for i in range(11_002):
        timeline.line("step " + "".join("abcdefghij"[int(digit)] for digit in str(i))).wait(1)
    result = facts(timeline.end().save(), "--phase", "step.*")
    assert len(result["phases"]) == 11_000 and result["phases"][-1]["wall_ns"] == MS
    assert "2 starts" in notes(result)["phases_limit"]
    assert report("made.jsonl", "--phase", "step.*").count("\n") < 24


def test_pinned_bytes_are_followed_by_address_and_process():
    timeline = Timeline().call("pin", 100, bytes=GIB, addr="0x10").sample(5000)
    timeline.call("pin", 100, bytes=2 * GIB, addr="0x10", pid=101)
    timeline.call("pin", 100, bytes=8 * GIB, addr="0x20", result=2)
    timeline.add("process", event="renamed", pid=100).call("unpin", 50, addr="0x10")
    timeline.call("unpin", 25, addr="0x10").call("pin_alloc", 25, bytes=MIB, addr="0x30")
    result = facts(timeline.wait(600).end().save())
    assert result["pinned"] == {"peak_bytes": 3 * GIB, "peak_t_ns": 200 * MS, "wall_ns": 400 * MS,
                                "at_memory_peak_bytes": GIB, "at_exit_bytes": 2 * GIB + MIB}
    assert result["calls"]["pin"] == {"count": 3, "failed": 1, "total_ns": 300 * MS,
                                      "max_ns": 100 * MS, "bytes": 3 * GIB, "wall_ns": 300 * MS}
    assert result["calls"]["unpin"]["bytes"] == GIB
    assert re.search(r"pin .* 30% +3.0 GiB at 15.0 GiB/s  1 failed", report("made.jsonl"))


def test_overlapping_threads_count_once():
    timeline = Timeline()
    for start, end in [(100, 200), (300, 400), (0, 500), (450, 600), (800, 900), (650, 700)]:
        span(timeline, "trim", start, end)
    trim = facts(timeline.wait(100).end().save())["calls"]["trim"]
    assert (trim["total_ns"], trim["wall_ns"]) == (SECOND, 750 * MS)
    assert " 75%" in report("made.jsonl")


def test_trims_release_what_rss_lost():
    timeline = Timeline().call("trim", 1, rss_before_bytes=GIB, rss_after_bytes=GIB - 5 * MIB)
    timeline.call("trim", 1, rss_before_bytes=GIB, rss_after_bytes=2 * GIB).call("trim", 1)
    trim = facts(timeline.end().save())["calls"]["trim"]
    assert (trim["bytes"], trim["bytes_measured_on"]) == (5 * MIB, 2)
    assert "reclaiming" not in report("made.jsonl")
    assert "reclaiming" in report(timeline.sample(1, swap_bytes=GIB).save())


def test_a_call_that_never_returns():
    timeline = Timeline().add("enter", op="trim", name="malloc_trim", pid=100, tid=100)
    timeline.call("trim", 7).add("enter", op="pin", name="cudaHostRegister", pid=100, tid=100)
    assert [call["op"] for call in facts(timeline.save())["unfinished_calls"]] == ["pin"]
    assert "began at 7.00 ms and never returned" in report("made.jsonl")
    listing = report("made.jsonl", "--timeline")
    assert "cudaHostRegister began" in listing and "malloc_trim began" not in listing


def test_recorded_text_cannot_steer_the_terminal():
    bad = "A\x1b]0;x\x07\x9b\x7f\r\n\u202eZ"
    timeline = Timeline(argv=[bad], host=bad, output=bad).mark(bad, "begin").line(bad)
    timeline.add("process", event="start", pid=7, name=bad, coverage="none", peak_rss_bytes=1)
    timeline.line("k\x9b=1 j=1,5\x07").line(bad, rescued=True).call("pin", 1, name=bad)
    timeline.add("enter", op="trim", name=bad, pid=1, tid=1).add("note", code=bad, text=bad)
    path = timeline.add("state", verdict="blocked", text=bad).wait(9000).end(
        signal=9, signal_name=bad).save()
    for text in (report(path), report(path, "--timeline"), report(path, path)):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text), text
        assert "A\\" in text and "\n\\u202e" not in text


def test_the_sparkline_spans_the_whole_run():
    made = Timeline()
    for _ in range(4):
        made.sample(100).wait(125)
    assert "   " + "█" * 8 + "▁" * 8 + "\n" in report(made.sample(1).wait(523).end().save())


def test_an_op_from_a_later_version_is_counted():
    made = Timeline().mark("p", "begin").call("new\x1bop", 30, name="f", result=7, bytes=MIB)
    path = made.add("enter", op="newer", name="g", pid=100, tid=100).wait(10).end().save()
    found = facts(path)
    wanted = {"count": 1, "failed": 0, "total_ns": 30 * MS, "bytes": MIB, "wall_ns": 30 * MS}
    assert wanted.items() <= found["calls"]["new\\x1bop"].items()
    assert list(found["phases"][0]["calls"]) == ["new\\x1bop"]
    assert found["unfinished_calls"][0]["op"] == "newer"
    assert "new\\x1bop (f)" in report(path) and "failed" not in report(path, "--timeline")
