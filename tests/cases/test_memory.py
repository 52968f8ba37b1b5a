"""Whose memory the peak is, and of what kind."""
import json
import os
import re
import tempfile
from pathlib import Path

from support import (BENCHLINE, MIB, MS, PYTHON, alone, cases, facts, held, near, one_complaint,
                     report, run, target)
from support.synthetic import Timeline
from support.users import THEN_AS_NOBODY, install, reachable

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


def test_there_is_no_table_when_the_command_itself_held_the_peak():
    timeline = family(5).sample(505, procs=2, rss_by_pid={100: 500 * MIB, 101: 5 * MIB})
    path = timeline.end().save()
    assert "pid" not in report(path) and holders(path) == [("job", 500), ("cc1 101.c", 5)]


def test_the_trace_names_a_process_by_its_label():
    assert "cc1 102.c (pid 102)" in report(family(5, 6).end().save(), "--export-trace", "-")


def test_a_peak_that_is_written_after_the_exit_has_its_name():
    timeline = family(300, 200).add("process", event="exit", pid=101, name="cc1")
    timeline.sample(600, procs=2, rss_by_pid={101: 400 * MIB, 102: 200 * MIB})
    assert facts(timeline.end().save())["processes_at_peak"][0]["label"] == "cc1 101.c"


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


def memory_lines(path):
    return re.search(r"^memory.*\n( .*\n)*", report(path), re.M)[0].splitlines()


@cases("forks 1", "rewritten 2", "families 2", "files 2", "private 5")
def test_shared_pages_count_once_for_an_ordinary_user(case):
    how, blocks = case.split()
    expected = int(blocks) * 48 * MIB
    result = held(reachable(target("sharer.c")), how, benchline=install(),
                  prefix=THEN_AS_NOBODY if os.geteuid() == 0 else (),
                  until=lambda seen: len(seen.of("line")) == 5 and any(
                      s["procs"] == 5 and s.get("unique_bytes", 0) > 0.9 * expected
                      and s["t_ns"] > seen.of("line")[-1]["t_ns"] + 200 * MS
                      for s in seen.of("sample")))
    near(result.facts["memory"]["peak_unique_bytes"], expected + 2 * MIB, 0.12)
    assert result.facts["peak_rss_bytes"] > 4 * 48 * MIB
    assert ("peak about" in memory_lines(result.path)[0]) == (how != "private")


def test_one_process_gets_no_estimate_and_pss_shows_what_it_freed_lazily():
    result = held("--pss", target("sharer.c"), "lazy", until=lambda seen: any(
        sample.get("lazy_bytes", 0) > 44 * MIB for sample in seen.of("sample")))
    assert "peak_unique_bytes" not in result.facts["memory"]
    assert "freed lazily" in report(result.path)


def test_the_unique_peak_is_the_highest_of_all_that_is_known():
    def forked():
        return Timeline().wait(100).sample(900, procs=9, unique_bytes=110 * MIB).wait(100)

    def unique(timeline):
        return facts(timeline.end().save())["memory"]["peak_unique_bytes"] // MIB
    assert unique(forked()) == 110
    first, second = memory_lines("made.jsonl")
    assert "peak about 110.0 MiB at 100 ms" in first and "RSS: peak 900.0 MiB" in second
    assert unique(forked().sample(500, procs=2, unique_bytes=300 * MIB)) == 300
    assert unique(forked().sample(200)) == 200
    assert unique(forked().sample(50, hwm_bytes=400 * MIB)) == 400
    assert unique(forked().add("process", event="exit", pid=101, peak_rss_bytes=600 * MIB)) == 600


def test_a_peak_of_mapped_files_says_so():
    with open("data", "wb") as data:
        data.truncate(100 * MIB)
    code = ("import mmap, sys; file = open('data'); "
            "m = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ); m[::4096]; sys.stdin.read()")
    result = held(PYTHON, "-c", code, until=lambda seen: any(
        sample.get("file_bytes", 0) + sample.get("shmem_bytes", 0) > 100 * MIB
        for sample in seen.of("sample")))
    memory = result.facts["memory"]  # the folder may be in tmpfs
    near(memory["file_at_peak_bytes"] + memory["shmem_at_peak_bytes"], 105 * MIB, 0.06)
    assert re.search(r"\d\d% of the peak is .*mapped", memory_lines(result.path)[1])


@alone
def test_what_a_job_leaves_in_tmpfs_is_seen():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        result = held("sh", "-c", f"read x; head -c 24M /dev/zero >{file.name}",
                      until=lambda seen: any(s["t_ns"] > 10 * MS for s in seen.of("sample")))
    assert max(result.exit.get(f"{whose}_tmpfs_bytes", 0)
               for whose in ("cgroup", "machine")) > 12 * MIB


