"""Output to a file passes through a pipe, which the job must not feel."""
import os
import resource
import signal
from pathlib import Path

from support import BENCHLINE, PYTHON, cases, need, record, run, target, users


def to_file(*arguments, **options):
    with open("out", "wb") as out:
        return record(*arguments, stdout=out, **options)


@cases("fcntl", "ioctl")
def test_writes_block_for_the_process_and_its_siblings(how):
    program = target("filed.c")
    assert not to_file("sh", "-ec", f"{program} {how}; {program}").findings.get("output_differs")
    assert Path("out").stat().st_size == 2 * (7 + (4 << 20))


def test_a_real_pipe_can_still_be_made_non_blocking():
    code = "import os; os.set_blocking(1, False); print(os.get_blocking(1))"
    assert record(PYTHON, "-c", code).out == b"False\n"


def test_without_the_shim_the_flag_is_cleared_with_a_warning():
    code = """import os; os.set_blocking(1, False); os.write(1, b"x")
while not os.get_blocking(1): pass"""
    assert "non-blocking" in to_file("env", "-i", PYTHON, "-c", code).findings["output_differs"]


def test_a_sync_succeeds():
    to_file(target("filed.c"), "sync")
    record(target("filed.c"), "sync", status=1)


@cases("lseek", "fseek", "rewind", "pwrite")
def test_a_seek_gets_a_warning(how):
    text = to_file(target("filed.c"), how).findings["output_differs"]
    assert "filed tried to seek" in text and "--no-capture" in text
    assert "output_differs" not in record(target("filed.c"), how).findings
    assert "output_differs" not in to_file("--no-capture", target("filed.c"), how).findings


def test_a_truncation_gets_a_warning():
    argv = ["truncate", "-s", 100, "/dev/fd/1"]
    assert "--no-capture" in to_file(*argv, status=1).findings["output_differs"]
    assert not to_file("truncate", "-s", 100, "other").findings
    assert Path("other").stat().st_size == 100


def test_a_format_with_a_text_header_gets_a_warning():
    header = r"NIST_1A\n   1024\nsample_n_bytes -i 4\n"
    assert "NIST SPHERE" in to_file("printf", header).findings["output_differs"]


@cases("sox", "Python")
def test_a_writer_that_asks_and_gives_up_gets_a_warning(writer):
    need("sox")
    argv = {"sox": "sox -n -t voc - synth 0.1 sine 440".split(),
            "Python": [PYTHON, "-c", "import sys; sys.stdout.seek(0)"]}[writer]
    assert "--no-capture" in to_file(*argv, status=None).findings["output_differs"]
    assert "output_differs" not in record(*argv, status=None).findings


@cases("mat4", "sds", "asf", "apng")
def test_a_media_writer_that_quietly_writes_other_bytes_gets_a_warning(kind):
    need("sox", "ffmpeg")
    script = (f"sox -R -n -b 16 -t {kind} - synth 0.1 sine 440" if kind in ("mat4", "sds") else
              f"ffmpeg -v error -y -f lavfi -i testsrc=d=0.2 -fflags +bitexact -f {kind} /dev/fd/1")
    assert "--no-capture" in to_file("sh", "-c", script + "; true").findings["output_differs"]
    assert "output_differs" not in record("sh", "-c", script).findings
    assert not to_file("sh", "-c", script + " >other; echo done").findings


def test_the_note_on_binary_output_names_the_way_to_the_file():
    argv = ["gzip", "-c", "/bin/sh"]
    assert "--no-capture" in to_file(*argv).of("note", code="binary_output")[-1]["text"]
    assert "--no-capture" not in record(*argv).of("note", code="binary_output")[-1]["text"]


def test_asking_for_the_position_and_plain_binary_data_do_not():
    for argv in ([target("filed.c"), "tell"], ["gzip", "-c", "/bin/sh"], ["echo", "FORMAT: text"]):
        assert not to_file(*argv).findings, argv


