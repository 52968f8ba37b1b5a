"""Jobs that would get wrong figures if benchline went by what they seem to do."""
import os
import signal
import time
from pathlib import Path

from support import (BENCHLINE, MIB, MS, PYTHON, SECOND, Recorded, Skip, cases, findings, held,
                     mock_cuda, near, need, record, report, run, start, state_of, target, users,
                     wait_for, wait_for_timeline)
from support.synthetic import Timeline


def jumper(coverage, *flags):
    if coverage == "tracer":
        return target("jumper.c", "-DWHOLE", "-static", "-fno-ipa-ra", *flags, optional=True)
    driver = target("jumper.c", "-DLIBRARY", "-shared", "-fPIC", name="libcuda.so.1")
    return target("jumper.c", driver, *flags)


@cases("shim", "shim, fortified", "tracer")
def test_calls_are_seen_after_one_was_left_without_a_return(case):
    program = jumper(case, *["-D_FORTIFY_SOURCE=2"] * ("fortified" in case))
    for how in "siglongjmp", "longjmp", "_longjmp", "setcontext":
        assert len(record(program, how).calls("pin")) == 100, how
    for how in "siglongjmp", "longjmp", "_longjmp":
        result = record(program, how, "allocate")
        assert len(result.calls("pin_alloc")) == 100 and not result.calls("pin"), how


def test_a_tail_call_at_the_top_of_a_coroutines_stack():
    assert len(record(target("coroutine.c", "-O2")).calls("trim")) == 1


@cases("shim", "tracer")
def test_a_jump_is_no_return_and_a_handler_that_returns_loses_no_call(coverage):
    program = jumper(coverage, "-O0")
    for how, count in ("siglongjmp", 100), ("return", 101):
        calls = record(program, how, env={"DIRECTLY": "1"}).calls("pin")
        assert [call["result"] for call in calls] == [0] * count


@cases("execveat", "SYS_execve", "SYS_execveat", "pidfd_spawn")
def test_a_short_static_program_is_noticed_however_it_is_started(how):
    Path("map").write_text("GLIBC_2.39 { pidfd_*; };")
    newer = target("new_glibc.c", "-shared", "-fPIC", "-Wl,--version-script=map")
    starter = target("execs.c", "-Wl,--no-as-needed", newer)
    dynamic = record(starter, how, target("trimmer.c"), "repeat")
    assert len(dynamic.calls("trim")) == 1 and dynamic.facts["coverage"] == "full"
    static = record(starter, how, target("trimmer.c", "-static", optional=True), "repeat")
    assert static.facts["coverage"] == "partial"
    assert how == "SYS_execveat" or static.of("process", name="trimmer", reason="static")


def test_a_function_that_libc_lacks_is_still_not_found():
    argv = target("execs.c"), "pidfd_spawn", "/bin/true", "x"
    record(*argv, status=run(*argv).returncode)


def test_a_shell_command_with_a_cleared_environment_is_not_full_coverage():
    command = f"os.system({target('trimmer.c')!r})"
    assert record(PYTHON, "-c", f"import os; {command}").facts["coverage"] == "full"
    cleared = record(PYTHON, "-c", f"import os; os.environ.clear(); {command}")
    assert cleared.facts["coverage"] == "partial"


def unshare(*flags):
    need("unshare")
    if run("unshare", *flags, "true").returncode:
        raise Skip(f"unshare {' '.join(flags)} is not allowed")
    return ["unshare", *flags]


PID_NAMESPACES = {
    "own /proc": lambda: unshare("-pf", "--mount-proc"),
    "outer /proc": lambda: unshare("-pf"),
    "nested": lambda: unshare("-Urpf", "--mount-proc") * 2,
}


@cases(*PID_NAMESPACES)
def test_pids_are_those_that_the_launcher_sees(case):
    """Eight threads trim twice each, beside three forks, three vforks and three spawns."""
    prefix = PID_NAMESPACES[case]()
    result = record(*prefix, target("trimmer.c"), "threads", 2, 9)
    starts = result.of("process", event="start")
    pids = [start["pid"] for start in starts]
    assert len(pids) == len(set(pids)) == prefix.count("unshare") + 1 + 9
    assert all(start["ppid"] in pids for start in starts[1:] if "ppid" in start)
    assert len(result.pids("process", name="true")) == 6 and result.facts["coverage"] == "full"
    threads = {(call["pid"], call["tid"]) for call in result.calls("trim")}
    assert len(threads) == 8 + 3 and {pid for pid, _ in threads} <= set(pids)
    inner = {int(line.split()[1]) for line in result.lines}
    assert len(inner) == 8 and not inner & {tid for _, tid in threads}
    assert all("stack" in call for call in result.calls("trim")) and not result.exit["dropped"]


