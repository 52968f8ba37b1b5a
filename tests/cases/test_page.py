"""The HTML page in a real browser. Each test also fails on a console error or a request."""
import json
import os
import re
from pathlib import Path

from support import (
    BENCHLINE,
    GIB,
    MIB,
    MS,
    PYTHON,
    ROOT,
    mock_cuda,
    record,
    report,
    run,
    slow,
    target,
    wait_for,
)
from support.browser import Browser
from support.synthetic import Timeline

NASTY = "</script><img src=x onerror=console.log(1)><!--"
CRASH = {"code": None, "signal": 11, "signal_name": "SIGSEGV"}
# How high each pixel of a colour is, from 0 to 1, behind an element and between two times.
HEIGHTS = """((selector, colour, from, to) => {
    const {offsetTop: top, offsetHeight: height} = document.querySelector(selector);
    const [left, width] = [Math.floor(chart.x(from)), Math.ceil(chart.x(to) - chart.x(from))];
    const {data} = chart.context.getImageData(left, top, width, height);
    const wanted = chart.colour(colour).match(/\\w\\w/g).map(hex => parseInt(hex, 16));
    const heights = [];
    for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 150 && wanted.every((part, at) => Math.abs(data[i + at] - part) < 8))
            heights.push(1 - Math.floor(i / 4 / width) / height);
    return heights;
})(%r, %r, %f, %f)"""


def painted(page, selector, colour, start, end):
    return page.evaluate(HEIGHTS % (selector, colour, start * 1e6, end * 1e6))


def panel(name):
    return f'[data-panel="{name}"]'


def at(page, seconds, selector=panel("Memory")):
    """The place of a time, at the height of an element."""
    x = page.evaluate(f"chart.x({seconds * 1e6}) + plot.getBoundingClientRect().left")
    return {**page.point(selector), "x": x}


def tip_at(page, seconds, selector=panel("Memory")):
    page.hover(at(page, seconds, selector))
    return page.text("#tip")


def show(page, *paths):
    report(*paths, "--export-html", "page.html")
    page.open("page.html")


def compare(page, before, after):
    run(BENCHLINE, "--compare", before, after, "--export-html", "page.html", check=True)
    page.open("page.html")


def shown_range(page):
    return page.evaluate("[chart.from / 1e6, chart.to / 1e6]")


def chosen(page):
    return page.text("[aria-selected=true]")


def listed(page):
    return page.evaluate("[...byId('rows').children].map(row => row.lastChild.textContent)")


def ten_seconds(ending={}, **fields):
    made = Timeline(argv=[NASTY], **fields).mark("load", "begin").line(NASTY)
    for second in range(9):
        made.sample(100 * (second + 1)).line(f"step {second}")
        made.call("pin", 1000, bytes=MIB, addr=hex(second + 1 << 24))
    made.add("enter", op="trim", name="malloc_trim", pid=100, tid=100)
    return made.wait(1000).end(**ending)


@slow
def test_pointer_and_keyboard():
    with Browser() as page:
        show(page, ten_seconds().save())
        assert NASTY in page.text("h1") and NASTY in page.text("#line-0")
        assert page.evaluate("document.images.length") == 0
        assert len(painted(page, panel("Memory"), "blue", 0, 10)) > 300
        assert page.text("#range") == "all 10 s"

        for words in ("RSS 500 MiB", "pinned 4 MiB", "phase load", "cudaHostRegister 1 s"):
            assert words in tip_at(page, 4.5)
        assert "malloc_trim 1 s, thread 100, never returned" in tip_at(page, 9.7)

        page.drag(at(page, 1.2), at(page, 3.4))
        assert page.text("#range") == "1.20 s to 3.40 s"

        page.press("/", *"STEP 7")
        assert page.text("#count") == "1 of 10 lines"
        page.click("#line-0")
        assert page.text("#tip").startswith("7.000 s\nRSS 800 MiB")
        start, end = shown_range(page)
        assert 5 < start < 7 < end < 9

        page.open("page.html", "dark")
        background = "getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(background) == "rgb(13, 17, 23)"
        page.press(*["Tab"] * 5, "+")
        assert page.text("#range") == "2.50 s to 7.50 s"
        page.press("ArrowRight", "Enter")
        assert "step 5" in chosen(page)
        page.press("0", "Tab", "Tab", "End")
        assert page.text("#range") == "all 10 s" and page.text("#tip").startswith("8.000 s")
        page.click("#theme")
        assert page.evaluate(background) == "rgb(255, 255, 255)"


