// The graph of the running flows: which nodes a message can reach, and which nodes should exist.
'use strict';

const { getDefinitionId, findLocalDefinition, getSuccessors } = require('./internals');

/** @typedef {import('./internals').Node} Node */
/** @typedef {import('./internals').Runtime} Runtime */

class FlowGraph {
    #RED;
    /** @type {Map<string, any>} A snapshot: a deploy replaces Node-RED's before the nodes stop. */
    #definitions = new Map();
    /** True from the start of a deploy or shutdown until the flows have started again. */
    isDeploying = false;

    /** @param {Runtime} RED */
    constructor(RED) {
        this.#RED = RED;
        RED.events.on('flows:stopping', () => { this.isDeploying = true; });
        RED.events.on('flows:started', () => {
            this.isDeploying = false;
            this.#definitions.clear();
            RED.nodes.eachNode((definition) => {
                this.#definitions.set(definition.id, definition);
            });
        });
    }

    /** @param {string} id @returns {boolean} whether the flow file has it, even if disabled */
    isDefined(id) {
        return this.#definitions.has(id);
    }

    /**
     * Whether the node `id`, which `source` is wired to, should be running. A wire to a disabled or
     * deleted node is not a branch of the flow.
     * @param {Node} source @param {string} id
     */
    isEnabled(source, id) {
        const definition = findLocalDefinition(source, id) ?? this.#definitions.get(id);
        if (!definition) return this.isDeploying;
        return definition.d !== true && !this.#definitions.get(definition.z)?.disabled;
    }

    /**
     * Follows wires, links, link calls, subflows and Complete nodes.
     * @param {Node} input @returns {Node[]} including `input`
     */
    findReachableNodes(input) {
        const reached = new Set([input]);
        for (const node of reached) {
            for (const next of [...getSuccessors(node), ...this.#findCallTargets(node)]) {
                reached.add(next);
            }
        }
        return [...reached];
    }

    /** @param {Node} node @returns {Node[]} the link in nodes that a link call may call */
    #findCallTargets(node) {
        if (node.type !== 'link call') return [];
        const { linkType, links } = this.#definitions.get(getDefinitionId(node)) ?? {};
        const ids = linkType === 'dynamic' ? [...this.#definitions.keys()] : [links ?? []].flat();
        return ids.map((id) => /** @type {Node} */ (this.#RED.nodes.getNode(id)))
            .filter((target) => target?.type === 'link in');
    }
}

/** @type {FlowGraph | undefined} */
let flowGraph;

/** @param {Runtime} RED */
exports.getFlowGraph = function (RED) {
    flowGraph ??= new FlowGraph(RED);
    return flowGraph;
};
