#!/usr/bin/env python3
"""What benchline costs, beside its peers. Prints the figures of docs/performance.md and
docs/buffering.md. Arguments pick rows by the names of the functions below."""
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import support
from peers import (
    figure,
    interleave,
    percent,
    printed_ns,
    ratio_row,
    row,
    seconds,
    wall,
)
from support import BENCHLINE, MIB, need, producers, target
from support.terminal import Terminal

B = [BENCHLINE, "-o", "t.jsonl"]


def load():
    return target("bench_load.c", "-O2")


def timing(*argv, **options):
    return lambda: wall(argv, **options)


def self_timing(*argv, **options):
    return lambda: printed_ns(argv, **options)


def start_up():
    need("/usr/bin/time", "stdbuf")
    true = shutil.which("true")
    results = interleave(
        300,
        benchline=timing(*B, true),
        bare=timing(true),
        **{"time stdbuf": timing("/usr/bin/time", "stdbuf", "-oL", true)},
    )
    ratio_row("Start to exit of `true`", results, "time stdbuf", 1.0)


def series():
    """With its summary, so that each side pays for the analysis."""
    true, runs = shutil.which("true"), 100

    def per_run():
        shutil.rmtree("runs", ignore_errors=True)
        return wall([BENCHLINE, "-o", "runs", "--runs", runs, true]) / runs

    def singly():
        return statistics.mean(wall([*B, true]) for _ in range(runs))

    results = interleave(15, benchline=per_run, **{"a single run": singly})
    ratio_row(f"Each of `--runs {runs} true`", results, "a single run", 1.0)


def lines():
    need("ts", "unbuffer")
    million = [load(), "lines", 1_000_000]
    results = interleave(
        7, benchline=timing(*B, *million), stdbuf=timing("stdbuf", "-oL", *million)
    )
    results["stdbuf and ts"] = [wall(["sh", "-c", f"stdbuf -oL {load()} lines 1000000 | ts %.s"])]
    results["unbuffer"] = [wall(["unbuffer", *million])]
    ratio_row("A million short lines to a file", results, "stdbuf", 1.1)
    wall([*B, *million])
    assert Path("t.jsonl").read_text().count('"type":"line"') == 1_000_000


def keep():
    million = [load(), "lines", 1_000_000]
    results = interleave(15, benchline=timing(*B, "-b", "keep", *million), bare=timing(*million))
    ratio_row("The same with `-b keep`", results, "bare", 1.5)


def bulk():
    for work, kind, reader in (
        ("binary, to /dev/null", "zeros", ""),
        ("binary, to a pipe", "zeros", "| wc -c"),
        ("text, to /dev/null", "text", ""),
    ):
        command = f"{load()} {kind} 1024"
        results = interleave(
            7,
            benchline=timing("sh", "-c", f"{' '.join(B)} {command} {reader}", stdout=os.devnull),
            cat=timing("sh", "-c", f"{command} | cat {reader}", stdout=os.devnull),
        )
        ratio_row(f"1 GiB of bulk output, {work}", results, "cat", 1.25)


def on_a_terminal(*argv):
    terminal = Terminal(*argv)
    terminal.finish()
    return int(terminal.seen.split()[0]) / 1e9


