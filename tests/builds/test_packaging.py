"""make install, uninstall and dist, from a tarball and from a clone."""
import hashlib
import shutil
from pathlib import Path

from support import BENCHLINE, ROOT, need, run, target, timeout
from support.building import CHEAP, binaries, check_times_a_trim, kept_folder, make, read_elf

INSTALLED = ["bin/benchline", "include/benchline.h", "lib/benchline/libbenchline.so",
             "lib/benchline/libbenchline.so.profile", "lib/benchline/libbenchline.so.heap",
             "lib/benchline/libbenchline.so.profile.heap",
             "share/bash-completion/completions/benchline", "share/man/man1/benchline.1"]

# Logs its arguments, and compiles an object only if it has none from the same sources.
COMPILER = """#!/bin/sh
echo "$*" >> "{log}"
case " $* " in *" -c "*) ;; *) exec cc "$@" ;; esac
for word; do [ "$previous" = -o ] && object=$word; previous=$word; done
kept="{cache}/$(echo "$*" | sha1sum | cut -c -20)"
[ -e "$kept" ] && exec cp "$kept" "$object"
cc "$@" && cp "$object" "$kept.new" && mv "$kept.new" "$kept"
"""


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def unpack_tarball():
    version = run(BENCHLINE, "--version", check=True).stdout.decode().split()[1]
    make(ROOT, "dist", f"BUILD={Path.cwd()}")
    run("tar", "-xzf", f"benchline-{version}.tar.gz", check=True)
    return Path(f"benchline-{version}").resolve()


def cache_for(sources, caches):
    digest = hashlib.sha1(run("cc", "--version").stdout)
    for folder in ("common", "launcher", "preload"):
        for name in files_in(sources / folder):
            digest.update(name.encode() + (sources / folder / name).read_bytes())
    cache = caches / digest.hexdigest()[:16]
    for old in sorted(set(caches.iterdir()) - {cache}, key=lambda path: path.stat().st_mtime)[:-1]:
        shutil.rmtree(old)
    cache.mkdir(exist_ok=True)
    return cache


def install(sources, *variables):
    """Returns the arguments of each call of the compiler."""
    compiler, log = Path("compiler").resolve(), Path("compiler.log").resolve()
    with kept_folder("packaging") as caches:
        compiler.write_text(COMPILER.format(log=log, cache=cache_for(sources, caches)))
        compiler.chmod(0o755)
        make(sources, "install", f"CC={compiler}", f"CFLAGS={CHEAP}", "CPPFLAGS=-DPACKAGED",
             "LDFLAGS=-Wl,-z,relro", *variables)
    return [line for line in log.read_text().splitlines() if not line.endswith(",--version")]


@timeout(300)
def test_from_the_tarball_staged_and_moved():
    sources = unpack_tarball()
    shipped = files_in(sources)
    assert not [name for name in shipped if name.startswith("build/") or "__pycache__" in name]
    stage = Path("a stage").resolve()
    places = f"DESTDIR={stage}", "PREFIX=/opt/tools"
    commands = install(sources, *places)
    assert all(CHEAP in command and "-O2" not in command for command in commands)
    assert all("-DPACKAGED" in command for command in commands if " -c " in command)
    assert {"-z,relro" in command for command in commands if " -c " not in command} == {True}

    prefix = stage / "opt/tools"
    assert all((prefix / name).stat().st_size for name in INSTALLED)
    assert {path.stat().st_mode & 0o077 for path in stage.rglob("*")} == {0o044, 0o055}
    for path in binaries(prefix):
        assert read_elf(path, "-d", r"NEEDED.*\[(lib.*)\]") - {"libdl.so.2"} == {"libc.so.6"}

    moved = Path("moved: tree").resolve()
    shutil.copytree(prefix, moved)
    (prefix / "bin/other").touch()
    make(sources, "uninstall", *places)
    assert files_in(stage) == ["opt/tools/bin/other"]
    make(sources, "clean")
    assert files_in(sources) == shipped

    shutil.rmtree(sources)
    Path("link").symlink_to(moved / "bin/benchline")
    check_times_a_trim(moved / "bin/benchline", target("smoke.c"))
    check_times_a_trim("./link", target("smoke.c"))


def scratch_repository():
    sources = unpack_tarball()
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@localhost commit -qm All"):
        run("git", *command.split(), cwd=sources, check=True)
    return sources


@timeout(300)
def test_from_a_clone():
    need("git")
    Path.home().joinpath(".gitconfig").write_text("[safe]\ndirectory = *\n")  # another user's tree
    committed = run("git", "cat-file", "-e", "HEAD:Makefile", cwd=ROOT).returncode == 0
    repository = ROOT if committed and (ROOT / ".git").exists() else scratch_repository()
    run("git", "clone", "-q", "--depth=1", repository.as_uri(), "clone", check=True)
    prefix = Path("prefix").resolve()
    install(Path("clone"), f"PREFIX={prefix}")
    assert run("git", "status", "--porcelain", cwd="clone", check=True).stdout == b""
    shutil.rmtree("clone")
    check_times_a_trim(prefix / "bin/benchline", target("smoke.c"))
