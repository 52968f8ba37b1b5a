"""Signals, stops, timeouts, and what happens to the job when the launcher fails."""
import os
import random
import signal
import subprocess
import time
from pathlib import Path

from support import (
    BENCHLINE,
    Recorded,
    cases,
    facts,
    record,
    report,
    run,
    start,
    state_of,
    target,
    wait_for,
)
from support.crashing import CRASH, faulty
from support.producers import descendants

DONE = signal.SIGRTMIN + 5


def has_no_signal_pending(pid):
    return "ShdPnd:\t0000000000000000" in Path(f"/proc/{pid}/status").read_text()


def ready_pid(job):
    return int(job.stdout.readline().split()[1])


@cases(
    "INT",
    "TERM",
    "HUP",
    "USR1",
    "WINCH",
    "ALRM",
    "CONT",
    "RTMAX",
    "ABRT",
    "SEGV",
    "BUS",
    "FPE",
    "ILL",
    "SYS",
    "TRAP",
    "ABRT to the group",
    "INT to the group",
    "TERM to the group",
    "RTMIN to the group",
    "INT, traced",
)
def test_exactly_one_delivery(case):
    number = getattr(signal, "SIG" + case.split()[0].strip(","))
    program = target("worker.c", *["-static"] * ("traced" in case), optional=True)
    job = start(program, "signals", int(number), start_new_session=True)
    ready_pid(job)
    wait_for(lambda: b'"process"' in Path("t.jsonl").read_bytes())
    for _ in range(3):
        (os.killpg if "group" in case else os.kill)(job.pid, number)
        assert job.stdout.readline() == b"got\n"
        wait_for(lambda: has_no_signal_pending(job.pid))  # or the next would merge with it
    job.send_signal(DONE)
    assert job.communicate()[0] == b"count 3\n"


def test_two_signals_for_the_group_that_merge_in_a_slow_keeper_are_not_repeated():
    job = start(target("worker.c"), "signals", int(signal.SIGINT), start_new_session=True)
    command = ready_pid(job)
    (keeper,) = wait_for(
        lambda: [
            pid
            for pid in descendants(job.pid)
            if Path(f"/proc/{pid}/comm").read_text() == "bl-keeper\n"
        ]
    )
    os.kill(keeper, signal.SIGSTOP)
    wait_for(lambda: state_of(keeper) == "T")
    for _ in range(2):
        wait_for(lambda: has_no_signal_pending(job.pid))
        os.killpg(job.pid, signal.SIGINT)
        wait_for(lambda: has_no_signal_pending(command))
    os.kill(keeper, signal.SIGCONT)
    wait_for(lambda: has_no_signal_pending(job.pid))
    job.send_signal(DONE)
    assert job.communicate()[0] == b"got\ngot\ncount 2\n"


def test_a_signal_for_the_parent_does_not_come_back():
    assert record("sh", "-c", "kill -USR1 $PPID; sleep 0.2; echo alive").out == b"alive\n"


def test_an_inherited_alarm_reaches_the_command():
    record("sleep", 600, status=-signal.SIGALRM, preexec_fn=lambda: signal.alarm(1))