@cases("pipe", "pty")
def test_another_user_can_open_dev_stdout(channel):
    users.as_user()
    Path("out").touch()
    os.chown("out", users.NOBODY, users.NOBODY)
    options = ["--pty"] * (channel == "pty")
    to_file(*options, *users.THEN_AS_NOBODY, "sh", "-c", "echo hi >/dev/stdout")
    assert Path("out").read_bytes() == b"hi\n"


def limited(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))}


@cases("hard", "soft", "set inside", "a child's")
def test_a_limit_on_file_size_ends_the_writer(kind):
    slowly = f"{PYTHON} -c 'import os, signal, time; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    slowly += "\nwhile True: os.write(1, bytes(9999)); time.sleep(0.001)'"
    script, options, status = {
        "hard": ("exec yes", limited(51_200, 51_200), -signal.SIGXFSZ),
        "soft": (f"exec {slowly}", limited(51_200, resource.RLIM_INFINITY), -signal.SIGXFSZ),
        "set inside": (f"ulimit -f 100; exec {slowly}", {}, -signal.SIGXFSZ),
        "a child's": (f"sleep 600 & (ulimit -f 100; {slowly}); s=$?; kill $! && exit $s", {}, 153),
    }[kind]
    with open("out", "wb") as out:
        done = run(BENCHLINE, "-q", "-o", os.devnull, "sh", "-c", script, stdout=out, **options)
    assert done.returncode == status
    assert kind != "hard" or Path("out").stat().st_size == 51_200


@cases("soft", "hard")
def test_a_short_job_does_not_get_past_its_limit(kind):
    limit = limited(51_200, 51_200 if kind == "hard" else resource.RLIM_INFINITY)
    for argv, status in (
        (["seq", 11_000], -signal.SIGXFSZ),  # what is too much fits into the pipe
        (["seq", 100_000], -signal.SIGXFSZ),
        (["sh", "-c", "while :; do head -c 10000 /dev/zero || exit 9; done 2>&-"], 9),
        (["sh", "-c", "seq 11000; true"], 125),
        ([PYTHON, "-c", "print('x' * 99999)"], 125),  # ignores the signal
    ):
        with open("out", "wb") as out:
            done = run(BENCHLINE, "-q", "-o", os.devnull, "--timeout", 20, *argv,
                       stdout=out, **limit)
        assert (done.returncode, Path("out").stat().st_size) == (status, 51_200), argv
        assert b"File too large" in done.stderr


def test_a_slow_writer_under_a_waiting_shell_gets_the_signal():
    code = "import os, signal, time; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    code += "\nwhile True: os.write(1, b'x'); time.sleep(0.01)"
    to_file("sh", "-c", '(ulimit -Sf 0; exec "$@"); exit', "sh", PYTHON, "-c", code, status=153)


def test_a_limit_that_is_set_after_the_output_ends_nothing():
    to_file("sh", "-c", "printf %9999s; ulimit -f 1; exec sleep 0.2")
    assert Path("out").stat().st_size == 9999


def test_a_process_that_writes_elsewhere_gets_no_signal():
    script = """(ulimit -f 1; while :; do echo >/dev/null; done) &
        for i in $(seq 30); do head -c 150000 /dev/zero; sleep 0.01; done; kill $!; wait $!"""
    to_file("sh", "-c", script, status=143)
    assert Path("out").read_bytes() == bytes(30 * 150_000)


def test_a_job_that_lifts_its_limit_keeps_its_output():
    to_file("sh", "-c", "ulimit -f unlimited; seq 50000", **limited(1000, resource.RLIM_INFINITY))
    assert Path("out").read_bytes() == run("seq", 50000).stdout


def test_a_process_that_does_not_write_gets_no_signal():
    """Its limit is below the size of the file, which its sibling goes on writing."""
    script = "(ulimit -f 1; exec sleep 600) & for i in $(seq 30); do seq 999; sleep 0.01; done"
    assert to_file("sh", "-c", f"{script}; kill $!; wait $!", status=None).status == 143


def test_a_full_disk_sends_no_signal():
    need("/dev/full")
    with open("/dev/full", "wb") as full:
        record("sh", "-c", "seq 500000; touch done", stdout=full, status=125)
    assert Path("done").exists()