KINDS = {
    "anonymous": (100, {"file_bytes": 65 * MIB, "shmem_bytes": 30 * MIB}, None),
    "a small program's libraries": (45, {"file_bytes": 38 * MIB}, None),
    "files": (100, {"file_bytes": 90 * MIB}, "90% of the peak is mapped files"),
    "shared": (100, {"file_bytes": 0, "shmem_bytes": 80 * MIB}, "80% of the peak is shared"),
    "huge pages": (130, {"thp_bytes": 128 * MIB}, "128.0 MiB of it was in transparent huge"),
    "a few of them": (900, {"thp_bytes": 128 * MIB, "lazy_bytes": 128 * MIB}, None),
    "hugetlb": (2, {"hugetlb_bytes": 256 * MIB}, "256.0 MiB more was in hugetlb"),
    "cgroup": (4, {"cgroup_tmpfs_bytes": 300 * MIB}, "300.0 MiB more.*whole cgroup"),
    "machine": (4, {"machine_tmpfs_bytes": 300 * MIB}, "300.0 MiB more.*whole machine"),
    "tmpfs that is in the RSS": (900, {"cgroup_tmpfs_bytes": 300 * MIB, "shmem_bytes": 299 * MIB},
                                 None),
    "tmpfs that is slight": (9000, {"cgroup_tmpfs_bytes": 300 * MIB}, None),
}


@cases(*KINDS)
def test_a_kind_of_memory_gets_a_line_only_when_it_matters(case):
    mib, parts, words = KINDS[case]
    path = Timeline().wait(100).sample(mib, **parts).end().save()
    more = memory_lines(path)[1:]
    assert len(more) == bool(words) and (not words or re.search(words, more[0])), more
    assert facts(path)["peak_rss_bytes"] == mib * MIB


def test_the_kind_is_that_of_the_peak():
    files = Timeline().wait(100).sample(100, file_bytes=90 * MIB)
    assert len(memory_lines(files.sample(100.1).end().save())) == 2
    path = Timeline().sample(100, file_bytes=90 * MIB).end(peak_rss_bytes=500 * MIB).save()
    assert len(memory_lines(path)) == 1 and "file_at_peak_bytes" not in facts(path)["memory"]


def first_and_min(timeline):
    """The page has them, also for a whole run."""
    report(timeline.wait(5).end().save(), "--export-html", "page.html")
    line = re.search(r"memory +peak.*", open("page.html").read())[0]
    return [float(mib) for mib in re.findall(r"(?:first|min) (\S+) MiB", line)]


def test_first_and_min_are_not_the_moment_of_an_exec():
    def loaded(**run):
        return Timeline(**run).wait(5).sample(1.5).wait(10).sample(9).wait(200).sample(50)

    def execs(timeline):
        timeline.wait(10).sample(1.25).wait(1)
        return timeline.add("process", event="exec", pid=100, name="next", coverage="preload")
    assert first_and_min(loaded()) == [9, 9]
    assert facts("made.jsonl")["memory"]["first_bytes"] == 1.5 * MIB
    assert first_and_min(loaded(options={"interval_ns": 200 * MS})) == [50, 50]
    assert first_and_min(loaded(options={"attach_pid": 100}, coverage="none")) == [1.5, 1.5]
    assert first_and_min(loaded().wait(10).sample(2)) == [9, 2]
    assert first_and_min(execs(loaded()).wait(10).sample(20).wait(100)) == [20, 20]
    assert first_and_min(execs(loaded().wait(5000)).wait(10).sample(20).wait(100)) == [9, 9]
    assert first_and_min(Timeline().wait(5).sample(1.5)) == []
    assert "first 9.0 MiB  min 9.0" in report(loaded().wait(50).end().save(), "--from", "210ms")


def test_a_repeated_phase_shows_what_it_grew_by_itself():
    timeline = Timeline().wait(100).sample(1)
    for mib in (101, 201):
        timeline.mark("witness", "begin").wait(50).sample(mib).mark("witness", "end")
        timeline.mark("ntt", "begin").wait(50).sample(mib).mark("ntt", "end")
    path = timeline.end().save()
    assert [phase["rss_growth_bytes"] // MIB for phase in facts(path)["phases"]] == [200, 0]
    assert re.search(r"witness .* 101.0 MiB +201.0 MiB +201.0 MiB +\+200.0 MiB in all\n"
                     r" +ntt .*( +201.0 MiB){3}\n", report(path))
