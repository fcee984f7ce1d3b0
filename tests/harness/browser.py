"""Headless Chromium, driven by the DevTools protocol over a pair of pipes. It has no network."""

import json
import os
import select
import shutil
import subprocess

from . import Skip, processes

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic",
         "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-extensions", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1300,1400"]
CONTROL = 2


class Browser:
    def __init__(self, folder):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise Skip("chromium is not installed")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        with open(folder / "chromium.log", "wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *FLAGS, *as_root,
                 f"--user-data-dir={folder}/chromium"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
                env=os.environ | {"HOME": str(folder)})
        self.unread = b""
        self.count = 0
        self.events = []
        self.session = {}

    def __enter__(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(processes.TIMEOUT)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], processes.TIMEOUT)[0], "no answer"
            more = self.process.stdout.read(1 << 16)
            assert more, "chromium ended; see chromium.log"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def point(self, selector, x="box.width / 2", y="box.height / 2"):
        """Scrolls to an element. The offsets into it are JavaScript."""
        return self.evaluate(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "nearest"}});
            const box = node.getBoundingClientRect();
            ({{x: box.left + {x}, y: box.top + {y}}}) }}""")

    def mouse(self, action, point, **parameters):
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **point, **parameters)
        self.settle()

    def drag(self, point, distance):
        end = point | {"x": point["x"] + distance}
        self.mouse("Pressed", point, button="left", clickCount=1)
        self.mouse("Moved", end, button="left")
        self.mouse("Released", end, button="left", clickCount=1)

    def click(self, *where):
        self.drag(self.point(*where), 0)

    def key(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def assert_clean(self):
        """Insists that the page raised no error and asked for nothing but itself."""
        assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")
        errors = [item for item in self.seen("Log.entryAdded") if item["entry"]["level"] == "error"]
        assert not errors, errors
        assert len(self.seen("Network.requestWillBeSent")) == 1
