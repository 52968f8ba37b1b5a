"""--why on processes started without benchline, and the same verdicts in a run."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support import (
    BENCHLINE,
    BUILD,
    PYTHON,
    ROOT,
    Recorded,
    Skip,
    cases,
    mock_cuda,
    need,
    one_complaint,
    run,
    start,
    state_of,
    target,
    users,
    wait_for,
)

DAEMON = BUILD / "examples/daemon"
STUCK = "".join(f"TIMING: request={i} serve_ms=100\n" for i in (1, 2, 3))


def why(pid, *options):
    done = run(BENCHLINE, "--why", pid, *options, "--export-json", "why.json", check=True)
    return json.loads(Path("why.json").read_text()), done.stdout.decode()


def worker(*arguments, **options):
    process = subprocess.Popen(
        [target("worker.c"), *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )
    process.stdout.readline()
    return process


def daemon(program=DAEMON, **options):
    return subprocess.Popen([program, "600"], stdout=open("log", "wb"), **options)


def settled(pid, condition, *options):
    """The answer once the process has got where the test wants it."""
    return wait_for(lambda: (answer := why(pid, *options)) and condition(answer[0]) and answer)


@cases("dynamic", "static and stripped")
def test_prints_the_stuck_lines_of_the_example_daemon(kind):
    program = (
        DAEMON
        if kind == "dynamic"
        else target(ROOT / "examples/daemon.c", "-static", "-s", optional=True)
    )
    process = daemon(program)
    answer, text = settled(process.pid, lambda a: a["stdout"].get("pending_text") == STUCK)
    assert answer["stdout"] == {
        "target": f"{os.getcwd()}/log",
        "buffering": "full",
        "pending_bytes": len(STUCK),
        "pending_text": STUCK,
    }
    assert answer["verdict"] == "blocked" and "a sleep" in answer["waiting_on"][0]
    assert "| TIMING: request=3" in text and Path("log").read_bytes() == b"" and "CUDA" not in text


def test_finds_stuck_lines_behind_a_wrapper_script():
    shell = subprocess.Popen(["sh", "-c", f"{DAEMON} 600 >log; :"])
    wait_for(lambda: "| TIMING: request=1" in why(shell.pid)[1])
    assert "a child" in why(shell.pid)[0]["waiting_on"][0]
    assert why(shell.pid, "--expect", "TIMING:")[0]["expect"]["found_in"] == [str(DAEMON)]
    assert "it and 1 descendant have" in why(shell.pid, "--expect", "no such text")[1]


def test_the_job_comes_before_a_benchline_in_front_of_it():
    job = start(target("worker.c"), "resident", 1)
    job.stdout.readline()
    answer, _ = settled(job.pid, lambda answer: "a read of stdin" in str(answer["waiting_on"]))
    assert answer["waiting_on"][0].startswith("worker (pid")


def waiting(*argv, **options):
    """Starts a program that prints to stderr once it has written, and then reads its stdin."""
    options.setdefault("stdout", subprocess.DEVNULL)
    process = subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    process.stderr.readline()
    return process


@cases("", "-static -s", "-DCLOSES_STDOUT")
def test_shows_the_text_of_other_streams(flags):
    process = waiting(target("producers/logs.c", *flags.split(), optional=True), "fopen", "wait")
    answer, text = why(process.pid)
    assert answer["files"] == [{"pid": process.pid, "target": f"{os.getcwd()}/job.log",
                                "pending_bytes": 14, "pending_text": "line 1\nline 2\n"}]
    assert "job.log holds 14 B" in text and "| line 2" in text and "--follow" in text


def test_shows_the_streams_of_descendants():
    shell = waiting("sh", "-c", f"{target('producers/logs.c')} fopen wait; :")
    assert "in its descendant logs" in why(shell.pid)[1]


@cases("bare", "wrapped")
def test_gives_no_all_clear_for_a_buffer_that_is_not_used(how):
    prefix = [BENCHLINE, "-q", "-o", "t.jsonl"] * (how == "wrapped")
    for flags, words in ([], "C's stdout"), (['-DMARKER="GHCRTS"'], "hSetBuffering"):
        process = waiting(*prefix, target("producers/holds.c", *flags), "wait")
        answer, text = why(int(Path("pid").read_text()), "--expect", "x")
        process.communicate()
        assert "holds nothing" not in text and words in text
        assert answer["stdout"]["buffering"] == "unknown"


READY = "echo >&2; read line"
RUNTIMES = {
    "Python": lambda: [PYTHON, "-c", f"import os; print(1); os.system('{READY}')"],
    "Perl": lambda: ["perl", "-e", f"print 1; system '{READY}'"],
    "Ruby": lambda: ["ruby", "-e", f"puts 1; system '{READY}'"],
    "Node": lambda: ["node", "-e", "console.error(); process.stdin.resume()"],
    "OCaml": lambda: [target("producers/holds.c", '-DMARKER="OCAMLRUNPARAM"'), "wait"],
}


@cases(*RUNTIMES)
def test_names_the_runtimes_own_buffer(name):
    argv = RUNTIMES[name]()
    need(argv[0])
    answer, text = why(waiting(*argv).pid)
    assert answer["runtime"] == name and f"{name}'s" in text and "holds nothing" not in text
    advice = re.search(r"^runtime .* cannot be read here(.*)$", text, re.M)[1]
    assert bool(advice) == (name != "Node"), "Node writes its lines by itself"
    assert ("run it under benchline" in advice) == (name not in ("Node", "OCaml"))


def test_says_first_that_a_mostly_blocked_process_writes():
    code = "import time\nwhile True: print('tick', flush=True); time.sleep(0.1)"
    ticking = subprocess.Popen([PYTHON, "-c", code], stdout=subprocess.PIPE)
    ticking.stdout.readline()
    said = r"wrote \d+ B just now, and otherwise is blocked\n"
    wait_for(lambda: re.search(said, why(ticking.pid)[1]))
    assert "wrote" not in why(waiting("sh", "-c", READY).pid)[1]


def test_does_not_send_a_wrapped_job_to_benchline():
    job = waiting(BENCHLINE, "-q", "-o", "t.jsonl", target("producers/unfinished.c"), "wait")
    text = why(job.pid)[1]
    assert "| case large:" in text and "-b none" in text and "under benchline" not in text
    assert "runtime" not in text


def test_names_a_parent_that_collects_the_output():
    child = ["sh", "-c", f"echo $$ >pid; {READY}"]
    parent = waiting(PYTHON, "-c", f"import subprocess as s; s.run({child}, stdout=s.PIPE)")
    answer, text = why(int(Path("pid").read_text()))
    assert [reader["pid"] for reader in answer["stdout"]["readers"]] == [parent.pid]
    assert f"(pid {parent.pid}). A parent may keep" in text
    assert f"(pid {parent.pid}). A parent may keep" in why(parent.pid)[1]


def test_names_the_next_stage_of_a_pipeline():
    shell = waiting("sh", "-c", f"sh -c 'echo $$ >pid; {READY}' | cat")
    _, text = settled(int(Path("pid").read_text()),
                      lambda answer: [r["name"] for r in answer["stdout"]["readers"]] == ["cat"])
    assert "read by cat" in text and "A parent" not in text and "read by" not in why(shell.pid)[1]


def test_expect_searches_the_script():
    script = Path("job.sh").resolve()
    script.write_text(f"{READY}; echo a rare text")
    Path("data").write_text("only in the data")
    process = waiting("sh", "job.sh", "data")
    assert why(process.pid, "--expect", "a rare text")[0]["expect"]["found_in"] == [str(script)]
    assert why(process.pid, "--expect", "only in the data")[0]["expect"]["found_in"] == []
    script.write_text("another")
    assert "job.sh was changed after" in why(process.pid, "--expect", "another")[1]
    inline = waiting("sh", "-c", f"{READY}; echo a rare text")
    assert "found in the command line" in why(inline.pid, "--expect", "a rare text")[1]


def test_a_poll_names_only_the_descriptors_in_use():
    code = "import ctypes as c; c.CDLL(None).poll((c.c_int * 8)(-1, 1, -1, 1, -1, 1, 0, 1), 4, -1)"
    process = subprocess.Popen([PYTHON, "-c", code], stdin=subprocess.PIPE)
    answer, _ = settled(process.pid, lambda answer: "poll" in str(answer["waiting_on"]))
    assert "a poll of stdin" in answer["waiting_on"][0] and " or " not in answer["waiting_on"][0]


def test_line_buffered_with_cuda_hints_at_device_printf():
    environment = {**os.environ, "LD_PRELOAD": mock_cuda.driver()}
    process = subprocess.Popen(
        ["stdbuf", "-oL", DAEMON, "600"], stdout=subprocess.PIPE, env=environment
    )
    process.stdout.readline()
    assert "CUDA" not in why(process.pid)[1]
    answer, text = why(process.pid, "--expect", "x")
    assert answer["stdout"]["buffering"] == "line" and answer["stdout"]["pipe_full"] is False
    assert "Hint: CUDA is loaded" in text


def test_expect_tells_the_running_file_from_the_one_on_disk():
    path = os.path.abspath(shutil.copy(DAEMON, "daemon"))
    process = daemon(path)
    assert why(process.pid, "--expect", "serve_ms=")[0]["expect"] == {
        "found_in": [path],
        "rebuilt": [],
        "deleted": [],
    }
    assert "libc" in why(process.pid, "--expect", "GNU C Library")[0]["expect"]["found_in"][0]
    os.unlink(path)
    assert why(process.pid, "--expect", "serve_ms=")[0]["expect"] == {
        "found_in": [path],
        "rebuilt": [],
        "deleted": [path],
    }
    Path(path).write_bytes(b"a new printf")
    answer, text = why(process.pid, "--expect", "a new printf")
    assert (
        answer["expect"] == {"found_in": [], "rebuilt": [path], "deleted": []} and "restart" in text
    )


def ahead_of_other_work():
    try:
        os.nice(-20)
        Path("/proc/self/autogroup").write_text("-20")
    except OSError:
        pass


def seconds_off_cpu(pid):
    """A clock that runs while a process with one busy thread has no CPU."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return time.monotonic() - (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def why_while_it_has_a_cpu(pid):
    """On a busy machine a process really is starved, if it waits for 0.27 s of --why's 0.6 s."""
    for _ in range(20):
        before = seconds_off_cpu(pid)
        answer = why(pid)[0]
        if seconds_off_cpu(pid) - before < 0.24:
            return answer
    raise Skip("the machine is too busy to give a process a CPU of its own")


