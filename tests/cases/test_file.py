"""The job keeps a file that is its stdout, and its lines are recorded all the same. Where others
may write to that file, the output is relayed through a pipe."""
import fcntl
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support import (BENCHLINE, MIB, PYTHON, Recorded, cases, need, record, run, start, target,
                     users, wait_for, wait_for_timeline)

T = f"{BENCHLINE} -q -o"
RANKS = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}
KIND = "stat -L -c %F /proc/$$/fd/1"
FILE, PIPE = ["regular empty file", "regular file"], ["fifo"]


def to_file(*arguments, mode="wb", **options):
    with open("out", mode) as out:
        return record(*arguments, stdout=out, **options)


def started(*arguments, **options):
    with open("out", "wb") as out:
        return start(*arguments, stdout=out, **options)


def notes(result):
    return {note["code"] for note in result.of("note")}


def lines_are(*expected):
    wait_for_timeline(lambda result: result.lines == list(expected))


def test_the_job_has_the_file_itself_and_its_lines_are_recorded():
    code = "import sys; print('abc', flush=True); print(sys.stdout.tell())"
    result = to_file(PYTHON, "-c", code, stderr=subprocess.STDOUT)
    assert Path("out").read_text() == "abc\n4\n"
    assert [(line["stream"], line["text"]) for line in result.of("line")] == [
        ("both", "abc"), ("both", "4")]
    assert not notes(result) and not result.findings


def test_two_files_and_a_file_beside_a_pipe():
    script = "echo one; echo two >&2"
    with open("err", "wb") as err:
        for result in to_file("sh", "-c", script, stderr=err), to_file("sh", "-c", script):
            assert sorted((line["stream"], line["text"]) for line in result.of("line")) == [
                ("stderr", "two"), ("stdout", "one")]


def test_earlier_lines_of_a_log_are_not_recorded_and_appends_keep_their_order():
    Path("out").write_text("old\n")
    script = "for i in $(seq 200); do echo start $i; echo done $i >>out; done"
    result = to_file("sh", "-c", script, mode="ab")
    expected = [f"{word} {i}" for i in range(1, 201) for word in ("start", "done")]
    assert Path("out").read_text().splitlines() == ["old", *expected] and result.lines == expected


def test_lines_have_their_own_times_also_after_a_quiet_spell():
    job = started("cat")
    sent = []
    for pause in (0, 0.3, 0, 0.3):
        time.sleep(pause)  # long enough for the launcher to wait for a notification
        sent.append(f"line {len(sent)}")
        job.stdin.write(f"{sent[-1]}\n".encode())
        lines_are(*sent)
    job.communicate()
    times = [line["t_ns"] for line in Recorded("t.jsonl").of("line")]
    assert times[1] - times[0] >= 0.3e9 and times[3] - times[2] >= 0.3e9


@cases("lseek", "fseek", "rewind", "pwrite", "sync", "fcntl", "ioctl")
def test_a_writer_that_treats_stdout_as_a_file(how):
    with open("bare", "wb") as bare:
        run(target("filed.c"), how, stdout=bare, check=True)
    assert not to_file(target("filed.c"), how).findings
    assert Path("out").read_bytes() == Path("bare").read_bytes()


def test_the_file_is_not_locked_and_a_closed_stdout_is_unlocked():
    code = """import fcntl, os
fcntl.lockf(1, fcntl.LOCK_EX | fcntl.LOCK_NB); fcntl.flock(1, fcntl.LOCK_EX | fcntl.LOCK_NB)
print("locked", flush=True); os.close(1); os.read(0, 1)"""
    job = started(PYTHON, "-c", code)
    lines_are("locked")
    with open("out") as again:
        fcntl.flock(again, fcntl.LOCK_EX)
    assert job.poll() is None
    job.communicate()


def test_cat_sees_that_its_output_is_among_its_inputs():
    Path("first").write_text("text\n" * 100_000)
    result = to_file("cat", "first", "out", status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50 * MIB,) * 2))
    assert Path("out").stat().st_size == 500_000 and b"input file is output file" in result.err


@cases("hard", "soft")
def test_a_limit_on_file_size_ends_the_writer(kind):
    limits = (51_200, 51_200 if kind == "hard" else resource.RLIM_INFINITY)
    with open("out", "wb") as out:
        done = run(BENCHLINE, "-q", "-o", os.devnull, "yes", stdout=out,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits))
    assert (done.returncode, done.stderr) == (-signal.SIGXFSZ, b"")
    assert Path("out").stat().st_size == 51_200


