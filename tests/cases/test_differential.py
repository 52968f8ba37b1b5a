"""The same commands, bare and wrapped: the same status, stdout and stderr."""
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, BUILT, PYTHON, TARGETS, Recorded, Skip, cases, findings, need, run,
                     slow, target, timeout)
from support.terminal import Terminal

SCRIPTS = r"""
exit 0
exit 255
echo out; echo err >&2; exit 3
printf 'no newline'
printf '\0\377\r\n\033[1m\n\n'
kill -SEGV $$
kill -KILL $$
kill -PIPE $$
kill -37 $$
seq 30000
seq 30000 | sort -r | head -n 3
yes | head -n 2
gzip -nc <input
cat input input >&2
head -c 70000 /dev/zero
wc -c <input; wc -l <input
awk '{ n += $1 } END { print n }' input
sed -n '5,7p' input
grep --color=auto 77 input
ls --color=auto /usr
for fd in 1 2; do test -t $fd && echo tty || echo none; done
tput cols
exec >&-; echo lost
exec 2>&-; echo kept; nosuch
exec 1>&2; echo moved
echo by name >>/dev/stderr
(echo sub; exit 4); echo $?
sleep 0.01 & wait $!; echo $?
trap 'echo trapped' USR1; kill -USR1 $$; echo on
umask; pwd; ulimit -a; nice
exec grep -E '^(Sig(Blk|Ign)|Uid|Gid|Cap|NoNewPrivs|Cpus_allowed|TracerPid)' /proc/self/status
ls /proc/$$/fd >../fds; grep -vx 983 ../fds
echo "$0" "$#"; cat /proc/$$/cmdline
env -i env
env | grep -vE '^(LD_PRELOAD|BENCHLINE_|ASAN_OPTIONS|NVTX_)' | sort
exec nice nohup env timeout 60 setsid -w stdbuf -o0 echo stacked </dev/null 2>&1 | cat
xargs -n 400 -P 1 echo <input | cksum
find . -name input -exec cksum {} +
tar -cf - input | tar -tf -
bash -c 'exec 1000>../high; echo hi >&1000'; cat ../high
bash -o pipefail -c 'for i in 1 2 3 4 5; do ls /etc | grep -q . || exit; done'
bash -o pipefail -c 'find . -type f | head -1 >/dev/null'
exec ./no_hash_bang one
exec ./static_script
""".strip().splitlines()


def commands():
    python = "import os, sys; print(sys.path, sys.flags, os.environ.get('PYTHONPATH')); 1 / 0"
    return [["sh", "-c", script] for script in SCRIPTS] + [
        [PYTHON, "-c", python],
        ["bash", "-c", "cat <(echo substituted); echo $-; trap"],
        ["./no_hash_bang", "", "two words"],
        ["./static_script"],
        ["in_path"],
        [target("trimmer.c"), "alternate", "50"],
        [target("trimmer.c", "-static", optional=True), "alternate", "50"],
    ]


def prepare():
    Path("input").write_text("".join(f"{i}\n" for i in range(2000)))
    static = target("producers/plain.c", "-static", optional=True)
    for name, text in {
        "no_hash_bang": 'echo "$0" "$@"\n',
        "static_script": f"#!{static} 3\n",
        "second/in_path": "#!/bin/sh\necho second\n",
        "first/in_path": "",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755 if text else 0o644)
    os.environ["PATH"] = f"first:second:{os.environ['PATH']}"


def on_pipes(argv):
    done = run(*argv)
    return done.returncode, done.stdout, done.stderr


def on_files(argv, **options):
    with open("../out", "wb") as out, open("../err", "wb") as err:
        status = run(*argv, stdout=out, stderr=err, **options).returncode
    return status, Path("../out").read_bytes(), Path("../err").read_bytes()


def on_a_pty(argv):
    terminal = Terminal(*argv)
    return terminal.finish(), terminal.seen


@cases("on_pipes", "on_files", "on_a_pty")
def test_commands_behave_the_same(where):
    prepare()
    outcome = globals()[where]
    assert len(commands()) >= 40
    for argv in commands():
        assert outcome([BENCHLINE, "-q", "-o", "../t.jsonl", *argv]) == outcome(
            ["env", *argv]
        ), argv


@cases("glibc", "jemalloc")
def test_commands_behave_the_same_with_their_allocations_sampled(allocator):
    prepare()
    if allocator == "jemalloc":
        os.environ["LD_PRELOAD"] = system_library("libjemalloc.so.2")
    busy = [target("holders.c", "-g", "-O0"), "threads", "churn", "fork", "threads", "realloc"]
    for argv in [*commands(), busy]:
        # With a process's second thread, glibc starts to handle a signal of its own.
        argv = [word.replace("Sig(Blk|Ign)", "SigBlk") for word in argv]
        assert on_pipes([BENCHLINE, "-q", "--heap", "-o", "../t.jsonl", *argv]) == on_pipes(
            ["env", *argv]
        ), argv


def system_library(name):
    found = list(Path("/usr/lib").glob(f"*/{name}"))
    if not found:
        raise Skip(f"{name} is not installed")
    return str(found[0])


def go_program():
    need("go")
    run("go", "build", "-o", "bulk", TARGETS / "producers/bulk.go", check=True,
        env={"GOCACHE": str(BUILT / "go")})
    return ["./bulk"]


