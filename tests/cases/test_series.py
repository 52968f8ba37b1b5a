"""--runs, --baseline, --each and --what-if, on real processes."""
import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, MIB, MS, PYTHON, ROOT, Recorded, Skip, cases, facts,
                     findings, one_complaint, record, report, run, state_of, target,
                     wait_for)
from support.synthetic import Timeline
from support.terminal import Terminal


def series(*arguments, status=0, **options):
    done = run(BENCHLINE, "-o", "r", *arguments, **options)
    assert done.returncode == status, done
    return done.stdout.decode(), done.stderr.decode()


def files(folder="r"):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*.*"))


def comparison():
    return json.loads(report("r", "--export-json", "-"))["comparison"]


def test_repeats_keep_their_timelines_and_output_and_get_nothing_from_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"typed\n")
    text, errors = series("--runs", 3, "sh", "-c", "echo x >>n; echo n=$(wc -l <n); cat; ls /no; :",
                          stdin=reader)
    assert files() == [f"run-{i}.{kind}" for i in (1, 2, 3) for kind in ("jsonl", "log")]
    out, error = Path("r/run-2.log").read_text().splitlines()
    assert out == "n=2" and "/no" in error and Recorded("r/run-2.jsonl").lines == [out, error]
    assert Path("r/run-1.log").read_text().count("\n") == 2
    assert text.startswith("benchline: 3 runs of sh -c") and not errors
    assert "metric n 2 ± 1 1 3" in [" ".join(line.split()) for line in text.splitlines()]
    assert "! The runs got no input: stdin was a pipe" in text
    assert report("r") == text and text.endswith("timelines: r\n")


def test_sides_alternate_after_their_warm_ups_with_prepare_before_each():
    text, _ = series("--warmup", 1, "--runs", 2, "--prepare", "printf p >>order",
                     "--baseline", "sh -c 'printf B >>order'", "sh", "-c", "printf A >>order")
    assert Path("order").read_text() == "pBpA" * 3
    assert files() == [f"{side}/run-{i}.{kind}" for side in ("after", "before") for i in (1, 2)
                       for kind in ("jsonl", "log")]
    assert "\nbefore   sh -c 'printf B >>order' " in text and "input" not in text
    compared = run(BENCHLINE, "--compare", "r/before", "r/after").stdout.decode()
    assert text == report("r") == compared + "timelines: r\n"
    one_complaint(run(BENCHLINE, "--compare", "r", "r"), 2, "sides of its own")


def test_each_run_reads_a_file_from_the_same_position():
    Path("in").write_text("skipped\nrest\n")
    with open("in", "rb", buffering=0) as file:
        file.seek(len("skipped\n"))
        text, _ = series("--warmup", 1, "--runs", 2, "--prepare", "cat >>prepared",
                         "--baseline", "cat", "cat", stdin=file)
    assert [log.read_text() for log in Path("r").glob("*/*.log")] == ["rest\n"] * 4
    assert Path("prepared").read_text() == "" and "input" not in text


def test_buffering_is_left_alone_unless_it_is_asked_for():
    job = PYTHON, "-c", "import os; print('first'); os.write(1, b'second\\n')"
    for i, (options, first) in enumerate((([], "second"), (["--metric", "x=(y)"], "second"),
                                          (["-b", "line"], "first"), (["--phase", "x"], "first"),
                                          (["--phase-end", "x", "-b", "keep"], "second"))):
        run(BENCHLINE, "-o", i, "--runs", 1, *options, *job, check=True)
        assert Path(f"{i}/run-1.log").read_text().split()[0] == first, options


def test_every_baseline_is_a_side_and_is_judged_alone():
    text, _ = series("--runs", 2, "--fail-over", "t=10", "--baseline", "echo t=10s",
                     "--baseline", "echo t=30s", "echo", "t=9s", status=1)
    assert sorted(os.listdir("r")) == ["side-1", "side-2", "side-3"]
    assert "gate     side 2  failed: t +200.0% (limit 10%)\n         side 3  passed: t\n" in text
    again = run(BENCHLINE, "--report", "r", "--fail-over", "t=10")
    assert (again.returncode, again.stdout.decode()) == (1, text)


