// Deserializes the host callbacks that addon/event_buffer.c recorded.
'use strict';

const { Reader } = require('./serialization');

/** @typedef {import('./serialization').Message} Message */
/** @typedef {{index: number, name: string, message: string}} ValidationError */
/**
 * `settings` names the settings to change, and `setting` is the same list as text for display.
 * @typedef {{result: string, name: string, detail: string, setting?: string, settings: string[]}
 *     } Step
 */
/**
 * @typedef {object} Listener
 * @property {(fault: ValidationError) => void} [onBadSetting]
 * @property {(level: number, text: string) => void} [onLog]
 * @property {(state: number, detail: string) => void} [onState]
 * @property {(step: Step) => void} [onStep]
 * @property {(slot: number, attempt: number, all: Message[], batched: boolean) => void} [onRun]
 * @property {(slot: number) => void} [onExpired]
 * @property {(token: number, outcome: number, isTemporary: boolean, reason: string,
 *     reply?: Message) => void} [onSent]
 * @property {(position: string) => void} [onPosition]
 * @property {(bindings: string[]) => string[] | undefined} [onBindings] called inside open, with
 *     the bindings that an input names; returns those to remove, and must not throw
 * @property {(binding: string) => void} [onUnbound]
 */

const EventType = Object.freeze({
    badSetting: 1, log: 2, state: 3, step: 4, run: 5, expired: 6, sent: 7, position: 8,
    unbound: 9,
});
const STEP_RESULTS = ['', 'passed', 'failed', 'skipped', 'unverified'];

/**
 * Fields are read before each call, because `?.()` skips its arguments if there is no handler.
 * @param {Reader} reader @param {Listener} listener
 */
function readEvent(reader, listener) {
    const type = reader.number(), argument = reader.number();
    switch (type) {
    case EventType.badSetting: {
        const error = { index: argument - 1, name: reader.text(), message: reader.text() };
        return listener.onBadSetting?.(error);
    }
    case EventType.log: {
        const text = reader.text();
        return listener.onLog?.(argument, text);
    }
    case EventType.state: {
        const detail = reader.text();
        return listener.onState?.(argument, detail);
    }
    case EventType.step: {
        const name = reader.text(), detail = reader.text(), setting = reader.text() || undefined;
        const settings = Array.from({ length: reader.number() }, () => reader.text());
        const result = STEP_RESULTS[argument];
        return listener.onStep?.({ result, name, detail, setting, settings });
    }
    case EventType.run: {
        const attempt = reader.number(), batched = reader.number() !== 0, messages = [];
        for (let count = reader.number(); count > 0; count--) messages.push(reader.message());
        return listener.onRun?.(argument, attempt, messages, batched);
    }
    case EventType.expired:
        return listener.onExpired?.(argument);
    case EventType.sent: {
        const outcome = reader.number(), isTemporary = reader.number() !== 0;
        const reason = reader.text();
        const reply = reader.number() ? reader.message() : undefined;
        return listener.onSent?.(argument, outcome, isTemporary, reason, reply);
    }
    case EventType.position: {
        const position = reader.text();
        return listener.onPosition?.(position);
    }
    case EventType.unbound: {
        const binding = reader.text();
        return listener.onUnbound?.(binding);
    }
    default:
        throw new Error('the addon is of another version: install the package again');
    }
}

/** @param {Buffer} events @param {Listener} listener */
exports.readEvents = function (events, listener) {
    for (const reader = new Reader(events); !reader.atEnd;) readEvent(reader, listener);
};
