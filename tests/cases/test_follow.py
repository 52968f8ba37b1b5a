"""--follow, in a run and with -p."""
import os
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, PYTHON, Recorded, cases, need, one_complaint, record, report, run,
                     slow, start, state_of, target, wait_for, wait_for_timeline)

LOG = Path("job.log")


def logged(result, source="job.log"):
    return [line["text"] for line in result.of("line", source=source)]


def follow(script, *options):
    return record("--follow", LOG, *options, "sh", "-c", script)


class Watched:
    """A job that only waits, while the test writes the log."""

    def __init__(self):
        self.job = start("--follow", LOG, "sh", "-c", "echo; read line")
        self.job.stdout.readline()

    def write(self, text, path=LOG, mode="a"):
        with open(path, mode) as log:
            log.write(text + "\n")
        wait_for_timeline(lambda result: text.split("\n")[-1] in logged(result))

    def end(self):
        self.job.communicate()
        return logged(Recorded("t.jsonl"))


def test_lines_have_their_source_and_make_phases_and_metrics():
    LOG.write_text("== old\n")
    result = follow("echo out; printf '== load\\nrate=5\\nend' >>job.log; echo b >b.log",
                    "--follow", "b.log", "--phase", r"== (\w+)")
    assert logged(result) == ["== load", "rate=5", "end"] and logged(result, "b.log") == ["b"]
    assert result.out == b"out\n" and "source" not in result.of("line", text="out")[0]
    assert result.of("line", text="end")[0]["partial"] and not result.of("note", code="no_log")
    assert [phase["name"] for phase in result.facts["phases"]] == ["load"]
    assert result.facts["metrics"]["rate"]["sum"] == 5
    assert "log     rate=5" in report("t.jsonl", "--timeline")


@slow
def test_a_flood_is_complete():
    assert logged(follow("seq 300000 >job.log")) == [str(i + 1) for i in range(300000)]


def test_truncation():
    watched = Watched()
    watched.write("a long first line")
    watched.write("short", mode="w")
    watched.write("longer than what was there", mode="w")
    assert watched.end() == ["a long first line", "short", "longer than what was there"]


def test_truncation_under_a_writer_that_keeps_its_offset():
    watched = Watched()
    with open(LOG, "w", buffering=1) as log:
        log.write("filler\n" * 2000 + "before\n")
        wait_for_timeline(lambda result: "before" in logged(result))
        os.truncate(LOG, 0)
        log.write("after\n")
    assert watched.end() == ["filler"] * 2000 + ["before", "after"]


def test_rotation():
    watched = Watched()
    watched.write("first")
    LOG.rename("job.log.1")
    LOG.touch()
    watched.write("still in the old file", "job.log.1")
    watched.write("in the new one")
    LOG.unlink()
    watched.write("in a third")
    assert watched.end() == ["first", "still in the old file", "in the new one", "in a third"]


def test_a_log_that_rotates_quickly_is_complete():
    code = f"""import logging.handlers
logging.root.addHandler(logging.handlers.RotatingFileHandler("{LOG}", "a", 100, 200))
for i in range(3000): logging.error(i)"""
    result = record("--follow", LOG, PYTHON, "-c", code)
    assert logged(result) == [str(i) for i in range(3000)]
    assert not result.of("note", code="no_log")


def between_two_looks(script):
    watched = Watched()
    watched.write("0")
    watched.job.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(watched.job.pid) == "T")
    run("sh", "-ec", script, check=True)
    watched.job.send_signal(signal.SIGCONT)
    return watched.end(), Recorded("t.jsonl").of("note", code="no_log")


def test_rotated_files_are_found_under_any_name():
    script = "for name in z a m; do mv job.log $name; echo after $name >job.log; done; mv a b"
    assert between_two_looks(script) == (["0", "after z", "after a", "after m"], [])


@cases("rm job.log", "mkdir -p old; mv job.log old", "mv job.log job.log.1")
def test_a_rotated_file_that_is_gone_is_noted(rotate):
    lines, notes = between_two_looks(f"for i in 1 2 3; do {rotate}; echo $i >job.log; done")
    assert lines == (["0", "2", "3"] if ".1" in rotate else ["0", "3"])
    assert "may have missed lines of job.log" in notes[0]["text"]


