"""A server with odd habits, for the proxy's tests: proxy_server.py LAB_FOLDER.

It prints three ports of the loopback: for HTTP, for HTTPS, and one that counts what it is sent.
"""

import contextlib
import gzip
import queue
import socket
import ssl
import sys
import threading
from urllib.parse import quote

from proxy_client import CHUNK, flood

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
MOVED = b"HTTP/1.1 302 Found\r\nLocation: %s\r\nContent-Length: 5\r\n\r\nmoved"
abandoned = threading.Event()
floods = queue.Queue()
pages = []


def whole(body):
    return OK + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def chunks(pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)


def read_head(file):
    lines = []
    while line := file.readline().strip():
        lines.append(line)
    return lines


def echo(peer, key):
    """The key, in every part of a reply, and in the body a byte to a chunk."""
    body = b"<%s|%s>" % (key, quote(key, safe="").encode())
    peer.sendall(b"HTTP/1.1 103 Early Hints\r\nLink: %s\r\n\r\n" % key)
    peer.sendall(CHUNKED.replace(b"OK", b"OK %s\r\nX-Key: %s" % (key, key)))
    for at in range(len(body)):
        peer.sendall(chunks([body[at : at + 1]]))
    peer.sendall(b"0\r\nX-Trailer: %s\r\n\r\n" % key)


def quote_request(page, lines, fields):
    """As a company proxy does in an error page."""
    if page.endswith("/bare"):
        return fields[b"Proxy-Authorization"].split()[1]
    text = b"\n".join([*lines, quote(b" ".join(lines)).encode()])
    return gzip.compress(text) if fields.get(b"Accept-Encoding") == b"gzip" else text


def converse(peer):
    """It never reads a request's body, and so takes one for the next request."""
    file = peer.makefile("rb")
    while lines := read_head(file):
        page = lines[0].split()[1].decode()
        fields = dict(line.split(b": ", 1) for line in lines[1:])
        key = fields.get(b"X-Api-Key", b"")
        pages.append(page)
        if page == "/echo":
            echo(peer, key)
        elif page == "/socket":
            peer.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            peer.sendall(b"\x01\x05%s\x80%c%s" % (key[:5], len(key) - 5, key[5:]))
            peer.sendall(b"\xc1\x0acompressed" if file.read(1) else b"")
        elif page == "/then-close":
            peer.sendall(whole(b"once"))
            read_head(file)
            return
        elif page == "/then-more":
            peer.sendall(whole(b"asked") + whole(b"unasked"))
        elif page == "/abandon":
            peer.sendall(CHUNKED)
            file.read()
            abandoned.set()
        elif page == "/abandoned":
            peer.sendall(whole(b"yes" if abandoned.wait(20) else b"no"))
        elif page == "/deaf":
            threading.Event().wait()
        elif page == "/flood":
            peer.sendall(CHUNKED)
            floods.put(flood(peer, CHUNK))
            return
        elif page == "/flooded":
            peer.sendall(whole(b"%r" % floods.get()))
        elif page == "/half":
            peer.sendall(whole(b"half and half")[:-4])
        elif page == "/pages":
            peer.sendall(whole(" ".join(pages).encode()))
        elif page.startswith("/port/"):
            peer.sendall(whole(b"%d" % peer.getpeername()[1]).replace(b"200", page[6:].encode(), 1))
        elif page.startswith("http://"):
            peer.sendall(whole(quote_request(page, lines, fields)))
        elif page.startswith("/moved-"):
            location = bytes.fromhex(page.split("/")[1].removeprefix("moved-"))
            peer.sendall(MOVED % (location.replace(b"SELF", page.encode())))
        elif page.endswith(".tgz"):
            # Version N.0.0 is N times 1,024 zeros. N.1.0 is the same in chunks.
            major, minor, *_ = page.rpartition("-")[2].split(".")
            pieces = [bytes(1024)] * int(major)
            chunked = CHUNKED + chunks([*pieces, b""])
            peer.sendall(chunked if minor == "1" else whole(b"".join(pieces)))
        else:
            peer.sendall(whole(b"fresh"))
        if fields.get(b"Connection") == b"close":
            return


def count(peer):
    peer.sendall(b"%d" % len(peer.makefile("rb").read()))


def serve(listener, handle):
    def attend(peer):
        with contextlib.suppress(OSError), peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handle(peer)

    while True:
        threading.Thread(target=attend, args=[listener.accept()[0]]).start()


def main(lab):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{lab}/site.crt", f"{lab}/site.key")
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    listeners[1] = context.wrap_socket(listeners[1], True, do_handshake_on_connect=False)
    for listener, handle in zip(listeners, [converse, converse, count], strict=True):
        threading.Thread(target=serve, args=[listener, handle]).start()
    print(*(listener.getsockname()[1] for listener in listeners), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
    threading.Event().wait()
