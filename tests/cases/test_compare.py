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


def test_shares_of_the_change():
    sides = job("a"), job("b", pin_ms=5700, trim_ms=200, work_ms=10_100)
    text = compare(*sides)
    assert "from 10.0 s to 16.0 s (+6.00 s)" in text
    assert "account for +5.50 s of that; +500 ms lies outside" in text
    assert "The main cause is pinning: +5.40 s, 90% of the change" in text
    assert "cannot tell a change from noise" in text
    result = figures(*sides)
    assert (result["explained_ns"], result["unexplained_ns"]) == (5500 * MS, 500 * MS)
    assert {cause: ns for cause, ns in result["causes_ns"].items() if ns} == {
        "pinning": 5400 * MS, "trimming": 100 * MS}
    assert result["causes_ns"]["gpu_init"] == 0 and result["wall"]["ratio"] == 1.6
    assert not {"within_noise", "ratio_low", "ratio_high"} & set(result["wall"])
    assert "The main cause is pinning: -5.40 s, 90%" in compare(*reversed(sides))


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
        assert f"The main cause is {cause}: +3.00 s, 100% of the change." in text
        assert re.search(f"call {op} +0 s +3.00 s", text)


def test_copies_that_one_side_could_not_see_explain_nothing():
    sides = counted("old", None, 2000), counted("new", "copy_pageable", 3000, counts_copies=True)
    text = compare(*sides)
    assert re.search("call copy_pageable +not seen +3.00 s\n", text)
    assert "account for 0 s of that" in text and "seen on one side only" in text
    assert "cause" not in text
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
    assert headline(*sides).endswith(
        "The function ntt accounts for +1.50 s, 94% of the change; its calls went from 1 to 4.")
    assert "ntt accounts for -1.50 s, 94%" in headline("b", "a")
    assert {row["name"]: row["change"] / MS for row in figures(*sides)["rows"]
            if row["kind"] == "function"} == {"prove": 1600, "ntt": 1500, "msm": 100, "idle": 0}
    assert re.search("function idle +0 s +0 s", compare(*sides)) and "call " not in compare(*sides)
    assert headline("a", timed("b", ntt=[900], msm=[1000])).endswith(
        "The function prove accounts for +1.00 s, 100% of the change.")


def test_functions_that_do_not_account_for_a_change():
    timed("a", 9000, ntt=[100], msm=[1])
    assert "No timed function" in headline("a", timed("b", 12_000, ntt=[110], msm=[1]))
    assert headline("a", timed("b", 9000, ntt=[300], msm=[1])).endswith(
        "went from 100 ms to 300 ms (+200 ms), a ratio of 3.00.")
    text = compare("a", timed("b", ntt=[100], absent=["msm"]))
    assert re.search("function msm +1.00 ms +not seen\n", text) and "new: --time msm" in text
    assert compare("b", "b").count("\n! --time msm: it had matched nothing") == 1


