"""--profile: true shares, no harm to the job, and the function behind a change."""
import json
import random
import re
import shutil
import signal
from pathlib import Path

from support import (BENCHLINE, BUILD, MS, PYTHON, ROOT, Recorded, cases, facts, near, need, record,
                     report, run, slow, start, target, timeout, wait_for)
from support.synthetic import Timeline

PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
SCRIPT = """
import threading, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass
def in_main():
    spin(0.1)
def in_thread():
    spin(0.3)
in_main()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
"""
DEEP = """
#include <malloc.h>
#include <unistd.h>
void left(int, int), right(int, int);
#define STEP(name) void name(int depth, int path) { \\
    if (depth) (path & 1 ? left : right)(depth - 1, path >> 1); \\
    else usleep(200), malloc_trim(0); }
STEP(left) STEP(right)
int main(void) { for (int path = 0; path < 1024; path++) left(40, path); }
"""


def shares_program(*flags):
    return target("profiled/shares.c", "-O2", "-g", "-fno-optimize-sibling-calls", *flags)


def totals(result):
    return {row["function"]: row["total_ns"] for row in result["profile"]["functions"]}


def comparison(*sides):
    text = run(BENCHLINE, "--compare", *sides, "--export-json", "c.json", check=True).stdout
    return text.decode(), json.loads(Path("c.json").read_text())["comparison"]


def made(path, lost_ms=0, **samples):
    """A run whose functions, all called by main, have these numbers of samples."""
    timeline = Timeline(options={"profile": True})
    timeline.add("frame", id=1, function="main", module="/job")
    stacks = []
    for number, (name, count) in enumerate(samples.items(), 2):
        timeline.add("frame", id=number, function=name, module="/job")
        stacks.append(f"1;{number} {count * 10 * MS}")
    total = sum(samples.values())
    timeline.wait(10 * total).add("profile", start_ns=0, samples=total, stacks=stacks,
                                  lost_ns=lost_ms * MS)
    return timeline.sample(10).end().save(path)


def test_shares_include_threads_and_time_in_the_kernel():
    result = record("--profile", shares_program(), "&compute=300", "&faults=400", "reading=300")
    seen = totals(result.facts)
    for name, ms in {"compute": 300, "faults": 400, "reading": 300}.items():
        assert abs(seen[name] - ms * MS) <= 50 * MS, (name, seen)
    assert result.facts["profile"]["unsampled_ns"] < 100 * MS
    assert "no samples" not in report(result.path)


def test_a_row_has_the_line_and_the_library_function():
    need("addr2line")
    text = report(record("--profile", shares_program(), "copying=200", "inlining=200").path)
    rows = {line.split()[0]: line for line in text.splitlines() if "shares.c:" in line}
    assert set(rows) == {"copying", "mix"}
    if "musl" not in run("cc", "-dumpmachine").stdout.decode():
        assert "in memcpy" in rows["copying"]


def test_a_stripped_function_is_one_row_whatever_its_addresses():
    need("objcopy")
    run("objcopy", "--strip-all", "--add-gnu-debuglink", shares_program(), shares_program(), "job",
        check=True)
    top = record("--profile", "./job", "compute=200").facts["profile"]["functions"][0]
    assert top["function"].startswith("job+0x") and top["self_ns"] >= 160 * MS


def test_the_programs_entry_is_nobodys_function():
    timeline = Timeline(options={"profile": True})
    timeline.add("frame", id=1, function="_start", module="/usr/bin/python3")
    timeline.add("frame", id=2, function="Py_Finalize", module="/usr/lib/libpython3.so")
    timeline.add("frame", id=3, function="_start", file="/job.py", line=7)
    timeline.add("frame", id=4, function="free", module="/usr/lib/libc.so.6")
    stacks = [f"1;2 {600 * MS}", f"3;4 {400 * MS}"]
    timeline.wait(1000).add("profile", start_ns=0, samples=100, stacks=stacks)
    text = report(timeline.end().save())
    assert "Py_Finalize" in text and "_start job.py:7" in text and text.count("_start") == 1


def test_the_entry_of_a_stripped_program_is_no_function_either():
    Path("job.c").write_text("int main(void) { for (volatile int i = 0; i < 50000000; i++); }")
    run("cc", "-s", "job.c", "-o", "job", check=True)
    folded = report(record("--profile", "./job").path, "--export-folded", "-")
    assert "job+" in folded and not re.search(r"^job\+\w+;", folded, re.M)


