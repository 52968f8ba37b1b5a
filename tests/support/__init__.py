"""What the tests share: paths, building target programs, and running benchline."""
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("BUILD", "build")).resolve()
BENCHLINE = str(BUILD / "bin/benchline")
TARGETS = ROOT / "tests/targets"
BUILT = ROOT / "build/targets"  # shared by every build of the launcher
PYTHON = sys.executable
SANITIZED = bool(os.environ.get("SANITIZED"))
CALLERS_ENVIRONMENT = dict(os.environ)
MIB = 1 << 20
GIB = 1 << 30
MS = 1_000_000
SECOND = 1_000_000_000
# gcc and clang both quote the line that includes it.
MISSING_HEADER = re.compile(r"fatal error: .*(?:No such file|file not found).*\n.*#include <(.+)>")


class Skip(Exception):
    pass


class Missing(Skip):
    ENDING = " is not installed"

    def __init__(self, name):
        super().__init__(name + self.ENDING)


def enter(folder):
    """Puts the process into a known state. A stray PYTHONUNBUFFERED would pass buffering tests."""
    folder.chmod(0o755)
    for name in ("work", "tmp"):
        (folder / name).mkdir()
        (folder / name).chmod(0o1777)
    os.chdir(folder / "work")
    path = f"{Path(PYTHON).parent}:{os.environ.get('PATH', '/usr/bin:/bin')}:/usr/sbin:/sbin"
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(folder), TMPDIR=str(folder / "tmp"), LC_ALL="C.UTF-8")
    os.environ.update(TERM="xterm", SHELL="/bin/sh", PYTHONDONTWRITEBYTECODE="1")
    os.umask(0o022)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP, signal.SIGTTIN,
                   signal.SIGTTOU):
        signal.signal(number, signal.SIG_DFL)


def cases(*names):
    """Runs a test once for each name."""
    def mark(function):
        function.cases = names
        return function
    return mark


def timeout(seconds):
    """Gives a slow test more time, and has it start early."""
    def mark(function):
        function.timeout = seconds
        return function
    return mark


def slow(function):
    """Leaves a long sweep out of a plain `make test`. It runs with --all or -k, and so in CI."""
    function.slow = True
    return function


def alone(function):
    """Runs a test with no other beside it, since their load or memory would change its result."""
    function.alone = True
    return function


def need(*tools):
    for tool in tools:
        if not (os.path.exists(tool) if "/" in tool else shutil.which(tool)):
            raise Missing(tool.removeprefix(f"{ROOT}/"))


def run(*argv, check=False, **options):
    """subprocess.run, with stdout and stderr captured as bytes unless they are redirected.

    A tool that is not on the path skips the test.
    """
    if "/" not in str(argv[0]):
        need(str(argv[0]))
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    if "env" in options:
        options["env"] = {**os.environ, **options["env"]}
    done = subprocess.run([str(word) for word in argv], **options)
    assert not check or done.returncode == 0, (argv, done.returncode, done.stdout, done.stderr)
    return done


def target(source, *flags, compiler="cc", name=None, optional=False, env=None, before=()):
    """Compiles a file of tests/targets, once for each content and set of flags.

    Flags in `before` apply to the source alone. A missing system header skips the test. With
    `optional` any failure does, as it means that the toolchain lacks something.
    """
    need(compiler)
    source = TARGETS / source
    inputs = [source, *source.parent.glob("*.h"), ROOT / "common/benchline.h"]
    digest = hashlib.sha1(repr((compiler, flags, [p.read_bytes() for p in inputs])).encode())
    folder = BUILT / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / (name or source.stem)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            is_c = source.suffix == ".c" and compiler != "nvcc"
            c_flags = ["-O1", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}/common"] * is_c
            undo = bool(before) and compiler != "nvcc"  # which takes one language for all
            done = run(compiler, *c_flags, *before, source, *["-x", "none"] * undo,
                       "-o", folder / "new", *flags, *["-ldl"] * is_c, env=env or {})
            missing = MISSING_HEADER.search(done.stderr.decode())
            if missing:
                raise Missing(missing[1])
            if done.returncode and optional:
                raise Skip(f"{' '.join([compiler, *flags])} does not work here")
            assert done.returncode == 0, done.stderr.decode()
            (folder / "new").rename(output)
    return str(output)


