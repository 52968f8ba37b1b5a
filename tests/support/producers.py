"""Programs in every common runtime that print "line 1" and "line 2" and are then killed."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, BUILT, CALLERS_ENVIRONMENT, PYTHON, ROOT, TARGETS, Recorded, need,
                     run, target, wait_for)

EXPECTED = b"line 1\nline 2\n"
PYTHON_CODE = "import os\nfor i in 1, 2: print('line', i)\nos.kill(os.getpid(), 9)"
PYTHON_BYTES = PYTHON_CODE.replace("print('line', i)", "write(b'line'); write(b' %d\\n' % i)")
PYTHON_BYTES = "import sys\nwrite = sys.stdout.buffer.write\n" + PYTHON_BYTES
JULIA_CODE = 'for i in 1:2 println("line $i") end; ccall(:raise, Cint, (Cint,), 9)'
RUBY_CODE = '[1, 2].each { |i| out.print "line "; out.puts i }; Process.kill 9, $$'


def c(*flags, compiler="cc"):
    return [target("producers/plain.c", *flags, compiler=compiler, optional=bool(flags))]


def tool(*argv):
    need(argv[0])
    return list(argv)


def simulation():
    need("iverilog", "vvp")
    run("iverilog", "-o", "simulation.vvp", TARGETS / "producers/simulation.v", check=True)
    return ["vvp", "simulation.vvp"]


def unsynced(*flags):
    return [target("producers/stream.cc", "-DUNSYNCED", *flags, compiler="c++", optional=True)]


def rust(*flags):
    return [target("producers/prints.rs", *flags, compiler="rustc", env=rust_home())]


def go(name):
    need("go")
    run("go", "build", "-o", name, TARGETS / f"producers/{name}.go", check=True,
        env={"GOCACHE": str(BUILT / "go")})
    return [f"./{name}"]


def embedded(code=PYTHON_CODE, version="3.12"):
    home = ROOT / f"build/tools/python-{version}"  # see .ci/install-pythons
    library = f"{home}/lib/libpython{version}.so"
    need(library)
    return ["env", f"PYTHONHOME={home}", target("producers/embeds.c"), library, code]


def compiled(source, compiler, *flags):
    """For compilers that leave files beside the source."""
    need(compiler)
    shutil.copy(TARGETS / "producers" / source, ".")
    run(compiler, *flags, source, "-o", "built", check=True)
    return ["./built"]


def frozen():
    need("pyinstaller")
    Path("frozen.py").write_text(PYTHON_CODE)
    run("pyinstaller", "-y", "frozen.py", check=True)
    return ["dist/frozen/frozen"]


def between_files(*flags):
    Path("input").touch()
    program = target("producers/fortran.f90", *flags, compiler="gfortran", optional=True)
    return ["sh", "-c", 'exec "$0" <input', program]


def two_lines():
    Path("two").write_bytes(EXPECTED)
    return ["two", "gate"]


PRODUCERS = {
    "C": c,
    "C that asks for full buffering": lambda: c("-DFULL"),
    "C after `freopen`": lambda: c("-DREOPEN"),
    "C++": lambda: [target("producers/stream.cc", compiler="c++")],
    "C++ without stdio sync": unsynced,
    "Rust calling C": lambda: [target("producers/calls_c.rs", compiler="rustc", env=rust_home())],
    "Python": lambda: [PYTHON, "-c", PYTHON_CODE],
    "Python's `sys.stdout.buffer`": lambda: [PYTHON, "-c", PYTHON_BYTES],
    "python -I": lambda: [PYTHON, "-I", "-c", PYTHON_CODE],
    "Python, embedded": embedded,
    "Perl": lambda: tool("perl", "-e", r'for (1, 2) { print "line"; print " $_\n" } kill 9, $$'),
    "Ruby": lambda: tool("ruby", "-e", f"out = $stdout; {RUBY_CODE}"),
    "Ruby's `STDOUT.dup`": lambda: tool("ruby", "-e", f"out = STDOUT.dup; {RUBY_CODE}"),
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
    "env -i": lambda: ["env", "-i", *c()],
}
FLUSH_BY_THEMSELVES = {
    "Node": lambda: tool(
        "node", "-e", "for (i of [1, 2]) console.log('line ' + i); process.kill(process.pid, 9)"
    ),
    "Java": lambda: tool("java", TARGETS / "producers/Prints.java"),
    "Go": lambda: go("prints"),
    "Rust's `println!`": rust,
}
HELD = {
    "C++ without stdio sync, static libstdc++": lambda: unsynced("-static-libstdc++"),
    "C++ without stdio sync, static": lambda: unsynced("-static"),
    "C++ without stdio sync, static, stripped": lambda: unsynced("-static", "-s"),
    "Go's `bufio.Writer`": lambda: go("buffered"),
    "Rust's `BufWriter`": lambda: rust("-O", "--cfg", "buffered"),
}
# For `make bench` alone. The tests have stand-ins: embeds.c and holds.c.
LARGE_TOOLCHAINS = {
    "PyInstaller": frozen,
    "R": lambda: tool(
        "Rscript", "-e", 'writeLines(paste("line", 1:2)); tools::pskill(Sys.getpid(), 9)'
    ),
    "Julia": lambda: tool("julia", "-e", JULIA_CODE),
    "Python 3.6": lambda: tool("python3.6", "-c", PYTHON_CODE),
    "PyPy": lambda: tool("pypy3", "-c", PYTHON_CODE),
    "Haskell": lambda: compiled("prints.hs", "ghc", "-v0"),
    "OCaml": lambda: compiled("prints.ml", "ocamlopt", "unix.cmxa"),
}
BETWEEN_FILES = {
    "gfortran from file to file": between_files,
    "gfortran from file to file, static libgfortran": lambda: between_files("-static-libgfortran"),
}
ALL = {**PRODUCERS, **FLUSH_BY_THEMSELVES, **LARGE_TOOLCHAINS, **BETWEEN_FILES, **HELD,
       **ONLY_WITH_PTY}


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


def outcome(prefix, argv):
    """A cell of the table in docs/buffering.md. A benchline in `prefix` must have -o."""
    log = log_of(prefix, argv)
    if b"2" in log:
        return "yes" if log == EXPECTED else "changed"
    if BENCHLINE not in prefix:
        return "lost"
    found = Recorded(prefix[prefix.index("-o") + 1]).findings
    is_told = "output_held" in found or "--pty" in found.get("not_covered", "")
    return "says so" if is_told else "lost"
