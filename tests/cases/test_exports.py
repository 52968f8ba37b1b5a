"""The trace, the picture, the CSV, and the data in the page."""
import csv
import json
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from support import BENCHLINE, MIB, ROOT, SANITIZED, Skip, cases, need, record, report, run, slow
from support.synthetic import Timeline

START_US = 1_800_000_000_000_000
NASTY = "</script><!--<img src=x>&amp;]]>\"\\ \x00\x01\x7f\u2028\uffff BAD"
KINDS = ("html", "svg", "trace", "csv")
ALL_EXPORTS = [word for kind in KINDS for word in (f"--export-{kind}", f"out.{kind}")]


def export(kind, *arguments):
    return report(*arguments, f"--export-{kind}", "-")


def page_data(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])


def svg_texts(text):
    return [node.text or "" for node in ElementTree.fromstring(text).findall(".//{*}text")]


def tangled(**fields):
    """Phases and calls that overlap in every way that they can."""
    made = Timeline(options={"phase": ["^== (.*)"]}, **fields).sample(10).line("== read")
    made.mark("a", "begin").wait(1).mark("b", "begin").mark("copy", "begin", id=7).wait(1)
    made.mark("a", "end").call("pin", 50, bytes=8 * MIB, addr="0x1000").sample(20)
    made.mark("b", "end").mark("here", "point").line("== write").wait(2)
    made.add("call", op="gpu_init", name="cuInit", pid=100, tid=100, start_ns=30_000_000,
             dur_ns=24_000_000, result=0)
    made.mark("copy", "end", id=7, tid=101).call("trim", 3, tid=101).line("oops", "stderr")
    made.add("enter", op="trim", name="malloc_trim", pid=100, tid=100)
    return made.wait(50).sample(15).end()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def take_varint(stream):
    byte = next(stream)
    return byte if byte < 128 else byte & 127 | take_varint(stream) << 7


def fields(message, number):
    """The values of one field of a protobuf message."""
    stream, found = iter(message), []
    for first in stream:
        tag = first if first < 128 else first & 127 | take_varint(stream) << 7
        value = take_varint(stream)
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        found += [value] * (tag >> 3 == number)
    return found


def perfetto(trace, *queries):
    """Loads a trace into Perfetto's engine. Each query selects one column of text."""
    need("node")
    engine = next((ROOT / "build/tools/perfetto").glob("lib/**/trace_processor.wasm"), None)
    if not engine:
        raise Skip("Perfetto is not installed: run .ci/install-perfetto")
    append, finalize, query = 1, 2, 3
    requests = [field(2, append) + field(101, trace.encode()), field(2, finalize),
                *(field(2, query) + field(103, field(1, sql.encode())) for sql in queries)]
    done = run("node", ROOT / "tests/support/perfetto.js", engine.parent, check=True,
               input=b"".join(field(1, field(1, i) + body) for i, body in enumerate(requests)))
    answers = []
    for reply in fields(done.stdout, 1):
        assert not any(error for loaded in fields(reply, 201) for error in fields(loaded, 2))
        for result in fields(reply, 203):
            assert not fields(result, 2), fields(result, 2)
            cells = b"".join(text for batch in fields(result, 3) for text in fields(batch, 5))
            answers.append(cells.decode().split("\0")[:-1])
    return answers