def test_each_sets_a_variable_and_replaces_its_name():
    values = [*"abcdefghij", ""]
    text, _ = series("--runs", 2, "--each", "v=" + ",".join(values),
                     "--prepare", "printf '(%s)' {v}$v >>order",
                     "sh", "-c", "printf %s '{v}{w}'${v}. >>order")
    assert Path("order").read_text() == "".join(f"({v}{v}){v}{{w}}{v}." for v in values) * 2
    assert re.findall(r"^v=(\w?) ", text, re.M) == values and report("r") == text
    whole = json.loads(report("r", "--export-json", "-"))
    assert [each["after_name"] for each in whole["comparisons"]] == [f"v={v}" for v in values[1:]]
    assert whole["runs"][2]["each"] == "v=b"


def test_each_can_name_the_program_and_hides_a_secret():
    series("--runs", 1, "--each", "tool=true,pwd", "{tool}")
    assert Path("r/after/run-1.log").read_text().startswith("/")
    done = run(BENCHLINE, "--runs", 1, "--each", "API_TOKEN=hunter1,hunter2", "true", check=True)
    assert b"before   API_TOKEN=" in done.stdout and b"hunter" not in done.stdout


def test_a_series_that_stops_early_compares_the_sides_that_ran():
    text, errors = series("--each", "code=0,5,0", "--fail-over", 5, "sh", "-c", "exit {code}",
                          status=5)
    assert text.startswith("benchline: after, the command exited 5\n") and "(side-2)" in errors
    assert sorted(os.listdir("r")) == ["side-1", "side-2"]
    done = run(BENCHLINE, "--baseline", "false", "--fail-over", 5, "true")
    assert done.returncode == 1 and b"two sides" not in done.stderr


def test_five_runs_in_a_new_folder_by_default():
    run(BENCHLINE, "-q", "--baseline", "true", "true", check=True)
    (folder,) = Path().glob("benchline-true-*")
    assert len(list(folder.glob("*/*.jsonl"))) == 10


def test_the_baseline_is_split_as_a_shell_would():
    line = r'''printf '[%s]' a\ b "c \" \\ \$ \d 'e'" '' f'g "h'"i" '\' j\
k  \
 '$HOME|' '''
    assert series("--runs", 1, "--baseline", line, "true")[1] == ""
    assert Path("r/before/run-1.log").read_bytes() == run("sh", "-c", line).stdout
    done = run(BENCHLINE, "-o", "s", "--runs", 1, "--baseline", "echo $HOME >f", "true")
    one_complaint(done, 0, "starts no shell")
    assert Path("s/before/run-1.log").read_text() == "$HOME >f\n"


def test_names_with_placeholders_and_exports():
    run(BENCHLINE, "--runs", 2, "-o", "new/%%p.%r/", "--export-json", "new/%%p.0/all.%r.json",
        "--export-html", "all.html", "true", check=True)
    assert len(json.loads(Path("new/%p.0/all.0.json").read_text())["runs"]) == 2
    assert "2 runs of true" in Path("all.html").read_text()
    text, _ = series("--baseline", "true", "--export-json", "-", "true")
    assert json.loads(text)["comparison"]["after_runs"] == 5


def test_bad_usage_runs_nothing_and_leaves_nothing():
    Path("job.sh").write_text("touch ran\n")
    for arguments, words in {
        "--runs 0": "from 1 to", "--runs 2x": "whole number", "--runs 99999999999": "whole number",
        "--runs 2 --warmup -1": "from 0 to", "--warmup 1": "add --runs",
        "--prepare true": "add --runs", "--runs 2 --live": "--live", "--baseline ' '": "empty",
        "--baseline \"a 'b\"": "not closed", "--what-if no-pin": "no-trim|keep-heap",
        "--what-if no-trim --baseline true": "together", "--fail-over 5": "add --baseline",
        "--each n=1": "two values", "--each 1,2": "a variable", "--each 2n=1,2": "a variable",
        "--each a=1,2 --each b=1,2": "only one", "--each a=1,2 --baseline true": "together",
        "--runs 2 --fail-over 5": "two sides", "--baseline true --fail-over -5": "percentage",
        "--baseline true --fail-over =5": "percentage", "--runs 2 -o job.sh": "needs a folder",
        "--runs 2 --export-json no/x": "No such file", "--runs 2 -o %x": "placeholder",
        "--baseline true --export-markdown job.sh": "an argument", "--runs 2 --report": "--runs",
    }.items():
        one_complaint(run(BENCHLINE, *shlex.split(arguments), "sh", "job.sh"), 125, words)
    one_complaint(run(BENCHLINE, "--baseline", "sh job.sh", "./missing"), 127, "./missing")
    assert os.listdir() == ["job.sh"]
    series("--runs", 1, "--prepare", "cp /bin/true built", "./built")


