"""Metrics: their forms, their units, --metric, and which of them the summary shows."""
import json

from support import ROOT, facts, record, report
from support.synthetic import Timeline


def save_lines(*lines, **run_fields):
    timeline = Timeline(**run_fields)
    for line in lines:
        timeline.line(line)
    return timeline.end().save()


def of_lines(*lines):
    return facts(save_lines(*lines))


def of_output(name):
    """What a real program printed; see the README beside the files."""
    text = (ROOT / f"tests/data/harness/{name}.txt").read_bytes().decode()
    return of_lines(*text.split("\n"))


def sums(result):
    return {name: metric["sum"] for name, metric in result["metrics"].items()}


def values(result, only=None):
    """The last value of each metric, and its unit."""
    return {name: f"{metric['last']:g} {metric.get('unit', '')}".strip()
            for name, metric in result["metrics"].items() if not only or metric.get(only)}


def notes(result):
    return {note["code"]: note["text"] for note in result["notes"]}


def shown(*arguments):
    """The names in the summary of the latest made-up timeline."""
    rows = report("made.jsonl", *arguments).split("\nmetrics ")[1].splitlines()[1:]
    return [row[:32].strip() for row in rows if row.startswith("  ") and " more, in" not in row]


def test_metrics_are_gathered():
    result = of_lines(*(f"TIMING: pin_abc_ms={value} n=10" for value in (5700, -0.5, "3e2")))
    assert result["metrics"]["pin_abc_ms"] == {
        "count": 3, "min": -0.5, "max": 5700, "sum": 5999.5, "last": 300}


def test_metrics_among_colours_units_and_punctuation():
    result = of_lines("\x1b[3ma\x1b[0m\x1b[2m=\x1b[0m1.5ms, b=2. (c=3) d=4%; e=  5 GiB,f=.25",
                      "g=7\r", "train/loss=1e-3|größe=8µs h=1,i=2")
    assert sums(result) == {"a": 1.5, "b": 2, "c": 3, "d": 4, "e": 5, "f": 0.25, "g": 7,
                            "train/loss": 0.001, "größe": 8, "h": 1, "i": 2}
    assert result["ambiguous_metrics"] == 0


def test_what_is_no_metric():
    assert sums(of_lines("--jobs=4 host/?page=2&n=3 x==5 y>=6 z=abc =7 w=", "nan=nan")) == {}


def test_exponents_as_fortran_prints_them():
    result = of_lines("a= 0.1500D+04 b=0.2000d-08 c=1.E+04 d=5.e3 e=0.5Q+01 f=2d g=1.5d")
    assert sums(result) == {"a": 1500, "b": 2e-9, "c": 1e4, "d": 5e3, "e": 5, "f": 2, "g": 1.5}


def test_nan_and_infinity_are_pointed_out():
    result = of_lines("x=1,5 loss=0.5", "loss=-nan, a=NaN b=inf c=+Infinity", "u=nano v=info")
    assert sums(result) == {"loss": 0.5} and result["ambiguous_metrics"] == 1
    assert notes(result)["metrics_not_finite"].startswith("4 values were NaN or infinite")
    assert "loss=-nan" in notes(result)["metrics_not_finite"]
    assert not notes(of_lines("level=info mode=inf_norm", "level: INF", "a nan in 3 rows"))
    result = of_lines("load took nan ms", "tps = inf", '{"loss": NaN, "lr": -Infinity, "n": 2}')
    assert sums(result) == {"n": 2} and notes(result)["metrics_not_finite"].startswith("4 values")


def test_ambiguous_numbers_are_counted_and_not_read():
    values = ["1,5", "1,000", "1.2.3", "12:30", "2026-01-02", "3/10", "0x1f", "1m30", "1_00",
              "1e999", "12abe", "1 900", "1 048 576 bytes", "128,256,512", "1.234,5", "0,125.5",
              "1\u00a000", "0.15+104", "2^10", "3*4", "1d-02:03", "5ms-9ms", "30s1m", "5MB3",
              "1 day, 2:03:04"]
    result = of_lines(*(f"x={value}" for value in values))
    assert (sums(result), result["ambiguous_metrics"]) == ({}, len(values))
    assert "x=1,5" in notes(result)["metrics_ambiguous"]


