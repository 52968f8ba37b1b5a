"""--compare, on made-up timelines."""
import json
import os
import re
from html import unescape
from pathlib import Path

from support import BENCHLINE, GIB, MIB, MS, near, need, one_complaint, report, run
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


def labelled(text, label):
    """The lines at the top that stand under this label."""
    found = re.search(f"^{label:9}(.*\n(?: {{9}}\\S.*\n)*)", text, re.M)
    return [line.strip() for line in found[1].splitlines()] if found else []


def causes(*sides):
    return labelled(compare(*sides), "cause")


def test_shares_of_the_change():
    sides = job("a"), job("b", pin_ms=5700, trim_ms=200, work_ms=10_100)
    text = compare(*sides)
    assert text.splitlines()[:4] == [
        "benchline: 1.60× slower, same memory",
        "before   ./job   10.0 s",
        "after    ./job   16.0 s",
        "cause    pinning  +5.40 s, 90% of the change"]
    assert "cannot tell a change from noise" in text
    result = figures(*sides)
    assert (result["explained_ns"], result["unexplained_ns"]) == (5500 * MS, 500 * MS)
    assert {cause: ns for cause, ns in result["causes_ns"].items() if ns} == {
        "pinning": 5400 * MS, "trimming": 100 * MS}
    assert result["causes_ns"]["gpu_init"] == 0 and result["wall"]["ratio"] == 1.6
    assert not {"within_noise", "ratio_low", "ratio_high"} & set(result["wall"])
    assert "cause    pinning  -5.40 s, 90%" in compare(*reversed(sides))


def test_no_share_is_above_the_whole():
    assert causes(job("a"), job("b", pin_ms=5700, work_ms=9200)) == [
        "pinning  +5.40 s, all of the change"]


def script(path, name, work_ms, module=None):
    """A profile of a Python script whose functions may be in a module that it imports."""
    timeline = Timeline(options={"profile": True}).wait(1000 + work_ms)
    timeline.add("frame", id=1, function="<module>", file=f"/src/{name}", line=9)
    for id, function in (2, "steady"), (3, "work"):
        timeline.add("frame", id=id, caller=1, function=function, file=f"/src/{module or name}",
                     line=id)
    timeline.add("profile", start_ns=0, samples=1000 + work_ms,
                 stacks=[f"2 {1000 * MS}", f"3 {work_ms * MS}"])
    return timeline.end().save(path)


def test_a_renamed_main_script_matches_across_sides():
    def changes(*sides):
        return {row["name"]: row["change"] / MS for row in figures(*sides)["rows"]
                if row["kind"] == "profile"}

    sides = script("a", "old.py", 1000), script("b", "new.py", 3000)
    assert changes(*sides) == {"steady (__main__)": 0, "work (__main__)": 2000}
    assert causes(*sides) == ["work new.py:3  +2.00 s of CPU, 100% of the change"]
    page = compare(*sides, "--export-html", "-")
    assert "steady (__main__)" in page and "steady (old.py)" not in page
    for same in script("c", "old.py", 3000), script("d", "new.py", 3000, module="old.py"):
        assert changes("a", same) == {"steady (old.py)": 0, "work (old.py)": 2000}


def test_no_cause_is_named_for_a_change_elsewhere():
    assert "cause" not in compare(job("a"), job("b", pin_ms=350, work_ms=20_000))
    assert "cause" not in compare("a", "a")


def counted(path, op, ms, **run):
    timeline = Timeline(**run).call("pin", 100, bytes=GIB, addr="0x1").wait(ms)
    if op:
        timeline.add("counts", op=op, count=9, total_ns=ms * MS, max_ns=MS, start_ns=100 * MS,
                     wall_ns=ms * MS, bytes=15 * GIB)
    return timeline.end().save(path)


def test_copies_and_waits_for_the_gpu_are_causes():
    for op, cause in (("copy_pageable", "copies"), ("gpu_wait", "gpu_wait")):
        text = compare(counted("a", None, 0, counts_copies=True),
                       counted("b", op, 3000, counts_copies=True))
        assert f"cause    {cause}  +3.00 s, 100% of the change\n" in text
        assert re.search(f"call {op} +0 s +3.00 s", text)


