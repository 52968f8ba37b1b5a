"""Other compilers, an old glibc and Arm. The builds are incremental."""
import platform
from pathlib import Path

from support import ROOT, Recorded, Skip, need, report, run, target, timeout
from support.building import (CHEAP, ON_SYSROOT, ON_SYSROOT_LINK, SYSROOT, binaries, check_smoke,
                              check_times_a_trim, kept_folder, make, read_elf)
from support.timing import calls, check_counts

ARM_COMPILER = "aarch64-linux-gnu-gcc"
ARM_ROOT = "/usr/aarch64-linux-gnu"


def build(folder, compiler, flags=(), link_flags=()):
    need(compiler)
    make(ROOT, f"BUILD={folder.relative_to(ROOT)}", f"CC={compiler}",
         f"CFLAGS={CHEAP} -Werror {' '.join(flags)}", f"LDFLAGS={' '.join(link_flags)}")
    return binaries(folder)


@timeout(300)
def test_clang():
    with kept_folder("clang") as folder:
        launcher, _ = build(folder, "clang")
        check_times_a_trim(launcher, target("smoke.c"))
        # Unoptimised, the hook of --time might call memcpy, and so lose the vector registers.
        check_counts({"mix_*": 3000}, calls(), "floating_point", benchline=launcher)
        assert not read_elf(folder / "obj/shim/preload/timing/hook.o", "--syms", r"UND (mem\w+)")


@timeout(300)
def test_glibc_2_28():
    if platform.machine() != "x86_64":
        raise Skip("the sysroot is for x86-64")
    need(str(SYSROOT))
    flags, link_flags = ON_SYSROOT, ON_SYSROOT_LINK
    with kept_folder("glibc-2.28") as folder:
        launcher, shim = build(folder, "cc", flags, link_flags)
        for path in (launcher, shim):
            needed = read_elf(path, "--version-info", r"Name: GLIBC_2\.(\d+)\S* +Flags")
            assert max(map(int, needed)) <= 28
        unversioned = read_elf(shim, "--dyn-syms", r"(?m)GLOBAL +DEFAULT +UND (\w+)$")
        assert not unversioned
        check_times_a_trim(launcher, target("smoke.c", *flags, *link_flags))
        check_counts({"step": 4000}, calls("gcc", *flags, *link_flags), "forks", benchline=launcher)


@timeout(300)
def test_aarch64_under_qemu():
    need("qemu-aarch64", f"{ARM_ROOT}/lib/libc.so.6")
    qemu = ["qemu-aarch64", "-L", ARM_ROOT]
    program = target("smoke.c", compiler=ARM_COMPILER)
    with kept_folder("aarch64") as folder:
        launcher, _ = build(folder, ARM_COMPILER)
        # Without binfmt_misc the command needs an emulator of its own. A script with no #! line
        # hides that from the launcher, which would give no shim to a foreign program. The host's
        # loader then refuses the shim, with a line on stderr, and the guest's takes it.
        Path("emulate").write_text(f'exec {" ".join(qemu)} "$@"\n')
        Path("emulate").chmod(0o755)
        done = run(*qemu, launcher, "-q", "-o", "t.jsonl", "--time", "main", "./emulate", program,
                   check=True)
        assert "on x86-64 only" in report("t.jsonl")
        assert done.stdout == b"before\nafter\n"
        check_smoke(Recorded("t.jsonl"))
        arguments = ROOT / "tests/fuzz/seeds/timeline/every_type.jsonl", "--export-json", "-"
        assert run(*qemu, launcher, "--report", *arguments).stdout.decode() == report(*arguments)