def test_a_number_that_continues_is_read_whole():
    for text, value in [
            ("1_000", "1000"), ("1'000", "1000"), ("1\u2019234ms", "1234 ms"),
            ("1\u00a0000", "1000"),
            ("1\u202f000.5", "1000.5"), ("-4,950.5 ms", "-4950.5 ms"), ("1.5\u00a0s", "1.5 s"),
            ("1,048,576 B", "1.04858e+06 B"), ("1 min, 58 sec", "118 s"), ("1s 500ms", "1.5 s"),
            ("2 minutes and 5 seconds", "125 s"), ("1 day, 2 hrs, and 3 min", "93780 s"),
            ("5 min, 30 files", "5 min"), ("3 s, 20 ms", "3 s"), ("7 20", "7"), ("7 2026", "7"),
            ("5MB per minute", "5 MB/minute")]:
        result = of_lines(f"x={text}")
        assert (values(result), notes(result)) == ({"x": value}, {}), text


def test_of_a_mean_and_its_spread_the_mean_is_the_value():
    for text in ["12.3 ± 0.4 ms", "12.3ms ± 400us", "12.3±0.4ms", "12.3 +/- 0.4 ms",
                 "12.3 ms +- 3%", "12.3 ± nan ms"]:
        assert values(of_lines(f"step: {text}", f"t={text}")) == {"step": "12.3 ms", "t": "12.3 ms"}
    assert values(of_lines("  Time (mean ± σ):     102.3 ms ±   0.4 ms")) == {
        "Time (mean ± σ)": "102.3 ms"}


def test_pairs_past_the_cut_of_a_line_are_pointed_out():
    result = facts(Timeline().line("a=1 b=12", bytes=9000).line("no pair", bytes=9000).save())
    assert sums(result) == {"a": 1} and notes(result)["metrics_cut"].startswith("1 line ")


def test_units_are_converted_to_the_first():
    result = of_lines("t=950ms", "t=1.2s", "t=800µs", "t=1m30s", "t=30s", "t=0", "t=2 min")
    assert result["metrics"]["t"] == {
        "count": 7, "min": 0, "max": 120_000, "sum": 242_150.8, "last": 120_000, "unit": "ms"}
    for first, second, total in [
            ("900k/s", "1.2M/s", 2100), ("900 MB/s", "1.2 GB/s", 2100), ("512KiB", "1 MiB", 1536),
            ("900 msec", "1.5 sec", 2400), ("  900. ms", "    2. s", 2900), ("900", "5k", 5900),
            ("0", "5ms", 5), ("1h2m3.5s", "2h 5min", 11223.5), ("0m1.25s", "1 min 30 s", 91.25),
            ("2μs", "500ns", 2.5), ("5ms/op", "1s/op", 1005), ("60/min", "2/s", 180),
            ("900 steps", "1 step", 901), ("-1m30s", "1s", -89), ("1 kB", "500 bytes", 1.5)]:
        assert sums(of_lines(f"x={first}", f"x={second}")) == {"x": total}, (first, second)


def test_values_of_different_kinds_are_not_added():
    for first, second in [("5ms", "2MB"), ("5", "2s"), ("5s", "2"), ("5MB", "2Mb"), ("5%", "2"),
                          ("5MB/s", "2MB"), ("5it/s", "2s/it"), ("5ns", "1e305h")]:
        result = of_lines(f"x={first}", f"x={second}")
        assert (sums(result), result["ambiguous_metrics"]) == ({"x": 5}, 1), (first, second)


