// All that the nodes use of Node-RED beyond its documented interface. Each is checked against
// the source of Node-RED 5, and exercised by the end-to-end tests.
'use strict';

/**
 * @typedef {import('node-red').Node & {
 *     wires: string[][], isWaitingForBroker?: () => boolean,
 *     _alias?: string, _path?: string, _expectedDoneCount?: number, _flow?: any,
 *     pauseType?: string, buffer?: {msg: import('./messages').Msg}[], outstandingTimers?: object[],
 * }} Node
 */
/**
 * @typedef {Omit<import('node-red').NodeAPI, 'hooks'> & {
 *     hooks: {add(id: string, hook: (event: any) => unknown): void, remove(id: string): void},
 *     util: {getSetting(node: unknown, name: string): unknown},
 *     settings: {nodeCloseTimeout?: number, nodeMessageBufferMaxLength?: number},
 * }} Runtime
 */

/** @param {object} object @param {string} method @returns {any} the prototype that defines it */
function findDefiningPrototype(object, method) {
    return Object.hasOwn(object, method) ? object
        : findDefiningPrototype(Object.getPrototypeOf(object), method);
}

/**
 * The hooks report `done(error)`, but not `node.error()` or an exception. All three call `error`.
 * @param {Node} anyNode @param {(node: Node, error: unknown, msg: unknown) => void} onError
 */
exports.watchErrors = function (anyNode, onError) {
    const prototype = findDefiningPrototype(anyNode, 'error'), report = prototype.error;
    prototype.error = function (/** @type {unknown} */ error, /** @type {unknown} */ msg) {
        onError(this, error, msg);
        return report.call(this, error, msg);
    };
};

/**
 * Delay, join, batch and sort nodes call `done` for the messages that they discard as they close.
 * @param {Node} anyNode @param {(node: Node) => void} onClose runs before the node's own handlers
 */
exports.watchClosing = function (anyNode, onClose) {
    const prototype = findDefiningPrototype(anyNode, 'close'), close = prototype.close;
    prototype.close = function (/** @type {boolean} */ removed) {
        onClose(this);
        return close.call(this, removed);
    };
};

/**
 * Reports each call of one node's method, also after `updateWires` has assigned a new `send`.
 * @param {Node} node @param {'send' | 'warn'} method @param {(argument: unknown) => void} onCall
 */
exports.watchCalls = function (node, method, onCall) {
    /** @type {(argument: any) => void} */
    let original = node[method];
    const wrapper = (/** @type {unknown} */ argument) => {
        original.call(node, argument);
        onCall(argument);
    };
    Object.defineProperty(node, method, {
        configurable: true, get: () => wrapper, set: (value) => { original = value; },
    });
};

/**
 * Node-RED closes all nodes at the same moment, which stops a run from finishing. This
 * makes the flows wait. Node-RED unregisters a tab as soon as it has asked it to stop, so this also
 * keeps the nodes of the waiting tabs reachable for links.
 * @param {Node} anyNode @param {() => Promise<unknown> | undefined} getPendingDrain
 */
exports.delayStopping = function (anyNode, getPendingDrain) {
    /** @type {Set<any>} */
    const waitingFlows = new Set();
    const prototype = findDefiningPrototype(anyNode._flow, 'getActiveNodes'), stop = prototype.stop;
    prototype.stop = function (/** @type {unknown[]} */ ...lists) {
        const promise = getPendingDrain();
        if (!promise) return stop.apply(this, lists);
        waitingFlows.add(this);
        return promise.then(() => {
            waitingFlows.delete(this);
            return stop.apply(this, lists);
        });
    };
    const root = listEnclosingFlows(anyNode).at(-1), getNode = root.getNode;
    root.getNode = (/** @type {string} */ id) =>
        getNode(id) ?? waitingFlows.values().map((flow) => flow.getNode(id, true)).find(Boolean);
};

/** @param {Node} node @returns {any[]} its subflows, its tab, the global flow and the runtime */
function listEnclosingFlows(node) {
    const flows = [];
    for (let flow = node._flow; flow; flow = flow.parent) flows.push(flow);
    return flows;
}

/**
 * The running node that a wire from `source` to `id` delivers to.
 * @param {Node} source @param {string} id @returns {Node | undefined}
 */
exports.findDestination = function (source, id) {
    const node = source._flow.getNode(id);
    return node?.receive ? node : undefined;
};

/**
 * The definition of the node `id`, if it is on the tab or in a subflow around `source`.
 * @param {Node} source @param {string} id
 */
exports.findLocalDefinition = (source, id) =>
    listEnclosingFlows(source).map((flow) => flow.flow?.nodes?.[id]).find(Boolean);

/**
 * The `settings` of `node` as in the flow file. In the definition that a constructor receives,
 * Node-RED has already replaced each value that is a single variable, by different rules.
 * @param {Node} node @returns {unknown}
 */
exports.getRawSettings = function (node) {
    const { nodes, configs } = node._flow.flow;
    return (nodes?.[node.id] ?? configs[node.id]).settings;
};

/**
 * The id of the node that a link out is to return `msg` to, if `msg` is in a link call.
 * @param {import('./messages').Msg} msg @returns {string | undefined}
 */
exports.getLinkCallerId = (msg) => msg._linkSource?.at?.(-1)?.node;

/**
 * Whether it is a delay node that keeps messages in `buffer` until the rate allows them.
 * @param {Node} node
 */
exports.isRateLimiter = (node) =>
    node.type === 'delay' && ['rate', 'queue', 'timed'].includes(node.pauseType ?? '');

/**
 * Whether its input handler takes `done`, which those from before Node-RED 1.0 do not.
 * @param {Node} node
 */
exports.callsDone = (node) => node._expectedDoneCount !== 0;

/**
 * The ids, as in the flow file, of its tab, of the subflow instances around it, and its own.
 * @param {Node} node @returns {string[]}
 */
exports.getEnclosingIds = (node) => (node._path ?? node._flow.path).split('/');

/**
 * Its id in the flow file, where a subflow's nodes appear once.
 * @param {Node} node
 */
exports.getDefinitionId = (node) => node._alias ?? node.id;

/**
 * The nodes that its wires lead to, and the Complete nodes that watch it.
 * @param {Node} node @returns {Node[]}
 */
exports.getSuccessors = (node) => [
    ...node.wires.flat().map((id) => node._flow.getNode(id)),
    ...node._flow.completeNodeMap?.[node.id] ?? [],
].filter(Boolean);
