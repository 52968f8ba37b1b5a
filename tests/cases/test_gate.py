"""--fail-over: on made-up timelines, and on real harnesses."""
import json
import os
import re
import shlex

from support import BENCHLINE, BUILT, TARGETS, cases, need, one_complaint, run, slow, target
from support.synthetic import Timeline


def job(path, *lines, ms=1000, mib=100, **end):
    timeline = Timeline().sample(mib).mark("setup", "begin").wait(ms / 2).mark("setup", "end")
    for line in lines:
        timeline.line(line)
    return timeline.wait(ms / 2).end(**end).save(path)


def folder(name, *times):
    for i, ms in enumerate(times):
        job(f"{name}/{i}.jsonl", ms=ms)
    return name


def go(name, ns, rest=""):
    return f"Benchmark{name} \t 100\t {ns} ns/op\t {rest}"


def gate(before, after, *limits, status=0):
    """The gate's lines, joined."""
    done = run(BENCHLINE, "--compare", before, after, *[f"--fail-over={each}" for each in limits])
    assert (done.returncode, done.stderr) == (status, b""), done
    found = re.search(r"^gate +(.*\n(?: {9}\S.*\n)*)", done.stdout.decode(), re.M)
    return " | ".join(line.strip() for line in found[1].splitlines())


def judged(before, after, *limits):
    done = run(BENCHLINE, "--compare", before, after, "--export-json", "-",
               *[f"--fail-over={each}" for each in limits])
    comparison = json.loads(done.stdout)["comparison"]
    assert comparison["passed"] == (done.returncode == 0)
    return comparison["judged"]


NO_RESULT = " | no result of a harness was among these"


def test_the_gate_lists_what_it_judged():
    job("a"), job("slower", ms=1100), job("larger", mib=120)
    assert gate("a", "slower", 10) == gate("slower", "a", 0) == (
        "passed: wall time, peak RSS" + NO_RESULT)
    assert gate("a", "slower", "9.9%", status=1) == (
        "failed: wall time +10.0% (limit 9.9%) | passed: peak RSS" + NO_RESULT)
    assert judged("a", "larger", 7) == [{"name": "wall time", "limit": 7, "outcome": "passed"},
                                        {"name": "peak RSS", "limit": 7, "outcome": "failed"}]
    done = run(BENCHLINE, "--compare", "a", "larger", "-q", "--fail-over=10")
    assert (done.returncode, done.stdout) == (1, b"")
    one_complaint(run(BENCHLINE, "--report", "a", "--fail-over=10"), 125, "two sides")


def test_an_interval_that_allows_both_is_inconclusive():
    folder("a", 1000, 1100, 1200), folder("noisy", 1050, 1300, 1400)
    for limit in (5, 40):
        assert re.match(rf"inconclusive: wall time \+18.2% \(limit {limit}%\); about \d+ runs",
                        gate("a", "noisy", limit))
    assert gate("a", "noisy", 100).startswith("passed: wall time")
    assert "even 1000 runs may not" in gate("a", "noisy", 18.2)
    assert gate("a", folder("doubled", 1900, 3200, 90_000), 5, status=1).startswith("failed")