def test_a_caption_and_a_measure():
    for line, name, value in [
            ("load took 3.2s", "load", "3.2 s"), ("elapsed: 12 ms", "elapsed", "12 ms"),
            ("wall = 3.5 s", "wall", "3.5 s"), ("real: 0m1.250s", "real", "1.25 s"),
            ("epoch 3 done in 1m30s.", "epoch done", "90 s"), ("skew:-.5ms", "skew", "-0.5 ms"),
            ("Index::build() took 4 us", "Index::build", "4 us"), ("took 2m", "took", "2 m"),
            ("Peak memory (MiB): 12", "Peak memory", "12 MiB"),
            ("latency (p99): 3s", "latency (p99)", "3 s"),
            ("request 9f3a61c2 of c0ffee12 took 5ms", "request of", "5 ms"),
            ("SET: 19108.5 requests per second", "SET", "19108.5 requests/s"),
            ("\x1b[32m✔\x1b[0m größe: 1.2M/s\r", "größe", "1.2 M/s")]:
        assert values(of_lines(line)) == {name: value}, line


def test_timestamps_and_levels_are_no_part_of_a_name():
    prefixes = [
        "2026-01-02T03:04:05.678Z INFO ", "2026/01/02 03:04:05 ", "[12.345] ", "INFO:root:",
        "Jan  2 03:04:05 node app[77]: ", "I0102 03:04:05.6 77 main.cc:12] ", "1767323045.678 ",
        "2026-01-02 03:04:05,678 - app - DEBUG - ", "3:04PM INF ", "[WARN ] ", "info: ",
        "77:M 02 Jan 2026 03:04:05.678 * ", "03:04:05 UTC ", "<6>"]
    metrics = of_lines(*(prefix + "load index took 2s" for prefix in prefixes))["metrics"]
    assert metrics["load index"]["count"] == len(prefixes)
    assert all(name.endswith("load index") or name == "load index (other)" for name in metrics)


def test_numbers_in_running_text_are_no_metrics():
    result = of_lines("a 7B model 3d", "listening on port 80", "x = 5", "at 12:30:05 s", "v1.2s",
                      "Run on (2 X 1995 MHz CPUs)", "50% <= 1.6 milliseconds", "3 s", "--wait=5s",
                      "built 2 target(s) in 3s", "retries: 5", "cores: 4 max: 8", "n: 5 min: 3",
                      "timed out after 30 seconds", "the limit is 5 MB", "fits in 8 GB",
                      "copied at 3 MB/s", "Nlocal: 500.000 ave 520 max 480 min",
                      "Range (min … max): 11 ms … 14 ms", "memory (min/avg/max) = 3 | 4 | 5")
    assert (sums(result), notes(result)) == ({}, {})


def test_a_measure_that_could_be_misread_is_pointed_out():
    result = of_lines("load took 950 ms", "load took 1,250 ms")
    assert sums(result) == {"load": 950}
    assert "the first was load took 1,250 ms" in notes(result)["metrics_ambiguous"]


def test_one_caption_for_several_kinds():
    assert values(of_lines("read 5 MB in 2 s (2.5 MB/s)", "sent: 3s (3000 ms)",
                           "queries: 900 (90.5 per sec.)", "put: 1 s, get 3 MB/s")) == {
        "read": "2 s", "read (rate)": "2.5 MB/s", "sent": "3 s", "queries": "90.5 /s", "put": "1 s"}
    for lines in (["load=7", "load took 3s"], ["load took 3s", "load=7"]):
        assert values(of_lines(*lines)) == {"load": "7", "load (time)": "3 s"}


def test_numbers_in_json_lines():
    line = json.dumps({"level": 30, "ts": 1767323045.5, "msg": "load took 3s n=4", "wait": "1.5ms",
                       "http": {"status": 200, "latency_ms": 12.5}, "v": "1.2", "list": [1]})
    assert values(of_lines("03:04:05 app: " + line, '{"broken": 1,}', "{}")) == {
        "level": "30", "ts": "1.76732e+09", "load": "3 s", "n": "4", "wait": "1.5 ms",
        "http.status": "200", "http.latency_ms": "12.5"}
    assert shown() == ["load", "wait", "http.latency_ms"]