RANKS = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}  # so that a file is relayed
NODE = "console.log('a line\\n'.repeat(400000)); process.exit(3)"
TONE = "ffmpeg -nostdin -v error -y -f lavfi -i sine=d=20 -fflags +bitexact"
BULK = {
    "Node": lambda: ["node", "-e", NODE],
    "Node's sibling": lambda: ["node", "-e", "process.stdout.isTTY; require('child_process')"
                               ".spawnSync('seq', ['300000'], {stdio: 'inherit'})"],
    "Java": lambda: ["java", "-Xshare:auto", TARGETS / "producers/Bulk.java"],
    "Go": go_program,
    "dd": lambda: "dd if=noise conv=fsync oflag=nonblock status=none".split(),
}
SEEKING = {
    "sox": "sox -R -V1 -n -t wav - synth 20 sine 440 silence 1 0 0",
    "zip": "zip -qX - noise",
    "flac": "flac -sfc --force-raw-format --endian=little --sign=signed --channels=1 --bps=16 "
            "--sample-rate=8000 noise",
    "ffmpeg, WAV": f"{TONE} -f wav /dev/fd/1",
    "ffmpeg, Matroska": f"{TONE} -c:a pcm_s16le -f matroska /dev/fd/1",
}


@slow
@cases(*BULK, *SEEKING)
def test_large_output_and_an_immediate_exit(name):
    argv = BULK[name]() if name in BULK else SEEKING[name].split()
    need(argv[0])
    Path("noise").write_bytes(random.Random(1).randbytes(2_000_000))
    for outcome in (on_files, on_pipes, on_a_pty):
        if outcome is not on_files and name == "dd" or outcome is on_pipes and name == "Node":
            continue  # how much these lose there is up to chance, with benchline or without
        assert outcome([BENCHLINE, "-q", "-o", "../t.jsonl", *argv]) == outcome(argv), outcome
        assert not findings("../t.jsonl").keys() - {"not_covered", "starved", "buffering_cost"}
    if name == "Node":
        assert on_files([BENCHLINE, "-q", "-o", "../t.jsonl", *argv], env=RANKS) == on_files(argv)


def real_scripts():
    """Shell scripts of the system's own, each with its arguments."""
    Path("a").write_text("".join(f"{i}\n" for i in range(3000)))
    Path("b").write_text("".join(f"{i}\n" for i in range(5, 3005)))
    run("gzip", "-k", "a", "b", check=True)
    scripts = ["zgrep -c 7 a.gz b.gz", "zgrep -m1 1 a.gz", "zdiff a.gz b.gz", "zcat a.gz",
               "gunzip -l a.gz", "which -a sh cc nosuch", "ldd --version", "zforce a b"]
    return [script.split() for script in scripts if shutil.which(script.split()[0])]


@cases("on_pipes", "on_files")
def test_real_scripts_behave_the_same(where):
    outcome = globals()[where]
    scripts = real_scripts()
    assert len(scripts) >= 4
    for argv in scripts:
        strict = ["env", "SHELLOPTS=pipefail", "bash", shutil.which(argv[0]), *argv[1:]]
        for each in argv, strict:
            assert outcome([BENCHLINE, "-q", "-o", "../t.jsonl", *each]) == outcome(each), each


CONFIGURE_AC = """AC_INIT([sample], [1.0])
AC_PROG_CC
AC_PROG_AWK
AC_PROG_SED
AC_PROG_GREP
AC_CHECK_HEADERS([unistd.h nosuch.h])
AC_CHECK_FUNCS([fork nosuch])
AC_CHECK_SIZEOF([long])
AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""


@timeout(240)
def test_a_real_configure_gives_the_same_results():
    need("autoreconf")
    Path("configure.ac").write_text(CONFIGURE_AC)
    Path("Makefile.in").write_text("CC = @CC@ @CFLAGS@\nAWK = @AWK@\n")
    run("autoreconf", check=True)

    def configured(*prefix):
        made = [Path(name) for name in ("config.h", "Makefile", "config.status")]
        for path in made:
            path.unlink(missing_ok=True)
        return on_files([*prefix, "./configure"]), [path.read_bytes() for path in made]

    bare = configured()
    assert bare[0][0] == 0 and configured(BENCHLINE, "-q", "-o", "../t.jsonl") == bare
    assert Recorded("../t.jsonl").lines == bare[0][1].decode().splitlines()


def unusual_state():
    for number in (
        signal.SIGCHLD,
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGPIPE,
        signal.SIGABRT,
        signal.SIGRTMAX,
    ):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM, signal.SIGUSR1, signal.SIGSEGV])
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
    os.umask(0o777)
    os.nice(3)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_unusual_inherited_state():
    extra = os.open("extra", os.O_CREAT | os.O_RDWR)
    pattern = "^(Sig(Blk|Ign)|Umask|Cpus_allowed|Max)"
    for argv in (
        ["grep", "-hE", pattern, "/proc/self/status", "/proc/self/limits"],
        ["nice"],
        ["ls", "/proc/self/fd"],
        ["sh", "-c", "exit 9"],
    ):
        bare, wrapped = (
            run(*prefix, *argv, preexec_fn=unusual_state, pass_fds=[extra])
            for prefix in ([], [BENCHLINE, "-q"])
        )
        assert (wrapped.returncode, wrapped.stdout, wrapped.stderr) == (
            bare.returncode,
            bare.stdout,
            b"",
        )


@cases("0", "1", "2", "0 1 2")
def test_closed_descriptors_stay_closed(closed):
    script = "for fd in 0 1 2; do test -e /proc/$$/fd/$fd; code=$code$?; done; echo $code >seen"
    run(
        BENCHLINE,
        "-o",
        "t.jsonl",
        "sh",
        "-c",
        script,
        stdin=subprocess.PIPE,
        check=True,
        preexec_fn=lambda: [os.close(int(fd)) for fd in closed.split()],
    )
    assert Path("seen").read_text().strip() == "".join("01"[fd in closed] for fd in "012")
    assert run(BENCHLINE, "--report", "t.jsonl").returncode == 0