def test_a_short_static_child_in_a_pid_namespace_is_noticed():
    static = target("trimmer.c", "-static", optional=True)
    result = record(*unshare("-pf", "--mount-proc"), target("execs.c"), "spawn", static, "repeat")
    (child,) = result.of("process", event="start", name="trimmer", reason="static")
    assert {child["ppid"]} == result.pids("process", name="execs")


def faketime(setting):
    need("faketime")
    return ["faketime", "-f", setting]


CLOCKS = {
    "frozen": lambda: faketime("2001-02-03 00:00:00"),
    "a year ahead": lambda: faketime("+1y"),
    "namespace ahead": lambda: unshare("-Tf", "--monotonic", "1000"),
    "namespace behind": lambda: unshare("-Tf", "--monotonic", "-2"),
}


@cases(*CLOCKS, "frozen, for benchline too")
def test_calls_are_timed_by_the_true_clock(case):
    os.environ.update(mock_cuda.environment(MOCK_PIN_MS="100"))
    faked = CLOCKS[case.split(",")[0]]()
    program = target("cuda/pinner.c", *mock_cuda.static_runtime())
    outer, inner = (faked, []) if "benchline" in case else ([], faked)
    run(*outer, BENCHLINE, "-q", "-o", "t.jsonl", *inner, program, 4096, 2, check=True)
    result = Recorded("t.jsonl")
    first, second = result.calls("pin")
    assert 100 * MS <= first["dur_ns"] <= second["start_ns"] - first["start_ns"]
    assert first["cpu_ns"] < 50 * MS and result.exit["t_ns"] >= second["start_ns"] + 100 * MS


def test_a_survivors_calls_after_the_end_are_left_out():
    result = held("sh", "-c", f"{target('trimmer.c')} until >/dev/null 2>&1 & read x; :",
                  until=lambda seen: seen.calls("trim"))
    Path("stop").touch()
    assert "trimmer" in result.findings["survivors"]
    assert all(call["start_ns"] + call["dur_ns"] <= result.exit["t_ns"]
               for call in result.calls("trim"))


def test_a_user_with_thousands_of_groups():
    users.as_user()
    os.setgroups(range(1_000_000_000, 1_000_003_000))
    result = held(target("worker.c"), "resident", 50, until=lambda seen: any(
        sample.get("rss_bytes", 0) > 50 * MIB for sample in seen.of("sample")))
    near(max(sample.get("anon_bytes", 0) for sample in result.of("sample")), 50 * MIB, 0.05)


def stop_while_it_waits(job):
    """A launcher that is stopped in the middle of a turn finishes that turn late."""
    while True:
        job.send_signal(signal.SIGSTOP)
        wait_for(lambda: state_of(job.pid) == "T")
        if Path(f"/proc/{job.pid}/syscall").read_text().split()[0] in ("271", "73"):  # ppoll
            return
        job.send_signal(signal.SIGCONT)
        time.sleep(0.01)


@cases("over the end", "in the middle")
def test_a_stopped_launcher(case):
    began = time.monotonic_ns()
    job = start("sh", "-c", "echo $$; read x; :")
    command = int(job.stdout.readline())
    wait_for_timeline(lambda seen: seen.of("line"))
    (keeper,) = set(map(int, Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
                        )) - {command}

    def keeper_watches():
        return any("Pid:" in info.read_text() for info in Path(f"/proc/{keeper}/fdinfo").iterdir())

    wait_for(lambda: or_none(keeper_watches))
    stop_while_it_waits(job)
    if case == "over the end":
        job.stdin.close()
        wait_for(lambda: or_none(keeper_watches) is False)
    before_pause = time.monotonic_ns() - began
    time.sleep(0.5)
    job.send_signal(signal.SIGCONT)
    job.stdin.close()
    assert job.wait() == 0
    result = Recorded("t.jsonl")
    (note,) = result.of("note", code="launcher_stopped")
    if case == "over the end":
        assert result.exit["t_ns"] < before_pause and "wall time ends there" in note["text"]
    else:
        assert result.exit["t_ns"] > 0.5 * SECOND


def or_none(read):
    try:
        return read()
    except FileNotFoundError:
        return None


def disturb(script, *options, path="t.jsonl"):
    """Records a job that runs `script` between two lines, once the first is in the file."""
    job = f"echo one; until grep -q '\"line\".*one' {path}; do sleep 0.01; done; {script}; echo two"
    Path("job").write_text(job)
    return run(BENCHLINE, "-o", path, *options, "sh", "job", check=True).stderr.decode()


