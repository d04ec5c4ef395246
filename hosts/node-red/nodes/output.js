// The output: passes a message on once the broker has confirmed it, or its reply has come.
'use strict';

const { Outcome, State, Verdict } = require('../lib/abi');
const { Connector } = require('../lib/connector');
const { getDrainTimeout } = require('../lib/deploys');
const { fromMsg, getParser, toMsg } = require('../lib/messages');
const { OverrideDetector } = require('../lib/overrides');
const { Status } = require('../lib/status');
const { addReceivedMessage, recordResult } = require('../lib/tracker');
const { createConfig } = require('./connection');

/** @typedef {import('../lib/messages').Msg} Msg */
/** @typedef {{msg: Msg, send: (msg: Msg) => void, done: (error?: Error) => void}} PendingSend */

/** Node-RED cannot slow a source down, so messages beyond these limits fail, to bound memory. */
const MAX_PENDING = 1000000;
const MAX_PENDING_BYTES = 256 << 20;

/** Tokens stay within what V8 keeps as small integers. */
const TOKEN_MASK = 2 ** 30 - 1;

/** @type {Record<number, string>} the `code` of each outcome that is an error */
const ERROR_CODES = {
    [Outcome.unroutable]: 'unroutable',
    [Outcome.refused]: 'refused',
    [Outcome.notSent]: 'not sent',
    [Outcome.uncertain]: 'uncertain',
    [Outcome.noReply]: 'no reply',
};

class Output {
    #status;
    #maxPending;
    #parse = getParser();
    #labelsJson = true;
    /** @type {OverrideDetector | undefined} */
    #overrides;
    /** @type {Connector | undefined} */
    #connector;
    /** @type {Map<number, PendingSend>} by token, until their outcome */
    #pendingSends = new Map();
    #token = 0;

    /**
     * @param {import('../lib/internals').Runtime} RED @param {import('../lib/internals').Node} node
     * @param {import('./connection').Definition} definition
     */
    constructor(RED, node, definition) {
        this.#status = new Status(node);
        this.#maxPending = RED.settings.nodeMessageBufferMaxLength || MAX_PENDING;
        node.isWaitingForBroker = () => this.#status.state !== State.ready;
        node.on('input', (msg, send, done) => this.#onInput({ msg, send, done }));
        node.on('close', async (/** @type {() => void} */ done) => {
            await this.#connector?.drain(getDrainTimeout(RED));
            done();
        });
        try {
            const config = createConfig(RED, node, definition, 'output');
            this.#labelsJson = !config.has('content-type');
            this.#overrides = new OverrideDetector(config);
            this.#parse = getParser(definition.format);
            this.#connector = new Connector(config, {
                onLog: (level, text) => this.#status.log(level, text),
                onState: (state, detail) => this.#onState(state, detail),
                onSent: (...outcome) => this.#onSent(...outcome),
            });
            this.#status.setState(State.connecting);
        } catch (error) {
            this.#status.setState(State.broken, /** @type {Error} */ (error).message);
        }
    }

    /** @param {PendingSend} pending */
    #onInput(pending) {
        const connector = this.#connector, { state, detail } = this.#status;
        const overrides = this.#overrides, pendingCount = this.#pendingSends.size;
        if (!connector || !overrides) {
            this.#failForOutage(pending, 'not sent', detail || 'the output has stopped');
        } else if (state > State.ready && this.#deferRuns(pending, detail, { isOutage: true })) {
            // A run's message is still in its queue. Any other message must be buffered here.
            this.#fail(pending, 'not sent', detail);
        } else if (pendingCount >= this.#maxPending || connector.backlog > MAX_PENDING_BYTES) {
            const reason = `${pendingCount} messages are waiting already`;
            this.#deferRuns(pending, reason, { isOutage: state !== State.ready });
            this.#fail(pending, 'not sent', reason);
        } else {
            try {
                this.#token = (this.#token + 1) & TOKEN_MASK;
                const message = fromMsg(pending.msg, this.#labelsJson);
                connector.send(this.#token, overrides.markOverrides(pending.msg, message));
                this.#pendingSends.set(this.#token, pending);
            } catch (error) {
                this.#fail(pending, 'refused', /** @type {Error} */ (error).message);
            }
        }
    }

    /**
     * @param {number} token @param {number} outcome @param {boolean} isTemporary
     * @param {string} reason @param {import('../lib/serialization').Message} [reply]
     */
    #onSent(token, outcome, isTemporary, reason, reply) {
        const pending = /** @type {PendingSend} */ (this.#pendingSends.get(token));
        this.#pendingSends.delete(token);
        if (outcome === Outcome.notSent || outcome === Outcome.uncertain) {
            return this.#failForOutage(pending, ERROR_CODES[outcome], reason);
        }
        if (outcome !== Outcome.confirmed && outcome !== Outcome.replied) {
            if (isTemporary) this.#deferRuns(pending, reason, { isOutage: false });
            return this.#fail(pending, ERROR_CODES[outcome], reason);
        }
        if (reply) {
            try {
                const { payload, properties } = toMsg(reply, this.#parse);
                Object.assign(pending.msg, { payload, properties });
                addReceivedMessage(pending.msg, reply);
            } catch (error) {
                return this.#fail(pending, 'bad reply', /** @type {Error} */ (error).message);
            }
        }
        this.#status.setLastFailure('');
        pending.send(pending.msg);
        pending.done();
    }

    /** @param {number} state @param {string} detail */
    #onState(state, detail) {
        if (state >= State.stopped) {
            this.#connector = undefined;
            for (const pending of this.#pendingSends.values()) {
                this.#failForOutage(pending, 'not sent', detail);
            }
            this.#pendingSends.clear();
        }
        this.#status.setState(state, detail);
    }

    /**
     * The message did not cause the error, so its runs use no attempt.
     * @param {PendingSend} pending @param {string} cause @param {{isOutage: boolean}} options
     * @returns {boolean} whether the message belongs to any run
     */
    #deferRuns({ msg }, cause, { isOutage }) {
        const reason = `an output is unavailable: ${cause}`;
        return recordResult(msg, { verdict: Verdict.later, reason, isOutage });
    }

    /** @param {PendingSend} pending @param {string} code @param {string} reason */
    #failForOutage(pending, code, reason) {
        this.#deferRuns(pending, reason, { isOutage: true });
        this.#fail(pending, code, reason);
    }

    /** @param {PendingSend} pending @param {string} code @param {string} reason */
    #fail(pending, code, reason) {
        const error = Object.assign(new Error(`${code}: ${reason}`), { code });
        this.#status.setLastFailure(error.message);
        pending.done(error);
    }
}

exports.Output = Output;
