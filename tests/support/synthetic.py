"""Timelines made up for tests of the analysis and the views."""
import json
from pathlib import Path

from support import MIB, MS


class Timeline:
    """Each method adds records at the present time, which `wait` moves on."""

    def __init__(self, coverage="preload", pid=100, **run):
        self.t_ns = 0
        self.pid = pid
        self.records = []
        self.add("run", **{"format": 1, "argv": ["./job"], "host": "node", "rank": 0,
                           "start_unix_us": 1_800_000_000_000_000, **run})
        self.add("process", event="start", pid=pid, name="job", coverage=coverage)

    def add(self, record_type, **fields):
        self.records.append({"type": record_type, "t_ns": self.t_ns, **fields})
        return self

    def wait(self, ms):
        self.t_ns += int(ms * MS)
        return self

    def line(self, text, stream="stdout", **fields):
        return self.add("line", stream=stream, text=text, **fields)

    def sample(self, mib, **fields):
        return self.add("sample", **{"rss_bytes": int(mib * MIB), "cpu_ns": self.t_ns, "procs": 1,
                                     **fields})

    def mark(self, name, kind, **fields):
        return self.add("mark", name=name, kind=kind,
                        **{"pid": self.pid, "tid": self.pid, **fields})

    def call(self, op, ms, **fields):
        """A call that starts now, and so moves the time on."""
        start = self.t_ns
        self.wait(ms)
        name = "malloc_trim" if op == "trim" else "cudaHostRegister"
        return self.add("call", **{"op": op, "name": name, "pid": self.pid, "tid": self.pid,
                                   "start_ns": start, "dur_ns": self.t_ns - start, "result": 0,
                                   **fields})

    def end(self, **fields):
        return self.add("exit", **{"code": 0, "cpu_ns": self.t_ns, "dropped": 0, **fields})

    def save(self, path="made.jsonl"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text("".join(json.dumps(record) + "\n" for record in self.records))
        return path
