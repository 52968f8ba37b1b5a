"""One timeline for each rank, and the table of them."""
import json
import re
from pathlib import Path

from support import BENCHLINE, MIB, Recorded, need, report, run, target, timeout
from support.synthetic import Timeline

# Shared memory and the loopback only, so that the job needs neither a network nor ssh.
MPIRUN = ("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl "
          "self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 "
          "--mca plm_rsh_agent false").split()


def rank(number, ms=1000, mib=100, failed_pin=False, **end):
    timeline = Timeline(rank=number, host=f"node{number // 8}", output=f"run.{number}.jsonl")
    timeline.sample(mib).call("pin", 100, result=2 * failed_pin).wait(ms - 100)
    return timeline.end(**end).save(f"run.{number}.jsonl")


def rows(text):
    return [line.split() for line in text.splitlines() if re.match(r" *\d+  ", line)]


@timeout(180)
def test_open_mpi():
    need("mpirun")
    job = target("ring.c", compiler="mpicc", optional=True)
    done = run(*MPIRUN, "-n", 4, BENCHLINE, "-q", "-o", "run.%r.jsonl", job, check=True)
    assert sorted(done.stdout.decode().splitlines()) == [f"rank={i} token=10" for i in range(4)]
    paths = [f"run.{i}.jsonl" for i in range(4)]
    for number, path in enumerate(paths):
        recorded = Recorded(path)
        assert recorded.records[0]["rank"] == number
        assert f"rank={number} token=10" in recorded.lines
        assert len(recorded.calls("trim")) == number + 1
    assert "largest: rank 1," in report(*paths)


def test_the_rank_comes_from_the_innermost_launcher():
    torchrun = {"RANK": "5", "LOCAL_RANK": "1", "TORCHELASTIC_RUN_ID": "none"}
    script = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "8"}
    workers = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "16"}
    srun = {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "8"}
    flux = {"FLUX_TASK_RANK": "6", "FLUX_JOB_SIZE": "8"}
    for environment, expected in [
            ({}, 0),
            ({"SLURM_PROCID": "12", "SLURM_LOCALID": "4"}, 12),
            ({"PMI_RANK": "2"}, 2),
            ({"OMPI_COMM_WORLD_RANK": "3", "SLURM_PROCID": "0"}, 3),
            (torchrun, 5),
            ({**torchrun, "SLURM_PROCID": "1", "PMIX_RANK": "1"}, 5),
            ({**torchrun, **srun}, 5),
            ({"RANK": "0", "SLURM_PROCID": "3"}, 3),
            ({"RANK": "1", **srun, "SLURM_PROCID": "0"}, 0),
            ({"RANK": "0", "WORLD_SIZE": "64", **srun}, 3),
            ({**script, **srun}, 3),
            ({**script, "OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "8"}, 2),
            ({**workers, **srun}, 0),
            ({"RANK": "4", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, 4),
            ({**script, **srun, "PMIX_RANK": "3", **flux}, 6),
            ({**flux, "PMI_RANK": "1"}, 1),
            ({"RANK": "captain", "SLURM_PROCID": "7"}, 7),
            ({"RANK": "../x"}, 0)]:
        run(BENCHLINE, "-q", "-o", "run.%r.jsonl", "true", env=environment, check=True)
        path = Path(f"run.{expected}.jsonl")
        assert Recorded(path).records[0]["rank"] == expected
        path.unlink()


def test_the_table():
    text = report(rank(10, ms=3000), rank(2, mib=900, failed_pin=True, code=1),
                  rank(0, ms=2000, failed_pin=True))
    assert [" ".join(row) for row in rows(text)] == [
        "0 node0 2.00 s 2.00 s 100.0 MiB 100 ms 0 s exited 0",
        "2 node0 1.00 s 1.00 s 900.0 MiB 100 ms 0 s exited 1",
        "10 node1 3.00 s 3.00 s 100.0 MiB 100 ms 0 s exited 0"]
    assert "slowest: rank 10, 3.00 s; the median is 2.00 s" in text
    assert "largest: rank 2, 900.0 MiB; the median is 100.0 MiB" in text
    assert text.count("pin calls failed") == 1 and "rank 0 (and 1 more)" in text
    assert "the median is 2.00 s" in report(rank(0, ms=1000), rank(1, ms=3000))


def test_runs_that_are_not_ranks_are_numbered():
    text = report(rank(0), Timeline("none").wait(5000).sample(1).save())
    first, second = rows(text)
    assert (first[0], first[-1], second[0]) == ("1", "run.0.jsonl", "2")
    assert second[-5:] == "not seen not seen incomplete".split()
    assert "slowest: run 2" in text


def test_256_timelines_with_few_descriptors():
    paths = sorted(rank(i, ms=1000 + i % 200, mib=1 + (i + 100) % 256) for i in range(256))
    text = run("sh", "-c", 'ulimit -n 32; exec "$@"', "sh", BENCHLINE, "--report", *paths,
               "--export-json", "all.json", check=True).stdout.decode()
    assert [int(row[0]) for row in rows(text)] == list(range(256))
    assert "slowest: rank 199," in text and "largest: rank 155," in text
    runs = json.loads(Path("all.json").read_text())["runs"]
    assert sorted(each["peak_rss_bytes"] // MIB for each in runs) == list(range(1, 257))
