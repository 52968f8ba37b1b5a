"""Real crashes of the launcher, on request."""
import os

from support import target

# For the job's shell. It goes on once the launcher is about to abort.
CRASH = "touch ABRT; while [ -e ABRT ]; do sleep 0.01; done"


def faulty():
    """An environment in which a file named SEGV or ABRT makes the launcher crash."""
    return {**os.environ, "LD_PRELOAD": target("launcher_fault.c", "-shared", "-fPIC")}
