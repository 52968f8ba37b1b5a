"""What a healthy run must not be warned about, each beside a run that must."""
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

from support import (BENCHLINE, BUILT, MS, PYTHON, SECOND, Recorded, cases, facts, findings, need,
                     record, report, run, start, state_of, target, wait_for, wait_for_timeline)
from support.synthetic import Timeline


def own_cost_noted(cpus, cores, own_ms, timeline=None):
    timeline = timeline or Timeline(machine={"cpus": cpus})
    timeline.wait(10_000).end(cpu_ns=int(cores * 10 * SECOND), launcher_cpu_ns=own_ms * MS)
    return "own_cost" in [note["code"] for note in facts(timeline.save())["notes"]]


def test_own_cost_is_noted_only_where_the_job_could_feel_it():
    assert not own_cost_noted(2, 1, 2000)
    assert not own_cost_noted(64, 63.9, 2000)
    assert not own_cost_noted(1, 0.98, 150)
    assert own_cost_noted(2, 1.8, 2000) and "slowed it by 10%" in report("made.jsonl")
    traced = Timeline("ptrace", machine={"cpus": 8})
    for _ in range(100):
        traced.call("trim", 0.1)
    assert own_cost_noted(8, 1, 500, traced)


def minor(path):
    return {each["code"]: each.get("minor", False) for each in facts(path)["findings"]}


def with_helpers(*lengths_ms, run_ms=3000):
    timeline = Timeline()
    for pid, length in enumerate(lengths_ms, 101):
        timeline.add("process", event="start", pid=pid, name="ldconfig", coverage="none",
                     reason="static").wait(length).add("process", event="exit", pid=pid)
    return timeline.wait(run_ms)


def test_a_short_helper_gets_words_and_no_warning():
    path = with_helpers(5).end().save()
    assert "none seen   (could not see into ldconfig, a short helper)\n" in report(path)
    assert "!" not in report(path) and facts(path)["coverage"] == "partial"
    assert minor(path) == {"not_covered": True}
    text = report(with_helpers(5, 20, 1).call("trim", 1).end().save())
    assert "could not see into ldconfig and 2 more, short helpers" in text and "!" not in text


def test_a_helper_that_is_not_short_is_a_warning():
    for timeline in (with_helpers(600, run_ms=100_000), with_helpers(5, run_ms=50),
                     with_helpers(*[100] * 5)):
        assert minor(timeline.end().save()) == {"not_covered": False}
        assert "! Calls could not be seen in ldconfig" in report("made.jsonl")


@cases("silent", "seccomp", "folder_removed")
def test_a_program_that_is_recorded_only_at_its_end_is_not_taken_for_short(reason):
    timeline = Timeline().wait(900).add("process", event="start", pid=101, name="solver",
                                        coverage="none", reason=reason)
    assert minor(timeline.add("process", event="exit", pid=101).end().save()) == {
        "not_covered": False}


def test_a_program_without_libc_gets_words_and_no_warning():
    timeline = Timeline().add("process", event="exec", pid=100, name="hello", coverage="none",
                              reason="no_libc")
    text = report(timeline.wait(1000).end().save())
    assert "could not be seen   (hello: static with no libc" in text and "!" not in text
    assert minor("made.jsonl") == {"not_covered": True}


def test_the_real_ldconfig_is_such_a_helper():
    result = record("sh", "-c", "ldconfig -p >/dev/null; sleep 3; echo; sleep 1")
    assert result.facts["coverage"] == "partial" and minor(result.path)["not_covered"]
    assert "ldconfig, a short helper" in report(result.path)


