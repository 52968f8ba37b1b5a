"""Text filters inside the job write in blocks, and hold nothing back while they wait."""
import os
import shutil
import socket
import subprocess
from pathlib import Path

from support import BUILD, cases, need, run, start, wait_for

LINES = b"".join(b"%d\n" % i for i in range(20_000))
STREAMING = ["sed s/x/y/", "grep .", "gawk 1", "original-awk 1", "cut -c1-", "uniq", "tr a b",
             "paste", "fold", "expand", "rev", "nl", "jq ."]


def writes_of(script, *options):
    """Each write to descriptor 3, told apart by a socket that keeps their bounds."""
    Path("input").write_bytes(LINES)
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    job = start(*options, "sh", "-c", f"exec 3<&0 </dev/null; {script} >&3", stdin=theirs)
    theirs.close()
    writes = list(iter(lambda: ours.recv(1 << 20), b""))
    assert job.wait() == 0
    return writes


@cases(*STREAMING, "mawk 1", "sort", "tac", "seq 20000")
def test_a_filter_writes_in_blocks(command):
    need(command.split()[0])
    writes = writes_of(f"{command} <input")
    assert b"".join(writes) == run("sh", "-c", f"{command} <input").stdout
    first = 3600 if "awk" in command or "jq" in command else 0  # the lines of the first 16 KiB
    assert len(writes) < len(writes_of(f"{command} <input", "-b", "keep")) + first + 50


def test_others_write_each_line():
    need("gawk")
    shutil.copy(shutil.which("sed"), "sed")
    for script in ("./sed '' input", "$PWD/sed '' input", "stdbuf -oL sed '' input",
                   "gawk 'BEGIN { for (i = 0; i < 20000; i++) print i }'"):
        assert len(writes_of(script)) == 20_000, script
    assert len(writes_of("sed '' input", "-b", "none")) >= 20_000


def test_a_script_for_a_filter_is_a_filter():
    need("/usr/bin/gawk")
    Path("script").write_text("#!/usr/bin/gawk -f\n1\n")
    Path("script").chmod(0o755)
    assert len(writes_of("./script input")) < 3700


@cases(*STREAMING)
def test_the_end_of_a_flood_is_out_while_the_filter_waits(command):
    need(command.split()[0])
    expected = run("sh", "-c", command, input=LINES).stdout
    Path("log").touch()
    job = start("sh", "-c", f"{command} >log")
    subprocess.run("cat", input=LINES, stdout=job.stdin)
    wait_for(lambda: Path("log").read_bytes() == expected)
    job.communicate()


@cases("grep -hc . input gate", "gawk 'END { print NR; getline <\"gate\" }' input",
       "gawk 'END { print NR; \"cat gate\" | getline }' input", "sed -n '$=;$e cat gate' input")
def test_other_waits_flush_too(command):
    need(command.split()[0])
    os.mkfifo("gate")
    Path("input").write_bytes(LINES)
    Path("log").touch()
    job = start("sh", "-c", f"{command} >log")
    wait_for(lambda: Path("log").read_bytes() == b"20000\n")
    Path("gate").write_text("")
    assert job.wait() == 0


@cases("", "| grep =", "| grep = | cut -c1- | sed ''")
def test_a_daemons_lines_reach_its_log(pipeline):
    Path("log").touch()
    job = start("sh", "-c", f"(seq 50000; {BUILD}/examples/daemon 0; read x) {pipeline} >log")
    wait_for(lambda: Path("log").read_text().count("serve_ms=") == 3)
    job.communicate(b"\n")