@slow
def test_perfetto_shows_slices_and_counters():
    second = tangled(rank=1, host="other", start_unix_us=START_US + 2_000_000).line(NASTY)
    second.records.append(second.records.pop(-2))
    trace = export("trace", tangled().save("0.jsonl"), second.save("1.jsonl"))
    slices, counters, processes, errors, lines = perfetto(
        trace,
        """select printf('%s|%s|%d|%d', thread.name, slice.name, ts / 1000000, dur / 1000)
           from slice join thread_track on track_id = thread_track.id join thread using (utid)
           where dur != 0 and ts >= 2e9""",
        """select printf('%s=%d', name, max(value)) from counter
           join counter_track on track_id = counter_track.id group by name""",
        "select name from process where name is not null",
        "select name from stats where value and severity in ('error', 'data_loss')",
        "select name from slice where category in ('line', 'mark', 'note')")
    assert sorted(slices) == sorted([
        "phases|read|2000|52000", "phases|write|2052|55000", "phases, lane 2|a|2000|2000",
        "phases, lane 3|b|2001|51000", "phases, lane 4|copy|2001|53000",
        "thread 100|cudaHostRegister|2002|50000", "thread 100, lane 2|cuInit|2030|24000",
        "thread 101|malloc_trim|2054|3000", "thread 100|malloc_trim|2057|0"])
    assert {f"RSS bytes={20 * MIB}", f"pinned bytes={8 * MIB}", "CPU cores=1"} <= set(counters)
    assert sorted(processes) == ["rank 0: ./job on node", "rank 0: job (pid 100)",
                                 "rank 1: ./job on other", "rank 1: job (pid 100)"]
    assert not errors
    assert lines.count("oops") == lines.count("here") == 2
    assert any("clocks may differ" in line for line in lines)
    assert any(line.startswith("</script>") for line in lines)


def test_slices_nest():
    made = tangled()
    made.records.pop()
    for i in range(12):
        made.wait(1).add("call", op="pin", name="f", pid=100, tid=5, start_ns=made.t_ns - 9_000_777,
                         dur_ns=9_000_777)
    tracks = {}
    for event in json.loads(export("trace", made.save())):
        if event["ph"] in "XB":
            span = (event["ts"], event["ts"] + event.get("dur", float("inf")))
            tracks.setdefault((event["pid"], event["tid"]), []).append(span)
    assert sum(map(len, tracks.values())) == 9 + 12
    for spans in tracks.values():
        assert not any(a[0] < b[0] < a[1] < b[1] for a in spans for b in spans), spans


def test_a_reused_pid_gets_its_own_track():
    made = Timeline()
    for name in ("first", "second"):
        made.add("process", event="start", pid=7, name=name, coverage="preload")
        made.call("trim", 1, pid=7, tid=7).add("process", event="exit", pid=7)
    events = json.loads(export("trace", made.end().save()))
    assert len({event["pid"] for event in events if event["ph"] == "X"}) == 2


def test_plain_runs_are_not_ranks_in_any_view():
    paths = [Timeline().wait(ms).end().save(f"{ms}.jsonl") for ms in (1, 2)]
    for text in (report(*paths), *(export(kind, *paths) for kind in ("trace", "svg", "html"))):
        assert "run 2" in text and "rank 0" not in text


def test_an_unpin_has_the_size_of_its_pin_in_every_view():
    made = Timeline().call("pin", 1, bytes=3 * MIB, addr="0x10").call("unpin", 1, addr="0x10")
    path = made.end().save()
    assert report(path, "--timeline").count("3.0 MiB") == 2
    assert export("trace", path).count(f'"dur_ns":1000000,"bytes":{3 * MIB}') == 2
    calls = page_data(export("html", path))["runs"][0]["calls"]
    assert [call[5] for call in calls] == [3 * MIB] * 2