def test_cpu_time_is_given_where_the_wall_time_is_too_noisy():
    for side, cpu_ms, waits in (("a", 500, (900, 1500, 4000)), ("b", 1000, (1100, 2000, 3000))):
        for i, ms in enumerate(waits):
            Timeline().line("threads=4").wait(ms).end(cpu_ns=(cpu_ms + i) * MS).save(
                f"{side}/{i}.jsonl")
    assert re.search(r"within noise \(ratio, 95%: 0.\d+ to [\d.]+\). CPU time went from 501 ms",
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
    assert "units differ" in compare("a", "b")
    assert "cannot be converted" in compare("a", "b", "--fail-over", "v=5", status=1)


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


def test_a_ratio_has_its_interval_and_stands_up_to_an_outlier():
    sides = folder("a", 9000, 590, 600, 610, 605), folder("b", 790, 800, 810, 795, 805)
    wall = figures(*sides)["wall"]
    assert near(wall["ratio"], 1200 / 1005, 1e-9) and 1.1 < wall["ratio_low"] < wall["ratio"]
    assert wall["ratio"] < wall["ratio_high"] < 1.3
    assert re.search(r"a ratio of 1.19 \(95%: 1.1\d to 1.2\d\)", compare(*sides))


def test_fail_over_excuses_only_noise_and_asks_for_more_runs():
    folder("a", 1000, 1400, 1800), folder("noisy", 1100, 1700, 1900)
    text = compare("a", "noisy", "--fail-over", "5")
    assert "wall time grew by 16.7%" in text and "more runs are needed" in text
    assert "more runs" not in compare("a", "noisy", "--fail-over", "20")
    assert figures("a", "noisy", "--fail-over", "5")["passed"] is True
    folder("doubled", 1900, 3200, 90_000)
    assert "over the limit" in compare("a", "doubled", "--fail-over", "5", status=1)


def test_fail_over_on_a_metric():
    job("a", line="load=10 rate=100 zero=0 gone=1")
    job("b", line="load=12 rate=80 zero=1", work_ms=50_000)
    for limits, words in {
        "load=20 rate=-20 rate=0 load=-0": None, "load=19": "load grew by 20.0%",
        "load=50 rate=-19%": "rate fell by 20.0%", "zero=500": "zero grew from 0",
        "gone=5": "missing after", "typo=5": "on neither side", "load=50 5": "wall time grew",
        "5 900": None,
    }.items():
        text = compare("a", "b", *[f"--fail-over={each}" for each in limits.split()],
                       status=int(bool(words)))
        assert words in text if words else "limit" not in text


def test_a_harness_leads_and_is_judged_though_its_wall_time_fell():
    def go(path, ns, work_ms):
        timeline = Timeline().line("BenchmarkSteady-2 \t 100\t 50.0 ns/op")
        return timeline.line(f"BenchmarkSort-2 \t 100\t {ns} ns/op").wait(work_ms).end().save(path)

    text = compare(go("a", 100, 2000), go("b", 450, 1400), "--fail-over", "10", status=1)
    assert re.match(r"benchline: .*: BenchmarkSort\S* went from 100 ns", text)
    assert "Wall time" not in text and "grew by 350.0%" in text
    name = figures("a", "b")["rows"][0]["name"]
    compare("a", "b", "--fail-over", "10", "--fail-over", f"{name}=400")
    compare("a", "a", "--fail-over", "10")


def test_a_gate_does_not_pass_a_harness_whose_results_have_no_match():
    def go(path, *names):
        timeline = Timeline()
        for name in names:
            timeline.line(f"Benchmark{name} \t 100\t 50.0 ns/op")
        return timeline.wait(10).end().save(path)

    go("a", "Sort-2", "Sum-2")
    assert "not judged: 1 of 2 results have no match after, such as BenchmarkSum-2\n" in compare(
        "a", go("b", "Sort-2", "New-2"), "--fail-over", "10")
    for names in (["Sort-8", "Sum-8"], []):
        assert "cannot pass the limit: 2 of 2" in compare("a", go("b", *names), "--fail-over", "10",
                                                          status=1)


def test_a_large_suite_fits_the_screen():
    for path, ns in (("a", 100), ("b", 200)):
        timeline = Timeline()
        for i in range(300):
            timeline.line(f"BenchmarkCase{i} \t 100\t {ns + i * (path == 'b')} ns/op")
        timeline.end().save(path)
    text = compare("a", "b", "--fail-over", "10", status=1)
    assert "BenchmarkCase299 went from" in text and "over the limit: 295 more" in text
    assert text.count("\n") < 30


def headline(*sides):
    return compare(*sides).splitlines()[0]


def test_the_headline_names_the_commands_and_what_changed_most():
    job("a", argv=["./old", "1"], line="pid=10 load=10ms")
    assert headline("a", job("b", argv=["./new", "a b"], line="pid=99")).startswith(
        "benchline: ./old 1 → ./new 'a b': Wall time went")
    assert ": Peak RSS went from 1000.0 MiB to 2.0 GiB" in headline(
        "a", job("b", mib=2048, work_ms=11_000))
    assert ": load went from 10 ms to 30 ms" in headline("a", job("b", mib=2048, line="load=30ms"))
    shared = ["./job"] + ["--some-long-option"] * 9
    assert "./job … -j1 → ./job … -j2: " in headline(job("a", argv=shared + ["-j1"]),
                                                     job("b", argv=shared + ["-j2"]))


def test_the_headline_leads_with_a_crash_and_leaves_out_calls_that_nobody_made():
    Timeline().wait(900).end().save("a")
    Timeline().wait(5).end(code=None, signal=11, signal_name="SIGSEGV").save("b")
    assert headline("a", "b").startswith("benchline: After, the command was killed by SIGSEGV. ")
    assert headline("b", "a").startswith("benchline: Before, the command was killed")
    assert "alls" not in headline("a", "b")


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
    assert "slowest: run 4" in report("a") and "±" not in report("a")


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


def test_a_finding_on_both_sides_is_only_named():
    Timeline().call("pin", 1, result=2).end().save("a")
    assert "Found on both sides: pin_failed. " in compare("a", "a") and "!" not in compare("a", "a")


def test_unreadable_sides():
    os.mkdir("empty")
    one_complaint(run(BENCHLINE, "--compare", job("a"), "empty"), 2, "empty", "no .jsonl")
    one_complaint(run(BENCHLINE, "--compare", "missing", "a"), 2, "missing", "No such file")