@slow
def test_the_mouse_pans_and_the_arrows_stop_at_every_call():
    made = Timeline().sample(1).wait(5030)
    for thread in (1, 2, 3):
        made.call("trim", 0.001, tid=thread)
    with Browser() as page:
        show(page, made.wait(10_000 - 5030.003).end().save())
        page.evaluate("plot.focus()")
        for key, threads in (("ArrowRight", "123"), ("ArrowLeft", "21")):
            for thread in threads:
                page.press(key)
                assert re.search(r"thread (\d)", page.text("#tip"))[1] == thread
        page.press("ArrowRight", shift=True)
        assert page.text("#tip").startswith("6.030 s")

        def is_about(start):
            return [round(end, 1) for end in shown_range(page)] == [start, start + 2]

        page.drag(at(page, 4), at(page, 6))
        page.drag(at(page, 5.5), at(page, 4.5), shift=True)
        assert is_about(5)
        page.drag(at(page, 5.25), at(page, 6.75), button="middle")
        assert is_about(3.5)
        page.drag(page.point("#thumb"), page.point("#overview", 0.8))
        assert is_about(7)
        page.wheel(at(page, 8), across=-page.evaluate("chart.span"))
        wait_for(lambda: is_about(5))
        page.wheel(at(page, 6), down=-200, control=True)
        wait_for(lambda: round(shown_range(page)[1] - shown_range(page)[0], 1) == 1)


@slow
def test_the_cpu_curve_ends_as_the_job_did():
    made = Timeline().sample(1)
    for _ in range(10):
        made.wait(48).sample(1)
    made.wait(20).sample(1).wait(10).sample(1, cpu_ns=500 * MS).wait(440)
    with Browser() as page:
        show(page, made.line("cut off here").save())
        assert "CPU 1 cores" in tip_at(page, 0.3) and "CPU" not in tip_at(page, 0.8)
        assert not painted(page, panel("CPU, cores"), "green", 0.6, 0.95)

        show(page, made.end(cpu_ns=500 * MS).save())
        assert "CPU 1 cores" in tip_at(page, 0.3) and "CPU 0 cores" in tip_at(page, 0.8)
        assert max(painted(page, panel("CPU, cores"), "green", 0.6, 0.9)) < 0.05
    assert '"args":{"cores":0.043}' in report(made.save(), "--export-trace", "-")


@slow
def test_a_failure_is_in_the_headline_and_on_the_chart():
    good, crashed = ten_seconds().save("good.jsonl"), ten_seconds(CRASH).save("crashed.jsonl")
    with Browser() as page:
        show(page, good)
        assert not page.texts("#headline.failed") and len(page.texts(".callout")) == 1

        show(page, crashed, "--from", "2s", "--to", "5s")
        assert not page.texts("#headline.failed") and "2.00 s into the run" in page.text("#caveats")

        show(page, crashed)
        assert page.text("#headline.failed").startswith("The command was killed by SIGSEGV")

        compare(page, good, Timeline().sample(50).wait(4000).end(**CRASH).save())
        assert page.text("#headline.failed").startswith("after, the command was killed by SIGSEGV")
        assert "after was killed by SIGSEGV after 4.00 s" in page.texts(".callout")
        assert len(painted(page, panel("Memory"), "red", 3.9, 4.1)) > 150
        assert "after\n    not running\n    was killed by SIGSEGV" in tip_at(page, 6)

        for number, (wall, ending) in enumerate([(5000, {}), (1000, CRASH), (6000, {})]):
            Timeline().sample(50).wait(wall).end(**ending).save(f"after/{number}.jsonl")
        compare(page, good, "after")
        assert "SIGSEGV (1 of 3 runs failed)" in page.text("#headline.failed")
        assert page.texts(".run-name") == ["before", "after", "after, run 2"]
        assert painted(page, panel("Memory"), "red", 0.9, 1.1)

        stopped = {"code": None, "signal": 15, "signal_name": "SIGTERM"}
        killed = {"code": None, "signal": 9, "signal_name": "SIGKILL"}
        show(page, *[Timeline(rank=rank).sample(10 + rank).wait(2000 if rank == 17 else 3000 + rank)
                     .end(**killed if rank == 17 else stopped).save(f"{rank}.jsonl")
                     for rank in range(40)])
        assert page.text("#headline.failed").startswith(
            "Rank 17 was killed by SIGKILL after 2.00 s. "
            "Rank 0 was killed by SIGTERM after 3.00 s, and likewise 38 more.")
        assert page.text(".callout") == "rank 17 was killed by SIGKILL after 2.00 s"
        assert len(painted(page, panel("Memory"), "red", 1.95, 2.05)) > 150
    assert ">rank 17 was killed by SIGKILL" in report(*Path().glob("[0-9]*"), "--export-svg", "-")


