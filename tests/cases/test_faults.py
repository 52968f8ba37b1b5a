"""When the machine does not cooperate, the job runs and one warning says what is missing."""
import os
import resource
import shutil
import subprocess
from pathlib import Path

from support import (
    BENCHLINE,
    BUILD,
    MIB,
    SANITIZED,
    Recorded,
    cases,
    facts,
    held,
    near,
    one_complaint,
    record,
    report,
    run,
    target,
    users,
)

# The leak checker needs spare descriptors.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"} if SANITIZED else {}


@cases("file size limit", "full disk")
def test_the_timeline_runs_out_of_room(case):
    Path("small").mkdir()
    if case == "full disk":
        prefix = users.with_mounts("mount -t tmpfs -o size=64k none small")
    else:
        prefix = ["sh", "-c", 'ulimit -f 128; exec "$@"', "sh"]
    script = f"{BENCHLINE} -q -o small/t.jsonl seq 50000; s=$?; head -c 65000 small/* >t.jsonl"
    done = run(*prefix, "sh", "-c", script + "; exit $s")
    one_complaint(done, 0, "small/t.jsonl")
    assert done.stdout == run("seq", "50000").stdout and facts("t.jsonl")["complete"] is False


def test_a_read_only_folder_sends_the_timeline_to_tmpdir():
    benchline = users.install()
    Path("closed").mkdir(0o555)
    done = run(benchline, "true", cwd="closed", check=True, **users.unprivileged())
    (path,) = Path(os.environ["TMPDIR"]).iterdir()
    assert done.stderr.endswith(f"timeline: {path}\n".encode())
    one_complaint(run(benchline, "-o", "closed/t", "true", **users.unprivileged()), 125, "denied")


@cases("/no/such/folder", "/dev/null", "relative", "")
def test_an_unusable_tmpdir(folder):
    result = record(target("trimmer.c"), env={"TMPDIR": folder})
    assert len(result.calls("trim")) == 1 and not result.err


def test_no_temporary_folder_at_all():
    hide = "; ".join(
        f"mount -t tmpfs -o ro none {place}" for place in ("/dev/shm", "/var/tmp", "/tmp")
    )
    users.install()
    users.reachable(target("producers/plain.c"))
    prefix = users.with_mounts(f"mount --no-canonicalize --bind . /mnt; cd /mnt; {hide}")
    done = run(*prefix, "installed/bin/benchline", "-q", "-o", "t.jsonl", "./plain")
    one_complaint(done, -9, "temporary folder")
    assert done.stdout == b"line 1\nline 2\n" and "not_covered" in Recorded("t.jsonl").findings


def test_a_missing_shim():
    benchline = users.install()
    shutil.rmtree("installed/lib")
    done = run(benchline, "-q", "-o", "t.jsonl", "echo", "hi")
    one_complaint(done, 0, "libbenchline.so")
    assert done.stdout == b"hi\n" and facts("t.jsonl")["coverage"] == "none"