def test_a_jump_to_a_library_counts_for_its_caller():
    Path("job.c").write_text("int abs(int);\n"
                             "int main(void) { for (int i = 0; i < 100000000; i++) abs(i); }")
    run("cc", "-fno-builtin", "job.c", "-o", "job", check=True)
    seen = totals(record("--profile", "./job").facts)
    assert "main" in seen and not [name for name in seen if name.startswith("job+")]


@slow
def test_samples_that_find_no_room_are_counted():
    launcher = start("--profile", "sh", "-c", 'echo; read go; "$0" compute=1600; touch done',
                     shares_program())
    launcher.stdout.readline()
    launcher.send_signal(signal.SIGSTOP)
    launcher.stdin.write(b"\n")
    wait_for(Path("done").exists)
    launcher.send_signal(signal.SIGCONT)
    launcher.communicate()
    lost_ns = sum(each.get("lost_ns", 0) for each in Recorded("t.jsonl").of("profile"))
    assert 50 * MS < lost_ns < 550 * MS
    assert "benchline fell behind" in report("t.jsonl")


def test_lost_samples_make_no_function_faster():
    _, result = comparison(made("a.jsonl", f=900, g=300), made("b.jsonl", 6000, f=300, g=300))
    assert "profile_cause" not in result


def test_calls_from_more_stacks_than_can_be_kept_have_their_site():
    Path("deep.c").write_text(DEEP)
    run("cc", "deep.c", "-o", "deep", check=True)
    (site,) = record("./deep").facts["sites"]
    assert site["count"] == 1024


@cases("lines", "marks")
def test_each_phase_names_its_top_function(kind):
    words = {"lines": ["==a", "compute=30", "==b", "other=30"],
             "marks": ["+a", "compute=30", "-", "+b", "other=30", "-"]}[kind]
    result = record("--profile", "--phase", "^==(.)", shares_program(), *words * 8)
    tops = {phase["name"]: phase["top_function"] for phase in result.facts["phases"]}
    assert tops == {"a": "compute", "b": "other"}


def test_a_window_cuts_the_profile_and_the_folded_stacks():
    result = record("--profile", shares_program(), "compute=200", "+second", "other=200")
    start = result.of("mark")[0]["t_ns"] / 1e9
    folded = report(result.path, "--from", f"{start:.9f}", "--export-folded", "-")
    stacks = dict(line.rsplit(" ", 1) for line in folded.splitlines())
    assert near(sum(int(ms) for stack, ms in stacks.items() if stack.endswith("spend;other")),
                200, 0.25)
    assert sum(int(ms) for stack, ms in stacks.items() if "compute" in stack) <= 20


@cases("this", *PYTHONS)
def test_python_functions_have_their_own_names(version):
    python = PYTHON if version == "this" else f"{ROOT}/build/tools/python-{version}/bin/python"
    need(python)
    Path("job.py").write_text(SCRIPT)
    result = record("--profile", python, "job.py")
    seen = totals(result.facts)
    assert near(seen["in_thread"], 300 * MS, 0.25) and near(seen["in_main"], 100 * MS, 0.4)
    top = result.facts["profile"]["functions"][0]
    assert top["function"] == "spin" and top["file"].endswith("job.py")


@cases("masks", "awaited", "reset", "handler", "sigprof", "calls", "coroutine", "small_stack",
       "children", "many_threads", "busy_handler")
def test_the_job_sees_no_difference(case):
    program = target("profiled/signals.c", "-g")
    bare = run(program, case, check=True).stdout
    result = record("--profile", program, case)
    assert bare and result.out == bare
    assert totals(result.facts)["burn"] >= 50 * MS
    left_alone = [note["text"] for note in result.of("note", code="no_profile")]
    if case == "handler":
        assert "SIGURG" in left_alone[0] and "had no samples" in report(result.path)
    elif case != "small_stack":  # which some kernels refuse
        assert not left_alone


def test_without_the_option_the_shim_has_none_of_its_hooks():
    result = record("sh", "-c", "cat /proc/$$/maps /proc/$$/timers; true")
    assert b"libbenchline.so\n" in result.out
    assert b".profile" not in result.out and b"signal:" not in result.out
    assert "profile" not in result.facts


def test_a_static_program_has_no_samples_and_says_so():
    program = target("profiled/shares.c", "-static", optional=True)
    result = record("--profile", program, "compute=50")
    assert "no samples" in report(result.path)
    assert result.facts["profile"]["unsampled_ns"] >= 50 * MS


