"""The main job: options, statuses, the timeline file and the summary."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support import (
    BENCHLINE,
    BUILD,
    MIB,
    MS,
    PYTHON,
    ROOT,
    Recorded,
    cases,
    facts,
    near,
    need,
    one_complaint,
    record,
    report,
    run,
    slow,
    start,
    state_of,
    target,
    wait_for,
    wait_for_timeline,
)

BAD_USAGE = {
    "": "no command",
    "--bogus true": "--bogus",
    "--qui true": "--quiet",
    "-z true": "-z",
    "-o": "needs a value",
    "-i fast true": "fast",
    "-i 0 true": "above zero",
    "-i -1 true": "-1",
    "-i 1e3 true": "1e3",
    "-i 5x true": "5x",
    "-i 1us true": "1ms",
    "--timeout=nan true": "nan",
    "-b full true": "line|none|keep",
    "--ptrace on true": "auto|always|never",
    "--phase ( true": "--phase",
    "--live=1 true": "takes no value",
    "-p me": "process id",
    "-p 1 true": "no command",
    "--timeline true": "--timeline",
    "--compare a": "two files",
    "--report a --why 1": "cannot be used with",
    "--compare a b --fail-over x": "percentage",
    "--no-capture --pty true": "--no-capture",
    "-o %x true": "%x",
    "-o a% true": "placeholder",
    "-o - true": "standard output",
    "-o no/folder/t true": "No such file",
    "-o . true": "Is a directory",
    "--export-json - true": "stdout is the command's",
    "--export-csv no/c true": "no/c",
    "-o same --export-json same true": "both",
    "--export-csv x --export-json x true": "both",
}


def test_bad_usage_gets_one_line_and_leaves_nothing():
    for arguments, cause in BAD_USAGE.items():
        one_complaint(run(BENCHLINE, *arguments.split()), 125, cause)
        assert not os.listdir() and not os.listdir(os.environ["TMPDIR"]), arguments


def test_help_and_version():
    assert b"--no-capture" in run(BENCHLINE, "--help", check=True).stdout
    assert re.fullmatch(rb"benchline \d+\.\d+\.\d+\n", run(BENCHLINE, "--version").stdout)


def test_options_end_at_the_command():
    assert record("-i2s", "echo", "--help", "-o", "x").out == b"--help -o x\n"
    assert record("--buffer=keep", "--", "echo", "--").out == b"--\n"


def test_commands_that_cannot_start():
    Path("plain").write_text("echo hi\n")
    Path("script").write_text("#!/no/such/shell\n")
    Path("script").chmod(0o755)
    Path("old.jsonl").write_text("precious")
    for command, status, cause in [
        (".", 126, "directory"),
        ("./", 126, "directory"),
        ("no-such", 127, "not found"),
        ("./plain", 126, "denied"),
        ("./script", 127, "interpreter"),
        ("", 127, "not found"),
    ]:
        one_complaint(run(BENCHLINE, "--export-json", "e.json", command), status, cause)
        one_complaint(run(BENCHLINE, "-o", "old.jsonl", command), status, cause)
    assert sorted(os.listdir()) == ["old.jsonl", "plain", "script"]
    assert Path("old.jsonl").read_text() == "precious" and not os.listdir(os.environ["TMPDIR"])


def test_the_timeline_never_overwrites_what_the_run_uses():
    Path("job").write_text("#!/bin/sh\n")
    Path("job").chmod(0o755)
    one_complaint(run(BENCHLINE, "-o", "job", "./job"), 125, "the command")
    with open("job") as source, open("log", "w") as log:
        one_complaint(run(BENCHLINE, "-o", "job", "cat", stdin=source), 125, "standard input")
        one_complaint(run(BENCHLINE, "-o", "log", "true", stdout=log), 125, "standard output")
    assert Path("job").read_text() == "#!/bin/sh\n"


def test_a_forgotten_file_name_costs_no_file():
    Path("script").write_text("echo hi\n")
    for option in ("-o", "--export-json"):
        one_complaint(run(BENCHLINE, option, "script", "sh", "./script"), 125, "an argument")
        one_complaint(run(BENCHLINE, option, "script", "dd", "if=script"), 125, "an argument")
    assert os.listdir() == ["script"] and Path("script").read_text() == "echo hi\n"
    Path("t.jsonl").touch()
    for _ in ("empty", "an earlier timeline"):
        record("true", "t.jsonl")
    kept = Path(record("true", path="u.jsonl").path).read_bytes()
    for mode, rest in ((["--report"], "t.jsonl"), ([], "true")):
        one_complaint(run(BENCHLINE, *mode, "--export-html", "u.jsonl", rest), 125, "a timeline")
    assert Path("u.jsonl").read_bytes() == kept
    for _ in ("new", "an earlier export"):
        report("t.jsonl", "--export-json", "e.json", "--export-trace", "trace.json")


@cases("exit 7", "SEGV", "KILL", "TERM")
def test_status(how):
    if how == "exit 7":
        assert record("sh", "-c", how, status=7).exit["code"] == 7
        return
    number = getattr(signal, f"SIG{how}")
    result = record("sh", "-c", f"kill -{how} $$", status=-number)
    assert (result.exit["signal"], result.exit["signal_name"]) == (number, f"SIG{how}")
    assert "code" not in result.exit


def test_benchline_dumps_no_core_of_its_own():
    script = f"ulimit -c $(ulimit -Hc); exec {BENCHLINE} -q sh -c 'ulimit -c 0; kill -SEGV $$'"
    status = os.waitpid(subprocess.Popen(["sh", "-c", script]).pid, 0)[1]
    assert os.WTERMSIG(status) == signal.SIGSEGV and not os.WCOREDUMP(status)


def test_run_record_and_default_name():
    done = run(BENCHLINE, "/bin/echo", "a b", env={"SECRET": "hunter2", "SLURM_PROCID": "3"})
    (name,) = os.listdir()
    assert re.fullmatch(r"benchline-echo-\d{8}-\d{6}-\d+\.jsonl", name)
    assert done.stderr.endswith(f"timeline: {name}\n".encode())
    first = Recorded(name).records[0]
    assert (first["argv"], first["cwd"], first["rank"]) == (["/bin/echo", "a b"], os.getcwd(), 3)
    assert first["host"] == os.uname().nodename and first["machine"]["kernel"] == os.uname().release
    assert "hunter2" not in Path(name).read_text() and not os.listdir(os.environ["TMPDIR"])


def test_placeholders_and_replacing():
    job = subprocess.Popen([BENCHLINE, "-q", "-o", "%p-%h-%r-%%", "true"])
    assert job.wait() == 0 and os.listdir() == [f"{job.pid}-{os.uname().nodename}-0-%"]
    Path("t.jsonl").write_text("x" * 100_000)
    assert record("true").exit["code"] == 0


def test_eight_ranks_in_one_folder():
    jobs = [subprocess.Popen([BENCHLINE, "-q", "true"]) for _ in range(8)]
    assert [job.wait() for job in jobs] == [0] * 8
    assert [Recorded(name).exit["code"] for name in os.listdir()] == [0] * 8


def test_a_file_in_use_is_refused():
    job = start("sh", "-c", "echo ready; cat")
    job.stdout.readline()
    one_complaint(run(BENCHLINE, "-o", "t.jsonl", "true"), 125, "%r")
    job.communicate()
    assert Recorded("t.jsonl").lines == ["ready"]


def test_a_huge_command_line_still_opens():
    assert record("true", *["\x01" * 100_000] * 10).facts["argv"][-1] == "…"


def test_trim_of_300_mib():
    result = record(target("trimmer.c"), "release", 300)
    (call,), (entry,) = result.calls("trim"), result.of("enter")
    near(call["bytes"], 300 * MIB, 0.03)
    assert call["bytes"] == call["rss_before_bytes"] - call["rss_after_bytes"]
    assert (call["name"], call["result"]) == ("malloc_trim", 1) and call["faults"] >= 0
    assert call["pid"] == call["tid"] == entry["tid"] == result.of("process")[0]["pid"]
    assert entry["t_ns"] <= call["start_ns"] < call["start_ns"] + call["dur_ns"] <= call["t_ns"]
    near(float(re.search(r"([\d.]+) MiB released", report(result.path))[1]), 300, 0.03)


SUMMARIES = {
    "phases": lambda: ["--phase", r"^== (\w+)", BUILD / "examples/phases"],
    "odd bytes": lambda: ["--phase", "p.*", "printf", r"p\377\033[31m x\351=5\n\0 k=1,5", "\udcff"],
    "tree": lambda: ["sh", "-c", "env -i /bin/true; sleep 0.1 | cat; kill -TERM $$"],
}


@cases(*SUMMARIES)
def test_summary_and_report_are_the_same_bytes(name):
    done = run(BENCHLINE, "-o", "t.jsonl", "--export-json", "run.json", *SUMMARIES[name]())
    summary = done.stderr[done.stderr.index(b"benchline: ") :].decode()
    assert summary == report("t.jsonl", "--export-json", "again.json") and "\x1b" not in summary
    assert Path("run.json").read_bytes() == Path("again.json").read_bytes()
    assert json.loads(Path("run.json").read_text())["format"] == 1


def test_zero_calls_and_unseen_calls_look_different():
    seen = record("true")
    assert "0 calls" in report(seen.path) and seen.facts["calls"]["trim"]["count"] == 0
    unseen = record("--ptrace", "never", target("trimmer.c", "-static", optional=True))
    assert "0 calls" not in report(unseen.path) and "could not be seen" in report(unseen.path)
    assert unseen.facts["calls"] == {} and unseen.facts["coverage"] == "none"


def test_live_view_replaces_the_output():
    job = start(
        "--live", "sh", "-c", rf"printf 'a\033b\n'; read x; {target('trimmer.c')}; echo z >&2"
    )
    while not job.stdout.readline().endswith(rb"out     a\x1bb" b"\n"):
        pass
    rest, errors = job.communicate(b"\n")
    assert re.search(rb"call +malloc_trim took .*err     z\n", rest, re.S) and not errors
    assert report("t.jsonl", "--timeline").encode().endswith(rest)


def test_fixed_interval_writes_every_sample():
    def enough():
        return Path("t.jsonl").exists() and Path("t.jsonl").read_text().count('"sample"') >= 20

    job = start("-i", "20ms", "cat")
    wait_for(enough)
    job.communicate()
    times = [sample["t_ns"] for sample in Recorded("t.jsonl").of("sample")]
    assert len({time // (20 * MS) for time in times}) == len(times)
    assert min(later - earlier for earlier, later in zip(times, times[1:])) < 100 * MS


@slow
def test_a_command_that_is_gone_before_its_sample_is_not_called_hidden():
    for step in range(300):
        assert not record("-i", "1ms", "sleep", step / 50_000).of("note", code="no_proc")


def test_a_quiet_run_writes_few_samples():
    assert 2 <= len(record("sleep", 1.5).of("sample")) <= 12


@cases("c", "no-pie", "c++", "c89")
def test_marks_from_the_header(kind):
    flags = {"no-pie": ["-no-pie", "-fno-pic"], "c89": ["-std=c89", "-pedantic-errors"]}.get(
        kind, []
    )
    program = target(
        "marked.c", f"-I{ROOT}/common", *flags, compiler="c++" if kind == "c++" else "cc"
    )
    assert run(program, check=True).stdout == b"inside\n"
    steps = [
        (r.get("kind"), r.get("name", r.get("text")))
        for r in record(program).records
        if r["type"] in ("mark", "line")
    ]
    assert steps == [
        ("begin", "outer"),
        (None, "inside"),
        ("begin", "inner"),
        ("point", "point"),
        ("end", "inner"),
        ("end", "outer"),
    ]


def test_example_shows_two_phases_held_together():
    def phases(*arguments):
        result = record(BUILD / "examples/held_together", *arguments)
        return {phase["name"]: phase for phase in result.facts["phases"]}

    held, freed = phases(), phases("--free-early")
    near(held["witness"]["peak_rss_bytes"], 200 * MIB, 0.05)
    near(held["prove"]["peak_rss_bytes"], 400 * MIB, 0.05)
    assert held["prove"]["start_rss_bytes"] >= 190 * MIB
    near(freed["prove"]["peak_rss_bytes"], 200 * MIB, 0.05)


@cases("anywhere", "in a reading")
def test_a_late_launcher_books_no_later_memory_to_a_phase(held_up):
    code = """import ctypes, sys
