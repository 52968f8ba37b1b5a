"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""
import base64
import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe"]
CONTROL, SHIFT = 2, 8


class Browser:
    """Use it in a `with`, which ends by checking for console errors and stray requests."""

    def __init__(self, width=1200, height=1100):
        need("chromium")
        its_input, self.commands = os.pipe()
        self.replies, its_output = os.pipe()

        def pipes_on_3_and_4():
            high = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (its_input, its_output)]
            os.dup2(high[0], 3)
            os.dup2(high[1], 4)

        self.profile = tempfile.mkdtemp()
        self.process = subprocess.Popen(
            ["chromium", *FLAGS, f"--user-data-dir={self.profile}",
             *["--no-sandbox"] * (os.geteuid() == 0), "about:blank"],
            preexec_fn=pipes_on_3_and_4, close_fds=False, stderr=subprocess.DEVNULL)
        os.close(its_input)
        os.close(its_output)
        self.unread = b""
        self.sent = 0
        self.events = []
        self.opened = set()
        self.session = {}
        page = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.evaluate("0")
                assert not self.problems(), self.problems()
        finally:
            os.close(self.commands)  # which tells it to quit
            self.process.wait()
            os.close(self.replies)
            shutil.rmtree(self.profile, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while self.receive().get("id") != self.sent:
            pass
        reply = self.events.pop()
        assert "error" not in reply, reply
        return reply["result"]

    def of(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def problems(self):
        urls = [event["request"]["url"] for event in self.of("Network.requestWillBeSent")]
        return ([url for url in urls if url not in self.opened and not url.startswith("data:")]
                + self.of("Runtime.exceptionThrown") + self.of("Runtime.consoleAPICalled")
                + [log for log in self.of("Log.entryAdded") if log["entry"]["level"] == "error"])

    def resize(self, width, height):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def open(self, path, scheme="light"):
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        url = Path(path).resolve().as_uri()
        self.opened.add(url)
        loads = len(self.of("Page.loadEventFired"))
        self.send("Page.navigate", url=url)
        while len(self.of("Page.loadEventFired")) == loads:
            self.receive()

    def evaluate(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, (reply, self.problems())
        return reply["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def table(self, selector):
        """The rows, as dictionaries from heading to text."""
        headings, *rows = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector + ' tr')})]"
            ".map(row => [...row.cells].map(cell => cell.innerText.trim()))")
        return [dict(zip(headings, row)) for row in rows]

    def boxes(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map(e => e.getBoundingClientRect().toJSON())")

    def point(self, selector, across=0.5):
        """A place on an element, which is first brought into sight."""
        element = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}}),"
                            f"{element}.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}

    def hover(self, point):
        self.send("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def drag(self, start, end, button="left", shift=False):
        for kind, point in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.send("Input.dispatchMouseEvent", type=kind, button=button, clickCount=1,
                      modifiers=SHIFT * shift, **point)

    def wheel(self, point, across=0, down=0, control=False):
        self.send("Input.dispatchMouseEvent", type="mouseWheel", deltaX=across, deltaY=down,
                  modifiers=CONTROL * control, **point)

    def click(self, where):
        """On a selector or a point."""
        point = self.point(where) if isinstance(where, str) else where
        self.drag(point, point)

    def tap(self, where):
        """As `click`, with a finger."""
        point = self.point(where) if isinstance(where, str) else where
        self.send("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        self.send("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def is_shown(self, selector):
        return self.boxes(selector)[0]["height"] > 0

    def press(self, *keys, shift=False):
        for key in keys:
            typed = {"text": key} if len(key) == 1 else {}
            code = {"Backspace": 8, "Tab": 9, "Enter": 13, "ArrowDown": 40}.get(key, 0)
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=SHIFT * shift,
                      windowsVirtualKeyCode=code, **typed)
            self.send("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