@cases("busy", "join")
def test_computing(mode):
    answer = why_while_it_has_a_cpu(worker(mode, preexec_fn=ahead_of_other_work).pid)
    assert answer["verdict"] == "computing"
    if mode == "join":
        assert "to end" in answer["waiting_on"][0]


def test_deadlock():
    answer, _ = settled(worker("deadlock").pid, lambda a: len(a["waiting_on"]) == 2)
    assert answer["verdict"] == "blocked" and all(
        "a lock held by thread" in w for w in answer["waiting_on"]
    )


def test_full_pipe():
    process = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
    answer, text = settled(process.pid, lambda a: a["stdout"].get("pipe_full"))
    assert answer["verdict"] == "blocked" and "a write to stdout" in answer["waiting_on"][0]
    assert "its reader is not reading" in text


def test_a_busy_past_does_not_count():
    answer = why(worker("named", "700").pid)[0]
    assert answer["verdict"] == "blocked" and answer["waiting_on"][0].startswith("a) R 1 (b (pid")
    assert "a read of stdin" in answer["waiting_on"][0]


def test_stopped():
    process = worker("busy")
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(process.pid) == "T")
    assert why(process.pid)[0]["verdict"] == "stopped" and state_of(process.pid) == "T"


def one_cpu():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def test_four_busy_loops_on_one_core():
    processes = [worker("busy", preexec_fn=one_cpu) for _ in range(4)]
    answer = why(processes[0].pid)[0]
    assert answer["verdict"] == "starved" and "Other work shares its CPUs" in answer["evidence"]


