"""--phase-end, phases that never end, and names with counters."""
import json
from pathlib import Path

from support import MIB, MS, facts, record, report
from support.synthetic import Timeline


def phases(path, *arguments, keys=("count", "wall_ns")):
    return {phase["name"]: tuple(phase.get(key) for key in keys)
            for phase in facts(path, *arguments)["phases"]}


def notes(path, *arguments):
    return [note["code"] for note in facts(path, *arguments)["notes"]]


def harness():
    """Each result is printed when its benchmark has run."""
    made = Timeline().sample(1)
    for name, ms, mib in ("BenchmarkSmall", 100, 10), ("BenchmarkLarge", 300, 500):
        made.wait(ms - 20).sample(mib).call("trim", 10).wait(10).sample(2)
        made.line(f"{name} \t 5\t 10 ns/op")
    return made.wait(50).sample(2).end().save()


def test_a_line_names_the_phase_that_it_ends():
    keys = "wall_ns", "cpu_ns", "start_rss_bytes", "peak_rss_bytes", "end_rss_bytes"
    found = phases(harness(), "--phase-end", r"^(Benchmark\w+)", keys=keys)
    assert found["BenchmarkLarge"] == (300 * MS, 300 * MS, 2 * MIB, 500 * MIB, 2 * MIB)
    assert found["BenchmarkSmall"] == (100 * MS, 100 * MS, MIB, 10 * MIB, 2 * MIB)
    both = facts("made.jsonl", "--phase-end", "^Benchmark")["phases"]
    assert [(each["count"], each["calls"]["trim"]["count"]) for each in both] == [(2, 2)]
    assert "no line matched --phase-end" in report("made.jsonl", "--phase-end", "nothing")


def test_the_trace_has_those_phases():
    report(harness(), "--phase-end", r"^Benchmark(\w+)", "--export-trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())
    assert [(event["name"], event["ts"], event["dur"]) for event in events
            if event["ph"] == "X" and "trim" not in event["name"]] == [
        ("Small", 0, 100_000), ("Large", 100_000, 300_000)]


def test_phase_on_results_points_to_phase_end():
    assert notes(harness(), "--phase", "^Benchmark") == ["phase_after_result"]
    assert not notes("made.jsonl", "--phase-end", "^Benchmark")


def test_both_kinds_of_line():
    made = Timeline()
    for text in "start a", "done a", "done b", "start c", "done step", "start d":
        made.wait(10).line(text)
    found = phases(made.wait(5).end().save(), "--phase", "start (.*)", "--phase-end", "done (.*)")
    assert found == {"a": (1, 10 * MS), "b": (1, 10 * MS), "c": (1, 20 * MS),
                     "step": (1, 10 * MS), "d": (1, 5 * MS)}


def test_pieces_of_a_line_end_a_phase_once():
    made = Timeline().wait(10).line("done a", partial=True).add("line", text="x", source="log")
    path = made.wait(10).line("done a").end().save()
    assert phases(path, "--phase-end", "done (a)") == {"a": (1, 10 * MS)}


def test_the_recorded_expression_applies():
    assert list(phases(record("--phase-end", "done (.*)", "echo", "done it").path)) == ["it"]


def test_a_phase_that_never_ended_says_so():
    made = Timeline().line("== last").mark("lost", "begin").mark("whole", "begin").wait(5)
    made.mark("whole", "end").mark("twice", "begin").mark("twice", "begin").mark("twice", "end")
    path = made.wait(5).end().save()
    assert phases(path, "--phase", "== (.*)", keys=["unended"]) == {
        "last": (None,), "lost": (1,), "whole": (None,), "twice": (1,)}
    rows = [row for row in report(path).splitlines() if row.endswith("never ended")]
    assert [row.split()[0] for row in rows] == ["lost", "twice"] and "1 never" in rows[1]


def ranges(names):
    made = Timeline()
    for name in names:
        made.mark(name, "begin").wait(1).mark(name, "end")
    return made.end().save()


def test_the_counters_of_pytorch_are_no_part_of_a_name():
    forms = ["aten::add, seq = {0}, op_id = {0}", "aten::empty, op_id = {0}", "layer = 3",
             "aten::mm, seq = {0}, op_id = {0}, sizes = [[4, 4]], input_op_ids = [({0},0)]"]
    path = ranges(form.format(i) for i in range(4000) for form in forms)
    assert phases(path) == dict.fromkeys(
        ["aten::add", "aten::empty", "layer = 3", "aten::mm, sizes = [[4, 4]]"], (4000, 4000 * MS))


def test_other_numbered_names_leave_room_for_the_rest():
    path = ranges([*(f"step {i}" for i in range(12_000)), "step 7", "save"])
    found = phases(path)
    assert (found["step 7"][0], found["save"][0], len(found)) == (2, 1, 10_002)
    assert found["step # (the rest)"] == (2000, 2000 * MS) and not notes(path)
