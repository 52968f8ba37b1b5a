"""Process trees, and the figures measured on them."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

from support import (
    BENCHLINE,
    MIB,
    PYTHON,
    ROOT,
    SANITIZED,
    SECOND,
    Recorded,
    cases,
    held,
    near,
    need,
    one_complaint,
    record,
    report,
    run,
    start,
    state_of,
    target,
    users,
    wait_for,
    wait_for_timeline,
)


def sampled(*arguments, until, **options):
    """Runs a worker that waits on stdin until a sample satisfies `until`."""
    return held(*arguments, until=lambda seen: any(map(until, seen.of("sample"))), **options)


def test_sample_has_the_parts_of_rss():
    result = sampled(
        target("worker.c"),
        "resident",
        100,
        until=lambda s: s["rss_bytes"] > 100 * MIB and "faults" in s,
    )
    sample = max(
        (s for s in result.of("sample") if "anon_bytes" in s), key=lambda s: s["rss_bytes"]
    )
    near(sample["anon_bytes"], 100 * MIB, 0.02)
    assert (
        sample["rss_bytes"] == sample["anon_bytes"] + sample["file_bytes"] + sample["shmem_bytes"]
    )
    assert sample["procs"] == 1 and sample["swap_bytes"] == 0 and sample["faults"] > 0


def test_a_name_with_brackets():
    result = sampled(target("worker.c"), "named", 300, until=lambda s: s["cpu_ns"] >= 0.3 * SECOND)
    near(result.exit["cpu_ns"], 0.3 * SECOND, 0.15)
    near(result.of("sample")[-1]["rss_bytes"], 51 * MIB, 0.05)


@cases("the command", "a grandchild")
def test_a_spike_between_samples_shows_in_the_peak(who):
    script = f"{'exec' * (who == 'the command')} {target('worker.c')} spike 300; :"
    result = sampled("-i", "1h", "sh", "-c", f"read x; {script}", until=lambda s: s["procs"] == 1)
    assert all(sample["rss_bytes"] < 300 * MIB for sample in result.of("sample"))
    near(result.exit["peak_rss_bytes"], 301 * MIB, 0.02)
    assert "between samples" in report(result.path)


def test_a_sum_is_labelled_and_pss_counts_shared_pages_once():
    result = sampled(
        "--pss",
        target("worker.c"),
        "sleepers",
        200,
        until=lambda s: s["procs"] == 9 and "pss_bytes" in s,
    )
    near(result.exit["peak_rss_bytes"], 9 * 200 * MIB, 0.03)
    near(
        [s for s in result.of("sample", procs=9) if "pss_bytes" in s][0]["pss_bytes"],
        200 * MIB,
        0.05,
    )
    assert "summed RSS" in report(result.path) and "peak PSS" in report(result.path)


@cases("kcmp", "kcmp refused")
def test_a_vfork_child_is_not_counted_twice(case):
    prefix = [target("confine.c")] * (case != "kcmp")
    result = sampled(
        target("worker.c"), "vfork", 200, until=lambda s: s["procs"] == 2, prefix=prefix
    )
    near(result.exit["peak_rss_bytes"], 201 * MIB, 0.03)


def test_memory_is_seen_after_the_main_thread_has_exited():
    result = sampled(
        target("worker.c"), "headless", 100, until=lambda s: s["rss_bytes"] > 100 * MIB
    )
    near(result.exit["peak_rss_bytes"], 102 * MIB, 0.03)


@cases("workers", "unwaited")
def test_four_workers_cpu_never_falls(mode):
    result = held(target("worker.c"), mode, 400, until=lambda seen: len(seen.pids("usage")) == 5)
    assert len(result.of("process", event="start", coverage="preload")) == 5
    assert len(result.of("process", event="exit")) == 5
    used = [sample["cpu_ns"] for sample in result.of("sample")]
    assert used == sorted(used) and used[-1] <= result.exit["cpu_ns"]
    near(result.exit["cpu_ns"], 1.6 * SECOND, 0.05 if mode == "workers" else 0.25)
    assert result.facts["processes"] == 5
    # Before its exec, a fork of the sanitized launcher is larger than all five.
    assert SANITIZED or "at the peak" in report(result.path)


def test_a_survivor_is_named_lives_on_and_its_output_arrives():
    os.mkfifo("gate")
    job = start("sh", "-c", f"(read x <gate; {target('trimmer.c')} alternate 20000) & echo done")
    assert job.wait() == 0
    assert "sh (pid" in Recorded("t.jsonl").findings["survivors"]
    Path("gate").write_text("\n")
    assert job.stdout.read().count(b"\n") == 20001
    assert not os.listdir(os.environ["TMPDIR"])


def test_a_survivor_is_named_after_its_exec_and_does_not_hold_a_capture():
    result = record("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!")
    assert f"(pid {int(result.out)})" in result.findings["survivors"] and state_of(int(result.out))


def test_a_helper_that_ends_with_the_command_is_no_survivor():
    """Python's resource tracker leaves when its pipe closes. It gets only a moment for that, which
    a busy machine may spend on other work, so benchline's clock is slowed."""
    code = "import multiprocessing as m; m.get_context('spawn').Pool(1).map(abs, [1])"
    Path("map").write_text("GLIBC_2.17 { clock_gettime; };")
    slow = target("slow_clock.c", "-shared", "-fPIC", "-Wl,--version-script=map")
    assert "survivors" not in record(PYTHON, "-c", code, env={"LD_PRELOAD": slow}).findings


