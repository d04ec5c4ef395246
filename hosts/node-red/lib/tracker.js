// Tracks runs through the flows, by Node-RED's messaging hooks.
//
// A tracking context maps a message to its runs. The context's id is in `msg._warren`, which
// survives cloning and a split, and is also found from `msg._msgid`, which survives a function
// that returns a new object. A joined message gets a context for all the runs that went into it.
'use strict';

const { randomBytes } = require('node:crypto');
const { inspect } = require('node:util');
const { Verdict } = require('./abi');
const {
    callsDone, findDestination, getLinkCallerId, watchClosing, watchErrors,
} = require('./internals');
const { LegacyNodes } = require('./legacy');
const { formatNodeName } = require('./run');
const { getFlowGraph } = require('./reachability');

/** @typedef {import('./internals').Node} Node */
/** @typedef {import('./messages').Msg} Msg */
/** @typedef {import('./run').Run} Run */
/** @typedef {import('./run').Result} Result */
/**
 * @typedef {{id: string, aliases: string[], runs: Run[], activeRunCount: number}} TrackingContext
 */
/** @typedef {{msg: Msg, source: {node: Node}, destination: {id: string, node: Node}}} SendEvent */

/** @type {Run[]} */
const NO_RUNS = [];

/** A timer that ends without sending raises no event, so its run is checked at this interval. */
const TIMER_POLL_INTERVAL_MS = 100;

class Tracker {
    #RED;
    #flowGraph;
    #legacyNodes = new LegacyNodes((node, msg) => this.#release(node, this.#getRuns(msg)));
    /** @type {WeakSet<Node>} */
    #closedNodes = new WeakSet();
    /** @type {WeakMap<Msg, object>} the last timer that a function node set on receiving each */
    #timers = new WeakMap();
    /** @type {object | undefined} the newest timer of the receiving node, before its handler ran */
    #previousTimer;
    /** @type {Map<string, TrackingContext>} by id and by alias, while a run is active */
    #contexts = new Map();
    /** A stored message from before a restart must not match a current id. */
    #idPrefix = randomBytes(4).toString('hex');
    #contextCount = 0;
    /** @type {Run[]} */
    #runsToCheck = [];
    /** @type {Map<Node, Set<Run>>} join nodes that have just sent, and what went into that */
    #joining = new Map();
    /** @type {SendEvent | undefined} the message whose input handler is on the stack */
    #receiving;

