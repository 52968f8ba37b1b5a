"""Limits, other tools and stalled readers may trouble benchline, but never the job."""
import os
import resource
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, SANITIZED, Recorded, cases, facts, need, record, run, slow, start,
                     state_of, target, wait_for, wait_for_timeline)
from support.crashing import CRASH, faulty


def under(limit, *argv, **options):
    return run("sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *argv, **options)


@slow
@cases("ends", "times out")
def test_a_limit_on_cpu_time(how):
    """Each cat is within the limit. The launcher is not, and nor is the keeper after it."""
    Path("text").write_text("loss=1\n" * 1_000_000)
    script = """i=0; until grep -q cpu_limit tail; do cat text; tail -c 300 t.jsonl >tail; done
        while [ $((i += 1)) -lt 400 ]; do cat text; done; echo end >&2"""
    Path("tail").touch()
    options = ["--timeout", "5"] * (how != "ends")
    done = under("-t 1", BENCHLINE, "-o", "t.jsonl", *options, "sh", "-c",
                 script + "; exec sleep 600" * bool(options), stdout=subprocess.DEVNULL)
    assert done.returncode == (124 if options else 0), done.stderr
    assert options or b"ulimit -t" in done.stderr and done.stderr.endswith(b"end\n")


def test_a_soft_limit_binds_the_job_alone():
    stack = 1000 if SANITIZED else 100  # ASan cannot start on so little
    limits = f"-St 1; ulimit -Ss {stack}; ulimit -Sf 1"
    script = "ulimit -a; grep Max /proc/$PPID/limits >&2; seq 5000"
    done = under(limits, BENCHLINE, "-q", "-o", "t.jsonl", "sh", "-c", script, check=True)
    assert done.stdout == under(limits, "sh", "-c", script).stdout and facts("t.jsonl")["complete"]
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    assert done.stderr.split()[3] == (b"%d" % hard if hard >= 0 else b"unlimited")


@cases("-s 48", "-s 24", "-v 12000", "-d 2000", "-u 100000", "-l 0")
def test_a_tight_hard_limit(limit):
    plain = Path(BENCHLINE).parents[2] / "bin/benchline" if SANITIZED else BENCHLINE
    script = "seq 20000; (sleep 0.3; seq 20000) &"
    done = run("bash", "-c", f'ulimit {limit}; exec "$@"', "sh", plain, "-o", "t.jsonl",
               "--export-html", "t.html", "sh", "-c", script, check=True)
    assert done.stdout == run("seq", 20000).stdout * 2


def test_a_thread_from_another_tools_preload_takes_no_signal():
    environment = {**os.environ, "LD_PRELOAD": target("idle_thread.c", "-shared", "-fPIC")}
    for _ in range(10):
        record("sleep", "0.02", env=environment, timeout=30)
    script = "trap 'exit 7' TERM; echo; while :; do sleep 0.01; done"
    job = start("env", "-u", "LD_PRELOAD", "sh", "-c", script, env=environment)
    job.stdout.readline()
    job.terminate()
    assert job.wait(20) == 7


def test_a_descriptor_of_another_tools_preload_stays_open():
    environment = {**os.environ, "LD_PRELOAD": target("open_log.c", "-shared", "-fPIC")}
    done = run(BENCHLINE, "-o", "t.jsonl", "false", env=environment)
    assert done.returncode == 1 and b"crashed" not in done.stderr
    assert Path("tool.log").read_text().split() == ["false", "benchline"]


def stalled_fifo():
    os.mkfifo("fifo")
    return os.fdopen(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb")


@cases("a signal", "--timeout")
def test_a_stalled_timeline_does_not_stop(what):
    with stalled_fifo():
        options = ["--timeout", "1"] * (what == "--timeout")
        job = start(*options, "sh", "-c", "seq 5000; exec sleep 600", path="fifo")
        while job.stdout.readline() != b"5000\n":
            pass
        if not options:
            job.terminate()
        assert job.wait(60) == (124 if options else -signal.SIGTERM)
        assert b"is not reading" in job.stderr.read()


@cases("timeline", "stdout", "timeline and stderr", "no reader")
def test_a_timeout_ends_the_wait_for_a_reader(stalled):
    """The command itself is not held up."""
    with stalled_fifo() as fifo:
        if stalled == "no reader":
            fifo.close()
        options = {"path": "fifo", "stdout": subprocess.DEVNULL}
        if stalled == "stdout":
            options = {}
        elif stalled == "timeline and stderr":
            options["stderr"] = os.open("fifo", os.O_WRONLY)
        job = start("--timeout", 1, "seq", 20000 if stalled == "stdout" else 3000, **options)
        assert job.wait(20) == 124
        assert not job.stderr or b"reader" in job.stderr.read()


def says_it_crashed(job):
    """ASan may first remark on the launcher's unlimited stack."""
    return any(b"crashed" in line for line in job.stderr)


def test_a_timeout_after_a_hand_over_ends_the_whole_job():
    script = f"(trap '' TERM; exec sleep 600) & echo $!; {CRASH}; wait"
    job = start("--timeout", 2, "--kill-after", 0.2, "sh", "-c", script, env=faulty())
    child = int(job.stdout.readline())
    assert job.wait(20) == 124 and says_it_crashed(job)
    assert state_of(child) is None


@cases("a signal", "--timeout")
def test_a_stalled_reader_after_a_hand_over_does_not_stop(what):
    options = ["--timeout", "2"] * (what == "--timeout")
    for stall in (f"head -c 100000 /dev/zero; {CRASH}",  # the launcher, and the keeper
                  f"{CRASH}; read x; head -c 100000 /dev/zero"):
        job = start(*options, "sh", "-c", f"{stall}; touch ready; exec sleep 600", env=faulty())
        if "read x" in stall:
            assert says_it_crashed(job)
            job.stdin.write(b"\n")
        if not options:
            wait_for(Path("ready").exists)
            Path("ready").unlink()
            job.terminate()
        assert job.wait(20) == (124 if options else -signal.SIGTERM)


@slow
def test_a_stalled_timeline_loses_no_line_or_call():
    with stalled_fifo() as fifo, open("out", "wb") as out:
        job = start(target("trimmer.c"), "alternate", 100_000, path="fifo", stdout=out)
        wait_for(lambda: Path("out").stat().st_size > 30_000)
        command = int(run("pgrep", "-P", job.pid, "trimmer").stdout)
        # It waits for the launcher, which waits for the reader.
        wait_for(lambda: all(state_of(job.pid) == state_of(command) == "S" for _ in range(200)))
        os.set_blocking(fifo.fileno(), True)
        Path("t.jsonl").write_bytes(fifo.read())
    assert job.wait() == 0
    result = Recorded("t.jsonl")
    assert len(result.lines) == len(result.calls("trim")) == 100_000
    assert result.of("note", code="timeline_stalled") and not result.exit["dropped"]


def test_a_stalled_reader_of_an_attached_view_does_not_stop_a_signal():
    watched = subprocess.Popen(["sh", "-c", "while :; do sleep 0.01; done"])
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    os.write(theirs, bytes(1 << 20))
    os.set_blocking(theirs, True)
    job = start("--live", "-p", watched.pid, stdout=theirs)
    wait_for_timeline(lambda seen: len(seen.of("sample")) > 3)
    job.terminate()
    assert job.wait(60) == 0 and facts("t.jsonl")["complete"]


def keepers_of(job):
    found = run("pgrep", "-P", job.pid, "-x", "bl-keeper").stdout.split()
    return set(map(int, found))


def test_a_killed_keeper_is_replaced():
    need("pgrep")
    os.mkfifo("gate")
    job = start("sh", "-c", "(read x <gate; echo late) & read x")
    (first,) = wait_for(lambda: keepers_of(job))
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: keepers_of(job) - {first})
    wait_for_timeline(lambda seen: seen.of("sample"))
    job.stdin.write(b"\n")
    assert job.wait() == 0 and "passed on" in Recorded("t.jsonl").findings["survivors"]
    Path("gate").write_text("\n")
    assert job.stdout.read() == b"late\n"
