"""Where each thread is, what it waits for, and who holds that."""
import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, BUILD, BUILT, PYTHON, ROOT, TARGETS, Recorded, Skip, cases, facts,
                     need, record, report, run, slow, start, state_of, target, users, wait_for,
                     wait_for_timeline)
from support.producers import rust_home
from support.synthetic import Timeline

SOURCES = TARGETS / "stuck"
PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


def line_of(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1)
                if re.search(rf"(/\*|//|#|!) {mark}( \*/)?$", line))


def allow_tracing():
    """Where Yama lets only ancestors trace, this lets anyone. It lasts through exec."""
    ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)


def launch(*argv, **options):
    return subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            preexec_fn=allow_tracing, **options)


def why(pid, *options, until=lambda threads: True, benchline=BENCHLINE, **user):
    """The threads and the text, once the job has got where the test wants it."""
    def look():
        done = run(benchline, "--why", pid, *options, "--export-json", "why.json", check=True,
                   **user)
        threads = json.loads(Path("why.json").read_text())["threads"]
        return until(threads) and (threads, done.stdout.decode())
    return wait_for(look)


def asleep(count):
    return lambda threads: sum("waiting" in each["state"] for each in threads) == count


def own_lines(thread, source):
    return [int(frame.rpartition(":")[2]) for frame in thread["stack"] if f"{source}:" in frame]


def hangs(*flags, **options):
    need("addr2line")
    return target("stuck/hangs.c", "-g", *flags, **options)


BUILDS = ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"]


@cases(*BUILDS, "-O2 -static", "clang -O0", "clang -O2 -fno-omit-frame-pointer")
def test_a_deadlock_in_c_as_an_ordinary_user(build):
    flags = build.removeprefix("clang").split()
    program = hangs("-gdwarf-4", *flags, compiler="clang" if "clang" in build else "cc",
                    optional="-static" in flags)
    user = users.unprivileged()
    job = launch(users.reachable(program), "deadlock", 14, **user)
    threads, text = why(job.pid, until=asleep(19), benchline=users.install(), **user)
    stacks = [["take_both", "evictor"], ["take_both", "uploader"], ["join"],
              ["with_alloca", "odd_frames"], ["handler", "signalled"]] + [["pooled"]] * 14
    assert [own_lines(each, "hangs.c") for each in threads] == [
        [line_of("hangs.c", mark) for mark in marks] for marks in stacks]
    assert {each["stack_end"] for each in threads} == {"whole"}
    evictor, uploader, main = threads[:3]
    assert (evictor["name"], evictor["function"]) == ("evictor", "take_both")
    assert evictor["waits_for_tid"] == main["waits_for_tid"] == uploader["tid"]
    assert uploader["waits_for_tid"] == evictor["tid"]
    assert [each for each in threads if each.get("deadlocked")] == [evictor, uploader]
    assert f"Deadlock: evictor (thread {evictor['tid']}) waits for uploader (thread" in text
    assert re.search(r"14 threads \(hangs\) +waiting for", text) and len(text.splitlines()) <= 24


OTHERS = {
    "hangs.cc": ("c++", {"transfer": 2, "join": 1}),
    "hangs.rs": ("rustc", {"transfer": 2, "join": 1}),
    "hangs.f90": ("gfortran", {"load": 1}),
}
RUST_FLAGS = {"-O0": "-Copt-level=0", "-O2": "-O",
              "-fno-omit-frame-pointer": "-Cforce-frame-pointers=yes"}


def built(source, build):
    need("addr2line")
    if source == "hangs.rs":
        return target(f"stuck/{source}", "-g", *map(RUST_FLAGS.get, build.split()),
                      compiler="rustc", env=rust_home())
    modules = [f"-J{BUILT}"] * (source == "hangs.f90")
    return target(f"stuck/{source}", "-g", "-pthread", *build.split(), *modules,
                  compiler=OTHERS[source][0])


@cases(*(f"{source} {build}" for source in OTHERS for build in BUILDS))
def test_other_compiled_languages(case):
    source, build = case.split(" ", 1)
    marks = OTHERS[source][1]
    threads, text = why(launch(built(source, build)).pid, until=asleep(sum(marks.values())))
    assert sorted((Path(each["file"]).name, each["line"]) for each in threads) == [
        (source, line_of(source, mark)) for mark in marks for _ in range(marks[mark])]
    assert {each["stack_end"] for each in threads} == {"whole"}
    assert ("Deadlock" in text) == (source == "hangs.cc")  # Rust's mutexes name no owner


