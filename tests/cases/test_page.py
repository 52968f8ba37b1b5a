"""The HTML page in a real browser. Each test also fails on a console error or a request."""
from support import BENCHLINE, MIB, report, run
from support.browser import Browser
from support.synthetic import Timeline

NASTY = "</script><img src=x onerror=console.log(1)><!--"
COLOURED_PIXELS = """(() => {
    const canvas = document.getElementById('chart');
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4)
        count += data[i + 3] > 200 && Math.abs(data[i] - %d) + Math.abs(data[i + 2] - %d) < 12;
    return count;
})()"""
BLUE, ORANGE = (0x2f, 0xde), (0xd9, 0x0a)


def ten_seconds(**fields):
    made = Timeline(argv=[NASTY], **fields).mark("load", "begin").line(NASTY)
    for second in range(9):
        made.sample(100 * (second + 1)).line(f"step {second}")
        made.call("pin", 1000, bytes=MIB, addr=hex(second + 1 << 24))
    made.add("enter", op="trim", name="malloc_trim", pid=100, tid=100)
    return made.wait(1000).end()


def test_pointer_and_keyboard():
    report(ten_seconds().save(), "--export-html", "page.html")
    with Browser() as page:
        page.open("page.html")
        assert NASTY in page.text("h1") and NASTY in page.text("#line-0")
        assert page.evaluate("document.images.length") == 0
        assert page.evaluate(COLOURED_PIXELS % BLUE) > 300
        assert page.text("#range") == "all 10 s"

        page.hover(page.point("#plot", 0.5))
        for words in ("RSS 500 MiB", "pinned 4 MiB", "phase load", "cudaHostRegister 1 s"):
            assert words in page.text("#tip")
        page.hover(page.point("#plot", 0.97))
        assert "malloc_trim 1 s, thread 100, never returned" in page.text("#tip")

        page.drag(page.point("#plot", 0.2), page.point("#plot", 0.4))
        assert page.text("#range").startswith("1.2") and " to 3.4" in page.text("#range")

        page.press("/", *"STEP 7")
        assert page.text("#count") == "1 of 10 lines"
        page.click("#line-0")
        assert page.text("#tip").startswith("7.000 s\nRSS 800 MiB")
        start, _, _, end, _ = page.text("#range").split()
        assert 5 < float(start) < 7 < float(end) < 9

        page.open("page.html", "dark")
        background = "getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(background) == "rgb(13, 17, 23)"
        page.press(*["Tab"] * 5, "+")
        assert page.text("#range") == "2.50 s to 7.50 s"
        page.press("ArrowRight", "Enter")
        assert "step 5" in page.text("[aria-selected=true]")
        page.press("0", "Tab", "Tab", "End")
        assert page.text("#range") == "all 10 s" and page.text("#tip").startswith("8.000 s")
        page.click("#theme")
        assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_every_shape_of_page():
    long = Timeline()
    for i in range(20_000):
        long.wait(4000).sample(9000 if i == 10_001 else 100 + i % 2).line(f"{i} {'x' * 200}")
    report(long.end().save(), "--export-html", "long.html")
    report(Timeline("none").save(), "--export-html", "empty.html")
    ranks = [ten_seconds(rank=rank).save(f"{rank}.jsonl") for rank in range(40)]
    report(*ranks, "--export-html", "ranks.html")
    after = Timeline().sample(300).wait(5000).end().save()
    run(BENCHLINE, "--compare", ranks[0], after, "--export-html", "compare.html", check=True)

    with Browser() as page:
        page.open("long.html")
        assert "of 20000 lines are kept" in page.text("#caveats")
        assert page.evaluate("document.querySelectorAll('*').length") < 300
        page.evaluate("document.getElementById('plot').focus()")
        page.press("+")
        page.press("ArrowLeft", "ArrowRight")
        assert "8.8 GiB" in page.text("#tip"), page.text("#tip")
        page.press(*"+" * 40, "/", *"19999")
        assert page.text("#count").startswith("1 of")

        page.open("empty.html")
        page.hover(page.point("#plot", 0))
        assert "calls could not be seen" in page.text("#tip") and page.text("#findings").strip()

        page.open("ranks.html")
        page.hover(page.point("#plot"))
        assert "clocks may differ" in page.text("#caveats") and "\nrank " in page.text("#tip")

        page.open("compare.html")
        assert page.text("#headline").startswith("Wall time went from 10.0 s to 5.00 s")
        assert min(page.evaluate(COLOURED_PIXELS % colour) for colour in (BLUE, ORANGE)) > 300
        page.hover(page.point("#plot", 0.8))
        assert "before\n    RSS 800 MiB" in page.text("#tip")
        assert "after\n    not running" in page.text("#tip")
