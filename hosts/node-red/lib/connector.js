// One of the plugin's connectors, from open to close. Results and messages are buffered, and
// passed to the addon once per iteration of the event loop.
'use strict';

const { ResultFlag, State } = require('./abi');
const { readEvents } = require('./events');
const { getPlugin } = require('./plugin');
const { formatError } = require('./settings');
const { Writer } = require('./serialization');

/** @typedef {import('./events').Listener} Listener */
/** @typedef {[string, unknown][]} Entries */
/**
 * The message's origin has its body, and that many of its first properties and headers.
 * @typedef {import('./messages').Composed &
 *     {originPropertyCount: number, originHeaderCount: number}} Outgoing
 */

/** How much longer than its deadline the plugin may take to end a drain. */
const GRACE_MS = 1000;

class Connector {
    #addon = getPlugin().addon;
    #listener;
    #results = new Writer();
    #messages = new Writer();
    #isFlushScheduled = false;
    #isOpen = true;
    /** @type {number} */
    #state = State.connecting;
    /** @type {number | undefined} of a drain; cleared once the plugin's stop() is called */
    #stopDeadline;
    /** @type {PromiseWithResolvers<void>} */
    #closed = Promise.withResolvers();

    /**
     * Throws if the settings are invalid. Otherwise the listener's last event is a final state.
     * @param {import('./settings').Config} config @param {Listener} listener
     * @param {string} [position] the input's stored stream position
     */
    constructor(config, listener, position = '') {
        this.#listener = listener;
        const positionWriter = new Writer();
        positionWriter.text(position);
        const failure = this.#addon.open(this, config.bytes, () => this.#dispatch(),
            positionWriter.written, (bindings) => listener.onBindings?.(bindings));
        if (failure) {
            throw new Error(config.collectErrors(failure).map(formatError).join('; ') ||
                'the connector cannot be opened');
        }
    }

    /** The bytes of messages that the plugin has not yet accepted. */
    get backlog() {
        return this.#messages.size;
    }

    /** @param {number} slot @param {import('./run').Result} result */
    finish(slot, { verdict, reason, reply, isOutage }) {
        if (!this.#isOpen) return;
        // Verdicts come in bursts from one callback, so there is no need to wait for another turn.
        if (!this.#results.size) queueMicrotask(() => this.#flush());
        this.#results.number(slot);
        this.#results.number(verdict);
        this.#results.number(isOutage ? ResultFlag.outage : 0);
        this.#results.text(reason);
        this.#results.number(Number(reply !== undefined));
        if (reply !== undefined) this.#results.bytes(reply);
    }

    /**
     * Throws if the message cannot be encoded.
     * @param {number} token @param {Outgoing} message
     */
    send(token, { body, properties, headers, originPropertyCount, originHeaderCount }) {
        const writer = this.#messages, previousSize = writer.size;
        try {
            writer.number(token);
            writer.bytes(body);
            writer.fields(properties);
            writer.fields(headers);
            writer.number(originPropertyCount);
            writer.number(originHeaderCount);
        } catch (error) {
            writer.truncate(previousSize);
            throw error;
        }
        if (this.#isFlushScheduled) return;
        this.#isFlushScheduled = true;
        setImmediate(() => {
            this.#isFlushScheduled = false;
            this.#flush();
        });
    }

    /**
     * Completes the work in progress, and closes the connector.
     * @param {number} timeoutMs
     */
    async drain(timeoutMs) {
        this.#stopDeadline = performance.now() + timeoutMs;
        this.#flush();
        const timer = setTimeout(() => this.#close(State.broken, 'stopped with work unfinished'),
            timeoutMs + GRACE_MS);
        await this.#closed.promise;
        clearTimeout(timer);
    }

    #dispatch() {
        let detail = '';
        this.#runOrClose(() => readEvents(this.#addon.dispatch(this), {
            ...this.#listener,
            onState: (state, text) => {
                [this.#state, detail] = [state, text];
                if (state < State.stopped) this.#listener.onState?.(state, text);
            },
        }));
        if (this.#state >= State.stopped) this.#close(this.#state, detail);
        else this.#flush();
    }

    #flush() {
        this.#runOrClose(() => {
            if (this.#results.size) {
                this.#addon.finish(this, this.#results.written);
                this.#results.drop(this.#results.size);
            }
            if (this.backlog) this.#messages.drop(this.#addon.send(this, this.#messages.written));
            // A stopped output would reject the backlog.
            if (this.#stopDeadline !== undefined && !this.backlog) {
                this.#addon.stop(this, Math.max(this.#stopDeadline - performance.now(), 0));
                this.#stopDeadline = undefined;
            }
        });
    }

    /**
     * After an error, events may be missing. Closing requeues the messages, whereas
     * an uncaught error would end all of Node-RED.
     * @param {() => void} action
     */
    #runOrClose(action) {
        try {
            if (this.#isOpen) action();
        } catch (error) {
            this.#close(State.broken, /** @type {Error} */ (error).message);
        }
    }

    /** @param {number} state @param {string} detail */
    #close(state, detail) {
        if (!this.#isOpen) return;
        this.#isOpen = false;
        try {
            readEvents(this.#addon.close(this), { ...this.#listener, onState: undefined });
        } finally {
            this.#listener.onState?.(state, detail);
            this.#closed.resolve();
        }
    }
}

exports.Connector = Connector;
