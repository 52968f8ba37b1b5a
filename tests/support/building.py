"""For the tests that build benchline themselves."""
import contextlib
import fcntl
import re

from support import ROOT, need, record, run

KEPT = ROOT / "build/other-builds"  # shared by every build of the launcher
CHEAP = "-O0 -pipe"
SYSROOT = ROOT / "build/tools/sysroot/x86_64-conda-linux-gnu/sysroot"  # see .ci/install-sysroot
# Without -B and -L, Debian's compiler would take the host's start files and libraries.
ON_SYSROOT = [f"--sysroot={SYSROOT}", f"-B{SYSROOT}/usr/lib64"]
ON_SYSROOT_LINK = [f"-L{SYSROOT}/usr/lib64", f"-Wl,-rpath,{SYSROOT}/lib64",
                   f"-Wl,--dynamic-linker,{SYSROOT}/lib64/ld-linux-x86-64.so.2"]


@contextlib.contextmanager
def kept_folder(name):
    """A folder that lasts from one test run to the next, for one test at a time."""
    folder = KEPT / name
    folder.mkdir(parents=True, exist_ok=True)
    with open(KEPT / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def make(folder, *arguments):
    run("make", "-s", "-j2", "-C", folder, *arguments, check=True)


def binaries(prefix):
    return prefix / "bin/benchline", prefix / "lib/benchline/libbenchline.so"


def read_elf(path, option, pattern):
    need("readelf")
    return set(re.findall(pattern, run("readelf", "-W", option, path, check=True).stdout.decode()))


def check_smoke(recorded):
    """What a run of tests/targets/smoke.c must record."""
    story = [each.get("op") or each["text"] for each in recorded.records
             if each["type"] == "call" or each.get("stream") == "stdout"]
    assert story == ["before", "trim", "trim", "after"], story
    assert all(call["dur_ns"] > 0 for call in recorded.calls("trim"))


def check_times_a_trim(benchline, program):
    recorded = record(program, benchline=benchline)
    assert (recorded.out, recorded.err) == (b"before\nafter\n", b"")
    check_smoke(recorded)