@cases("deleted", "with its folder", "replaced", "moved")
def test_a_timeline_that_vanishes_is_recovered(case):
    script, found, words = {
        "deleted": ("rm out/*", "out/t.jsonl", "deleted"),
        "with its folder": ("rm -r out", "out/t.jsonl", "deleted"),
        "replaced": ("rm out/*; echo mine >out/t.jsonl", "out/t.jsonl.recovered", "replaced"),
        "moved": ("mv out/t.jsonl kept; rm out/*", "kept", f"moved to {os.getcwd()}/kept"),
    }[case]
    os.mkdir("out")
    summary = disturb(script, "--export-json", "out/e.json", path="out/t.jsonl")
    assert f"out/t.jsonl was {words}" in summary and "out/e.json was deleted" in summary
    assert Recorded(found).lines == ["one", "two"] and Recorded(found).exit["code"] == 0
    assert '"runs"' in Path("out/e.json").read_text()
    assert case != "replaced" or Path("out/t.jsonl").read_text() == "mine\n"


@cases("0", "10", "inside the second record")
def test_a_truncated_timeline_is_still_one_and_says_what_it_lacks(size):
    size = size if size.isdigit() else "$(($(head -n1 t.jsonl | wc -c) + 5))"
    assert "truncated" in disturb(f"truncate -s {size} t.jsonl")
    result = Recorded("t.jsonl")
    assert result.lines == ["two"] and result.of("note", code="timeline_cut")
    assert result.facts["wall_ns"] == result.exit["t_ns"]


@cases("exec", "spawn", "later", "linked shim")
def test_a_deleted_temporary_folder_is_put_back(case):
    trim = [target("trimmer.c"), "repeat", "5"]
    clean = "import os, shutil, time; f = os.environ['BENCHLINE_FOLDER']; shutil.rmtree(f)\n"
    then = {
        "spawn": f"os.waitpid(os.posix_spawn({trim[0]!r}, {trim}, os.environ), 0)",
        "later": "while not os.path.exists(f + '/page'): time.sleep(0.01)\n"
                 f"import subprocess; subprocess.run({trim})",
    }.get(case, f"os.execv({trim[0]!r}, {trim})")
    launcher = users.install("with space") if case == "linked shim" else BENCHLINE
    result = record(PYTHON, "-c", clean + then, benchline=launcher)
    assert len(result.calls("trim")) == 5 and result.facts["coverage"] == "full"
    assert not result.findings and not result.err and not os.listdir(os.environ["TMPDIR"])


def test_functions_are_still_timed_after_the_folder_was_put_back():
    script = ('rm -r "$BENCHLINE_FOLDER"; until [ -e "$BENCHLINE_FOLDER/page" ]; do :; done; '
              f"{target('trimmer.c')} repeat 1")
    assert record("--time", "main", "sh", "-c", script).facts["functions"]["main"]["count"] >= 1


def test_a_temporary_folder_that_cannot_be_put_back_is_given_as_the_reason():
    os.mkdir("cleaned")
    result = record("sh", "-c", f"rm -r cleaned; {target('trimmer.c')}; :",
                    env={"TMPDIR": os.path.abspath("cleaned")})
    assert result.of("process", name="trimmer", reason="folder_removed")
    assert "temporary folder had been deleted" in result.findings["not_covered"]


def test_a_lagging_rss_counter_does_not_make_trims_useless():
    def fires(lag, result, ms):
        timeline = Timeline()
        for _ in range(30):
            timeline.call("trim", ms, result=result, bytes=0).wait(10)
        found = "trim_useless" in findings(timeline.wait(9).end(rss_lag_bytes=lag).save())
        window = findings("made.jsonl", "--to", f"{timeline.t_ns // 10**6 - 1}ms")
        assert found == ("trim_useless" in window)
        return found

    assert fires(0, 1, 0.001) and not fires(MIB // 4, 1, 0.001) and fires(MIB // 4, 0, 0.001)
    assert fires(MIB // 4, 1, 5) and not fires(2 * MIB, 1, 5) and fires(2 * MIB, 0, 5)
    version = tuple(map(int, os.uname().release.split(".")[:2]))
    lag = record(target("trimmer.c")).exit["rss_lag_bytes"]
    assert lag == 0 or (version < (6, 16) and lag >= MIB // 4)


def test_the_tracers_share_of_a_call_is_named():
    timeline = Timeline(coverage="ptrace").call("trim", 100, cpu_ns=MS).end().save()
    assert "also for benchline's tracer" in report(timeline)


def test_counters_in_the_page_bear_the_launchers_pids():
    os.environ.update(mock_cuda.environment())
    mover = target("cuda/mover.c", *mock_cuda.static_runtime())
    result = record(*unshare("-pf", "--mount-proc"), mover, *"touched 1 pin 0 small 3".split())
    assert result.pids("range") == result.pids("call") == result.pids("process", name="mover")
