/* Requests to the console's API. The token is part of the page's own path. */

/**
 * @import { Setting } from '../../../../web/form/descriptor.js'
 * @import { FormError } from '../../../../web/form/form.js'
 *
 * @typedef {{plugin: string, settings: Setting[], name?: string}} ConnectorConfig
 * @typedef {`output${'' | number}`} OutputPart
 * @typedef {'input' | 'call' | OutputPart} ConnectorPart
 * @typedef {{name?: string, run?: {command: string, worker: boolean, json?: boolean}} &
 *     Partial<Record<ConnectorPart, ConnectorConfig>>} FlowConfig
 * @typedef {{name: string, input: boolean, call: boolean, output: boolean, dialogs: string[]}}
 *     Plugin
 * @typedef {{plugins: Plugin[], defaultPlugin: string, directory: string}} ServerInfo
 * @typedef {{location?: string, setting?: string, message: string}} LocatedError
 */

export class ApiError extends Error {
    /**
     * @param {string} message
     * @param {number} status The HTTP status; 0 if there was no response.
     */
    constructor(message, status) {
        super(message);
        this.status = status;
    }
}

/**
 * @param {string} name
 * @param {object} [request]
 * @returns {Promise<any>}
 */
export async function call(name, request = {}) {
    const response = await fetch(`api/${name}`, { method: 'POST', body: JSON.stringify(request) })
        .catch(() => {
            throw new ApiError('The console does not answer. Is warren ui still running?', 0);
        });
    const isJson = response.headers.get('Content-Type') === 'application/json';
    const body = isJson ? await response.json() : { error: await response.text() };
    if (!response.ok)
        throw new ApiError(body.error, response.status);
    return body;
}

/** @type {Promise<ServerInfo> | undefined} */
let cachedServerInfo;

/** @returns {Promise<ServerInfo>} */
export function getServerInfo() {
    cachedServerInfo ??= call('plugins').catch((error) => {
        cachedServerInfo = undefined;
        throw error;
    });
    return cachedServerInfo;
}

/**
 * Selects the validation errors of one part of a flow. Their `location` is "PART" for the part
 * itself, and "PART.INDEX" for one of its settings.
 * @param {LocatedError[]} errors
 * @param {string} part
 * @returns {FormError[]}
 */
export function selectErrors(errors, part) {
    return errors.flatMap(({ location = '', setting = '', message }) => {
        const [errorPart, index = -1] = location.split('.');
        return errorPart === part ? [{ index: Number(index), name: setting, message }] : [];
    });
}

/**
 * Returns the keys of the outputs in a flow or in its status, in their order.
 * @param {object} [flow]
 */
export function listOutputParts(flow = {}) {
    return Object.entries(flow).flatMap(([key, value]) =>
        value && key.startsWith('output') ? [/** @type {OutputPart} */ (key)] : [],
    );
}

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
    return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));
}

/** @param {string} text */
export function fromBase64(text) {
    return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/** @param {File} file */
export async function readBase64(file) {
    if (file.size > 1 << 20)
        throw new Error(`${file.name} is above the limit of 1 MiB`);
    return toBase64(new Uint8Array(await file.arrayBuffer()));
}
