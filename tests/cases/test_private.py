"""A timeline is private and out of the job's way, and what is made for sharing shows no secret."""
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

from support import (BENCHLINE, GIB, MIB, MS, Recorded, cases, facts, findings, one_complaint,
                     report, run, timeout, wait_for)
from support.crashing import CRASH, faulty
from support.synthetic import Timeline
from support.users import install, unprivileged, with_mounts

PLACES = ("one file system", "two file systems")
EXPORTS = ("json", "markdown", "html", "svg", "trace", "csv")


def temporary():
    """The default timelines and series that have not moved."""
    return list(Path(os.environ["TMPDIR"]).glob("benchline-*-*-*"))


def here():
    return list(Path().glob("benchline-*"))


def across(places):
    return with_mounts('mount -t tmpfs none "$TMPDIR"') if places == PLACES[1] else []


def mode(path):
    return Path(path).stat().st_mode & 0o777


def waiting_job(*options, first="", prefix=(), **more):
    """Starts a job with a default timeline. It ends with its stdin."""
    argv = [*prefix, BENCHLINE, *options, "sh", "-c", f"{first}\necho one; read x; echo two"]
    job = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           stderr=subprocess.PIPE, **more)
    assert job.stdout.readline() == b"one\n"
    return job


def test_timelines_and_logs_are_private_and_exports_are_not():
    os.umask(0)
    run(BENCHLINE, "-o", "t.jsonl", "--export-markdown", "e.md", "true", check=True)
    run(BENCHLINE, "-o", "again.jsonl", "rm", "again.jsonl", check=True)
    run(BENCHLINE, "--runs", 1, "-o", "runs", "true", check=True)
    run(BENCHLINE, "true", check=True)
    private = ["t.jsonl", "again.jsonl", "runs/run-1.jsonl", "runs/run-1.log", *here()]
    assert [mode(path) for path in private] == [0o600] * 5 and mode("e.md") == 0o666


@cases(*PLACES)
def test_the_command_does_not_meet_its_timeline(places):
    script = 'ls -A; echo end; find "$TMPDIR" -name "*.jsonl" | wc -l'
    done = run(*across(places), "sh", "-c", '"$@"; ls -A "$TMPDIR"', "sh",
               BENCHLINE, "sh", "-c", script, check=True)
    (path,) = here()
    assert done.stdout == b"end\n1\n" and done.stderr.endswith(f"timeline: {path}\n".encode())
    assert Recorded(path).lines == ["end", "1"] and mode(path) == 0o600
    assert report().encode() == done.stderr


def test_a_temporary_folder_within_the_current_one_is_passed_over():
    os.mkdir("tmp")
    done = run(BENCHLINE, "find", "-name", "*.jsonl", env={"TMPDIR": os.path.abspath("tmp")})
    assert done.stdout == b"" and len(here()) == 1


@cases(*PLACES)
def test_a_series_does_not_meet_its_folder(places):
    done = run(*across(places), BENCHLINE, "--runs", 2, "--prepare", "rm -rf ./*", "--baseline",
               "ls -A", "ls", "-A", check=True)
    (folder,) = here()
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len(files) == 8 and {mode(path) for path in files} == {0o600} and not temporary()
    assert (folder / "after/run-2.log").read_bytes() == b"" and report().encode() == done.stdout
    assert report(folder / "after/run-2.jsonl").endswith(f"timeline: {folder}/after/run-2.jsonl\n")


def test_a_failed_series_names_its_log_where_it_is():
    done = run(BENCHLINE, "--runs", 2, "sh", "-c", "echo oops; exit 3")
    assert f"The end of {here()[0]}/run-1.log:\n  | oops".encode() in done.stderr


@timeout(120)
def test_a_long_job_has_its_timeline_in_place_while_it_runs():
    job = waiting_job(env={**os.environ, "TMPDIR": "/dev/shm"})
    series = subprocess.Popen([BENCHLINE, "-q", "--runs", "10000", "sleep", "0.5"])
    wait_for(lambda: len(here()) == 2, 90)
    series.terminate()
    series.wait()
    path, folder = sorted(here())
    wait_for(lambda: not (Path("/dev/shm") / path).exists())
    assert "is still running" in report(path)
    assert job.communicate()[0] == b"two\n" and Recorded(path).lines == ["one", "two"]
    assert facts(folder / "run-1.jsonl")["complete"] and not temporary()


