"""tests/run.py itself, on small test files that are written here."""
import os
import re
from pathlib import Path

from support import PYTHON, ROOT, run


def runner(source, *options):
    Path("test_sample.py").write_text("from support import *\n" + source)
    done = run(PYTHON, ROOT / "tests/run.py", Path.cwd(), *options)
    return done.returncode, done.stdout.decode()


def test_a_failure_is_repeated_at_the_end_with_its_values_and_its_folder():
    status, text = runner("""
def test_wrong():
    Path("evidence").touch()
    words = iter(["one", "two"])
    assert next(words).upper() == next(words)
@cases(*range(150))
def test_right(number):
    assert number < 150 or 1 / 0
""", "-j", 1)
    lines = text.splitlines()
    assert status == 1 and lines[0] == "FAIL sample.wrong" and lines[-1] == "150 passed, 1 failed"
    assert re.fullmatch(r"100 of 151 tests in \d+ s, 1 failed", lines[1]) and len(lines) < 20
    assert lines[3] == "FAIL sample.wrong"
    assert "  next(words).upper() = 'ONE'" in lines and "  next(words) = 'two'" in lines
    (kept,) = Path(os.environ["TMPDIR"]).iterdir()
    assert f"Its files are in {kept}" in lines and (kept / "work/evidence").exists()


def test_the_values_in_a_helper_are_shown_too():
    assert "  abs(value - expected) = 7\n" in runner("def test_far(): near(3, 10, 0.1)")[1]


def test_slow_tests_run_only_when_asked_for():
    source = "def test_quick(): pass\n@slow\ndef test_sweep(): assert False"
    status, text = runner(source)
    assert status == 0 and "left out: 1." in text and text.endswith("\n1 passed, 0 failed\n")
    assert runner(source, "--all")[1].endswith("\n1 passed, 1 failed\n")
    assert runner(source, "-k", "sweep")[1].endswith("\n0 passed, 1 failed\n")
    assert runner(source, "-k", "no such test") == (1, "0 passed, 0 failed\n")


def test_a_missing_system_header_skips_and_other_errors_fail():
    Path("system.c").write_text("#include <not_there.h>\n")
    Path("own.c").write_text('#include "not_there.h"\n')
    source = f"@cases('system.c', 'own.c')\ndef test_build(name): target('{Path.cwd()}/' + name)"
    text = runner(source)[1]
    assert "1 skipped for want of not_there.h\n" in text and "FAIL sample.build[own.c]" in text
    assert text.endswith("\n0 passed, 1 failed, 1 skipped\n")
    assert runner(source, "--no-skips")[1].endswith("\n0 passed, 2 failed\n")


def test_a_missing_tool_skips_and_a_missing_program_fails():
    text = runner("@cases('not-there', './not-there')\ndef test_run(name): run(name)")[1]
    assert "1 skipped for want of not-there\n" in text and "FAIL sample.run[./not-there]" in text


def test_a_test_that_hangs_or_dies_fails():
    status, text = runner("""
@timeout(0.1)
def test_hangs(): signal.pause()
def test_dies(): os.kill(os.getpid(), signal.SIGKILL)
""")
    assert status == 1 and "FAIL sample.hangs (timed out after 0.1 s)" in text
    assert "FAIL sample.dies (killed by signal 9)" in text
