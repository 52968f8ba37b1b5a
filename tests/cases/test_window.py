"""Daemons: --from and --to, a file that is still being written, and --for."""
import csv
import json
import subprocess
from pathlib import Path

from support import (BENCHLINE, GIB, MIB, MS, ROOT, SECOND, cases, facts, findings, one_complaint,
                     record, report, run, start, state_of, wait_for, wait_for_timeline)
from support.synthetic import Timeline

WINDOW = "--from", "1s", "--to", "2s"


def within(made):
    return facts(made.save(), *WINDOW)


def three_seconds(**exit_fields):
    """Memory, a trim and a line in each second. The second one is the smallest."""
    made = Timeline()
    for number, mib in enumerate([900, 20, 700]):
        made.sample(10, faults=100 * number).wait(250).sample(mib).line(f"n={mib}").wait(240)
        made.call("trim", 10, bytes=mib * MIB).sample(10).wait(500)
    return made.end(peak_rss_bytes=900 * MIB, faults=300, **exit_fields)


def test_every_figure_is_of_the_window():
    found = within(three_seconds())
    assert found["window"] == {"from_ns": SECOND, "to_ns": 2 * SECOND}
    assert [found[key] for key in ("wall_ns", "cpu_ns", "peak_rss_bytes", "faults")] == [
        SECOND, SECOND, 20 * MIB, 100]
    assert found["memory"]["sampled_peak_t_ns"] == 250 * MS
    assert (found["calls"]["trim"]["bytes"], found["metrics"]["n"]["sum"]) == (20 * MIB, 20)
    assert found["start_unix_us"] == facts("made.jsonl")["start_unix_us"] + 1_000_000
    assert "./job from 1.00 s to 2.00 s (it ran on)" in report("made.jsonl", *WINDOW)
    assert "from 2.00 s to 3.00 s (it exited 0)" in report("made.jsonl", "--from", "2s")
    assert facts("made.jsonl", "--from", "2s")["peak_rss_bytes"] == 700 * MIB


@cases("made", "format-1", "paging")
def test_a_window_around_everything_changes_nothing(name):
    path = three_seconds().save() if name == "made" else ROOT / f"tests/data/{name}.jsonl"
    assert facts(path, "--from", "0", "--to", "1h") == facts(path)


def test_a_program_that_is_found_uncovered_after_the_window_counts_if_it_ran_within():
    for pid, coverage in (101, "partial"), (102, "full"):
        made = Timeline().wait(1990).sample(2, procs=2, rss_by_pid={100: MIB, 101: MIB})
        made.wait(50).add("process", event="start", pid=pid, coverage="none", reason="static")
        assert within(made.wait(1000).end())["coverage"] == coverage


def test_every_export_is_of_the_window():
    kinds = "csv", "trace", "html", "svg"
    listing = report(three_seconds().save(), *WINDOW, "--timeline",
                     *(f"--export-{kind}={kind}" for kind in kinds))
    for text in listing, Path("trace").read_text(), Path("html").read_text():
        assert "n=20" in text and "n=900" not in text and "n=700" not in text
        assert "from 1.00 s to 2.00 s" in text and "watched" not in text
    assert "peak 20.0 MiB" in Path("svg").read_text().replace("Peak RSS", "peak")
    with open("csv") as file:
        assert {int(row["rss_kb"]) for row in csv.DictReader(file)} == {10 << 10, 20 << 10}


def test_both_sides_of_a_comparison_are_cut():
    done = run(BENCHLINE, "--compare", three_seconds().save("a"), three_seconds().save("b"),
               *WINDOW, "--export-json", "-", check=True)
    assert [each["peak_rss_bytes"] for each in json.loads(done.stdout)["runs"]] == [20 * MIB] * 2


def test_views_of_several_runs_name_the_window():
    unfinished = three_seconds()
    unfinished.records[-1]["type"] = "output"
    paths = three_seconds(code=3).save("runs/a.jsonl"), unfinished.save("runs/b.jsonl")
    for arguments in ["--compare", *paths, "--fail-over", "1"], ["--report", *paths], [
            "--report", "runs"]:
        text = run(BENCHLINE, *arguments, *WINDOW, check=True).stdout.decode()
        assert "from 1.00 s to 2.00 s is counted. 1 of " in text and "incomplete" not in text


def test_a_window_that_is_empty_is_refused():
    path = three_seconds().save()
    one_complaint(run(BENCHLINE, "--report", path, "--from", "4s"), 2, "past the end", "3.00 s")
    assert run(BENCHLINE, "--report", path, "--from", "2s", "--to", "1s").returncode == 125


