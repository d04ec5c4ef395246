"""A proxy that gives a real broker the behaviour that the source of later versions has.

It reports the version 4.4, turns a passive declare into one that needs the configure permission,
and cancels a consumer on request, as a consumer timeout does since 4.3.
"""
import re
import struct
from contextlib import suppress

from proxy import Proxy

METHOD_FRAME = 1
CONNECTION_START, EXCHANGE_DECLARE, QUEUE_DECLARE = 0x000A000A, 0x0028000A, 0x0032000A
BASIC_CANCEL, BASIC_DELIVER = 0x003C001E, 0x003C003C
PROTOCOL_HEADER_SIZE, FRAME_HEADER_SIZE = 8, 7


def get_short_string(payload, offset):
    """Returns it with its size byte."""
    return payload[offset:offset + 1 + payload[offset]]


def encode_frame(frame_type, channel, payload):
    return struct.pack(">BHI", frame_type, channel, len(payload)) + payload + b"\xce"


class NewerBroker(Proxy):
    def __init__(self, target, refuses_passive_declares=False):
        self.refuses_passive_declares = refuses_passive_declares
        self.last_delivery = None
        super().__init__(target)

    def cancel_consumer(self):
        """Cancels the consumer that has had the latest delivery."""
        client, channel, tag = self.last_delivery
        with self._lock:
            client.sendall(encode_frame(METHOD_FRAME, channel,
                                        struct.pack(">I", BASIC_CANCEL) + tag + b"\x01"))

    def _rewrite_method(self, sink, channel, payload):
        method, = struct.unpack_from(">I", payload)
        if method == CONNECTION_START:
            return re.sub(rb"(\x07versionS\0\0\0.)([\d.]+)",
                          lambda match: match[1] + b"4.4.".ljust(len(match[2]), b"2"), payload)
        if method == BASIC_DELIVER:
            self.last_delivery = sink, channel, get_short_string(payload, 4)
        if method in (EXCHANGE_DECLARE, QUEUE_DECLARE) and self.refuses_passive_declares:
            end = 6 + len(get_short_string(payload, 6))
            if method == EXCHANGE_DECLARE:
                type_end = end + len(get_short_string(payload, end))
                payload, end = payload[:end] + b"\x06direct" + payload[type_end:], end + 7
            return payload[:end] + bytes([payload[end] & ~1]) + payload[end + 1:]
        return payload

    def _forward(self, source, sink):
        with suppress(OSError), source.makefile("rb") as stream:
            if source.getsockname()[1] == self.port:
                sink.sendall(stream.read(PROTOCOL_HEADER_SIZE))
            while len(header := stream.read(FRAME_HEADER_SIZE)) == FRAME_HEADER_SIZE:
                frame_type, channel, size = struct.unpack(">BHI", header)
                payload = stream.read(size + 1)[:-1]
                if frame_type == METHOD_FRAME:
                    payload = self._rewrite_method(sink, channel, payload)
                with self._lock:
                    sink.sendall(encode_frame(frame_type, channel, payload))
        self._reset(sink)
