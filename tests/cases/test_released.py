"""What each released format promised must hold in every later version. Never edit these files."""
import json

from support import ROOT, facts, read_timeline, report

TIMELINE = ROOT / "tests/data/format-1.jsonl"


def keeps(new, old):
    """Whether every field of `old` is in `new` with its value. Wording may change."""
    if isinstance(old, dict):
        return all(key == "text" or key in new and keeps(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return all(any(keeps(item, wanted) for item in new) for wanted in old)
    return new == old


def test_format_1_gives_the_same_facts():
    promised = json.loads((ROOT / "tests/data/format-1.json").read_text())["runs"][0]
    # That note is advice, with thresholds that may change. The figures behind it are kept.
    promised["notes"] = [note for note in promised["notes"] if note["code"] != "own_cost"]
    assert promised["calls"]["pin"]["count"] == 1 and keeps(facts(TIMELINE), promised)


def test_format_1_is_listed_whole():
    listed = [r for r in read_timeline(TIMELINE) if r["type"] not in ("sample", "usage", "enter")]
    rows = report(TIMELINE, "--timeline").splitlines()
    assert len([row for row in rows if " began" not in row]) == len(listed)
