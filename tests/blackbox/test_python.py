"""The Python package. Its cases run in interpreters of their own, which may crash or be killed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from controlling import until
from embedding import LIBRARY, blocks, examples, furnish, sanitizer
from fleet import one_fleet
from scene import REPOSITORY

__all__ = ["one_fleet"]
pytest_plugins = "lab_fixtures"

# To try the package under another version.
PYTHON = os.environ.get("ASB_PYTHON", sys.executable)
HERE = Path(__file__).parent
CASES = {
    case: file
    for file in sorted(HERE.glob("python_cases_*.py"))
    for case in re.findall(r"^def (\w+_\w+)\(\):", file.read_text(), re.M)
}

# What the library would never send.
FORGED = """
import json, os, socket, struct

def memory(content=b""):
    os.write(made := os.memfd_create("a"), content)
    return made

def order(folder=b""):
    lengths = [5, 0, len(folder), *[0] * 9]
    head = struct.pack("24sqII12I", b"agent-sandbox.order/1", 0, 0o22, 0, *lengths)
    return memory(head + b"true\\0" + folder)

def pair():
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)

keeper = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
keeper.connect(os.environ["AGENT_SANDBOX_SOCKET"])
channel, theirs = pair()
socket.send_fds(keeper, [b'{"request":"exec","session":true}'], [order(), theirs.fileno()])
assert "run" in json.loads(channel.recv(9999))

def command(*descriptors):
    ours, theirs = pair()
    socket.send_fds(channel, [b"{}"], [theirs.fileno()])
    socket.send_fds(ours, [b'{"request":"command"}'], descriptors)
    return json.loads(ours.recv(9999)).get("error", "ran").split(",")[0]

file, (_, pipe) = os.open("a", os.O_RDWR | os.O_CREAT), os.pipe()
socket.send_fds(channel, [b"{}"], [file])
channel.send(b"x" * 999)
print(json.dumps([
    command(order(), memory(), pipe, pipe),
    command(order(), file, pipe, pipe),
    command(order(), memory(), file, pipe),
    command(order(), memory(), pipe, file),
    command(order(), memory(), pipe, pipe, os.open("secrets/key", os.O_PATH)),
    command(order(), memory(), pipe, pipe, os.open(f"/proc/self/fd/{memory()}", os.O_WRONLY)),
    command(order(b"../neighbour"), memory(), pipe, pipe),
    command(order(b"../missing"), memory(), pipe, pipe),
    command(),
]))
"""


@pytest.fixture(scope="session")
def package(programs):
    """The library and the package beside the programs, where any user can read them."""
    shutil.copy(LIBRARY, programs)
    shutil.copytree(REPOSITORY / "python/agent_sandbox", programs / "python/agent_sandbox")
    return {
        "PYTHONPATH": str(programs / "python"),
        "PYTHONFAULTHANDLER": "1",
        "AGENT_SANDBOX_LIBRARY": str(programs / LIBRARY.name),
        "PATH": f"{programs}:/usr/bin:/bin",
    } | sanitizer()


def python(jail, package, *words):
    furnish(jail)
    argv = [*jail.prefix, PYTHON, *words]
    env = jail.env | package | {"PYTHONPYCACHEPREFIX": package["PYTHONPATH"] + "/cache"}
    done = jail.finish(jail.spawn(argv, env=env))
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


@pytest.mark.parametrize("case", CASES)
def test_a_case(one_jail, package, case):
    python(one_jail, package, CASES[case], case)


def test_no_value_crashes_the_interpreter_or_a_keeper(one_jail, package):
    python(one_jail, package, HERE / "python_chaos.py", "8", "1500")


@pytest.mark.parametrize(
    ("source", "output"), examples("docs/python.md", "python")[1:], ids=lambda _: ""
)
def test_an_example_of_the_manual(one_jail, package, source, output):
    assert python(one_jail, package, "-c", source) == output


def test_a_policys_text_does_not_depend_on_the_locale(one_jail, package):
    source = """
