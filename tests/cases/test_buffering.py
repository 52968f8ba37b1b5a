"""Two lines printed before a SIGKILL are in the log, whatever the runtime."""
import os
import re
import socket
import subprocess
from pathlib import Path

from support import BENCHLINE, BUILD, PYTHON, ROOT, cases, need, record, run, target
from support.producers import (EXPECTED, ONLY_WITH_PTY, PRODUCERS, PYTHON_BYTES, RUBY_CODE,
                               embedded, log_of)

T = [BENCHLINE, "-q", "-o", "t.jsonl"]


@cases(*PRODUCERS)
def test_lines_survive_a_kill(name):
    argv = PRODUCERS[name]()
    assert log_of([], argv) != EXPECTED, "the test proves nothing"
    assert log_of(T, argv) == EXPECTED
    assert log_of([*T, "--no-capture"], argv) == EXPECTED
    assert log_of([*T, "-b", "keep", "--no-capture"], argv) == log_of([], argv)


@cases(*ONLY_WITH_PTY)
def test_lines_survive_a_kill_with_pty(name):
    assert log_of([*T, "--pty"], ONLY_WITH_PTY[name]()) == EXPECTED


def writes_of(*arguments, **environment):
    """Each write to stdout, told apart by a socket that keeps their bounds."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    subprocess.run(
        [*T, "--no-capture", *arguments], stdout=theirs, env={**os.environ, **environment}
    )
    theirs.close()
    return list(iter(lambda: ours.recv(1 << 20), b""))


IN_PIECES = [
    "C",
    "C++",
    "C++ without stdio sync",
    "Python",
    "python -I",
    "Python, embedded",
    "Perl",
    "Ruby",
    "Ruby's `STDOUT.dup`",
    "dynamic musl",
    "static glibc",
    "static musl",
]


@cases(*IN_PIECES)
def test_a_line_is_one_write_unless_unbuffered(name):
    argv = PRODUCERS[name]()
    assert writes_of(*argv) == [b"line 1\n", b"line 2\n"]
    pieces = writes_of("-b", "none", *argv)
    assert b"".join(pieces) == EXPECTED and len(pieces) > 2


def test_a_users_own_settings_hold():
    assert len(writes_of(*PRODUCERS["Python"](), PYTHONUNBUFFERED="1")) > 2
    need("stdbuf")
    assert writes_of("stdbuf", "-o4096", target("producers/plain.c"), "2") == [EXPECTED]
    name = "GFORTRAN_UNBUFFERED_PRECONNECTED"
    assert record("printenv", name, env={name: "n"}).out == b"n\n"


@cases("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")
def test_each_python_writes_bytes_by_the_line(version):
    python = f"{ROOT}/build/tools/python-{version}/bin/python"
    need(python)
    assert writes_of(python, "-IS", "-c", PYTHON_BYTES) == [b"line 1\n", b"line 2\n"]
    assert writes_of(*embedded(PYTHON_BYTES, version)) == [b"line 1\n", b"line 2\n"]


def test_a_python_that_is_started_again_is_line_buffered_again():
    first = embedded("import os; os.isatty(1)")
    assert writes_of(*first, PYTHON_BYTES) == [b"line 1\n", b"line 2\n"]


def test_neither_python_nor_its_host_sees_a_terminal():
    code = "import os, sys; print(sys.stdout.isatty(), os.isatty(1))"
    result = record(*embedded(code))
    assert (result.out, result.err) == (b"False False\n", b"terminal: 0 before, 0 after\n")


@cases("out.write('text')", "out.write()", "out.close(); out.write(b'')",
       "out.close(); out.write(b'a\\n')", "type(out).write(out, b'a'); print(out.write(b'b\\n'))",
       "out.__init__(open(2, 'wb', 0, closefd=False)); out.write(b'a\\n')",
       "write = out.raw.write; out.raw.write = lambda b: write(bytes(b).upper()); print('a')",
       "print(out.write(array.array('b', b'a\\nb')), type(out), out.write.__self__ is out)",
       "sys.stdout.detach().write(b'no newline'); sys.stdout = sys.__stdout__ = None")
def test_pythons_binary_stdout_is_otherwise_the_same(code):
    argv = [PYTHON, "-X", "dev", "-c", f"import array, sys; out = sys.stdout.buffer; {code}"]
    bare, wrapped = run(*argv), record(*argv, status=None)
    assert (wrapped.status, wrapped.out, wrapped.err) == (bare.returncode, bare.stdout, bare.stderr)


def test_python_joins_bytes_to_the_start_of_their_line():
    code = "import sys; sys.stdout.buffer.writelines([b'a', b'b\\n', b'c\\n'])"
    assert writes_of(PYTHON, "-c", code) == [b"ab\n", b"c\n"]


FULL_PIPE = """import fcntl, os, signal, sys, threading
source, sink = os.pipe()
os.dup2(sink, 1)
room = fcntl.fcntl(1, fcntl.F_GETPIPE_SZ)
os.write(1, bytes(room))
"""


@cases("a signal", "another thread", "not blocking")
def test_python_gets_past_a_full_pipe(way):
    code = {
        "a signal": """signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.2); print("kept")
except KeyboardInterrupt:
    os.read(source, room)""",
        "another thread": 'threading.Timer(0.2, os.read, (source, room)).start(); print("kept")',
        "not blocking": """os.set_blocking(1, False)
