"""The oldest kernel that benchline supports, as a seccomp filter."""
import os
import select
import subprocess

from support import BENCHLINE, Recorded, run, target, wait_for


def test_with_the_system_calls_of_linux_4_18():
    old = [target("confine.c", "-DLINUX_4_18"), BENCHLINE, "-q", "-o", "t.jsonl"]
    for flags in ([], ["-static"]):
        run(*old, target("trimmer.c", *flags, optional=True), "alternate", 100, check=True)
        result = Recorded("t.jsonl")
        assert len(result.lines) == len(result.calls("trim")) == 100
    # Without close_range, what the command closes must still be closed.
    ours, theirs = os.pipe()
    job = subprocess.Popen([*old, "bash", "-c", "exec 200>&-; read x"], stdin=subprocess.PIPE,
                           pass_fds=[os.dup2(theirs, 200)])
    os.close(theirs), os.close(200)
    assert select.select([ours], [], [], 30)[0] and job.poll() is None
    wait_for(lambda: b"a read of stdin" in run(*old[:2], "--why", job.pid, check=True).stdout)
    job.communicate(b"\n")
