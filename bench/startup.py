"""Starting a sandbox for `true`, beside each peer. The peers get a network of loopback alone."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from timing import compare_timers, seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/blackbox"))
from lab import unshare_flags  # noqa: E402

Timer = Callable[[], float]
BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc true"
SYSTEM = [path for path in ("/usr", "/lib", "/lib64", "/bin", "/etc") if os.path.exists(path)]
CODEX_SETTINGS = """default_permissions = "bench"
[permissions.bench.filesystem]
":minimal" = "read"
"{peers}" = "read"
[permissions.bench.filesystem.":workspace_roots"]
"." = "write"
"**/.env" = "deny"
"""


def command(argv: list[str]) -> Timer:
    """Raises OSError if it is absent or cannot run here."""
    tried = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if tried.returncode != 0:
        raise OSError(tried.stderr.strip()[-200:])
    return lambda: seconds(argv)


def bubblewrap(peers: Path, folder: Path) -> Timer:
    return command(BUBBLEWRAP.split())


def srt(peers: Path, folder: Path) -> Timer:
    settings = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": ["**/.env"], "allowWrite": ["."], "denyWrite": ["**/.env"]},
    }
    (folder / "srt.json").write_text(json.dumps(settings))
    return command([str(peers / "node_modules/.bin/srt"), "-s", str(folder / "srt.json"), "true"])


def codex(peers: Path, folder: Path) -> Timer:
    """The native program, without the Node script that npm puts before it."""
    os.environ["CODEX_HOME"] = str(folder / "codex")
    (folder / "codex").mkdir(exist_ok=True)
    (folder / "codex/config.toml").write_text(CODEX_SETTINGS.format(peers=peers))
    for program in peers.glob("node_modules/@openai/codex-linux-*/vendor/*/bin/codex"):
        return command([str(program), "sandbox", "-P", "bench", "--", "true"])
    raise OSError("it is not installed")


def sandlock_options() -> dict[str, list[str]]:
    return {"fs_readable": SYSTEM, "fs_writable": ["."], "fs_denied": [os.path.abspath(".env")]}


def sandlock_script(peers: Path, folder: Path) -> Timer:
    """Its package has no command, so this counts the start of Python."""
    script = f"import sys; sys.path[:0] = [{str(peers / 'python')!r}]; import sandlock\n"
    script += f"assert sandlock.Sandbox(**{sandlock_options()}).run(['true']).success"
    return command([sys.executable, "-c", script])


def sandlock_call(peers: Path, folder: Path) -> Timer:
    """The same from a Python that is running already."""
    sandlock_script(peers, folder)
    sys.path.append(str(peers / "python"))
    sandbox = __import__("sandlock").Sandbox

    def timer() -> float:
        start = time.perf_counter()
        if not sandbox(**sandlock_options()).run(["true"]).success:
            sys.exit("sandlock failed")
        return time.perf_counter() - start

    return timer


def bare(peers: Path, folder: Path) -> Timer:
    return command(["true"])


# Each with the number of pairs, and the most that the ratio should be.
PEERS = {
    "bwrap --unshare-all": (bubblewrap, 300, 1),
    "srt": (srt, 15, 1),
    "codex sandbox": (codex, 31, 1),
    "sandlock, from a script": (sandlock_script, 31, 1),
    "sandlock, as a call": (sandlock_call, 100, 1),
    "no sandbox": (bare, 100, 0),
}


def measure(build: Path, folder: Path) -> None:
    run = [str(build / "agent-sandbox"), "exec", "--receipt", str(folder / "r.json"), "--", "true"]
    ours = command(run)
    container = command([str(build / "limited_host"), "container", *run])
    for name, (prepare, pairs, most) in PEERS.items():
        try:
            theirs = prepare(build / "peers", folder)
        except OSError as error:
            print(f"{name} is left out: {error}")
            continue
        compare_timers(f"exec -- true / {name}", ours, theirs, pairs, most)
        compare_timers("  without namespaces", container, theirs, pairs, most)


def bench_startup(build: Path, folder: Path) -> None:
    alone = ["unshare", *unshare_flags(), "--net", "sh", "-ec"]
    again = [sys.executable, "-B", __file__, str(build), str(folder)]
    subprocess.run([*alone, 'ip link set lo up; exec "$@"', "sh", *again], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
