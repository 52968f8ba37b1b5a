"""Runs commands on a real pty, as its session leader, and types at them."""
import fcntl
import os
import select
import struct
import subprocess
import termios


class Terminal:
    def __init__(self, *argv, rows=30, columns=100, **options):
        self.master, slave = os.openpty()
        self.name = os.ttyname(slave)
        self.resize(rows, columns)
        self.seen = b""
        self.unread = 0
        streams = {"stdin": slave, "stdout": slave, "stderr": slave, **options}
        self.process = subprocess.Popen(
            [str(word) for word in argv],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0),
            **streams,
        )
        os.close(slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        assert select.select([self.master], [], [], 60)[0], f"nothing more after {self.seen!r}"
        try:
            more = os.read(self.master, 65536)
        except OSError:
            more = b""
        self.seen += more
        return more

    def expect(self, text):
        """Reads on to the text, and returns what came before it."""
        while text.encode() not in self.seen[self.unread :]:
            assert self.read(), f"{text!r} did not come in {self.seen!r}"
        before = self.seen[self.unread : self.seen.index(text.encode(), self.unread)]
        self.unread += len(before) + len(text.encode())
        return before.decode(errors="replace")

    def finish(self):
        while self.read():
            pass
        os.close(self.master)
        return self.process.wait()


class Shell(Terminal):
    """An interactive bash, with job control."""

    def __init__(self):
        super().__init__(
            "bash", "--norc", "--noediting", "-i", env={**os.environ, "PS1": "shell> "}
        )
        self.expect("shell> ")

    def status(self):
        self.expect("shell> ")
        self.type("echo status=$?.\n")
        self.expect("\nstatus=")
        status = int(self.expect("."))
        self.expect("shell> ")
        return status
