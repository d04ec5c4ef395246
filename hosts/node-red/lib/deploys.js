// Starts inputs once their downstream nodes exist, and drains them before those nodes close.
'use strict';

const { delayStopping, getEnclosingIds } = require('./internals');

/** @typedef {import('./internals').Node} Node */
/** @typedef {import('./internals').Runtime} Runtime */
/** @typedef {import('../nodes/input').Input} Input */
/** @typedef {{type: string, diff?: Record<string, string[] | undefined>}} Deploy */

const DEFAULT_CLOSE_TIMEOUT_MS = 15000;

/**
 * Inputs drain first and outputs after them, and both must fit within `nodeCloseTimeout`.
 * @param {Runtime} RED
 */
const getDrainTimeout = (RED) => (RED.settings.nodeCloseTimeout || DEFAULT_CLOSE_TIMEOUT_MS) / 3;

/**
 * Mirrors `stop` in Node-RED's flows/index.js.
 * @param {Deploy} deploy @returns {(node: Node) => boolean} whether `deploy` closes a node
 */
function createClosePredicate({ type, diff }) {
    if (type === 'full') return () => true;
    const collectIds = (/** @type {string[]} */ ...kinds) =>
        new Set(kinds.flatMap((kind) => diff?.[kind] ?? []));
    const tabIds = collectIds('flowChanged', 'added', 'removed');
    const nodeIds = type === 'nodes' ? collectIds('changed', 'removed')
        : collectIds('changed', 'removed', 'rewired', 'linked');
    return (node) => {
        const [tabId, ...ids] = getEnclosingIds(node);
        return tabIds.has(tabId) || ids.some((id) => nodeIds.has(id));
    };
}

/** @type {Set<Input>} */
const inputs = new Set();
/** Counts deploys, so that a start that waits notices that another deploy has begun. */
let deployCount = 0;
let isFollowingDeploys = false;

/** Opens each input that is prepared. An input calls it again from inside its own `open`. */
function openInputs() {
    for (const input of inputs) input.open();
}

async function startInputs() {
    const countAtStart = deployCount;
    await Promise.all([...inputs].map((input) => input.prepare()));
    if (deployCount !== countAtStart) return;
    openInputs();
    // An input with a pending unbind that another input now names must reopen, to cancel it.
    const outdated = [...inputs].filter((input) => input.hasBindingConflict());
    if (!outdated.length) return;
    await Promise.all(outdated.map((input) => input.drain()));
    if (deployCount === countAtStart) await startInputs();
}

/**
 * An input that the deploy closes is drained. One that only leads to a closing node is suspended,
 * and keeps its connection.
 * @param {Deploy} deploy
 */
function stopInputs(deploy) {
    deployCount++;
    const isClosed = createClosePredicate(deploy);
    return [...inputs].flatMap((input) => {
        if (isClosed(input.node)) return [input.drain()];
        return input.reachableNodes.some(isClosed) ? [input.suspend()] : [];
    });
}

/** @param {Runtime} RED @param {Node} anyNode */
function followDeploys(RED, anyNode) {
    /** @type {Promise<unknown> | undefined} */
    let stopping;
    RED.events.on('flows:started', startInputs);
    RED.events.on('flows:stopping', (/** @type {Deploy} */ deploy) => {
        const pending = stopInputs(deploy);
        if (pending.length) stopping = Promise.all(pending).then(() => { stopping = undefined; });
    });
    delayStopping(anyNode, () => stopping);
    isFollowingDeploys = true;
}

/** @param {Runtime} RED @param {Input} input */
function manageInput(RED, input) {
    if (!isFollowingDeploys) followDeploys(RED, input.node);
    inputs.add(input);
    input.node.on('close', (/** @type {() => void} */ done) => {
        inputs.delete(input);
        input.drain().then(done);
    });
}

exports.getDrainTimeout = getDrainTimeout;
exports.manageInput = manageInput;
exports.openInputs = openInputs;