LISTEN = """import select, socket, threading, time
server = socket.create_server(("127.0.0.1", 0))
"""
IDLE = {
    "accept": "server.accept()",
    "select": "select.select([server], [], [])",
    "epoll": "e = select.epoll(); e.register(server); e.poll()",
    "unix": "server = socket.socket(socket.AF_UNIX); server.bind('s'); server.listen(); "
            "server.accept()",
    "in a thread": "threading.Thread(target=server.accept).start(); time.sleep(100)",
}
STUCK = {
    "a client in recv": "socket.create_connection(server.getsockname()).recv(1)",
    "a client in select": "c = socket.create_connection(server.getsockname()); "
                          "select.select([c], [], [])",
    "a unix client": "server.close(); a, b = socket.socketpair(); select.select([a], [], [])",
    "a deadlock beside a listener": "threading.Thread(target=server.accept).start(); "
                                    "lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "a full pipe beside a listener": "import os; r, w = os.pipe(); threading.Thread("
                                     "target=os.write, args=(w, bytes(1 << 20))).start(); "
                                     "server.accept()",
    "a queue beside a fork server": "server.close(); import multiprocessing; "
                                    "c = multiprocessing.get_context('forkserver'); "
                                    "c.Process().start(); c.SimpleQueue().get()",
}


def settle(*argv):
    """Lets a job block for long enough for a finding, and then ends it."""
    job = start(*argv)
    wait_for_timeline(lambda so_far: any(
        state["t_ns"] - state["since_ns"] > 3.1 * SECOND
        for state in so_far.of("state", verdict="blocked")[-1:]))
    why = json.loads(run(BENCHLINE, "--why", job.pid, "--export-json", "-").stdout)
    job.terminate()
    job.wait()
    return Recorded("t.jsonl"), why


def check_idle(result, why):
    assert "blocked" not in result.findings and result.facts["idle_ns"] > 3 * SECOND
    assert "waiting for connections" in report(result.path)
    assert why["verdict"] == "blocked" and "It is idle" in why["evidence"], why


@cases(*IDLE)
def test_a_server_that_waits_for_connections_is_idle(name):
    check_idle(*settle(PYTHON, "-c", LISTEN + IDLE[name]))


def test_redis_is_idle():
    need("redis-server")
    check_idle(*settle("redis-server", "--port", 0, "--unixsocket", "s", "--logfile", "log"))


def test_a_server_at_work_on_little_cpu_time_is_neither_idle_nor_blocked():
    job = start(PYTHON, "-uc", LISTEN + "print(server.getsockname()[1])\n"
                "client = server.accept()[0]\n"
                "while select.select([client], [], []) and client.recv(1): client.send(b'x')")
    with socket.create_connection(("127.0.0.1", int(job.stdout.readline()))) as client:
        wait_for_timeline(lambda so_far: so_far.of("state", idle=True))

        def ask():
            while client.send(b"x") and client.recv(1):
                time.sleep(0.002)
        threading.Thread(target=ask, daemon=True).start()
        wait_for_timeline(lambda so_far: "It is a server" in so_far.of("state")[-1]["text"])
        state = next(each for each in Recorded("t.jsonl").of("state") if "a server" in each["text"])
        assert state["verdict"] == "computing" and not state.get("idle")
        text = wait_for(
            lambda: b"a server" in (out := run(BENCHLINE, "--why", job.pid).stdout) and out)
        assert b"is computing" in text and b"idle" not in text


def caught_awake():
    """An environment in which the test says when benchline finds a thread awake: see awake.c."""
    Path("map").write_text("GLIBC_2.17 { clock_gettime; };")
    library = target("awake.c", "-shared", "-fPIC", "-Wl,--version-script=map")
    return {**os.environ, "LD_PRELOAD": library}


def test_why_looks_again_at_a_server_that_it_finds_awake():
    server = subprocess.Popen([PYTHON, "-uc", LISTEN + "print(); server.accept()"],
                              stdout=subprocess.PIPE)
    server.stdout.readline()
    wait_for(lambda: state_of(server.pid) == "S")
    Path("awake-once").touch()
    answer = run(BENCHLINE, "--why", server.pid, env=caught_awake(), check=True).stdout
    assert not Path("awake-once").exists()
    assert b"is blocked" in answer and b"It is idle" in answer


def test_a_server_that_is_awake_at_the_timeout_stays_idle():
    job = start("--timeout", "1h", PYTHON, "-c", LISTEN + IDLE["accept"], env=caught_awake())
    wait_for_timeline(lambda so_far: so_far.of("state", idle=True))
    Path("awake-late").touch()
    assert job.wait() == 124
    result = Recorded("t.jsonl")
    last = result.of("state")[-1]
    assert last["idle"] and last["waiting_on"] == []
    assert "the job was idle" in result.of("note", code="timeout")[0]["text"]


def test_a_go_server_is_idle():
    Path("serve.go").write_text("""package main
        import "net"
        func main() { l, _ := net.Listen("tcp", "127.0.0.1:0"); l.Accept() }""")
    need("go")
    run("go", "build", "serve.go", check=True, env={"GOCACHE": str(BUILT / "go")})
    check_idle(*settle("./serve"))


@cases(*STUCK)
def test_a_job_that_waits_for_an_answer_is_blocked(name):
    result, why = settle(PYTHON, "-c", LISTEN + STUCK[name])
    assert "blocked" in result.findings and "idle" not in why["evidence"]
    assert "idle_ns" not in result.facts


def test_an_idle_server_gets_no_warning_at_the_timeout():
    timeline = Timeline().add("state", verdict="blocked", idle=True, text="Idle.").wait(5000)
    path = timeline.add("note", code="timeout", text="Idle.").end(timed_out=True).save()
    assert not findings(path) and not facts(path)["notes"]


def test_blocked_gives_the_telling_wait_and_the_json_all():
    result, _ = settle("timeout", "--foreground", 600, "sh", "-c", "seq 1000000 | sleep 600")
    (finding,) = [each for each in result.facts["findings"] if each["code"] == "blocked"]
    assert finding["text"].count("waits for") == 1 and "a write to stdout" in finding["text"]
    assert finding["waiting_on"][0].startswith("seq ")
    assert len(finding["waiting_on"]) == 4