@slow
@cases(*(f"{source} {build}" for source in ["hangs.c", *OTHERS] for build in BUILDS))
def test_the_lines_are_gdbs(case):
    source, build = case.split(" ", 1)
    is_c = source == "hangs.c"
    job = launch(hangs(*build.split()) if is_c else built(source, build), "deadlock")
    threads, _ = why(job.pid, until=asleep(5 if is_c else sum(OTHERS[source][1].values())))
    told = run("gdb", "-nx", "-batch", "-p", job.pid, "-ex", "thread apply all bt").stdout.decode()
    stacks = re.findall(r"^Thread .*?(?:LWP|process) (\d+).*((?:\n#.*)+)", told, re.M)
    expected = {int(tid): list(map(int, re.findall(rf"{source}:(\d+)$", stack, re.M)))
                for tid, stack in stacks}
    assert {each["tid"]: own_lines(each, source) for each in threads} == expected


def python(version):
    path = PYTHON if version == "this" else f"{ROOT}/build/tools/python-{version}/bin/python"
    need(path)
    return path


@cases("this", *PYTHONS)
def test_pythons_frames_are_faulthandlers(version):
    job = launch(python(version), SOURCES / "hangs.py")
    threads, _ = why(job.pid, until=lambda threads: asleep(4)(threads) and {
        each.get("function") for each in threads} == {"__init__", "<lambda>", "<module>"})
    job.send_signal(signal.SIGUSR1)
    wait_for(lambda: re.search(r'hangs.py", line \d+ in <module>\n', Path("stacks").read_text()))
    told = Path("stacks").read_text()
    ours = [[frame for frame in each["stack"] if re.search(r"(\.py|>):\d+$", frame)]
            for each in threads]
    theirs = [[f"{name.encode().decode('unicode_escape')} {file}:{line}"
               for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', stack)]
              for stack in told.split("\n\n")]
    if version.endswith("t") and len(theirs) == 1:  # with no GIL, it writes only its own thread
        assert theirs[0] in ours and any("<module> <string>:1002" in stack for stack in ours)
    else:
        assert sorted(ours) == sorted(theirs)
    assert {each["stack_end"] for each in threads} == {"whole"}


@cases("this", "3.14t")
def test_a_python_loop_has_its_line_with_no_stop(version):
    job = launch(python(version), SOURCES / "hangs.py", "spin")
    (thread,), text = why(job.pid, until=lambda threads: threads[0].get("function") == "spin")
    assert thread["state"] == "running" and thread["line"] == line_of("hangs.py", "spin")
    assert "--pause" not in text


def test_a_multiprocessing_pool_that_hangs():
    Path("job.py").write_text("""import multiprocessing, threading
def work(number):
    if number == 2:
        threading.Event().wait()
with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(work, range(8), 1)""")
    _, text = why(launch(PYTHON, "job.py").pid,
                  until=lambda threads: asleep(8)(threads) and "work" in str(threads))
    assert "work job.py:4" in text and "map < <module> job.py:6" in text


def test_a_running_thread_has_a_stack_only_with_pause():
    job = launch(hangs("-O2"), "spin")
    job.stdout.readline()
    (thread,), text = why(job.pid)
    assert thread["state"] == "running" and "stack" not in thread and "--pause" in text
    (thread,), text = why(job.pid, "--pause", until=lambda threads: "stack" in threads[0])
    assert own_lines(thread, "hangs.c") == [line_of("hangs.c", "spin"),
                                            line_of("hangs.c", "main_spin")]
    assert thread["stack_end"] == "whole" and state_of(job.pid) == "R"


def test_the_job_runs_on_if_benchline_dies_during_a_pause():
    job = launch(hangs("-O2"), "spin")
    job.stdout.readline()
    freeze = {"LD_PRELOAD": target("stuck/freeze.c", "-shared", "-fPIC")}
    looker = subprocess.Popen([BENCHLINE, "--why", str(job.pid), "--pause"],
                              env=os.environ | freeze)
    wait_for(lambda: state_of(job.pid) == "t")
    job.send_signal(signal.SIGRTMIN)
    looker.kill()
    assert job.stdout.read(1) == b"x" and state_of(job.pid) == "R"


def test_sleeping_threads_are_not_woken_even_with_pause():
    job = launch(hangs("-O2"), "deadlock")
    why(job.pid, until=asleep(5))

    def switches():
        return [re.findall(r".*ctxt.*", path.read_text())
                for path in Path(f"/proc/{job.pid}/task").glob("*/status")]
    before = switches()
    assert "take_both" in why(job.pid, "--pause")[1] and switches() == before


def test_a_stopped_job_has_its_stack_and_stays_stopped():
    job = launch(hangs("-O0"), "spin")
    job.stdout.readline()
    job.send_signal(signal.SIGSTOP)
    (thread,), _ = why(job.pid, "--pause", until=lambda threads: threads[0]["state"] == "stopped")
    assert own_lines(thread, "hangs.c")[-1] >= line_of("hangs.c", "main_spin") - 1
    assert state_of(job.pid) == "T"


def test_a_lock_taken_twice_and_one_that_a_fork_left_behind():
    assert "a lock that it holds itself" in why(launch(hangs(), "twice").pid, until=asleep(1))[1]
    _, text = why(launch(hangs(), "fork").pid, until=asleep(2))
    assert "took it before a fork" in text and "Deadlock" not in text


def test_a_shared_semaphore_just_above_a_thread_is_no_join():
    """Up to glibc 2.33, a thread's descriptor is the last 2304 bytes of its stack's mapping."""
    job = launch(PYTHON, "-c", """import ctypes, mmap, os, struct, threading
pages = mmap.mmap(-1, 8192)
top = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + 4096
struct.pack_into("P712xi", pages, 4096 - 2304, top - 2304, os.getpid())
libc = ctypes.CDLL(None)
libc.sem_init(ctypes.c_void_p(top), 1, 0)
threading.Thread(target=libc.sem_wait, args=[ctypes.c_void_p(top)]).start()
input()""")
    threads, _ = why(job.pid, until=asleep(2))
    assert not any("waits_for_tid" in each for each in threads)


def test_a_wait_with_a_time_limit_is_no_deadlock():
    _, text = why(launch(hangs(), "timed").pid,
                  until=lambda threads: sum("waits_for_tid" in each for each in threads) == 2)
    assert "Deadlock" not in text


@slow
def test_threads_that_contend_for_a_lock_are_no_deadlock():
    job = launch(hangs(), "contend")
    for _ in range(5):
        assert "Deadlock" not in why(job.pid, until=lambda threads: len(threads) == 4)[1]


def test_owners_and_python_in_a_pid_namespace():
    if run("unshare", "-pf", "true").returncode:
        raise Skip("pid namespaces are not allowed")
    inside = ["unshare", "-pf", "--kill-child"]
    assert "Deadlock: evictor" in why(launch(*inside, hangs(), "deadlock").pid, until=asleep(6))[1]
    why(launch(*inside, PYTHON, SOURCES / "hangs.py").pid,
        until=lambda threads: "批次" in str(threads))


LOCKS = {
    "flock": "fcntl.flock(file, fcntl.LOCK_EX)",
    "posix": "fcntl.lockf(file, fcntl.LOCK_EX)",
    "ofd": "fcntl.fcntl(file, fcntl.F_OFD_SETLKW, bytes([fcntl.F_WRLCK]) + bytes(31))",
}


@cases(*LOCKS)
def test_the_holder_of_a_file_lock(kind):
    code = f"import fcntl; file = open('lock', 'w'); {LOCKS[kind]}; print(flush=True); input()"
    holder = launch(PYTHON, "-c", code)
    holder.stdout.readline()
    (thread,), text = why(launch(PYTHON, "-c", code).pid,
                          until=lambda threads: "file lock" in threads[0]["state"])
    assert thread["waits_for_tid"] == holder.pid and f"(pid {holder.pid})" in text


def test_a_file_lock_whose_taker_has_ended():
    need("flock")
    shell = launch("sh", "-c", "exec 9>lock; flock 9; echo; read line")
    shell.stdout.readline()
    _, text = why(launch("flock", "lock", "true").pid, until=asleep(1))
    assert f"held by sh (pid {shell.pid})" in text


def test_a_deadlock_of_file_locks():
    code = ("import fcntl, sys; a, b = (open(name, 'w') for name in sys.argv[1]); "
            "fcntl.flock(a, fcntl.LOCK_EX); print(flush=True); open('go').read(); "
            "fcntl.flock(b, fcntl.LOCK_EX)")
    os.mkfifo("go")
    shell = launch("sh", "-c", '"$0" -c "$1" ab & "$0" -c "$1" ba; :', PYTHON, code)
    shell.stdout.readline(), shell.stdout.readline()

    def both_wait(threads):
        os.close(os.open("go", os.O_RDWR))
        return str(threads).count("a file lock") == 2
    assert "Deadlock: python" in why(shell.pid, until=both_wait)[1]


def test_sqlite_behind_a_lock():
    run("sqlite3", "db", "create table t(x)", check=True)
    with open("db", "r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        job = launch("sqlite3", "-cmd", ".timeout 600000", "db", "insert into t values(1)")
        _, text = why(job.pid, until=lambda threads: "a sleep" in threads[0]["state"])
    assert f"(pid {os.getpid()}) has locked" in text and "sqlite3_" in text


def test_lines_of_a_program_that_was_rebuilt_meanwhile():
    job = launch(users.reachable(hangs()), "twice")
    os.unlink("hangs")
    shutil.copy(shutil.which("true"), "hangs")
    assert "main hangs.c:" in why(job.pid, until=asleep(1))[1]


@slow
def test_a_thousand_threads_are_one_row():
    threads, text = why(launch(hangs("-O0"), "deadlock", 1000).pid, until=asleep(1005))
    assert {each["line"] for each in threads[5:]} == {line_of("hangs.c", "pooled")}
    assert "1000 threads" in text and len(text.splitlines()) <= 24


@slow
@cases("java", "go", "node")
def test_other_runtimes_are_sent_to_their_own_tool(name):
    need(name)
    if name == "java":
        Path("A.java").write_text("class A { public static void main(String[] a) throws Exception "
                                  "{ System.out.println(); System.in.read(); } }")
        job, tool = launch("java", "A.java"), "jstack"
    elif name == "go":
        Path("a.go").write_text('package main\nimport "fmt"\n'
                                'func main() { fmt.Println(); fmt.Scanln() }')
        run("go", "build", "a.go", check=True, env={"GOCACHE": str(BUILT / "go")})
        job, tool = launch("./a"), "dlv attach"
    else:
        job, tool = launch("node", "-e", "console.log(); process.stdin.resume()"), "node inspect -p"
    job.stdout.readline()
    threads, text = why(job.pid)
    assert f"{tool} {job.pid}" in text and any("stack" in each for each in threads)
    assert "Deadlock" not in text and len(text.splitlines()) <= 24


def at_timeout(*argv, until):
    """A run whose timeout comes once the job has got where the test wants it: see awake.c."""
    Path("map").write_text("GLIBC_2.17 { clock_gettime; };")
    clock = {"LD_PRELOAD": target("awake.c", "-shared", "-fPIC", "-Wl,--version-script=map")}
    job = start("--timeout", "1h", *argv, env=os.environ | clock)
    until(job)
    Path("late").touch()
    assert job.wait() == 124
    return Recorded("t.jsonl")


def test_a_deadlock_at_the_timeout():
    result = at_timeout(hangs("-O2"), "deadlock", 14, until=lambda job: (
        wait_for_timeline(lambda so_far: so_far.of("state", verdict="blocked")),
        why(job.pid, until=asleep(19))))
    threads = result.facts["threads"]
    assert len(threads) == 19 and threads[0]["waits_for_tid"] == threads[1]["tid"]
    assert (threads[0]["function"], threads[0]["line"]) == (
        "take_both", line_of("hangs.c", "take_both"))
    assert re.match(r"Deadlock since .*: evictor \(thread \d+\) waits for uploader",
                    result.findings["deadlock"])
    text = report("t.jsonl", "--export-html", "t.html")
    assert text.count("! ") == 1 and "blocked" in result.findings and len(text.splitlines()) <= 24
    assert f"< evictor hangs.c:{line_of('hangs.c', 'evictor')}" in text
    assert "14 threads" in Path("t.html").read_text() and "static" not in text


def test_the_example_ends_at_the_lines_that_the_guide_gives():
    need("addr2line")
    _, text = why(launch(BUILD / "examples/deadlock").pid,
                  until=lambda threads: "deadlocked" in threads[0])
    places = re.findall(r"\w+ deadlock.c:\d+", text)
    guide = (ROOT / "docs/stuck.md").read_text()
    assert len(places) == 4 and all(place in guide for place in places)


def test_an_endless_loop_at_the_timeout_has_its_line_and_its_last_output():
    result = at_timeout(hangs("-O2"), "spin", until=lambda job: (
        wait_for_timeline(lambda so_far: so_far.lines), why(job.pid)))
    (thread,) = result.facts["threads"]
    assert (thread["state"], thread["line"]) == ("running", line_of("hangs.c", "spin"))
    assert "Its last output, call or mark was at" in report("t.jsonl")


def test_the_lines_of_a_blocked_run_survive_a_kill():
    job = start(hangs("-O0"), "deadlock")
    wait_for_timeline(lambda so_far: so_far.of("thread")
                      and so_far.of("frame", line=line_of("hangs.c", "evictor")))
    job.kill()
    job.wait()
    result = Recorded("t.jsonl")
    assert not result.of("exit") and "deadlock" in result.findings
    assert own_lines(result.facts["threads"][0], "hangs.c") == [
        line_of("hangs.c", "take_both"), line_of("hangs.c", "evictor")]


def test_the_job_does_not_wait_for_addr2line_which_is_no_part_of_it():
    program = hangs("-O0")
    Path("addr2line").write_text("#!/bin/sh\necho start >>log\n"
                                 "until [ -e ended ]; do sleep 0.01; done; echo saw >>log\n")
    Path("addr2line").chmod(0o755)
    os.environ["PATH"] = f"{Path.cwd()}:{os.environ['PATH']}"
    result = at_timeout("sh", "-c", f"trap ': >ended' TERM; {program} twice & echo; wait",
                        until=lambda job: wait_for_timeline(
                            lambda so_far: so_far.of("process", name=Path(program).name[:15])))
    assert Path("log").read_text().split()[:2] == ["start", "saw"]
    assert len({each["pid"] for each in result.of("process")}) == 2


def test_a_recording_without_the_right_to_trace_says_what_would_give_it():
    other = users.as_user()
    job = launch(hangs(), "twice")
    watcher = subprocess.Popen([users.install(), "-p", str(job.pid), "-o", "t.jsonl"],
                               stdout=subprocess.PIPE, **other)
    wait_for_timeline(lambda so_far: so_far.of("thread"))
    watcher.terminate()
    assert b"another user: run benchline with sudo" in watcher.communicate()[0]


def test_a_sleep_that_ends_well_has_no_table_of_threads_and_waits_for_no_lock():
    job = start("sh", "-c", "sleep 3600; :")
    wait_for_timeline(lambda so_far: so_far.of("thread", name="sleep"))
    assert "threads" in report("t.jsonl")
    sleep = Recorded("t.jsonl").of("thread", name="sleep")[0]
    os.kill(sleep["pid"], signal.SIGKILL)
    assert job.wait() == 0 and sleep["state"] == "waiting for a sleep to end"
    assert "threads" not in report("t.jsonl") and len(facts("t.jsonl")["threads"]) == 2


def test_a_job_that_sleeps_between_lines_has_no_thread_records():
    result = record(PYTHON, "-c", "import time\nfor _ in range(20): print(); time.sleep(0.2)")
    gaps = [b["t_ns"] - a["t_ns"] for a, b in zip(result.of("line"), result.of("line")[1:])]
    assert result.of("state", verdict="blocked") and (not result.of("thread") or max(gaps) > 2e9)


def stalls(*lengths_ms):
    """A timeline in which each stall has one thread, whose name is the stall's length."""
    timeline = Timeline().add("state", verdict="blocked", text="Blocked.")
    for length in lengths_ms:
        timeline.wait(length - 100).add("thread", pid=100, tid=100, name=str(length), state="x")
        timeline.wait(100).add("line", stream="stdout", text="more")
    return timeline


def test_the_threads_shown_are_those_of_the_stall_that_is_reported():
    def shown(timeline, *options):
        return [each["name"] for each in facts(timeline.end().save(), *options).get("threads", [])]
    assert shown(stalls(4000, 9000, 5000, 3500)) == shown(stalls(4000, 9000)) == ["9000"]
    assert shown(stalls(4000, 9000, 5000), "--from", "13s") == ["5000"]
    assert shown(stalls(4000).wait(9000)) == []
    assert shown(stalls(4000).add("state", verdict="computing", text="Busy.").wait(60_000)) == []


def test_attaching_gives_the_earlier_peak_apart_and_no_advice_that_was_taken():
    job = launch(PYTHON, "-c", "b'x' * (80 << 20 | len(__name__)); print(flush=True); input()")
    job.stdout.readline()
    Path("log").touch()
    text = run(BENCHLINE, "-p", job.pid, "--for", "200ms", "--follow", "log", "-o", "t.jsonl",
               check=True).stdout.decode()
    result = facts("t.jsonl")
    assert result["peak_rss_bytes"] < 80 << 20 < result["memory"]["earlier_peak_bytes"]
    assert "before benchline attached" in text and "--follow" not in text