def test_one_key_under_several_headings():
    result = of_lines("train 1: t=4s", "train 2: t=2s", "val: t=9s", "t=1s")
    assert sums(result) == {"t": 16, "train t": 6, "val t": 9, "t (other)": 1}
    assert result["metrics"]["t"]["mixed"] and "t" not in shown()
    assert sums(of_lines(*(f"file{i} t=1s" for i in range(100)))) == {"t": 100}
    assert shown() == ["t"]


def test_a_chatty_log_does_not_crowd_out_other_forms():
    result = of_lines(*(f"step_{i} took 1s" for i in range(1002)),
                      *(f"m{i}=1" for i in range(1001)), "m0=1")
    assert len(result["metrics"]) == 2000 and result["metrics"]["m0"]["count"] == 2
    assert "3 values" in notes(result)["metrics_limit"]


def test_a_line_that_repeats_with_other_digits_is_read_like_any_other():
    lines = ["a=1 b=2ms", "a=-100 b=2ms", "a=30 b=4000ms", "a=5 b=1s", "p50=1", "p99=7", "c=1e2",
             "c=1e999", "d=1m5s", "d=2m10s", f"e: {'9' * 70}ms", "e: 3ms", "e: 40ms", "f=0",
             "g=1 20", "g=1 200", "g took 1 20 s", "g took 1 200 s", "f=1ms",
             "f=0", "f=2", "x1 took 1s", "x2 took 2s", "1,5]k9=1s", "1,5]k1=2s"]
    together = of_lines(*lines)
    apart = of_lines(*(each for line in lines for each in (line, "-")))
    assert (together["metrics"], together["notes"]) == (apart["metrics"], apart["notes"])
    assert {"a": -64, "b": 5004, "p99": 7, "d": 195, "e": 43}.items() <= sums(together).items()


def test_rules():
    path = save_lines("Requests: 1,234,567 in all", "load took 950ms", "load took 2 s", "x nan y",
                      "Elapsed 1:02.5", "Elapsed 1:00:00", "| 12 widgets |", "x 1,5 y")
    rules = [r"n=Requests: (\S+)", "load=took (.*)", "wall=Elapsed(.*)", r"w=\|(.*)\|",
             "x=x (.*) y", "none=absent (.*)"]
    arguments = [word for rule in rules for word in ("--metric", rule)]
    result = facts(path, *arguments)
    assert sums(result) == {"n": 1234567, "load": 2950, "wall": 3662.5, "w": 12}
    assert result["metrics"]["w"]["unit"] == "widgets"
    assert "x=1,5" in notes(result)["metrics_ambiguous"]
    assert "x=nan" in notes(result)["metrics_not_finite"]
    assert "no line gave a value for --metric none" in report(path, *arguments)


def test_recorded_rules_apply_unless_others_are_given():
    path = record("--metric", r"rows=(\d+) rows", "echo", "t=1s got 12 rows").path
    assert sums(facts(path)) == {"rows": 12, "t": 1}
    assert sums(facts(path, "--metric", "r=got (.)")) == {"r": 1, "t": 1}
    text = report(save_lines("(", options={"metric": ["a=(", "b", "=c", ""]}))
    assert text.count("no valid rule") == 4


def test_the_summary_shows_rules_then_results_then_durations():
    save_lines("loss=4 load=2s", "size: 3 MB", "speed: 1 MB/s", "speed: 2 MB/s", "tps = 9", "7 up")
    assert shown("--metric", r"up=(\d+) up") == ["up", "tps", "load"]
    assert "\nmetrics " not in report(save_lines("loss=4"))


