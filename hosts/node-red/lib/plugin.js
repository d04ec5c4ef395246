// Finds rabbitmq.so and loads it through the addon. That happens on first use, so that without
// either the nodes still exist, and can report what is missing.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

/**
 * A `config` is a role, a name and settings. A Buffer that is returned holds events.
 *
 * @typedef {object} Addon
 * @property {(file: string) => string[]} load returns the dialogs
 * @property {(role: number, name: string, text: string,
 *     getVariable: (name: string) => string | undefined) => Buffer} parseSetting
 *     returns a serialized value, or throws
 * @property {(role: number, name: string) => boolean} isSecretSetting
 * @property {(config: Buffer) => Buffer} validate
 * @property {(config: Buffer) => string} getSource
 * @property {(config: Buffer) => Promise<Buffer>} testConnection
 * @property {(handle: object, config: Buffer, onReadable: () => void, position: Buffer,
 *     onBindings: (bindings: string[]) => string[] | undefined) => Buffer | undefined} open
 *     returns events only if it fails
 * @property {(handle: object) => Buffer} dispatch
 * @property {(handle: object, results: Buffer) => void} finish
 * @property {(handle: object, messages: Buffer) => number} send returns the bytes accepted
 * @property {(handle: object, milliseconds: number) => void} stop
 * @property {(handle: object) => Buffer} close
 */

const ADDON = path.join(__dirname, '../addon/warren.node');
const INSTALL_DIRECTORIES = ['/usr/local/lib/warren', '/usr/lib/warren'];

/** @type {{addon: Addon, dialogs: string[]} | undefined} */
let loaded;

function findPlugin() {
    const configured = (process.env.WARREN_PLUGIN_PATH ?? '').split(':').filter(Boolean);
    const directories = [...configured, ...INSTALL_DIRECTORIES];
    const file = directories.map((directory) => path.resolve(directory, 'rabbitmq.so'))
        .find(fs.existsSync);
    if (file) return file;
    throw new Error(`there is no rabbitmq.so in ${directories.join(':')}; install warren, ` +
        'or name its directory in WARREN_PLUGIN_PATH');
}

function load() {
    if (!fs.existsSync(ADDON)) {
        throw new Error(`the addon is not built: run node ${require.resolve('../scripts/build')}`);
    }
    /** @type {Addon} */
    const addon = require(ADDON);
    const file = findPlugin();
    try {
        return { addon, dialogs: addon.load(file) };
    } catch (error) {
        const { message } = /** @type {Error} */ (error);
        throw new Error(`cannot load ${file}: ${message}`, { cause: error });
    }
}

exports.getPlugin = function () {
    loaded ??= load();
    return loaded;
};
