"""The shim never stops a program: not on an older glibc, in a sandbox, or with little room."""
import os
import platform
import re
from pathlib import Path

from support import BENCHLINE, BUILD, ROOT, Recorded, Skip, cases, need, record, run, target
from support.building import ON_SYSROOT, ON_SYSROOT_LINK, SYSROOT, check_smoke, read_elf

SHIM = BUILD / "lib/benchline/libbenchline.so"


def x86_target(*arguments, **options):
    if platform.machine() != "x86_64":
        raise Skip("the program is for x86-64")
    return target(*arguments, **options)


def test_the_shim_needs_nothing_newer_than_glibc_2_28():
    assert max(map(int, read_elf(SHIM, "--dyn-syms", r"UND \w+@GLIBC_2\.(\d+)"))) <= 28


def test_a_program_that_brings_glibc_2_28_is_covered():
    need(str(SYSROOT))
    check_smoke(record("sh", "-c", x86_target("smoke.c", *ON_SYSROOT, *ON_SYSROOT_LINK)))


def test_a_function_with_several_bodies_in_libc_has_a_hook_for_each():
    libc = re.search(r"\S*/libc[.-][.so\d]*\b", Path("/proc/self/maps").read_text())[0]
    bodies = {}
    for address, name in read_elf(libc, "--dyn-syms", r": (\w+) .* FUNC .* \d+ (\w+)@"):
        bodies.setdefault(name, set()).add(address)
    unversioned = read_elf(SHIM, "--dyn-syms", r"(?m) FUNC .* \d+ (\w+)$")
    assert "fork" in unversioned
    assert not {name for name in unversioned if len(bodies.get(name, ())) > 1}


def test_each_version_of_posix_spawn_keeps_its_behaviour():
    Path("script").write_text("exit 0\n")
    Path("script").chmod(0o755)
    argv = x86_target("corners.c"), "spawn", "./script"
    assert record(*argv).out == run(*argv).stdout == b"8\n8\n0\n0\n"


@cases("/missing", "./missing")
def test_an_exec_takes_little_of_a_signal_stack(path):
    argv = x86_target("corners.c", "-Wl,-z,now"), "stack", path
    assert int(record(*argv).out) - int(run(*argv).stdout) < 800


def test_threads_that_spawn_and_end_leave_no_memory_behind():
    assert int(record(x86_target("corners.c"), "threads", os.path.relpath("/bin/true")).out) < 100


def test_a_forked_child_does_not_take_the_loaders_lock():
    Path("driver.c").write_text("int cuMemHostRegister_v2() { return 0; }")
    Path("plug.c").write_text("int cuMemHostRegister_v2();"
                              "int pin() { return cuMemHostRegister_v2(); }")
    run("cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1", check=True)
    run("cc", "-shared", "-fPIC", "plug.c", "./libcuda.so.1", "-o", "plug.so", check=True)
    assert len(record(x86_target("corners.c"), "locked", "./plug.so").calls("pin")) == 2


def test_a_hook_that_libc_has_no_function_for_does_not_crash():
    assert record(target("absent.c", compiler="musl-gcc")).out == b"1 0 jumped\n"


@cases("ldd /bin/sh", "env LD_TRACE_LOADED_OBJECTS=1 /bin/sh",
       "$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*') --list /bin/sh")
def test_a_list_of_a_programs_libraries_is_as_bare(script):
    def names(done):
        return [line.split()[0] for line in done.splitlines()]

    need("ldd")
    bare = names(run("sh", "-c", script, check=True).stdout)
    result = record("sh", "-c", script)
    assert bare and names(result.out) == bare and "not_covered" not in result.findings


def sandboxed():
    return x86_target("sandboxed.c", "-lseccomp", optional=True)


def test_a_sandbox_ends_the_heaps_totals_with_a_note():
    result = record("--heap", sandboxed(), "prctl")
    assert result.out == b"before\nconfined\n" and result.of("note", code="no_heap")


def test_a_filter_that_forbids_signal_masks_ends_the_heaps_totals():
    result = record("--heap", target("no_masks.c"))
    assert result.out == b"lived\n" and result.of("note", code="no_heap")


@cases("prctl", "syscall", "library", "strict")
def test_a_sandboxed_program_lives_and_is_not_called_covered(how):
    result = record(sandboxed(), how)
    assert result.out == b"before\nconfined\n" and len(result.calls("trim")) == 1
    assert result.facts["coverage"] == "partial" and "seccomp" in result.findings["not_covered"]


def test_what_it_execs_lives_too_and_a_sibling_is_still_covered():
    smoke = target("smoke.c")
    result = record("sh", "-ec", f"{sandboxed()} prctl {smoke}; {smoke}")
    assert result.out == b"before\nconfined\n" + b"before\nafter\n" * 2
    assert len(result.calls("trim")) == 1 + 2
    assert [each["code"] for each in result.facts["findings"]] == ["not_covered"]


@cases("lenient", "refused")
def test_a_harmless_filter_costs_nothing(how):
    result = record(sandboxed(), how, target("smoke.c"))
    assert len(result.calls("trim")) == 4 and result.facts["coverage"] == "full"


def test_the_child_of_a_static_sandbox_lives_and_is_not_called_covered():
    static = x86_target("sandboxed.c", "-static", "-lseccomp", optional=True)
    result = record(static, "prctl", target("smoke.c"))
    assert result.out == b"before\nconfined\nbefore\nafter\n"
    assert result.facts["coverage"] == "partial" and "seccomp" in result.findings["not_covered"]


def test_the_filters_that_benchline_runs_under_cost_nothing():
    Path("wrapper").write_text(f'#!/bin/sh\nexec {BENCHLINE} -q -o t.jsonl {target("smoke.c")}\n')
    Path("wrapper").chmod(0o755)
    run(sandboxed(), "lenient", "./wrapper", check=True)
    assert Recorded("t.jsonl").facts["coverage"] == "full"


def test_filters_are_judged_on_every_system_call_of_the_shim():
    sources = [*ROOT.glob("preload/**/*.c"), *ROOT.glob("common/*.[ch]")]
    used = set(re.findall(r"sys_call\(\s*(SYS_\w+)", "".join(map(Path.read_text, sources))))
    listed = set(re.findall(r"SYS_\w+", (ROOT / "preload/process/seccomp.c").read_text()))
    assert "SYS_writev" in used and used <= listed