@slow
def test_the_peak_is_marked():
    sampled = Timeline().mark("all", "begin").sample(10).wait(1000).mark("solve", "begin")
    sampled.wait(1000).sample(300).wait(1000).mark("solve", "end").sample(10).wait(1000).end()
    missed = Timeline().mark("load", "begin").sample(10).wait(1000).sample(10, hwm_bytes=GIB)
    unplaced = Timeline().sample(10).wait(4000).end(peak_rss_bytes=GIB).save("unplaced.jsonl")
    with Browser() as page:
        show(page, sampled.save("sampled.jsonl"))
        assert "Peak RSS 300.0 MiB at 2.00 s, in phase solve." in page.text("#headline")
        assert page.texts(".callout") == ["peak 300.0 MiB at 2.00 s, in phase solve"]
        assert abs(page.boxes(".callout")[0]["left"] - at(page, 2)["x"]) < 2
        assert "between samples" not in page.text("#caveats")

        compare(page, "sampled.jsonl", missed.wait(1000).end().save())
        assert page.texts(".callout")[1] == (
            "after: peak 1.0 GiB between samples, before 1.00 s, in phase load")
        assert page.text("#caveats").startswith("The peak of after fell between samples")
        assert max(painted(page, panel("Memory"), "orange", 0.95, 1.05)) > 0.9

        compare(page, unplaced, "sampled.jsonl")
        assert page.text(".callout") == "before: peak 1.0 GiB between samples"
        assert max(painted(page, panel("Memory"), "blue", 3, 4)) > 0.9


@slow
def test_the_one_error_in_a_flood_is_kept():
    with open(Timeline().sample(1).save(), "a") as file:
        for i in range(1, 200_001):
            text = {123_457: "ERROR: disk full", 123_460: "  in save_state"}.get(
                i, f"retry failed: {i}" if i % 2 else f"iteration {i}, {'residual ' * 8}")
            file.write(f'{{"type":"line","t_ns":{i}000,"stream":"stdout","text":"{text}"}}\n')
    with Browser() as page:
        show(page, "made.jsonl")
        assert 8_000_000 < Path("page.html").stat().st_size < 10_000_000
        assert page.evaluate("document.querySelectorAll('*').length") < 300
        assert "of 200000 lines are kept" in page.text("#caveats")
        page.press("/", *"disk f", "Enter", *["Backspace"] * 6)
        assert chosen(page).endswith("ERROR: disk full") and "  in save_state" in listed(page)
        page.press(*"zebra")
        assert "contains “zebra”" in page.text("#none") and "--timeline" in page.text("#none")

    quiet = [Timeline(rank=rank).line("x").end().save(f"{rank}.jsonl") for rank in range(1, 16)]
    ranks = report("made.jsonl", *quiet, "--export-html", "-")
    assert len(ranks) > 8_000_000 and "disk full" in ranks, "a rank may use what the others leave"


@slow
def test_the_list_of_lines():
    made = Timeline().sample(1).wait(1000).line("first of two").line("second of two").wait(1000)
    for text in ("a\tb\tc", "\r 10%|#\r 20%|##\r", "spin |\b/\b-\b", "\x1b[31mred\x1b[0m",
                 "\r1%\rValueError: no\r2%", "mean error 0.5", "3 passed; 0 failed; 1 ignored"):
        made.line(text)
    for number in range(500):
        made.wait(10).line(f"line number {number}", "stderr")
    with Browser() as page:
        show(page, made.line("thread 'main' panicked at x.rs").end().save())
        assert listed(page)[2:7] == ["a       b       c", " 20%|##", "spin -", "red",
                                     "ValueError: no"]
        assert len(page.texts("#rows .error")) == 1

        page.click("#line-0")
        assert page.text("#tip").endswith("line 1: first of two")
        page.drag(page.point("#line-1 span", 1.03), page.point("#line-1", 0.6))
        assert page.evaluate("getSelection().toString()") == "second of two"
        page.evaluate("byId('lines').scrollTop = 100, output.paint()")
        assert page.evaluate("getSelection().toString()") == "second of two"
        assert "first of two" in chosen(page)

        page.open("page.html")
        page.evaluate("byId('lines').scrollTop = 4000")
        page.press("/", *"zebra")
        assert page.text("#none") == ("No line on this page contains “zebra”.\n"
                                      "Every recorded line was searched, ignoring case.")
        page.press(*["Backspace"] * 5)
        assert page.evaluate("byId('lines').scrollTop") == 4000
        assert page.boxes("#none")[0]["width"] == 0
        page.press(*"er 400", "Enter", *["Backspace"] * 6)
        row, box = page.boxes("[aria-selected=true]")[0], page.boxes("#lines")[0]
        assert chosen(page).endswith("line number 400") and box["top"] < row["top"] < box["bottom"]

        for words in ("panicked", "ValueError"):
            page.click("#errors")
            assert words in chosen(page)

        show(page, Timeline(options={"no_capture": True}).end().save())
        assert "were not captured" in page.text("#none")


