"""The man page, the completion and docs/usage.md say what --help says."""
import re
from pathlib import Path

from support import BENCHLINE, ROOT, need, run

COMPLETION = ROOT / "launcher/completion.bash"
MANUAL = ROOT / "docs/benchline.1"


def options():
    """(letter, name, argument) for each option, such as ("-o", "--output", "FILE")."""
    text = run(BENCHLINE, "--help", check=True).stdout.decode()
    found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: ([][A-Z=,]+|\S+\|\S+))?\s", text,
                       re.M)
    assert len(found) == len(re.findall(r"^ +-", text, re.M)) > 20
    return found


def complete(*words, before=""):
    script = f"""{before}
        source "$0"; COMP_WORDS=({BENCHLINE} "$@"); COMP_CWORD=$#
        COMP_LINE=${{COMP_WORDS[*]}}; COMP_POINT=${{#COMP_LINE}}
        _benchline; printf '%s\\n' "${{COMPREPLY[@]}}" """
    done = run("bash", "-c", script, COMPLETION, *words, check=True)
    return sorted(set(done.stdout.decode().splitlines()) - {""})


def test_the_help_is_grouped_by_task_and_fits_a_terminal():
    text = run(BENCHLINE, "--help", check=True).stdout.decode()
    groups = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.M))
    sizes = [len(re.findall(r"^ +-", group, re.M)) for group in groups.values()]
    assert sum(sizes) == len(options()) and max(sizes) <= 8
    assert "--why" in groups["Find missing output"] and "--runs" in groups["Repeat and compare"]
    assert max(map(len, text.splitlines())) <= 80


def test_the_man_page_has_each_option_and_no_other():
    plain = re.sub(r"\\f[BIR]", "", MANUAL.read_text()).replace("\\-", "-")
    assert sorted(re.findall(r"^\.TP\n(-.*)", plain, re.M)) == sorted(
        f"{letter}{', ' * bool(letter)}{name} {argument}".strip()
        for letter, name, argument in options())


def test_the_man_page_has_this_version():
    assert f'"{run(BENCHLINE, "--version").stdout.decode().strip()}"' in MANUAL.read_text()


def test_the_man_page_formats_without_warnings():
    need("groff")
    done = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", MANUAL, check=True)
    assert done.stderr == b"" and b"--fail-over [NAME=]PERCENT" in done.stdout


def test_the_usage_page_names_each_option():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/usage.md").read_text()))
    assert not {name for _, name, _ in options()} - set(re.findall(r"--[\w-]+", quoted))


def test_completion_offers_each_option_and_no_other():
    assert complete("--") == sorted(name for _, name, _ in options())


def test_completion_knows_what_each_option_takes():
    Path("--a file").touch()
    for letter, name, argument in options():
        for option in filter(None, (letter, name)):
            if "|" in argument:
                assert complete(option, "") == sorted(argument.split("|")), option
            elif argument == "PID":
                assert "1" in complete(option, ""), option
            elif argument:
                assert complete(option, "--") == ["--a file"] * (argument == "FILE"), option
            else:
                assert complete(option, "--hel") == ["--help"], option


def test_completion_of_operands():
    Path("run 1.jsonl").touch()
    assert complete("--buffer", "=", "k") == ["keep"]
    assert complete("--ptrace", "=") == ["always", "auto", "never"]
    assert "printf" in complete("-qo", "file", "--timeout", "=", "5", "--", "print")
    assert complete("ls", "--he") == []
    assert complete("ls", "ru") == complete("--report", "a", "ru") == ["run 1.jsonl"]
    assert complete("--report", "a", "--timel") == ["--timeline"]
    assert complete("--why", "1", "ru") == []


def test_completion_hands_over_to_the_commands_own():
    package = "/usr/share/bash-completion/bash_completion"
    need(package)
    before = f"source {package}; _job() {{ COMPREPLY=(\"$3-$2\"); }}; complete -F _job job"
    assert complete("-o", "file", "job", "one", "two", before=before) == ["one-two"]
    assert complete("--timeout", "=", "5", "job", "one", "two", before=before) == ["one-two"]