def test_google_benchmark():
    result = of_output("google")
    assert values(result, "benchmark") == {
        "BM_Sum/64": "401 ns", "BM_Sum/65536": "333435 ns", "BM_Fill<unsigned int,char>": "268 ms",
        "BM_Sleep/real_time/threads:2": "293 us", "BM_Nothing/repeats:3": "3.46 ns"}
    assert result["metrics"]["BM_Nothing/repeats:3"]["count"] == 3
    assert {"BM_Sum/64 cpu": "57.3 ns", "BM_Sum/64 bytes_per_second": "4.16312 Gi/s",
            "items_per_second": "1.24166 G/s"}.items() <= values(result).items()
    assert all(name.startswith("BM_") for name in shown())
    assert list(notes(result)) == ["benchmark_error"]


def test_google_statistics_are_told_from_benchmarks_of_that_name():
    def rows(*pairs):
        return list(values(of_lines(*(f"{name:20} {3.42:10} ns   {0.9:10} ns   {count:10}"
                                      for name, count in pairs)), "benchmark"))
    assert rows(("a_mean", 3), ("a_median", 3), ("a_stddev", 3)) == ["a_mean"]
    assert rows(("BM", 70), ("BM_mean", 80), ("BM_median", 90)) == ["BM", "BM_mean", "BM_median"]
    assert not values(of_lines("any other table, with its two times  3 ms  4 ms  100"), "benchmark")


def test_google_suffixes_are_powers_of_ten():
    assert {"BM_Add miss_rate": "0.005", "BM_Add tiny": "2e-06", "BM_Add rows": "1.5 k",
            "BM_Add slow": "0.00426224 /s", "BM_Add each": "1084.84 ns"}.items() <= values(
                of_output("google_counters")).items()


def test_google_json():
    result = of_output("google_json")
    assert values(result, "benchmark") == {"BM_Add": "741.988 ns",
                                           "BM_Nothing/repeats:2": "0.00076257 us"}
    assert result["metrics"]["BM_Nothing/repeats:2"]["count"] == 2
    assert list(notes(result)) == ["benchmark_error"]
    assert {"BM_Add cpu": "741.191 ns", "BM_Add rows": "1500"}.items() <= values(result).items()


def test_go_own_units():
    result = of_output("go_units")
    assert values(result, "benchmark") == {
        "BenchmarkHash-2": "317.1 ns/op", "BenchmarkReplay-2 blocks/s": "3.14911e+06 blocks/s",
        "BenchmarkTail-2 p99-ns": "1500 ns"}
    assert values(result)["BenchmarkHash-2 levels"] == "3 levels"


def test_cargo_targets_keep_equal_names_apart():
    assert {"parse small": "12.84 ns/iter", "solve small": "9017.96 ns/iter"}.items() <= values(
        of_output("cargo_targets")).items()
    result = of_lines(*(line for i in range(30) for line in (
        f"     Running benches/b.rs (target/release/deps/b-{i:016x})",
        f"test small ... bench: {i} ns/iter (+/- 0)")))
    assert {"b small": 0, "b#2 small": 1, "b#30 small": 29}.items() <= sums(result).items()


def test_pytest_benchmark():
    result = of_output("pytest")
    assert values(result, "benchmark") == {
        "test_total": "46.0831 us",
        "test_sort[by-price]": "20277.6 us",
        "test_sort[by name]": "19330.7 us",
        "test_save": "2.1938 ms"}
    assert not notes(result)
    result = of_lines("Name (time in ms)  OPS (Kops/s)  Median  Rounds", "-" * 40,
                      "test_a (NOW)  2.0 (1.0)  0.5 (>1000.0)  7", "", "not a row 1 2 3")
    assert values(result) == {"test_a (NOW)": "0.5 ms"}


def test_catch2():
    result = of_output("catch2")
    assert result["metrics"].pop("fill baskets")["mixed"]
    assert notes(result) == {"benchmark_error": "A benchmark reported an error: broken."}
    assert values(result) == {
        "baskets fill baskets": "4.98465 us", "carts fill baskets": "31.1065 ns",
        "empty all of the baskets that were filled before 12 o'clock": "2.5399 ms"}


