"""Builds programs against the mock CUDA driver and runtime."""
from pathlib import Path

from support import TARGETS, target

FOLDER = TARGETS / "cuda"
# What tests/targets/cuda/nvtx_user.c and nvtx_client.c must leave in a timeline.
NVTX_MARKS = [
    ("begin", "plain"),
    ("begin", "widé€"),
    ("end", "widé€"),
    ("point", "point"),
    ("begin", "registered"),
    ("end", "plain"),
    ("end", "registered"),
    ("begin", "first"),
    ("begin", "ex"),
    ("end", "first"),
    ("end", "ex"),
    ("begin", "ex"),
    ("point", "ex"),
    ("end", "ex"),
    ("begin", "payload"),
    ("end", "payload"),
]


def library(source, name, *flags):
    return target(f"cuda/{source}", "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, name=name)


def driver():
    return library("driver.c", "libcuda.so.1", "-Wl,-Bsymbolic")


def cupti():
    return library("cupti.c", "libcupti.so.13", "-Wl,--default-symver,-Bsymbolic", driver())


def environment(**more):
    return {"LD_LIBRARY_PATH": str(Path(driver()).parent), **more}


def static_runtime(manner=130):
    """Flags that link the runtime in, with no symbol exported."""
    return [f"-I{FOLDER}", target("cuda/runtime.c", "-c", "-fPIC", f"-DMANNER={manner}")]


def shared_runtime(name="libcudart.so.13", tag=0, versioned=True):
    """Flags that link to a shared runtime. Like the real one, its symbols carry its name."""
    path = library("runtime.c", name, f"-DTAG={tag}", *["-Wl,--default-symver"] * versioned)
    return [f"-I{FOLDER}", path, f"-Wl,-rpath,{Path(path).parent}"]
