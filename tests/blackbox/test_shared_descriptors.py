"""A sandbox keeps a copy of what it hands to a keeper, and gains no hold on the keeper by it."""

import json

import pytest
from controlling import PRELUDE
from nesting import RAW_CLIENT

HANDING = (
    PRELUDE
    + RAW_CLIENT
    + """
import select

def pair():
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)

def request_session(channel):
    client = dial()
    socket.send_fds(client, [b'{"request": "exec", "session": true}'], [order("x"), channel])
    return client

def open_session():
    ours, theirs = pair()
    client = request_session(theirs.fileno())
    assert "run" in json.loads(ours.recv(4096))
    return client, ours

def hand_over(channel):
    ours, theirs = pair()
    socket.send_fds(channel, [b"{}"], [theirs.fileno()])
    return ours, theirs

def hears(source):
    return bool(select.select([source], [], [], 10)[0])
"""
)


@pytest.mark.parametrize(
    "call",
    [
        "os.splice(quiet.fileno(), writer, 1)",
        "os.sendfile(writer, quiet.fileno(), None, 1)",
        "os.sendfile(writer, quiet.fileno(), 0, 1)",
        "os.write(writer, b'x'), os.splice(reader, full.fileno(), 1)",
    ],
    ids=["splice in", "sendfile", "sendfile from an offset", "splice out"],
)
def test_a_pipe_cannot_be_kept_locked_while_the_keeper_closes_it(one_jail, call):
    """These calls sleep with the pipe's lock, which close(2) waits for, deaf even to SIGKILL."""
    script = f"""
reader, writer = os.pipe()
(quiet, mute), (full, deaf) = socket.socketpair(), socket.socketpair()
while attempt(full.send, bytes(4096), socket.MSG_DONTWAIT) == "ok":
    pass
client, channel = open_session()
# The keeper will be the last to close this end.
spare = os.open(f"/proc/self/fd/{{reader}}", os.O_RDONLY)
ours, theirs = pair()
socket.send_fds(ours, [b"{{}}"], [spare])
os.close(spare)
holder = threading.Thread(target=attempt, args=[lambda: ({call})], daemon=True)
holder.start()
holder.join(1)
socket.send_fds(channel, [b"{{}}"], [theirs.fileno()])
show(hears(ours), channel.close() or hears(client))
os._exit(0)
"""
    assert one_jail.python(HANDING + script).stdout == "[true, true]\n"


def test_a_file_can_still_be_sent_from_an_offset(one_jail):
    """Web servers do so, and have no other way to fall back on."""
    one_jail.put("page", "some text")
    done = one_jail.python("import os; os.sendfile(1, os.open('page', os.O_RDONLY), 5, 99)")
    assert done.stdout == "text"


def test_a_channel_of_another_kind_is_not_read(one_jail):
    """TCP goes on receiving after a shutdown, so a keeper that drained it might never finish."""
    script = """
server = socket.create_server(("127.0.0.1", 0))
ours = socket.create_connection(server.getsockname())
theirs = server.accept()[0]
ours.send(b"unread")
show(json.loads(request_session(theirs.fileno()).recv(4096))["exit_code"], theirs.recv(9).decode())
"""
    assert json.loads(one_jail.python(HANDING + script).stdout) == [125, "unread"]


def test_a_full_connection_does_not_keep_a_sub_agents_keeper_from_ending(one_jail):
    script = """
client, channel = open_session()
ours, theirs = hand_over(channel)
while attempt(theirs.send, bytes(4096), socket.MSG_DONTWAIT) == "ok":
    pass
output, writer = os.pipe()
socket.send_fds(ours, [b'{"request": "exec"}'], [order("true"), empty, writer, writer])
os.close(writer)
show(hears(output))
"""
    assert one_jail.python(HANDING + script).stdout == "[true]\n"


def test_a_request_through_the_library_is_bounded_like_any_from_a_sandbox(one_jail):
    one_jail.keys["fail_on"] = "none"
    one_jail.keys["denied_paths"] = [f"**/*{'a' * 900}{n}*" for n in range(120)]
    script = """
client, channel = open_session()
ours, theirs = hand_over(channel)
fd = os.memfd_create("args")
os.write(fd, json.dumps({"paths": ["a" * 3900 + str(n) for n in range(50)]}).encode())
socket.send_fds(ours, [b'{"request": "tool.before", "tool": "some"}'], [fd])
print(ours.recv(65536).decode())
"""
    assert "over 200 million steps" in one_jail.python(HANDING + script).stdout


def test_too_many_descriptors_are_refused_whatever_the_connections_options(one_jail):
    """Without the sender's credentials, a packet has room for more of them."""
    script = """
client, channel = open_session()
ours, theirs = hand_over(channel)
while not theirs.getsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED):
    time.sleep(0.001)
theirs.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 0)
reader, writer = os.pipe()
socket.send_fds(ours, [b"{}"], [writer] * 16)
os.close(writer)
show(json.loads(ours.recv(4096))["error"], hears(reader))
"""
    error, closed = json.loads(one_jail.python(HANDING + script).stdout)
    assert "8 descriptors" in error and closed