@slow
def test_copied_lines_keep_their_breaks():
    texts = ["one", "", "  three", *(f"line {number}" for number in range(3, 300))]
    made = Timeline().sample(1)
    for text in texts:
        made.wait(1).line(text)
    with Browser() as page:
        show(page, made.end().save())
        page.drag(page.point("#line-0 span", 1.02), page.point("#line-3", 0.6))
        assert page.evaluate("getSelection().toString()").split("\n") == texts[:4]
        page.evaluate("byId('lines').scrollTop = 5000, output.paint()")
        end = page.point("#line-255", 0.6)
        page.drag(end, end, shift=True)
        assert page.evaluate("getSelection().toString()").split("\n") == texts[:256]


@slow
def test_a_click_stays_where_it_is():
    made = Timeline().sample(10).line("far away").wait(5000).sample(20).call("trim", 200)
    with Browser() as page:
        show(page, made.wait(4800).end().save())
        page.drag(at(page, 4.5), at(page, 6))
        for touch in (page.click, page.tap):
            touch(at(page, 5.1, ".row"))
            assert page.text("#range") == "4.50 s to 6.00 s" and page.is_shown("#tip")
            assert "RSS 20 MiB\nCPU 1 cores\nmalloc_trim 200 ms" in page.text("#tip")
            assert not page.texts("[aria-selected=true]")


@slow
def test_a_click_on_an_errors_tick_selects_the_error():
    made = Timeline().sample(1)
    for number in range(20_000):
        made.wait(0.5).line("ERROR: here" if number == 9000 else "fine")
    with Browser(700) as page:
        show(page, made.end().save())
        for touch, miss in ((page.click, 0.02), (page.tap, -0.15)):
            page.open("page.html")
            touch(at(page, 4.5 + miss, ".row:last-child"))
            assert chosen(page).endswith("ERROR: here") and page.text("#tip").endswith("here")


@slow
def test_the_tooltip_goes_when_the_pointer_does():
    with Browser() as page:
        show(page, ten_seconds().save())
        for where in (at(page, 3), "#line-2"):
            page.click(where)
            assert page.is_shown("#tip")
            page.hover(page.point("h1"))
            assert not page.is_shown("#tip") and page.is_shown("#cursor")
        page.tap(at(page, 3))
        assert page.is_shown("#tip")
        page.tap("h1")
        assert not page.is_shown("#tip")
        page.evaluate("plot.focus()")
        page.press("End")
        assert page.is_shown("#tip")
        page.press("Tab")
        assert not page.is_shown("#tip")


@slow
def test_one_ranks_lines_and_errors():
    ranks = [Timeline(rank=rank).sample(1).line(f"from {rank}").wait(500)
             .line("ERROR: no" if rank == 7 else "yes").wait(500).end().save(f"{rank}.jsonl")
             for rank in range(8)]
    with Browser() as page:
        show(page, *ranks)
        assert painted(page, ".row:last-child", "red", 0.49, 0.51)
        assert not painted(page, ".row", "red", 0, 1)

        page.evaluate("byId('whose').focus()")
        page.press(*"rank 2")
        assert listed(page) == ["from 2", "yes"] and page.text("#count") == "2 of 16 lines"
        assert not page.is_shown("#errors")
        page.click(at(page, 0.5, ".row:last-child"))
        assert listed(page) == ["from 7", "ERROR: no"] and chosen(page).endswith("ERROR: no")
        page.press("/", *"yes")
        assert page.text("#none").startswith("No line of rank 7 on this page")
    assert len(re.findall(r'd="M0 0M[\d. ]+v15"', report(*ranks, "--export-svg", "-"))) == 1


