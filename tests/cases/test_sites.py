"""Who made each call: names, lines and stacks, and what is left when they cannot be had."""
import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

from support import (PYTHON, ROOT, TARGETS, cases, facts, mock_cuda, need, record, report, run,
                     start, target, wait_for, wait_for_timeline)
from support.browser import Browser
from support.producers import rust_home
from support.synthetic import Timeline

SOURCES = TARGETS / "sites"
PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.15"]


def line_of(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1)
                if re.search(rf"(/\*|//|#) {mark}( \*/)?$", line))


def places(recorded):
    return {(site.get("function"), Path(site.get("file", "")).name, site.get("line")): site["count"]
            for site in recorded.facts["sites"]}


def site_of(recorded, function):
    return next(site for site in recorded.facts["sites"] if site.get("function") == function)


def in_c(batches=3):
    return {("after_batch", "trims.c", line_of("trims.c", "after_batch")): batches,
            ("inlined", "trims.c", line_of("trims.c", "inlined")): 1}


def program(*flags, **options):
    need("addr2line")
    return target("sites/trims.c", "-g", "-O2", *flags, **options)


@cases("-O0", "-O2", "-no-pie", "-static", "clang")
def test_c_has_function_file_and_line(how):
    recorded = record(program("-gdwarf-4", compiler="clang") if how == "clang" else program(how))
    assert places(recorded) == in_c()
    stack = site_of(recorded, "after_batch")["stack"]
    assert how == "-static" or stack[1] == f"main {SOURCES}/trims.c:{line_of('trims.c', 'main')}"


def test_every_call_of_a_burst_has_its_site_and_each_frame_is_stored_once():
    recorded = record(program(), "burst")
    assert places(recorded) == in_c(20000)
    assert len(recorded.of("frame")) < 20


def test_cxx_names_are_readable():
    recorded = record(target("sites/trims.cc", "-g", "-O1", compiler="c++"))
    assert places(recorded) == {
        ("prover::Pool::release", "trims.cc", line_of("trims.cc", "release")): 1}


def test_an_inlined_static_cxx_function_keeps_its_name():
    Path("inlined.cc").write_text("""#include <malloc.h>
        static int stage() { return malloc_trim(0); }
        int main() { return stage() > 1; }""")
    run("c++", "-g", "-O2", "inlined.cc", "-o", "inlined", check=True)
    assert places(record("./inlined")) == {("stage", "inlined.cc", 2): 1}


@cases("legacy", "v0")
def test_rust_names_are_readable(mangling):
    flags = ["-Csymbol-mangling-version=v0"] * (mangling == "v0")
    recorded = record(target("sites/trims.rs", "-g", "-O", *flags, compiler="rustc",
                             env=rust_home()))
    ((function, file, line),) = places(recorded)
    assert re.fullmatch(r"<?trims::prover::Pool>?::release", function), function
    assert (file, line) == ("trims.rs", line_of("trims.rs", "release"))


@cases("this", *PYTHONS)
def test_python_has_the_users_line(version):
    python = PYTHON if version == "this" else f"{ROOT}/build/tools/python-{version}/bin/python"
    need(python)
    recorded = record(python, SOURCES / "trims.py")
    indirect = line_of("trims.py", "indirect") + (version == "3.9")
    assert places(recorded) == {("after_bätch", "trims.py", line_of("trims.py", "direct")): 6,
                                ("clean_up", "trims.py", indirect): 1}
    assert site_of(recorded, "clean_up")["stack"][-1].startswith(f"<module> {SOURCES}/trims.py:")


def test_a_python_that_locks_to_find_a_line_lives_and_has_the_users_function():
    python = f"{ROOT}/build/tools/python-3.14t/bin/python"
    need(python)
    assert places(record(python, SOURCES / "trims.py")) == {("after_bätch", "trims.py", None): 6,
                                                            ("clean_up", "trims.py", None): 1}


def test_a_pin_is_booked_past_static_cudart():
    Path("stage.c").write_text("""#include "cuda_runtime.h"
        static char data[4096];
        int stage(void) { return cudaHostRegister(data, sizeof data, 0); }
        int main(void) { return stage(); }""")
    run("cc", "-g", "stage.c", *mock_cuda.static_runtime(), "-ldl", "-o", "stage", check=True)
    sites = record("./stage", env=mock_cuda.environment()).facts["sites"]
    (pin,) = [site for site in sites if site["op"] == "pin"]
    assert (pin["function"], pin["line"], pin["bytes"]) == ("stage", 3, 4096)
    assert pin["stack"][0].startswith("cuda")


def test_haproxy_is_booked_to_the_place_that_calls():
    need("haproxy", "objdump")
    haproxy = os.path.realpath(shutil.which("haproxy"))
    Path("cfg").write_text("frontend idle\n timeout client 1s\n bind unix@socket\n")
    job = start("haproxy", "-db", "-f", "cfg", stderr=subprocess.DEVNULL)
    wait_for(Path("socket").exists)
    wait_for_timeline(lambda so_far: job.send_signal(signal.SIGQUIT) or so_far.calls("trim"))
    job.terminate()  # SIGQUIT has made it empty its pools
    job.communicate()
    site = facts("t.jsonl")["sites"][0]
    assert site["module"] == haproxy and "pool_gc" in " ".join(site["stack"][:2]), site
    after = int(site["stack"][0].rpartition("+")[2], 16)
    code = run("objdump", "-d", f"--start-address={after - 5}", f"--stop-address={after}", haproxy)
    assert b"call" in code.stdout, (site, code.stdout)


