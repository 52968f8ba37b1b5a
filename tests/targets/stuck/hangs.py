"""Threads that wait in many kinds of frame. SIGUSR1 has faulthandler write their stacks."""
import faulthandler
import queue
import signal
import sys
import threading

faulthandler.register(signal.SIGUSR1, open("stacks", "w"))
held = threading.Lock()
held.acquire()


class Cache:
    def __init__(self):
        with held:
            pass


def 批次():
    yield sorted([1, 2], key=lambda _: (
        queue.Queue()
        .get()
    ))


def größe(depth):
    try:
        return größe(depth - 1) if depth else 1 / 0
    except ZeroDivisionError:
        return [each for each in 批次()]


def far():
    exec("\n" * 700 + "x = 0\n" + "x += 1;" * 300 + "\n" * 300 + "held.acquire()")


def spin():
    while True: pass  # noqa: E701  # spin


if sys.argv[1:]:
    spin()
for work in Cache, lambda: größe(3), far:
    threading.Thread(target=work).start()
sys.stdin.read()
