"""Jails whose commands start a sub-agent with `$SUB`."""

import json

import pytest

RAW_CLIENT = """
import array, json, os, socket, struct

def order(*argv, format=b"agent-sandbox.order/1", claimed=0, folder=""):
    words = b"".join(word.encode() + b"\\0" for word in argv)
    fd = os.memfd_create("order")
    lengths = [claimed or len(words), 0, len(folder), *[0] * 9]
    os.write(fd, struct.pack("24sqII12I", format, 0, 0, 0, *lengths) + words + folder.encode())
    return fd

def ask(*descriptors):
    keeper = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    keeper.connect(os.environ["AGENT_SANDBOX_SOCKET"])
    socket.send_fds(keeper, [b'{"request": "exec"}'], descriptors)
    print(json.dumps(json.loads(keeper.recv(1 << 16))), flush=True)

empty, writer = os.pipe()
os.close(writer)
"""


def nest(jail):
    jail.env["SUB"] = f"{jail.program} exec"
    return jail


@pytest.fixture
def parent(jail):
    return nest(jail)


@pytest.fixture
def one_parent(one_jail):
    return nest(one_jail)


def child_record(jail, number=0):
    run = jail.events(type="child.start", decision="allow")[number]["target"]
    return json.loads(jail.run("show", run, "--format", "receipt").stdout)