def test_work_after_the_end_is_named_and_not_counted():
    result = record(target("late_worker.c", f"-I{ROOT}"))
    pid, used_before_ns = map(int, result.out.split())
    os.kill(pid, signal.SIGKILL)
    assert f"(pid {pid})" in result.findings["survivors"]
    assert result.exit["cpu_ns"] < used_before_ns + 0.02 * SECOND
    assert result.exit["peak_rss_bytes"] < 20 * MIB


def test_wait_all_follows_a_daemon():
    daemon = f"read x <&3; {target('worker.c')} burn 200; echo late"
    job = start("--wait-all", "sh", "-c", f"exec 3<&0; setsid sh -c '{daemon}' & exit 3")
    wait_for_timeline(lambda seen: seen.of("process", event="exit"))
    job.communicate()
    result = Recorded("t.jsonl")
    assert job.returncode == 3
    assert result.lines == ["late"] and result.exit["cpu_ns"] >= 0.2 * SECOND
    assert result.of("process", name="worker") and "survivors" not in result.findings


def test_a_signal_ends_wait_all():
    job = start("--wait-all", "sh", "-c", "sleep 600 >/dev/null 2>&1 &")
    wait_for_timeline(lambda seen: seen.of("process", event="exit"))
    job.terminate()
    assert job.wait() == 0 and "survivors" in Recorded("t.jsonl").findings


def test_children_from_before_benchline_are_no_part_of_the_run():
    run(
        "sh",
        "-c",
        f"sleep 600 >/dev/null 2>&1 & exec {BENCHLINE} -q -o t.jsonl --wait-all sleep 0.1",
        check=True,
    )
    assert len(Recorded("t.jsonl").of("process", event="start")) == 1


def test_every_short_process_is_recorded():
    result = record("sh", "-c", "for i in $(seq 300); do /bin/true; done")
    assert len([p for p in result.of("process", name="true") if p["event"] != "exit"]) == 300
    assert len(result.of("process", event="start")) == len(result.of("process", event="exit"))
    assert result.facts["coverage"] == "full"


def test_a_job_in_its_own_pid_namespace():
    users.with_mounts("true")
    script = f"{target('trimmer.c')} release 50; read x; :"
    result = held("unshare", "-pf", "--mount-proc", "sh", "-c", script, until=lambda seen: any(
        sample["t_ns"] > call["t_ns"] + 0.5 * SECOND
        for call in seen.calls("trim") for sample in seen.of("sample")))
    near(result.calls("trim")[0]["bytes"], 50 * MIB, 0.03)
    assert not result.of("note", code="elsewhere")


def test_a_process_that_a_daemon_starts_for_the_command_gets_a_note():
    """The test stands in for Slurm's daemon: it starts a task with the command's environment."""
    job = start("sh", "-c", 'echo "$BENCHLINE_FOLDER $LD_PRELOAD"; read _; :')
    folder, shim = job.stdout.readline().decode().split()
    task = subprocess.Popen(
        [target("worker.c"), "resident", "100"],
        stdin=subprocess.PIPE,
        env={"BENCHLINE_FOLDER": folder, "LD_PRELOAD": shim},
    )
    wait_for_timeline(lambda seen: seen.of("note", code="elsewhere"))
    assert not Recorded("t.jsonl").of("process", event="exit", pid=task.pid)
    task.communicate()
    wait_for_timeline(lambda seen: seen.of("process", event="exit", pid=task.pid))
    job.communicate()
    assert f"worker (pid {task.pid}) is no descendant of the command" in report("t.jsonl")
    changes = [change["event"] for change in Recorded("t.jsonl").of("process", pid=task.pid)]
    assert changes == ["start", "exit"]


