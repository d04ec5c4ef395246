// The numbers of warren/plugin.h.
'use strict';

exports.MAX_DEPTH = 64;

exports.Role = Object.freeze({ input: 1, output: 2 });

exports.Type = Object.freeze({
    void: 0, boolean: 1, int8: 2, int16: 3, int32: 4, int64: 5, uint8: 6, uint16: 7, uint32: 8,
    uint64: 9, timestamp: 10, decimal: 11, float32: 12, float64: 13, text: 14, bytes: 15,
    array: 16, table: 17,
});

exports.Verdict = Object.freeze({ done: 1, failed: 2, later: 3, invalid: 7 });

exports.ResultFlag = Object.freeze({ outage: 1 });

exports.Outcome = Object.freeze({
    confirmed: 1, unroutable: 2, refused: 3, notSent: 4, uncertain: 5, replied: 6, noReply: 7,
});

exports.State = Object.freeze({
    connecting: 1, ready: 2, disconnected: 3, blocked: 4, paused: 5, stopped: 6, broken: 7,
});

exports.Level = Object.freeze({ info: 1, warning: 2, error: 3 });