def test_without_addr2line_names_come_from_symbols():
    recorded = record(program(), env={"PATH": "/nowhere"})
    assert places(recorded) == {("after_batch", "", None): 3, ("main", "", None): 1}


@cases("exec sleep 1000", "exit 1", "exec yes", "echo rubbish")
def test_a_broken_addr2line_costs_only_the_lines(script):
    built = program()
    Path("addr2line").write_text(f"#!/bin/sh\n{script}\n")
    Path("addr2line").chmod(0o755)
    recorded = record(built, env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    assert (recorded.out, recorded.err) == (b"done\n", b"")
    assert places(recorded) == {("after_batch", "", None): 3, ("main", "", None): 1}


def test_a_stripped_program_has_module_and_offset():
    stripped = program("-s")
    site = max(record(stripped).facts["sites"], key=lambda site: site["count"])
    assert not {"function", "file", "line"} & set(site)
    module, _, offset = site["stack"][0].rpartition("+")
    named = run("addr2line", "-fe", program(), hex(int(offset, 16) - 1)).stdout.split()[0]
    assert (module, named) == (stripped, b"after_batch")


def test_a_deleted_program_keeps_its_status_and_its_counts():
    shutil.copy(program(), "gone")
    recorded = record("./gone", "delete")
    assert recorded.out == b"done\n" and not Path("gone").exists()
    assert sorted(site["count"] for site in recorded.facts["sites"]) == [1, 3]


def test_a_report_needs_no_binary():
    shutil.copy(program(), "gone")
    recorded = record("./gone")
    os.unlink("gone")
    assert places(recorded) == in_c()


def test_a_deep_stack_and_a_signal_handler_keep_their_sites():
    found = places(record(program(), "odd"))
    assert found["descend", "trims.c", line_of("trims.c", "descend")] == 1
    assert "on_signal" in [function for function, _, _ in found]


def test_rubbish_in_the_unwind_tables_costs_only_the_callers():
    need("readelf")
    image = bytearray(Path(program()).read_bytes())
    sections = run("readelf", "-SW", program()).stdout.decode()
    first, size = (int(number, 16) for number in
                   re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups())
    for at in range(first, first + size - 4, 4):
        image[at:at + 4] = struct.pack("I", at * 2654435761 % 2**32)
    Path("bad").write_bytes(image)
    Path("bad").chmod(0o755)
    recorded = record("./bad")
    assert recorded.out == b"done\n" and places(recorded) == in_c()


def test_each_view_has_the_stacks():
    record(program())
    site = f"after_batch trims.c:{line_of('trims.c', 'after_batch')}"
    stack = f"{site} < main trims.c:{line_of('trims.c', 'main')}"
    assert re.search(rf"trim \(malloc_trim\) .*\n(.*\n)?    {site} +3 ", report("t.jsonl"))
    listing = report("t.jsonl", "--timeline")
    number = re.search(r"from after_batch .*\(stack (\d+)\)", listing)[1]
    assert f"{number}, trim: {stack}" in listing
    trace = json.loads(report("t.jsonl", "--export-trace", "-"))
    assert next(e for e in trace if e.get("cat") == "trim")["args"]["stack"].startswith("after_b")
    assert any(stack in event["name"] for event in trace if event.get("cat") == "stack")
    report("t.jsonl", "--export-html", "t.html")
    with Browser() as browser:
        browser.open("t.html")
        assert f"main {SOURCES}/trims.c:" in browser.text("#calls")
        assert f"from {site}" in browser.evaluate("callLabel(data.runs[0], data.runs[0].calls[0])")


def called_from(*frames, timeline=None, ms=1, first=1):
    timeline = timeline or Timeline()
    for number, frame in enumerate(frames, first):
        timeline.add("frame", **{"id": number, "caller": number + 1, **frame})
    return timeline.call("trim", ms, stack=first)


def test_the_site_is_the_first_frame_of_the_users():
    frames = [{"module": "/usr/lib/libcuda.so.1"}, {"module": "/job"},
              {"function": "cudaHostAlloc", "module": "/job"},
              {"function": "std::vector::resize", "module": "/job"},
              {"function": "pin", "file": "/env/lib/python3.12/site-packages/torch/pin.py"},
              {"function": "load", "file": "/src/train.py", "line": 7}, {"function": "main"}]
    assert facts(called_from(*frames).end().save())["sites"][0]["function"] == "load"
    assert facts(called_from(*frames[:5]).end().save())["sites"][0]["function"] == "pin"


def test_the_summary_shows_the_dearest_few():
    timeline = Timeline()
    for number in range(1, 9):
        called_from({"function": f"f{number}"}, timeline=timeline, ms=number, first=10 * number)
    text = report(timeline.end().save())
    assert re.findall(r"^    (f\d)", text, re.M) == ["f8", "f7", "f6"] and "5 more sites" in text


def test_frames_from_a_bad_file_neither_loop_nor_steer_the_terminal():
    path = called_from({"function": "\x1b[2J", "caller": 1}).call("trim", 1, stack=9).end().save()
    assert "\x1b" not in report(path) + report(path, "--timeline")
    assert [len(site["stack"]) for site in facts(path)["sites"]] == [128]