def test_without_permission():
    other = users.as_user()
    process = daemon()
    argv = [users.install(), "--why", process.pid, "--expect", "x"]
    text = wait_for(
        lambda: b"is blocked" in (out := run(*argv, check=True, **other).stdout) and out
    )
    assert b"no permission" in text and b"sudo" in text


def test_memory_now_and_at_its_peak():
    process = waiting(PYTHON, "-c", "import sys; kept = b'x' * (50 << 20); b'y' * len(kept); "
                                    "print(file=sys.stderr); input()")
    answer, text = why(process.pid)
    memory = answer["memory"]
    assert 50 << 20 < memory["rss_bytes"] + memory["swap_bytes"] < 100 << 20
    assert memory["peak_rss_bytes"] > 100 << 20
    assert re.search(r"^memory +RSS .*, peak so far 1\d\d\.\d MiB, swap ", text, re.M)


def test_no_such_process():
    one_complaint(run(BENCHLINE, "--why", "2000000000"), 2, "no such process")


@cases("blocked", "starved")
def test_a_long_stretch_becomes_a_finding(verdict):
    command = [
        target("worker.c"),
        *{"blocked": ["deadlock"], "starved": ["workers", 600_000]}[verdict],
    ]
    job = start("--timeout", 4.5, *command, preexec_fn=one_cpu)
    job.communicate()
    result = Recorded("t.jsonl")
    assert result.of("state", verdict=verdict)[0]["since_ns"] < result.exit["t_ns"] / 2
    assert {"blocked": "a lock", "starved": "for a CPU"}[verdict] in result.findings[verdict]


def test_after_the_main_thread_has_exited():
    answer = why(worker("headless", "1").pid)[0]
    assert answer["stdout"]["target"].startswith("pipe:") and not answer["permission_refused"]
