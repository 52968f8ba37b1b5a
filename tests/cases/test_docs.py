"""The commands in the README and the docs run, and their links lead somewhere."""
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from support import BENCHLINE, BUILD, ROOT, cases, need, run, slow, timeout

PAGES = {str(path.relative_to(ROOT)): path
         for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
NEEDS_A_GPU = {f"build/examples/{path.stem}" for path in ROOT.glob("examples/*.cu")}


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def sessions(page):
    """For each console block, its commands that need no GPU, each with the output shown."""
    for language, text in BLOCK.findall(page.read_text()):
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.sub(r"\\\n>", "", text), re.M)
        steps = [step for step in steps if not NEEDS_A_GPU & set(re.findall(r"[\w/]+", step[0]))]
        if language == "console" and steps:
            yield steps


def test_every_link_and_anchor_resolves():
    links = [(page, link) for page in PAGES.values()
             for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        destination = page.parent / name if name else page
        if not destination.exists() or anchor and anchor not in anchors(destination):
            broken.append(f"{page.name}: {link}")
    assert len(links) > 100 and broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[\w.]+\]\((.*?)\)", PAGES["README.md"].read_text(), re.M)
    assert sorted([*listed, "README.md"]) == sorted(PAGES)


def test_the_commands_that_are_only_patterns_use_real_options():
    known = set(re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", run(BENCHLINE, "--help").stdout.decode()))
    used = set()
    for page in PAGES.values():
        for command in re.findall(r"(?:^|[` ])benchline (-[^`\n]*)", page.read_text(), re.M):
            own = re.split(r" (?:\./|build/|\| |zstd )", command)[0]
            used |= set(re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", own))
    assert len(used) > 15 and used - known == set()


def run_session(steps):
    """Runs the commands in one shell, and gives the status and the output of each."""
    script = "".join(f"{{ {command}\n}} >{n}.out 2>&1; echo $?\n"
                     for n, (command, _) in enumerate(steps))
    with open("statuses", "w") as statuses:
        shell = subprocess.Popen(["bash", "-c", script], stdin=subprocess.DEVNULL, stdout=statuses,
                                 start_new_session=True)
    os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
    os.killpg(shell.pid, signal.SIGKILL)  # the jobs that it has left in the background
    shell.wait()
    return [(int(status), Path(f"{n}.out").read_text())
            for n, status in enumerate(Path("statuses").read_text().split())]


@slow
@timeout(600)
@cases(*[name for name, page in PAGES.items() if any(sessions(page))])
def test_the_examples_run(name):
    need("bash", "addr2line", "c++")
    Path("build").symlink_to(BUILD)
    os.environ["PATH"] = f"{BUILD}/bin:{os.environ['PATH']}"
    for steps in sessions(PAGES[name]):
        need(*[word for command, _ in steps for word in shlex.split(command)
               if word in ("zstd", "/usr/bin/python3")])
        results = run_session(steps)
        assert len(results) == len(steps)
        for (command, shown), (status, output) in zip(steps, results):
            # Whether a gate fails depends on the machine's noise.
            allowed = [124] if "--timeout" in command else [0, 1][:1 + ("--fail-over" in command)]
            assert status in allowed, (command, output)
            assert ("benchline: " in output) == command.startswith("benchline "), (command, output)
            # A profile's busiest line is a matter of chance; other lines are not.
            if "--profile" not in command:
                places = re.findall(r"\w+ \w+\.c:\d+", shown)
                assert all(place in output for place in places), (command, output)
