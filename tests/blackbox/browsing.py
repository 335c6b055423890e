"""Debian's Chromium under Playwright: one browser a module, and a fresh profile for each `page`.

The browser has a network of its own, with nothing in it but a SOCKS port that this process serves.
That leads only to what a test has passed to `browser.reach`.
"""

import contextlib
import os
import re
import select
import shlex
import shutil
import socket
import socketserver
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from lab import PATH, unshare_flags

# Run within the browser's network: hands over a listening socket, and becomes the browser.
LAUNCHER = """
import os, socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
with socket.create_server(("127.0.0.1", 0)) as door, socket.socket(socket.AF_UNIX) as way_out:
    way_out.connect(sys.argv[2])
    socket.send_fds(way_out, [b"."], [door.fileno()])
    proxy = f"--proxy-server=socks5://127.0.0.1:{door.getsockname()[1]}"
os.execv(sys.argv[3], [sys.argv[3], proxy, "--proxy-bypass-list=<-loopback>", *sys.argv[4:]])
"""
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


class Relay(socketserver.BaseRequestHandler):
    """SOCKS 5, as far as Chromium speaks it: it always sends the host as a name."""

    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def handle(self):
        with contextlib.suppress(OSError, IndexError):
            self.read(self.read(2)[1])
            self.request.sendall(b"\5\0")
            host = self.read(self.read(5)[4]).decode()
            place = self.server.places.get((host, int.from_bytes(self.read(2), "big")))
            if not place:
                return
            with socket.create_connection(place) as far:
                self.request.sendall(b"\5\0\0\1" + bytes(6))
                self.carry({self.request: far, far: self.request})

    @staticmethod
    def carry(other_end):
        while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(1 << 16):
            other_end[ready].sendall(data)


class Browser:
    def __init__(self, chromium, places):
        self.chromium, self._places = chromium, places

    def reach(self, url, name=None):
        """Lets pages reach the test's server at `url`: as it is, or by a made-up host `name`."""
        parts = urlsplit(url)
        self._places[name or parts.hostname, parts.port] = (parts.hostname, parts.port)
        return f"{parts.scheme}://{name or parts.hostname}:{parts.port}"

    @contextlib.contextmanager
    def profile(self, **options):
        """A page with cookies of its own. `options` are those of Playwright's new_context."""
        with self.chromium.new_context(**options) as context:
            context.set_default_timeout(60_000)
            yield context.new_page()


@contextlib.contextmanager
def watched(page, origin, *statuses):
    """Fails if a page of `origin` reports an error, or asks another origin for anything.

    The browser also reports each refused request, of which those with `statuses` are expected.
    """
    faults = []

    def on_console(message):
        refused = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
        expected = refused and int(refused[1]) in statuses
        if message.type in ("error", "warning") and page.url.startswith(origin) and not expected:
            faults.append(f"{message.text} at {message.location['url']}")

    def on_request(request):
        ours = not request.is_navigation_request() and request.frame.url.startswith(origin)
        if ours and not request.url.startswith(f"{origin}/"):
            faults.append(request.url)

    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", on_request)
    yield faults
    assert not faults, faults


def load_playwright():
    folder = Path(os.environ.get("ASB_TOOLS", "/nonexistent/bin")).parent / "python-playwright"
    if not shutil.which("chromium") or not folder.exists():
        pytest.skip("it needs chromium, and Playwright in $ASB_TOOLS/../python-playwright")
    sys.path.append(str(folder))
    from playwright.sync_api import sync_playwright  # noqa: PLC0415 - only now on the path

    return sync_playwright


def write_launcher(folder, hatch):
    words = [shutil.which("unshare", path=PATH), *unshare_flags(), "--net"]
    words += [sys.executable, "-I", "-c", LAUNCHER, shutil.which("ip", path=PATH), hatch]
    launcher = Path(folder) / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*words, shutil.which("chromium")])} "$@"\n')
    launcher.chmod(0o755)
    return launcher


# Each module that imports a fixture gets its own, and a thread can have only one Playwright.
@pytest.fixture(scope="module")
def browser():
    with (
        load_playwright()() as playwright,
        tempfile.TemporaryDirectory(prefix="asb-browser-", dir="/var/tmp") as folder,
        socket.create_server(f"{folder}/hatch", family=socket.AF_UNIX) as hatch,
        socketserver.ThreadingTCPServer(None, Relay, bind_and_activate=False) as relay,
    ):
        launcher = write_launcher(folder, hatch.getsockname())
        chromium = playwright.chromium.launch(executable_path=launcher, args=FLAGS)
        with hatch.accept()[0] as handing:
            relay.socket.close()
            relay.socket = socket.socket(fileno=socket.recv_fds(handing, 1, 1)[1][0])
        relay.places, relay.daemon_threads = {}, True
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        yield Browser(chromium, relay.places)
        chromium.close()
        relay.shutdown()


@pytest.fixture
def page(browser):
    with browser.profile() as made:
        yield made
