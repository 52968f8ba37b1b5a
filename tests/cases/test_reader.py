"""Timelines as people and tools resave them, and files that are none."""
import bz2
import gzip
import json
import lzma
import os
import re
import resource
import select
import subprocess
from pathlib import Path

from support import BENCHLINE, MIB, ROOT, SANITIZED, facts, one_complaint, report, run, wait_for
from support.synthetic import Timeline


def example():
    timeline = Timeline(options={"phase": ["^== (.*)"]}).sample(10).line('== grüß "😀" {\\/')
    timeline.wait(5).line("n=3").call("pin", 2, bytes=MIB, addr="0xff").sample(20)
    return timeline.call("trim", 1, bytes=2 * MIB).end()


def dump(records, end="\n", **options):
    return "".join(json.dumps(record, **options) + end for record in records).encode()


def save(content, path="other.jsonl"):
    Path(path).write_bytes(content)
    return path


def capped():
    """ASan reserves terabytes of address space, so it runs without the cap."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (64 * MIB, 64 * MIB))


def refused(content, *words):
    done = run(BENCHLINE, "--report", save(content), preexec_fn=capped)
    one_complaint(done, 2, "other.jsonl", *words)
    assert done.stdout == b""


def nested(depth):
    """A record whose own braces are the first level."""
    return b'{"type":"new","x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}\n"


def test_resaved_forms_read_the_same():
    records = example().records
    expected = facts(example().save())
    assert expected["phases"][0]["name"] == 'grüß "😀" {\\/' and expected["complete"]
    extra = {"new": {"type": "exit", "t_ns": [1, {"}": None}]}, "later": -1.5e3}
    forms = {
        "CRLF": dump(records, "\r\n"),
        "CR": dump(records, "\r"),
        "BOM": b"\xef\xbb\xbf" + dump(records),
        "blank lines": b"\n \n" + dump(records, "\n\n\t\n"),
        "no last newline": dump(records)[:-1],
        "sorted keys": dump(records, sort_keys=True),
        "reversed keys": dump(dict(reversed(list(record.items()))) for record in records),
        "compact": dump(records, separators=(",", ":"), ensure_ascii=False),
        "spaced": dump(records, separators=(" ,\t", " : ")),
        "pretty": dump(records, indent=2),
        "escaped": dump(records).replace(b"/", b"\\/").replace(b'"type"', b'"\\u0074ype"'),
        "floats": dump({key: float(value) if isinstance(value, int) else value
                        for key, value in record.items()} for record in records),
        "nulls": dump({"faults": None, "text": None, **record} for record in records),
        "unknown fields": dump({**extra, **record} for record in records),
        "NULs after a crash": dump(records) + bytes(5000),
    }
    for name, content in forms.items():
        assert facts(save(content)) == expected, name


def test_unknown_types_are_skipped_with_a_note():
    records = example().records
    result = facts(save(dump(records[:2]) + nested(32) + dump([{"type": "Sample"}, *records[2:]])))
    (note,) = result["notes"]
    assert note["code"] == "unknown_records" and note["text"].endswith("on line 3.")
    assert {**result, "notes": []} == facts(example().save())


def test_a_last_line_cut_anywhere():
    whole = dump(example().records[:-1])
    last = '{"type":"line","t_ns":9e6,"text":"é\\u00e9","partial":true}'.encode()
    for size in range(len(last)):
        result = facts(save(whole + last[:size] + b"\r\n" * (size % 2)))
        assert not result["complete"] and result["calls"]["trim"]["count"] == 1, size
    assert "incomplete" in report("other.jsonl")


def test_bad_utf8_gives_valid_output():
    content = dump(example().records, ensure_ascii=False).replace("ü".encode(), b"\xfc\\ud800")
    assert facts(save(content))["phases"][0]["name"].startswith("gr\ufffd\ufffdß")
    assert "gr\ufffd\ufffdß" in report("other.jsonl", "--timeline")


def test_standard_input_and_concatenated_files():
    content = dump(Timeline().wait(900).records) + b"\xef\xbb\xbf" + dump(example().records)
    done = run(BENCHLINE, "--report", "-", "--export-json", "-", input=content, check=True)
    first, second = json.loads(done.stdout)["runs"]
    assert not first["complete"] and second == facts(example().save())


def test_other_files_are_named_for_what_they_are():
    records = example().records
    content = dump(records)
    refused(gzip.compress(content), "gzip", "zcat")
    refused(bz2.compress(content), "bzip2")
    refused(lzma.compress(content), "xz")
    refused(b"\x28\xb5\x2f\xfd\x00\x00", "zstd")
    refused(content.decode().encode("utf-16"), "UTF-16")
    refused(json.dumps(records).encode(), "JSON array")
    refused(dump([{"type": "run", "format": 2, "argv": 5}]), "format 2", "newer")
    refused(dump([{"type": "run", "format": "1"}]), '"format" must be a number')
    refused(dump([{"type": "run", "format": 1, "t_ns": float("nan")}]), ":1:", "not valid JSON")
    refused(b"", "empty")
    refused(content[:20], "cut inside its first record")
    for other in (b"time,rss\n1,2\n", b'{"format": 1, "runs": []}', bytes(100), dump(records[1:])):
        refused(other, "not a benchline timeline")
    Path("folder").mkdir()
    one_complaint(run(BENCHLINE, "--report", "folder"), 2, "no .jsonl timeline")
    one_complaint(run(BENCHLINE, "--report", "missing"), 2, "missing", "No such file")


def test_damage_is_refused_with_its_line():
    start, rest = dump(example().records[:2]), dump(example().records[2:])
    for damage, cause in [
            (b"stray output\n", "not a JSON record"),
            (b'{"type":"line","t_ns":1,"text":"cut\n', "not valid JSON"),
            (b'{"type":"line","t_ns":\n', "not valid JSON"),
            (b'{"t_ns":1}\n', '"type"'),
            (b'{"type":"line"}\n', '"t_ns"'),
            (b'{"type":"sample","t_ns":1,"rss_bytes":"5"}\n', '"rss_bytes" must be a number'),
            (b'{"type":"sample","t_ns":1,"rss_bytes":-5}\n', '"rss_bytes"'),
            (b'{"type":"sample","t_ns":1e30}\n', '"t_ns"'),
            (b'{"type":"call","t_ns":1,"addr":"0xfg"}\n', '"addr"'),
            (nested(33), "32 deep"),
            (nested(100_000), "32 deep")]:
        refused(start + damage + rest, "other.jsonl:3:", cause)
    pretty = dump(example().records, "\r\n", indent=2)
    refused(pretty + b"stray", f"other.jsonl:{len(pretty.splitlines()) + 1}:")


def test_the_limit_on_a_record():
    def padded(size):
        return b'{"type":"new","x":"' + b"a" * (size - 21) + b'"}\n'
    start = dump(example().records[:2])
    assert not facts(save(start + padded(4 * MIB)))["complete"]
    refused(start + padded(4 * MIB + 1), "other.jsonl:3:", "4 MiB")


def stream(**options):
    return subprocess.Popen([BENCHLINE, "--report", "-", "--export-json", "-"], bufsize=0,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)


def test_an_endless_record_is_refused_at_once():
    process = stream(stderr=subprocess.PIPE, preexec_fn=capped)
    try:
        process.stdin.write(dump(example().records[:2]) + b'{"text":"' + b"a" * (8 * MIB))
    except BrokenPipeError:
        pass
    assert process.wait() == 2 and b"standard input:3:" in process.stderr.read()


def test_a_large_timeline_streams_in_64_mib():
    block = Timeline()
    for i in range(500):
        block.sample(i).line(f"== step{i} n={i} " + "x" * 1500).mark(f"m{i}", "begin")
        block.call("pin", 1, bytes=1, addr=hex(i)).call("unpin", 1, addr=hex(i))
        block.mark(f"m{i}", "end")
    content = dump(block.records[2:])
    repeats = 80 * MIB // len(content)
    process = stream(preexec_fn=capped)
    process.stdin.write(dump(block.records[:2]))
    for _ in range(repeats):
        process.stdin.write(content)
    result = json.loads(process.communicate()[0])["runs"][0]
    assert result["calls"]["pin"]["count"] == result["metrics"]["n"]["count"] == 500 * repeats


def test_progress_shows_on_a_terminal_and_is_cleared():
    master, slave = os.openpty()
    shown, silent = stream(stderr=slave), stream(stderr=subprocess.PIPE)
    os.close(slave)
    head = dump(Timeline().records)
    samples = dump(Timeline().sample(1).records[2:]) * 50

    def feed(content):
        for process in (silent, shown):
            process.stdin.write(content)
        return select.select([master], [], [], 0)[0]
    feed(head)
    wait_for(lambda: feed(samples))
    assert json.loads(shown.communicate()[0])["runs"] and silent.communicate()[1] == b""
    screen = b""
    while not (b"benchline: read " in screen and screen.endswith(b"\r\x1b[K")):
        screen += os.read(master, 65536)
    assert b"\n" not in screen


def test_a_value_that_is_not_known_is_noted_with_its_line():
    records = example().records
    assert records[1]["event"] == "start"
    records[1]["event"] = "Start"
    Path("edited.jsonl").write_bytes(dump(records))
    note, = facts("edited.jsonl")["notes"]
    assert note["code"] == "unknown_records" and note["text"].endswith("the first is on line 2.")


def test_the_docs_list_the_same_note_codes_as_the_source():
    header = (ROOT / "launcher/timeline/note_codes.h").read_text()
    section = (ROOT / "docs/timeline.md").read_text().split("### Note codes")[1].split("\n#")[0]
    cells = [row.split("|")[2] for row in section.splitlines() if row.startswith("|")]
    documented = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", " ".join(cells)))
    assert documented and sorted(documented) == sorted(re.findall(r'X\(\w+, +"(\w+)"', header))
