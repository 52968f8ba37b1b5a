"""The text summary: what it leaves out, and how it wraps."""
import re

from support import BENCHLINE, GIB, MS, PYTHON, cases, facts, findings, record, report
from support.synthetic import Timeline
from support.terminal import Terminal

COMMAND = "benchline --what-if no-trim ./job --with-an-argument --and-another --and-a-third-one"


def with_a_finding():
    made = Timeline(argv=COMMAND.split()[3:]).sample(10)
    for _ in range(30):
        made.call("trim", 5, rss_before_bytes=GIB, rss_after_bytes=GIB)
    return made.add("note", code="other", text="Some wörds " * 20 + "end.").end().save()


def on_terminal(path, columns):
    terminal = Terminal(BENCHLINE, "--report", path, columns=columns, env={"TERM": "xterm"})
    assert terminal.finish() == 0 and b"\x1b[" in terminal.seen
    return re.sub("\x1b.*?m|\r", "", terminal.seen.decode())


@cases("50", "80")
def test_sentences_wrap_on_a_terminal_and_commands_do_not(columns):
    path = with_a_finding()
    wrapped = on_terminal(path, int(columns))
    assert wrapped.partition("\nmemory")[2].split() == report(path).partition("\nmemory")[2].split()
    assert not re.search(r"\d\n +(ms|MiB)", wrapped)
    assert columns != "80" or wrapped.splitlines()[0].endswith("cores)")
    lines = wrapped[wrapped.index("\n! "):].splitlines()
    lines.remove("    " + COMMAND)
    assert int(columns) - len(" wörds") <= max(map(len, lines)) <= int(columns)


def test_in_a_log_a_finding_is_one_line_and_its_command_the_next():
    path = with_a_finding()
    whole = findings(path)["trim_useless"]
    assert whole.endswith(" Check it: " + COMMAND)
    assert f"\n! {whole[:-len(COMMAND) - 1]}\n    {COMMAND}\n" in report(path)
    assert on_terminal(path, 0) == report(path)
    assert f"\n```text\n{COMMAND}\n```\n" in report(path, "--export-markdown", "-")
    report(path, "--export-html", "page.html")
    assert f">{COMMAND}</code>" in open("page.html").read()


def test_a_column_with_nothing_in_it_is_left_out():
    assert "bytes" not in report(Timeline().call("trim", 5).end().save())
    assert "bytes" in report(with_a_finding())


def test_a_filter_is_not_blamed_for_waiting_for_its_input():
    code = "import sys, time; print(\"== a\"); sys.stdin.read(); time.sleep(0.5); print(\"== b\")"
    job = f"{PYTHON} -c '{code}' | cat"
    phases = ["--phase", "^== (.*)", "sh", "-c"]
    assert record(*phases, job, input=b"").of("note", code="output_late")
    assert not record(*phases, "echo | " + job).of("note", code="output_late")


def test_programs_that_end_too_soon_among_go_programs_get_no_warning():
    def warned(*programs):
        made = Timeline()
        for pid, (reason, cpu_ms) in enumerate(programs, 200):
            fields = {"pid": pid, "name": "tool", "coverage": "none", "reason": reason}
            made.add("process", event="start", **fields).wait(cpu_ms)
            made.add("process", event="exit", cpu_ns=cpu_ms * MS, **fields)
        return "\n! " in report(made.end().save())

    assert not warned(("no_libc", 900), ("silent", 2), ("brief", 2))
    assert warned(("no_libc", 900), ("silent", 200))
    assert warned(("silent", 2))


def test_the_kernel_line_is_for_a_job_that_spends_time_there():
    def shown(system_ms):
        made = Timeline().sample(10).wait(1000)
        made.end(system_cpu_ns=system_ms * MS, faults=500, major_faults=3)
        return "\nkernel " in report(made.save())

    assert shown(400) and not shown(50)
    report("made.jsonl", "--export-html", "page.html")
    assert "system time 50.0 ms" in open("page.html").read()


def test_a_value_that_was_printed_once_is_shown_once():
    def table(*lines):
        made = Timeline()
        for line in lines:
            made.line(line)
        text = report(made.end().save())
        return [row.split() for row in text[text.index("metrics"):].splitlines()]

    assert table("load took 3 s", "seed=7") == [["metrics", "value"], ["load", "3", "s"]]
    assert table("load took 3 s", "step took 1 s", "step took 4 s") == [
        ["metrics", "count", "min", "max", "sum", "last"], ["load", "3", "s"],
        ["step", "2", "1", "4", "5", "4", "s"]]


def test_binary_output_is_noted_only_in_the_exports():
    result = record("gzip", "-c", "/bin/sh")
    assert "binary_output" in [note["code"] for note in facts(result.path)["notes"]]
    assert "binary" not in report(result.path)


def test_an_unclear_number_is_noted_only_if_the_summary_would_have_shown_it():
    def noted(*lines):
        made = Timeline()
        for line in lines:
            made.line(line)
        assert facts(made.end().save())["ambiguous_metrics"] == 1
        return "\nnote: " in report("made.jsonl")

    assert not noted("Total tests: run=5/5")
    assert noted("load took 1,250 ms") and noted("wait_ms=1,5", "wait_ms=2")


def test_memory_has_only_the_levels_that_say_something():
    def levels(made, *arguments, **end):
        made.wait(20).sample(9).wait(200).sample(50).wait(200).sample(20).wait(10)
        return re.findall(r"(first|min|last) \d", report(made.end(**end).save(), *arguments))

    assert levels(Timeline()) == []
    assert levels(Timeline().call("trim", 1)) == ["last"]
    assert levels(Timeline(), code=None, signal=9) == ["last"]
    assert levels(Timeline(), "--from", "100ms") == ["first", "min", "last"]


def test_the_prose_of_openssl_speed_invents_no_metric():
    timeline = Timeline().line("Doing sha256 for 1s on 16 size blocks: 196838 sha256's in 0.30s")
    timeline.line("The 'numbers' are in 1000s of bytes per second processed.")
    assert list(facts(timeline.end().save())["metrics"]) == ["sha256's"]
