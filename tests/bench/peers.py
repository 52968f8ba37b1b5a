"""The benchmark's measuring tools: interleaved runs, medians and the table."""
import os
import statistics
import subprocess
import time


def wall(argv, stdout="out", **options):
    """Seconds from start to exit, with the output in a new file."""
    for stale in (stdout, "t.jsonl"):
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
    """Calls each contender in turn, starting each round with the next. The first round warms up."""
    results = {name: [] for name in contenders}
    names = list(contenders)
    for round_number in range(rounds + (rounds > 2)):
        for name in names[round_number % len(names) :] + names[: round_number % len(names)]:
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


def row(work, ours, peers, result, met):
    verdict = "" if met is None else "yes" if met else "no"
    print(f"| {work} | {ours} | {peers} | {result} | {verdict} |", flush=True)


def ratio_row(work, results, against, limit, show=seconds):
    """`results` has "benchline" and its peers; the target is `limit` times the peer `against`."""
    # Round by round, so that a drift in the machine's speed cancels out.
    ratio = statistics.median(a / b for a, b in zip(results["benchline"], results[against]))
    peers = "; ".join(
        f"{name} {figure(values, show)}" for name, values in results.items() if name != "benchline"
    )
    target = f" (target {limit:.3g})" if limit else ""
    row(
        work,
        figure(results["benchline"], show),
        peers,
        f"{ratio:.{3 if ratio < 1 else 4}g} × {against}{target}",
        ratio <= limit if limit else None,
    )
