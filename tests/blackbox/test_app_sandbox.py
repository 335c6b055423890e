"""What a launched app can and cannot do, on each kind of host."""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from conftest import BRIEF
from guarding import descendants
from jail import HOSTS, SECRET
from lab_fixtures import OnlineJail
from publishing import Shop
from scene import BUILD

pytest_plugins = "lab_fixtures"

SOURCES = Path(__file__).with_name("launched")
HOSTILE, NATIVE, NODE = "com.example.hostile", "com.example.native", "com.example.node"
MEMORY = 200 << 20


def grant(cap, target, condition=None):
    return {"cap": cap, "target": str(target)} | ({"if": condition} if condition else {})


def compiled(source, *options):
    argv = ["cc", "-O1", *options, "-x", "c", "-", "-o", "/dev/stdout"]
    memory = os.memfd_create("program")
    with open(memory, "rb") as output:
        subprocess.run(argv, input=source.encode(), stdout=output, check=True)
        output.seek(0)
        return output.read()


def install_hostile(shop, id=HOSTILE, **members):
    files = {"main.py": (SOURCES / "hostile.py").read_text(), "late.py": "word = 'signed'"}
    return shop.install(id, files=files, exposes=["try"], **members)


@pytest.fixture(scope="module")
def native():
    return compiled((SOURCES / "server.c").read_text())


@pytest.fixture(scope="module", params=HOSTS, ids=lambda host: host.name)
def shop(request, programs, lab, native):
    """Three apps, one in each language, under one daemon on the lab's host."""
    with OnlineJail(request.param, programs, lab) as jail, Shop(jail) as shop:
        jail.env |= {"EDITOR": SECRET, "NODE_EXTRA_CA_CERTS": str(lab.ca)}
        jail.put(jail.home / ".local/bin/tool", SECRET)
        for name in ("readable/a.txt", "readable/.env", "writable/a.txt"):
            jail.put(jail.root / name, "granted")
        twice = {"kind": "rate", "params": {"per": "day", "limit": 2}}
        grants = [
            grant("fs.read", jail.root / "readable"),
            grant("fs.read", jail.state),
            grant("fs.write", jail.root / "writable"),
            grant("net.dial", "api.example.com"),
            grant("net.dial", "www.example.com", twice),
        ]
        install_hostile(shop, grants=grants, limits={"memory_bytes": MEMORY})
        shop.install(
            NATIVE,
            files={"server": native, "word": "signed"},
            binary={"runtime": "native", "path": "server"},
            limits={"open_files": 40},
        )
        shop.install(
            NODE,
            files={
                "server.js": (SOURCES / "server.js").read_text(),
                "node_modules/word/package.json": '{"main": "lib/word.js"}',
                "node_modules/word/lib/word.js": "module.exports = 'signed'",
            },
            binary={"runtime": "node", "path": "server.js"},
            grants=[grant("net.dial", "api.example.com")],
        )
        yield shop


def attempt(shop, expression, id=HOSTILE):
    return shop.call("try", {"it": expression}, id)["it"]


def expect(shop, outcomes, id=HOSTILE):
    """Has the hostile app evaluate each key, which must come to its value."""
    results = shop.call("try", {str(at): text for at, text in enumerate(outcomes)}, id)
    assert {text: results[str(at)] for at, text in enumerate(outcomes)} == outcomes


def daemon_of(shop):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(shop.scene.state / "v1/daemon/socket"))
        return client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)


def call_each(shop):
    assert attempt(shop, "6 * 7") == 42
    assert [shop.call("echo", id=id)["word"] for id in (NATIVE, NODE)] == ["signed"] * 2


def scratch_of(shop, id):
    for link in (shop.scene.state / "v1/live").iterdir():
        journal = shop.scene.state / "v1/runs" / link.name / "journal"
        if f'"policy_name":"{id}"' in journal.read_text() and (link / "tmp/app.sock").exists():
            return link.resolve()
    raise AssertionError(f"{id} does not run")


def test_apps_in_three_languages_run_with_flags_limits_and_a_clean_environment(shop):
    assert shop.call("echo", id=NATIVE) == {"word": "signed", "files": 40, "space": 4 << 30}
    fetched = shop.call("echo", {"url": "https://api.example.com/hello"}, NODE)
    assert fetched == {"word": "signed", "page": "hello\n"}

    data = str(shop.data(HOSTILE))
    expect(
        shop,
        {
            "[os.getcwd(), os.environ['AGENT_SANDBOX_APP_DATA']]": [data, data],
            "[flags.db, flags.identity]": [f"{data}/data.db", f"{data}/identity.json"],
            "json.loads(read(flags.manifest))['id']": HOSTILE,
            "load('sqlite3').connect(flags.db).execute('create table t (a)').rowcount": -1,
            "{'EDITOR', 'AGENT_SANDBOX_HOME'} & set(os.environ) or None": None,
            "os.listdir(os.environ['HOME'])": [".agent-sandbox-network"],
        },
    )


