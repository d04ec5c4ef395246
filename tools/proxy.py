"""A loopback TCP proxy whose connections can be cut, refused or silenced."""
from __future__ import annotations

import socket
import struct
import threading
from contextlib import suppress

from broker import reserve_port


class Proxy:
    def __init__(self, target: int) -> None:
        self.target, self.port = target, reserve_port()
        self.url = f"amqp://127.0.0.1:{self.port}"
        self.accepted = 0
        self.refusing = False
        self._silent = False
        self._silenced: set[socket.socket] = set()
        self._sockets: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Resets every connection."""
        with self._lock:
            connections, self._sockets, self._silenced = self._sockets, set(), set()
        for connection in connections:
            self._reset(connection)

    def silence(self) -> None:
        """Until heal(), discards all bytes. The affected connections never recover."""
        with self._lock:
            self._silent = True
            self._silenced |= self._sockets

    def heal(self) -> None:
        self._silent = self.refusing = False

    def close(self) -> None:
        self._reset(self._listener)
        self.cut()

    @staticmethod
    def _reset(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            if self.refusing or server.connect_ex(("127.0.0.1", self.target)):
                return
            with self._lock:
                for end in client, server:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(end)
                    if self._silent:
                        self._silenced.add(end)
            reverse_thread = threading.Thread(target=self._forward, args=[server, client],
                                              daemon=True)
            reverse_thread.start()
            self._forward(client, server)
            reverse_thread.join()
            with self._lock:
                self._sockets -= {client, server}

    def _forward(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._silenced:
                    sink.sendall(data)
        if source not in self._silenced:
            self._reset(sink)