def test_a_process_id_with_a_command_is_refused_whatever_follows():
    for mode in ("-p", "--why"):
        for rest in ("-h", "--version", "--nonsense"):
            done = run(BENCHLINE, mode, os.getpid(), "ls", rest)
            one_complaint(done, 125, "no command")
            assert not done.stdout


def test_a_folder_with_runs_or_in_use_is_refused():
    series("--runs", 1, "--baseline", "true", "true")
    one_complaint(run(BENCHLINE, "-o", "r", "--runs", 1, "true"), 125, "already has runs")
    first = subprocess.Popen([BENCHLINE, "-o", "s", "--runs", "1", "--prepare",
                              "touch up; exec sleep 600", "true"])
    wait_for(Path("up").exists)
    one_complaint(run(BENCHLINE, "-o", "s", "--runs", 1, "true"), 125, "another benchline")
    first.terminate()
    assert first.wait() == -signal.SIGTERM


def test_a_failed_run_stops_the_series_and_shows_its_last_lines():
    job = r"echo >>n; [ $(wc -l <n) = 1 ] || { seq 30; printf 'bad\a'; exit 7; }"
    text, errors = series("--baseline", "true", "--fail-over", 1000, "sh", "-c", job, status=7)
    assert text.startswith("benchline: after, the command exited 7 (1 of 2 runs failed)\n")
    first, *lines = errors.splitlines()
    assert "run 2 of 5 (after) exited 7" in first and "r/after/run-2.log" in first
    assert lines == [f"  | {i}" for i in range(22, 31)] + ["  | bad\\x07"]
    assert len(files()) == 8


@cases("crash", "timeout", "prepare", "warm-up")
def test_other_failures(how):
    arguments, status, words = {
        "crash": (["sh", "-c", "kill -SEGV $$"], -signal.SIGSEGV, "was killed by SIGSEGV"),
        "timeout": (["--timeout", "0.1", "sleep", 600], 124, "run 1 of 3 timed out"),
        "prepare": (["--prepare", "echo why; exit 3", "true"], 3, "--prepare for run 1 of 3"),
        "warm-up": (["--warmup", 2, "false"], 1, "warm-up 1 of 2 exited 1"),
    }[how]
    _, errors = series("-q", "--runs", 3, *arguments, status=status)
    assert words in errors and ("| why" if how == "prepare" else "printed nothing") in errors
    assert "run-2.log" not in files()


# The third run leaves one process that ignores the signals, and one in a session of its own.
STUBBORN = """echo >>n; [ $(wc -l <n) -lt 3 ] && exit
    sh -c 'trap "" INT TERM; echo $$ >>pids; exec sleep 600' &
    setsid sh -c 'echo $$ >>pids; exec sleep 600' &
    trap 'echo got >>signals; exit 0' INT TERM; echo $$ >>pids; wait"""


@cases("Ctrl-C", "SIGTERM")
def test_an_interruption_reports_what_finished_and_leaves_nothing_running(how):
    terminal = Terminal(BENCHLINE, "-o", "r", "--runs", 9, "--kill-after", "0.1",
                        "sh", "-c", STUBBORN)
    terminal.expect("benchline: run 1 of 9")
    wait_for(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 3)
    terminal.expect("run 3 of 9")
    if how == "Ctrl-C":
        terminal.type("\x03")
    else:
        terminal.process.terminate()
    assert terminal.finish() == -(signal.SIGINT if how == "Ctrl-C" else signal.SIGTERM)
    assert b"2 runs of sh" in terminal.seen and b"in run 3 of 9, which is left out" in terminal.seen
    assert Path("signals").read_text() == "got\n"
    assert not any(state_of(pid) for pid in Path("pids").read_text().split())
    assert "2 runs of sh" in report("r") and "run-3.interrupted" in files()
    assert not os.listdir(os.environ["TMPDIR"])


def test_progress_gives_the_time_left_on_a_terminal_only():
    terminal = Terminal(BENCHLINE, "--runs", 999, "sleep", "0.1")
    terminal.expect(" of 999, about ")
    terminal.expect(" left")
    terminal.type("\x03")
    terminal.finish()
    quiet = Terminal(BENCHLINE, "-q", "--runs", 2, "true")
    assert (quiet.finish(), quiet.seen) == (0, b"")


def test_each_run_inherits_what_a_single_one_does():
    def arrange():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for job in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        run(BENCHLINE, "--runs", 2, "-o", job[0], *job, preexec_fn=arrange, check=True)
        assert Path(job[0], "run-2.log").read_bytes() == record(*job, preexec_fn=arrange).out


