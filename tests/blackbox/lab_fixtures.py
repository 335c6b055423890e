"""Jails on the lab's host. A test module asks for these with `pytest_plugins = "lab_fixtures"`."""

import subprocess
import sys
from pathlib import Path

import pytest
from jail import HOSTS, Jail
from lab import Lab
from scene import Scene


class OnlineJail(Jail):
    """All that it starts, in the sandbox or outside, is on the lab's host."""

    def __init__(self, host, programs, lab):
        super().__init__(host, programs)
        self.lab = lab
        lab.forget()

    def spawn(self, argv, cwd=None, **options):
        if self.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", self.root], check=True)
        words = self.lab.enter(cwd or self.workspace, self.uid)
        return Scene.spawn(self, [*words, *argv], **options)

    def allow(self, *domains, **keys):
        """Sets the policy's `network`."""
        self.keys |= {"allow_network": True, "network": {"allowed_domains": domains, **keys}}


@pytest.fixture(scope="session")
def lab():
    with Lab() as made:
        yield made


@pytest.fixture(params=HOSTS, ids=lambda host: host.name)
def online(request, programs, lab):
    """Runs the test once for each kind of host."""
    with OnlineJail(request.param, programs, lab) as made:
        yield made


@pytest.fixture
def one_online(programs, lab):
    with OnlineJail(HOSTS[0], programs, lab) as made:
        yield made


@pytest.fixture
def odd(one_online):
    """The ports of proxy_server.py, which is loopback.example.com."""
    script = Path(__file__).with_name("proxy_server.py")
    argv = [*one_online.lab.enter(), sys.executable, "-B", script, one_online.lab.root]
    server = Scene.spawn(one_online, argv)
    ports = map(int, server.stdout.readline().split())
    return dict(zip(["plain", "secure", "counter"], ports, strict=True))
