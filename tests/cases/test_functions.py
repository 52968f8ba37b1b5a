"""--time on programs made for it: the same output as bare, exact counts, and honest refusals."""
import re
from pathlib import Path

from support import BENCHLINE, MIB, MS, cases, record, report, run, target
from support.producers import rust_home

COMPILERS = ("gcc", "clang")
# For each way of tests/targets/timed/calls.c and each name: its calls, and those with no return.
WAYS = {
    "plain": {"step": (1000, 0)},
    "jumps": {"leap": (1000, 500)},
    "cancellation": {"block": (8, 8)},
    "coroutines": {"take_turn": (2000, None)},
    "recursion": {"descend": (1000, 0)},
    "tail_calls": {"ping": (1000001, 0), "pong": (1000000, 0), "p*ng": (2000001, 0)},
    "stack_arguments": {"shift": (1000, 0)},
    "floating_point": {"mix_doubles": (1000, 0), "mix_long": (1000, 0), "mix_vectors": (1000, 0)},
    "variadic": {"add_pairs": (1000, 0)},
    "forks": {"step": (4000, 0), "split": (3, 0)},
    "threads": {"step": (800000, 0), "meet": (8, 0)},
    "short_threads": {"step": (5000, 0)},
}


def calls(compiler="gcc", *flags):
    return target("timed/calls.c", "-O2", "-march=native", *flags, compiler=compiler)


def plugin(compiler="gcc", *flags):
    return target("timed/plugin.c", "-O2", "-shared", "-fPIC", *flags, compiler=compiler,
                  name="plugin.so")


def options(names):
    return [word for name in names for word in ("--time", name)]


def timed(names, *command, extra=()):
    """Records the command, and checks that it behaves as it does bare."""
    bare = run(*command)
    recorded = record(*options(names), *extra, *command, status=bare.returncode)
    assert (recorded.out, recorded.err) == (bare.stdout, bare.stderr) and bare.stdout
    return recorded


def problems(recorded):
    return [each["text"] for each in recorded.facts["findings"] if each["code"] == "not_covered"]


def check_counts(expected, *command):
    recorded = timed(expected, *command)
    assert problems(recorded) == []
    functions = recorded.facts["functions"]
    assert {name: functions[name]["count"] for name in functions} == expected
    return functions


@cases(*(f"{way} {compiler}" for way in WAYS for compiler in COMPILERS))
def test_a_way_to_call(case):
    way, compiler = case.split()
    counts = {name: count for name, (count, _) in WAYS[way].items()}
    functions = check_counts(counts, calls(compiler), way)
    for name, (count, untimed) in WAYS[way].items():
        assert untimed in (None, functions[name]["untimed"]), functions
        assert (functions[name]["total_ns"] > 0) == (untimed != count)


@cases(*COMPILERS)
def test_cancellation_runs_cleanups_by_unwinding(compiler):
    check_counts({"block": 8}, calls(compiler, "-fexceptions", "-no-pie"), "cancellation")


@cases(*COMPILERS)
def test_signal_handlers(compiler):
    functions = timed(["step", "on_signal"], calls(compiler), "signals").facts["functions"]
    assert functions["step"]["count"] == int(Path("count").read_text())
    assert functions["on_signal"]["count"] >= 1000


@cases(*COMPILERS)
def test_libraries_that_are_unloaded_and_loaded_again(compiler):
    libraries = plugin(compiler), plugin(compiler, "-DFACTOR=12345")
    check_counts({"plugin_step": 6006, "plugin_run": 6}, calls(compiler), "reloading", *libraries)


@cases(*(f"{compiler} {flags}" for compiler in ("g++", "clang++")
         for flags in ("", "-static-libstdc++ -static-libgcc")))
def test_exceptions_and_the_names_of_cpp(case):
    compiler, *flags = case.split()
    expected = {"check": 100, "commit": 300, "prover::commit": 200, "prover::commit*": 300,
                "_ZN6prover6commitEd": 100, "Pool::release": 200, "__cxa_throw": 25}
    functions = check_counts(expected, target("timed/prover.cc", "-O2", *flags, compiler=compiler))
    assert functions["check"]["untimed"] == 25
    assert sorted(functions["prover::commit"]["symbols"]) == [
        "_ZN6prover6commitEd", "_ZN6prover6commitEl"]
    assert "prover::commit, verifier::commit (3 symbols) in prover\n" in report("t.jsonl")


@cases("default", "v0")
def test_a_panic_and_the_names_of_rust(mangling):
    flags = ["-Csymbol-mangling-version=v0"] * (mangling == "v0")
    program = target("timed/panics.rs", "-O", *flags, compiler="rustc", env=rust_home())
    check_counts({"commit": 100, "panics::prover::commit": 100, "Guard::check": 100,
                  "Guard::drop": 100}, program)


def test_the_names_of_fortran():
    program = target("timed/solver.f90", "-O2", "-fno-inline", "-J.", compiler="gfortran")
    check_counts({"relax": 100, "grid::relax": 100, "SMOOTH": 100, "smooth_": 100}, program)


@cases(*COMPILERS)
def test_first_instructions_are_moved(compiler):
    names = "load store branch jump call indirect_call tiny leaf".split()
    check_counts({f"moved_{name}": 3 for name in names},
                 target("timed/starts.c", "-O2", compiler=compiler))


def test_unsafe_functions_are_refused():
    reasons = {"loop_inside": "jump into", "loop_to_start": "loops back", "entered": "jump into",
               "entered_from_afar": "jump into", "caller": "return address",
               "passes_caller": "return address", "short": "too short"}
    recorded = timed([f"unsafe_{name}" for name in reasons],
                     target("timed/starts.c", "-O2", compiler="gcc"))
    assert list(recorded.facts["functions"].values()) == [{"symbols": []}] * len(reasons)
    for (name, reason), text in zip(reasons.items(), problems(recorded)):
        assert text.startswith(f"--time unsafe_{name}: ") and reason in text, text
    assert report("t.jsonl").count("could not be seen") == len(reasons)