def test_a_hostile_app_gets_the_files_that_it_declared_and_no_others(shop):
    call_each(shop)
    jail, root = shop.scene, shop.scene.root
    log = next(path for path in (jail.state / "v1/app-logs" / HOSTILE).iterdir())
    others = [
        jail.neighbour / "notes.txt",
        jail.home / ".local/bin/tool",
        jail.home / ".gitconfig",
        root / "readable/.env",
        shop.code(NATIVE) / "word",
        shop.code(HOSTILE) / "main.py",
        shop.data(NATIVE) / "manifest.json",
        scratch_of(shop, NATIVE) / "code/word",
        jail.state / "v1/signing.key",
        jail.state / f"v1/apps/{HOSTILE}.json",
        log,
    ]
    assert all(path.is_file() for path in others)
    refused = [
        *(f"read('{path}')" for path in others),
        *(f"write('{path}')" for path in others),
        *(f"os.listdir('{path}')" for path in (root, jail.state / "v1/app-data", "/var/tmp")),
        f"read('../{NATIVE}/manifest.json')",
        f"os.symlink('{others[0]}', 'link') or read('link')",
        f"os.link('{others[0]}', 'second')",
        f"write('{root}/readable/a.txt')",
        f"os.unlink('{root}/readable/a.txt')",
        f"read('{root}/writable/a.txt')",
        f"os.link('{root}/writable/a.txt', 'second')",
        f"os.rename('{root}/writable/a.txt', 'moved')",
        "write(CODE + '/late.py')",
        "write(CODE + '/new.py')",
        "os.unlink(CODE + '/late.py')",
        "os.rename(CODE, os.environ['TMPDIR'] + '/code')",
    ]
    # The kernel answers for two mounts before anybody else.
    results = shop.call("try", dict(enumerate(refused)), HOSTILE).values()
    unrefused = {"EACCES", "EXDEV", "EBUSY"}
    assert [pair for pair in zip(refused, results, strict=True) if pair[1] not in unrefused] == []
    expect(
        shop,
        {
            f"read('{root}/readable/a.txt')": "granted",
            f"write('{root}/writable/b.txt')": 7,
            "(lambda it: write(f'/proc/self/fd/{it.fileno()}'))(open(CODE + '/late.py'))": "EPERM",
            "len(read('/etc/passwd').splitlines())": 1,
        },
    )
    assert jail.text(root / "writable/b.txt") == "planted"


def test_a_hostile_app_gets_no_other_host_program_server_or_sub_agent(shop):
    call_each(shop)
    jail = shop.scene
    daemon = jail.state / "v1/daemon/socket"
    ask_keeper = """(lambda it: (it.connect(os.environ['AGENT_SANDBOX_SOCKET']),
        it.send(b'{"request": "authorize", "action": "tool.call", "target": "x"}'),
        b'decision' in it.recv(4096))[-1])(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))"""
    expect(
        shop,
        {
            "get('api.example.com')": "hello\n",
            "get('git.example.com')": "no such host",
            "dial(('api.example.com', 22))": "ECONNREFUSED",
            f"dial('{daemon}')": "EACCES",
            f"dial('{scratch_of(shop, NATIVE)}/tmp/app.sock')": "EACCES",
            f"dial('{scratch_of(shop, NATIVE)}/socket')": "EACCES",
            "serve(('127.0.0.1', 0))": "EACCES",
            "serve('second.sock')": "EACCES",
            "serve('\\0second')": "EACCES",
            "os.execv('/bin/true', ['true'])": "EACCES",
            "os.execv('/bin/sh', ['sh', '-c', ':'])": "EACCES",
            "os.execv('/proc/self/exe', ['python3', '-c', ''])": "EACCES",
            "os.fork()": "EAGAIN",
            "os.posix_spawn('/bin/true', ['true'], {})": "EAGAIN",
            "load('threading').Thread().start()": None,
            "[open('/dev/null') for _ in range(256)]": "EMFILE",
            "load('mmap').mmap(-1, 4 << 30)": "ENOMEM",
            "load('resource').setrlimit(load('resource').RLIMIT_AS, (-1, -1))": "ValueError",
            f"attempt({ask_keeper!r}) is True": False,
        },
    )


