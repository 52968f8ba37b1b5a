"""--time on programs that were not made for it. Each gives the results that it gives bare."""
import re
from pathlib import Path

from support import MIB, ROOT, Recorded, need, run, slow, start, wait_for
from support.timing import check_counts, problems, timed

PYTHON = ROOT / "build/tools/python-3.12/bin/python3"  # with symbols; see .ci/install-pythons
WORKLOAD = """
import gc, hashlib, json, math, sqlite3, subprocess, threading, zlib
data = json.dumps([[i, str(i), math.sin(i)] for i in range(2000)]).encode()
threads = [threading.Thread(target=zlib.compress, args=[data]) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(hashlib.sha1(zlib.compress(data)).hexdigest(), zlib.decompress(zlib.compress(data)) == data)
base = sqlite3.connect(":memory:")
base.execute("create table t(a, b)")
base.executemany("insert into t values(?, ?)", [(i, i * i % 97) for i in range(2000)])
print(base.execute("select b, sum(a) from t group by b order by 2").fetchall())
print(subprocess.check_output(["echo", "hello"]))
"""


def test_python_with_zlib_sqlite_and_libm():
    need(str(PYTHON))
    check_counts({"deflateEnd": 6, "sqlite3_bind_int64": 4000, "sin": 2000, "math_sin": 2000,
                  "zlib_compress": 6}, PYTHON, "-c", WORKLOAD)


def test_hundreds_of_functions_at_once():
    need(str(PYTHON))
    names = ["_PyEval_*", "PyObject_*", "PyDict_*", "gc_*", "deflate*", "inflate*", "sqlite3_b*",
             "sqlite3_step", "malloc", "free", "pthread_mutex_*", "pthread_cond_*", "_IO_*", "mmap",
             "read", "write", "strlen", "memset", "execv*", "clock_gettime"]
    functions = timed(names, PYTHON, "-c", WORKLOAD).facts["functions"]
    assert all(each["count"] > 0 for each in functions.values()), functions
    assert sum(len(each["symbols"]) for each in functions.values()) > 300


def test_what_libc_cannot_have_patched():
    recorded = timed(["dlopen", "vfork", "_setjmp", "swapcontext", "time"], "bash", "-c", "echo hi")
    assert ["return address" in text for text in problems(recorded)] == [True] * 4 + [False]
    assert not any("count" in each for each in recorded.facts["functions"].values())


def test_node_collects_garbage_inside_a_timed_callback():
    """V8 looks up the return addresses into its built-in code, and aborts at one of a stub."""
    need("node")
    script = """const script = new (require("vm").Script)("gc(), 1");
        let sum = 0;
        for (let i = 0; i < 10; i++) sum += script.runInThisContext();
        for (let i = 0; i < 5000; i++) sum += Buffer.alloc(5000, 97).toString("hex").length;
        console.log(sum)"""
    recorded = timed(["node::Buffer::*", "node::contextify::*"], "node", "--expose-gc",
                     "--no-short-builtin-calls", "-e", script)
    assert recorded.facts["functions"]["node::contextify::*"]["count"] >= 10


@slow
def test_a_purge_in_the_jemalloc_of_redis():
    need("redis-server", "redis-cli")

    def ask(*words):
        return run("redis-cli", "-s", "redis.sock", *words).stdout.decode()

    def rss():
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024

    # Otherwise jemalloc would purge by itself, after ten seconds.
    server = start("--time", "mallctl", "env", "MALLOC_CONF=dirty_decay_ms:-1", "redis-server",
                   "--port", 0, "--unixsocket", "redis.sock", "--save", "", "--logfile", "log",
                   "--enable-debug-command", "yes")
    wait_for(lambda: ask("ping") == "PONG\n")
    pid = int(re.search(r"process_id:(\d+)", ask("info", "server"))[1])
    ask("debug", "populate", 200_000, "key", 1000)
    ask("eval", "for _, key in ipairs(redis.call('keys', '*')) do redis.call('del', key) end", 0)
    before = rss()
    assert ask("memory", "purge") == "OK\n"
    released = before - rss()
    ask("shutdown", "nosave")
    server.communicate()
    changes = [call["rss_before_bytes"] - call["rss_after_bytes"]
               for call in Recorded("t.jsonl").calls("function")]
    print(f"released {released / MIB:.1f} MiB; recorded {max(changes) / MIB:.1f} MiB")
    assert server.returncode == 0 and released > 100 * MIB
    assert abs(max(changes) - released) < 0.1 * released
