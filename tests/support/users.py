"""Running as another user, and in private namespaces. These need root, or else skip."""
import os
import shutil
from pathlib import Path

from support import BUILD, Skip, need, run

NOBODY = 65534
# For a command line that must start as root, where as_user would drop the rights too early.
THEN_AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


def install(folder="installed"):
    """A copy of the built tree that any user can reach. Returns its launcher."""
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, Path(folder) / part)
    return str(Path(folder).resolve() / "bin/benchline")


def as_user(uid=NOBODY):
    """Options for subprocess that run as another user."""
    if os.geteuid() != 0:
        raise Skip("only root can act as another user")
    return {"user": uid, "group": uid, "extra_groups": []}


def unprivileged():
    return as_user() if os.geteuid() == 0 else {}


def reachable(program):
    return str(Path(shutil.copy(program, ".")).resolve())


def with_mounts(script):
    """The start of a command line that runs the rest after `script`, with mounts of its own."""
    need("unshare")
    if run("unshare", "-m", "true").returncode:
        raise Skip("mount namespaces are not allowed")
    return ["unshare", "-m", "sh", "-ec", f'{script}; exec "$@"', "sh"]