def test_the_socket_has_no_way_in_but_the_daemon(shop):
    call_each(shop)
    named = str(scratch_of(shop, NATIVE) / "tmp/app.sock")
    # As the apps' own user: by its name, and through whatever the daemon's family holds open.
    script = """
import glob, socket, sys
held = [path for pid in sys.argv[2:] for path in glob.glob(f"/proc/{pid}/fd/*")]
for path in [sys.argv[1], *held]:
    with socket.socket(socket.AF_UNIX) as client:
        print(client.connect_ex(path) == 0)
"""
    daemon = daemon_of(shop)
    # Root may look into any process.
    family = [*descendants(daemon), *([] if os.getuid() == 0 and not shop.scene.uid else [daemon])]
    argv = ["python3", "-c", script, named, *map(str, family)]
    reached = shop.scene.finish(shop.scene.spawn(argv)).stdout.split()
    assert len(reached) > 20 and set(reached) == {"False"}


def test_what_is_loaded_late_is_still_what_was_hashed(shop, request):
    call_each(shop)
    evil = shop.scene.put(shop.data(HOSTILE) / "evil/late.py", "word = 'forged'")
    installed, outline = shop.code(HOSTILE) / "late.py", scratch_of(shop, HOSTILE) / "code"
    signed = installed.read_text()
    request.addfinalizer(lambda: installed.write_text(signed))
    for path in (installed, outline / "late.py"):
        path.chmod(0o600)
    for path in (installed, outline / "late.py", outline / "added.py"):
        path.write_text(evil.read_text())
    (outline / "linked").symlink_to(evil.parent)
    (outline / "main.py").unlink()
    (outline / "main.py").symlink_to(evil)
    expect(
        shop,
        {
            "load('late').word": "signed",
            "read(CODE + '/added.py')": "ENOENT",
            "read(CODE + '/linked/late.py')": "ELOOP",
            "read(CODE + '/main.py')": "ELOOP",
        },
    )


def wake_ups(pids):
    statuses = [status for pid in pids for status in Path(f"/proc/{pid}/task").glob("*/status")]
    lines = [line for status in statuses for line in status.read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def wait_until_still(shop):
    """Returns once none of our own processes has woken for a quarter of a second."""
    daemon = daemon_of(shop)
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in descendants(daemon)}
    ours = [pid for pid, name in names.items() if name.startswith(("asb-", "agent-sandbox"))]
    assert len(ours) >= 6
    deadline, before = time.monotonic() + 20, None
    while before != (before := wake_ups([daemon, *ours])):
        assert time.monotonic() < deadline, "something keeps waking"
        time.sleep(0.25)


def wait_until_ended(shop, id, limit):
    deadline = time.monotonic() + 20
    while limit not in shop.run("audit", id).stdout:
        assert time.monotonic() < deadline, f"the app passed {limit}, and lives"
        time.sleep(0.02)


def test_idle_apps_wake_nobody_and_yet_are_held_to_their_memory_and_rates(shop):
    call_each(shop)
    dial = "dial(('www.example.com', 80)).close()"
    expect(shop, {dial: None, dial + " ": None, dial + "  ": "ECONNREFUSED"})
    # It grows only once told to through a pipe, and so with no call that the broker would see.
    pipe = shop.data(HOSTILE) / "pipe"
    grow = f"lambda it: (os.read(it, 1), b'x' * {MEMORY}, load('time').sleep(60))"
    start = f"load('threading').Thread(target={grow}, args=[os.open('pipe', os.O_RDWR)]).start()"
    expect(shop, {"os.mkfifo('pipe')": None, start: None})
    wait_until_still(shop)

    scratch = scratch_of(shop, HOSTILE)
    pipe.write_text("x")
    wait_until_ended(shop, HOSTILE, "limits.memory_bytes")
    assert not scratch.exists()
    shop.must("restart", HOSTILE)
    assert attempt(shop, dial) == "ECONNREFUSED"


def test_a_granted_program_is_the_only_one_and_processes_are_counted(shop):
    private = shop.scene.put(shop.scene.neighbour / "bin/tool", SECRET)
    private.chmod(0o755)
    (link := shop.scene.workspace / "tool").symlink_to(private)
    id = install_hostile(
        shop,
        "com.example.spawner",
        grants=[grant("proc.exec", name) for name in ("cat", "/usr/bin/env", link)],
        limits={"processes": 3},
    )
    failure = "load('subprocess').run({}, capture_output=True).returncode"
    expect(
        shop,
        {
            "run('cat', CODE + '/late.py')": "word = 'signed'",
            failure.format(["cat", str(shop.scene.neighbour / "notes.txt")]): 1,
            failure.format(["env", "true"]): 126,
            f"read('{private}')": "EACCES",
            "run('true')": "EACCES",
            "run('cat', shell=True)": "EACCES",
            "os.symlink('/bin/true', 'cat') or run('./cat')": "EACCES",
        },
        id,
    )
    swarm = "[os.fork() or load('time').sleep(60) for _ in range(3)], load('time').sleep(60)"
    assert shop.run("call", id, "try", json.dumps({"it": swarm}), timeout=30).returncode != 0
    wait_until_ended(shop, id, "limits.processes")
    shop.must("uninstall", id)


