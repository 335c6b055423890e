import os
import shutil
import signal
import tempfile
import zlib
from pathlib import Path

import pytest
from jail import HOSTS, Jail
from scene import BUILD, Scene

# Some modules import it before pytest loads it as their plugin.
pytest.register_assert_rewrite("lab_fixtures")

# For a slow build: each test in one of its forms, and without the replay of its runs.
BRIEF = bool(os.environ.get("ASB_BRIEF"))
# These spend their time in other people's programs, and take no path of ours that others do not.
NOT_IN_BRIEF = """action dashboard hook_agents kubernetes learn_work mcp_sdks profiles_agents
    profiles_toolchains real_clients real_packages recipes toolchains"""


def pytest_collection_modifyitems(config, items):
    """The form goes by the test's name, so that all hosts and databases have their turns."""
    if not BRIEF:
        return
    forms = {}
    for item in items:
        if item.path.stem.removeprefix("test_") not in NOT_IN_BRIEF.split():
            forms.setdefault((item.path, item.originalname), []).append(item)
    kept = [each[zlib.crc32(name.encode()) % len(each)] for (_, name), each in forms.items()]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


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