def what_if(name, *command, **options):
    return series("--what-if", name, "--runs", 1, *command, **options)[0]


def test_no_trim_takes_away_the_trims_and_their_faults():
    text = what_if("no-trim", target(ROOT / "examples/batches.c"), "trim", 32, 32, 32)
    assert re.search("^after .* with --what-if no-trim ", text, re.M) and "\n!" not in text
    assert abs(comparison()["faults"]["change"] * 4096 + 64 * MIB) < 4 * MIB
    before, after = Recorded("r/before/run-1.jsonl"), Recorded("r/after/run-1.jsonl")
    assert (len(before.calls("trim")), len(after.calls("trim"))) == (3, 0)
    assert after.records[0]["options"]["what_if"] == "no-trim"
    assert "--what-if no-trim" in report(after.path)
    assert "what_if" not in before.records[0]["options"]


def test_the_command_in_a_finding_runs_and_ends_the_churn():
    os.symlink(target("heaper.c"), "it's here")
    # Made up, since on a busy machine the kernel's share of a real run is too small for it.
    made = Timeline(argv=["./it's here", "churn"], machine={"page_bytes": 4096}).wait(1000)
    made.add("process", event="exit", pid=100, name="job", peak_rss_bytes=MIB, faults=10**5,
             system_cpu_ns=900 * MS)
    text = findings(made.end().save())["heap_churn"]
    check = text.partition("Check it: benchline ")[2]
    assert check.startswith("--what-if keep-heap ")
    done = run("sh", "-c", f"{BENCHLINE} -o r --runs 1 {check}", check=True)
    assert b"GLIBC_TUNABLES=" in done.stdout and comparison()["faults"]["ratio"] < 0.1
    assert "heap_churn" not in findings("r/after/run-1.jsonl")


def test_keep_heap_holds_the_heaps_of_threads_and_the_users_own_tunables():
    job = ("import os, threading; print(os.environ['GLIBC_TUNABLES'])\n"
           "def churn():\n for _ in range(6): x = [b'x' * (1 << 20) + b'y' for _ in range(150)]; "
           "del x\nthreading.Thread(target=churn).start()")
    what_if("keep-heap", PYTHON, "-c", job, env={"GLIBC_TUNABLES": "glibc.malloc.arena_max=9"})
    before, after = facts("r/before/run-1.jsonl"), facts("r/after/run-1.jsonl")
    assert after["faults"] * 4096 < 1.4 * after["peak_rss_bytes"] < before["faults"] * 4096
    assert Path("r/after/run-1.log").read_text().startswith("glibc.malloc.arena_max=9:")


def test_huge_pages_are_asked_for_or_the_reason_is_given():
    text = what_if("huge-pages", "true")
    modes = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    possible = modes.exists() and "[madvise]" in modes.read_text()
    assert ("could not take effect" not in text) == possible
    assert ("GLIBC_TUNABLES=glibc.malloc.hugetlb=1" in text) == possible
    switch_off = ("import ctypes, os, sys; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0); "  # THP_DISABLE
                  "os.execv(sys.argv[1], sys.argv[1:])")
    done = run(PYTHON, "-c", switch_off, BENCHLINE, "--what-if", "huge-pages", "--runs", 1, "true")
    assert b"! --what-if huge-pages could not take effect: huge pages are off" in done.stdout


@cases("no trim", "static", "static child", "static tunables", "uncovered", "jemalloc", "set")
def test_a_change_that_could_not_take_effect_says_so(why):
    static = [target("trimmer.c", "-static"), "repeat", "1"]
    jemalloc = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)
    if why == "jemalloc" and not jemalloc:
        raise Skip("jemalloc is not installed")
    arguments, words = {
        "no trim": (["no-trim", "true"], "malloc_trim was never called"),
        "static": (["no-trim", *static], "in a static program"),
        "static child": (["no-trim", "--ptrace", "always", "env", *static], "in a static program"),
        "static tunables": (["keep-heap", *static], "may not be glibc's"),
        "uncovered": (["no-trim", "env", "-i", "true"], "not covered"),
        "jemalloc": (["keep-heap", "sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:{jemalloc} env"],
                     "libjemalloc"),
        "set": (["huge-pages", "true"], "on both sides"),
    }[why]
    tunables = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000"
    environment = {"GLIBC_TUNABLES": tunables} if why == "set" else {}
    (warning,) = [line for line in what_if(*arguments, env=environment).splitlines()
                  if line.startswith("! --what-if")]
    assert words in warning