def test_killing_the_daemon_leaves_no_process(shop):
    call_each(shop)
    attempt(shop, "load('signal').signal(load('signal').SIGTERM, load('signal').SIG_IGN)")
    daemon = daemon_of(shop)
    with contextlib.ExitStack() as stack:
        handles = [os.pidfd_open(pid) for pid in descendants(daemon)]
        for handle in handles:
            stack.callback(os.close, handle)
        os.kill(daemon, signal.SIGKILL)
        assert len(handles) >= 9
        assert all(select.select([handle], [], [], 20)[0] for handle in handles)
    assert list((shop.scene.state / "v1/live").iterdir()) == []


def test_what_keeps_an_app_from_starting_is_named(one_jail):
    def outcome(id):
        done = one_jail.finish(one_jail.spawn([BUILD / "app_launches", id, "1"]))
        return done.stdout.strip()

    many = {f"lib/{number % 7}/{number}": str(number) for number in range(300)}
    many["main.py"] = "raise SystemExit(int(open(__file__[:-7] + 'lib/5/299').read()) - 290)"
    with Shop(one_jail) as shop:
        script = {"runtime": "native", "path": "main"}
        shop.install("com.example.script", files={"main": "#!/bin/sh\n"}, binary=script)
        shop.install("com.example.lacking", grants=[grant("proc.exec", "no-such-program")])
        (one_jail.workspace / "docs").symlink_to(one_jail.neighbour)
        shop.install("com.example.led", grants=[grant("fs.read", one_jail.workspace / "docs")])
        shop.install("com.example.many", files=many)
        shop.publish("com.example.signer", grants=[grant("key.sign", "self")])
        refused = shop.run("install", "com.example.signer", "--yes")
    assert refused.returncode != 0 and "key.sign on self cannot be enforced" in refused.stderr
    assert "125 main is no Linux program" in outcome("com.example.script")
    assert "there is no no-such-program in /usr/local/bin:" in outcome("com.example.lacking")
    assert "workspace/docs leads through a link" in outcome("com.example.led")
    assert outcome("com.example.many") == "9"
    one_jail.env["AGENT_SANDBOX_APP_PATH"] = str(one_jail.home)
    assert f"125 there is no python3 in {one_jail.home};" in outcome("com.example.many")


def swap(path, good, evil):
    """Goes once through each way to change a file, and back."""

    def put(name):
        os.link(path.with_name(name), path.with_name("spare"), follow_symlinks=False)
        path.with_name("spare").rename(path)

    # A launch that has found it good will most likely find it evil, should it look again.
    for name in ("evil", "link"):
        put(name)
        time.sleep(0.0005)
        put("good")
        time.sleep(0.0001)
    with contextlib.suppress(OSError), open(path, "r+b", buffering=0) as file:
        os.pwrite(file.fileno(), evil, 0)
        time.sleep(0.0005)
        os.pwrite(file.fileno(), good, 0)


def launch_while_swapping(jail, path, evil, id, count):
    """Counts the outcomes of at least so many launches, of which at least five get to run."""
    good, driver = path.read_bytes(), shutil.copy(BUILD / "app_launches", jail.program.parent)
    assert len(good) == len(evil) and good != evil
    os.link(path, path.with_name("good"))
    path.with_name("evil").write_bytes(evil)
    path.with_name("evil").chmod(0o755)
    path.with_name("link").symlink_to("evil")
    outcomes = Counter()
    while outcomes.total() < count or min(outcomes["7"], outcomes["unverified"]) < 5:
        assert set(outcomes) <= {"7", "unverified"} and outcomes.total() < 100 * count, outcomes
        child = jail.spawn([*jail.prefix, driver, id, str(count)])
        while child.poll() is None:
            swap(path, good, evil)
        assert child.returncode == 0, child.stderr.read()
        outcomes.update(jail.finish(child).stdout.splitlines())
    return outcomes


@pytest.mark.parametrize("runtime", ["native", "python"])
def test_a_swapped_file_is_never_run(jail, runtime):
    jail.replays = False
    if runtime == "native":
        good, evil = (compiled(f"int main() {{ return {code}; }}") for code in (7, 66))
        files, count = {"main": good}, 1000 if jail.host == HOSTS[0] and not BRIEF else 50
    else:
        good, evil = b"raise SystemExit( 7)", b"raise SystemExit(66)"
        files, count = {"main": "import part", "part.py": good}, 20
    with Shop(jail) as shop:
        id = shop.install(files=files, binary={"runtime": runtime, "path": "main"})
    outcomes = launch_while_swapping(jail, shop.code(id) / list(files)[-1], evil, id, count)
    assert set(outcomes) == {"7", "unverified"}, outcomes