mark = ctypes.CDLL(None).benchline_emit_v1
mark(1, b"small"); input(); mark(2, b"")
mark(1, b"large"); memory = b"x" * (200 << 20); open("allocated", "w"); sys.stdin.read()"""
    stopper = target("delays.c", "-DSTOP_IN_PREAD", "-shared", "-fPIC")
    job = start(PYTHON, "-c", code, env={**os.environ, "LD_PRELOAD": stopper})
    wait_for_timeline(lambda seen: seen.of("mark"))
    job.send_signal(signal.SIGSTOP) if held_up == "anywhere" else Path("stop").touch()
    wait_for(lambda: state_of(job.pid) == "T")
    job.stdin.write(b"\n")
    wait_for(Path("allocated").exists)
    time.sleep(0.5)
    job.send_signal(signal.SIGCONT)
    wait_for_timeline(lambda seen: any(s["rss_bytes"] > 200 * MIB for s in seen.of("sample")))
    job.communicate()
    small, large = Recorded("t.jsonl").facts["phases"]
    assert small["peak_rss_bytes"] < 50 * MIB and large["peak_rss_bytes"] > 200 * MIB


def foreign_program(name):
    if name == "python":
        return [PYTHON, "-c", "x = [str(i) for i in range(1500000)]; x.sort()"]
    if name == "sort":
        Path("big").write_text("".join(f"{i * 7919 % 1000003}\n" for i in range(1_000_000)))
        return ["sort", "-o", "sorted", "big"]
    Path("Makefile").write_text(
        f"all: a b c d\n%:\n\tcc -O2 -c -w -D_GNU_SOURCE {ROOT}/tests/targets/worker.c -o $@"
    )
    return ["make", "-s", "-j4"]


@slow
@cases("python", "sort", "make")
def test_agrees_with_gnu_time(name):
    need("/usr/bin/time")
    result = record("/usr/bin/time", "-f", "%M %U %S", *foreign_program(name))
    kib, user, system = map(float, result.err.split())
    assert abs(result.exit["cpu_ns"] / 1e9 - user - system) < 0.05
    # GNU time gives the largest single process, and benchline the sum if that is larger.
    largest_sum = max(sample["rss_bytes"] for sample in result.of("sample"))
    near(result.exit["peak_rss_bytes"], max(kib * 1024, largest_sum), 0.02)
    if name != "make":
        near(result.exit["peak_rss_bytes"], kib * 1024, 0.08)
    assert facts(result.path)["coverage"] == "full"