def calls():
    need("ltrace", "uftrace")
    trimmer, static = target("trimmer.c"), target("trimmer.c", "-static")
    ltrace = self_timing("ltrace", "-T", "-o", "trace", "-e", "malloc_trim", trimmer, "timed", 5000)
    uftrace = self_timing(
        "uftrace", "record", "--force", "-F", "malloc_trim", trimmer, "timed", 200_000
    )
    results = interleave(
        7,
        burst=self_timing(*B, trimmer, "timed", 200_000),
        ltrace=ltrace,
        uftrace=uftrace,
        bare=self_timing(trimmer, "timed", 200_000),
        traced=self_timing(*B, static, "timed", 5000),
        terminal=lambda: on_a_terminal(*B, trimmer, "timed", 10_000),
        spaced=self_timing(*B, load(), "spaced", 3000),
    )
    peers = {name: results[name] for name in ("ltrace", "uftrace", "bare")}
    ratio_row(
        "One call in a burst of cheap ones",
        {"benchline": results["burst"], **peers},
        "ltrace",
        1 / 30,
    )
    for work, name, limit in (
        ("One call with all its readings", "spaced", 1 / 10),
        ("One call in a burst, on a terminal", "terminal", None),
        ("A call under ptrace", "traced", 1 / 2),
    ):
        ratio_row(work, {"benchline": results[name], "ltrace": results["ltrace"]}, "ltrace", limit)


def functions():
    """What --time adds to a call. Both tools must have counted every call."""
    need("uftrace")
    hot = target("timed/hot.c", "-O2")

    def added(*prefix, threads=1):
        return lambda: (printed_ns([*prefix, hot, threads]) - printed_ns([hot, threads])) / 1000

    def nanoseconds(value):
        return f"{value * 1e9:.0f} ns"

    ours = [*B, "--time", "hot"]
    results = interleave(9, benchline=added(*ours), two=added(*ours, threads=2),
                         uftrace=added("uftrace", "record", "--no-libcall", "-P", "^hot$"))
    assert support.facts("t.jsonl")["functions"]["hot"]["count"] in (2_000_000, 4_000_000)
    assert re.search(rb" 2000000 +hot\n", support.run("uftrace", "report").stdout)
    two = results.pop("two")
    ratio_row("Added to a call by `--time`", results, "uftrace", 0.75, nanoseconds)
    # The margin is for noise.
    ratio_row("The same in two threads", {"benchline": two, "one thread": results["benchline"]},
              "one thread", 1.05, nanoseconds)


def cpu_share(pid, duration=3):
    def used():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    before = used()
    time.sleep(duration)
    return (used() - before) / duration