@slow
def test_what_looks_like_an_error():
    errors = ["a.c:3:1: error: no", "error[E0382]: moved", "[ERROR] x", "java.io.IOException: y",
              "--- FAIL: TestX", "test x ... FAILED", "10 failed, 2 passed", "npm ERR! code 1",
              "Segmentation fault (core dumped)", "CUDA out of memory", 'level=error msg="x"']
    others = ["cc -Werror -c error.c", "val_error: 0.3", "test error::parse ... ok", "errors: none",
              "ok. 3 passed; 0 failed; 1 ignored", "failed: 0", "terrors", "err= 0: pid=5"]
    made = Timeline()
    for text in errors + others:
        made.line(text)
    page = report(made.end().save(), "--export-html", "-")
    lines = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["runs"][0]["lines"]
    assert [text for _, _, text, kind in lines if kind] == errors


@slow
def test_a_click_on_a_ranks_row_finds_that_ranks_line():
    with Browser() as page:
        for count in (3, 12):
            show(page, *[Timeline(rank=rank).sample(1).wait(100 + 50 * rank).line(f"from {rank}")
                         .wait(1000).end().save(f"{rank}.jsonl") for rank in range(count)])
            page.click(at(page, 0.1, ".row:last-child"))
            assert chosen(page).endswith(f"from {count - 1}")
            assert f"\nrank {count - 1}\n" in page.text("#tip")
            page.click(at(page, 0.1))
            assert chosen(page).endswith("from 0")


