// A node's status dot and its lines in the log. Green means connected, and that the last message
// succeeded.
'use strict';

const { Level, State } = require('./abi');

/** @type {Record<number, import('node-red').NodeStatus>} */
const DOTS = {
    [State.connecting]: { fill: 'yellow', shape: 'ring', text: 'connecting' },
    [State.ready]: { fill: 'green', shape: 'dot', text: 'connected' },
    [State.disconnected]: { fill: 'red', shape: 'ring', text: 'disconnected' },
    [State.blocked]: { fill: 'yellow', shape: 'ring', text: 'blocked' },
    [State.paused]: { fill: 'yellow', shape: 'ring', text: 'paused' },
    [State.stopped]: { fill: 'grey', shape: 'ring', text: 'stopped' },
    [State.broken]: { fill: 'red', shape: 'dot', text: '' },
};

const MAX_TEXT_LENGTH = 60;

/**
 * Texts may quote a message, which must not forge a line of the log.
 * @param {string} text
 */
const escapeControlCharacters = (text) => text.replace(/\p{Cc}/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);

class Status {
    #node;
    #failure = '';
    /** @type {number} */
    state = State.stopped;
    detail = '';

    /** @param {import('./internals').Node} node */
    constructor(node) {
        this.#node = node;
    }

    /** @param {number} level @param {string} text */
    log(level, text) {
        const method = level === Level.error ? 'error' : level === Level.warning ? 'warn' : 'log';
        this.#node[method](escapeControlCharacters(text));
    }

    /** @param {number} state @param {string} detail */
    setState(state, detail = '') {
        Object.assign(this, { state, detail });
        this.#failure = '';
        const isRoutine = state <= State.ready || state === State.stopped;
        if (detail) {
            this.log(isRoutine ? Level.info : state === State.broken ? Level.error : Level.warning,
                detail);
        }
        this.#show(DOTS[state], isRoutine ? '' : detail);
    }

    /** @param {string} failure of the latest message; empty if it succeeded */
    setLastFailure(failure) {
        if (failure === this.#failure || this.state !== State.ready) return;
        this.#failure = failure;
        this.#show(failure ? { fill: 'yellow', shape: 'dot' } : DOTS[State.ready], failure);
    }

    /** @param {import('node-red').NodeStatus} dot @param {string} detail */
    #show(dot, detail) {
        const text = escapeControlCharacters([dot.text, detail].filter(Boolean).join(': '));
        const shown = text.length > MAX_TEXT_LENGTH
            ? `${text.slice(0, MAX_TEXT_LENGTH - 1)}…` : text;
        this.#node.status({ ...dot, text: shown });
    }
}

exports.Status = Status;
