// The shared connection. It holds settings and secrets; each input and output connects by itself.
'use strict';

const { getDefinitionId, getRawSettings } = require('../lib/internals');
const { Config, checkSettings } = require('../lib/settings');

/** @typedef {import('../lib/internals').Node} Node */
/** @typedef {{connection?: string, format?: string}} Definition */

/** @type {WeakMap<object, unknown>} kept off the node object, which other nodes can read */
const connectionSettings = new WeakMap();

/** @param {Node} node */
exports.setUpConnection = (node) => connectionSettings.set(node, getRawSettings(node));

/**
 * The settings of an input or an output, after those of its connection.
 * @param {import('../lib/internals').Runtime} RED @param {Node} node @param {Definition} definition
 * @param {import('../lib/settings').RoleName} role
 */
exports.createConfig = function (RED, node, definition, role) {
    const connection = /** @type {Node} */ (RED.nodes.getNode(definition.connection ?? ''));
    if (!connectionSettings.has(connection)) {
        throw new Error('its connection is missing or disabled');
    }
    return new Config({
        role,
        name: node.name || `Node-RED ${node.id}`,
        settings: [connectionSettings.get(connection), getRawSettings(node)].flatMap(checkSettings),
        secrets: /** @type {Record<string, unknown>} */ (
            RED.nodes.getCredentials(getDefinitionId(connection))),
        environment: (name) => RED.util.getSetting(node, name),
    });
};
