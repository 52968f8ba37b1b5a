"""Output that no remedy reaches is rescued, or the summary says where it is."""
import shutil
import signal
import time
from pathlib import Path

from support import (BENCHLINE, PYTHON, Recorded, cases, record, start, target, timeout,
                     wait_for_timeline)
from support.producers import EXPECTED, FLUSH_BY_THEMSELVES, HELD, PRODUCERS, log_of

T = [BENCHLINE, "-q", "-o", "t.jsonl"]
TIMEOUT = ["--timeout", "1.5s", "--kill-after", "500ms"]


def haskell():
    return target("producers/holds.c", '-DMARKER="GHCRTS"')


def ocaml():
    return target("producers/holds.c", '-DMARKER="OCAMLRUNPARAM"')


def unfinished(*flags, **options):
    return target("producers/unfinished.c", *flags, **options)


def hung(*arguments):
    """The run of a job that waits for its stdin until the timeout."""
    job = start(*TIMEOUT, *arguments)
    assert job.wait() == 124
    return Recorded("t.jsonl")


def rescued(result):
    return [line["text"] for line in result.of("line", rescued=True)]


@timeout(120)
@cases(*HELD)
def test_a_buffer_out_of_reach_is_named(name):
    assert log_of(T, HELD[name]()) == b""
    assert name.split("'")[0].split()[0] in Recorded("t.jsonl").findings["output_held"]


COVERED = {
    **FLUSH_BY_THEMSELVES,
    **{name: PRODUCERS[name] for name in ("C", "C++ without stdio sync", "Python", "Ruby")},
    "static libstdc++, in sync": lambda: [
        target("producers/stream.cc", "-static-libstdc++", compiler="c++", optional=True)
    ],
    "benchline": lambda: [BENCHLINE, "-q", "-o", "inner.jsonl", *PRODUCERS["C"]()],
}


@timeout(120)
@cases(*COVERED)
def test_a_covered_runtime_is_not(name):
    assert log_of(T, COVERED[name]()) == EXPECTED
    assert "output_held" not in Recorded("t.jsonl").findings


def test_a_pty_is_advised_only_where_it_helps():
    assert "hSetBuffering stdout LineBuffering, or use --pty" in record(
        haskell(), status=-9).findings["output_held"]
    assert not record("--pty", haskell(), status=-9).findings
    assert "--pty" not in record(ocaml(), status=-9).findings["output_held"]


@cases("pypy_main_startup", "_Py_Finalizing")
def test_pypy_and_old_pythons_are_named_unless_an_option_helps(marker):
    program = target("producers/holds.c", f'-DMARKER="{marker}"')
    assert "python -u" in record(program, status=-9).findings["output_held"]
    for option in ["--pty"], ["-b", "none"]:
        assert "output_held" not in record(*option, program, status=-9).findings


def test_julia_is_named_when_it_prints_to_a_file():
    program = target("producers/holds.c", '-DMARKER="libjulia"')
    assert "Julia" in record("sh", "-c", "$0 >log", program, status=None).findings["output_held"]


@cases("-static-libgfortran", "-static -s")
def test_a_static_libgfortran_between_two_files_is_named(flags):
    program = target("producers/reader.f90", *flags.split(), compiler="gfortran", optional=True)
    Path("input").write_text("1\n" * 100_000)
    result = record("sh", "-c", "exec $0 <input >log", program, status=-9)
    assert Path("log").read_text() == "" and "libgfortran" in result.findings["output_held"]
    assert "output_held" not in record("sh", "-c", "exec $0 <input", program, status=-9).findings


def test_a_parent_that_keeps_all_the_output_is_named_at_a_timeout():
    collects = "text=$(echo kept; read line)"
    assert "sh (pid" in hung("sh", "-c", collects).findings["output_held"]
    for arguments in (["sh", "-c", f"echo started; {collects}"], ["sh", "-c", "cat | cat"],
                      ["--no-capture", "cat"]):
        assert "output_held" not in hung(*arguments).findings