def test_watching_a_process_starts_outside_too():
    watched = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    job = subprocess.Popen([BENCHLINE, "-q", "-p", str(watched.pid)])
    wait_for(lambda: temporary() and b'"sample"' in temporary()[0].read_bytes())
    assert not here()
    job.terminate()
    assert job.wait() == 0 and facts(*here())["complete"] and not temporary()
    watched.communicate()


def test_a_job_may_empty_the_temporary_folder():
    done = run(BENCHLINE, "sh", "-c", 'echo one; rm "$TMPDIR"/*.jsonl; echo two', check=True)
    assert Recorded(*here()).lines == ["one", "two"] and b"deleted" not in done.stderr


@cases("--prepare", "the command")
def test_a_series_may_empty_the_temporary_folder(who):
    clean = 'rm -rf "$TMPDIR"/benchline-*-*'
    words = ["--prepare", clean, "true"] if who == "--prepare" else ["sh", "-c", clean]
    run(BENCHLINE, "--runs", 3, *words, check=True)
    assert len(list(here()[0].glob("run-*.jsonl"))) == 3 and not temporary()


@cases("from the start", "later")
def test_a_full_temporary_folder_costs_no_record(when):
    fill = 'cat /dev/zero >"$TMPDIR/full" 2>/dev/null || true'
    mount = 'mount -t tmpfs -o size=80m none "$TMPDIR"'
    early, late = (fill, "true") if when != "later" else ("true", fill)
    run(*with_mounts(f"{mount}; {early}"), BENCHLINE, "sh", "-c", f"{late}; seq 5000", check=True)
    assert len(Recorded(*here()).lines) == 5000


@cases(*PLACES)
def test_a_name_that_is_taken_meanwhile_is_left_alone(places):
    script = 'name=$(basename "$TMPDIR"/*.jsonl); echo mine >$name; echo $name'
    done = run(*across(places), BENCHLINE, "sh", "-c", script, check=True)
    taken = done.stdout.decode().strip()
    other = taken.replace(".jsonl", "-1.jsonl")
    assert Path(taken).read_text() == "mine\n" and Recorded(other).lines == [taken]
    assert other.encode() in done.stderr and taken.encode() not in done.stderr
    assert report().encode() == done.stderr


@cases("read-only", "made read-only", "deleted")
def test_a_timeline_stays_where_it_is_without_a_folder_to_go_to(case):
    launcher = install()
    os.mkdir("in")
    script = {"read-only": 'chmod a-w .; "$@" true', "made read-only": '"$@" chmod a-w .',
              "deleted": '"$@" rmdir ../own'}[case]
    os.chmod("in", 0o777)
    done = run("sh", "-c", f"mkdir in/own; cd in/own; {script}", "sh", launcher, check=True,
               **unprivileged())
    (path,) = temporary()
    assert str(path).encode() in done.stderr and facts(path)["complete"]
    assert (b"could not be moved" in done.stderr) == (case != "read-only")
    if case != "deleted":
        assert run(launcher, "--report", cwd="in/own", **unprivileged()).stdout == done.stderr


def test_the_first_copy_stays_if_the_second_is_not_whole():
    os.mkdir("small")
    small = with_mounts("mount -t tmpfs -o size=8k none small; cd small")
    done = run(*small, "sh", "-c", '"$@" >/dev/null; ls -A', "sh", BENCHLINE, "-q", "seq", 5000)
    assert done.stdout == b"" and b"No space left" in done.stderr
    assert len(Recorded(*temporary()).lines) == 5000


def test_report_without_a_file_reads_the_latest():
    one_complaint(run(BENCHLINE, "--report"), 2, "no default timeline")
    for word in ("first", "second"):
        run(BENCHLINE, "echo", word, check=True)
    run(BENCHLINE, "-o", "named.jsonl", "echo", "named", check=True)
    for path in here():  # as a copy of the folder would
        os.utime(path, (0, 2000 if "first" in path.read_text() else 1000))
    assert "echo second" in report()
    os.mkdir("other")
    job = waiting_job(cwd="other", start_new_session=True)
    assert "echo second" in report()
    os.chdir("other")
    assert "is still running" in report()
    os.killpg(job.pid, signal.SIGKILL)
    wait_for(lambda: "incomplete" in report())