def read_timeline(path):
    """The records, checked for what holds of every timeline."""
    records = [json.loads(line) for line in Path(path).read_bytes().decode().split("\n")[:-1]]
    assert records[0]["type"] == "run" and records[0]["format"] == 1
    times = [record["t_ns"] for record in records]
    assert times == sorted(times)
    return records


def report(*arguments):
    """The text of --report."""
    return run(BENCHLINE, "--report", *arguments, check=True).stdout.decode()


def facts(path, *arguments):
    """The run in --export-json."""
    return json.loads(report(path, "--export-json", "-", *arguments))["runs"][0]


def findings(path, *arguments):
    return {finding["code"]: finding["text"] for finding in facts(path, *arguments)["findings"]}


class Recorded:
    """A finished run, and its timeline."""

    def __init__(self, path, done=None):
        self.path = path
        if done:
            self.status, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.records = read_timeline(path)
        self.exit = self.records[-1]

    def of(self, kind, **fields):
        return [record for record in self.records if record["type"] == kind
                and all(record.get(key) == value for key, value in fields.items())]

    def pids(self, kind, **fields):
        return {record["pid"] for record in self.of(kind, **fields)}

    def calls(self, op):
        return self.of("call", op=op)

    @property
    def lines(self):
        return [record["text"] for record in self.of("line")]

    @property
    def facts(self):
        return facts(self.path)

    @property
    def findings(self):
        return findings(self.path)


def record(*arguments, path="t.jsonl", status=0, benchline=BENCHLINE, **options):
    """Runs `benchline -q -o PATH ARGUMENTS` and checks its status, unless that is None."""
    done = run(benchline, "-q", "-o", path, *arguments, **options)
    assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
    result = Recorded(path, done)
    assert result.exit["type"] == "exit"
    return result


def start(*arguments, path="t.jsonl", **options):
    """Like record, but returns the running process, with pipes to it."""
    for stream in ("stdin", "stdout", "stderr"):
        options.setdefault(stream, subprocess.PIPE)
    argv = [BENCHLINE, "-q", "-o", path, *map(str, arguments)]
    return subprocess.Popen(argv, bufsize=0, **options)


def held(*arguments, until, prefix=(), benchline=BENCHLINE):
    """Like record, for a job that ends with its stdin: that stays open until the timeline satisfies
    `until`. A job of fixed length could end while the launcher is waiting for a CPU."""
    argv = [*prefix, benchline, "-q", "-o", "t.jsonl", *arguments]
    job = subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    wait_for_timeline(until)
    job.communicate()
    assert job.returncode == 0
    return Recorded("t.jsonl")


def wait_for_timeline(condition):
    path = Path("t.jsonl")
    wait_for(lambda: path.exists() and b"\n" in path.read_bytes() and condition(Recorded(path)))


def wait_for(condition, seconds=30):
    """Polls until the condition gives something true, and returns that."""
    began = time.monotonic()
    while True:
        value = condition()
        if value:
            return value
        waited = time.monotonic() - began
        assert waited < seconds, "waited in vain"
        time.sleep(min(0.005 + waited / 20, 0.1))  # a long wait leaves the CPU to other tests


def state_of(pid):
    """The process's state letter, or None once it has gone or is a zombie."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in "ZX" else state


def near(value, expected, share):
    assert abs(value - expected) <= share * expected, f"{value} is not {expected} within {share}"
    return True


def one_complaint(done, status, *words):
    """Checks for a failure with one line that names its cause."""
    text = done.stderr.decode()
    assert done.returncode == status, (done.returncode, text)
    assert text.startswith("benchline: ") and text.count("\n") == 1, text
    assert all(word in text for word in words), text
