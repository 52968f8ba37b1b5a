"""The shim inside programs that do unusual things, and honest coverage where it cannot be."""
import collections
import os
import re
import subprocess
from pathlib import Path

from support import (
    BENCHLINE,
    BUILD,
    PYTHON,
    Recorded,
    Skip,
    cases,
    held,
    need,
    record,
    run,
    slow,
    start,
    target,
    timeout,
    users,
    wait_for,
)


def lookups_library():
    return target("lookups.c", "-DLIBRARY", "-shared", "-fPIC", name="liblookups.so")


def test_dlsym_and_dlerror_answer_as_without_benchline():
    argv = [target("lookups.c"), lookups_library()]
    bare = run(*argv, check=True).stdout
    assert b"cudaHostRegister: 0" in bare and bare.endswith(b"1 1005\n")
    assert record(*argv).out == bare


def test_a_users_preload_still_works_and_may_call_from_its_constructor():
    result = record(target("producers/plain.c"), env={"LD_PRELOAD": lookups_library()}, status=-9)
    assert result.out.endswith(b"constructor\nline 1\nline 2\n") and len(result.calls("trim")) == 1


def test_a_library_linked_at_a_high_address():
    """Like gVisor's vDSO, whose dynamic section is left as it was linked. musl does that to all."""
    library = target("smoke.c", "-Dmain=unused", "-Dmalloc_trim=abs", "-shared", "-fPIC",
                     "-Wl,-Ttext-segment=0xffffffffff700000", compiler="musl-gcc", name="high.so")
    program = target("producers/plain.c", "-Wl,--no-as-needed", library, compiler="musl-gcc")
    assert record(program, status=-9).out == b"line 1\nline 2\n"


def test_trims_through_ctypes_and_in_a_subprocess():
    code = f"""import ctypes, subprocess
ctypes.CDLL("libc.so.6").malloc_trim(0); ctypes.CDLL(None).malloc_trim(0)
subprocess.run([{target('trimmer.c')!r}])"""
    result = record(PYTHON, "-c", code)
    assert sorted(collections.Counter(c["pid"] for c in result.calls("trim")).values()) == [1, 2]
    assert result.facts["coverage"] == "full"


@cases("300", "1010")
def test_a_program_that_reuses_every_descriptor(count):
    result = record("sh", "-c", f"ulimit -n 1024; exec {target('trimmer.c')} close {count}")
    assert len(result.calls("trim")) == 2
    assert [path.stat().st_size for path in Path().glob("file*")] == [0] * int(count)


@cases("cancelled", "drop")
def test_call_is_recorded_in_an_odd_state(mode):
    assert len(record(target("trimmer.c"), mode).calls("trim")) == 1


@slow
@timeout(300)
def test_8_threads_and_500_children_lose_no_record():
    done = run(
        BENCHLINE, "-q", "-o", "t.jsonl", target("trimmer.c"), "threads", 100_000, 500, check=True
    )
    text = Path("t.jsonl").read_bytes()
    calls = collections.Counter(re.findall(rb'"type":"call".*?"pid":(\d+),"tid":(\d+),', text))
    main = re.search(rb'"pid":(\d+)', text)[1]
    threads = {(main, line.split()[1]): 100_000 for line in done.stdout.splitlines()}
    forks = {key: 1 for key in calls if key[0] == key[1] != main}
    assert len(threads) == 8 and len(forks) == 167 and calls == {**threads, **forks}
    assert b'"dropped":0' in text[-300:] and b'"coverage":"none"' not in text


@cases("address", "thread", "address through sh", "thread through sh", "address with options")
def test_sanitizers_report_the_same(case):
    argv = [target("faulty.c", f"-fsanitize={case.split()[0]}", optional=True)]
    if "sh" in case.split():
        argv = ["sh", "-c", f"ASAN_OPTIONS=exitcode=42 {argv[0]}"]
    environment = {"ASAN_OPTIONS": "exitcode=43"} if "options" in case else {}
    prefix = ["setarch", "-R"]  # gcc 12's sanitizers cannot cope with wide address randomisation
    bare = run(*prefix, *argv, env=environment)
    wrapped = record(*prefix, *argv, env=environment, status=bare.returncode)
    summary = re.compile(rb"SUMMARY: \w+: [\w -]+")
    assert bare.returncode and summary.search(wrapped.err)[0] == summary.search(bare.stderr)[0]
    assert wrapped.out == bare.stdout and len(wrapped.calls("trim")) == 1