def sampling_share(*shape):
    job = subprocess.Popen(
        [*B, "-q", load(), *map(str, shape)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    job.stdout.readline()
    time.sleep(1)
    shares = [cpu_share(job.pid, 1.5) for _ in range(3)]
    job.communicate()
    stretched = re.search(
        r"stretched from 10 ms to at most ([\d.]+ \w+)", Path("t.jsonl").read_text()
    )
    return shares, f", stretched to {stretched[1]}" if stretched else ""


def sampling():
    need("pidstat", "pgrep")
    peers = interleave(
        9,
        pgrep=timing("sh", "-c", "ps -o rss= -p $(pgrep -n -x python3 || echo 1)"),
        pidstat=timing("pidstat", "-r", "-p", os.getpid()),
    )
    peers = "; ".join(f"{name} {figure(values)} a run" for name, values in peers.items())
    waker = subprocess.Popen([load(), "wake"], stdin=subprocess.PIPE)
    floor = [cpu_share(waker.pid, 1.5) for _ in range(3)]
    waker.communicate()
    peers += f"; only waking up {figure(floor, percent)} of a core"
    for work, shape, limit in (
        ("one idle process", ("sleep", 0), 0.01),
        ("one busy process", ("hold", 16), 0.01),
        ("a busy one of 8 GiB", ("hold", 8192), 0.01),
        ("200 processes", ("processes", 200), 0.03),
        ("1,000 threads", ("threads", 1000), 0.03),
    ):
        shares, stretched = sampling_share(*shape)
        row(
            f"Sampling every 10 ms, {work}",
            f"{figure(shares, percent)} of a core{stretched}",
            peers,
            f"target {limit:.0%}",
            statistics.median(shares) < limit,
        )
        peers = ""


def jobs():
    Path("unit.c").write_text("int f(int x) { return x * x; }\n")
    Path("Makefile").write_text("all: $(shell seq 334)\n%:\n\t@cc -c unit.c -o /dev/null\n")
    for work, argv, rounds, limit in (
        ("A CPU-bound job", [load(), "compute", 1500], 15, 1.01),
        ("A malloc-heavy job", [load(), "allocate", 50], 101, 1.01),
        ("A build that starts 1,000 processes", ["make", "-s", "-j2"], 5, 1.10),
    ):
        ratio_row(
            work, interleave(rounds, benchline=timing(*B, *argv), bare=timing(*argv)), "bare", limit
        )


def real_jobs():
    """Each writes to a file of its own. Any finding is named beside the job."""
    need("gawk", "gzip", "xz", "node", "java", "gfortran", "g++", "perl", "ruby", "jq")
    Path("n").write_text("".join(f"{i} {i * 7919 % 10007} row\n" for i in range(1_000_000)))
    Path("sum.f90").write_text("do i = 1, 1000000\nread (*, *) x\nend do\nprint *, x\nend\n")
    Path("Sum.java").write_text("class Sum { public static void main(String[] a) { long x = 1; "
                                "for (long i = 0; i < 500000000L; i++) x = x * 31 + i; "
                                "System.out.println(x); } }")
    wall(["sh", "-c", "gfortran -O2 sum.f90 -o sum && javac Sum.java"])
    node = "let x = 1; for (let i = 0; i < 1e8; i++) x = (x * 31 + i) | 0; console.log(x)"
    flood = f"{support.PYTHON} -c 'for i in range(200000): print(i, i / 2)' >o"
    data = "import csv; csv.writer(open(\"o\", \"w\")).writerows([i, i / 2] for i in range(500000))"
    Path("flood.cc").write_text("#include <iostream>\nint main() { std::ios::sync_with_stdio(0); "
                                "for (int i = 0; i < 5000000; i++) std::cout << i << '\\n'; }")
    wall(["g++", "-O2", "flood.cc", "-o", "flood"])
    for work, script, limit in (
        ("`sed`", "sed s/row/line/ n >o", 1.05),
        ("`grep`, `cut`, `wc`", "grep row n | cut -d' ' -f2 | wc >o", 1.05),
        ("`gawk`, `sort`, `uniq`", "gawk '{print $2}' n | sort | uniq -c >o", 1.05),
        ("`seq`, `tr`, `jq`", "seq 500000 | tr 0 1 | jq '. + 1' >o", 1.05),
        ("Python that prints its data", flood, 1.05),
        ("C that prints its data", f"{load()} lines 2000000 >o", 1.05),
        ("C++ that prints its data", "./flood >o", 1.05),
        ("Perl that prints into a pipe", "perl -e 'print qq($_\\n) for 1..2000000' | wc >o", 1.05),
        ("Ruby that prints its data", "ruby -e '1000000.times { |i| puts i }' >o", 1.05),
        ("Python that writes a CSV file", f"{support.PYTHON} -c '{data}'", 1.01),
        ("`gzip`", "gzip -c n >o", 1.01),
        ("`xz`", "xz -1 -T1 -c n >o", 1.01),
        ("Building benchline's shim", f"make -sB -C {support.ROOT} BUILD=$PWD/b "
                                      "$PWD/b/lib/benchline/libbenchline.so", 1.1),
        ("Fortran that reads stdin", "./sum <n >o", 1.01),
        ("Node", f"node -e '{node}' >o", 1.01),
        ("The JVM", "java Sum >o", 1.01),
    ):
        rounds = 3 if "make" in script else 21
        results = interleave(rounds, benchline=timing(*B, "sh", "-c", script),
                             bare=timing("sh", "-c", script))
        wall([*B, "sh", "-c", script])
        found = "".join(f", `{code}`" for code in support.findings("t.jsonl"))
        ratio_row(work + found, results, "bare", limit)


def profile():
    """At the same rate as perf. Its time to start and stop is left in, as a user would see it."""
    need("perf", "g++")
    Path("regex.cc").write_text('#include <regex>\nint main() { std::regex pattern("a+b"); }')
    for work, argv, rounds in (
        ("a CPU-bound job", [load(), "compute", 1500], 15),
        ("a C++ compilation", ["g++", "-c", "regex.cc"], 9),
    ):
        perf = ["perf", "record", "-q", "-F", 100, "-e", "cpu-clock", "--call-graph", "dwarf"]
        results = interleave(rounds, benchline=timing(*B, "--profile", *argv), bare=timing(*argv),
                             **{"perf record": timing(*perf, *argv)})
        ratio_row(f"`--profile` of {work}", results, "bare", 1.02)
        wall([*B, "--profile", *argv])  # each run deletes the timeline of the one before
        ours, theirs = (Path(name).stat().st_size / 1024 for name in ("t.jsonl", "perf.data"))
        row("Its file", f"{ours:.0f} KiB", f"perf {theirs:.0f} KiB",
            f"{ours / theirs:.2f} × perf, target 0.1", ours <= theirs / 10)


def heap():
    need("heaptrack", "g++")
    Path("regex.cc").write_text('#include <regex>\nint main() { std::regex pattern("a+b"); }')
    Path("loop.c").write_text(
        "#include <stdlib.h>\nint main(void) { static void *volatile kept[1024];\n"
        "for (long i = 0; i < 30000000; i++) free(kept[i % 1024]), kept[i % 1024] = malloc(30); }")
    wall(["cc", "-O2", "loop.c", "-o", "loop"])
    words = "d = {str(i): [i] * (i % 90) for i in range(500000)}; sorted(d)"
    for work, argv, limit in (
        ("a C++ compilation", ["g++", "-c", "regex.cc"], 1.05),
        ("Python that fills a dict", [support.PYTHON, "-c", words], 1.05),
        ("a loop of `malloc` and `free`", ["./loop"], 1.5),
    ):
        results = interleave(9, benchline=timing(*B, "--heap", *argv), bare=timing(*argv))
        if argv[0] != "g++":  # heaptrack does not follow it into the compiler proper
            results["heaptrack"] = [wall(["heaptrack", "-o", "trace", *argv])]
        ratio_row(f"`--heap` of {work}", results, "bare", limit)


def refaults():
    """The estimate from one run, beside the difference between runs with and without trims."""
    batches = target(support.ROOT / "examples/batches.c", "-O2")
    for pages, tunables in (("normal", ""), ("huge", "glibc.malloc.hugetlb=1")):
        for share, sizes in (("all", [256] * 6), ("a quarter", [256, 64]), ("none", [256])):
            def facts(side):
                support.record(batches, side, *sizes, path=f"{side}/{time.time_ns()}.jsonl",
                               env={"GLIBC_TUNABLES": tunables})
                return support.facts(max(Path(side).iterdir()))

            for side in ("keep", "trim"):
                shutil.rmtree(side, ignore_errors=True)
                Path(side).mkdir()
            pairs = [(facts("keep"), facts("trim")) for _ in range(7 if share == "all" else 41)]
            trims = [trim["calls"]["trim"] for _, trim in pairs]
            true = statistics.median(after_first_batch(trim) - after_first_batch(keep)
                                     for keep, trim in pairs) / 1e9
            estimate = statistics.median(trim["refault_ns"] for trim in trims) / 1e9
            rough = any(trim.get("refault_rough") for trim in trims)
            result, met = "", estimate == 0
            if share != "none":
                compared = support.run(BENCHLINE, "--compare", "keep", "trim", "--export-json", "-")
                compared = json.loads(compared.stdout)["comparison"]
                blamed = compared["causes_ns"]["trimming"] / compared["wall"]["change"]
                result = f"{estimate / true:.2f} ×; `--compare` gives trimming {blamed:.0%}"
                met = None if rough else 0.75 <= estimate / true <= 1.25 and 0.7 <= blamed <= 1.3
            row(f"Faulting back {share} of what was trimmed, {pages} pages",
                f"estimate {seconds(estimate)}{', called rough' * rough}",
                f"A/B {'-' * (true < 0)}{seconds(abs(true))}", result, met)


def after_first_batch(facts):
    """Time in the later batches, which is where the two sides differ outside the trims."""
    return sum(phase["wall_ns"] for phase in facts["phases"] if phase["name"] == "later")


def launcher_peak(count):
    script = f"{target('trimmer.c')} alternate {count} >&2; grep VmHWM /proc/$PPID/status"
    done = subprocess.run(
        [*B, "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    return int(done.stdout.split()[1]) / 1024


def memory():
    short, long = launcher_peak(100_000), launcher_peak(1_000_000)
    row(
        "The launcher's memory, 100,000 and 1,000,000 lines and calls",
        f"{short:.1f} and {long:.1f} MiB",
        "",
        "target 16 MiB, and flat",
        long < 16 and long < short + 2,
    )


def report():
    need("jq")
    results = {}
    for count in (25_000, 250_000):
        wall([BENCHLINE, "-o", f"{count}.jsonl", target("trimmer.c"), "alternate", count])
        results[count] = interleave(
            5,
            benchline=timing(BENCHLINE, "--report", f"{count}.jsonl"),
            jq=timing("jq", "empty", f"{count}.jsonl"),
        )
        size = Path(f"{count}.jsonl").stat().st_size / MIB
        ratio_row(f"`--report` of {size:.0f} MiB", results[count], "jq", 1 / 5)


def stamps():
    for work, gap_us, count in (
        ("a line every 5 ms", 5000, 400),
        ("a line every 20 µs", 20, 50_000),
    ):
        wall([*B, load(), "stamps", count, gap_us])
        records = support.read_timeline("t.jsonl")
        # A mark carries the program's own clock into the timeline's.
        (mark,) = [record for record in records if record["type"] == "mark"]
        origin = int(mark["name"]) - mark["t_ns"]
        lags = sorted(
            (r["t_ns"] + origin - int(r["text"])) / 1e9 for r in records if r["type"] == "line"
        )
        worst = lags[len(lags) * 99 // 100]
        row(
            f"A line's stamp after its write, {work}",
            f"median {seconds(lags[len(lags) // 2])}, "
            f"99% within {seconds(worst)}, worst {seconds(lags[-1])}",
            "",
            "target 2 ms, judged on the 99%",
            worst < 0.002,
        )


def buffering():
    need("stdbuf", "unbuffer")
    prefixes = {
        "bare": [],
        "`stdbuf -oL`": ["stdbuf", "-oL"],
        "`unbuffer`": ["unbuffer"],
        "`benchline`": [*B, "-q"],
        "`benchline --pty`": [*B, "-q", "--pty"],
    }
    print(f"\n| Producer | {' | '.join(prefixes)} |\n|---{'|---' * len(prefixes)}|")
    for name, make in producers.ALL.items():
        try:
            argv = make()
        except support.Skip as reason:
            print(f"| {name} | not run: {reason} |")
            continue
        cells = [producers.outcome(prefix, argv) for prefix in prefixes.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    rows = [start_up, series, lines, keep, bulk, calls, functions, sampling, jobs, real_jobs,
            profile, heap, refaults, memory, report, stamps, buffering]
    with tempfile.TemporaryDirectory(prefix="bl-bench-") as folder:
        support.enter(Path(folder))
        del os.environ["TMPDIR"]
        print("| Work | benchline | Peers | Result | Met |\n|---|---|---|---|---|")
        for function in rows:
            try:
                if function.__name__ in sys.argv[1:] or not sys.argv[1:]:
                    function()
            except support.Skip as reason:
                row(function.__name__, f"not run: {reason}", "", "", None)


if __name__ == "__main__":
    main()