def test_a_device_is_left_to_the_job_which_meets_its_errors():
    need("/dev/full")
    Path("source").write_text("the only copy\n")
    with open("/dev/full", "wb") as full:
        result = record("sh", "-c", "cat source && rm source", stdout=full, status=1)
    assert Path("source").exists() and "device" in result.of("note", code="no_capture")[0]["text"]
    assert record("echo", "kept", stdout=subprocess.DEVNULL).lines == ["kept"]


def test_a_kill_of_the_group_loses_nothing_that_was_written():
    with open("out", "wb") as out:
        run(BENCHLINE, "-q", "-o", "t.jsonl", "sh", "-c", "seq 20000; kill -KILL 0", stdout=out,
            start_new_session=True)
    assert Path("out").read_bytes() == run("seq", 20000).stdout


CHANGES = {
    "truncated": ("echo new >/dev/fd/1", ["new"]),
    "truncated, with a hole": (": >/dev/fd/1; echo new", ["new"]),
    "longer than before": ("echo a new and much longer line >/dev/fd/1",
                           ["a new and much longer line"]),
    "overwritten in place": ("printf F | dd of=out conv=notrunc status=none", []),
}


@cases(*CHANGES)
def test_a_file_that_changes_gets_a_note(name):
    script, later = CHANGES[name]
    job = started("sh", "-c", f"echo first line; read x; {script}")
    lines_are("first line")
    job.communicate(b"\n")
    result = Recorded("t.jsonl")
    assert result.lines == ["first line", *later] and "output_rewritten" in notes(result)


def test_a_file_that_loses_its_end_is_not_read_twice():
    job = started("sh", "-c", "seq 200; read x; truncate -s -4 out")
    lines_are(*map(str, range(1, 201)))
    job.communicate(b"\n")
    result = Recorded("t.jsonl")
    assert len(result.lines) == 200 and "output_rewritten" in notes(result)


@cases("os.posix_fallocate(1, 0, 1 << 26)", "os.ftruncate(1, 1 << 34)")
def test_lines_that_go_into_space_that_was_set_aside(call):
    job = started(PYTHON, "-c", f"import os; print('a'); {call}; print('b'); input(); print('c'); "
                  "input(); os.write(1, b'd' + bytes(9) + b'e')", stdin=subprocess.PIPE)
    for lines in "ab", "abc":
        lines_are(*lines)
        os.write(job.stdin.fileno(), b"\n")
    assert job.wait() == 0
    result = Recorded("t.jsonl")
    os.unlink("out")
    assert result.lines[3:] == ["d" + "\0" * 9 + "e"] and not notes(result)


def test_space_that_is_still_being_set_aside_is_not_output():
    code = "import os; print('a'); os.ftruncate(1, 1 << 26); print('b'); input()"
    environment = {**os.environ, "LD_PRELOAD": target("midway.c", "-shared", "-fPIC")}
    job = started(PYTHON, "-c", code, env=environment, stdin=subprocess.PIPE)
    lines_are("a", "b")
    job.communicate(b"\n")
    assert job.returncode == 0 and not notes(Recorded("t.jsonl"))


def test_a_flood_is_recorded_whole():
    result = to_file("seq", 500_000)
    assert result.lines == [str(i) for i in range(1, 500_001)]


def test_catching_up_takes_bounded_time_and_keeps_the_last_lines():
    """Reading a sparse file of 4 TB would take most of an hour."""
    code = "import os; os.lseek(1, 1 << 42, 0); os.write(1, b'filler\\n' * 300000 + b'result\\n')"
    result = to_file(PYTHON, "-c", code)
    assert result.lines[-100_001:] == ["filler"] * 100_000 + ["result"]
    assert "output_skipped" in notes(result)


def test_a_survivor_keeps_the_file_and_is_not_waited_for():
    job = started("sh", "-c", "exec 3<&0; (read x <&3; echo late) & echo early", stderr=None)
    assert job.wait() == 0 and Recorded("t.jsonl").lines == ["early"]
    job.stdin.close()
    wait_for(lambda: Path("out").read_text() == "early\nlate\n")


def test_benchlines_own_messages_are_not_recorded():
    without_shim = users.install()
    shutil.rmtree("installed/lib")
    result = to_file("echo", "own", stderr=subprocess.STDOUT, benchline=without_shim)
    assert Path("out").read_text().startswith("own\nbenchline: ") and result.lines == ["own"]


