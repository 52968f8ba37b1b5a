"""The benchmark's measuring tools: interleaved runs, medians and the table."""
import math
import os
import random
import statistics
import subprocess
import time


def wall(argv, stdout="out", **options):
    """Seconds from start to exit. All output goes to new files, as truncating one takes time."""
    for stale in (stdout, "t.jsonl", "o"):
        if os.path.isfile(stale):
            os.unlink(stale)
    with open(stdout, "wb") as out:
        actions = [(os.POSIX_SPAWN_DUP2, out.fileno(), 1), (os.POSIX_SPAWN_DUP2, out.fileno(), 2)]
        environment = {**os.environ, **options.get("env", {})}
        words = [str(word) for word in argv]
        began = time.perf_counter()
        status = os.waitpid(os.posix_spawnp(words[0], words, environment, file_actions=actions), 0)[
            1
        ]
        seconds = time.perf_counter() - began
    assert status == 0, argv
    return seconds


def printed_ns(argv, **options):
    """For a program that times itself and prints nanoseconds: that, in seconds."""
    environment = {**os.environ, **options.get("env", {})}
    with open("out", "wb") as out, open("err", "wb") as err:
        subprocess.run(
            [str(word) for word in argv], stdout=out, stderr=err, env=environment, check=True
        )
    with open("out") as out:
        return int(out.read().split()[-1]) / 1e9


def interleave(rounds, **contenders):
    """Calls each contender once a round, in a new order, so that none always follows the same one.
    The first round warms up."""
    results = {name: [] for name in contenders}
    for _ in range(rounds + (rounds > 2)):
        for name in random.sample(list(contenders), len(contenders)):
            results[name].append(contenders[name]())
    return {name: values[-rounds:] for name, values in results.items()}


def seconds(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{value / size:.3g} {unit}"


def percent(value):
    return f"{100 * value:.2f}%"


def figure(values, show=seconds):
    """The median, with half the distance between the quartiles."""
    middle = statistics.median(values)
    if len(values) < 2:
        return show(middle)
    low, _, high = statistics.quantiles(values, method="inclusive")
    return f"{show(middle)} ± {(high - low) / 2 / middle:.0%}"


def interval(values):
    """Of the median, at 95% or more, by the sign test. Under six values give None."""
    count, ordered = len(values), sorted(values)
    outside = [k for k in range(count // 2)
               if sum(math.comb(count, i) for i in range(k + 1)) <= 0.025 * 2**count]
    return (ordered[outside[-1]], ordered[-1 - outside[-1]]) if outside else None


def row(work, ours, peers, result, met):
    verdict = {None: "", True: "yes", False: "no"}.get(met, met)
    print(f"| {work} | {ours} | {peers} | {result} | {verdict} |", flush=True)


def ratio_row(work, results, against, limit, show=seconds):
    """`results` has "benchline" and its peers; the target is `limit` times the peer `against`."""
    # Round by round, so that a drift in the machine's speed cancels out.
    ratios = [a / b for a, b in zip(results["benchline"], results[against])]
    ratio, ends = statistics.median(ratios), interval(ratios)
    peers = "; ".join(
        f"{name} {figure(values, show)}" for name, values in results.items() if name != "benchline"
    )
    digits = 4 if ratio < 0.2 else 3
    result = f"{ratio:.{digits}f} × {against}"
    result += f", {ends[0]:.{digits}f} to {ends[1]:.{digits}f}" if ends else ""
    result += f" (target {limit:.3g})" if limit else ""
    met = ratio <= limit if limit else None
    if met is False and ends and ends[0] <= limit:
        met = "within noise"
    row(work, figure(results["benchline"], show), peers, result, met)
