"""Clients that misbehave, as bare sockets, and ways to see what the server has made of them."""

import json
import selectors
import socket
from contextlib import suppress

import psutil

VISITOR = {"x-forwarded-for": "203.0.113.7"}
UPGRADE = {
    "connection": "upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def head(method, path, size=0, headers=None):
    fields = {"host": "localhost", **({"content-length": size} if size else {}), **(headers or {})}
    return "\r\n".join([f"{method} {path} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items()), "", ""]).encode()


def post(path, body, headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return head("POST", path, len(content), headers) + content


def frame(message, size=None):
    """A WebSocket's text frame, which is unfinished if it states a greater `size`."""
    content = message if isinstance(message, bytes) else json.dumps(message).encode()
    return b"\x81\xff" + (size or len(content)).to_bytes(8, "big") + bytes(4) + content


def opened(client, sent=b"", receive_bytes=None):
    """A connection to the server of `client`, on which so much has been sent."""
    connection = socket.socket()
    connection.settimeout(60)
    if receive_bytes:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_bytes)
    connection.connect((client.base_url.host, client.base_url.port))
    with suppress(ConnectionError):  # It may have been refused by now.
        connection.sendall(sent)
    return connection


def status(connection):
    """Of its reply, which stays unread."""
    return int(connection.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL).split()[1])


def answered(connections):
    """Those on which a reply is waiting."""
    with selectors.DefaultSelector() as selector:
        for each in connections:
            selector.register(each, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(0)]


def still_served(connections):
    """Those whose other end the server, which is in this process, has open. Asking reads nothing from them."""
    # By both ends, since one port can be in use towards several servers.
    ends, served = {(each.raddr, each.laddr) for each in psutil.Process().net_connections("tcp4")}, []
    for each in connections:
        with suppress(OSError):  # One that has been reset has no peer.
            served += [each] * ((each.getsockname(), each.getpeername()) in ends)
    return served


def held(client, resource, caller="visitors"):
    return client.get("/health").json()["held"][resource][caller]