SETTINGS = {
    "alone": (f"{T} t.jsonl sh -c '{KIND}' >out; :", FILE),
    "in a script with a log": (f"exec >out; {T} t.jsonl sh -c '{KIND}'; :", FILE),
    "in the background, with its own log": (f"{T} t.jsonl sh -c '{KIND}' >out & wait", FILE),
    "beside a sibling with another log": (
        f"sleep 600 >other & sleep 0.1; {T} t.jsonl sh -c '{KIND}' >out; kill $!", FILE),
    "as a batch script's one task": (f"SLURM_PROCID=0 {T} t.jsonl sh -c '{KIND}' >out", FILE),
    "in the background of a script with a log": (
        f"exec >out; {T} t.jsonl sh -c '{KIND}' & wait", PIPE),
    "beside a sibling": (f"exec >out; sleep 600 & {T} t.jsonl sh -c '{KIND}'; kill $!", PIPE),
    "beside a parent's sibling": (
        f"exec >out; sleep 600 & ({T} t.jsonl sh -c '{KIND}'; :); kill $!", PIPE),
    "as rank 0": (f"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 {T} t.jsonl sh -c '{KIND}' >out",
                  PIPE),
    "--live": (f"{T} t.jsonl --live sh -c '{KIND}' >out", PIPE),
    "--pty": (f"{T} t.jsonl --pty sh -c '{KIND}' >out", ["character special file"]),
}


@cases(*SETTINGS)
def test_a_pipe_is_used_only_where_it_is_needed(name):
    script, kinds = SETTINGS[name]
    run("sh", "-c", script, check=True)
    (line,) = Recorded("t.jsonl").lines
    assert line in kinds and line in Path("out").read_text()


def test_the_helpers_of_an_outer_benchline_are_no_other_writers():
    for _ in range(20):
        to_file(BENCHLINE, "-q", "-o", "inner.jsonl", "sh", "-c", KIND)
        assert Recorded("inner.jsonl").lines[0] in FILE


def test_a_file_that_cannot_be_read_is_relayed():
    users.as_user()
    with open("out", "wb") as out:
        os.chmod("out", 0o200)
        run(*users.THEN_AS_NOBODY, users.install(), "-q", "-o", "t.jsonl", "sh", "-c", KIND,
            stdout=out, check=True)
    assert Recorded("t.jsonl").lines == PIPE


def test_jobs_that_share_a_log_record_their_own_lines():
    job = "for i in 1 2 3; do echo $0; sleep 0.05; done"
    run("sh", "-c", f"for n in a b c; do {T} $n.jsonl sh -c '{job}' $n & done >out; wait")
    assert sorted(Path("out").read_text().split()) == sorted("abc" * 3)
    for name in "abc":
        assert Recorded(f"{name}.jsonl").lines == [name] * 3


def test_a_sibling_that_comes_later_gets_a_note():
    job = started("cat")
    job.stdin.write(b"own\n")
    lines_are("own")
    with open("out", "ab") as out:
        sibling = subprocess.Popen(["sleep", "600"], stdout=out)
    wait_for_timeline(lambda result: result.of("note", code="output_shared"))
    job.communicate()
    assert str(sibling.pid) in Recorded("t.jsonl").of("note", code="output_shared")[0]["text"]


def test_a_relay_to_a_file_stays_blocking_for_the_process_and_its_siblings():
    program = target("filed.c")
    to_file("sh", "-ec", f"{program} ioctl; {program}; test -p /dev/fd/1", env=RANKS)
    assert Path("out").stat().st_size == 2 * (7 + (4 << 20))


def test_a_real_pipe_can_still_be_made_non_blocking():
    code = "import os; os.set_blocking(1, False); print(os.get_blocking(1))"
    assert record(PYTHON, "-c", code).out == b"False\n"


def test_the_note_on_relayed_binary_output_names_the_way_to_the_file():
    def note(result):
        return result.of("note", code="binary_output")[-1]["text"]

    argv = ["gzip", "-c", "/bin/sh"]
    assert "--no-capture" in note(to_file(*argv, env=RANKS))
    assert "--no-capture" not in note(to_file(*argv)) + note(record(*argv))


def test_output_that_the_relay_cannot_deliver_is_not_status_0():
    need("/dev/full")
    with open("/dev/full", "wb") as full:
        assert b"No space" in record("--pty", "echo", "hi", stdout=full, status=125).err
        record("--pty", "sh", "-c", "seq 500000; touch done; exit 3", stdout=full, status=3)
    assert Path("done").exists()


@cases("pipe", "pty")
def test_another_user_can_open_a_relayed_stdout(channel):
    users.as_user()
    Path("out").touch()
    os.chown("out", users.NOBODY, users.NOBODY)
    options = ["--pty"] * (channel == "pty")
    to_file(*options, *users.THEN_AS_NOBODY, "sh", "-c", "echo hi >/dev/fd/1", env=RANKS)
    assert Path("out").read_bytes() == b"hi\n"
