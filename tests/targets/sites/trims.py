"""Trims through ctypes: directly, by way of the standard library, and in a thread."""
import contextlib
import ctypes
import threading

libc = ctypes.CDLL("libc.so.6")


def after_bätch():
    for _ in range(3):
        libc.malloc_trim(0)  # direct


def clean_up():
    with contextlib.ExitStack() as stack:  # indirect
        stack.callback(libc.malloc_trim, 0)  # or here, before 3.10


after_bätch()  # module
clean_up()
thread = threading.Thread(target=after_bätch)
thread.start()
thread.join()
