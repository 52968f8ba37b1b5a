"""Whose memory the peak is, and of what kind."""
import json
from pathlib import Path

from support import (BENCHLINE, MIB, PYTHON, cases, facts, held, near, one_complaint, report,
                     run, target)
from support.synthetic import Timeline

HOLD = "import sys; data = b'x' * (int(sys.argv[1]) << 20); sys.stdin.read()"


def labels(recorded):
    return {usage["label"] for usage in recorded.of("usage") if "label" in usage}


def holders(path):
    return [(process.get("label"), process["rss_bytes"] // MIB)
            for process in facts(path)["processes_at_peak"]]


def test_the_peak_is_put_down_to_those_alive_at_it():
    """The largest process of the run has ended by then."""
    Path("jobs").mkdir()
    for name in ("early", "solver", "reader"):
        Path(f"jobs/{name}.py").write_text(HOLD)
    script = f"""exec 3<&0; {PYTHON} jobs/early.py 150 </dev/null
        {PYTHON} -u jobs/solver.py 120 --token=hunter2 <&3 & {PYTHON} jobs/reader.py 80; wait"""
    Path("job.sh").write_text(script)

    def all_there(seen):
        return (any(sample["rss_bytes"] > 215 * MIB for sample in seen.of("sample"))
                and sum("solver" in label or "reader" in label for label in labels(seen)) == 2)
    result = held("sh", "job.sh", until=all_there)
    solver, reader, shell = result.facts["processes_at_peak"]
    assert solver["label"] == f"{solver['name']} solver.py" and shell["label"] == "sh job.sh"
    assert reader["label"] == f"{reader['name']} reader.py"
    near(solver["rss_bytes"], 130 * MIB, 0.08)
    assert (solver["rss_bytes"] + reader["rss_bytes"] + shell["rss_bytes"]
            == result.facts["memory"]["sampled_peak_bytes"])
    text = report(result.path)
    assert text.index("solver.py") < text.index("reader.py") and "early.py" not in text
    assert "hunter2" not in Path(result.path).read_text()


COMMANDS = {
    "a script": ("sh -eu dir/job hunter2.py", "sh job"),
    "a module": ("python3 -um pause hunter2", "python3 pause"),
    "a module in its option": ("python3 -mu hunter2", None),
    "code": ("sh -c 'read x' hunter2.sh", None),
    "the value of an option": ("python3 -X hunter2 pause.py", "python3 pause.py"),
    "a source file": ("./cc1 resident 1 hunter2.c -o old.c --key=big.cc dir/big.cc", "cc1 big.cc"),
    "a #! line": ("./run.sh hunter2", None),
    "a long name": ("./a-script-with-a-long-name.sh", "a-script-with-a-long-name.sh"),
}


@cases(*COMMANDS)
def test_a_label_takes_only_a_script_or_source_file(case):
    command, label = COMMANDS[case]
    Path("dir").mkdir()
    Path("cc1").symlink_to(target("worker.c"))
    for name in ("pause.py", "u.py"):
        Path(name).write_text("import sys; sys.stdin.read()")
    for name in ("dir/job", "dir/big.cc", "old.c", "run.sh", "a-script-with-a-long-name.sh"):
        Path(name).write_text("#!/bin/sh\nread x || :\n")
        Path(name).chmod(0o755)

    def sampled_twice(seen):
        execs = seen.of("process", event="exec")
        return execs and sum(s["t_ns"] > execs[-1]["t_ns"] for s in seen.of("sample")) >= 2
    result = held("sh", "-c", f"exec {command.replace('read x', 'read x || :')}",
                  until=sampled_twice)
    assert labels(result) == ({label} if label else set())


def family(*sizes):
    """A shell with children of these sizes, all in one sample."""
    timeline = Timeline().wait(100)
    shares = {101 + i: int(mib * MIB) for i, mib in enumerate(sizes)}
    for pid in shares:
        timeline.add("process", event="start", pid=pid, ppid=100, name="cc1", coverage="preload")
        timeline.add("usage", pid=pid, label=f"cc1 {pid}.c")
    return timeline.sample(sum(sizes), procs=len(sizes), rss_by_pid=shares)


def test_the_table_has_shares_and_sums_up_the_rest():
    path = family(10, 400, 200, 100, 100, 100, 90).end().save()
    rows = [row.split() for row in report(path).partition("at the peak")[2].splitlines()[1:]]
    assert rows[0][:6] == ["cc1", "102.c", "102", "400.0", "MiB", "40%"]
    assert rows[5] == ["2", "more", "100.0", "MiB", "10%"] and len(holders(path)) == 7


def test_slight_processes_get_no_row_and_no_caveat():
    text = report(family(1000, 2, 1).end().save())
    assert "101.c" in text and not any(words in text for words in ("102.c", "more", "a sum"))


def test_a_holder_has_its_name_of_that_moment():
    timeline = family(300, 200, 100).wait(5)
    timeline.sample(650, procs=4, rss_by_pid={101: 300 * MIB, 102: 200 * MIB, 103: 100 * MIB,
                                              104: 40 * MIB, 105: 10 * MIB})
    timeline.add("process", event="start", pid=104, name="late", coverage="preload")
    timeline.add("usage", pid=104, label="late x.py")
    timeline.add("process", event="exec", pid=101, name="next", coverage="preload")
    timeline.add("usage", pid=101, label="next y.py")
    timeline.add("process", event="exit", pid=102, name="cc1")
    timeline.add("process", event="start", pid=102, name="pid reused", coverage="preload")
    timeline.wait(50).add("process", event="exec", pid=103, name="static", coverage="none")
    assert holders(timeline.end().save()) == [
        ("cc1 101.c", 300), ("cc1 102.c", 200), ("static", 100), ("late x.py", 40), (None, 10)]


def test_a_peak_between_samples_is_not_put_down_to_those_of_a_sample():
    timeline = family(30, 20).add("process", event="exit", pid=102, name="cc1",
                                  peak_rss_bytes=500 * MIB)
    assert holders(timeline.end(peak_rss_bytes=500 * MIB).save()) == [("cc1 102.c", 500)]
    unknown = family(30, 20).end(peak_rss_bytes=500 * MIB).save()
    assert "processes_at_peak" not in facts(unknown) and "largest of 3" in report(unknown)


def test_an_older_timeline_does_not_say_who_held_the_peak():
    path = Timeline().sample(100).end().save()
    assert "processes_at_peak" not in facts(path)


@cases('[1]', '{"x": 1}', '{"1": -1}', '{"": 1}', '{"99999999999999999999": 1}')
def test_bad_shares_are_refused(shares):
    path = Timeline().sample(1, rss_by_pid=json.loads(shares)).end().save()
    one_complaint(run(BENCHLINE, "--report", path), 2, "rss_by_pid", "pids and sizes")
