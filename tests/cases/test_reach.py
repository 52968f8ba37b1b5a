"""Only the streams that benchline records are line-buffered, unless -b all says otherwise."""
import os
import socket
from pathlib import Path

from support import BENCHLINE, PYTHON, Recorded, Skip, cases, need, record, run, start, target
from support.producers import EXPECTED, PRODUCERS, log_of

T = [BENCHLINE, "-q", "-o", "t.jsonl"]
RUNTIMES = ["C", "C++ without stdio sync", "Python", "Python's `sys.stdout.buffer`", "Perl", "Ruby",
            "gfortran", "dynamic musl", "static glibc", "static musl"]


def options_for(name):
    return ["--ptrace", "always"] * ("static" in name)


@cases(*RUNTIMES)
def test_the_jobs_own_file_keeps_its_buffering(name):
    argv = [*options_for(name), "sh", "-c", '"$@" >own; exit $?', "sh", *PRODUCERS[name]()]
    finding = record(*argv, status=137).findings["output_held"]
    assert b"2" not in Path("own").read_bytes() and "-b all" in finding and "file" in finding
    for more in ["-b", "all"], ["--follow", "own"]:
        assert "output_held" not in record(*more, *argv, status=137).findings
        assert Path("own").read_bytes() == EXPECTED


@cases("C", "Python", "Perl", "static glibc")
def test_the_jobs_own_pipe_keeps_its_buffering(name):
    argv = [*options_for(name), "sh", "-c", '"$@" | cat', "sh", *PRODUCERS[name]()]
    assert record(*argv).out == b""
    assert record("-b", "all", *argv).out == EXPECTED


@cases('"$0" | tee copy', '"$0" 2>&1 | tee -a copy >&2',
       'sh -c \'"$0"; :\' "$0" | /usr/bin/tee copy')
def test_a_pipe_into_a_recorded_tee_is_line_buffered(script):
    """The writer may start before its reader is known, and then keeps its buffering."""
    def arrived():
        Path("copy").write_text("")
        record("sh", "-c", script, *PRODUCERS["C"]())
        return Path("copy").read_bytes() == EXPECTED

    assert sum(arrived() for _ in range(20)) >= 17


def test_a_tee_that_is_not_recorded_changes_nothing():
    record("sh", "-c", '"$0" | tee copy >/dev/null', *PRODUCERS["C"]())
    assert Path("copy").read_bytes() == b""


def test_a_stdout_that_leads_to_stderr_is_recorded_too():
    assert record("sh", "-c", 'exec "$0" >&2', *PRODUCERS["C"](), status=-9).err == EXPECTED


def test_a_pipeline_that_stops_reading_gets_no_sigpipe():
    code = "import time; print(1); time.sleep(0.1); print(2)"
    assert record("bash", "-o", "pipefail", "-c", f"{PYTHON} -c '{code}' | head -1").out == b"1\n"


def test_a_filter_does_not_read_its_own_output():
    Path("a.csv").write_text("1\n" * 100)
    script = "ulimit -f 2000; for i in 1 2; do awk 1 *.csv >all.csv; done"
    record("sh", "-c", script)
    wrapped = Path("all.csv").read_bytes()
    os.remove("all.csv")
    run("sh", "-c", script, check=True)
    assert wrapped == Path("all.csv").read_bytes()


def test_a_filter_that_is_recorded_writes_each_line():
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    job = start("--no-capture", "seq", "-f", "%g", 3, stdout=theirs)
    theirs.close()
    assert list(iter(lambda: ours.recv(99), b"")) == [b"1\n", b"2\n", b"3\n"] and job.wait() == 0


def write_calls(*argv):
    if not Path("/proc/thread-self/io").exists():
        raise Skip("this kernel does not count writes")
    return record("sh", "-c", '"$@"; echo', "sh", *argv).exit["write_calls"]


REDIRECTS = {
    "dup2": lambda: [target("producers/redirects.c"), "closes"],
    "freopen": lambda: [target("producers/redirects.c"), "reopens"],
    "sort -o": lambda: ["sh", "-c", "seq 50000 >input; exec sort -n -o o input"],
    "Ruby": lambda: need("ruby") or [
        "ruby", "-e", "STDOUT.reopen('o', 'w'); 50000.times { |i| puts i }"],
}


@cases(*REDIRECTS)
def test_a_program_that_redirects_itself_writes_in_blocks(how):
    assert write_calls(*REDIRECTS[how]()) < 500
    assert len(Path("o").read_text().splitlines()) == 50000


def test_a_stdout_that_is_restored_is_line_buffered_again():
    assert log_of(T, [target("producers/redirects.c"), "restores"]) == EXPECTED


def test_a_child_of_vfork_leaves_its_parents_stdout_alone():
    assert log_of(T, [target("producers/redirects.c"), "vforks"]) == EXPECTED


def hung(script):
    job = start("--timeout", "2s", "--kill-after", "500ms", "sh", "-c", script)
    assert job.wait() == 124
    return Recorded("t.jsonl")


def test_a_timeout_names_the_process_whose_lines_wait_in_a_pipeline():
    waiting = f"{target('producers/unfinished.c')} dies"
    finding = hung(f"cat | {waiting} | cat").findings["output_held"]
    assert "Output of unfinished" in finding and "pipe" in finding and "-b all" in finding


def test_late_phase_lines_name_the_process():
    code = "import time; print(\"== load\"); time.sleep(0.5); print(\"== solve\")"
    argv = ["--phase", "^== (.*)", "sh", "-c", f"{PYTHON} -c '{code}' | cat"]
    result = record(*argv)
    (note,) = result.of("note", code="output_late")
    assert "Output of python" in note["text"] and "-b all" in note["text"] and not result.findings
    assert not record("-b", "all", *argv).of("note", code="output_late")
    assert not record(*argv[2:]).of("note", code="output_late")


def test_a_long_silence_names_the_process():
    code = "import time; print(1); time.sleep(3.2)"
    result = record("sh", "-c", f"{PYTHON} -c '{code}' | cat")
    assert "-b all" in result.of("note", code="output_late")[0]["text"]
    assert "output_held" not in result.findings
