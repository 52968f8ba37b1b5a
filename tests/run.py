#!/usr/bin/env python3
"""Runs the tests: every function test_* in the given folders' test_*.py files.

Each runs in a process, a session and an empty folder of its own, from a known environment, and is
killed with its process group when it ends or runs out of time. A failed test's folder is kept.
"""
import argparse
import collections
import importlib.util
import os
import shutil
import signal
import sys
import tempfile
import textwrap
import time
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
import assertions  # noqa: E402

assertions.rewrite_imports_from(HERE, HERE / "support")
import support  # noqa: E402

SKIPPED = 77
DEFAULT_TIMEOUT = 120
LONGEST_LOG = 10_000


class Test:
    def __init__(self, title, function, arguments):
        self.title, self.function, self.arguments = title, function, arguments
        self.slow = getattr(function, "slow", False)
        self.alone = getattr(function, "alone", False)
        self.timeout = getattr(function, "timeout", DEFAULT_TIMEOUT)
        self.timed_out = False

    def start(self):
        """Returns the pid of the test's process."""
        self.folder = Path(tempfile.mkdtemp(prefix="bl-test-"))
        (self.folder / "log").touch()
        self.began = time.monotonic()
        sys.stdout.flush()
        pid = os.fork()
        if pid == 0:
            self.run_in_child()
        return pid

    def run_in_child(self):
        status = 0
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            log = os.open(self.folder / "log", os.O_WRONLY | os.O_APPEND)
            os.dup2(log, 1)
            os.dup2(log, 2)
            support.enter(self.folder)
            self.function(*self.arguments)
        except support.Skip as reason:
            print(reason)
            status = SKIPPED
        except BaseException as error:
            status = 1
            traceback.print_exception(type(error), error, error.__traceback__.tb_next)
            assertions.print_values(error)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    def seconds(self):
        return time.monotonic() - self.began


class Results:
    """Counts the tests as they end, and prints the progress and the summary."""

    def __init__(self, total, options):
        self.total, self.options = total, options
        self.passed = 0
        self.failures = []
        self.skips = collections.Counter()  # by reason
        self.began = time.monotonic()
        self.erase = "\r\033[K" if sys.stdout.isatty() else ""

    def say(self, text, end="\n"):
        print(self.erase + text, end=end, flush=True)

    def add(self, test, code, cpu_seconds):
        log = (test.folder / "log").read_text(errors="replace")
        if code == 0:
            self.passed += 1
            if self.options.verbose:
                self.say(f"ok   {test.title} ({test.seconds():.1f} s, {cpu_seconds:.1f} s of CPU)")
                self.say(log, end="")
            shutil.rmtree(test.folder, ignore_errors=True)
        elif code == SKIPPED and not self.options.no_skips:
            reason = log.rstrip().rpartition("\n")[2]
            self.skips[reason] += 1
            if self.options.verbose:
                self.say(f"skip {test.title}: {reason}")
            shutil.rmtree(test.folder, ignore_errors=True)
        else:
            heading = f"FAIL {test.title}{why_failed(test, code)}"
            self.say(heading)
            self.failures.append(f"{heading}\n{log[-LONGEST_LOG:]}Its files are in {test.folder}")
        self.show_progress()

    def show_progress(self):
        """A terminal gets one line that is rewritten, and a log gets a line for each 100 tests."""
        done = self.passed + len(self.failures) + sum(self.skips.values())
        failed = f", {len(self.failures)} failed" if self.failures else ""
        text = f"{done} of {self.total} tests in {time.monotonic() - self.began:.0f} s{failed}"
        if self.erase:
            self.say(text, end="")
        elif done % 100 == 0:
            self.say(text)

    def summarize(self, left_out):
        missing = {}
        for reason, count in self.skips.most_common():
            if reason.endswith(support.Missing.ENDING):
                missing[reason.removesuffix(support.Missing.ENDING)] = count
            else:
                self.say(f"{count} skipped: {reason}")
        if missing:
            text = f"{sum(missing.values())} skipped for want of {', '.join(missing)}"
            self.say(textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False))
        if left_out:
            self.say(f"Slow tests left out: {left_out}. TEST_ARGS=--all runs them too.")
        for failure in self.failures:
            self.say(f"\n{failure}")
        if self.failures:
            self.say("")
        skipped = f", {sum(self.skips.values())} skipped" if self.skips else ""
        self.say(f"{self.passed} passed, {len(self.failures)} failed{skipped}")


def why_failed(test, code):
    if test.timed_out:
        return f" (timed out after {test.timeout} s)"
    if code < 0:
        return f" (killed by signal {-code})"
    return " (skipped)" if code == SKIPPED else ""


def collect(folders):
    for path in sorted(p for folder in folders for p in (HERE / folder).glob("test_*.py")):
        loader = assertions.Loader(path.stem, str(path))
        spec = importlib.util.spec_from_file_location(path.stem, path, loader=loader)
        module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        for name, function in vars(module).items():
            if not name.startswith("test_"):
                continue
            for case in getattr(function, "cases", [None]):
                title = f"{path.stem[5:]}.{name[5:]}" + ("" if case is None else f"[{case}]")
                yield Test(title, function, () if case is None else (case,))


def end_group(pid):
    try:
        os.killpg(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def run_all(tests, at_once, results):
    waiting = sorted(tests, key=lambda test: (not test.alone, test.timeout, test.slow),
                     reverse=True)
    running = {}
    try:
        while waiting or running:
            while waiting and len(running) < (1 if waiting[0].alone else at_once):
                test = waiting.pop(0)
                running[test.start()] = test
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if pid in running:
                end_group(pid)
                results.add(running.pop(pid), os.waitstatus_to_exitcode(status),
                            usage.ru_utime + usage.ru_stime)
                continue
            for pid, test in running.items():
                if test.seconds() > test.timeout:
                    test.timed_out = True
                    end_group(pid)
            time.sleep(0.01)
    finally:
        for pid, test in running.items():
            end_group(pid)
            shutil.rmtree(test.folder, ignore_errors=True)


def parse_options():
    at_once = min(2 * len(os.sched_getaffinity(0)), 8)  # many tests mostly wait
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=["cases"])
    parser.add_argument("-k", action="append", metavar="TEXT",
                        help="only tests whose title has this text, slow ones included")
    parser.add_argument("-j", type=int, default=at_once, metavar="N", help="tests at once")
    parser.add_argument("-v", "--verbose", action="store_true",
                        help="show each test, its time and what it prints")
    parser.add_argument("--all", action="store_true", help="also run the tests marked @slow")
    parser.add_argument("--no-skips", action="store_true", help="count a skip as a failure")
    options = parser.parse_args()
    if options.j < 1:
        parser.error("-j must be at least 1")
    return options


def main():
    options = parse_options()
    matching = [test for test in collect(options.folders)
                if not options.k or any(text in test.title for text in options.k)]
    chosen = [test for test in matching if options.all or options.k or not test.slow]
    results = Results(len(chosen), options)
    try:
        run_all(chosen, options.j, results)
    except KeyboardInterrupt:
        results.say("Interrupted.")
        return 128 + signal.SIGINT
    finally:
        results.summarize(left_out=len(matching) - len(chosen))
    return 1 if results.failures or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
