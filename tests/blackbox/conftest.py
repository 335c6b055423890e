import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from jail import HOSTS, Jail
from scene import BUILD, Scene

# For a slow build: leave out the apparmor host, and the replay of every run.
BRIEF = bool(os.environ.get("ASB_BRIEF"))


def pytest_collection_modifyitems(config, items):
    """The container host takes the same paths as apparmor, once namespaces have been refused."""
    if BRIEF:
        left_out = [item for item in items if "[apparmor" in item.name]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if "[apparmor" not in item.name]


def pytest_configure():
    Jail.replays = not BRIEF
    # A shell starts background jobs with signals ignored, which every child would inherit.
    for name in ("HUP", "INT", "QUIT", "TERM", "TSTP", "TTIN", "TTOU"):
        if signal.getsignal(number := signal.Signals["SIG" + name]) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


@pytest.fixture
def scene():
    with Scene() as made:
        yield made


@pytest.fixture(scope="session")
def programs():
    """Copies of the programs that any user can run, wherever the checkout is."""
    with tempfile.TemporaryDirectory(prefix="asb-programs-", dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        for program in [*BUILD.glob("agent-sandbox*"), BUILD / "limited_host"]:
            shutil.copy(program, folder)
        yield Path(folder)


@pytest.fixture(params=HOSTS, ids=lambda host: host.name)
def jail(request, programs):
    """Runs the test once for each kind of host."""
    with Jail(request.param, programs) as made:
        yield made


@pytest.fixture
def one_jail(programs):
    """For what does not depend on the host."""
    with Jail(HOSTS[0], programs) as made:
        yield made
