"""Jobs that would get wrong figures if benchline went by what they seem to do."""
import os
import signal
from pathlib import Path

from support import (BENCHLINE, MIB, MS, PYTHON, SECOND, Recorded, Skip, cases, held, mock_cuda, near,
                     need, record, run, target, users)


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
    os.mkfifo("ready")
    script = f"{target('trimmer.c')} until >ready 2>&1 & read x <ready; sleep 0.1"
    result = record("sh", "-c", script)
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
