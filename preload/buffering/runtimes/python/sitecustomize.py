"""Line-buffers sys.stdout for benchline, then steps aside for the user's sitecustomize.

Any Python may load this file, so it keeps to what the oldest can parse: hence the type comments.
"""
import os
import sys


def leave_path():
    # type: () -> None
    """Takes this folder out of sys.path and PYTHONPATH, where the shim put it."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.path_importer_cache.pop(folder, None)
    first, separator, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first and os.path.abspath(first) == folder:
        if separator:
            os.environ["PYTHONPATH"] = rest
        else:
            del os.environ["PYTHONPATH"]


def set_buffering():
    # type: () -> None
    if os.environ.get("PYTHONUNBUFFERED") == "benchline":  # the shim's, for -b none
        del os.environ["PYTHONUNBUFFERED"]
    reconfigure = getattr(sys.stdout, "reconfigure", None)  # None before 3.7, or if closed
    if reconfigure is not None and not getattr(sys.stdout, "write_through", False):
        reconfigure(line_buffering=True)


def import_the_users():
    # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


leave_path()
set_buffering()
import_the_users()
