"""The command's bytes, and their order against calls."""
import os
import random
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

from support import (
    BENCHLINE,
    MIB,
    PYTHON,
    SANITIZED,
    Recorded,
    cases,
    record,
    run,
    slow,
    start,
    state_of,
    target,
    timeout,
    wait_for,
)
from support.terminal import Terminal


def capped():
    """The launcher gets 64 MiB of address space. A sanitized one needs terabytes."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (64 * MIB, 64 * MIB))


@cases("pipe", "merged", "two streams", "--pty", "terminal", "static", "static on a terminal",
       "file", "merged in a file", "two streams in files", "static in a file")
def test_3000_lines_and_calls_in_exact_order(case):
    program = target("trimmer.c", *["-static"] * ("static" in case), optional=True)
    command = [program, "alternate", 3000, int("merged" in case or "two streams" in case)]
    if "terminal" in case:
        assert Terminal(BENCHLINE, "-q", "-o", "t.jsonl", *command).finish() == 0
    else:
        out, errors = (open(name, "wb") if "file" in case else subprocess.PIPE for name in "oe")
        record(*["--pty"] * (case == "--pty"), *command, stdout=out,
               stderr=subprocess.STDOUT if "merged" in case else errors)
    steps = [
        r.get("text", "call") for r in Recorded("t.jsonl").records if r["type"] in ("line", "call")
    ]
    assert steps == [step for i in range(3000) for step in (f"line {i}", "call")]


def test_a_shared_destination_keeps_its_order():
    script = "for i in $(seq 500); do echo out $i; echo err $i >&2; done"
    with open("f", "wb") as both:
        result = record("sh", "-c", script, stdout=both, stderr=both)
    assert Path("f").read_bytes() == run("sh", "-c", script, stderr=subprocess.STDOUT).stdout
    assert len(result.of("line", stream="both")) == 1000
    apart = record("sh", "-c", script)
    assert b"err" not in apart.out and b"out" not in apart.err
    assert len(apart.of("line", stream="stdout")) == len(apart.of("line", stream="stderr")) == 500


def test_a_prompt_shows_at_once_and_stdin_is_the_commands():
    job = start("sh", "-c", r"printf 'name? '; read x; printf '\r1%%\r2%%'; read y; wc -l")
    assert job.stdout.read(6) == b"name? "
    job.stdin.write(b"a\n")
    assert job.stdout.read(6) == b"\r1%\r2%"
    assert job.communicate(b"b\n" + b"x\n" * 100_000)[0] == b"100000\n"


def test_a_progress_bar_is_recorded_as_it_moves():
    job = start("--phase", r"epoch \d", "cat")
    updates = [b"\repoch 0 n=1", b"\repoch 0 n=2", b"\repoch 1 n=3", b"\repoch 1 n=4"]
    for update in updates:
        job.stdin.write(update)
        assert job.stdout.read(len(update)) == update
        time.sleep(1)
    job.communicate(b"\n")
    result = Recorded("t.jsonl")
    assert result.lines == [update.decode() for update in updates]
    assert [line.get("partial") for line in result.of("line")] == [True, True, True, None]
    assert [phase["name"] for phase in result.facts["phases"]] == ["epoch 0", "epoch 1"]
    assert len(record("printf", r"\r%s", *range(5000)).lines) == 1


def test_odd_bytes():
    job = start("cat")
    for piece in (b"bad \xff nul \0 esc \x1b[0m \xe2\x82", b"\xac\n", b"no newline"):
        job.stdin.write(piece)
        assert job.stdout.read(len(piece)) == piece
    job.communicate()
    lines = Recorded("t.jsonl").of("line")
    assert [line["text"] for line in lines] == ["bad \ufffd nul \0 esc \x1b[0m €", "no newline"]
    assert lines[1]["partial"]


@cases("pipe", "--pty")
def test_random_bytes_pass_and_are_not_recorded(case):
    data = random.Random(1).randbytes(8 * MIB)
    Path("data").write_bytes(data)
    result = record(*["--pty"] * (case == "--pty"), "cat", "data")
    assert result.out == data and result.of("note", code="binary_output")
    counted = int(
        re.search(r"\((\d+) bytes", result.of("note", code="binary_output")[-1]["text"])[1]
    )
    assert len(data) - 8192 <= counted <= len(data)
    assert Path(result.path).stat().st_size < MIB


def test_text_is_recorded_again_after_binary_output():
    job = start("sh", "-c", "head -c 8192 /dev/zero; read x; echo after")
    assert (
        len(subprocess.run(["head", "-c8192"], stdin=job.stdout, stdout=subprocess.PIPE).stdout)
        == 8192
    )
    job.communicate(b"\n")
    assert Recorded("t.jsonl").lines == ["after"]


def test_200_mb_without_a_newline():
    script = r"head -c 200000000 /dev/zero | tr '\0' x"
    job = start("sh", "-c", script, preexec_fn=capped)
    assert run("wc", "-c", stdin=job.stdout).stdout == b"200000000\n" and job.wait() == 0
    (line,) = Recorded("t.jsonl").of("line")
    assert line["text"] == "x" * 8192 and line["bytes"] == 200_000_000


@slow
@timeout(240)
def test_text_past_the_limit_keeps_phases_and_the_tail():
    script = f"""yes {'x' * 7999} | head -n 36000; echo PHASE late
                 yes {'y' * 7999} | head -n 500; echo last"""
    with open(os.devnull, "wb") as nowhere:
        run(
            BENCHLINE,
            "-q",
            "-o",
            "t.jsonl",
            "--phase",
            "^PHASE (.*)",
            "sh",
            "-c",
            script,
            stdout=nowhere,
            preexec_fn=capped,
            check=True,
        )
    assert 256 * MIB < Path("t.jsonl").stat().st_size < 262 * MIB
    with open("t.jsonl", "rb") as timeline:
        timeline.seek(-2 * MIB, os.SEEK_END)
        tail = timeline.read()
    assert b'"PHASE late"' in tail and b'"last"' in tail and b"text_limit" in tail
    assert 130 <= tail.count(b'"yyyy') <= 133


def test_a_stalled_reader_holds_back_nothing_but_the_output():
    script = f"seq 2000000 & until [ -e stalled ]; do {target('trimmer.c')}; sleep 0.05; done; wait"
    job = start("-i", "20ms", "sh", "-c", script)

    def count(kind):
        return Path("t.jsonl").read_bytes().count(b'"type":"%s"' % kind)

    wait_for(lambda: Path("t.jsonl").exists() and count(b"call") >= 10 and count(b"sample") >= 30)
    assert count(b"line") < 1_000_000
    Path("stalled").touch()
    assert job.communicate()[0] == run("seq", "2000000").stdout


def test_calls_go_first_with_a_note_while_the_reader_is_stalled():
    code = """import ctypes, os, threading
