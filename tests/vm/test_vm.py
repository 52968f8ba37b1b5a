"""What a test must not do to its own machine, in a virtual one: OOM kills, swapping, CPU quotas,
hugetlb pages. And gVisor, whose runsc does not start on every processor.

KERNEL names an x86-64 kernel with NVMe built in, such as Debian's cloud one. With KEEP naming a
folder, each guest's results are copied there; the kernel's files in tests/data come from that.
"""
import json
import re
import shutil
from pathlib import Path

from support import (BENCHLINE, BUILD, CALLERS_ENVIRONMENT, MIB, ROOT, Recorded, Skip, cases, near,
                     need, report, run, target, timeout)

DISK_BYTES = 256 * MIB
SWAP_READS_A_SECOND = 500
TWO_NODES = ("-object memory-backend-ram,id=large,size=384M -numa node,memdev=large,cpus=0 "
             "-object memory-backend-ram,id=small,size=128M -numa node,memdev=small,cpus=1").split()


def make_initramfs(job):
    root = Path("root")
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, root / folder)
    for folder in ("proc", "sys", "dev"):
        (root / folder).mkdir()
    programs = {"busybox": shutil.which("busybox"), "worker": target("worker.c"),
                "trimmer": target("trimmer.c"), "static": target("trimmer.c", "-static")}
    for name, path in programs.items():
        shutil.copy(path, root / "bin" / name)
    needed = run("ldd", *(root / "bin").iterdir()).stdout.decode()
    for library in re.findall(r"\s(/\S+) \(", needed):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "bin/sh").symlink_to("busybox")
    shutil.copy(ROOT / "tests/vm/init", root)
    (root / "job").write_text(job)
    run("sh", "-c", "find . | busybox cpio -o -H newc >../initramfs", cwd=root, check=True)


def in_guest(name, cgroup, job, machine=()):
    """Runs a script, and leaves what it wrote in the current folder."""
    need("qemu-system-x86_64", "busybox")
    if "KERNEL" not in CALLERS_ENVIRONMENT:
        raise Skip("KERNEL is not set")
    make_initramfs(job)
    disks = []
    for disk, option in (("out", ""), ("swap", f",throttling.iops-read={SWAP_READS_A_SECOND}")):
        run("truncate", "-s", DISK_BYTES, f"{disk}.disk", check=True)
        disks += ["-drive", f"id={disk},file={disk}.disk,if=none,format=raw{option}",
                  "-device", f"nvme-ns,drive={disk}"]
    console = run("qemu-system-x86_64", "-m", 512, "-smp", 2, "-nic", "none", "-nographic",
                  "-no-reboot", "-kernel", ROOT / CALLERS_ENVIRONMENT["KERNEL"],
                  "-append", f"console=ttyS0 quiet panic=-1 CGROUP={cgroup}",
                  "-initrd", "initramfs", "-device", "nvme,serial=1", *disks, *machine,
                  check=True).stdout
    Path("out").mkdir()
    run("tar", "xf", "out.disk", "-C", "out", check=True)
    assert Path("out/log").exists(), console.decode(errors="replace")
    print(Path("out/log").read_text())
    if "KEEP" in CALLERS_ENVIRONMENT:
        shutil.copytree("out", ROOT / CALLERS_ENVIRONMENT["KEEP"] / f"{name}-{cgroup}")


def ask_once(verdict):
    """The end of a script: asks why once the job has had this verdict long enough for a finding."""
    return f"""
        until grep -qs '"verdict":"{verdict}"' t.jsonl; do sleep 1; done; sleep 6
        benchline --why "$(pidof worker)" --export-json why.json; kill $!; wait"""


def why():
    return json.loads(Path("out/why.json").read_text())


@timeout(300)
@cases("v1", "v2")
def test_oom_kill(cgroup):
    in_guest("oom", cgroup, """limit_memory 64M; limit_cpu 50000
        benchline -o killed.jsonl worker churn 200
        benchline -o child.jsonl sh -c 'worker churn 200; exit 1'
        benchline -o innocent.jsonl sh -c 'sleep 0.5; kill -9 $$'""")
    killed = Recorded("out/killed.jsonl")
    assert killed.exit["signal_name"] == "SIGKILL"
    assert re.search(r"ended the job.*last RSS.*limit is 64.0 MiB", killed.findings["oom_kill"])
    assert re.search(r"perhaps one of the job's.*(peak|sampled) was 6\d\.\d MiB",
                     Recorded("out/child.jsonl").findings["oom_kill"])
    assert "oom_kill" not in Recorded("out/innocent.jsonl").findings


