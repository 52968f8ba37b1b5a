"""Text filters inside the job write in blocks, and hold nothing back while they wait."""
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

from support import BUILD, PYTHON, Recorded, Skip, cases, need, record, run, start, target, wait_for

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


def test_a_filter_that_outlives_the_recording_still_writes_in_blocks():
    assert len(writes_of("BENCHLINE_FOLDER=/nowhere/at-all sed s/x/y/ <input")) < 200


@cases(*STREAMING, "mawk 1", "sort", "tac", "seq 20000", "tsort", "busybox sed s/x/y/",
       "busybox grep .")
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


@cases("sed p", "grep .", "cut -c1-", "uniq", "tr a b", "xxd", "base64")
def test_a_filter_meets_its_own_write_errors(command):
    need(command.split()[0])
    Path("input").write_bytes(LINES[:290])
    for output in ("o", "/dev/full"):
        argv = "bash", "-c", f"trap '' XFSZ; ulimit -f 0; {command} <input >{output}"
        bare = run(*argv)
        assert bare.returncode and record(*argv, status=bare.returncode).err == bare.stderr


@cases("sed p", "grep y", "tr a b", "xxd", "base64")
def test_a_filter_ends_when_its_reader_has_gone(command):
    need(command.split()[0])
    argv = "bash", "-c", f"trap '' PIPE; yes | timeout 20 {command} | true; echo ${{PIPESTATUS[1]}}"
    assert record(*argv).out == run(*argv).stdout


def test_a_flush_that_is_cut_short_repeats_nothing():
    Path("input").write_bytes(LINES)
    record("bash", "-c", "trap '' XFSZ; ulimit -f 1; sed '' input >o", status=4)
    assert Path("o").read_bytes() == LINES[:1024]


def write_calls(script, **options):
    if not Path("/proc/thread-self/io").exists():
        raise Skip("this kernel does not count writes")
    Path("input").write_bytes(LINES)
    return record("sh", "-c", f"{script}; echo", **options).exit["write_calls"]


@cases("C", "C.UTF-8")
def test_a_filter_that_redirects_itself_writes_in_blocks(locale):
    for output in ("o", "/dev/null"):
        assert write_calls(f"sort -n -o {output} input", env={"LC_ALL": locale}) < 100
    assert Path("o").read_bytes() == LINES


def test_gawk_edits_in_place_in_blocks():
    need("gawk")
    assert write_calls("gawk -i inplace 1 input") < 3700
    assert Path("input").read_bytes() == LINES


def test_a_filter_is_known_from_inside_its_folder():
    need("/usr/bin/sed")
    assert len(writes_of("exec <input; cd /usr/bin; ./sed ''")) < 100


def test_diff_writes_in_blocks():
    need("diff")
    assert len(writes_of("! diff input /dev/null")) < 100


def test_a_wait_in_an_extension_flushes():
    need("gawk")
    Path("input").write_bytes(LINES)
    Path("log").touch()
    job = start("sh", "-c", "exec gawk -l time 'END { print NR; sleep(600) }' input >log")
    try:
        wait_for(lambda: Path("log").read_bytes() == b"20000\n")
    finally:
        job.terminate()
        job.wait()


def buffering_cost(script):
    """The finding, as on an idle machine."""
    write_calls(script)
    records = [json.loads(line) for line in Path("t.jsonl").read_text().splitlines()]
    for each in records:
        each["t_ns"] = min(each["t_ns"], 100_000_000)
    Path("t.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return Recorded("t.jsonl").findings.get("buffering_cost")


def test_a_program_that_redirects_itself_is_named():
    code = "import os; os.dup2(os.open(\"o\", os.O_WRONLY | os.O_CREAT), 1)"
    assert "from python" in buffering_cost(f"{PYTHON} -c '{code}\nfor i in range(50000): print(i)'")


@cases("flood(); os._exit(0)",
       "multiprocessing.get_context(\"fork\").Process(target=flood).start()")
def test_a_program_that_skips_its_exit_handlers_is_named(how):
    code = f"import multiprocessing, os; flood = lambda: [print(i) for i in range(50000)]; {how}"
    assert "from python" in buffering_cost(f"{PYTHON} -c '{code}' >o")


@cases("closes", "restores", "reopens", "replaces", "reuses")
def test_a_program_that_gives_its_redirected_stdout_up_is_named(how):
    assert "from redirects" in buffering_cost(f"{target('producers/redirects.c')} {how}")


@cases("dd bs=1 count=600000 if=/dev/zero of=o", "dd bs=1 count=600000 if=/dev/zero >/dev/null",
       "seq 600000 | stdbuf -oL sed '' >o", "seq 600000 | busybox awk '{ print; fflush() }' >o")
def test_writes_that_the_job_makes_anyway_are_not_a_cost(script):
    need(*["busybox"] * ("busybox" in script))
    assert not buffering_cost(script)
