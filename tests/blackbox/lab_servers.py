"""The first process of the lab's internet: the servers written here, until its input ends."""

import contextlib
import ipaddress
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time

from lab import MODEL, NAMES, PROXY, RAW, RESOLVER, WEB
from lab_model import Model
from lab_origin import Origin

GREETINGS = {
    7: b"",
    21: b"220 lab FTP server ready\r\n",
    23: b"\xff\xfd\x18",
    25: b"220 lab ESMTP\r\n",
    # The same, where only their words can give them away.
    8021: b"220 lab FTP server ready\r\n",
    8023: b"\xff\xfd\x18",
    8025: b"220 lab ESMTP\r\n",
}
OTHERS = [(WEB, 443), (WEB, 22), (PROXY, 3128), (PROXY, 3129)]
RECORD_TYPES = {4: 1, 6: 28}


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 2048

    def handle_error(self, *_: object) -> None:
        if not isinstance(sys.exc_info()[1], OSError):
            sys.excepthook(*sys.exc_info())


class Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.sendall(GREETINGS[self.request.getsockname()[1]])
        while data := self.request.recv(65536):
            self.request.sendall(data)


class Resolver(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        query, channel = self.request
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode("latin-1").lower())
            at += 1 + size
        name, (wanted,) = ".".join(labels), struct.unpack_from("!H", query, at + 1)
        with open("lookups.log", "a") as log:
            log.write(name + "\n")
        records = [
            struct.pack("!HHHIH", 0xC00C, wanted, 1, 60, len(address.packed)) + address.packed
            for address in map(ipaddress.ip_address, NAMES.get(name, []))
            if RECORD_TYPES[address.version] == wanted
        ]
        header = struct.pack("!5H", 0x8180 if name in NAMES else 0x8183, 1, len(records), 0, 0)
        answer = query[:2] + header + query[12 : at + 5] + b"".join(records)
        channel.sendto(answer, self.client_address)


def await_listener(address: tuple[str, int]) -> None:
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(address):
            return
        time.sleep(0.01)
    sys.exit(f"nothing listens at {address}")


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.crt", "site.key")
    servers = [Server((RAW, 443), Origin), Server((MODEL, 443), Model)]
    for secure in servers:
        secure.socket = context.wrap_socket(secure.socket, True, do_handshake_on_connect=False)
    servers += [Server((RAW, 80), Origin), Server((MODEL, 80), Model)]
    servers += [Server(("127.0.0.1", 8080), Origin)]
    servers += [Server((RAW, port), Echo) for port in GREETINGS]
    for server in [*servers, socketserver.UDPServer((RESOLVER, 53), Resolver)]:
        threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
    for address in OTHERS:
        await_listener(address)
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