def test_the_profile_does_not_blame_a_wait_for_the_gpu():
    def spun(path, op, ms):
        timeline = Timeline(counts_copies=True, options={"profile": True}).wait(ms)
        timeline.add("counts", op=op, count=1, total_ns=ms * MS, max_ns=MS, start_ns=0,
                     wall_ns=ms * MS)
        timeline.add("frame", id=1, function="spin", module="/job")
        timeline.add("profile", start_ns=0, samples=ms // 10, stacks=[f"1 {ms * MS}"])
        return timeline.end().save(path)

    for op, lines in ("copy_pageable", 2), ("gpu_wait", 1):
        assert len(causes(spun("a", op, 1000), spun("b", op, 3000))) == lines


def test_copies_that_one_side_could_not_see_explain_nothing():
    sides = counted("old", None, 2000), counted("new", "copy_pageable", 3000, counts_copies=True)
    text = compare(*sides)
    assert re.search("call copy_pageable +not seen +3.00 s\n", text)
    assert labelled(text, "cause") == [
        "the part of copies and GPU waits is unknown: only one side saw them"]
    result = figures(*sides)
    assert result["explained_ns"] == 0 and "copies" not in result["causes_ns"]


def timed(path, other_ms=0, absent=(), **calls):
    """`prove` holds the calls of the other functions, which are given as lists of their ms."""
    names = ["prove", *calls, *absent]
    timeline = Timeline(options={"time": names})
    for name in ["prove", *calls]:
        timeline.add("function", name=name, symbol=name, module="/job")

    def count(name, start_ns, times):
        spent = timeline.t_ns - start_ns
        timeline.add("counts", op="function", name=name, count=times, total_ns=spent,
                     max_ns=spent, start_ns=start_ns, wall_ns=spent)

    for name, times in calls.items():
        start_ns = timeline.t_ns
        timeline.wait(sum(times))
        count(name, start_ns, len(times))
    timeline.wait(100)
    count("prove", 0, 1)
    return timeline.wait(other_ms).end().save(path)


def test_the_innermost_function_that_accounts_for_a_change_is_named():
    sides = timed("a", ntt=[400], msm=[500], idle=[]), timed("b", ntt=[475] * 4, msm=[600], idle=[])
    assert causes(*sides) == [
        "function ntt  +1.50 s, 94% of the change; its calls went from 1 to 4"]
    assert causes("b", "a")[0].startswith("function ntt  -1.50 s, 94%")
    assert {row["name"]: row["change"] / MS for row in figures(*sides)["rows"]
            if row["kind"] == "function"} == {"prove": 1600, "ntt": 1500, "msm": 100, "idle": 0}
    assert re.search("function idle +0 s +0 s", compare(*sides)) and "call " not in compare(*sides)
    assert causes("a", timed("b", ntt=[900], msm=[1000])) == [
        "function prove  +1.00 s, 100% of the change"]


def test_functions_that_do_not_account_for_a_change():
    timed("a", 9000, ntt=[100], msm=[1])
    assert causes("a", timed("b", 12_000, ntt=[110], msm=[1])) == []
    assert causes("a", timed("b", 9000, ntt=[300], msm=[1])) == [
        "function ntt  +200 ms, from 100 ms to 300 ms"]
    text = compare("a", timed("b", ntt=[100], absent=["msm"]))
    assert re.search("function msm +1.00 ms +not seen\n", text) and "new: --time msm" in text
    assert compare("b", "b").count("\n! --time msm: it had matched nothing") == 1


def test_cpu_time_is_given_where_the_wall_time_is_too_noisy():
    for side, cpu_ms, waits in (("a", 500, (900, 1500, 4000)), ("b", 1000, (1100, 2000, 3000))):
        for i, ms in enumerate(waits):
            Timeline().line("threads=4").wait(ms).end(cpu_ns=(cpu_ms + i) * MS).save(
                f"{side}/{i}.jsonl")
    assert re.fullmatch(r"no clear change in time \(95%: 0.\d+ to [\d.]+\), 2.00× more CPU time",
                        headline("a", "b"))
    assert "threads" not in compare("a", "b") and "and 1 more" in compare("a", "b")


def test_largest_change_first():
    rows = figures(job("a", line="x=100 y=1 old=1"),
                   job("b", pin_ms=400, trim_ms=900, mib=1001, line="x=150 y=3"))["rows"]
    assert [(row["kind"], row["name"], row.get("change")) for row in rows] == [
        ("call", "trim", 800 * MS), ("call", "pin", 100 * MS), ("phase", "setup", 100 * MS),
        ("phase_peak", "setup", MIB), ("metric", "y", 2), ("metric", "x", 50),
        ("metric", "old", None)]


def test_a_metric_is_converted_to_the_unit_before_if_it_can_be():
    rows = figures(job("a", line="t=900ms u=1s v=1s"), job("b", line="t=1.25s u=2s v=3MB"))["rows"]
    assert {row["name"]: (row.get("change"), row["unit"]) for row in rows
            if row["kind"] == "metric"} == {"t": (350, "ms"), "u": (1, "s"), "v": (None, "s")}
    assert re.search("metric v +1 s +- +units differ", compare("a", "b"))
    assert "cannot be converted" in compare("a", "b", "--fail-over", "v=5", status=1)


def test_folders_give_median_and_spread():
    sides = folder("a", 600, 1600, 700), folder("b", 3600, 3800, 3700, 3900)
    open("a/notes.txt", "w").close()
    wall = figures(*sides)["wall"]
    assert wall["before"] == {"runs": 3, "median": 1100 * MS, "spread": 500 * MS}
    assert wall["after"] == {"runs": 4, "median": 4150 * MS, "spread": 150 * MS}
    assert wall["within_noise"] is False
    assert "Medians of 3 to 4 runs a side" in compare(*sides)


def test_a_change_within_noise():
    sides = folder("a", 1000, 1200, 1400), folder("b", 1100, 1300, 1500)
    assert figures(*sides)["wall"]["within_noise"] is True
    assert headline(*sides).startswith("no clear change in time")
    assert "cannot tell" in compare("a", "b/0.jsonl")


def test_a_ratio_has_its_interval_and_stands_up_to_an_outlier():
    sides = folder("a", 9000, 590, 600, 610, 605), folder("b", 790, 800, 810, 795, 805)
    wall = figures(*sides)["wall"]
    assert near(wall["ratio"], 1200 / 1005, 1e-9) and 1.1 < wall["ratio_low"] < wall["ratio"]
    assert wall["ratio"] < wall["ratio_high"] < 1.3
    assert re.search(r"1.19× slower \(95%: 1.1\d to 1.2\d\)", headline(*sides))
    assert re.search(r"1.19× faster \(95%: 1.1\d to 1.2\d\)", headline("b", "a"))


def headline(*sides):
    return compare(*sides).splitlines()[0].removeprefix("benchline: ")


def test_the_headline_gives_speed_then_memory_then_a_metric_that_changed_more():
    job("a", line="pid=10 load=10ms")
    assert headline("a", job("b", line="pid=99")) == "same time, same memory"
    assert headline("a", job("b", mib=2000, work_ms=4600)) == "2.00× faster, 2.00× more memory"
    assert headline("a", job("b", mib=500, line="load=30ms")) == (
        "same time, 2.00× less memory; load 3.00× higher")


def test_the_commands_show_where_they_differ():
    text = compare(job("a", argv=["./old", "1"]), job("b", argv=["./new", "a b"]))
    assert text.splitlines()[1:3] == ["before   ./old 1       10.0 s",
                                      "after    ./new 'a b'   10.0 s"]
    shared = ["./job"] + ["--some-long-option"] * 9
    text = compare(job("a", argv=shared + ["-j1"]), job("b", argv=shared + ["-j2"]))
    assert labelled(text, "after") == ["./job … -j2   10.0 s"]


def test_the_headline_gives_a_crash_and_not_its_speed():
    Timeline().wait(900).end().save("a")
    Timeline().wait(5).end(code=None, signal=11, signal_name="SIGSEGV").save("b")
    assert headline("a", "b") == "after, the command was killed by SIGSEGV"
    assert headline("b", "a") == "before, the command was killed by SIGSEGV"


def test_a_rate_that_falls_is_slower():
    sides = job("a", line="Requests/sec: 800"), job("b", line="Requests/sec: 200")
    assert headline(*sides) == "Requests/sec 4.00× slower, same memory"
    assert headline("a", job("b", line="Requests/sec: 800", work_ms=19_600)) == (
        "same results, 2.00× more wall time, same memory")


def test_rows_that_did_not_move_are_left_to_the_json():
    sides = job("a", line="x=1s y=1s"), job("b", trim_ms=150, work_ms=19_550, line="x=1s y=2s")
    names = re.findall(r"^(\w+ \w+)  ", compare(*sides), re.M)
    assert names == ["wall time", "CPU time", "peak RSS", "metric y"]
    assert {"trim", "pin", "x"} < {row["name"] for row in figures(*sides)["rows"]}


def test_a_mean_says_so_when_its_count_changed():
    Timeline().line("commit took 100ms").end().save("a")
    timeline = Timeline()
    for _ in range(8):
        timeline.line("commit took 100ms")
    text = compare("a", timeline.end().save("b"), "--fail-over", "commit=5")
    assert re.search("metric commit .* mean of 1, then of 8\n", text)
    assert labelled(text, "gate")[0] == "passed: commit (mean of 1, then of 8)"
    assert "mean" not in compare("b", "b", "--fail-over", "commit=5")


def test_shared_pages_count_once_in_the_headline():
    def forked(path, processes, unique_mib):
        timeline = Timeline().sample(500 * processes, procs=processes,
                                     unique_bytes=unique_mib * MIB)
        return timeline.wait(1000).end().save(path)

    sides = forked("a/0.jsonl", 2, 500), forked("b/0.jsonl", 8, 510), forked("c/0.jsonl", 2, 750)
    assert headline(*sides[:2]) == "same time, same memory"
    assert re.search("peak unique memory +500.0 MiB +510.0 MiB", compare(*sides[:2]))
    assert "failed: peak unique memory +50.0%" in compare("a", "c", "--fail-over", 5, status=1)
    assert re.search("side 2 +1.00 s +1.000 +510.0 MiB", report("a", "b", "c"))


def test_a_busy_machine_is_named_at_the_top():
    def ran(runnable, cpu_ms):
        machine = {"cpus": 4, "online_cpus": 4, "runnable": runnable}
        return Timeline(machine=machine).wait(200).end(cpu_ns=cpu_ms * MS).save("a")

    assert headline(ran(6, 100), "a") == "same time; measured on a busy machine"
    for runnable, cpu_ms in (3, 100), (6, 2), (6, 790):
        assert headline(ran(runnable, cpu_ms), "a") == "same time"
    timeline = Timeline(machine={"cpus": 4}).add("state", verdict="starved", since_ns=0, text="")
    assert "busy machine" in headline(timeline.wait(2000).end(cpu_ns=500 * MS).save("a"), "a")


def test_folders_are_sides_and_commands_are_never_pooled():
    for name, ms in ("a", 600), ("b", 1600), ("c", 100):
        for i in range(2):
            job(f"{name}/{i}.jsonl", work_ms=ms, argv=[f"./{name}"], line=f"tps = {ms}")
    lines = [" ".join(line.split()) for line in report("a", "b", "c").splitlines()]
    assert lines[0].startswith("benchline: of 3 sides, side 3 differs most from side 1: tps 6.00×")
    assert lines[1:8] == [
        "side 1 ./a", "side 2 ./b", "side 3 ./c", "wall time ratio peak RSS ratio tps ratio",
        "side 1 1.00 s 1000.0 MiB 600",
        "side 2 2.00 s 2.00 1000.0 MiB 1.000 1600 2.67",
        "side 3 500 ms 0.500 1000.0 MiB 1.000 100 0.167"]
    whole = json.loads(report("a", "b", "c", "--export-json", "-"))
    assert [each["wall"]["ratio"] for each in whole["comparisons"]] == [2, 0.5]
    assert whole["comparison"] == whole["comparisons"][1] and len(whole["runs"]) == 6
    assert "comparisons" not in json.loads(report("a", "b", "--export-json", "-"))
    job("a/2.jsonl", argv=["./other"])
    assert "! before: in 1 of 3 runs, the command or its settings are not" in compare("a", "b")


def test_the_machine_is_not_blamed_for_a_side_that_only_ran_longer():
    def starved(path, seconds, cores=0.5):
        timeline = Timeline().add("state", verdict="starved", since_ns=0, text="Others use it.")
        return timeline.wait(1000 * seconds).end(cpu_ns=int(cores * seconds * 1e9)).save(path)

    assert "starved" in report(starved("b", 8)) and "starved" not in compare(starved("a", 2), "b")
    assert "new: The job was starved" in compare(Timeline().wait(2000).end().save("a"), "b")
    assert "new: The job was starved" in compare(
        Timeline().wait(6000).end(cpu_ns=3000 * MS).save("a"), "b")


def test_a_folder_gets_medians_if_its_runs_are_alike():
    folder("a", 100, 200, 900)
    assert re.search(r"wall time +600 ms ± 400 ms +500 ms +1.30 s\n", report("a"))
    for i in range(2):
        Timeline().add("note", code="all", text="In all.").add(
            "note", code=f"one{i}", text="In one.").end().save(f"b/{i}.jsonl")
    assert "note: In all." in report("b") and "In one" not in report("b")
    job("a/other.jsonl", argv=["./other"])
    text = report("a")
    assert "./other" in text and "±" not in text and "median" not in text


def test_recorded_text_stays_text_in_markdown():
    need("cmark-gfm")
    nasty = ["<img src=x>", "a|b", "a\\|b", "`x``", "**b**", "[l](u)", "@all", "#1", "www.x.org",
             "http://x.org", "&amp;", "~~s~~", "$m$", "```", "end\\", "_i_", ":smile:"]
    for number, text in enumerate(nasty):
        for side in "ab":
            for i in range(2):
                timeline = Timeline(argv=["./job", text]).mark(text, "begin").wait(9)
                if side == "b":
                    timeline.add("note", code="survivors", text=f"x {text}\n# y")
                timeline.end().save(f"{side}{number}/{i}.jsonl")
        for arguments, cells in ((["--compare", f"a{number}", f"b{number}"], 5),
                                 (["--report", f"b{number}"], 4),
                                 (["--report", f"b{number}/0.jsonl"], 7)):
            run(BENCHLINE, *arguments, "--export-markdown", "m.md", check=True)
            html = run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e",
                       "strikethrough", "m.md").stdout.decode()
            assert set(re.findall(r"<(\w+)", html)) <= {"p", "strong", "code", "pre", "table",
                                                        "thead", "tbody", "tr", "th", "td"}
            assert len(re.findall("<th[ >]", html)) == cells, Path("m.md").read_text()
            assert unescape(re.sub("<.*?>", "", html)).count(text) >= 3, html
            assert not re.search("[@#$]|:smile", re.sub("(?s)<code.*?</code>", "", html))