def test_a_start_of_zero_is_taken_and_what_only_begins_so_is_refused():
    path = three_seconds().save()
    for value, status in {"0": 0, "0.0": 0, "0ms": 0, "0.5": 0, "0:30": 125, "0,5": 125}.items():
        assert run(BENCHLINE, "--report", path, "--from", value).returncode == status, value


def test_a_failure_after_the_window_is_mentioned():
    found = within(three_seconds(code=3))
    assert "code" not in found["exit"] and "failed after it" in found["notes"][0]["text"]


def test_totals_between_two_samples_are_interpolated():
    found = within(Timeline().sample(5).wait(4000).sample(9, cpu_ns=2 * SECOND).end())
    assert (found["cpu_ns"], found["peak_rss_bytes"]) == (500 * MS, 5 * MIB)


def test_a_high_water_mark_counts_only_if_it_rose_within():
    for later, peak in (GIB, 5 * MIB), (2 * GIB, 2 * GIB):
        made = Timeline().sample(5, hwm_bytes=GIB).wait(1100).sample(5, hwm_bytes=GIB)
        made.wait(100).sample(5, hwm_bytes=later).wait(1000).sample(5, hwm_bytes=3 * GIB)
        assert within(made.end())["peak_rss_bytes"] == peak


def test_pins_are_carried_in():
    made = Timeline(counts_copies=True).call("pin", 100, bytes=GIB, addr="0x1000")
    made.call("pin", 100, bytes=2 * GIB, addr="0x2000").call("pin", 100, bytes=MIB, addr="0x3000")
    made.call("pin", 0, bytes=MIB, addr="0x4000").call("pin", 0, bytes=MIB, addr="0x5", result=2)
    made.call("unpin", 0, addr="0x3000").add("range", pid=100, addr="0x4000", released=True)
    made.wait(1200).call("unpin", 300, addr="0x1000", copied_bytes=0).wait(1000)
    found = within(made.call("unpin", 1, addr="0x2000").end())
    assert (found["pinned"]["peak_bytes"], found["pinned"]["at_exit_bytes"]) == (3 * GIB, 2 * GIB)
    assert (found["calls"]["pin"]["count"], found["calls"]["unpin"]["bytes"]) == (0, GIB)
    assert not found["findings"]


def test_a_pin_whose_copies_come_later_is_not_called_unused():
    made = Timeline(counts_copies=True).wait(1100).call("pin", 700, bytes=GIB, addr="0x1000")
    path = made.wait(1000).call("unpin", 1, addr="0x1000", copied_bytes=0).end().save()
    assert "pin_unused" in findings(path) and not findings(path, *WINDOW)


def test_phases_are_carried_in():
    made = Timeline().sample(7).mark("over", "begin").mark("open", "begin").line("== old")
    made.wait(500).mark("over", "end").add("line", text="== logged", source="app.log").wait(750)
    made.line("== new").wait(1000).mark("open", "end").line("== late").end().save()
    found = facts("made.jsonl", *WINDOW, "--phase", "== (.*)")["phases"]
    assert {each["name"]: (each["wall_ns"], each["start_rss_bytes"]) for each in found} == {
        "open": (SECOND, 7 * MIB), "logged": (250 * MS, 7 * MIB), "new": (750 * MS, 7 * MIB)}
    assert "still open" in report("made.jsonl", *WINDOW)


def test_a_line_after_the_window_names_its_last_part():
    made = Timeline()
    for name in "abcd":
        made.wait(700).line(f"done {name}")
    found = facts(made.end().save(), *WINDOW, "--phase-end", "done (.*)")["phases"]
    assert {each["name"]: each["wall_ns"] for each in found} == {"b": 400 * MS, "c": 600 * MS}


def test_calls_across_an_edge_are_clipped():
    made = Timeline().wait(900).add("enter", op="trim", pid=100, tid=100)
    made.call("trim", 300, bytes=GIB).wait(750).call("trim", 500).call("trim", 100)
    found = within(made.end())
    assert (found["calls"]["trim"]["count"], found["calls"]["trim"]["total_ns"]) == (2, 250 * MS)
    assert not found["calls"]["trim"].get("bytes") and not found.get("unfinished_calls")


def test_a_call_that_hangs_is_carried_in():
    found = within(Timeline().add("enter", op="pin", name="f", pid=100, tid=100).wait(3000).end())
    assert [call["name"] for call in found["unfinished_calls"]] == ["f"]


def test_counted_calls_are_shared_out():
    made = Timeline(counts_copies=True)
    for _ in range(4):
        start_ns = made.t_ns
        made.wait(800).add("counts", op="copy_pinned", count=80, bytes=800, total_ns=8 * MS,
                           wall_ns=8 * MS, max_ns=MS, start_ns=start_ns, end_ns=made.t_ns)
    copies = within(made.end())["calls"]["copy_pinned"]
    assert [copies[key] for key in ("count", "bytes", "total_ns")] == [100, 1000, 10 * MS]