def test_another_allocator():
    libraries = list(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    if not libraries:
        raise Skip("jemalloc is not installed")
    result = record(
        "env", "sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:{libraries[0]} {target('trimmer.c')}"
    )
    assert "libjemalloc" in result.findings["trim_other_allocator"]
    assert not record(target("trimmer.c")).findings


@cases("with space", "with:colon")
def test_installed_under_an_awkward_path(folder):
    script = (
        f"cd /; {target('trimmer.c')}; {PYTHON} -c 'import sys; print(sys.stdout.line_buffering)'"
    )
    result = record("sh", "-c", script, benchline=users.install(folder))
    assert (result.out, result.err) == (b"True\n", b"") and len(result.calls("trim")) == 1
    assert not os.listdir(os.environ["TMPDIR"])


def test_a_survivor_can_still_load_a_linked_shim():
    os.mkfifo("gate")
    script = "(read x <gate; /bin/echo late) >log 2>&1 &"
    record("sh", "-c", script, benchline=users.install("with space"))
    Path("gate").write_text("\n")
    wait_for(lambda: not os.listdir(os.environ["TMPDIR"]))
    assert Path("log").read_text() == "late\n"


def test_env_i_is_reported_however_short():
    result = record("env", "-i", target("trimmer.c"))
    assert result.of("process", name="trimmer", coverage="none", reason="environment")
    assert "env -i benchline" in result.findings["not_covered"] and result.exit["peak_rss_bytes"]
    assert result.facts["coverage"] == "partial" and "trim" not in result.facts["calls"]


@cases("execl", "execlp", "execle", "execv", "execvpe", "fexecve", "posix_spawn")
def test_each_way_to_start_a_program(how):
    dynamic = record(target("execs.c"), how, target("producers/plain.c"), 1)
    assert dynamic.out == b"line 1\n" and dynamic.facts["coverage"] == "full"
    static = record(
        target("execs.c"), how, target("producers/plain.c", "-static", optional=True), 1
    )
    assert static.out == b"line 1\n" and static.facts["coverage"] == "partial"
    assert how == "fexecve" or "--ptrace always" in static.findings["not_covered"]


def test_a_musl_descendant_is_covered():
    program = target("producers/plain.c", compiler="musl-gcc")
    result = record("sh", "-c", f"{program} 1; :")
    assert result.of("process", name="plain", coverage="preload") and not result.findings


def test_a_32_bit_program_runs():
    program = target("exit32.s", "-m32", "-nostdlib", "-static", optional=True)
    try:
        run(program)
    except OSError:
        assert record(program, status=None).status in (2, 126, 127)
        return
    assert "architecture" in record(program, status=7).findings["not_covered"]


def test_the_loader_as_the_command():
    loader = re.search(r"(/\S*ld-linux\S*)", run("ldd", target("trimmer.c")).stdout.decode())[1]
    assert len(record(loader, target("trimmer.c")).calls("trim")) == 1


def test_benchline_inside_benchline():
    outer = record(BENCHLINE, "-q", "-o", "inner.jsonl", target("trimmer.c"), "alternate", 3)
    assert len(Recorded("inner.jsonl").calls("trim")) == 3 and len(outer.lines) == 3
    assert not outer.calls("trim") and "not_covered" in outer.findings


def test_garbage_on_the_event_pipe_is_skipped():
    script = f'head -c 5000 /dev/urandom >"$BENCHLINE_FOLDER/events"; {target("trimmer.c")}'
    result = record("sh", "-c", script)
    assert len(result.calls("trim")) == 1 and result.of("note", code="bad_events")


def test_the_environment_is_harmless_without_the_folder():
    job = start("sh", "-c", "env; cat")
    environment = dict(line.split("=", 1) for line in job.communicate()[0].decode().splitlines())
    done = subprocess.run(
        [target("trimmer.c"), "alternate", "1"], env=environment, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"line 0\n", b"")


def test_a_lost_environment_is_the_reason_for_later_programs_too():
    result = held("env", "-i", "sh", "-c", "/bin/cat; :",
                  until=lambda seen: seen.of("process", name="cat"))
    assert result.of("process", name="cat")[0]["reason"] == "environment"


def test_a_slow_loader_is_covered_though_its_parent_has_since_lost_the_environment():
    slow = target("trimmer.c", "-Wl,--no-as-needed", target("delays.c", "-shared", "-fPIC"))
    result = held("sh", "-c", f"{slow} & exec env -i /bin/cat", until=lambda seen: seen.of("call"))
    assert {change["coverage"] for change in result.of("process", name="trimmer")} == {"preload"}


def test_the_shim_exports_only_its_hooks():
    need("nm")
    listing = run(
        "nm", "-D", "--defined-only", BUILD / "lib/benchline/libbenchline.so"
    ).stdout.decode()
    names = {
        line.split()[2].split("@")[0] for line in listing.splitlines() if line.split()[1] != "A"
    }
    families = "cu|exec|tc|ttyname|set.*buf|posix_spawn"
    families += "|f.*open|dup2|.*longjmp|pidfd_spawn|system|popen"
    others = {
        name for name in names if not re.match(families, name)
    }
    assert others == {
        "malloc_trim",
        "__gmon_start__",
        "dlsym",
        "fexecve",
        "fork",
        "ioctl",
        "isatty",
        "prctl",
        "syscall",
        "benchline_emit_v1",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "__asan_default_options",
        "_ZNSt8ios_base15sync_with_stdioEb",
    }
