// Detects when a node whose input handler takes no `done` has finished with a message.
//
// Such a node may work asynchronously, so its return proves nothing. The evidence is that it sends
// the message, on any output, wired or not.
'use strict';

const { watchCalls } = require('./internals');

/** @typedef {import('./internals').Node} Node */
/** @typedef {import('./messages').Msg} Msg */

/** The filter node, which decides before its handler returns. */
const SYNCHRONOUS_TYPE = 'rbe';

class LegacyNodes {
    #onComplete;
    /** @type {WeakSet<Node>} */
    #watchedNodes = new WeakSet();
    /** @type {WeakMap<Node, Msg[]>} the messages in each switch node, oldest first */
    #switchQueues = new WeakMap();

    /** @param {(node: Node, msg: Msg) => void} onComplete replaces the node's `done` */
    constructor(onComplete) {
        this.#onComplete = onComplete;
    }

    /** @param {Node} node @param {Msg} msg @param {boolean} isTracked whether it carries a run */
    beforeReceive(node, msg, isTracked) {
        if (node.type === 'switch') {
            this.#getSwitchQueue(node).push(msg);
        } else if (isTracked && !this.#watchedNodes.has(node) && !completesOnReturn(node)) {
            this.#watchedNodes.add(node);
            watchCalls(node, 'send', (outputs) => {
                for (const sent of new Set(listMessages(outputs))) this.#onComplete(node, sent);
            });
        }
    }

    /** @param {Node} node @param {Msg} msg */
    afterReceive(node, msg) {
        if (node.type !== 'switch' && completesOnReturn(node)) this.#onComplete(node, msg);
    }

    /** @param {Node} node @param {unknown} msg the one that the node's error names */
    onError(node, msg) {
        const queue = this.#switchQueues.get(node) ?? [];
        const index = queue.indexOf(/** @type {Msg} */ (msg));
        if (index >= 0) queue.splice(index, 1);
    }

    /**
     * A switch node queues its messages, and calls `send`, `warn` or `error` once for each. A call
     * without a message means that the oldest one matched no rule.
     * @param {Node} node
     */
    #getSwitchQueue(node) {
        return this.#switchQueues.get(node) ?? this.#watchSwitch(node);
    }

    /** @param {Node} node */
    #watchSwitch(node) {
        /** @type {Msg[]} */
        const queue = [];
        const dequeue = (/** @type {Msg | undefined} */ sent) => {
            const index = sent ? queue.findIndex((msg) => msg._msgid === sent._msgid) : 0;
            const msg = index > 0 ? queue.splice(index, 1)[0] : queue.shift();
            if (msg) this.#onComplete(node, msg);
        };
        watchCalls(node, 'send', (outputs) => dequeue(listMessages(outputs)[0]));
        watchCalls(node, 'warn', () => dequeue(undefined));
        this.#switchQueues.set(node, queue);
        return queue;
    }
}

/**
 * A node with no wired output cannot give any other evidence than its return.
 * @param {Node} node
 */
function completesOnReturn(node) {
    return node.type === SYNCHRONOUS_TYPE || node.wires.every((port) => !port.length);
}

/** @param {unknown} outputs the argument of `send` @returns {Msg[]} */
function listMessages(outputs) {
    return /** @type {Msg[]} */ ([outputs].flat(2).filter((msg) => msg && typeof msg === 'object'));
}

exports.LegacyNodes = LegacyNodes;