@cases("--profile", "--pss")
def test_a_seccomp_filter_that_kills_for_a_timer_does_not_end_the_job(option):
    program = target("profiled/filtered.c")
    result = record(option, program)
    assert result.out == b"alive\nalive\n"
    assert bool(result.of("note", code="no_profile")) == (option == "--profile")


def test_the_comparison_names_the_innermost_function_across_builds():
    shutil.copy(shares_program("-O1"), "old")
    shutil.copy(shares_program(), "new")
    done = run(BENCHLINE, "--profile", "--runs", "3", "--export-json", "c.json", "--baseline",
               "./old compute=100 other=50", "./new", "compute=100", "other=250", check=True)
    result = json.loads(Path("c.json").read_text())["comparison"]
    assert result["profile_cause"]["function"] == "other"
    assert near(result["profile_cause"]["change_ns"], 200 * MS, 0.2)
    assert b"other" in done.stdout + done.stderr
    assert "other" in [row["name"] for row in result["rows"] if row["kind"] == "profile"]


@slow
def test_the_example_is_solved_in_one_command():
    need("addr2line", str(BUILD / "examples/indexer"))
    run(BENCHLINE, "--profile", "--export-json", "c.json", "--baseline",
        BUILD / "examples/indexer_old", BUILD / "examples/indexer", check=True)
    cause = json.loads(Path("c.json").read_text())["comparison"]["profile_cause"]
    assert cause["function"] == "index_terms"


def test_sampling_error_and_noise_name_no_function():
    generator = random.Random(1)
    named = 0
    for trial in range(40):
        for path in (f"{side}{trial}/{index}.jsonl" for side in "ab" for index in range(5)):
            draws = generator.choices("fghij", [8, 4, 2, 1, 1], k=int(generator.gauss(200, 16)))
            made(path, **{name: draws.count(name) for name in "fghij"})
        named += "profile_cause" in comparison(f"a{trial}", f"b{trial}")[1]
    assert named <= 1


def test_a_change_that_is_spread_evenly_is_not_put_down_to_main():
    text, result = comparison(made("a.jsonl", f=300, g=300, h=300),
                              made("b.jsonl", f=600, g=600, h=600))
    assert "profile_cause" not in result and "no single function" in text.lower()
    _, result = comparison("a.jsonl", made("c.jsonl", f=300, g=900, h=300))
    assert result["profile_cause"]["function"] == "g"


def test_damaged_stacks_are_skipped():
    timeline = Timeline(options={"profile": True})
    timeline.add("frame", id=1, caller=1, function="a;b\n", module="/job")
    stacks = ["", "x", "1", "1 -5", "9" * 40 + " 7", "1 30000000", "1;" * 5000 + "1 5"]
    path = timeline.wait(50).add("profile", samples=3, stacks=stacks).end().save()
    assert totals(facts(path))["a;b\n"] == 30 * MS
    assert "a,b,;a,b," in report(path, "--export-folded", "-").splitlines()[-1]


@slow
@timeout(300)
@cases("java", "node", "go")
def test_runtimes_with_signals_of_their_own_give_the_same_result(runtime):
    need(runtime)
    loop = "for (; i < 100000000; i++) sum = (sum * 31 + i) % 1000003;"
    if runtime == "java":
        Path("Job.java").write_text("class Job { public static void main(String[] a) { long i = 0, "
                                    "sum = 0; %s System.out.println(sum); } }" % loop)
        argv = ["java", "Job.java"]
    elif runtime == "node":
        argv = ["node", "-e", "let i = 0, sum = 0; %s console.log(sum)" % loop]
    else:
        Path("job.go").write_text('package main\nimport "C"\nimport "fmt"\nfunc main() { sum := 0\n'
                                  "for i := 0; i < 100000000; i++ { sum = (sum*31 + i) % 1000003 }"
                                  "\nfmt.Println(sum) }\n")
        run("go", "build", "job.go", check=True, env={"GOCACHE": f"{ROOT}/build/targets/go-cache"})
        argv = ["./job"]
    result = record("--profile", *argv)
    assert result.out == run(*argv, check=True).stdout
    if runtime == "go":
        assert "SIGURG" in result.of("note", code="no_profile")[0]["text"]
    else:
        assert result.facts["profile"]["samples"] > 20
