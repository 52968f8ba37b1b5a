"""Jobs that would get wrong figures if benchline went by what they seem to do."""
from pathlib import Path

from support import PYTHON, cases, record, run, target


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