def test_the_runs_that_it_asks_for_do_decide():
    def sides(copies):
        return (folder(f"a{copies}", *[900, 950, 1000, 1050, 1100] * copies),
                folder(f"b{copies}", *[920, 970, 1020, 1070, 1120] * copies))

    needed = judged(*sides(1), 10)[0]["runs_needed"]
    assert 5 < needed <= 30
    assert judged(*sides(-(-needed // 5)), 10)[0]["outcome"] == "passed"


def test_any_row_can_be_named():
    job("a", "load=10 rate=100 zero=0 gone=1")
    job("b", "load=12 rate=80 zero=1", ms=5000, mib=103)
    for limits, words in {
        "load=20|rate=-20|rate=0|load=-0": None, "load=19": "load +20.0% (limit 19%)",
        "load=50|rate=-19%": "rate -20.0% (limit -19%)", "zero=500": "zero +1 from 0",
        "gone=5": "gone (missing after)", "typo=5": "typo (the sides share no such row",
        "typo*=5": "typo* (the sides share no", "load=50|5": "wall time +400", "5|900": None,
        "peak RSS=2|900": "peak RSS +3.0%", "5|wall time=900": None, "CPU time=9": "CPU time +400",
        "phase setup=9": "phase setup +400", "peak in *=2": "peak in setup +3.0%",
        "metric load=19": "load +20", "l*d=19|load=20": None, "load=20|l*d=19": None,
        "wall tim?=900": "wall tim? (the sides", "system time=5": "system time (not measured)",
    }.items():
        text = gate("a", "b", *limits.split("|"), status=int(bool(words)))
        assert text.startswith(f"failed: {words}" if words else "passed: "), (limits, text)


def test_a_pattern_covers_a_suite_and_knows_which_way_is_worse():
    job("a", go("Sum", 100, "50 MB/s\t 1 allocs/op\t 7 widgets"), go("Sort", 100, "1 allocs/op"))
    job("b", go("Sum", 25, "200 MB/s\t 1 allocs/op\t 70 widgets"), go("Sort", 100, "12 allocs/op"))
    assert "failed" not in gate("a", "b", 10, "BenchmarkSum*=10")
    assert gate("a", "b", "*allocs/op=10", status=1).startswith(
        "failed: BenchmarkSort allocs/op +1100.0% (limit 10%) | passed: BenchmarkSum allocs/op")
    assert "failed: BenchmarkSum MB/s -75.0%" in gate("b", "a", "*MB/s=10", status=1)
    assert "widgets +900" in gate("a", "b", "*widgets=10", status=1)


def test_a_harness_is_judged_by_its_results():
    job("a", go("Steady", 50), go("Sort", 100), ms=2000)
    job("b", go("Steady", 50), go("Sort", 450), ms=1400, mib=98)
    assert gate("a", "b", 10, status=1) == (
        "failed: BenchmarkSort +350.0% (limit 10%) | passed: wall time, peak RSS, BenchmarkSteady")
    gate("a", "b", 10, "BenchmarkSort=400")
    text = gate("b", "a", 1)
    assert "not judged: wall time" in text and "not judged: peak RSS" in text
    gate("b", "a", "wall time=10", status=1)
    gate("b", job("c", go("Steady", 50), go("Sort", 450), ms=2000), 10, status=1)
    gate("b", job("c", go("Steady", 50), go("Sort", 100), mib=200), 10, status=1)


def test_a_benchmark_may_go_but_not_all_of_them():
    job("a", go("Sort-2", 50), go("Sum-2", 50))
    assert "not judged: BenchmarkSum-2 (missing after)" in gate(
        "a", job("b", go("Sort-2", 50), go("New-2", 50)), 10)
    for lines in ([go("Sort-8", 50), go("Sum-8", 50)], []):
        assert "failed: results (none" in gate("a", job("b", *lines), 10, status=1)


def test_runs_that_failed_do_not_pass_for_quick():
    Timeline().wait(5).line("cut").save("cut")
    for after in job("refused", ms=5, code=3), "cut":
        assert gate(job("a"), after, 5, status=1).startswith("failed: runs (more of them")
    gate("refused", "refused", 5)  # a job that always exits so
    assert "in a way that none did" in gate("refused", job("b", ms=5, code=None, signal=11), 5,
                                            status=1)
    for side, codes in ("once", (0, 0, 3)), ("twice", (0, 3, 3)):
        for i, code in enumerate(codes):
            job(f"{side}/{i}.jsonl", code=code)
    gate("once", "twice", 5, status=1)
    gate("twice", "once", 5)


def test_values_that_cannot_be_trusted_fail():
    google = ["Benchmark  Time  CPU  Iterations", "BM_Keep   180 ns   180 ns   4000000"]
    broken = [*google, "BM_Load    ERROR OCCURRED: 'no input'"]
    for before, after, limit, words in (
        (["loss=0.5"], ["loss=0.5", "loss=nan"], "loss=10", "loss (some of its values were NaN"),
        (["n=15"], ["n=15", "n=1,5"], "n=10", "n (some of its values could not be read"),
        (["t=1s"], ["t=3MB"], "t=10", "t (its units cannot be converted"),
        ([*google, "BM_Load   190 ns   190 ns   3800000"], broken, 50, "BM_Load (it now reports"),
        ([], ["Requests/sec: 1,5"], 50, "Requests/sec (none of its values"),
    ):
        assert f"failed: {words}" in gate(job("a", *before), job("b", *after), limit, status=1)
    gate(job("a", *broken), "a", 50)
    gate(job("a", "loss=nan"), "a", 50)  # which is not judged
    job("whole/0.jsonl", "t=1s"), job("some/0.jsonl", "t=1s"), job("some/1.jsonl")
    assert "some runs after lack it" in gate("whole", "some", "t=10", status=1)
    Timeline().line("t=1s").add("note", code="output_skipped", text="Skipped.").end().save("b")
    assert "part of the output" in gate("whole", "b", "t=10", status=1)


def test_a_large_suite_fits_the_screen_and_one_past_the_limit_fails():
    job("a", *[go(f"Case{i}", 100) for i in range(300)])
    job("b", *[go(f"Case{i}", 200 + i) for i in range(300)])
    text = run(BENCHLINE, "--compare", "a", "b", "--fail-over", 10).stdout.decode()
    assert text.startswith("benchline: BenchmarkCase299 4.99× slower") and text.count("\n") < 30
    assert "300 slower, 0 faster" in text and ", and 295 more\n" in text
    assert len(judged("a", "b", 10)) == 302
    job("a", *[go(f"Case{i}", 100) for i in range(10_001)])
    assert "too many names" in gate("a", "a", 10, status=1)
    gate("a", "a", "BenchmarkCase1=10")


def google_benchmark():
    program = target("gate/google.cc", "-lbenchmark", compiler="c++", optional=True)
    return [program], "BM_Work/min_time:0.010/manual_time"


def go_benchmark():
    need("go")
    run("go", "test", "-c", "-o", "work.test", TARGETS / "gate/work_test.go", check=True,
        env={"GOCACHE": str(BUILT / "go")})
    return ["./work.test", "-test.bench=.", "-test.benchtime=10x", "-test.cpu=1"], \
        "BenchmarkWork/size=10"


@slow
@cases("Google Benchmark", "Go")
def test_a_real_harness_is_gated_on_its_own_results(harness):
    command, name = go_benchmark() if harness == "Go" else google_benchmark()
    gated = [BENCHLINE, "--runs", 3, "--baseline", shlex.join(["env", "COST=5", *command])]
    slower = run(*gated, "--fail-over", 10, "env", "COST=20", *command)
    text = slower.stdout.decode()
    assert slower.returncode == 1 and text.startswith(f"benchline: {name} 4.00× slower"), slower
    assert f"failed: {name} +300.0% (limit 10%)" in text
    run(*gated, "--fail-over", f"{name}=10", "env", "COST=5", *command, check=True)


@slow
def test_a_real_load_generator_is_gated_on_its_rate():
    need("sysbench")
    run(BENCHLINE, "-o", "r", "--runs", 3, "--each", "limit=2000,50000", "sysbench", "cpu",
        "--events=40", "--cpu-max-prime={limit}", "run", check=True)
    assert "failed: events per second" in gate("r/before", "r/after", 50, status=1)
    assert "passed: events per second" in gate("r/after", "r/before", "events*=50")


def test_a_limit_that_no_rate_can_pass_is_not_a_pass():
    job("a", "Requests/sec: 2000"), job("b", "Requests/sec: 100")
    for limit in (100, "Req*=200"):
        assert "failed: Requests/sec (a rate cannot fall" in gate("a", "b", limit, status=1)
    gate("a", "a", 200, "Req*=50")
    gate("a", "b", 10, "Requests/sec=100")  # which exempts it


def test_runs_that_are_cut_short_on_both_sides_have_no_time_to_judge():
    job("timeout", code=None, signal=15, timed_out=True), job("crash", code=None, signal=11)
    Timeline().sample(100).wait(5).line("cut").save("cut")
    for side in "timeout", "crash", "cut":
        assert "failed: wall time (no run after" in gate(side, side, 5, status=1)
    gate("timeout", "timeout", "peak RSS=5")


def test_a_series_that_stopped_does_not_pass():
    done = run(BENCHLINE, "-o", "r", "--runs", 2, "--each", "x=0,1", "--fail-over", "peak RSS=900",
               "--prepare", "test {x} = 0 || ! test -e r/after/run-1.jsonl", "true")
    assert b"failed: runs (the series stopped" in done.stdout
    assert "the series stopped" in gate("r/before", "r/after", "peak RSS=900", status=1)


def test_a_missing_side_does_not_hide_the_later_ones():
    os.mkdir("r")
    folder("r/side-1", 100), folder("r/side-2", 100), folder("r/side-10", 900)
    assert run(BENCHLINE, "--report", "r", "--fail-over", 5).returncode == 1


def test_unique_memory_can_be_named_when_nothing_is_shared():
    assert gate(job("a"), "a", "peak unique memory=5").startswith("passed: peak unique memory")
    gate("a", job("b", mib=200), "peak unique memory=5", status=1)


def test_sides_with_one_value_have_different_names():
    done = run(BENCHLINE, "-o", "r", "--runs", 1, "--each", "x=a b,,a b", "true", check=True)
    assert re.findall(r"^(x=a b|x=|side 3) +[\d.]+ ", done.stdout.decode(), re.M) == [
        "x=a b", "x=", "side 3"]
    assert re.search(rb"^side 3 +x=a b true$", done.stdout, re.M)


def test_a_single_run_marks_a_labelled_rate_as_a_result():
    job("a", "Requests/sec: 2000", "load=3s")
    result = json.loads(run(BENCHLINE, "--report", "a", "--export-json", "-").stdout)["runs"][0]
    assert [name for name, each in result["metrics"].items() if each.get("benchmark")] == [
        "Requests/sec"]
