"""--compare, on made-up timelines."""
import json
import os

from support import BENCHLINE, GIB, MIB, MS, one_complaint, run
from support.synthetic import Timeline


def job(path, pin_ms=300, trim_ms=100, work_ms=9600, mib=1000, line="", **run_fields):
    timeline = Timeline(**run_fields).sample(mib).line(line).mark("setup", "begin")
    timeline.call("pin", pin_ms, bytes=GIB, addr="0x10").mark("setup", "end")
    return timeline.call("trim", trim_ms, bytes=GIB).wait(work_ms).end().save(path)


def folder(name, *work_ms):
    for i, ms in enumerate(work_ms):
        job(f"{name}/{i}.jsonl", work_ms=ms)
    return name


def compare(*arguments, status=0):
    done = run(BENCHLINE, "--compare", *arguments)
    assert (done.returncode, done.stderr) == (status, b""), done
    return done.stdout.decode()


def figures(*arguments):
    return json.loads(compare(*arguments, "--export-json", "-"))["comparison"]


def test_shares_of_the_change():
    sides = job("a"), job("b", pin_ms=5700, trim_ms=200, work_ms=10_100)
    text = compare(*sides)
    assert "from 10.0 s to 16.0 s (+6.00 s)" in text
    assert "account for +5.50 s of that; +500 ms lies outside" in text
    assert "The main cause is pinning: +5.40 s, 90% of the change" in text
    assert "cannot tell a change from noise" in text
    result = figures(*sides)
    assert (result["explained_ns"], result["unexplained_ns"]) == (5500 * MS, 500 * MS)
    assert result["causes_ns"] == {"pinning": 5400 * MS, "trimming": 100 * MS, "gpu_init": 0}
    assert "within_noise" not in result["wall"]
    assert "The main cause is pinning: -5.40 s, 90%" in compare(*reversed(sides))


def test_no_cause_is_named_for_a_change_elsewhere():
    assert "cause" not in compare(job("a"), job("b", pin_ms=350, work_ms=20_000))
    assert "cause" not in compare("a", "a")


def test_largest_change_first():
    rows = figures(job("a", line="x=100 y=1 old=1"),
                   job("b", pin_ms=400, trim_ms=900, mib=1001, line="x=150 y=3"))["rows"]
    assert [(row["kind"], row["name"], row.get("change")) for row in rows] == [
        ("call", "trim", 800 * MS), ("call", "pin", 100 * MS), ("phase", "setup", 100 * MS),
        ("phase_peak", "setup", MIB), ("metric", "y", 2), ("metric", "x", 50),
        ("metric", "old", None)]


def test_a_metric_that_changed_its_unit_shows_no_change():
    rows = figures(job("a", line="t=900ms u=1s"), job("b", line="t=1.2s u=2s"))["rows"]
    assert {row["name"]: row.get("change") for row in rows if row["kind"] == "metric"} == {
        "t": None, "u": 1}
    assert "units differ" in compare("a", "b")


def test_folders_give_median_and_spread():
    sides = folder("a", 600, 1600, 700), folder("b", 3600, 3800, 3700, 3900)
    open("a/notes.txt", "w").close()
    wall = figures(*sides)["wall"]
    assert wall["before"] == {"runs": 3, "median": 1100 * MS, "spread": 500 * MS}
    assert wall["after"] == {"runs": 4, "median": 4150 * MS, "spread": 150 * MS}
    assert wall["within_noise"] is False
    assert "Medians of 3 and 4 runs" in compare(*sides)


def test_a_change_within_noise():
    sides = folder("a", 1000, 1200, 1400), folder("b", 1100, 1300, 1500)
    assert figures(*sides)["wall"]["within_noise"] is True
    assert "(+100 ms), which is within noise" in compare(*sides)
    assert "cannot tell" in compare("a", "b/0.jsonl")


def test_fail_over():
    job("a"), job("slower", work_ms=10_600), job("larger", mib=1200)
    compare("a", "slower", "--fail-over", "10")
    compare("slower", "a", "--fail-over", "0")
    assert "wall time grew by 10.0%" in compare("a", "slower", "--fail-over", "9.9%", status=1)
    assert "peak RSS grew by 20.0%" in compare("--fail-over", "10", "a", "larger", status=1)
    assert compare("a", "larger", "-q", "--fail-over=10", status=1) == ""


def test_fail_over_does_not_pass_runs_that_were_quick_because_they_failed():
    crashed = Timeline().wait(5).end(code=3).save("crashed.jsonl")
    cut = Timeline().wait(5).line("cut").save("cut.jsonl")
    for after in (crashed, cut):
        assert "cannot pass" in compare(job("a"), after, "--fail-over", "5", status=1)
        compare("a", after)
    compare(crashed, crashed, "--fail-over", "5")  # a job that always exits so


def test_values_left_out_of_a_metric_are_pointed_out():
    before = Timeline().line("loss=1 n=1,5").end().save("a")
    text = compare(before, Timeline().line("loss=0.4").line("loss=nan").end().save("b"))
    assert "after: in 1 of 1 runs, metrics were NaN or infinite" in text
    assert "before: in 1 of 1 runs, some values could not be read" in text
    assert text.count(" of 1 runs") == 2


def test_unseen_calls_are_not_taken_for_none():
    blind = Timeline("none").wait(1000).end().save()
    text = compare(blind, job("b"))
    assert "not seen" in text and "unknown" in text and "cause" not in text
    assert "explained_ns" not in figures(blind, "b")


def test_failed_runs_and_new_findings_are_pointed_out():
    text = compare(job("a"), Timeline().call("pin", 1, result=2).end(code=1).save())
    assert "after: 1 of 1 runs failed" in text and "new: 1 of 1 pin calls failed" in text


def test_a_new_finding_in_any_repeat_is_shown_once():
    folder("a", 100, 100), folder("b", 100)
    for name in ("b/1.jsonl", "b/2.jsonl"):
        Timeline().call("pin", 1, result=2).end().save(name)
    assert compare("a", "b").count("new: 1 of 1 pin calls failed") == 1


def test_unreadable_sides():
    os.mkdir("empty")
    one_complaint(run(BENCHLINE, "--compare", job("a"), "empty"), 2, "empty", "no .jsonl")
    one_complaint(run(BENCHLINE, "--compare", "missing", "a"), 2, "missing", "No such file")