def test_jmh():
    result = of_output("jmh")
    assert result["metrics"].pop("CartBench.total")["mixed"]
    assert values(result, "benchmark") == {
        "CartBench.add": "800 ops/s", "CartBench.sort/10": "0.012 us/op",
        "CartBench.sort/1000": "1.25 us/op", "thrpt CartBench.total": "20 ops/s",
        "ss CartBench.total": "0.051 s/op"}
    assert len(result["metrics"]) == 7 and "CartBench.tiny" in notes(result)["metrics_ambiguous"]
    assert values(of_lines("Benchmark  Mode  Cnt   Score   Error  Units",
                           "A.comma    avgt    3  11,833 ? 7,900  us/op",
                           "A.tiny     avgt    3  ? 10??           s/op")) == {
        "A.comma": "11.833 us/op"}


def test_benchmark_js_and_llama_bench():
    assert values(of_output("benchmark_js"), "benchmark") == {"Cart#total": "28245 ops/sec",
                                                              "Cart#sort": "36.68 ops/sec"}
    assert values(of_output("llama_bench"), "benchmark") == {"pp32": "10446.2 t/s",
                                                             "tg16": "4747.95 t/s"}


def test_a_labelled_rate_that_is_printed_once_leads_the_summary():
    for program, rates in {
            "sysbench": {"events per second": "1844.14"},
            "sysbench_memory": {"Total operations": "5.54093e+06 /s"},
            "wrk": {"Requests/sec": "931.67", "Transfer/sec": "170.14 KB"},
            "pgbench": {"tps": "3511.49"},
            "lammps": {"Performance": "1.02759e+06 tau/day"},
            "llama": {"prompt eval time (rate)": "11124.9 tokens/s",
                      "eval time (rate)": "7223.94 tokens/s"}}.items():
        result = of_output(program)
        assert rates.items() <= values(result).items() and not notes(result), program
        assert shown()[:len(rates)] == list(rates), program


def test_go_benchmarks():
    result = of_output("go")
    assert values(result, "benchmark") == {
        "BenchmarkJoin-2": "403.9 ns/op", "BenchmarkHash/size=64-2": "1954 ns/op",
        "BenchmarkHash/size=65536-2": "728958 ns/op", "BenchmarkChatty-2": "2.13054e+07 ns/op"}
    assert values(result)["BenchmarkJoin-2 allocs/op"] == "1 allocs/op" and not notes(result)
    result = of_lines("pkg: x/a", "BenchmarkF \t 5\t 10 ns/op", "pkg: x/b", "BenchmarkF 5 90 ns/op")
    assert sums(result) == {"BenchmarkF": 100, "x/a BenchmarkF": 10, "x/b BenchmarkF": 90}


def test_cargo_bench():
    result = of_output("cargo")
    assert values(result, "benchmark") == {"tests::add_two_numbers": "2.96 ns/iter",
                                           "tests::sum": "361838 ns/iter"}
    assert values(result)["tests::sum throughput"] == "2210 MB/s"


def test_criterion():
    long = "summing a rather long vector/100000"
    result = of_output("criterion")
    assert values(result) == {
        "fib 20": "92.517 µs", "add": "65.83 ns", long: "744.87 µs", "count/ones": "2.4363 ms",
        f"{long} throughput": "1.0003 GiB/s", "count/ones throughput": "41.046 Melem/s"}
    assert len(values(result, "benchmark")) == 4 and "summing a rath…g vector/100000" in shown()


def test_the_summary_shows_redis_durations_and_not_its_ids():
    result = of_output("redis")
    assert {"pid", "port", "bits"} <= set(result["metrics"]) and not notes(result)
    assert shown() == ["DB loaded from disk"]


def test_the_summary_keeps_the_averages_of_fio_apart():
    result = of_output("fio")
    assert result["metrics"]["avg"]["count"] == 8 and "avg" not in shown()
    assert {"read clat avg": "111.56 usec", "write clat avg": "7388.47 nsec", "read IOPS": "6638",
            "write bw avg": "26772 KiB/s", "write iops avg": "6693"}.items() <= values(
                result).items()
    assert {"read IOPS", "write BW", "read bw avg"} <= set(shown())