@timeout(600)
@cases("v1", "v2")
def test_oom_kill_of_unknown_cause(cgroup):
    """A full NUMA node, under a limit that is not reached; and a limit that a container hides."""
    own, mount = ("memory/slurm/job", "memory") if cgroup == "v1" else ("slurm/job", "")
    in_guest("unknown", cgroup, f"""limit_memory 300M
        benchline -o node.jsonl worker one-node 200
        limit_memory 64M; mount --bind /sys/fs/cgroup/{own} /sys/fs/cgroup/{mount}
        benchline -o hidden.jsonl worker churn 200""", TWO_NODES)
    for name in ("node", "hidden"):
        text = Recorded(f"out/{name}.jsonl").findings["oom_kill"]
        assert "ended the job" in text and "raise it" not in text
        assert re.search(r"a limit out of sight, a NUMA policy or the machine's 4\d\d", text)


@timeout(600)
@cases("v1", "v2")
def test_memory_outside_rss(cgroup):
    """Hugetlb pages; and tmpfs filled by the job, by a neighbour, and with no cgroup in sight."""
    top = "memory/cgroup.procs" if cgroup == "v1" else "cgroup.procs"
    in_guest("outside", cgroup, f"""echo 32 >/proc/sys/vm/nr_hugepages
        benchline -o hugetlb.jsonl worker hugetlb 64
        mount -t tmpfs none /tmp
        fill() {{ echo "until grep -qs pressure $1.jsonl; do sleep 1; done; $2
            dd if=/dev/zero of=/tmp/$1 bs=1M count=64"; }}
        benchline -o own.jsonl sh -c "$(fill own)"
        benchline -o neighbour.jsonl sh -c "$(fill neighbour 'echo 0 >/sys/fs/cgroup/{top}')"
        mount -t tmpfs none /sys/fs/cgroup
        benchline -o machine.jsonl sh -c "$(fill machine)" """)
    huge = Recorded("out/hugetlb.jsonl")
    assert huge.facts["memory"]["peak_hugetlb_bytes"] == 64 * MIB > huge.facts["peak_rss_bytes"]
    assert "64.0 MiB more was in hugetlb pages" in report(huge.path)
    for name, whose in (("own", "cgroup"), ("machine", "machine")):
        result = Recorded(f"out/{name}.jsonl")
        near(result.facts["memory"][f"peak_{whose}_tmpfs_bytes"], 64 * MIB, 0.1)
        assert f"the whole {whose}" in report(result.path)
    assert "more went into tmpfs" not in report("out/neighbour.jsonl")


@timeout(300)
@cases("v1", "v2")
def test_paging(cgroup):
    in_guest("paging", cgroup, """mkswap /dev/nvme0n2; swapon /dev/nvme0n2; limit_memory 64M
        benchline -o t.jsonl -i 1s worker churn 100 &""" + ask_once("paging"))
    result = Recorded("out/t.jsonl")
    assert "swapped out" in result.findings["paging"] and "blocked" not in result.findings
    assert max(sample.get("swap_bytes", 0) for sample in result.of("sample")) > 30 * MIB
    assert why()["verdict"] == "paging"


@timeout(300)
@cases("v1", "v2")
def test_cpu_quota(cgroup):
    in_guest("quota", cgroup, """limit_cpu 30000
        benchline -o t.jsonl worker busy &""" + ask_once("starved"))
    assert "the limit is the problem" in Recorded("out/t.jsonl").findings["starved"]
    assert why()["verdict"] == "starved" and "CPU quota" in why()["evidence"]


@timeout(300)
def test_both_back_ends_on_this_kernel():
    in_guest("trim", "v2", """benchline -o preload.jsonl trimmer release 100
        benchline -o ptrace.jsonl static release 100""")
    for coverage in ("preload", "ptrace"):
        result = Recorded(f"out/{coverage}.jsonl")
        assert result.of("process")[0]["coverage"] == coverage
        near(result.calls("trim")[0]["bytes"], 100 * MIB, 0.03)


def under_gvisor(*command):
    need("runsc")
    script = '"$@" >/dev/null; cat /tmp/t.jsonl'
    done = run("runsc", "--root", "state", "--ignore-cgroups", "--network=none", "do", "sh", "-c",
               script, "sh", BENCHLINE, "-q", "-o", "/tmp/t.jsonl", *command, check=True)
    Path("t.jsonl").write_bytes(done.stdout)
    result = Recorded("t.jsonl")
    assert result.exit["code"] == 0
    return result


def test_gvisor():
    result = under_gvisor(target("trimmer.c"), "release", 100)
    near(result.calls("trim")[0]["bytes"], 100 * MIB, 0.03)
    near(result.exit["peak_rss_bytes"], 104 * MIB, 0.05)
    result = under_gvisor(target("trimmer.c"), "alternate", 500)
    steps = [record["type"] for record in result.records if record["type"] in ("line", "call")]
    assert steps == ["line", "call"] * 500
    result = under_gvisor("sh", "-c", f"sleep 2 | {target('worker.c')} sleepers 20")
    assert len(result.pids("process", name="worker", coverage="preload")) == 9
    result = under_gvisor(target("trimmer.c", "-static"), "alternate", 5)
    assert len(result.lines) == 5 and result.of("process")[0]["reason"] == "no_debug_registers"
