"""On a real pty, the command still has its terminal."""
import os
import signal
from pathlib import Path

from support import (
    BENCHLINE,
    PYTHON,
    Recorded,
    cases,
    need,
    record,
    run,
    state_of,
    target,
    wait_for,
)
from support.terminal import Shell, Terminal

T = [BENCHLINE, "-q", "-o", "t.jsonl"]
WRAP = " ".join(T)


def test_prompt_and_ctrl_c():
    script = "trap 'echo bye; exit 3' INT; printf 'name? '; read x; echo hi $x; read y"
    terminal = Terminal(*T, "sh", "-c", script)
    terminal.expect("name? ")
    terminal.type("you\n")
    terminal.expect("hi you\r\n")
    terminal.type("\x03")
    assert terminal.finish() == 3 and b"bye\r\n" in terminal.seen
    assert Recorded("t.jsonl").lines == ["name? hi you", "bye"]


def test_ctrl_c_is_delivered_once():
    terminal = Terminal(*T, target("worker.c"), "signals", int(signal.SIGINT))
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("got")
    terminal.process.send_signal(signal.SIGRTMIN + 5)
    assert terminal.finish() == 0 and b"count 1" in terminal.seen


@cases("dynamic", "static", "under timeout")
def test_ctrl_z_and_fg(case):
    program = target("worker.c", *["-static"] * (case == "static"), optional=True)
    shell = Shell()
    shell.type(f"{WRAP} {'timeout 600' * (case == 'under timeout')} {program} resident 1\n")
    shell.expect("ready ")
    pid = int(shell.expect("\r"))
    wait_for(lambda: state_of(pid) == "S" and os.tcgetpgrp(shell.master) == os.getpgid(pid))
    shell.type("\x1a")
    shell.expect("Stopped")
    if case == "under timeout":  # a grandchild may stop later, and until then takes what is typed
        wait_for(lambda: state_of(pid) == "T")
    assert shell.status() == 128 + signal.SIGTSTP and state_of(pid) in "Tt"
    shell.type("fg\n")
    wait_for(lambda: state_of(pid) == "S" and os.tcgetpgrp(shell.master) == os.getpgid(pid))
    shell.type("\x04")
    assert shell.status() == 0
    result = Recorded("t.jsonl")
    assert result.of("state", verdict="stopped") and result.of("note", code="paused")


def test_ctrl_c_reaches_a_command_with_a_group_of_its_own():
    shell = Shell()
    shell.type(f"{WRAP} timeout 600 sh -c 'echo $((6*7)); exec sleep 600'\n")
    shell.expect("42")
    shell.type("\x03")
    assert shell.status() == 128 + signal.SIGINT


def test_size_name_and_resize():
    code = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print(os.isatty(1), os.ttyname(1), os.tcgetpgrp(1) == os.getpgrp(), *os.get_terminal_size(1))
signal.sigwait([signal.SIGWINCH])
print(*os.get_terminal_size(2))"""
    terminal = Terminal(*T, PYTHON, "-c", code)
    terminal.expect(f"True {terminal.name} True 100 30")
    terminal.resize(50, 132)
    terminal.expect("132 50")
    assert terminal.finish() == 0


def test_only_the_stream_on_the_terminal_has_one():
    with open("log", "wb") as log:
        assert (
            Terminal(*T, "sh", "-c", "! test -t 1 && test -t 2 && echo ok", stdout=log).finish()
            == 0
        )
    assert Path("log").read_bytes() == b"ok\n"


def test_pty_option_when_redirected():
    result = record("--pty", "sh", "-c", "test -t 1 && ! test -t 0 && stty size <&1; echo e >&2")
    assert (result.out, result.err) == (b"24 80\n", b"e\n")


@cases("less", "more")
def test_pagers(pager):
    need(pager)
    Path("text").write_text("".join(f"row {i}\n" for i in range(500)))
    terminal = Terminal(*T, pager, "text")
    terminal.expect("row 28")
    terminal.expect("More" if pager == "more" else "text")
    terminal.type(" ")
    terminal.expect("row 55")
    terminal.type("q")
    assert terminal.finish() == 0


def test_curses():
    code = """import curses
def main(screen):
    screen.addstr("press"); return screen.getkey(), screen.getmaxyx()
print(curses.wrapper(main))"""
    terminal = Terminal(*T, PYTHON, "-c", code)
    terminal.expect("press")
    terminal.type("k")
    terminal.expect("('k', (30, 100))\r\n")
    assert terminal.finish() == 0


def test_job_control_in_a_wrapped_shell():
    shell = Shell()
    shell.type(f"{WRAP} bash --norc --noediting -i\n")
    shell.expect("shell> ")
    shell.type(f"{target('worker.c')} resident 1\n")
    shell.expect("ready")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("shell> ")
    shell.type("kill -9 %1; wait %1; disown -a; exit 4\n")
    assert shell.status() == 4 and b"no job control" not in shell.seen


def test_colour_only_on_a_terminal_and_never_with_no_color():
    coloured = Terminal(BENCHLINE, "true")
    plain = Terminal(BENCHLINE, "true", env={**os.environ, "NO_COLOR": "1"})
    assert coloured.finish() == plain.finish() == 0
    assert b"\x1b[1m" in coloured.seen and b"\x1b" not in plain.seen


@cases("vi", "top")
def test_full_screen_programs_in_tmux(program):
    need("tmux", program)

    def tmux(*words):
        return run("tmux", "-S", "socket", "-f", os.devnull, *words).stdout.decode()

    def shown(text):
        wait_for(lambda: text in tmux("capture-pane", "-p"))

    tmux("new-session", "-d", f"{WRAP} {program} {'note' * (program == 'vi')}; echo status=$?; cat")
    try:
        shown("~" if program == "vi" else "load average")
        tmux("send-keys", *(["ihello", "Escape", ":wq", "Enter"] if program == "vi" else ["q"]))
        shown("status=0")
    finally:
        tmux("kill-server")
    assert program != "vi" or Path("note").read_text() == "hello\n"


def test_termios2_acts_on_the_real_terminal():
    code = """import fcntl, termios
modes = bytearray(fcntl.ioctl(1, 0x802c542a, bytes(44)))  # TCGETS2
assert modes == fcntl.ioctl(0, 0x802c542a, bytes(44))
modes[12] &= ~termios.ECHO
fcntl.ioctl(1, 0x402c542b, bytes(modes))  # TCSETS2
assert not termios.tcgetattr(0)[3] & termios.ECHO"""
    terminal = Terminal(BENCHLINE, "-q", PYTHON, "-c", code)
    assert terminal.finish() == 0, terminal.seen