@cases("srun", "ssh", "srun2")
def test_a_program_that_hands_work_over_is_not_full_coverage(name):
    shutil.copy(shutil.which("sleep"), name)
    result = record("sh", "-c", f"./{name} 0; :")
    if name == "srun2":
        assert result.facts["coverage"] == "full" and "not_covered" not in result.findings
    else:
        assert f"What {name} starts is no descendant" in result.findings["not_covered"]
        assert result.facts["coverage"] == "partial" and "0 calls" not in report(result.path)


@cases("until it exits", "until Ctrl-C")
def test_attach(case):
    worker = subprocess.Popen(
        [target("worker.c"), "sleepers", "20"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    worker.stdout.readline()
    job = subprocess.Popen(
        [BENCHLINE, "-o", "t.jsonl", "-p", str(worker.pid)], stdout=subprocess.PIPE
    )
    wait_for_timeline(lambda seen: seen.of("sample"))
    worker.stdin.close() if case == "until it exits" else job.send_signal(signal.SIGINT)
    summary = job.communicate()[0].decode()
    assert job.returncode == 0 and summary == report("t.jsonl")
    assert "no calls and no lines" in summary and "0 calls" not in summary
    result = Recorded("t.jsonl")
    assert result.of("sample")[0]["procs"] == 9 and result.of("sample")[0]["cpu_ns"] == 0
    near(result.exit["peak_rss_bytes"], 9 * 20.5 * MIB, 0.05)
    assert "code" not in result.exit and (case == "until it exits" or state_of(worker.pid) == "S")


def test_attach_to_nothing():
    one_complaint(run(BENCHLINE, "-p", "2000000000"), 2, "no such process")
    zombie = subprocess.Popen(["true"])
    wait_for(lambda: not state_of(zombie.pid))
    one_complaint(run(BENCHLINE, "-q", "-p", zombie.pid), 1, "no sample")


def test_forks_of_a_program_that_has_only_just_started_are_seen():
    script = f"sleep 0.05; {target('worker.c')} sleepers 1; :"
    result = sampled("sh", "-c", script, until=lambda s: s["procs"] == 10)
    assert len(result.pids("process", name="worker")) == 9


def in_new_pid_namespace(script):
    return ["unshare", "-pf", "--mount-proc", "--kill-child", *users.with_mounts(script)]


HIDE_LAST_PID = "mount --bind /dev/null /proc/loadavg"


def test_forks_are_seen_without_a_listing_of_proc():
    """On a machine with thousands of processes, listings come seconds apart."""
    prefix = [*in_new_pid_namespace(f"chmod 711 /proc; {HIDE_LAST_PID}"), *users.THEN_AS_NOBODY]
    command = users.reachable(target("worker.c")), "sleepers", 20
    result = sampled(*command, until=lambda s: s["procs"] == 9, prefix=prefix,
                     benchline=users.install())
    near(result.exit["peak_rss_bytes"], 9 * 20.5 * MIB, 0.05)


@cases("rising", "wrapping", "rising, no last pid", "wrapping, no last pid")
def test_forks_of_an_uncovered_program_are_found_by_listing(case):
    last_pid = "/proc/sys/kernel/ns_last_pid"
    need(last_pid)
    setup = f"export TOP=$(cat /proc/sys/kernel/pid_max); echo $((TOP - 5000)) >{last_pid}"
    prefix = in_new_pid_namespace(f"{setup}; {HIDE_LAST_PID if 'no last' in case else ':'}")
    # Each pid is too far from the one before to be found by trying those in between.
    base = 1000 if "wrapping" in case else "$((TOP - 4000))"
    Path("job").write_text(f"""exec 3<&0
        for i in 1 2 3 4 5 6 7 8; do echo $(($1 + 100 * i)) >{last_pid}; read x <&3 & done; wait""")
    result = held("sh", "-c", f"exec env -i sh job {base}", prefix=prefix,
                  until=lambda seen: seen.of("sample", procs=9))
    assert (1801 in result.pids("process")) == ("wrapping" in case)


def test_idle_members_of_a_large_tree_leave_the_sum_when_they_end():
    sleepers = f"{target('worker.c')} sleepers 10 <&3"
    group = f"{{ exec 3<&0; for i in 1 2 3; do {sleepers} & done; wait; }}"
    job = start("sh", "-c", f"head -n1 | {group}; read x")
    # Two samples of the same tree lie a second apart, by when its members count as idle.
    wait_for_timeline(lambda seen: len(seen.of("sample", procs=30)) >= 3)
    job.stdin.write(b"\n")
    wait_for_timeline(lambda seen: seen.of("sample")[-1]["procs"] == 1)
    job.communicate(b"\n")
    assert Recorded("t.jsonl").of("sample")[-1]["rss_bytes"] < 9 * MIB
