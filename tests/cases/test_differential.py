"""The same commands, bare and wrapped: the same status, stdout and stderr."""
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

from support import BENCHLINE, BUILT, PYTHON, TARGETS, cases, findings, need, run, target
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


def on_files(argv):
    with open("../out", "wb") as out, open("../err", "wb") as err:
        status = run(*argv, stdout=out, stderr=err).returncode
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


def go_program():
    need("go")
    run("go", "build", "-o", "bulk", TARGETS / "producers/bulk.go", check=True,
        env={"GOCACHE": str(BUILT / "go")})
    return ["./bulk"]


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
    "ffmpeg, WAV": f"{TONE} -f wav /dev/stdout",
    "ffmpeg, Matroska": f"{TONE} -c:a pcm_s16le -f matroska /dev/stdout",
}


@cases(*BULK, *SEEKING)
def test_large_output_and_an_immediate_exit(name):
    argv = BULK[name]() if name in BULK else SEEKING[name].split()
    need(argv[0])
    Path("noise").write_bytes(random.Random(1).randbytes(2_000_000))
    for outcome in (on_files, on_pipes, on_a_pty):
        if outcome is not on_files and name == "dd" or outcome is on_pipes and name == "Node":
            continue  # how much these lose there is up to chance, with benchline or without
        bare = outcome(argv)
        same = outcome([BENCHLINE, "-q", "-o", "../t.jsonl", *argv]) == bare
        warned = "--no-capture" in findings("../t.jsonl").get("output_differs", "")
        print(outcome.__name__, same, warned, bare[0], len(bare[1]))
        assert same or warned and name in SEEKING and outcome is on_files, outcome
        assert name in SEEKING or not warned
    assert on_files([BENCHLINE, "-q", "-o", "../t.jsonl", "--no-capture", *argv]) == on_files(argv)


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
