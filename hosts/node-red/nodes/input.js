// The input: each run that the plugin starts is sent as one message.
'use strict';

const { Level, State, Verdict } = require('../lib/abi');
const { Connector } = require('../lib/connector');
const { getDrainTimeout, manageInput, openInputs } = require('../lib/deploys');
const { getParser, toBatchMsg, toMsg } = require('../lib/messages');
const { InputRecord } = require('../lib/record');
const { Run } = require('../lib/run');
const { Status } = require('../lib/status');
const { getTracker } = require('../lib/tracker');
const { getFlowGraph } = require('../lib/reachability');
const { createConfig } = require('./connection');

/** @typedef {import('../lib/run').Result} Result */

const INTERRUPTED = { verdict: Verdict.later, reason: 'a deploy is in progress' };

class Input {
    #RED;
    #definition;
    #status;
    #flowGraph;
    #tracker;
    #parse = getParser();
    /** @type {{config: import('../lib/settings').Config, record: InputRecord} | undefined} */
    #prepared;
    /** @type {Connector | undefined} */
    #connector;
    /** @type {InputRecord | undefined} */
    #record;
    /** @type {import('../lib/position').Position | undefined} */
    #position;
    /** @type {Set<string>} the bindings that the plugin has yet to remove */
    #pendingUnbinds = new Set();
    /** Whether the broker delivers an unfinished message again after the connector has closed. */
    #isRedelivered = true;
    /** @type {(Run | undefined)[]} by slot */
    #runs = [];
    #runCount = 0;
    /** @type {Map<Run, import('../lib/messages').Msg> | undefined} unsent; set if suspended */
    #heldRuns;
    /** @type {(() => void) | undefined} ends the wait of `suspend` */
    #onIdle;
    /** @type {Promise<void> | undefined} */
    #draining;
    /** @type {import('../lib/internals').Node[]} as of the last deploy */
    reachableNodes = [];

    /**
     * @param {import('../lib/internals').Runtime} RED @param {import('../lib/internals').Node} node
     * @param {import('./connection').Definition} definition
     */
    constructor(RED, node, definition) {
        this.#RED = RED;
        this.node = node;
        this.#definition = definition;
        this.#status = new Status(node);
        this.#flowGraph = getFlowGraph(RED);
        this.#tracker = getTracker(RED, node);
        manageInput(RED, this);
    }

    // ---- Starting and stopping ----

