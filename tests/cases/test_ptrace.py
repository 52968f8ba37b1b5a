"""Static programs, through the tracer."""
import collections
import os
import platform
import signal
from pathlib import Path

from support import (
    BENCHLINE,
    BUILT,
    MIB,
    TARGETS,
    Recorded,
    Skip,
    cases,
    near,
    need,
    record,
    report,
    run,
    slow,
    start,
    state_of,
    target,
    wait_for,
)


def static(source, *flags):
    if platform.machine() != "x86_64":
        raise Skip("the tracer is for x86-64")
    return target(source, *flags or ["-static"], optional=True)


@cases("-static", "-static-pie -fPIE")
def test_the_same_records_as_the_shim(flags):
    traced = record(static("trimmer.c", *flags.split()), "release", 100)
    preloaded = record(target("trimmer.c"), "release", 100, path="shim.jsonl")
    for kind in ("enter", "call"):
        assert traced.of(kind)[0].keys() == preloaded.of(kind)[0].keys()
    near(traced.calls("trim")[0]["bytes"], 100 * MIB, 0.03)
    assert traced.calls("trim")[0]["result"] == 1 and traced.facts["coverage"] == "full"


def test_8_threads_and_20_forks_give_the_exact_count():
    result = record(static("trimmer.c"), "threads", 500, 20, env={"FORKS_ONLY": "1"})
    counts = collections.Counter(call["tid"] for call in result.calls("trim"))
    assert sorted(counts.values()) == [1] * 20 + [500] * 8
    assert len(result.of("process", event="start", coverage="ptrace")) == 21


@cases("-O0", "-O2", "-O2 -fcf-protection")
def test_more_functions_than_debug_registers(flags):
    result = record(static("static_cuda.c", "-static", "-fno-ipa-ra", *flags.split()))
    addresses = [line.split()[1] for line in result.lines]
    assert [
        (c["name"], c.get("bytes"), c["result"], c.get("addr")) for c in result.of("call")[:-1]
    ] == [
        ("cudaHostRegister", 4096, 0, addresses[0]),
        ("cudaHostRegister", 13, 2, addresses[1]),
        ("cudaHostUnregister", None, 0, addresses[2]),
        ("cudaMallocHost", 100, 0, addresses[3]),
        ("cudaFreeHost", None, 0, addresses[4]),
    ]
    assert len(result.calls("trim")) == 1 and result.facts["coverage"] == "full"


@cases("symbols", "stripped", "dynamic, always")
def test_unflushed_stdout_is_rescued_at_a_fatal_signal(case):
    flags = {"symbols": ["-static"], "stripped": ["-static", "-s"]}.get(case, ["-O1"])
    options = ["--ptrace", "always"] * ("always" in case)
    result = record(
        "-b", "keep", *options, static("producers/plain.c", *flags), status=-signal.SIGKILL
    )
    assert result.out == b"" and [line["text"] for line in result.of("line", rescued=True)] == [
        "line 1",
        "line 2",
    ]
    assert "2 unflushed lines" in report(result.path)


def test_auto_leaves_dynamic_programs_alone():
    command = ["/bin/grep", "TracerPid", "/proc/self/status"]
    assert record(*command).out == b"TracerPid:\t0\n"
    result = record(static("execs.c"), "posix_spawn", "/bin/cat", "/proc/self/status")
    assert b"TracerPid:\t0\n" in result.out and result.of("process", name="cat", coverage="preload")


def test_always_reaches_static_descendants():
    script = f"{static('trimmer.c')} repeat 2; {target('trimmer.c')} repeat 3"
    assert len(record("sh", "-c", script).calls("trim")) == 3
    result = record("--ptrace", "always", "sh", "-c", script)
    assert len(result.calls("trim")) == 5 and result.facts["coverage"] == "full"


def test_a_go_program_is_not_traced():
    need("go")
    environment = {"GOCACHE": str(BUILT / "go"), "CGO_ENABLED": "0"}
    run("go", "build", "-o", "hello", TARGETS / "hello.go", env=environment, check=True)
    result = record("./hello")
    assert b"TracerPid:\t0\n" in result.out and "Go program" in result.findings["not_covered"]


def test_stripped_and_refused_say_what_is_missing():
    assert "stripped" in record(static("trimmer.c", "-static", "-s")).findings["not_covered"]
    done = run(
        target("confine.c"),
        BENCHLINE,
        "-q",
        "-o",
        "t.jsonl",
        static("trimmer.c"),
        "alternate",
        1,
        check=True,
    )
    assert done.stdout == b"line 0\n" and "refused" in Recorded("t.jsonl").findings["not_covered"]


@slow
def test_a_fork_that_is_killed_as_it_starts_is_not_taken_for_missing_registers():
    assert not record(static("trimmer.c"), "kill", 2000).of("process", coverage="none")


def test_debug_registers_that_do_nothing_are_not_taken_for_no_calls():
    run(target("confine.c", "-DNO_DEBUG_REGISTERS"), BENCHLINE, "-q", "-o", "t.jsonl",
        static("static_cuda.c"), check=True)
    result = Recorded("t.jsonl")
    assert len(result.lines) == 5 and not result.of("enter")
    assert "debug registers" in result.findings["not_covered"]
    assert result.facts["coverage"] == "none" and "0 calls" not in report("t.jsonl")


def test_the_programs_own_sigtrap_is_delivered():
    job = start(static("worker.c"), "signals", int(signal.SIGTRAP))
    pid = int(job.stdout.readline().split()[1])
    os.kill(pid, signal.SIGTRAP)
    os.kill(pid, signal.SIGRTMIN + 5)
    assert job.communicate()[0] == b"got\ncount 1\n"


@cases("leaves", "is killed")
def test_a_survivor_runs_on_without_breakpoints_when_benchline(how):
    job = start(*["--wait-all"] * (how == "is killed"), static("trimmer.c"), "daemon")
    pid = int(job.stdout.readline().split()[1])
    if how == "is killed":
        wait_for(lambda: b'"call"' in Path("t.jsonl").read_bytes())
        job.kill()
    job.wait()
    wait_for(lambda: "TracerPid:\t0\n" in Path(f"/proc/{pid}/status").read_text())
    assert state_of(pid)
    Path("stop").touch()
    assert job.stdout.read() == b"finished\n"


def test_an_ignored_signal_does_not_interrupt_a_wait():
    assert record(static("worker.c"), "epoll").status == 0
