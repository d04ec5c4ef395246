// The admin HTTP routes that the edit dialogs call.
'use strict';

const { readEvents } = require('./events');
const { getPlugin } = require('./plugin');
const { Config, DEFAULTS, UnresolvedVariable, formatError, checkSettings } = require('./settings');

/** @typedef {import('./internals').Runtime} Runtime */
/** @typedef {import('./settings').Environment} Environment */
/**
 * @typedef {object} Draft the settings in an open dialog, and those of its connection
 * @property {string} role
 * @property {unknown} settings
 * @property {string} node
 * @property {string} connection whose stored secrets the settings refer to
 * @property {Record<string, string>} [secrets] entered, but not yet deployed
 */

/** @param {Runtime} RED @param {Draft} draft @param {Environment} environment */
function createConfig(RED, { role, settings, connection, secrets }, environment) {
    if (role !== 'input' && role !== 'output') throw new TypeError('role must be input or output');
    return new Config({
        role, name: 'Node-RED editor', settings: checkSettings(settings), environment,
        secrets: { ...RED.nodes.getCredentials(String(connection)), ...secrets },
    });
}

/**
 * An error may quote a value, so this never reads the environment.
 * @param {Runtime} RED @param {Draft} draft
 */
function validate(RED, draft) {
    const config = createConfig(RED, draft, () => { throw new UnresolvedVariable(); });
    return config.collectErrors(getPlugin().addon.validate(config.bytes));
}

/** @param {Runtime} RED @param {Draft} draft */
async function testConnection(RED, draft) {
    const node = [draft.node, draft.connection].map((id) => RED.nodes.getNode(id)).find(Boolean);
    const config = createConfig(RED, draft, (name) => RED.util.getSetting(node, name));
    const events = await getPlugin().addon.testConnection(config.bytes);
    /** @type {import('./events').Step[]} */
    const steps = config.collectErrors(events).map((error) =>
        ({ result: 'failed', name: 'settings', detail: formatError(error), settings: [] }));
    readEvents(events, { onStep: (step) => steps.push(step) });
    return steps;
}

/** @param {Runtime} RED */
exports.addAdminRoutes = function (RED) {
    /** @param {(body: any) => unknown} handle @returns {import('express').RequestHandler} */
    const createJsonHandler = (handle) => async (request, response) => {
        try {
            response.json(await handle(request.body ?? {}));
        } catch (error) {
            response.status(error instanceof TypeError ? 400 : 500)
                .json({ message: /** @type {Error} */ (error).message });
        }
    };
    // These use stored secrets and reach other machines, so they need permission to deploy.
    const requireWritePermission = RED.auth.needsPermission('flows.write');
    RED.httpAdmin.get('/warren/dialogs', RED.auth.needsPermission('flows.read'),
        createJsonHandler(() => ({ dialogs: getPlugin().dialogs, defaults: DEFAULTS })));
    RED.httpAdmin.post('/warren/validate', requireWritePermission,
        createJsonHandler((draft) => validate(RED, draft)));
    RED.httpAdmin.post('/warren/test', requireWritePermission,
        createJsonHandler((draft) => testConnection(RED, draft)));
};