def test_timed_functions():
    made = Timeline(options={"time": ["f"]}).add("function", name="f", symbol="f", module="/job")
    for ms in 100, 1400, 200, 600, 50:
        made.add("counts", op="function", name="f", count=1, start_ns=made.t_ns, end_ns=made.t_ns)
        made.call("function", ms, name="f")
    found = within(made.end())
    assert {"count": 3, "total_ns": SECOND, "max_ns": 500 * MS, "symbols": ["f"]}.items() <= found[
        "functions"]["f"].items()
    assert not found["findings"]


def test_frames_from_outside_name_the_sites():
    made = Timeline().add("frame", id=1, module="/job", offset="0x10").wait(1500)
    made.call("trim", 10, stack=1).wait(1000)
    made.add("frame", id=1, function="tidy", file="job.c", line=4, module="/job", offset="0x10")
    assert [(site["function"], site["line"]) for site in within(made.end())["sites"]] == [
        ("tidy", 4)]


def test_the_heap_is_carried_in():
    made = Timeline(options={"heap": True})
    for mib in 900, 30, 20, 800:
        made.add("heap", pid=100, in_use_bytes=mib * MIB, held_bytes=mib).wait(700)
    assert within(made.end())["heap"] == {
        "peak_in_use_bytes": 30 * MIB, "last_in_use_bytes": 20 * MIB, "last_held_bytes": 20}


def test_only_the_processes_of_the_window():
    made = Timeline().add("process", event="start", pid=7, name="early", coverage="none")
    made.add("process", event="exit", pid=7, name="early", peak_rss_bytes=GIB)
    for _ in range(3):
        made.wait(1000).add("usage", pid=100, rss_bytes=MIB, cpu_ns=made.t_ns // 2)
    made.add("process", event="exit", pid=100, name="job", peak_rss_bytes=GIB, cpu_ns=2 * SECOND)
    found = within(made.end())
    assert (found["processes"], found["coverage"]) == (1, "full")
    assert [(each["peak_rss_bytes"], each["cpu_ns"]) for each in found["largest_processes"]] == [
        (MIB, 500 * MS)]


def test_those_who_hold_the_memory_are_carried_in():
    made = Timeline().add("process", event="start", pid=7, name="python3", coverage="preload")
    made.add("usage", pid=7, rss_bytes=GIB, label="python3 serve.py")
    made.add("usage", pid=7, rss_bytes=6 * MIB)
    made.sample(10, procs=2, rss_by_pid={"7": 6 * MIB, "100": 4 * MIB}).wait(1500)
    found = within(made.sample(3, procs=2, rss_by_pid={"100": 2 * MIB, "7": MIB}).wait(900).end())
    assert [(each["label"], each["rss_bytes"]) for each in found["processes_at_peak"]] == [
        ("python3 serve.py", 6 * MIB), ("job", 4 * MIB)]
    assert found["largest_processes"][0]["peak_rss_bytes"] == 6 * MIB


def test_a_stall_is_carried_in_and_a_later_timeout_is_not():
    made = Timeline().add("state", verdict="blocked", since_ns=0, text="So.", waiting_on=["A lock"])
    made.wait(1000).add("note", code="other", text="x" * 500).wait(19_000)
    path = made.add("note", code="timeout", text="Late.").end(timed_out=True).save()
    found = facts(path, "--from", "5s", "--to", "9s")
    assert "blocked for 4.00 s" in found["findings"][0]["text"]
    assert [note["code"] for note in found["notes"]] == ["other", "window"]
    assert "A lock" in json.dumps(found["findings"])


def test_a_file_that_is_being_written_is_still_running():
    job = start("sh", "-c", "echo ready; cat")
    wait_for_timeline(lambda timeline: timeline.lines)
    assert " is still running after " in report("t.jsonl") and facts("t.jsonl")["running"]
    Path("copy.jsonl").write_bytes(Path("t.jsonl").read_bytes())
    assert "incomplete timeline" in report("copy.jsonl") and "running" not in facts("copy.jsonl")
    table = report("t.jsonl", "copy.jsonl")
    assert "is still running" in table and "incomplete" in table
    job.communicate()
    assert "exited 0" in report("t.jsonl") and "running" not in facts("t.jsonl")


def test_for_stops_watching_and_leaves_the_process_alone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
        wait_for(lambda: state_of(daemon.pid) == "S")
        result = record("-p", daemon.pid, "--for", "300ms")
        assert result.exit["t_ns"] >= 300 * MS and result.of("sample")
        assert daemon.communicate(b"alive")[0] == b"alive" and daemon.returncode == 0
    assert run(BENCHLINE, "--for", "1s", "true").returncode == 125