def test_values_left_out_of_a_metric_are_pointed_out():
    before = Timeline().line("loss=1 n=1,5").end().save("a")
    text = compare(before, Timeline().line("loss=0.4").line("loss=nan").end().save("b"))
    assert "after: in 1 of 1 runs, metrics were NaN or infinite" in text
    assert "before: in 1 of 1 runs, some values could not be read" in text
    assert text.count(" of 1 runs") == 2
    Timeline().line("--- FAIL: BenchmarkLoad").end().save("b")
    assert "after: in 1 of 1 runs, a benchmark reported an error" in compare("a", "b")


def test_unseen_calls_are_not_taken_for_none():
    blind = Timeline("none").wait(1000).end().save()
    text = compare(blind, job("b"))
    assert "not seen" in text and "unknown" in labelled(text, "cause")[0]
    assert "explained_ns" not in figures(blind, "b")


def test_failed_runs_and_new_findings_are_pointed_out():
    text = compare(job("a"), Timeline().call("pin", 1, result=2).end(code=1).save())
    assert "after: 1 of 1 runs failed" in text and "new: 1 of 1 pin calls failed" in text


def test_a_new_finding_in_any_repeat_is_shown_once():
    folder("a", 100, 100), folder("b", 100)
    for name in ("b/1.jsonl", "b/2.jsonl"):
        Timeline().call("pin", 1, result=2).end().save(name)
    assert compare("a", "b").count("new: 1 of 1 pin calls failed") == 1


def test_a_finding_on_both_sides_is_only_named():
    Timeline().call("pin", 1, result=2).end().save("a")
    assert "Found on both sides: pin_failed. " in compare("a", "a") and "!" not in compare("a", "a")


def test_unreadable_sides():
    os.mkdir("empty")
    one_complaint(run(BENCHLINE, "--compare", job("a"), "empty"), 2, "empty", "no .jsonl")
    one_complaint(run(BENCHLINE, "--compare", "missing", "a"), 2, "missing", "No such file")
