// One attempt at one message or batch, and the rule for when it has ended.
//
// A finish node alone does not make a run done: a second branch, or another part of a split, may
// still fail. So each node that the run reaches must have completed it too.
'use strict';

const { Verdict } = require('./abi');

/** @type {number[]} */
const PRECEDENCE = [Verdict.done, Verdict.failed, Verdict.invalid, Verdict.later];
const { isRateLimiter } = require('./internals');

/** @typedef {import('./internals').Node} Node */
/**
 * `isOutage` qualifies "later": no other message could succeed either, so the order is kept.
 * @typedef {{verdict: number, reason: string, reply?: string | Uint8Array, isOutage?: boolean}
 *     } Result
 */

/** These send any number of messages for one, and reliably call `done` after the last. */
const STREAMING_TYPES = new Set(['function', 'file in', 'exec', 'join']);

/** Queueing extends a run's timeout up to this age, below the broker's consumer timeout. */
const MAX_RUN_AGE_MS = 25 * 60 * 1000;

/** @type {WeakMap<Node, {sequence: number, time: number}>} each node's last completion */
const lastDepartures = new WeakMap();
let lastSequence = 0;

/** Counts a run's messages at one node. */
class NodeCounters {
    inTransit = 0; // sent to it, and not yet received
    received = 0;
    done = 0;
    sent = 0;
    sequence = ++lastSequence;
    /** @type {object[] | undefined} timers of a function node, which may yet send a message */
    timers;

    /** @param {Node} node */
    constructor(node) {
        this.node = node;
    }

    /** Many nodes take `done` and never call it, so sending a message also completes it. */
    get isProcessing() {
        if (this.timers?.some((timer) => this.node.outstandingTimers?.includes(timer))) return true;
        return this.received > this.done &&
            (this.received > this.sent || STREAMING_TYPES.has(this.node.type));
    }

    /**
     * The latest time at which the run is known to have been queued in the node, or 0. It is queued
     * while a rate limiter holds it, and while the node completes runs that arrived earlier.
     * @param {number} now
     */
    getQueuedUntil(now) {
        if (isRateLimiter(this.node) && (!this.isProcessing || this.node.buffer?.length)) {
            return now;
        }
        const last = lastDepartures.get(this.node);
        return last && last.sequence < this.sequence ? last.time : 0;
    }

    get isComplete() {
        return !this.inTransit && !this.isProcessing;
    }
}

/** @param {Node} node */
const formatNodeName = (node) => `${node.type} "${node.name || node.id}"`;

class Run {
    /** @type {NodeCounters[]} */
    #nodeCounters = [];
    /** @type {Result | undefined} the one with the highest precedence so far */
    #result;
    /** A Catch node has its error, and may still route it to a finish node set to "later". */
    caught = false;
    ended = false;
    /** @type {import('./tracker').TrackingContext[]} */
    contexts = [];

    createdAt = performance.now();
    /** The timeout counts from here: the end of the run's last wait in a queue. */
    #timeoutStart = this.createdAt;

    /**
     * @param {import('./serialization').Message[]} messages as they were received
     * @param {(result: Result) => void} onEnd
     */
    constructor(messages, onEnd) {
        this.messages = messages;
        this.onEnd = onEnd;
    }

    /** @param {Node} node */
    getCounters(node) {
        for (const counters of this.#nodeCounters) if (counters.node === node) return counters;
        const counters = new NodeCounters(node);
        this.#nodeCounters.push(counters);
        return counters;
    }

    /** @param {Node} node */
    isProcessingIn(node) {
        return this.#nodeCounters.some((counters) =>
            counters.node === node && counters.isProcessing);
    }

    /** @param {Node} node @returns {boolean} whether a message is in it, or on its way there */
    dependsOn(node) {
        return this.#nodeCounters.some((counters) =>
            counters.node === node && !counters.isComplete);
    }

    /** A node has completed one of this run's messages. @param {NodeCounters} counters */
    recordDeparture(counters) {
        const time = performance.now();
        this.#timeoutStart = Math.max(this.#timeoutStart, counters.getQueuedUntil(time));
        lastDepartures.set(counters.node, { sequence: counters.sequence, time });
    }

    restartTimeout() {
        this.#timeoutStart = performance.now();
    }

    /** @param {number} timeoutMs @returns {number} milliseconds; at most 0 once expired */
    getRemainingTime(timeoutMs) {
        const now = performance.now();
        for (const counters of this.#nodeCounters) {
            if (!counters.isProcessing) continue;
            this.#timeoutStart = Math.max(this.#timeoutStart, counters.getQueuedUntil(now));
        }
        const elapsedMs = now - this.#timeoutStart, ageMs = now - this.createdAt;
        return Math.min(timeoutMs - elapsedMs, MAX_RUN_AGE_MS - ageMs);
    }

    /** The run has ended and will be repeated, so its messages in rate limiters are duplicates. */
    discardQueuedMessages() {
        const ids = this.contexts.filter((context) => !context.activeRunCount)
            .map((context) => context.id);
        for (const { node, isProcessing } of this.#nodeCounters) {
            if (!isProcessing || !isRateLimiter(node)) continue;
            node.buffer = node.buffer?.filter(({ msg }) => !ids.includes(msg._warren));
        }
    }

    /**
     * Keeps the result that is latest in PRECEDENCE.
     * @param {Result} result
     */
    recordResult(result) {
        const current = this.#result;
        const addsReply = result.verdict === current?.verdict && current.reply === undefined &&
            result.reply !== undefined;
        const addsOutage = result.isOutage && !current?.isOutage;
        const precedes = PRECEDENCE.indexOf(result.verdict) >
            PRECEDENCE.indexOf(current?.verdict ?? 0);
        if (precedes || addsReply || addsOutage) this.#result = result;
    }

    get hasResult() {
        return this.#result !== undefined;
    }

    /** Its result, once nothing can change that any more. */
    get finalResult() {
        const verdict = this.#result?.verdict;
        const isFinal = verdict === Verdict.later || verdict === Verdict.invalid ||
            (verdict === Verdict.failed && !this.caught);
        return isFinal ||
            this.#nodeCounters.every((counters) => counters.isComplete) ? this.#result : undefined;
    }

    /** Its result, after its timeout has expired. @returns {Result} */
    get timeoutResult() {
        const incompleteNodes = this.#nodeCounters.filter((counters) => !counters.isComplete)
            .map((counters) => counters.node);
        const stalled = incompleteNodes.find((node) => node.isWaitingForBroker?.());
        if (stalled) {
            const reason = `${formatNodeName(stalled)} is unavailable`;
            return { verdict: Verdict.later, reason, isOutage: true };
        }
        if (this.#result && (this.#result.verdict !== Verdict.done || !incompleteNodes.length)) {
            return this.#result;
        }
        const last = this.#nodeCounters.at(-1)?.node;
        const lastSeen = last ? `, and was last seen in ${formatNodeName(last)}` : '';
        const reason = incompleteNodes.length
            ? `still in ${incompleteNodes.map(formatNodeName).join(', ')}`
            : `it reached no finish node${lastSeen}`;
        return { verdict: Verdict.failed, reason };
    }
}

exports.Run = Run;
exports.formatNodeName = formatNodeName;