    /** Resumes a suspended input, or does what must precede `open`. The flows have started. */
    async prepare() {
        this.#prepared = undefined;
        try {
            this.reachableNodes = this.#flowGraph.findReachableNodes(this.node);
            // Every run would time out, so the messages are better left in their queue.
            if (!this.reachableNodes.some((node) => node.type === 'warren-finish')) {
                await this.drain();
                throw new Error('not wired to a finish node');
            }
            if (this.#draining) await this.#draining;
            this.#resume();
            if (this.#connector) return;
            this.#parse = getParser(this.#definition.format);
            const config = createConfig(this.#RED, this.node, this.#definition, 'input');
            const record = new InputRecord(this.#RED.settings.userDir ?? '.', this.node);
            const isValid = await record.selectServer(config);
            this.#position = isValid && config.isStream
                ? record.openPosition((text) => this.#status.log(Level.warning, text)) : undefined;
            this.#prepared = { config, record };
        } catch (error) {
            this.#status.setState(State.broken, /** @type {Error} */ (error).message);
        }
    }

    /** Does nothing unless the input is prepared and closed. */
    open() {
        const prepared = this.#prepared;
        this.#prepared = undefined;
        if (!prepared || this.#connector) return;
        const { config, record } = prepared, position = this.#position;
        const logError = (/** @type {string} */ text) => this.#status.log(Level.error, text);
        this.#record = record;
        this.#isRedelivered = config.has('queue') && !config.has('temporary') && !config.has('ack');
        try {
            this.#connector = new Connector(config, {
                onLog: (level, text) => this.#status.log(level, text),
                onState: (state, detail) => this.#onState(state, detail),
                onRun: (...run) => this.#onRun(...run),
                onExpired: (slot) => this.#onExpired(slot),
                onPosition: (text) => position?.save(text, logError),
                onBindings: (bindings) => this.#useRecord(() => this.#onBindings(record, bindings)),
                onUnbound: (binding) => {
                    this.#pendingUnbinds.delete(binding);
                    this.#useRecord(() => record.forgetBinding(binding));
                },
            }, position?.load());
            this.#status.setState(State.connecting);
        } catch (error) {
            this.#status.setState(State.broken, /** @type {Error} */ (error).message);
        }
    }

    /** Holds new runs back until `prepare`. Resolves once the others end, or at the deadline. */
    async suspend() {
        this.#heldRuns ??= new Map();
        const idle = Promise.withResolvers();
        const timer = setTimeout(idle.resolve, getDrainTimeout(this.#RED));
        this.#onIdle = () => idle.resolve(undefined);
        this.#notifyIfIdle();
        await idle.promise;
        clearTimeout(timer);
    }

    #notifyIfIdle() {
        if (this.#runCount === this.#heldRuns?.size) this.#onIdle?.();
    }

    #resume() {
        const heldRuns = this.#heldRuns ?? [];
        this.#heldRuns = undefined;
        for (const [run, msg] of heldRuns) {
            run.restartTimeout();
            this.#send(run, msg);
        }
    }

    /** Lets the runs end, and closes the connector. */
    drain() {
        this.#prepared = undefined;
        this.#draining ??= this.#drainConnector().then(() => { this.#draining = undefined; });
        return this.#draining;
    }

    async #drainConnector() {
        for (const run of this.#heldRuns?.keys() ?? []) this.#tracker.end(run, INTERRUPTED);
        this.#heldRuns = undefined;
        await this.#connector?.drain(getDrainTimeout(this.#RED));
        await this.#position?.saved;
    }

    /** @param {number} state @param {string} detail */
    #onState(state, detail) {
        this.#status.setState(state, detail);
        if (state < State.stopped) return;
        this.#connector = undefined;
        for (const run of this.#runs.splice(0)) {
            if (!run) continue;
            this.#tracker.end(run);
            if (this.#isRedelivered) run.discardQueuedMessages();
        }
        this.#runCount = 0;
        this.#heldRuns?.clear();
        this.#pendingUnbinds.clear();
        this.#notifyIfIdle();
    }

    // ---- Bindings ----

    /**
     * @param {InputRecord} record @param {string[]} bindings
     * @returns {string[]} the bindings to remove
     */
    #onBindings(record, bindings) {
        const stale = record.recordBindings(bindings);
        if (!stale.length) return [];
        // The same deploy may have moved a binding to an input that has not recorded it yet.
        openInputs();
        this.#pendingUnbinds = new Set(stale).difference(this.#findBindingsOfOtherNodes(record));
        return [...this.#pendingUnbinds];
    }

    /** @param {InputRecord} record */
    #findBindingsOfOtherNodes(record) {
        return record.findBindingsOfOtherNodes((id) => this.#flowGraph.isDefined(id));
    }

    /** Whether the plugin has yet to remove a binding that another input now names. */
    hasBindingConflict() {
        const record = this.#record;
        if (!record || !this.#pendingUnbinds.size) return false;
        const named = this.#useRecord(() => this.#findBindingsOfOtherNodes(record));
        return named?.isDisjointFrom(this.#pendingUnbinds) === false;
    }

    /**
     * A file error leaves old bindings in place, and is no reason to stop consuming.
     * @template T @param {() => T} action
     */
    #useRecord(action) {
        try {
            return action();
        } catch (error) {
            this.#status.log(Level.error, 'cannot use the record of bindings, so old ones may ' +
                `stay: ${/** @type {Error} */ (error).message}`);
            return undefined;
        }
    }

    // ---- Runs ----

    /**
     * @param {number} slot @param {number} attempt
     * @param {import('../lib/serialization').Message[]} messages @param {boolean} batched
     */
    #onRun(slot, attempt, messages, batched) {
        let msg;
        try {
            msg = batched ? toBatchMsg(messages, this.#parse) : toMsg(messages[0], this.#parse);
        } catch (error) {
            const reason = /** @type {Error} */ (error).message;
            this.#finish(slot, { verdict: Verdict.failed, reason });
            return;
        }
        msg.attempt = attempt;
        const run = new Run(messages, (result) => this.#onRunEnd(slot, run, result));
        this.#runs[slot] = run;
        this.#runCount++;
        if (this.#heldRuns) this.#heldRuns.set(run, msg);
        else this.#send(run, msg);
    }

    /** @param {Run} run @param {import('../lib/messages').Msg} msg */
    #send(run, msg) {
        this.#tracker.begin(run, msg);
        this.node.send(msg);
    }

    /**
     * The plugin counts from the start of the run, which may since have waited in a queue.
     * @param {number} slot
     */
    #onExpired(slot) {
        const run = this.#runs[slot];
        if (run) this.#enforceTimeout(run, performance.now() - run.createdAt);
    }

    /** @param {Run} run @param {number} timeoutMs */
    #enforceTimeout(run, timeoutMs) {
        if (run.ended) return;
        const remainingMs = run.getRemainingTime(timeoutMs);
        if (this.#heldRuns?.has(run)) {
            this.#tracker.end(run, INTERRUPTED);
        } else if (remainingMs > 0) {
            setTimeout(() => this.#enforceTimeout(run, timeoutMs), remainingMs).unref();
        } else {
            this.#tracker.end(run, run.timeoutResult);
        }
    }

    /** @param {number} slot @param {Run} run @param {Result} result */
    #onRunEnd(slot, run, result) {
        this.#runs[slot] = undefined;
        this.#runCount--;
        if (result.verdict !== Verdict.done) run.discardQueuedMessages();
        // A deploy closes nodes during a run, so the message may not have caused the failure.
        const isInterrupted = result.verdict === Verdict.failed &&
            (this.#heldRuns !== undefined || this.#draining !== undefined);
        this.#finish(slot, isInterrupted ? { ...result, verdict: Verdict.later } : result);
        if (!this.#heldRuns) return;
        this.#heldRuns.delete(run);
        this.#notifyIfIdle();
    }

    /** @param {number} slot @param {Result} result */
    #finish(slot, result) {
        const { verdict, reason } = result;
        this.#connector?.finish(slot, result);
        if (verdict !== Verdict.later) this.#status.setLastFailure(reason && `failed: ${reason}`);
    }
}

exports.Input = Input;