@cases("1", "1000000")
def test_a_parent_that_does_not_read_is_not_said_to_keep_the_output(lines):
    child = ["sh", "-c", f"seq {lines}; read line"]
    code = f"import subprocess as s; s.Popen({child}, stdout=s.PIPE).wait()"
    assert "keeping it" not in hung(PYTHON, "-c", code).findings.get("output_held", "")


def test_a_guess_about_buffers_comes_after_the_hang():
    program = target("producers/holds.c", '-DMARKER="RUST_BACKTRACE"')
    findings = hung("sh", "-c", "exec $0 wait >log 2>&1", program).findings
    assert list(findings) == ["blocked", "output_held"]
    assert "if it uses one" in findings["output_held"]


def test_a_healthy_run_and_b_keep_get_no_warning():
    assert not record(haskell(), "exit", input=b"").findings
    assert not record("-b", "keep", haskell(), status=-9).findings


@cases("exec $0", "$0; exit $?")
def test_behind_a_wrapper(script):
    assert "Haskell" in record("sh", "-c", script, haskell(), status=None).findings["output_held"]


def test_a_relative_path_in_another_folder():
    Path("sub").mkdir()
    shutil.copy(haskell(), "sub/copy")
    job = start("sh", "-c", "cd sub; exec ./copy wait")
    job.stderr.readline()
    wait_for_timeline(lambda result: result.of("process", name="copy"))
    job.terminate()
    job.wait()
    assert "Output of copy" in Recorded("t.jsonl").findings["output_held"]


def test_a_program_that_ended_long_before_is_not_blamed():
    result = hung("sh", "-c", "$0 exit </dev/null; read line", haskell())
    assert result.lines.count("line 2") == 1 and "output_held" not in result.findings


def test_at_a_timeout():
    assert "OCaml" in hung("sh", "-c", "$0 wait; :", ocaml()).findings["output_held"]


def test_after_a_long_silence():
    jobs = {name: start(program, "wait", path=name)
            for name, program in (("known", ocaml()), ("unknown", target("producers/holds.c")))}
    time.sleep(3.5)  # the silence
    for job in jobs.values():
        job.communicate()
    assert "may have waited for" in Recorded("known").findings["output_held"]
    assert "output_held" not in Recorded("unknown").findings


LAST_WORDS = {"dies": ["case large: "], "quits": ["case large: "], "flushes": [],
              "ignores": ["case large: still"]}


@cases(*LAST_WORDS)
def test_the_unfinished_line_at_a_timeout_is_recorded_once(how):
    result = hung(unfinished(), how)
    assert rescued(result) == LAST_WORDS[how]
    assert sum("case large" in line for line in result.lines) == 1
    assert not result.of("note", code="unfinished_line")


def test_last_words_of_descendants_and_of_static_programs():
    assert rescued(hung("sh", "-c", "$0 dies; :", unfinished())) == ["case large: "]
    static = unfinished("-static", "-s", optional=True)
    assert rescued(hung(static, "dies")) == ["case large: "]
    assert rescued(hung("--ptrace", "always", unfinished(), "dies")) == ["case large: "]


def test_a_block_is_rescued_only_from_the_commands_stdout():
    assert rescued(hung("-b", "keep", unfinished(), "dies")) == ["case small: ok", "case large: "]
    assert not rescued(hung("-b", "keep", "sh", "-c", "$0 dies >data", unfinished()))


@cases("Python", "musl")
def test_a_timeout_says_what_it_could_not_rescue(name):
    argv = ([PYTHON, "-c", "import os; print('case large: ', end=''); os.read(0, 1)"]
            if name == "Python" else [unfinished(compiler="musl-gcc"), "dies"])
    assert "-b none" in hung(*argv).of("note", code="unfinished_line")[0]["text"]
    assert "case large: " in hung("-b", "none", *argv).lines


def test_a_crash_says_how_to_get_the_unfinished_line():
    def notes(*arguments, status=-signal.SIGABRT):
        return record(*arguments, status=status).of("note", code="unfinished_line")

    assert "-b none" in notes(unfinished())[0]["text"]
    assert not notes("-b", "none", unfinished()) and "case large: " in Recorded("t.jsonl").lines
    assert not notes(unfinished("-static", optional=True))
    assert not notes("false", status=1)