@cases(8, 10, 12, 16, 24)
def test_a_low_descriptor_limit(limit):
    done = run(
        BENCHLINE,
        "-q",
        "-o",
        "t.jsonl",
        target("trimmer.c"),
        "alternate",
        3,
        env=NO_LEAK_CHECK,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    assert (done.returncode, done.stdout) == (0, b"line 0\nline 1\nline 2\n"), done.stderr
    assert done.stderr.count(b"\n") <= (limit < 16) and not os.listdir(os.environ["TMPDIR"])
    result = Recorded("t.jsonl")
    assert len(result.calls("trim")) == (3 if limit > 8 else 0)
    assert len(result.lines) == 3 or done.stderr
    assert limit > 8 or b"open files" in done.stderr and "not_covered" in result.findings


def test_without_proc():
    done = run(
        *users.with_mounts("mount -t tmpfs none /proc"),
        BUILD.parent / "bin/benchline" if SANITIZED else BENCHLINE,  # ASan cannot do without /proc
        *["-q", "-o", "t.jsonl", target("trimmer.c"), "release", 100],
    )
    assert done.returncode == 0
    result = Recorded("t.jsonl")
    assert (
        "rss_before_bytes" not in result.calls("trim")[0]
        and "bytes" not in result.facts["calls"]["trim"]
    )
    assert not any("rss_bytes" in sample for sample in result.of("sample"))
    near(result.exit["peak_rss_bytes"], 102 * MIB, 0.1)
    assert "not sampled" in report("t.jsonl")


def test_a_proc_that_lacks_files():
    """As under gVisor: no last pid, pressure, status, io or schedstat."""
    hide = "mount --bind /dev/null /proc/loadavg; mount -t tmpfs none /proc/pressure || :"
    script = f"""for file in status io task/$$/schedstat
                 do mount --bind /dev/null /proc/$$/$file; done
                 exec {target('worker.c')} sleepers 20"""
    result = held("sh", "-c", script, prefix=users.with_mounts(hide),
                  until=lambda seen: seen.of("sample", procs=9))
    assert len(result.pids("process", name="worker")) == 9
    near(result.exit["peak_rss_bytes"], 9 * 20.5 * MIB, 0.05)
    assert all(s["rss_bytes"] and "cpu_pressure_ns" not in s for s in result.of("sample"))


def set_user_id_copy(program):
    users.as_user()
    path = Path(users.reachable(program))
    path.chmod(0o4755)
    return path


def under_hidepid():
    return [*users.with_mounts("mount -t proc -o hidepid=2 proc /proc"), *users.THEN_AS_NOBODY]


def test_a_set_user_id_command_keeps_its_privileges_under_hidepid():
    program = set_user_id_copy(shutil.which("id"))
    prefix = under_hidepid()
    for options in ([], ["--ptrace", "always"]):
        done = run(
            *prefix,
            users.install(f"copy{len(options)}"),
            "-q",
            "-o",
            "t.jsonl",
            *options,
            program,
            "-u",
        )
        assert (done.stdout, done.stderr) == (b"0\n", b"")
        assert "sudo benchline" in Recorded("t.jsonl").findings["not_covered"]


def test_a_command_that_proc_hides_gets_a_note():
    result = held(set_user_id_copy(shutil.which("cat")), prefix=under_hidepid(),
                  benchline=users.install(), until=lambda seen: seen.of("sample"))
    assert "hides the command" in result.of("note", code="no_proc")[0]["text"]


def test_a_set_user_id_descendant_of_a_traced_program_keeps_its_privileges():
    program = set_user_id_copy(shutil.which("id"))
    static = users.reachable(target("execs.c", "-static", optional=True))
    result = record(
        static, "posix_spawn", program, "-u", benchline=users.install(), **users.as_user()
    )
    assert result.out == b"0\n"


@cases("preload", "ptrace")
def test_as_an_ordinary_user(coverage):
    program = users.reachable(
        target("trimmer.c", *["-static"] * (coverage == "ptrace"), optional=True)
    )
    result = record(program, "release", 50, benchline=users.install(), **users.unprivileged())
    near(result.calls("trim")[0]["bytes"], 50 * MIB, 0.03)
    assert result.of("process")[0]["coverage"] == coverage and not result.findings


def test_another_user_cannot_reach_the_event_pipe():
    job = subprocess.Popen(
        [users.install(), "-q", "sh", "-c", "echo $BENCHLINE_FOLDER; cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        umask=0,
        **users.as_user(),
    )
    folder = job.stdout.readline().decode().strip()
    assert sorted(os.listdir(folder)) == ["events", "page"]
    for attempt in (f"exec <{folder}/events", f"exec >{folder}/events", f"cat {folder}/page"):
        assert b"denied" in run("sh", "-c", attempt, **users.as_user(users.NOBODY - 1)).stderr
    job.communicate()


def test_a_descendant_that_cannot_read_the_shim_hears_nothing_of_it():
    users.as_user()
    Path("private").mkdir(0o700)
    drop = users.THEN_AS_NOBODY
    benchline = users.install("private/tree")
    environment = {"LD_PRELOAD": "libm.so.6"}
    result = record(*drop, "printenv", "LD_PRELOAD", benchline=benchline, env=environment)
    assert (result.out, result.err) == (b"libm.so.6\n", b"") and "not_covered" in result.findings