def test_a_writer_that_stays_with_its_file_is_followed_through_rotations():
    watched = Watched()
    watched.write("first")
    for name in "a", "b":
        LOG.rename(name)
        LOG.touch()
    watched.write("second", "a")
    watched.write("third", "a")
    assert watched.end() == ["first", "second", "third"]


def test_the_same_log_written_anew_counts_but_a_touched_one_does_not():
    LOG.write_text("same\n")
    os.utime(LOG, (1, 1))
    assert logged(follow("echo same >job.log")) == ["same"]
    os.utime(LOG, (1, 1))
    assert logged(follow("touch job.log; sleep 0.1; echo new >>job.log")) == ["new"]


def test_a_file_that_is_named_twice_is_followed_once():
    result = follow("echo a >job.log", "--follow", "./job.log", "--follow", LOG)
    assert result.lines == ["a"] and not result.of("note", code="no_log")


@cases("fopen", "fdopen", "setvbuf", "setbuf")
def test_a_log_written_through_stdio_is_line_buffered(how):
    for compiler in "cc", "musl-gcc":
        program = target("producers/logs.c", compiler=compiler)
        for options in ["--follow", "another.log"], ["--follow", LOG, "-b", "keep"]:
            record(*options, program, how, status=-9)
            assert LOG.read_bytes() == b""
        assert logged(record("--follow", LOG, program, how, status=-9)) == ["line 1", "line 2"]


def test_opening_a_stream_does_not_read_the_environment():
    program = target("producers/moves_environment.c")
    record(program, status=-9)
    assert logged(record("--follow", LOG, program, status=-9)) == ["line"]


def test_after_the_job_has_changed_its_folder():
    Path("sub").mkdir()
    result = record("--follow", "sub/job.log", "sh", "-c", "cd sub; exec $0 fopen",
                    target("producers/logs.c"), status=-9)
    assert logged(result, "sub/job.log") == ["line 1", "line 2"]


def test_a_log_that_could_not_be_read_is_noted():
    assert "job.log: it never appeared" in follow(":").of("note", code="no_log")[0]["text"]
    assert "not a regular file" in follow("mkfifo job.log").of("note", code="no_log")[0]["text"]


@cases("flush=False", "flush=True")
def test_a_log_in_a_runtimes_own_buffer_is_named(flush):
    code = f"import os; log = open('{LOG}', 'w'); print(1, file=log, {flush})"
    code += "; os.kill(os.getpid(), 9)"
    result = record("--follow", LOG, PYTHON, "-c", code, status=-9)
    held = "job.log may have been lost in a buffer of Python" in str(result.findings)
    assert (logged(result), held) == ((["1"], False) if "True" in flush else ([], True))


def test_what_cannot_be_followed_is_refused():
    def refused(path, *words, **options):
        done = run(BENCHLINE, "-o", "t.jsonl", "--follow", path, "touch", "ran", **options)
        one_complaint(done, 125, "cannot follow", *words)
        assert not Path("ran").exists() and not Path("t.jsonl").exists()

    os.mkfifo("fifo")
    refused("fifo", "not a regular file")
    refused(".", "not a regular file")
    refused("t.jsonl", "the timeline")
    with open(LOG, "w") as log:
        refused(LOG, "standard output", stdout=log)
        assert logged(record("--no-capture", "--follow", LOG, "echo", "a", stdout=log)) == ["a"]


def test_redis_gets_phases_from_its_log():
    need("redis-server", "redis-cli")
    server = subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", "redis.sock",
                               "--logfile", LOG, "--save", ""])
    wait_for(lambda: LOG.exists() and "ready to accept" in LOG.read_text().lower())
    watcher = start("-p", server.pid, "--follow", LOG, "--phase", "saving (started|term)")
    wait_for_timeline(lambda result: result.of("sample"))
    run("redis-cli", "-s", "redis.sock", "bgsave", check=True)
    wait_for_timeline(lambda result: "terminated" in str(logged(result)))
    run("redis-cli", "-s", "redis.sock", "shutdown")
    assert server.wait() == 0 and watcher.wait() == 0
    result = Recorded("t.jsonl")
    assert [phase["name"] for phase in result.facts["phases"]] == ["started", "term"]
    assert "bye bye" in logged(result)[-1] and "Server initialized" not in str(logged(result))
    assert "''" not in report("t.jsonl").splitlines()[0], "the padding of its title is no argument"
