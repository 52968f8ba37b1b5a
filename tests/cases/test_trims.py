"""What trims cost in all: work and waiting, faulting back, other threads; and churn."""
import json
import re

from support import (BENCHLINE, GIB, MIB, MS, PYTHON, ROOT, SECOND, cases, facts, findings, held,
                     near, record, report, run, target)
from support.synthetic import Timeline

PRICES = {"fault_mib_ns": MS, "huge_fault_mib_ns": MS // 10, "faults": 10**6}


def machine():
    return Timeline(machine={"page_bytes": 4096})


def trim(timeline, before_mib, after_mib, ms=10, **fields):
    return timeline.call("trim", ms, **{"rss_before_bytes": before_mib * MIB, "data_bytes": 2 * GIB,
                                        "rss_after_bytes": after_mib * MIB, **fields})


def regrown(mib, ms=1000, data_bytes=2 * GIB, timeline=None, **sample):
    timeline = trim(timeline or machine(), 1100, 100).wait(ms)
    return timeline.sample(100 + mib, data_bytes=data_bytes, **sample)


def saved(timeline, **end):
    return timeline.end(**{**PRICES, **end}).save()


def refault(timeline, **end):
    figures = facts(saved(timeline, **end))["calls"]["trim"]
    return figures["refault_bytes"] // MIB, figures["refault_ns"] // MS


def test_what_comes_back_is_priced_and_found():
    assert refault(regrown(1000)) == (1000, 1000)
    assert findings("made.jsonl") == {"trim_refault": (
        "1000.0 MiB of what the trims released was faulted back in, for about 1.00 s more (an "
        "estimate). The peak did not fall. Trim only where the memory is not needed again soon. "
        "Check it: benchline --what-if no-trim ./job")}
    assert refault(regrown(250)) == (250, 250)
    assert refault(regrown(1500, ms=5000)) == (1000, 1000)


def test_refaults_near_misses_are_told_without_a_warning():
    for timeline, words in ((regrown(1000, ms=21_000), "for about 1.00 s more (an estimate)"),
                            (regrown(40, ms=100), "40.0 MiB of what"),
                            (regrown(0), "stayed away. The peak did not fall")):
        assert not findings(saved(timeline))
        assert words in report("made.jsonl")


def test_growth_into_new_address_space_is_no_refault_and_shows_a_lower_peak():
    assert refault(regrown(1000, data_bytes=3 * GIB)) == (0, 0)
    assert "stayed away. The peak fell by about 1000.0 MiB." in report("made.jsonl")


def test_another_processes_growth_is_no_refault():
    timeline = regrown(1000, procs=2).add("usage", pid=100, rss_bytes=300 * MIB, data_bytes=GIB)
    assert refault(timeline.add("usage", pid=101, rss_bytes=GIB, data_bytes=GIB)) == (200, 200)


def test_memory_that_swings_is_faulted_back_once():
    assert refault(regrown(500).sample(100).sample(600).sample(100).sample(600)) == (500, 500)


def test_huge_pages_are_cheaper_and_the_summary_says_rough():
    assert refault(regrown(1000), faults=512) == (1000, 101)
    assert "a rough estimate" in report("made.jsonl")


def test_an_older_timeline_leaves_out_what_it_did_not_record():
    figures = facts(regrown(1000, timeline=Timeline()).end().save())
    assert not {"refault_bytes", "refault_ns", "work_ns"} & set(figures["calls"]["trim"])
    assert not {"faults", "sites", "heap"} & set(figures) and "stayed" not in report("made.jsonl")


def test_a_comparison_counts_faulting_back_as_trimming():
    machine().wait(2000).end(system_cpu_ns=MS, faults=1000).save("before.jsonl")
    saved(regrown(1000, ms=3000), system_cpu_ns=SECOND)
    compare = [BENCHLINE, "--compare", "before.jsonl", "made.jsonl"]
    figures = json.loads(run(*compare, "--export-json", "-").stdout)["comparison"]
    assert figures["causes_ns"]["trimming"] == figures["explained_ns"] == 1010 * MS
    assert (figures["system_cpu"]["change"], figures["faults"]["change"]) == (999 * MS, 999_000)
    text = run(*compare).stdout.decode()
    assert all(words in text for words in ("an estimate for faulting back", "100% of the change",
                                           "\nsystem time ", "\npage faults "))


def test_a_comparison_leaves_out_what_the_exit_would_have_freed_anyway():
    machine().wait(2000).end().save("before.jsonl")
    saved(trim(machine(), 1100, 100, ms=100, cpu_ns=100 * MS).wait(2200).sample(350))
    done = run(BENCHLINE, "--compare", "before.jsonl", "made.jsonl", "--export-json", "-")
    assert json.loads(done.stdout)["comparison"]["causes_ns"]["trimming"] == (25 + 250) * MS


def test_waiting_is_not_billed_as_work():
    for cpu_ns, useless in ((MS // 1000, False), (10 * MS, True)):
        timeline = machine()
        for _ in range(10):
            trim(timeline, 100, 100, cpu_ns=cpu_ns)
        assert facts(saved(timeline))["calls"]["trim"]["work_ns"] == 10 * cpu_ns
        assert ("trim_useless" in findings("made.jsonl")) == useless
        assert ("Only 10.0 us of that was work" in report("made.jsonl")) != useless


def test_a_pins_spinning_is_not_work():
    path = machine().call("pin", 500, cpu_ns=500 * MS, system_ns=30 * MS).end().save()
    assert facts(path)["calls"]["pin"]["work_ns"] == 30 * MS


@cases("dynamic", "static")
def test_real_calls_have_their_work(how):
    program = target("trimmer.c", *["-static"] * (how == "static"), optional=how == "static")
    recorded = record(program, "timed", 50)
    assert all(0 <= call["cpu_ns"] <= call["dur_ns"] for call in recorded.calls("trim")[:20])
    figures = recorded.facts["calls"]["trim"]
    assert how == "dynamic" or figures["work_ns"] < figures["total_ns"]


def test_threads_held_up_behind_a_long_trim_get_a_word():
    for during, told in ((1, True), (4, False)):
        timeline = machine().sample(9, cpu_ns=0).wait(100).sample(9, cpu_ns=400 * MS)
        timeline.add("enter", op="trim", name="malloc_trim", pid=100, tid=100)
        timeline.wait(100).sample(9, cpu_ns=(400 + 100 * during) * MS)
        trim(timeline, 900, 9, ms=0, start_ns=100 * MS, dur_ns=100 * MS)
        assert ("CPU use fell from 4.0 to 1.0 cores" in report(saved(timeline))) == told


@cases("128", "32", "0")
def test_real_refaults(mib):
    figures = record(target(ROOT / "examples/batches.c"), "trim", 128, mib).facts
    assert abs(figures["calls"]["trim"]["refault_bytes"] - int(mib) * MIB) < 2 * MIB
    assert (figures["calls"]["trim"]["refault_ns"] > MS) == (mib != "0")
    assert mib != "0" or not figures["findings"]
    assert near(figures["faults"], (128 + int(mib)) * 256, 0.1) and "system_cpu_ns" in figures
    assert f"{figures['faults']} page faults" in report("t.jsonl")


def test_real_growth_elsewhere_is_no_refault():
    figures = record(target("heaper.c"), "fresh").facts
    assert figures["calls"]["trim"]["refault_bytes"] < 2 * MIB and not figures["findings"]


def churned(times, system_ms, timeline=None, cpu_ms=1000):
    timeline = (timeline or machine()).wait(1000)
    timeline.add("process", event="exit", pid=100, name="job", peak_rss_bytes=100 * MIB,
                 faults=times * 25600, system_cpu_ns=system_ms * MS, cpu_ns=cpu_ms * MS)
    return findings(saved(timeline)).get("heap_churn")


def test_churn_and_its_near_misses():
    assert "6 times its peak" in churned(6, 250) and "trim_threshold" in churned(6, 250)
    assert not churned(5, 250) and not churned(6, 190)
    assert not churned(6, 250, trim(machine(), 101, 1))
    cold = {"bytes": GIB, "addr": "0x1000", "rss_before_bytes": 0, "rss_after_bytes": GIB}
    assert not churned(6, 250, machine().call("pin", 1, **cold))
    assert not churned(6, 250, machine().add("process", event="start", pid=101, ppid=100))
    other = churned(6, 250, machine().add("usage", pid=100, allocator="libjemalloc.so.2"))
    assert "libjemalloc.so.2" in other and "TUNABLES" not in other


def test_churn_is_found_on_a_busy_machine_but_not_in_an_idle_job():
    assert "250 ms of its 1.00 s of CPU time" in churned(6, 250, machine().wait(9000))
    assert not churned(6, 250, machine().wait(60_000))


def real_churn(**environment):
    return record(target("heaper.c"), "churn", env=environment).findings.get("heap_churn")


def test_real_churn_ends_with_the_tunables_that_are_named():
    text = real_churn()
    tunables = text.partition("GLIBC_TUNABLES=")[2].split()[0]
    assert not real_churn(GLIBC_TUNABLES=tunables)


def holding(timeline=None):
    return (timeline or machine()).add("heap", pid=100, in_use_bytes=MIB, held_bytes=900 * MIB)


def test_a_trim_is_advised_unless_one_has_left_the_memory_in_place():
    def advice(timeline):
        return findings(saved(timeline.wait(1000), peak_rss_bytes=1000 * MIB))["heap_held"]
    assert "might release" in advice(holding()) and "arena" not in advice(holding())
    assert "might release" not in advice(trim(holding().wait(500), 1000, 1000))
    worked = trim(holding().wait(2000), 1000, 100)
    assert "might release" in advice(worked.add("heap", pid=100, in_use_bytes=MIB, held_bytes=0))


def test_many_arenas_are_named_with_a_check_that_lowers_the_peak():
    def peak(arenas):
        return record(target("arenas.c"), env={"MALLOC_ARENA_MAX": arenas},
                      input=b"").facts["peak_rss_bytes"]

    def held_for_long(seen):
        return seen.of("usage", arenas=7) and any(
            heap["held_bytes"] > 40 * MIB and 2 * heap["t_ns"] + SECOND < seen.records[-1]["t_ns"]
            for heap in seen.of("heap"))
    result = held("--heap", target("arenas.c"), until=held_for_long)
    assert "--each MALLOC_ARENA_MAX=7,2,1 " in result.findings["heap_held"]
    assert peak("1") < peak("7") / 3


def in_a_thread(what_if, body, **environment):
    job = f"import threading\ndef work():\n {body}\nthreading.Thread(target=work).start()"
    done = run(BENCHLINE, "-o", f"r{len(environment)}", "--runs", 1, "--what-if", what_if, PYTHON,
               "-c", job, env=environment, check=True)
    before, after = (facts(f"r{len(environment)}/{side}/run-1.jsonl")["faults"]
                     for side in ("before", "after"))
    return done.stdout.decode(), after / before


def test_keep_heap_tells_how_to_keep_the_large_blocks_of_threads():
    body = "for _ in range(3): b'x' * (65 << 20)"
    text, faults = in_a_thread("keep-heap", body)
    assert faults > 0.9 and "only with MALLOC_ARENA_MAX=1" in text
    text, faults = in_a_thread("keep-heap", body, MALLOC_ARENA_MAX="1")
    assert faults < 0.5 and "taken effect" not in text


def test_huge_pages_reach_the_small_blocks_of_threads():
    text, faults = in_a_thread("huge-pages", "x = [b'x' * n for n in [4000] * 20000]")
    assert faults < 0.5 or "could not take effect" in text


def test_threads_that_overlap_keep_the_time_of_each_site_and_their_work():
    timeline = machine()
    for stack, name in ((1, "crowd"), (2, "alone")):
        timeline.add("frame", id=stack, function=name, file="a.c", line=stack)
    timeline.wait(100)
    for tid in range(8):
        timeline.add("call", op="trim", pid=100, tid=tid, stack=1, start_ns=0, dur_ns=100 * MS,
                     cpu_ns=10 * MS)
    text = report(saved(timeline.call("trim", 50, stack=2, cpu_ns=10 * MS)))
    assert re.search(r"crowd a.c:1 +8 +100 ms", text)
    assert re.search(r"alone a.c:2 +1 +50.0 ms", text)
    assert "Only 90.0 ms was work, of 850 ms" in text