assert sys.stdout.buffer.write(b"kept\\n") == 5
os.read(source, room)""",
    }[way]
    end = "\nprint('next'); os.write(2, os.read(source, 99))"
    assert record(PYTHON, "-c", FULL_PIPE + code + end).err == b"kept\nnext\n"


def test_python_handles_a_signal_while_c_code_prints():
    code = """import itertools, os, signal, sys
os.dup2(os.open("o", os.O_WRONLY | os.O_CREAT), 1)
lines = itertools.repeat("y\\n", 10**7)
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05); sys.stdout.writelines(lines)
except KeyboardInterrupt:
    os.write(2, next(lines, "too late").encode())"""
    assert record(PYTHON, "-c", code).err == b"y\n"


def test_python_tries_a_failing_write_once():
    code = """import os, signal
source, sink = os.pipe()
os.dup2(sink, 1); os.close(source)
signal.signal(signal.SIGPIPE, lambda *_: os.write(2, b"signal"))
try:
    print("a", flush=True)
except BrokenPipeError:
    os.getpid(); os._exit(3)  # the first call lets the handler run"""
    assert record(PYTHON, "-c", code, status=3).err == b"signal"


def test_python_keeps_the_rest_of_a_line_that_was_written_in_part():
    code = """import os, resource
os.dup2(os.open("o", os.O_WRONLY | os.O_CREAT), 1)
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (3, limits[1]))
try:
    print("a line")
except OSError:
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    print("after the error")"""
    record(PYTHON, "-c", code)
    assert Path("o").read_bytes() == b"a line\nafter the error\n"


def test_ruby_writes_any_object_as_it_would():
    need("ruby")
    code = """odd = Object.new; def odd.to_s; 5; end
text = Class.new(String) { def to_s; 'other'; end }.new('own')
STDOUT.write(odd, text, nil, 1, "\\n".encode('UTF-16LE'))"""
    assert re.fullmatch(rb"#<Object:\w+>own1\n\0", record("ruby", "-e", code).out)


def test_a_stream_that_is_assigned_to_stdout_has_a_buffer_of_its_own():
    assert record(target("producers/assigns.c")).out == b"first stream\n"
    assert Path("second").read_bytes() == b"second stream\n"


@cases("STDOUT.clone", "STDOUT.dup.dup", "STDERR.reopen(STDOUT)",
       "STDOUT.dup.then { |saved| STDOUT.reopen('/dev/null', mode: 'w'); STDOUT.reopen(saved) }")
def test_rubys_copies_of_stdout(copy):
    need("ruby")
    assert log_of(T, ["ruby", "-w", "-e", f"out = {copy}; {RUBY_CODE}"]) == EXPECTED


@cases("cc", "musl-gcc")
def test_freopen_after_the_job_has_discarded_stdout(compiler):
    program = target("producers/logs.c", compiler=compiler)
    for stream in "stdout", "stderr":
        record("--follow", "job.log", "sh", "-c", f"exec {program} {stream} >/dev/null", status=-9)
        assert Path("job.log").read_bytes() == EXPECTED


def test_python_keeps_the_users_sitecustomize():
    Path("mine").mkdir()
    Path("mine/sitecustomize.py").write_text("value = 42")
    code = """import os, sitecustomize, sys
print(sitecustomize.value, os.environ["PYTHONPATH"], sys.stdout.line_buffering)"""
    assert record("env", "PYTHONPATH=mine", PYTHON, "-c", code).out == b"42 mine True\n"


def test_perl_keeps_its_options_and_sees_no_terminal():
    need("perl")
    code = r'print -t STDOUT ? "tty" : "none", " $| ", $INC{"strict.pm"} ? "strict" : "lax", "\n"'
    assert record("perl", "-e", code, env={"PERL5OPT": "-Mstrict"}).out == b"none 0 strict\n"
    assert (
        record("-b", "none", "perl", "-e", code, env={"PERL5OPT": "-Mstrict"}).out
        == b"none 1 strict\n"
    )


def test_ruby_keeps_its_options():
    need("ruby")
    assert (
        record("ruby", "-e", "p ENV['RUBYOPT'], $VERBOSE", env={"RUBYOPT": "-w"}).out
        == b'"-w"\ntrue\n'
    )


def test_example_daemon():
    daemon = BUILD / "examples/daemon"
    assert run(daemon, 0).stdout == b""
    assert record(daemon, 0, status=-15).facts["metrics"]["serve_ms"]["sum"] == 300


@cases("sys.stdout = io.TextIOWrapper(sys.stdout.buffer)", "sys.stdout = sys.__stdout__",
       "sys.stdout = io.TextIOWrapper(sys.stdout.detach())", "pass")
def test_python_without_buffering_is_as_under_u(change):
    code = f"""import io, os, sys; {change}
out = sys.stdout
print(out, out.buffer, out.write_through, out is sys.__stdout__, os.getenv("PYTHONUNBUFFERED"))"""
    assert record("-b", "none", PYTHON, "-c", code).out == run(PYTHON, "-u", "-c", code).stdout


@cases("", "-static-libgfortran", "-static")
def test_fortran_reads_a_file_in_blocks_and_still_writes_lines(flag):
    program = target("producers/reader.f90", *flag.split(), compiler="gfortran", optional=True)
    Path("input").write_text("1\n" * 100_000)
    for script in "$0 <input", "exec $0 <input >log", "cat input | $0 >log":
        output = record("-b", "all", "sh", "-c", script, program, status=None)
        assert int(Path("reads").read_text().split()[1]) < 1000 or "cat" in script, script
        if not (flag and "exec" in script):  # with both on files, only a shared libgfortran can
            assert (Path("log").read_bytes() if "log" in script else output.out) == b"sum 100000\n"
