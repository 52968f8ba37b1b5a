"""--time on programs made for it: the same output as bare, exact counts, and honest refusals."""
import json
import re
from pathlib import Path

from support import (BENCHLINE, BUILD, BUILT, MIB, MS, PYTHON, cases, facts, near, need, record,
                     report, run, target)
from support.producers import rust_home
from support.synthetic import Timeline
from support.timing import calls, check_counts, options, problems, timed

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


def plugin(compiler="gcc", *flags):
    return target("timed/plugin.c", "-O2", "-shared", "-fPIC", *flags, compiler=compiler,
                  name="plugin.so")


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


@cases("bfd", "gold", "mold")
def test_a_function_that_ends_in_dlopen_is_refused_whatever_linked_it(linker):
    need(f"ld.{linker}")
    Path("plug").mkdir()
    run("cc", "-shared", "-x", "c", "/dev/null", "-o", "plug/libplug.so", check=True)
    Path("host.c").write_text("""#include <dlfcn.h>
        #include <stdio.h>
        __attribute__((noinline)) void *load(const char *name) { return dlopen(name, RTLD_NOW); }
        int main(void) { return puts(load("libplug.so") ? "loaded" : dlerror()) < 0; }""")
    for flag in "-Wl,-z,lazy", "-Wl,-z,now", "-fcf-protection", "-fno-plt":
        run("cc", "-O2", f"-fuse-ld={linker}", flag, "host.c", "-o", "host", "-ldl",
            "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plug", check=True)
        assert "return address" in problems(timed(["load"], "./host"))[0]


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


def pieces(*flags):
    return target("timed/pieces.c", "-O2", *flags, compiler="gcc")


def test_a_piece_is_no_second_call():
    symbols = run("nm", pieces(), check=True).stdout.decode().split()
    assert {"with_cold.cold", "with_part.part.0", "with_clones.avx2"} <= set(symbols)
    check_counts({"with_cold": 100, "with_part": 100, "with_clones": 100}, pieces())
    check_counts({"with_part": 101}, pieces(), 2)
    assert "never called" in problems(timed(["with_cold.cold"], pieces()))[0]


def test_operator_may_be_a_part_of_a_name():
    Path("a.cc").write_text(
        "template <class T> struct linear_operator { T apply(T x) { return x * x; } };\n"
        "template <class T> T apply_operator(T x) { return x * 3; }\n"
        'int main() { __builtin_printf("%d", linear_operator<int>().apply(apply_operator(1))); }')
    run("g++", "a.cc", "-o", "a", check=True)
    check_counts({"linear_operator::apply": 1, "apply_operator": 1}, "./a")


def test_a_name_that_an_interpreter_has_points_to_the_profile():
    (problem,) = problems(timed(["enrich"], PYTHON, "-c", "def enrich(): print(1)\nenrich()"))
    assert "only native code" in problem and "--profile" in problem


def test_no_calls_differs_from_not_seen():
    recorded = timed(["never_called", "inlined", "with_clod"], pieces())
    functions = recorded.facts["functions"]
    assert functions["never_called"]["count"] == 0 and functions["inlined"] == {"symbols": []}
    inlined, mistyped = problems(recorded)
    assert "may have been inlined" in inlined and "Near names: with_cold." in mistyped
    assert "pieces is stripped" in problems(timed(["with_cold"], pieces("-s")))[0]


def test_a_pattern_that_matches_too_much():
    recorded = timed(["_IO_file_*", "__*"], pieces())
    assert recorded.facts["functions"]["_IO_file_*"]["count"] > 0
    (text,) = problems(recorded)
    assert text.startswith("--time __*: it matches over 256 functions")


def test_a_static_program():
    recorded = timed(["with_cold"], pieces("-static"))
    assert "count" not in recorded.facts["functions"]["with_cold"]
    assert "static" in problems(recorded)[0]


def test_a_go_program():
    need("go")
    Path("fib.go").write_text("""package main
        import "C"
        import "fmt"
        func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
        func main() { fmt.Print(fib(25)); C.CString("") }""")
    run("go", "build", "fib.go", check=True, env={"GOCACHE": str(BUILT / "go")})
    recorded = timed(["main.fib", "malloc"], "./fib")
    (text,) = problems(recorded)
    assert "main.fib" in text and "Go program" in text
    assert recorded.facts["functions"]["malloc"]["count"] > 0


def test_a_system_that_refuses_writable_code():
    recorded = timed(["step"], target("timed/no_writable_code.c", "-lseccomp"), calls(), "plain")
    assert "count" not in recorded.facts["functions"]["step"]
    assert "refuses writable code" in problems(recorded)[0]


def test_nothing_is_patched_without_the_option():
    script = ("import ctypes; print(ctypes.string_at(ctypes.CDLL(None).qsort_r, 16),"
              "sum('xp' in line for line in open('/proc/self/maps') if '/' not in line))")
    bare = run(PYTHON, "-c", script).stdout
    assert record(PYTHON, "-c", script).out == bare
    assert record("--time", "qsort_r", PYTHON, "-c", script).out != bare