    /** @param {import('./internals').Runtime} RED @param {Node} anyNode */
    constructor(RED, anyNode) {
        this.#RED = RED;
        this.#flowGraph = getFlowGraph(RED);
        RED.hooks.remove('*.warren');
        RED.hooks.add('onSend.warren', (events) => this.#onSend(events));
        RED.hooks.add('onReceive.warren', (event) => this.#onReceive(event));
        RED.hooks.add('postReceive.warren', (event) => this.#afterReceive(event));
        RED.hooks.add('onComplete.warren', (event) => this.#onComplete(event));
        watchErrors(anyNode, (node, error, msg) => this.#onError(node, error, msg));
        watchClosing(anyNode, (node) => this.#onClose(node));
    }

    /** @param {Run} run @param {Msg} msg that starts it */
    begin(run, msg) {
        msg._warren = msg._msgid = this.#createContext([run]).id;
    }

    /** @param {Run} run @param {Result} [result] none if its input has closed */
    end(run, result) {
        if (run.ended) return;
        run.ended = true;
        for (const context of run.contexts) {
            if (--context.activeRunCount) continue;
            this.#contexts.delete(context.id);
            for (const alias of context.aliases) this.#contexts.delete(alias);
        }
        if (result) run.onEnd(result);
    }

    /** @param {Msg} msg @param {Result} result */
    recordResult(msg, result) {
        const runs = this.#getRuns(msg);
        for (const run of runs) this.#recordRunResult(run, result);
        return runs.length > 0;
    }

    /** @param {Msg} msg @returns {import('./serialization').Message[]} those of its runs */
    getReceivedMessages(msg) {
        return this.#getRuns(msg).flatMap((run) => run.messages);
    }

    /** @param {Msg} msg @param {import('./serialization').Message} reply that `msg` now holds */
    addReceivedMessage(msg, reply) {
        for (const run of this.#getRuns(msg)) run.messages.push(reply);
    }

    /**
     * A branch of `runs` cannot complete. Their messages did not cause that.
     * @param {Iterable<Run>} runs @param {string} reason
     */
    #interrupt(runs, reason) {
        for (const run of runs) this.#recordRunResult(run, { verdict: Verdict.later, reason });
    }

    /** @param {Run} run @param {Result} result */
    #recordRunResult(run, result) {
        run.recordResult(result);
        this.#scheduleCheck(run);
    }

    /**
     * A node may still send or fail in this event loop iteration, so the check is deferred.
     * @param {Run} run
     */
    #scheduleCheck(run) {
        if (!run.hasResult || this.#runsToCheck.at(-1) === run) return;
        if (this.#runsToCheck.push(run) > 1) return;
        setImmediate(() => {
            for (const each of this.#runsToCheck.splice(0)) {
                const result = each.finalResult;
                if (result) this.end(each, result);
            }
        });
    }

    // ---- Tracking contexts ----

    /** @param {Run[]} runs that have not ended */
    #createContext(runs) {
        const id = this.#idPrefix + (++this.#contextCount).toString(16);
        /** @type {TrackingContext} */
        const context = { id, aliases: [], runs, activeRunCount: runs.length };
        for (const run of runs) run.contexts.push(context);
        this.#contexts.set(id, context);
        return context;
    }

    /** @param {Msg} msg */
    #findContext(msg) {
        return this.#contexts.size ? this.#contexts.get(msg._warren ?? msg._msgid) : undefined;
    }

    /** @param {Msg} msg */
    #getRuns(msg) {
        return this.#findContext(msg)?.runs ?? NO_RUNS;
    }

    #getAllRuns() {
        return new Set(this.#contexts.values().flatMap((context) => context.runs)).values();
    }

    /**
     * Maps both `_warren` and `_msgid` to `context`, whichever the next node drops.
     * @param {Msg} msg @param {TrackingContext} context
     */
    #tagMessage(msg, context) {
        msg._warren = context.id;
        if (msg._msgid === context.id) return;
        const existing = this.#contexts.get(msg._msgid);
        if (!existing) {
            context.aliases.push(msg._msgid);
            this.#contexts.set(msg._msgid, context);
        } else if (existing !== context) {
            msg._msgid = context.id;
        }
    }

    // ---- The hooks ----

    /** @param {SendEvent[]} events of one call of send, one for each wire */
    #onSend(events) {
        if (!this.#contexts.size || !events.length) return undefined;
        const { node } = events[0].source;
        if (node.type === 'join') return this.#join(node, events);
        let counted;
        for (const event of events) {
            const context = this.#findContext(event.msg);
            if (!context) continue;
            this.#tagMessage(event.msg, context);
            if (context !== counted) this.#countSent(node, context.runs);
            counted = context;
            this.#expectDelivery(event, context.runs);
        }
        return undefined;
    }

    /** @param {Node} node @param {Run[]} runs */
    #countSent(node, runs) {
        for (const run of runs) {
            const counters = run.getCounters(node), wasProcessing = counters.isProcessing;
            counters.sent++;
            if (wasProcessing && !counters.isProcessing) this.#recordDeparture(run, counters);
            run.caught ||= node.type === 'catch';
            this.#scheduleCheck(run);
        }
    }

    /**
     * A join node sends its result, then at once calls `done` for each message that went into it.
     * The result is held back for that moment.
     * @param {Node} node @param {SendEvent[]} events
     */
    async #join(node, events) {
        /** @type {Set<Run>} */
        const joined = new Set();
        this.#joining.set(node, joined);
        await null;
        this.#joining.delete(node);
        const runs = [...joined].filter((run) => !run.ended);
        if (runs.length) {
            const { id } = this.#createContext(runs);
            for (const event of events) event.msg = { ...event.msg, _warren: id, _msgid: id };
        }
        for (const event of events) this.#expectDelivery(event, this.#getRuns(event.msg));
    }

