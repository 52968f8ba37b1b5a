#!/usr/bin/env python3
"""Runs the tests: every function test_* in the given folders' test_*.py files.

Each runs in a process, a session and an empty folder of its own, from a known environment, and is
killed with its process group when it ends or runs out of time.
"""
import argparse
import importlib.util
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE))
import support  # noqa: E402

SKIPPED = 77
DEFAULT_TIMEOUT = 120


def collect(folders, patterns):
    tests = []
    for path in sorted(p for folder in folders for p in (HERE / folder).glob("test_*.py")):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        for name, function in vars(module).items():
            if not name.startswith("test_"):
                continue
            for case in getattr(function, "cases", [None]):
                title = f"{path.stem[5:]}.{name[5:]}" + ("" if case is None else f"[{case}]")
                if not patterns or any(pattern in title for pattern in patterns):
                    tests.append((title, function, () if case is None else (case,)))
    return tests


def run_in_child(function, arguments, folder):
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    support.enter(folder)
    status = 0
    try:
        function(*arguments)
    except support.Skip as reason:
        print(reason)
        status = SKIPPED
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def start(test):
    title, function, arguments = test
    folder = Path(tempfile.mkdtemp(prefix="bl-test-"))
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        run_in_child(function, arguments, folder)
    now = time.monotonic()
    return pid, (title, folder, now, now + getattr(function, "timeout", DEFAULT_TIMEOUT))


def end_group(pid):
    try:
        os.killpg(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def conclude(running, status, options):
    title, folder, began, deadline = running
    log = (folder / "log").read_text(errors="replace") if (folder / "log").exists() else ""
    shutil.rmtree(folder, ignore_errors=True)
    code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1
    if code == SKIPPED and not options.no_skips:
        print(f"skip {title}: {log.strip()}")
        return "skipped"
    if code == 0:
        print(f"ok   {title} ({time.monotonic() - began:.1f} s)")
        if options.verbose:
            print(log, end="")
        return "passed"
    why = " (timed out)" if time.monotonic() > deadline else " (skipped)" * (code == SKIPPED)
    print(f"FAIL {title}{why}\n{log[-6000:]}")
    return "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=["cases"])
    parser.add_argument("-k", action="append", help="only tests whose title has this text")
    parser.add_argument("-j", type=int, default=min(os.cpu_count() + 1, 8), help="tests at once")
    parser.add_argument("-v", "--verbose", action="store_true", help="show what tests print")
    parser.add_argument("--no-skips", action="store_true", help="count a skip as a failure")
    options = parser.parse_args()

    waiting = collect(options.folders, options.k)
    waiting.sort(key=lambda test: getattr(test[1], "timeout", 0), reverse=True)  # slow ones first
    running = {}
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    try:
        while waiting or running:
            while waiting and len(running) < options.j:
                running.update([start(waiting.pop(0))])
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid in running:
                end_group(pid)
                counts[conclude(running.pop(pid), status, options)] += 1
                continue
            for pid, (_, _, _, deadline) in running.items():
                if time.monotonic() > deadline:
                    end_group(pid)
            time.sleep(0.01)
    finally:
        for pid in running:
            end_group(pid)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] + counts["skipped"] else 0


if __name__ == "__main__":
    sys.exit(main())
