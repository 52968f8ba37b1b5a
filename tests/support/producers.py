"""Programs in every common runtime that print "line 1" and "line 2" and are then killed."""
import os
import signal
import subprocess
from pathlib import Path

from support import CALLERS_ENVIRONMENT, PYTHON, TARGETS, need, run, target, wait_for

EXPECTED = b"line 1\nline 2\n"
PYTHON_CODE = "import os\nfor i in 1, 2: print('line', i)\nos.kill(os.getpid(), 9)"


def c(*flags, compiler="cc"):
    return [target("producers/plain.c", *flags, compiler=compiler, optional=bool(flags))]


def tool(*argv):
    need(argv[0])
    return list(argv)


def simulation():
    need("iverilog", "vvp")
    run("iverilog", "-o", "simulation.vvp", TARGETS / "producers/simulation.v", check=True)
    return ["vvp", "simulation.vvp"]


def two_lines():
    Path("two").write_bytes(EXPECTED)
    return ["two", "gate"]


PRODUCERS = {
    "C": c,
    "C that asks for full buffering": lambda: c("-DFULL"),
    "C++": lambda: [target("producers/stream.cc", compiler="c++")],
    "C++ without stdio sync": lambda: [target("producers/stream.cc", "-DUNSYNCED", compiler="c++")],
    "Rust calling C": lambda: [target("producers/calls_c.rs", compiler="rustc", env=rust_home())],
    "Python": lambda: [PYTHON, "-c", PYTHON_CODE],
    "Perl": lambda: tool("perl", "-e", r'for (1, 2) { print "line"; print " $_\n" } kill 9, $$'),
    "Ruby": lambda: tool(
        "ruby", "-e", '[1, 2].each { |i| print "line "; puts i }; Process.kill 9, $$'
    ),
    "gfortran": lambda: [target("producers/fortran.f90", compiler="gfortran")],
    "gawk": lambda: tool("gawk", "1", *two_lines()),
    "mawk": lambda: tool("mawk", "1", *two_lines()),
    "sed": lambda: tool("sed", "", *two_lines()),
    "grep": lambda: tool("grep", "-h", "line", *two_lines()),
    "Icarus vvp": simulation,
    "ASan": lambda: c("-fsanitize=address"),
    "dynamic musl": lambda: c(compiler="musl-gcc"),
    "static glibc": lambda: c("-static"),
    "static glibc, PIE": lambda: c("-static-pie", "-fPIE"),
    "static glibc, stripped": lambda: c("-static", "-s"),
    "static glibc, PIE, stripped": lambda: c("-static-pie", "-fPIE", "-s"),
    "static musl": lambda: c("-static", compiler="musl-gcc"),
}
ONLY_WITH_PTY = {
    "static musl, stripped": lambda: c("-static", "-s", compiler="musl-gcc"),
    "python -I": lambda: [PYTHON, "-I", "-c", PYTHON_CODE],
    "env -i": lambda: ["env", "-i", *c()],
}


def rust_home():
    return {
        key: value
        for key, value in CALLERS_ENVIRONMENT.items()
        if key in ("HOME", "RUSTUP_HOME", "CARGO_HOME")
    }


def descendants(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == pid:
                found += [int(stat.parent.name), *descendants(int(stat.parent.name))]
        except OSError:
            pass
    return found


def kill_at_gate(job, program):
    """For a program that cannot kill itself: it reads the FIFO `gate` once it has printed."""

    def opened():
        try:
            return os.open("gate", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    gate = wait_for(opened)
    for pid in [job.pid, *descendants(job.pid)]:
        if Path(f"/proc/{pid}/comm").read_text().strip() == program:
            os.kill(pid, signal.SIGKILL)
            break
    job.wait()
    os.close(gate)


def log_of(prefix, argv):
    """What is in the log when the producer, run behind `prefix`, has been killed."""
    if not Path("gate").exists():
        os.mkfifo("gate")
    with open("log", "wb") as log:
        job = subprocess.Popen([*prefix, *argv], stdout=log, stderr=subprocess.DEVNULL)
        if "gate" in argv or argv[0] == "vvp":
            kill_at_gate(job, argv[0])
        job.wait()
    return Path("log").read_bytes()
