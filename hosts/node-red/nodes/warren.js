// Registers the four nodes. Their dialogs are in warren.html and resources/editor.js.
'use strict';

const { addAdminRoutes } = require('../lib/admin_routes');
const { SECRET_SLOTS } = require('../lib/settings');
const { setUpConnection } = require('./connection');
const { setUpFinish } = require('./finish');
const { Input } = require('./input');
const { Output } = require('./output');

/** @typedef {import('../lib/internals').Node} Node */

/** @param {import('../lib/internals').Runtime} RED */
module.exports = function (RED) {
    /**
     * @param {string} type @param {(node: Node, definition: any) => unknown} setUp
     * @param {object} [options]
     */
    function register(type, setUp, options) {
        RED.nodes.registerType(type, function (definition) {
            RED.nodes.createNode(this, definition);
            setUp(/** @type {Node} */ (this), definition);
        }, options);
    }

    const credentials = Object.fromEntries(
        SECRET_SLOTS.map((slot) => [slot, { type: 'password' }]));
    register('warren-connection', setUpConnection, { credentials });
    register('warren-in', (node, definition) => new Input(RED, node, definition));
    register('warren-out', (node, definition) => new Output(RED, node, definition));
    register('warren-finish', setUpFinish);
    addAdminRoutes(RED);
};