threading.Thread(target=os.write, args=(1, (b"x" * 999 + b"\\n") * 8000)).start()
while not os.path.exists("stop"): ctypes.CDLL(None).malloc_trim(0); os.sched_yield()"""
    job = start(PYTHON, "-c", code)
    wait_for(lambda: Path("t.jsonl").exists() and b"output_stalled" in Path("t.jsonl").read_bytes())
    Path("stop").touch()
    assert len(job.communicate()[0]) == 8_000_000
    result = Recorded("t.jsonl")
    assert len(result.lines) == 8000 and result.exit["dropped"] == 0


@cases("pipe", "--pty", "--live")
def test_a_reader_that_leaves_ends_the_command_by_sigpipe(case):
    job = start(*[case] * (case != "pipe"), "yes")
    assert job.stdout.read(1)
    job.stdout.close()
    assert job.wait() == -signal.SIGPIPE and job.stderr.read() == b""
    assert b'"signal":13' in run("tail", "-n1", "t.jsonl").stdout


def test_the_reader_sees_the_end_when_the_command_closes_stdout():
    job = start("sh", "-c", "echo hi; exec >&-; read x")
    assert job.stdout.read() == b"hi\n" and job.poll() is None
    job.communicate(b"\n")


def test_the_writer_finds_stdin_closed_when_the_command_closes_it():
    writer = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
    read_end, write_end = os.pipe()
    job = start(
        "sh",
        "-c",
        f"exec <&- {write_end}>&-; sleep 600" if write_end < 10 else "false",
        stdin=writer.stdout,
        pass_fds=[write_end],
    )
    writer.stdout.close()
    os.close(write_end)
    assert writer.wait() == -signal.SIGPIPE and os.read(read_end, 1) == b""
    assert state_of(job.pid)


@cases("non-blocking pipe", "socket")
def test_other_destinations(kind):
    ours, theirs = os.pipe() if "pipe" in kind else [end.detach() for end in socket.socketpair()]
    os.set_blocking(theirs, kind == "socket")
    job = start("seq", 300_000, stdout=theirs)
    received = run("head", "-n300000", stdin=ours).stdout
    assert job.wait() == 0 and received == run("seq", "300000").stdout
    assert os.get_blocking(theirs) == (kind == "socket")


WRITERS = {
    "C": lambda: f"{target('producers/plain.c')} 5000",
    "C++": lambda: f"{target('producers/stream.cc', '-DUNSYNCED', compiler='c++')} 5000",
    "Python": lambda: f"{PYTHON} -c 'for i in range(1, 5001): print(\"line\", i)'",
    "four benchlines": lambda: f"{BENCHLINE} -q {target('producers/plain.c')} 5000",
}


@cases(*WRITERS)
def test_four_writers_lines_stay_whole(name):
    script = f"for i in 1 2 3 4; do {WRITERS[name]()} & done; wait"
    out = run("sh", "-c", script).stdout if "benchline" in name else record("sh", "-c", script).out
    assert sorted(out.decode().splitlines()) == sorted([f"line {i}" for i in range(1, 5001)] * 4)


def test_no_capture_keeps_the_descriptors():
    with open("log", "wb") as log:
        result = record(
            "--no-capture",
            "sh",
            "-c",
            f"readlink /proc/self/fd/1; {target('trimmer.c')}",
            stdout=log,
        )
    assert Path("log").read_text() == f"{os.getcwd()}/log\n"
    assert not result.lines and len(result.calls("trim")) == 1


def test_with_pty_sigpipe_spares_a_waiting_shell():
    job = start("--pty", "sh", "-c", "yes; echo after $? >&2")
    assert job.stdout.read(1)
    job.stdout.close()
    assert job.stderr.read() == b"after 141\n" and job.wait() == 0