def test_csv_has_a_row_for_each_sample():
    rows = list(csv.reader(export("csv", tangled().save()).splitlines()))
    assert rows[0][:3] == ["timestamp_ms", "rss_kb", "rss_gib"]
    assert rows[2][:3] == [str(START_US // 1000 + 52), "20480", "0.019531"]
    assert [len(row) for row in rows] == [len(rows[0])] * 4
    last = dict(zip(rows[0], rows[3]))
    assert (last["pinned_kb"], last["phase"], last["pss_kb"]) == ("8192", "write", "")


def test_csv_cells_are_no_formulas():
    names = ["=1+1", "+1", "-1", "@x", " =1", "\t=1", 'a,"b"\n=c']
    made = Timeline(host="=host")
    for name in names:
        made.mark(name, "begin").wait(1).sample(1).mark(name, "end")
    rows = list(csv.DictReader(export("csv", made.save()).splitlines()))
    assert [row["phase"] for row in rows] == [
        "'=1+1", "'+1", "'-1", "'@x", "' =1", "\\t=1", 'a,"b"\\n=c']
    assert rows[0]["host"] == "'=host"


def check_all_parse():
    texts = {kind: Path(f"out.{kind}").read_bytes().decode() for kind in KINDS}
    assert not any(re.search("[\0-\x09\x0b-\x1f]", text) for text in texts.values())
    assert json.loads(texts["trace"]) and svg_texts(texts["svg"]) and page_data(texts["html"])
    assert not re.search(r"\b(nan|inf)\b", texts["svg"])
    return texts


def test_recorded_text_stays_text():
    made = Timeline(argv=[NASTY], host=NASTY).mark(NASTY, "begin").sample(1).line(NASTY)
    made.add("process", event="start", pid=9, name=NASTY, coverage="none")
    made.call("pin", 5, name=NASTY).add("note", code="x", text=NASTY).mark(NASTY, "point")
    path = Path(made.sample(2).end().save())
    path.write_bytes(path.read_bytes().replace(b"BAD", b"\xff\xc0"))
    report(path, *ALL_EXPORTS)
    texts = check_all_parse()
    assert texts["html"].count("</script") == 2 and "<img" not in texts["html"] + texts["svg"]
    line = page_data(texts["html"])["runs"][0]["lines"][0][2]
    assert line == "</script><!--<img src=x>&amp;]]>\"\\ \\x00\\x01\\x7f\\u2028\\uffff \ufffd\ufffd"


@cases("bare", "huge")
def test_odd_timelines(case):
    made = Timeline()
    if case == "bare":
        made.records = [{"type": "run", "t_ns": 0, "format": 1}]
    else:
        big = 2**63 - 1
        made.sample(0).mark("x", "end").mark("", "begin").add("call", op="pin").add("line")
        made.add("enter", op="trim").add("call", op="pin", start_ns=big, dur_ns=big, bytes=big)
        made.t_ns = big
        made.sample(0, rss_bytes=big, gpu_util_percent=big).end()
    for paths in (1, 2):
        report(*[made.save()] * paths, *ALL_EXPORTS)
        check_all_parse()


def test_a_run_exports_what_its_report_does():
    record(*ALL_EXPORTS, "--phase", "one", "sh", "-c", "echo one; echo two")
    texts = check_all_parse()
    assert [line[2] for line in page_data(texts["html"])["runs"][0]["lines"]] == ["one", "two"]
    for kind in KINDS:
        assert export(kind, "t.jsonl") == texts[kind], kind


def test_unseen_calls_are_not_zero_calls():
    for coverage, words in (("preload", "0 calls"), ("none", "calls could not be seen")):
        path = Timeline(coverage).sample(1).wait(10).end().save()
        picture = export("svg", path)
        assert words in svg_texts(picture)
        assert ('class="unseen"' in picture) == (coverage == "none")
        assert page_data(export("html", path))["runs"][0]["caption"] == words
        assert ("calls not seen" in export("trace", path)) == (coverage == "none")


def test_the_picture_names_what_it_draws():
    texts = svg_texts(export("svg", tangled().save()))
    assert {"./job", "RSS", "pinned", "read", "copy", "never returned", "20 MiB"} <= set(texts)


def test_a_comparison_overlays_the_median_runs():
    for side, walls in (("before", (900, 100, 300)), ("after", (50, 70, 500))):
        for i, wall in enumerate(walls):
            Timeline().sample(wall).wait(wall).end().save(f"{side}/{i}.jsonl")
    run(BENCHLINE, "--compare", "before", "after", *ALL_EXPORTS, check=True)
    texts = check_all_parse()
    assert [(shown["label"], shown["end"], shown["series"][0]["points"][0][1] // 1024)
            for shown in page_data(texts["html"])["runs"]] == [
        ("before", 300_000, 300), ("after", 70_000, 70)]
    assert all("no clear change in time" in texts[kind] for kind in ("html", "svg"))


def test_a_shared_finding_does_not_bury_a_rare_one():
    paths = [Timeline("none", rank=rank).end(dropped=5 * (rank == 19)).save(f"{rank}.jsonl")
             for rank in range(20)]
    items = re.findall("<li>(.*?):", export("html", *paths))
    assert items == ["rank 0 (and likewise 19 more)", "rank 19"]


def write_long_run(path, steps, rank=0):
    """A sample, a call and a line a second. One of each stands out."""
    odd = steps // 2 + 1
    with open(Timeline(rank=rank, start_unix_us=START_US + rank).save(path), "a") as file:
        for i in range(1, steps + 1):
            at = f'"t_ns":{i}000000000'
            rss = {odd: 9000, odd + 2: 1}.get(i, 100 + i % 7) * MIB
            file.write(
                f'{{"type":"sample",{at},"rss_bytes":{rss},"cpu_ns":{i * i}}}\n'
                f'{{"type":"call",{at},"op":"trim","pid":1,"tid":1,"start_ns":{i - 1}000000000,'
                f'"dur_ns":{777777 if i == odd else 1000}}}\n'
                f'{{"type":"line",{at},"stream":"{"stderr" if i == odd else "stdout"}",'
                f'"text":"{i} {"<" * 40}"}}\n')
    return odd


def peak_memory(*arguments):
    """Of a report, as benchline itself measures it."""
    return record(BENCHLINE, "-q", "--report", *arguments).exit["peak_rss_bytes"]


@slow
def test_a_day_is_thinned_and_keeps_what_stands_out():
    odd = write_long_run("day.jsonl", 86_400)
    if SANITIZED:
        report("day.jsonl", *ALL_EXPORTS)
    else:
        assert peak_memory("day.jsonl", *ALL_EXPORTS) < 24 * MIB
    page = Path("out.html").read_text()
    assert len(page) < 10_000_000 and Path("out.svg").stat().st_size < 400_000
    data = page_data(page)
    shown = data["runs"][0]
    values = [value for point in shown["series"][0]["points"] for value in point[1:]]
    assert (min(values), max(values)) == (1024, 9000 * 1024)
    assert max(call[1] for call in shown["calls"]) == 777777
    assert shown["calls"][0][0] < 3600e6 and shown["calls"][-1][0] > 23 * 3600e6
    assert {1, odd, 86_399, 86_400} <= {line[1] for line in shown["lines"]}
    for words in ("every peak", "8000 of 86400 calls", f"{len(shown['lines'])} of 86400 lines"):
        assert words in data["caveats"]


@cases("files", "joined")
def test_256_ranks(case):
    paths = [f"{rank}.jsonl" for rank in range(256)]
    for rank, path in enumerate(paths):
        write_long_run(path, 150, rank)
    if case == "joined":
        Path("all.jsonl").write_bytes(b"".join(Path(path).read_bytes() for path in paths))
    report(*(sorted(paths) if case == "files" else ["all.jsonl"]), *ALL_EXPORTS[:4])
    page, picture = Path("out.html").read_text(), Path("out.svg").read_text()
    assert len(page) < 10_000_000 and len(picture) < 10_000_000
    runs = page_data(page)["runs"]
    assert [shown["start"] for shown in runs] == [rank * (case == "files") for rank in range(256)]
    assert all(max(point[-1] for point in shown["series"][0]["points"]) == 9000 * 1024
               for shown in runs)
    assert all(("clocks may differ" in text) == (case == "files") for text in (page, picture))


def test_a_table_has_its_first_rows_in_text_and_markdown_and_all_on_the_page():
    made = Timeline().sample(10)
    for number in range(20):
        made.mark(f"step{number}", "begin").wait(10 + number).mark(f"step{number}", "end")
    path = made.end().save()
    longest = [(f"step{number}", f"{10 + number}.0 ms") for number in range(12, 20)]

    text = report(path)
    assert re.findall(r"^  (step\d+) +1 +(\S+ ms)", text, re.M) == longest
    markdown = export("markdown", path)
    assert "\n\n| phases | count | wall | CPU | RSS start | peak | end |\n|:--|--:|" in markdown
    assert re.findall(r"^\| (step\d+) \| 1 \| (\S+ ms) \|", markdown, re.M) == longest
    assert "and 12 shorter ones" in text and "|\n\nand 12 shorter ones" in markdown
    page = export("html", path)
    assert re.findall(r"<td[^>]*>step(\d+)", page) == [str(number) for number in range(20)]
    assert "shorter ones" not in page