def test_a_stop_is_mirrored_and_ends_when_the_command_is_continued():
    job = start(target("worker.c"), "resident", 1, preexec_fn=os.setpgrp)
    pid = ready_pid(job)
    job.send_signal(signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert state_of(pid) == "T"
    os.kill(pid, signal.SIGCONT)
    job.communicate()
    assert job.returncode == 0 and Recorded("t.jsonl").of("note", code="paused")


def test_sigkill_takes_the_command_along():
    job = start(target("worker.c"), "resident", 1)
    pid = ready_pid(job)
    job.kill()
    wait_for(lambda: not state_of(pid) and not os.listdir(os.environ["TMPDIR"]))
    assert facts("t.jsonl")["complete"] is False


@cases("SEGV", "ABRT", "SEGV, traced")
def test_a_crash_of_the_launcher_costs_the_job_nothing(case):
    program = target("trimmer.c", *["-static"] * ("traced" in case), optional=True)
    options = ["--ptrace", "always"] * ("traced" in case)
    script = f"seq 1000000; {program} repeat 3000; echo end >&2; exit 5"
    job = start(*options, "sh", "-c", script, env=faulty())
    first = job.stdout.read(1000)
    Path(case[:4]).touch()
    rest, errors = job.communicate()
    assert first + rest == run("seq", "1000000").stdout and job.returncode == 5
    assert b"crashed" in errors and errors.endswith(b"end\n")
    assert "incomplete" in report("t.jsonl")
    wait_for(lambda: not os.listdir(os.environ["TMPDIR"]))


@cases("a run", "a series", "after a crash")
def test_sigabrt_from_outside_ends_the_job(case):
    script = "trap 'touch aborted; trap - ABRT; kill -ABRT $$' ABRT; touch up\n"
    script += "while :; do sleep 0.01; done"
    first = f"{CRASH}; " * (case == "after a crash")
    options = ["--runs", 2] * (case == "a series")
    job = start(*options, "sh", "-c", "ulimit -c 0; " + first + script, env=faulty())
    wait_for(Path("up").exists)
    job.send_signal(signal.SIGABRT)
    assert job.wait(20) == -signal.SIGABRT and Path("aborted").exists()
    assert (b"crashed" in job.stderr.read()) == bool(first)
    assert case != "a run" or Recorded("t.jsonl").exit["signal_name"] == "SIGABRT"


def test_a_stopped_launcher_does_not_hold_the_job():
    with open("log", "wb") as log:
        job = start("--no-capture", target("trimmer.c"), "gated", 50_000, stdout=log)
    wait_for(
        lambda: b"ready" in Path("log").read_bytes() and b"preload" in Path("t.jsonl").read_bytes()
    )
    job.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(job.pid) == "T")
    job.stdin.write(b"\n")
    wait_for(lambda: b"finished" in Path("log").read_bytes())
    job.send_signal(signal.SIGCONT)
    job.communicate()
    result = Recorded("t.jsonl")
    assert result.exit["dropped"] > 0 and "events_dropped" in result.findings
    assert result.exit["dropped"] + len(result.calls("trim")) == 50_000


def test_50_kills_each_leave_a_file_that_opens():
    moments = random.Random(50)
    for attempt in range(50):
        path = Path(f"{attempt}.jsonl")
        job = start(target("trimmer.c"), "alternate", 10**9, path=path, stdout=subprocess.DEVNULL)
        while not (path.exists() and path.stat().st_size):
            pass
        time.sleep(moments.random() ** 3 * 0.15)
        job.kill()
        job.communicate()
        assert facts(path)["complete"] is False
        path.unlink()


def test_timeout_records_a_diagnosis_and_ends_the_tree():
    script = "setsid sleep 600 & echo $!; sleep 600 | cat"
    result = record("--timeout", 1.5, "sh", "-c", script, status=124)
    assert result.exit["timed_out"] and result.exit["signal_name"] == "SIGTERM"
    assert not state_of(int(result.out)) and "survivors" not in result.findings
    assert "a read of stdin" in result.findings["blocked"]


def test_timeout_kills_what_ignores_term():
    script = "trap '' TERM; kill -STOP $$; sleep 600"
    result = record("--timeout", 1.5, "--kill-after", "100ms", "sh", "-c", script, status=124)
    assert result.exit["signal_name"] == "SIGKILL"
    assert "was stopped" in result.of("note", code="timeout")[0]["text"]


def test_timeout_not_reached():
    assert run(BENCHLINE, "-q", "--timeout", "1h", "sh", "-c", "exit 3").returncode == 3


def test_a_signal_for_the_group_reaches_a_command_that_left_it():
    job = start("setsid", target("worker.c"), "resident", 1, start_new_session=True)
    ready_pid(job)
    os.killpg(job.pid, signal.SIGTERM)
    assert job.wait() == -signal.SIGTERM


def test_timeout_does_not_wait_for_a_stalled_reader():
    assert start("--timeout", 0.5, "yes", "x" * 100).wait() == 124
    assert "its reader is not reading" in report("t.jsonl")


def blocked_at_the_end(*prefix):
    """benchline once its command has ended, with a pipe too small for the output."""
    argv = [*prefix, BENCHLINE, "-o", "t.jsonl", "head", "-c", "100000", "/dev/zero"]
    job = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_for(lambda: Path("t.jsonl").exists() and b'"type":"exit"' in Path("t.jsonl").read_bytes())
    return job


def test_a_hangup_under_nohup_loses_no_output():
    job = blocked_at_the_end("nohup")
    job.send_signal(signal.SIGHUP)
    wait_for(lambda: has_no_signal_pending(job.pid))
    assert job.communicate()[0].count(b"\0") == 100_000 and job.returncode == 0


def test_term_ends_the_wait_for_a_stalled_reader():
    job = blocked_at_the_end()
    job.terminate()
    assert job.wait() == -signal.SIGTERM


def test_a_servers_ready_signal_reaches_the_parent_that_asked():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    job = start("sh", "-c", "kill -USR1 $PPID; read x")
    assert signal.sigtimedwait([signal.SIGUSR1], 60)
    job.communicate()
