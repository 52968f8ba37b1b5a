"""Line buffering makes Python no more fragile than it is bare."""
import subprocess
from pathlib import Path

from support import BENCHLINE, PYTHON, ROOT, cases, need, record, run

VERSIONS = ["this", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]

# Stdout becomes a pipe that is full, so that the next line blocks in its write.
FULL_PIPE = """import fcntl, os, select, signal, sys, threading, time
source, sink = os.pipe()
os.dup2(sink, 1); os.close(sink)
room = fcntl.fcntl(1, 1032)  # F_GETPIPE_SZ
os.write(1, bytes(room))

def wait_for_write(task):
    while open("/proc/self/task/%s/syscall" % task).read().split()[1:2] != ["0x1"]:
        time.sleep(0.001)

def start_printer():
    thread = threading.Thread(target=print, args=["thread"], daemon=True)
    thread.start()
    wait_for_write(*set(os.listdir("/proc/self/task")) - {str(os.getpid())})
    return thread
"""


def python(version):
    path = PYTHON if version == "this" else f"{ROOT}/build/tools/python-{version}/bin/python"
    need(path)
    return path


def output_to_file(*argv):
    with open("out", "wb") as out:
        done = run(*argv, stdout=out)
    return done.returncode, Path("out").read_bytes(), done.stderr


@cases(*VERSIONS)
def test_signal_handlers_print_and_wait_for_threads_that_print(version):
    code = """import signal, sys, threading
count = 0
def handle(*_):
    global count
    print("handler")
    thread = threading.Thread(target=print, args=["thread"])
    thread.start(); thread.join()
    count += 1
    if count < 50:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
signal.signal(signal.SIGALRM, handle); signal.setitimer(signal.ITIMER_REAL, 0.001)
while count < 50:
    sys.stdout.write("text\\n"); sys.stdout.buffer.writelines([b"by", b"tes", b"\\n"])"""
    status, out, err = output_to_file(BENCHLINE, "-q", "-o", "t.jsonl", "--no-capture",
                                      python(version), "-c", code)
    assert (status, err, out.count(b"handler"), out.count(b"thread")) == (0, b"", 50, 50)
    assert out.count(b"text") == out.count(b"tes")


@cases(*VERSIONS)
def test_a_daemon_thread_that_is_printing_does_not_abort_the_exit(version):
    code = """start_printer()
class Reader:  # lets the write end once the thread can no longer get the GIL
    closed = False
    def flush(self, real=sys.stdout, is_finalizing=sys.is_finalizing, read=os.read):
        if is_finalizing() and not self.closed:
            self.closed = True
            read(source, room); real.flush(); os.write(2, read(source, 99))
sys.stdout = Reader()"""
    assert record(python(version), "-c", FULL_PIPE + code).err == b"thread\n"


@cases(*VERSIONS)
def test_the_child_of_a_fork_prints_while_its_parents_thread_does(version):
    code = """thread = start_printer()
if not os.fork():
    os.dup2(2, 1); print("child"); os._exit(0)
os.wait(); os.read(source, room); thread.join(); os.write(2, os.read(source, 99))"""
    assert record(python(version), "-Wignore", "-c", FULL_PIPE + code).err == b"child\nthread\n"


@cases(*VERSIONS)
def test_a_handlers_line_follows_the_whole_of_the_write_that_it_interrupted(version):
    code = """handling = threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: (handling.set(), print("handler")))
def read():
    os.read(source, room); select.select([source], [], []); wait_for_write(os.getpid())
    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1); handling.wait()
    sys.stderr.buffer.write(open(source, "rb").read())
threading.Thread(target=read).start()
sys.stdout.buffer.write(b"x" * 4 * 2**20 + b"\\n"); os.dup2(2, 1)"""
    result = record(python(version), "-c", FULL_PIPE + code)
    assert result.err == b"x" * 4 * 2**20 + b"\nhandler\n"


def test_an_interrupted_write_leaves_nothing_behind():
    code = """signal.signal(signal.SIGALRM, signal.default_int_handler)
def interrupt():
    wait_for_write(os.getpid()); signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
threading.Thread(target=interrupt).start()
try:
    sys.stdout.buffer.write(b"x" * 10**6)
except KeyboardInterrupt:
    os.dup2(2, 1); print("next")"""
    assert record(PYTHON, "-c", FULL_PIPE + code).err == b"next\n"


@cases("this", "3.14t")
def test_long_lines_of_several_threads_stay_whole(version):
    code = """import sys, threading
def write(letter):
    for size in [10, 5000, 100000] * 50:
        sys.stdout.buffer.write(letter * size + b"\\n")
for letter in b"a", b"b", b"c":
    threading.Thread(target=write, args=[letter]).start()"""
    expected = [letter * size for letter in (b"a", b"b", b"c") for size in [10, 5000, 100000] * 50]
    assert sorted(record(python(version), "-c", code).out.split()) == sorted(expected)


@cases(10, 5000, 200000)
def test_a_write_that_would_block_says_how_much_it_took(size):
    code = f"""os.read(source, room); os.set_blocking(1, False)
data = b"".join(b"%d\\n" % i for i in range(100000))
got, at = b"", 0
while at < len(data):
    try:
        at += sys.stdout.buffer.write(data[at:at + {size}])
    except BlockingIOError as error:
        at += error.characters_written; got += os.read(source, room)
got += os.read(source, room) if select.select([source], [], [], 0)[0] else b""
sys.stdout.flush(); os.dup2(2, 1)
assert got + open(source, "rb").read() == data"""
    record(PYTHON, "-c", FULL_PIPE + code)


@cases(*VERSIONS)
def test_positions_and_the_other_methods_are_as_bare(version):
    code = """import io, sys
out = sys.stdout.buffer
out.write(b"abc"); out.write(b"%d" % out.tell()); out.seek(1); out.write(b"B"); out.seek(0, 2)
out.write(b"cut"); out.truncate(5); out.seek(5); print(sys.stdout.tell(), flush=True)
out.raw.write(b"raw\\n"); sys.stdout.reconfigure(encoding="latin-1"); print("\\xe9", type(out))
sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print("again"); sys.stdout.flush()
out.write(b"end"); out.detach().write(b"!"); sys.stdout = sys.__stdout__ = None"""
    argv = [python(version), "-c", code]
    bare = output_to_file(*argv)
    assert bare[1].startswith(b"aBc3c5\nraw\n")
    assert output_to_file(BENCHLINE, "-q", "-o", "t.jsonl", "--no-capture", *argv) == bare


@cases(*VERSIONS)
def test_a_reader_that_has_left_gives_one_error(version):
    script = "set -o pipefail; $0 -c 'while True: print(1)' | head -1"
    done = run(BENCHLINE, "-q", "-o", "t.jsonl", "-b", "all", "bash", "-c", script, python(version),
               stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stderr.count(b"BrokenPipeError")) == (1, 1), done.stderr


def test_a_write_past_the_size_limit_fails():
    script = "ulimit -f 100; exec $0 -c 'print(1000000 * \"x\", end=\"\")' >out"
    result = record("-b", "all", "sh", "-c", script, PYTHON, status=1)
    assert result.err.count(b"File too large") == 1