from agent_sandbox import Policy
print(Policy(redact_patterns=["caf\\xe9"]).redact("caf\\xe9"))
"""
    assert python(one_jail, package | {"LC_ALL": "C"}, "-Xutf8=0", "-c", source) == "[REDACTED]\n"


def test_the_readmes_example(one_jail, package):
    (source,) = blocks("README.md", "python")
    assert python(one_jail, package, "-c", source) == "['build/report.txt']\n"


def test_the_first_example_outside_and_as_a_sub_agent(jail, package):
    source, output = examples("docs/python.md", "python")[0]
    assert python(jail, package, "-c", source) == output
    assert jail.run("verify", "receipt.json").returncode == 0

    source += """
from agent_sandbox import ArgumentError, SandboxError
with ExecutionSandbox() as outer:
    inner = outer.delegate("inner")
    print(inner.run_command("cat; grep -rs walnut build", input="fed").stdout)
for attempt in (outer.undo, lambda: ExecutionSandbox("build")):
    try:
        attempt()
    except SandboxError as error:
        print(str(error).split(",")[0])
"""
    furnish(jail)
    jail.put("build/secret", "walnut")
    jail.keys |= {"allowed_paths_read": ["**", f"{jail.program.parent}/**"], "fail_on": "none"}
    jail.keys |= {"denied_paths": ["build/secret"]}
    words = ["env", *map("=".join, package.items()), *jail.script(source, sys.executable)]
    done = jail.exec(*words)
    assert done.stdout.splitlines() == [
        *output.splitlines(),
        "fed",
        "a run can be undone only from outside every sandbox",
        "root_dir: a sub-agent shares its parent's workspace",
    ], done.stderr
    assert json.loads(jail.text("receipt.json"))["run"]["parent"] == jail.record()["run"]["id"]
    answer = json.loads(jail.run("verify", "--json", "--tree", jail.receipt).stdout)
    assert (answer["status"], len(answer["children"])) == ("valid", 5)


def test_commands_and_sub_agents_share_a_network(one_online, package):
    one_online.allow("api.example.com")
    source = """
import os, sys
from agent_sandbox import ExecutionSandbox, Policy
os.environ.pop("LD_PRELOAD", None)  # curl hangs with the sanitizer's
with ExecutionSandbox(policy=Policy.from_file(sys.argv[1])) as sandbox:
    for run, host in [(sandbox, "api"), (sandbox, "six"), (sandbox.delegate(), "api")] * 2:
        result = run.run_command(f"curl -sf https://{host}.example.com/hello")
        print(result.stdout.strip() or result.findings[0].id)
"""
    output = python(one_online, package, "-c", source, one_online.policy(**one_online.keys))
    assert output.split() == ["hello", "AS007", "hello"] * 2


def test_a_run_reports_to_a_server_and_obeys_it_between_commands(one_jail, package, one_fleet):
    source = """
import sys
from agent_sandbox import ExecutionSandbox, SandboxClosed
sandbox = ExecutionSandbox(cloud_endpoint=sys.argv[1], cloud_api_key=sys.argv[2])
print(sandbox.run_command("echo ran").stdout, sandbox.run_id, flush=True)
input()
try:
    sandbox.run_command("true")
except SandboxClosed:
    print(sandbox.finalize().exit_code)
"""
    argv = [sys.executable, "-c", source, one_fleet.server.url, one_fleet.ingest]
    host = one_jail.spawn(argv, env=one_jail.env | package, stdin=subprocess.PIPE)
    assert host.stdout.readline() == b"ran\n"
    run = host.stdout.readline().decode().strip()
    until(lambda: one_fleet.control(run).get("in_contact"), "contact")
    assert one_fleet.order(f"runs/{run}/stop").status in (200, 202)
    until(lambda: one_fleet.other.get(f"/api/v1/runs/{run}/receipt").status == 200, "the receipt")
    assert one_jail.finish(host, "\n").stdout == "124\n"


def test_a_sandbox_gains_nothing_by_speaking_for_the_library(one_jail):
    furnish(one_jail)
    done = one_jail.python(FORGED)
    assert json.loads(done.stdout or "0") == [
        "ran",
        *["a command needs two pipes"] * 5,
        *["cwd must lie in the workspace"] * 2,
        "the request is malformed",
    ], done.stderr