def with_everything():
    """A run that has every panel and table, and hostile text in each."""
    made = Timeline(argv=[NASTY], counts_copies=True, options={"time": [NASTY, "hot", "absent"]})
    made.mark(NASTY, "begin").line(NASTY * 5)
    made.add("frame", id=1, caller=2, function=NASTY, file="/src/a.cu", line=7)
    made.add("frame", id=2, function="main", file="/src/main.cu", line=3)
    for pid, label in ((101, NASTY), (102, "python3 solver.py")):
        made.add("process", event="start", pid=pid, name="python3", coverage="preload")
        made.add("usage", pid=pid, label=label)
    for name in (NASTY, "hot"):
        made.add("function", name=name, symbol=name, function=name, module=NASTY)
    for second, (first, other) in enumerate([(100, 20), (100, 400), (100, 400), (0, 50)]):
        shares = {"100": MIB, "102": other * MIB, **({"101": first * MIB} if first else {})}
        made.sample(1 + first + other, procs=len(shares), rss_by_pid=shares, anon_bytes=MIB,
                    file_bytes=MIB, shmem_bytes=MIB, swap_bytes=MIB, gpu_memory_bytes=GIB << second,
                    gpu_own_bytes=GIB // 2, gpu_util_percent=10 + 20 * second)
        made.add("heap", pid=102, in_use_bytes=(40 - 10 * second) * MIB,
                 held_bytes=(1 + 2 * second) * MIB)
        start = made.t_ns
        made.call("pin", 100, bytes=64 * MIB, addr=hex(second + 1 << 32), stack=1)
        made.call("function", 400, name=NASTY, rss_before_bytes=9 * MIB, rss_after_bytes=MIB)
        made.wait(500)
        for op, name, fields in (("function", NASTY, {"count": 1}),
                                 ("function", "hot", {"total_ns": 50 * MS}),
                                 ("copy_pageable", None, {"total_ns": 100 * MS, "bytes": GIB})):
            made.add("counts", op=op, **{"name": name, "count": 1000, "start_ns": start,
                                         "end_ns": made.t_ns, "wall_ns": fields.get("total_ns"),
                                         **fields})
    return made.end()


@slow
def test_processes_heap_copies_gpu_and_functions():
    with Browser() as page:
        show(page, with_everything().save())
        assert page.evaluate("document.images.length") == 0

        assert f"largest: {NASTY} (101) 100 MiB" in tip_at(page, 0.5)
        assert "largest: python3 solver.py (102) 400 MiB" in tip_at(page, 1.5)
        assert max(painted(page, panel("By process"), "blue", 1.1, 2.9)) > 0.9
        assert painted(page, panel("By process"), "orange", 2.1, 2.9)
        assert not painted(page, panel("By process"), "orange", 3.1, 4), "it had gone"
        holders = page.table("#processes")[:2]
        assert [(row["at the peak"], row["RSS"], row["share"]) for row in holders] == [
            ("python3 solver.py", "400.0 MiB", "80%"), (NASTY, "100.0 MiB", "20%")]

        for words in ("heap in use 20 MiB", "heap held 5 MiB", "whole devices 4 GiB",
                      "GPU busy 50%", "this job 512 MiB", "pinned 192 MiB",
                      "copied, pageable 2.3 GiB", "hot 115 ms", "400 ms, 8 MiB less RSS"):
            assert words in tip_at(page, 2.3), page.text("#tip")
        for name, colour in (("Memory", "orange"), ("Heap", "orange"), ("GPU memory", "purple"),
                             ("GPU busy", "purple"), ("Copied so far", "pink"),
                             ("Time so far", "blue")):
            early, late = (painted(page, panel(name), colour, t, t + 0.5) for t in (0.3, 3.3))
            assert early and late and max(early) + 0.05 < min(late), name
        assert painted(page, "[data-function]", "blue", 0.2, 0.4)
        assert not painted(page, "[data-function]", "blue", 0.6, 1)

        assert "peak 40.0 MiB in use   last 10.0 MiB in use, 7.0 MiB freed" in page.text(".summary")
        calls = {row["calls"]: row for row in page.table("#calls")}
        copies = calls["copy_pageable"]
        assert (copies["count"], copies["bytes"], copies["total"]) == ("4000", "4.0 GiB", "400 ms")
        functions = {row["functions"]: row for row in page.table("#functions") if "count" in row}
        assert (functions[NASTY]["count"], functions[NASTY]["of run"]) == ("4", "40%")
        assert (functions["hot"]["count"], functions["hot"]["total"]) == ("4000", "200 ms")
        assert functions["absent"]["count"] == "could not be seen"
        assert calls[f"{NASTY} a.cu:7"]["count"] == "4"
        page.click("#calls summary")
        assert page.table("#calls")[1]["calls"].endswith("main /src/main.cu:3")

        compare(page, "made.jsonl", "made.jsonl")
        assert [row["run"] for row in page.table("#processes")] == ["before"] * 3 + ["after"] * 3
        assert painted(page, panel("Heap"), "orange", 0, 4) and "solver.py" in tip_at(page, 1.5)
        assert page.table("#comparison")[0]["before"] == "4.00 s"
        assert page.evaluate("document.images.length") == 0


@slow
def test_a_comparison_says_what_it_draws():
    for number in range(3):
        with_everything().save(f"before/{number}.jsonl")
    with Browser() as page:
        compare(page, "before", with_everything().save())
        keys = page.evaluate("[...document.querySelectorAll('#parts .heading span')]"
                             ".map(key => [key.textContent, key.firstChild.style.color])")
        assert len(keys) > 10 and [words for words, colour in keys if colour in (
            "var(--blue)", "var(--orange)")] == ["before (only run 2 of 3)", "after"]
        assert "The comparison has the medians" in page.text("#caveats")
        assert "Summary of before (only run 2 of 3)" in page.texts("h2")
        assert ["peak 40.0 MiB in use" in text for text in page.texts(".summary")] == [True] * 2


@slow
def test_shared_pages_count_once():
    made = Timeline()
    for _ in range(10):
        made.wait(100).sample(900, procs=9, unique_bytes=110 * MIB)
    with Browser() as page:
        show(page, made.end().save())
        assert "Peak about 110.0 MiB, with shared pages counted once." in page.text("#headline")
        assert "RSS 900 MiB\nshared pages counted once 110 MiB" in tip_at(page, 0.5)


def test_the_most_that_was_freed_but_held():
    made = Timeline().sample(1)
    for mib in (1, 30, 2):
        made.wait(100).add("heap", pid=100, in_use_bytes=MIB, held_bytes=mib * MIB)
    page = report(made.end().save(), "--export-html", "-")
    assert "2.0 MiB freed but held (earlier 30.0 MiB)" in page


@slow
def test_a_narrow_window_cuts_nothing_off():
    path = with_everything().save()
    with Browser(340, 700) as page:
        for open_page in (lambda: show(page, path), lambda: compare(page, path, path)):
            open_page()
            for seconds in (0.1, 2, 3.9):
                tip_at(page, seconds)
                width = page.evaluate("document.documentElement.clientWidth")
                assert page.evaluate("document.documentElement.scrollWidth") == width
                assert page.evaluate("byId('tip').scrollWidth <= byId('tip').clientWidth")
                boxes = page.boxes("#tip, #parts .heading span, .callout")
                assert len(boxes) > 10 and all(0 <= b["left"] < b["right"] <= width for b in boxes)
                tip, memory = page.boxes("#tip")[0], page.boxes(panel("Memory"))[0]
                assert 0 <= tip["top"] < tip["bottom"] <= 700
                assert tip["top"] >= memory["bottom"] or tip["bottom"] <= memory["top"]
            boxes = page.boxes("td, .summary")
            assert len(boxes) > 50 and all(0 <= b["left"] and b["right"] <= width for b in boxes)
            assert "count" in page.evaluate("[...document.querySelectorAll('#calls td')].map("
                                            "td => getComputedStyle(td, '::before').content) + ''")
        page.resize(1400, 700)
        wait_for(lambda: not page.texts("#calls .stacked"))
        wait_for(lambda: page.evaluate("chart.canvas.width") > 800)


def profiled(*seconds, first_id=1, **fields):
    """Each second is a dictionary from a stack, as in "main;parse", to its milliseconds."""
    made = Timeline(options={"profile": True}, **fields).sample(1)
    names = {name for second in seconds for stack in second for name in stack.split(";")}
    ids = {name: number for number, name in enumerate(sorted(names), first_id)}
    for name, number in ids.items():
        made.add("frame", id=number, function=name, module="/home/me/job")
    for second in seconds:
        stacks = [";".join(str(ids[name]) for name in stack.split(";")) + f" {int(ms * MS)}"
                  for stack, ms in second.items()]
        start = made.t_ns
        made.wait(1000).add("profile", start_ns=start, samples=100, stacks=stacks)
    return made


def frames(page):
    """Each frame's name, and its width in percent."""
    return dict(page.evaluate("[...byId('frames').children]"
                              ".map(e => [e.textContent, Math.round(parseFloat(e.style.width))])"))


def frame(page, name):
    index = page.texts("#frames div").index(name)
    return f"#frames div:nth-child({index + 1})"


def redness(page, name):
    colour = page.evaluate(f"getComputedStyle(document.querySelector('{frame(page, name)}'))"
                           ".backgroundColor")
    red, green, _ = map(float, re.findall(r"[\d.]+", colour))
    return red - green


@slow
def test_the_flame_graph():
    run = profiled({"main;load": 750, f"main;load;{NASTY}": 250},
                   {"main;solve": 500, "main;solve;solve_more": 500}, {})
    with Browser() as page:
        show(page, run.end().save())
        assert frames(page) == {"all": 100, "main": 100, "load": 50, NASTY: 13, "solve": 50,
                                "solve_more": 25}
        page.hover(page.point(frame(page, NASTY)))
        assert page.text("#frame") == f"{NASTY} 250 ms (12.5%)"
        assert page.evaluate("document.images.length") == 0

        page.click(frame(page, "load"))
        assert frames(page) == {"all": 100, "main": 100, "load": 100, NASTY: 25}
        page.press("ArrowRight", "ArrowDown")
        assert frames(page)["solve_more"] == 100
        page.click(frame(page, "all"))

        page.click("#flame-search")
        page.press(*"SOLVE")
        assert page.text("#flame-found") == "found: 1 s (50%)", "nested matches count once"
        assert redness(page, "solve_more") != redness(page, "load")
        page.press("Enter", "/")
        assert frames(page)["solve"] == 100 and page.text("#flame-found").startswith("not found")

        page.evaluate("show(0.2e6, 0.4e6)")
        assert frames(page) == {"all": 100, "main": 100, "load": 100, NASTY: 25}
        assert page.text("#frame") == "main 400 ms (100%)"
        assert page.text("#flame-range") == (
            "CPU time, 0.200 s to 0.600 s, estimated from the samples of 0.000 s to 1.000 s")
        page.drag(at(page, 0.3), at(page, 0.5))
        assert page.text("#frame").startswith("main 200 ms")
        page.evaluate("show(2.2e6)")
        assert page.text("#frame") == "No samples fall in this range."

        page.resize(340, 700)
        page.open("page.html", "dark")
        page.tap(frame(page, NASTY))
        assert frames(page)[NASTY] == 100 and page.text("#frame").endswith("250 ms (12.5%)")
        assert page.evaluate("document.body.scrollWidth") <= 340

        show(page, ten_seconds().save())
        assert not page.is_shown("#flame")


@slow
def test_flame_graphs_of_several_runs():
    for number, ms in enumerate((100, 300)):
        before = profiled({"main;same": 400, "main;slower": ms, "main;gone": 200}).end()
        before.save(f"before/{number}.jsonl")
    after = profiled({"main;same": 400, "main;slower": 600}, first_id=7).end().save()
    with Browser() as page:
        compare(page, "before", after)
        assert redness(page, "gone") < -0.1 and redness(page, "slower") > 0.2
        assert abs(redness(page, "same")) < 0.03
        page.hover(page.point(frame(page, "slower")))
        assert page.text("#frame") == "slower before: 200 ms (25%), after: 600 ms (60%), +400 ms"

        compare(page, ten_seconds().save("plain.jsonl"), after)
        assert "only after has samples" in page.text("#flame-range")

        show(page, *[profiled({f"work{rank}": 1000}, rank=rank,
                              start_unix_us=1_800_000_000_000_000 + rank * 1_000_000)
                     .end().save(f"{rank}.jsonl") for rank in range(2)])
        assert page.text("#frame") == "all 2 s (100%)" and "sum of 2" in page.text("#flame-range")
        page.drag(at(page, 1.2), at(page, 1.8))
        assert frames(page) == {"all": 100, "work1": 100}


@slow
def test_more_than_two_sides():
    for side in range(6):
        for number in range(2):
            made = profiled({"work": 100 * (side + 1)}, argv=[f"./job{side}"])
            made.sample(10 + side).wait(500 * side + number).end().save(f"{side}/{number}.jsonl")
    with Browser() as page:
        for count in (3, 6):
            show(page, *map(str, range(count)))
            assert page.text("h1").startswith(f"{count} sides: ")
            assert f"./job{count - 1}" in page.text("header #explanation")
            assert page.texts("#parts .heading span")[:count] == [
                f"side {side + 1} (only run 1 of 2)" for side in range(count)]
            assert painted(page, panel("Memory"), "green", 1.6, 1.9)
            page.evaluate("byId('flame-kind').focus()")
            page.press("ArrowDown")
            assert page.text("#frame").endswith("(100%), side 3: 300 ms (100%), +200 ms")
    assert "./job2" in report("0", "1", "2", "--export-svg", "-")


@slow
def test_a_large_profile_is_thinned():
    def stack(number):
        return ";".join(f"{'<' * 150}{(number * 7 + depth) % 3001}" for depth in range(60))
    seconds = [{"heavy": 500, **{stack(250 * second + i): 2 for i in range(250)}}
               for second in range(12)]
    with Browser() as page:
        show(page, profiled(*seconds).end().save())
        assert Path("page.html").stat().st_size < 2_000_000
        page.hover(page.point(frame(page, "heavy")))
        assert page.text("#frame") == "heavy 6 s (50%)"


def test_recorded_runs():
    os.environ.update(mock_cuda.environment(MOCK_COSTS="1"))
    paying = target(ROOT / "examples/paying.cu", "-g", "-D_GNU_SOURCE", f"-DBYTES={16 * MIB}UL",
                    *mock_cuda.static_runtime(), before=("-x", "c"))
    record("--export-html", "cuda.html", paying)
    record("--export-html", "crash.html", PYTHON, "-c", "import os; print('x\\ty'); os.abort()",
           status=-6)
    with Browser() as page:
        page.open("cuda.html")
        rows = page.table("#calls")
        copied = {row["calls"].split()[0]: row[""] for row in rows if "cop" in row.get("", "")}
        assert copied == {"stage_witness": "copied 10 times", "stage_scratch": "no copy seen"}
        assert [row["bytes"] for row in rows if "copy_pinned" in row["calls"]] == ["160.0 MiB"]
        page.evaluate("plot.focus()")
        page.press("End")
        assert "copied, pinned 160 MiB" in page.text("#tip")

        page.open("crash.html")
        assert "SIGABRT" in page.text("#headline.failed") and listed(page) == ["x       y"]


@slow
def test_every_shape_of_page():
    long = Timeline()
    for i in range(20_000):
        long.wait(4000).sample(9000 if i == 10_001 else 100 + i % 2).line(f"{i} {'x' * 20}")
    ranks = [ten_seconds(rank=rank).save(f"{rank}.jsonl") for rank in range(40)]
    with Browser() as page:
        show(page, long.end().save())
        assert "8.8 GiB" in tip_at(page, 40_008), page.text("#tip")
        page.evaluate("plot.focus()")
        page.press(*"+" * 40, "/", *"19999")
        assert page.text("#count").startswith("1 of")

        show(page, Timeline("none").save())
        assert "calls could not be seen" in tip_at(page, 0, ".row")
        assert page.text("#findings").strip() and "No output" in page.text("#none")

        show(page, *ranks)
        assert "clocks may differ" in page.text("#caveats") and "\nrank " in tip_at(page, 5)

        compare(page, ranks[0], Timeline(argv=[NASTY]).sample(300).wait(5000).end().save())
        assert "2.00× faster" in page.text("#headline")
        assert all(len(painted(page, panel("Memory"), colour, 0, 5)) > 300
                   for colour in ("blue", "orange"))
        assert "before\n    RSS 800 MiB" in tip_at(page, 7.5)
        assert "after\n    not running" in page.text("#tip")
