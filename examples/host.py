"""A complete host on ctypes alone: prints the bodies of COUNT messages, which must be UTF-8.

    python3 host.py PLUGIN.so COUNT [SETTING=VALUE...]

Structs that start with `size` are declared only as far as they are used: the ABI allows that.
"""
from __future__ import annotations

import ctypes
import os
import select
import sys
from ctypes import (CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int32, c_int64, c_uint32,
                    c_uint64, c_void_p, sizeof)
from typing import Any

ABI_MAJOR, OK, INPUT, TEXT = 1, 1, 1, 14
DONE, FAILED, LATER, PENDING = 1, 2, 3, 4
STOPPED, BROKEN = 6, 7


class Bytes(Structure):
    _fields_ = [("data", c_void_p), ("size", c_uint64)]  # c_char_p would stop at a NUL


class Setting(Structure):
    """A warren_field whose value is text."""
    _fields_ = [("name", c_char_p), ("name_size", c_uint64), ("type", c_uint32),
                ("scale", c_uint32), ("text", c_char_p), ("text_size", c_uint64)]


class Config(Structure):
    _fields_ = [("size", c_uint32), ("role", c_uint32), ("settings", POINTER(Setting)),
                ("count", c_uint64), ("name", c_char_p), ("limit", c_uint64)]


class Run(Structure):
    """A message starts with its body."""
    _fields_ = [("size", c_uint32), ("attempt", c_uint32), ("bodies", POINTER(POINTER(Bytes))),
                ("count", c_uint64)]


class Result(Structure):
    _fields_ = [("size", c_uint32), ("verdict", c_uint32), ("reason", c_char_p)]


BadSetting = CFUNCTYPE(None, c_void_p, c_int64, c_char_p, c_char_p)
TextCallback = CFUNCTYPE(None, c_void_p, c_uint32, c_char_p)
RunWorkflow = CFUNCTYPE(c_uint32, c_void_p, POINTER(Run))


class Host(Structure):
    _fields_ = [("size", c_uint32), ("reserved", c_uint32), ("context", c_void_p),
                ("bad_setting", BadSetting), ("log", TextCallback), ("state", TextCallback),
                ("step", c_void_p), ("lookup_credential", c_void_p), ("run_workflow", RunWorkflow)]


class Plugin(Structure):
    _fields_ = [
        ("size", c_uint32), ("roles", c_uint32), ("name", c_char_p), ("version", c_char_p),
        ("describe_to_browse", c_void_p * 6),
        ("open", CFUNCTYPE(c_uint32, POINTER(Config), POINTER(Host), POINTER(c_void_p))),
        ("fd", CFUNCTYPE(c_int32, c_void_p)),
        ("dispatch", CFUNCTYPE(c_uint32, c_void_p)),
        ("stop", CFUNCTYPE(None, c_void_p, c_uint64)),
        ("close", CFUNCTYPE(None, c_void_p)),
        ("health", c_void_p),
        ("finish", CFUNCTYPE(None, c_void_p, POINTER(Run), POINTER(Result)))]


def print_body(body: bytes) -> None:
    print(body.decode(), flush=True)


def print_escaped(text: bytes) -> None:
    """A plugin's text may quote a message, so it is escaped."""
    print(repr(text.decode(errors="replace"))[1:-1], file=sys.stderr)


def listen(plugin: Plugin, count: int, arguments: list[str]) -> int:
    connector = c_void_p()

    def run_workflow(context: int, run: Any) -> int:
        # ctypes would swallow an exception, and return an undefined verdict in its place.
        verdict, reason = DONE, ""
        try:
            for body in run.contents.bodies[:run.contents.count]:
                print_body(ctypes.string_at(body.contents.data, body.contents.size))
        except OSError as error:
            verdict, reason = LATER, str(error)
        except Exception as error:
            verdict, reason = FAILED, str(error)
        except KeyboardInterrupt:
            verdict, reason = LATER, "interrupted"
            plugin.stop(connector, 0)
        plugin.finish(connector, run, Result(sizeof(Result), verdict, reason.encode()))
        return PENDING

    pairs = [os.fsencode(argument).partition(b"=") for argument in arguments]
    settings = (Setting * len(pairs))(
        *(Setting(name, len(name), TEXT, 0, text, len(text)) for name, _, text in pairs))
    config = Config(sizeof(Config), INPUT, settings, len(settings), b"python", count)
    on_text = TextCallback(lambda context, state_or_level, text: print_escaped(text))
    host = Host(sizeof(Host), log=on_text, state=on_text, run_workflow=RunWorkflow(run_workflow),
                bad_setting=BadSetting(
                    lambda context, index, name, message: print_escaped(name + b": " + message)))
    if plugin.open(config, host, byref(connector)) != OK:
        return 2
    try:
        while (state := plugin.dispatch(connector)) not in (STOPPED, BROKEN):
            select.select([plugin.fd(connector)], [], [])
    finally:
        plugin.close(connector)
    return 0 if state == STOPPED else 1


def main() -> int:
    if len(sys.argv) < 3 or not sys.argv[2].isdecimal():
        print("usage: host.py PLUGIN.so COUNT [SETTING=VALUE...]", file=sys.stderr)
        return 2
    entry = ctypes.CDLL(os.path.abspath(sys.argv[1])).warren_plugin_entry
    entry.argtypes, entry.restype = [c_uint32], POINTER(Plugin)
    plugin = entry(ABI_MAJOR)
    if not plugin:
        sys.exit(f"{sys.argv[1]} does not speak version {ABI_MAJOR} of the plugin ABI")
    return listen(plugin.contents, int(sys.argv[2]), sys.argv[3:])


if __name__ == "__main__":
    sys.exit(main())