# The arguments, with [] around each secret.
COMMANDS = [
    "--password=[hunter2] --token [abc] --api-key [k] -Ddb.passwd=[x] --accessToken=[t] -v",
    "KEY=[1] PGPASSWORD=[x] AWS_SECRET_ACCESS_KEY=[a/b] 'DB_PASS=[two words]' OTHER=1",
    "'--password=[a b&c]' --secret '[a b]' --key [0123456789abcdef] --auth=[me:hunter2]",
    "postgres://me:[p@ss]@host:5432/db --url=https://[ghp_0123456789abcdefghij]@host/a@b",
    "'https://host/?n=1&access_token=[abc]&m=2' -u me:[pw] -H 'Authorization: [Bearer abc]'",
    """-c 'TOKEN=[a] ./job --password ["b c"] -n 3; curl -H "X-Api-Key: [d]" -u redis://:[e]@h'""",
    """'{"n": 1, "password": ["x y"] }' 'Server=h;Password=[x];Port=1'""",
    "--max-tokens 512 --key=2,2n --key-size 2048 -pass 1 --password-file f --no-password db",
    "--token --verbose --password= monkey=business token::parse ssh://git@host:22/a -u a.py",
    "--bypass everything -u http://host:80/ token file --secret",
]


def test_evident_secrets_are_masked_and_nothing_else():
    for line in COMMANDS:
        words = ["./job", *shlex.split(line)]
        given = [word.replace("[", "").replace("]", "") for word in words]
        masked = ["***".join(word.replace("]", "[").split("[")[::2]) for word in words]
        assert facts(Timeline(argv=given).end().save())["argv"] == masked


@cases("a run", "a comparison", "repeats")
def test_no_view_shows_a_secret(what):
    options = {"a run": [], "repeats": ["--runs", 2],
               "a comparison": ["--runs", 1, "--baseline", "env TOKEN=hunter1 true"]}[what]
    options += [word for name in EXPORTS for word in (f"--export-{name}", f"e.{name}")]
    child = "sh -c 'sleep 0.2; true' --password=hunter3; true"
    done = run(BENCHLINE, "-o", "t", *options, "env", "KEY=hunter2", "sh", "-c", child, check=True)
    shown = [done.stdout + done.stderr, report("t", "--timeline").encode()]
    assert all(b"KEY=***" in text for text in shown)
    shown += [Path(f"e.{name}").read_bytes() for name in EXPORTS]
    assert not any(b"hunter" in text for text in shown)
    assert what != "a run" or json.loads(Path("t").open().readline())["argv"][1] == "KEY=hunter2"


def test_a_command_with_a_secret_is_not_suggested():
    for argument, suggested in (("-n", "./job -n"), ("--token=abc", "COMMAND")):
        timeline = Timeline(argv=["./job", argument], machine={"page_bytes": 4096})
        timeline.call("trim", 10, rss_before_bytes=GIB, rss_after_bytes=MIB, data_bytes=2 * GIB)
        timeline.wait(1000).sample(1024, data_bytes=2 * GIB)
        path = timeline.end(fault_mib_ns=MS, faults=10**6).save()
        assert f"--what-if no-trim {suggested}" in "".join(findings(path).values())


def test_commands_that_differ_in_a_secret_are_not_called_the_same():
    for side in "ab":
        Timeline(argv=["./job", "--eos-token", side]).wait(100).end().save(side)
    assert b"median" in run(BENCHLINE, "--report", "a", "a").stdout
    assert b"median" not in run(BENCHLINE, "--report", "a", "b").stdout


@cases(*PLACES)
def test_a_terminating_signal_brings_the_timeline_at_once(places):
    job = waiting_job(first="trap '' TERM", prefix=across(places))
    assert not here()
    job.terminate()
    wait_for(here, 20)
    assert job.communicate()[0] == b"two\n" and Recorded(*here()).lines == ["one", "two"]


@cases(*(f"{end}, {places}" for end in ("SIGKILL", "a crash") for places in PLACES))
def test_the_keeper_brings_the_timeline_if_the_launcher_cannot(case):
    end, places = case.split(", ")
    job = waiting_job(first=CRASH * (end == "a crash"), prefix=across(places), env=faulty())
    if end == "SIGKILL":
        job.kill()
    job.communicate()
    wait_for(lambda: here() and not os.listdir(os.environ["TMPDIR"]))
    assert "incomplete" in report(*here()) and mode(*here()) == 0o600