@cases("musl", "address", "thread")
def test_other_runtimes(kind):
    if kind == "musl":
        indexed = "-Wl,--eh-frame-hdr"  # which this wrapper of gcc leaves out
        program = target("timed/loader.c", indexed, compiler="musl-gcc")
        library = plugin("musl-gcc", indexed)
    else:
        program, library = target("timed/loader.c", f"-fsanitize={kind}", optional=True), plugin()
    # musl does not announce a load, so the call from the constructor comes too early.
    check_counts({"plugin_step": 10 + (kind != "musl"), "plugin_run": 1}, program, library)


def test_descendants_count_together():
    check_counts({"step": 3000}, "sh", "-c", '"$0" plain; "$0" plain & "$0" plain; wait', calls())


def test_counts_survive_a_kill():
    functions = record("--time", "step", calls(), "killed", status=None).facts["functions"]
    assert functions["step"]["count"] == 1000 and functions["step"]["total_ns"] > 0


def test_recursion_and_threads_count_once_in_the_share():
    result = timed(["descend"], calls(), "recursion").facts
    descend = result["functions"]["descend"]
    assert 20 * MS <= descend["max_ns"] == descend["total_ns"] <= result["wall_ns"]
    assert near(descend["wall_ns"], descend["max_ns"], 0.001)

    recorded = timed(["meet"], calls(), "threads")
    meet, spans = recorded.facts["functions"]["meet"], recorded.calls("function")
    assert len(spans) == 8 and meet["total_ns"] == sum(span["dur_ns"] for span in spans)
    assert meet["wall_ns"] == (max(span["start_ns"] + span["dur_ns"] for span in spans)
                               - min(span["start_ns"] for span in spans))


def test_a_slow_call_is_a_span_in_its_phase():
    exports = ["--export-svg", "c.svg", "--export-trace", "trace.json"]
    recorded = timed(["grow", "step"], calls(), "growth", extra=["--phase", r"== (\w+)", *exports])
    (span,) = recorded.of("call", name="grow")
    assert near(span["rss_after_bytes"] - span["rss_before_bytes"], 64 * MIB, 0.05)
    (large,) = [phase for phase in recorded.facts["phases"] if phase["name"] == "large"]
    assert large["calls"]["function grow"]["total_ns"] == span["dur_ns"]
    assert all("grow" in Path(path).read_text().replace("growth", "") for path in exports[1::2])
    assert re.search(r"\n  grow +1 .*RSS rose by 6\d", report("t.jsonl"))


def made_up(hook_ns=60):
    made = Timeline(options={"time": ["f"]})
    return made.add("function", name="f", symbol="f", module="job", hook_ns=hook_ns)


def test_calls_that_overlap_share_their_change_in_rss():
    made = made_up().wait(100)
    for pid, start, end, before, after in (
            (1, 10, 20, 0, 10), (2, 15, 25, 0, 1), (1, 30, 40, 50, 60), (1, 5, 50, 0, 70),
            (1, 45, 60, 65, 80), (1, 70, 80, 9, 5)):
        made.add("call", op="function", name="f", pid=pid, tid=start, start_ns=start * MS,
                 dur_ns=(end - start) * MS, rss_before_bytes=before, rss_after_bytes=after)
    assert facts(made.end().save())["functions"]["f"]["rss_change_bytes"] == 80 + 1 - 4


def test_recursion_that_began_late_in_a_period_of_counts():
    made = made_up().wait(50).add("counts", op="function", name="f", count=9, total_ns=5 * MS,
                                  start_ns=0, end_ns=50 * MS, wall_ns=5 * MS)
    made.wait(10).add("call", op="function", name="f", pid=100, tid=100, start_ns=44 * MS,
                      dur_ns=16 * MS, nested_ns=5 * MS)
    figures = facts(made.end().save())["functions"]["f"]
    assert figures["total_ns"] == figures["wall_ns"] == 16 * MS


def test_slow_calls_that_overlap_after_a_period_of_counts():
    made = made_up().wait(50).add("counts", op="function", name="f", count=9, total_ns=5 * MS,
                                  start_ns=0, end_ns=50 * MS, wall_ns=5 * MS).wait(50)
    for tid in range(8):
        made.add("call", op="function", name="f", pid=100, tid=tid, start_ns=40 * MS,
                 dur_ns=60 * MS)
    assert facts(made.end().save())["functions"]["f"]["wall_ns"] == 64 * MS


@cases(500, 700)
def test_the_summary_says_when_the_hook_is_a_tenth(each_ns):
    made = made_up().wait(10).add("counts", op="function", name="f", count=1000,
                                  total_ns=1000 * each_ns, max_ns=each_ns, start_ns=0, end_ns=MS)
    assert ("Timing adds about 60 ns" in report(made.end().save())) == (each_ns < 600)


def test_the_example_of_a_regression():
    program = BUILD / "examples/stages"
    run(BENCHLINE, "--runs", 2, *options(["ntt", "build_table"]), "--export-json", "c.json",
        "--baseline", f"{program} before", program, "after", check=True)
    runs = json.loads(Path("c.json").read_text())["runs"]
    assert [[each["count"] for each in side["functions"].values()] for side in runs] == [
        [8, 1], [8, 1], [8, 8], [8, 8]]