    /**
     * Node-RED drops a message silently if its destination is not running.
     * @param {SendEvent} event @param {Run[]} runs those that its message carries
     */
    #expectDelivery({ source, destination: { id } }, runs) {
        const destination = findDestination(source.node, id);
        if (destination) {
            for (const run of runs) run.getCounters(destination).inTransit++;
        } else if (id && this.#flowGraph.isEnabled(source.node, id)) {
            this.#interrupt(runs,
                `node ${id}, after ${formatNodeName(source.node)}, is not running`);
        }
    }

    /** @param {SendEvent} event */
    #onReceive(event) {
        const { msg, destination: { node } } = event, runs = this.#getRuns(msg);
        this.#receiving = event;
        if (this.#joining.size) this.#joining.delete(node);
        if (!callsDone(node)) this.#legacyNodes.beforeReceive(node, msg, runs.length > 0);
        for (const run of runs) {
            const counters = run.getCounters(node);
            if (counters.inTransit) {
                counters.inTransit--;
            } else if (this.#closedNodes.has(node)) {
                // Catch, Complete and link call deliver without a wire, even to a closed node.
                this.#interrupt([run], `${formatNodeName(node)} was stopped`);
            }
            counters.received++;
        }
        if (node.type === 'function') this.#previousTimer = node.outstandingTimers?.at(-1);
        if (this.#flowGraph.isDeploying && node.type === 'link out') {
            this.#checkLinkCaller(msg, runs);
        }
    }

    /**
     * A link out cannot return a message to a tab that Node-RED has asked to stop.
     * @param {Msg} msg @param {Run[]} runs
     */
    #checkLinkCaller(msg, runs) {
        const id = getLinkCallerId(msg);
        if (!id || this.#RED.nodes.getNode(id)) return;
        this.#interrupt(runs, `link call ${id} is stopping`);
    }

    /** @param {SendEvent} event */
    #afterReceive({ msg, destination: { node } }) {
        this.#receiving = undefined;
        if (!callsDone(node)) {
            this.#legacyNodes.afterReceive(node, msg);
        } else if (node.type === 'function') {
            const timer = node.outstandingTimers?.at(-1);
            if (timer && timer !== this.#previousTimer) this.#timers.set(msg, timer);
        }
    }

    /** @param {{msg: Msg, node: {node: Node}}} event */
    #onComplete({ msg, node: { node } }) {
        const runs = this.#getRuns(msg);
        const joined = this.#joining.size ? this.#joining.get(node) : undefined;
        if (joined) for (const run of runs) joined.add(run);
        if (node.type === 'function') this.#awaitTimer(node, msg, runs);
        this.#release(node, runs);
    }

    /**
     * A function node calls `done` when its code returns. If that code has sent nothing and has set
     * a timer, the timer may send the message.
     * @param {Node} node @param {Msg} msg @param {Run[]} runs
     */
    #awaitTimer(node, msg, runs) {
        const timer = this.#timers.get(msg);
        if (!timer) return;
        this.#timers.delete(msg);
        for (const run of runs) {
            const counters = run.getCounters(node);
            if (counters.sent >= counters.received) continue;
            if (!counters.timers) {
                counters.timers = [];
                this.#pollTimers(run);
            }
            counters.timers.push(timer);
        }
    }

    /** @param {Run} run */
    #pollTimers(run) {
        const interval = setInterval(() => {
            if (run.ended) clearInterval(interval);
            else this.#scheduleCheck(run);
        }, TIMER_POLL_INTERVAL_MS).unref();
    }

    /** @param {Node} node @param {Run[]} runs */
    #release(node, runs) {
        for (const run of runs) {
            const counters = run.getCounters(node);
            if (counters.done < counters.received) {
                const wasProcessing = counters.isProcessing;
                counters.done++;
                if (wasProcessing) this.#recordDeparture(run, counters);
            }
            this.#scheduleCheck(run);
        }
    }

    /**
     * A message that leaves inside the node's input handler has not waited there.
     * @param {Run} run @param {ReturnType<Run['getCounters']>} counters
     */
    #recordDeparture(run, counters) {
        const receiving = this.#receiving;
        const isImmediate = receiving?.destination.node === counters.node &&
            this.#getRuns(receiving.msg).includes(run);
        if (!isImmediate) run.recordDeparture(counters);
    }

    /** @param {Node} node @param {unknown} error @param {unknown} msg */
    #onError(node, error, msg) {
        this.#legacyNodes.onError(node, msg);
        const runs = this.#findFailedRuns(node, msg);
        if (!runs.length) return;
        const reason = `${formatNodeName(node)}: ${getErrorText(error)}`;
        const result = { verdict: Verdict.failed, reason };
        for (const run of runs) this.#recordRunResult(run, result);
        this.#release(node, runs);
    }

    /**
     * An error that names no message is about the one being received, or else may be about any
     * that the node is processing.
     * @param {Node} node @param {unknown} msg
     */
    #findFailedRuns(node, msg) {
        if (msg && typeof msg === 'object' && ('_warren' in msg || '_msgid' in msg)) {
            return this.#getRuns(msg);
        }
        if (this.#receiving?.destination.node === node) return this.#getRuns(this.#receiving.msg);
        return [...this.#getAllRuns()].filter((run) => run.isProcessingIn(node));
    }

    /**
     * Whatever the node reports from now on, the messages in it are not processed.
     * @param {Node} node
     */
    #onClose(node) {
        this.#closedNodes.add(node);
        this.#interrupt(this.#getAllRuns().filter((run) => run.dependsOn(node)),
            `${formatNodeName(node)} was stopped`);
    }
}

/**
 * A node may report any value, and one from a function node is no instance of our Error.
 * @param {any} error
 */
function getErrorText(error) {
    if (typeof error === 'string') return error;
    return typeof error?.message === 'string' ? error.message : inspect(error);
}

/** @type {Tracker | undefined} */
let tracker;

/**
 * The hooks see every message of every flow, so they are added only once a node needs them.
 * @param {import('./internals').Runtime} RED @param {Node} node
 */
exports.getTracker = function (RED, node) {
    tracker ??= new Tracker(RED, node);
    return tracker;
};

/** @param {Msg} msg @param {Result} result @returns {boolean} whether it carries any run */
exports.recordResult = (msg, result) => tracker?.recordResult(msg, result) ?? false;

/** @param {Msg} msg */
exports.getReceivedMessages = (msg) => tracker?.getReceivedMessages(msg) ?? [];

/** @param {Msg} msg @param {import('./serialization').Message} reply */
exports.addReceivedMessage = (msg, reply) => tracker?.addReceivedMessage(msg, reply);
