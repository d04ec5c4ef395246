"""A mock CrateDB with one table, which implements the extended PostgreSQL protocol.

It follows CrateDB's source in these respects:
- There are no transactions. Inserts are deferred until Sync, and several run as one bulk request.
- A value that fails validation fails the whole bulk request, before any row is written.
- A row that its shard rejects gets a negative count in a bulk request, and an error when alone.
- INSERT ... SELECT skips a failing row, unless insert_select_fail_fast is set.
- Nearly every error has the SQLSTATE XX000.
- JSON that is not an object becomes {}, and an unknown boolean becomes false.
"""
import csv
import json
import re
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

TYPE_OIDS = {"boolean": 16, "integer": 23, "object": 114, "char(3)": 1042, "text": 1043}
ARRAY_OIDS = {"object": 199, "text": 1015}


class ServerError(Exception):
    def __init__(self, message, sqlstate="XX000"):
        super().__init__(message)
        self.fields = f"SERROR\0C{sqlstate}\0M{message}\0\0".encode()


def convert_value(text, column_type):
    if text is None or column_type == "text":
        return text
    if column_type == "boolean":
        return text in ("1", "t", "T", "true", "TRUE")
    if column_type == "char(3)":
        if len(text) > 3:
            raise ServerError(f"'{text}' is too long for the character type of length: 3")
        return text.ljust(3)
    try:
        if column_type == "integer":
            return int(text)
        value, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        raise ServerError(f"Cannot cast value `{text}` to type `{column_type}`") from None
    return value if isinstance(value, dict) else {}


class Session(socketserver.StreamRequestHandler):
    def send(self, kind, payload=b""):
        self.output += kind + struct.pack("!i", len(payload) + 4) + payload

    def send_ready(self):
        self.send(b"Z", b"I")
        self.wfile.write(self.output)
        self.output = bytearray()

    def read_payload(self):
        size, = struct.unpack("!i", self.rfile.read(4))
        return self.rfile.read(size - 4)

    def handle(self):
        self.output, self.deferred = bytearray(), []
        self.fail_fast = self.is_skipping = False
        with suppress(ConnectionError, struct.error):
            self.read_payload()
            self.send(b"R", bytes(4))
            for parameter in b"crate_version\x006.0.0\0", b"server_version\x0014.0\0":
                self.send(b"S", parameter)
            self.send_ready()
            while (kind := self.rfile.read(1)) not in (b"", b"X"):
                self.dispatch(kind, self.read_payload())

    def dispatch(self, kind, payload):
        handlers = {b"P": self.parse, b"B": self.bind, b"D": self.describe, b"E": self.execute}
        if kind == b"S":
            self.sync()
        elif not self.is_skipping:
            try:
                handlers[kind](payload)
            except ServerError as error:
                self.deferred, self.is_skipping = [], True
                self.send(b"E", error.fields)

    def parse(self, payload):
        self.sql = payload.split(b"\0")[1].decode()
        insert = re.match(r"INSERT INTO \S+ \((.*?)\)", self.sql)
        self.columns = re.findall(r"\w+", insert[1]) if insert else []
        if insert and self.server.analysis_error:
            raise ServerError(self.server.analysis_error)
        self.send(b"1")

    def bind(self, payload):
        offset = 4 + 2 * struct.unpack_from("!h", payload, 2)[0]
        count, = struct.unpack_from("!h", payload, offset)
        offset, self.values = offset + 2, []
        for _ in range(count):
            size, = struct.unpack_from("!i", payload, offset)
            start, offset = offset + 4, offset + 4 + max(size, 0)
            self.values.append(None if size < 0 else payload[start:offset].decode(errors="replace"))
        if "VALUES" in self.sql:
            self.row = self.convert_row(self.values, ("integer", "object"))
        self.send(b"2")

    def convert_row(self, values, types):
        """Converts those of `values` that are text for a column of one of `types`."""
        columns = self.server.columns
        return [convert_value(value, columns[name]) if columns[name] in types else value
                for name, value in zip(self.columns, values)]

    def describe(self, payload):
        if payload.startswith(b"S"):
            known_oids = TYPE_OIDS if "VALUES" in self.sql else ARRAY_OIDS
            oids = [known_oids[self.server.columns[name]] for name in self.columns]
            self.send(b"t", struct.pack(f"!h{len(oids)}i", len(oids), *oids))
        if "pg_type" in self.sql:
            column = b"column\0" + struct.pack("!ihihih", 0, 0, 1043, -1, -1, 0)
            self.send(b"T", struct.pack("!h", 4) + column * 4)
        else:
            self.send(b"n")

    def execute(self, _):
        if "VALUES" in self.sql:
            self.deferred.append(self.row)
        elif "unnest" in self.sql:
            self.insert_from_arrays()
        elif "pg_type" in self.sql:
            self.send_type(int(self.values[0]))
        elif self.sql == "SET insert_select_fail_fast = true":
            self.fail_fast = True
            self.send(b"C", b"SET 1\0")
        else:
            raise ServerError(f"the stand-in does not support: {self.sql}", "0A000")

    def send_type(self, oid):
        element = next((TYPE_OIDS[name] for name in ARRAY_OIDS if ARRAY_OIDS[name] == oid), 0)
        cells = [b"type", b"A" if element else b"U", b"0", b"%d" % element]
        self.send(b"D", struct.pack("!h", 4) +
                  b"".join(struct.pack("!i", len(cell)) + cell for cell in cells))
        self.send(b"C", b"SELECT 1\0")

    def insert_from_arrays(self):
        arrays = [next(csv.reader([array[1:-1]], escapechar="\\")) for array in self.values]
        count = 0
        for values in zip(*arrays):
            try:
                self.server.store(self.columns, self.convert_row(values, TYPE_OIDS))
                count += 1
            except ServerError:
                if self.fail_fast:
                    raise
        self.send(b"C", b"INSERT 0 %d\0" % count)

    def sync(self):
        deferred, self.deferred, self.is_skipping = self.deferred, [], False
        self.server.largest_bulk = max(self.server.largest_bulk, len(deferred))
        try:
            rows = [self.convert_row(row, ("boolean", "char(3)")) for row in deferred]
        except ServerError as error:
            rows = []
            for _ in deferred:
                self.send(b"E", error.fields)
        for row in rows:
            try:
                self.server.store(self.columns, row)
                self.send(b"C", b"INSERT 0 1\0")
            except ServerError as error:
                self.send(*((b"C", b"INSERT 0 -3\0") if len(rows) > 1 else (b"E", error.fields)))
        self.send_ready()


class CrateDB(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, columns):
        """`columns` maps each name to a key of TYPE_OIDS."""
        super().__init__(("127.0.0.1", 0), Session)
        self.port, self.columns = self.server_address[1], columns
        self.rows, self.largest_bulk = [], 0
        self.analysis_error = None  # the message with which every INSERT fails to parse
        self.get_shard_error = lambda row: None  # the message with which a shard rejects `row`

    def store(self, columns, values):
        row = dict(zip(columns, values))
        if message := self.get_shard_error(row):
            raise ServerError(message)
        self.rows.append(row)


@contextmanager
def run_server(**columns):
    with CrateDB(columns) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
