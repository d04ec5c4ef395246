// Converts the settings of a node to the plugin's config. The plugin validates them.
'use strict';

const { Level, Role } = require('./abi');
const { readEvents } = require('./events');
const { getPlugin } = require('./plugin');
const { SerializedValue, Writer } = require('./serialization');

/** @typedef {import('./events').ValidationError} ValidationError */
/** @typedef {keyof typeof Role} RoleName */
/**
 * As flows.json holds it. A secret has no value there, but names its slot in the connection's
 * credentials.
 * @typedef {{name: string, value?: unknown, slot?: string}} Setting
 */
/** @typedef {(name: string) => unknown} Environment */

/** An event loop suits many concurrent runs, and a short timeout for one that never finishes. */
const DEFAULTS = { input: { concurrency: '100', timeout: '30s' }, output: {} };

/** The browser cannot rewrite a credential that it never gets, so each secret has its own. */
const SECRET_SLOTS = Array.from({ length: 16 }, (_, index) => `secret${index + 1}`);

/** Thrown for a variable whose value is known only once the flow is deployed. */
class UnresolvedVariable extends Error {}

class Config {
    #role;
    #name;
    /** @type {[string, SerializedValue | null][]} the user's settings; null if parsing failed */
    #entries;
    /** @type {ValidationError[]} */
    #errors = [];
    /** @type {Set<number>} indexes that failed to parse; the plugin's errors would be redundant */
    #unparsed = new Set();

    /**
     * @param {{role: RoleName, name: string, settings: Setting[],
     *     secrets?: Record<string, unknown>, environment: Environment}} given
     */
    constructor({ role, name, settings, secrets = {}, environment }) {
        getPlugin(); // A load error concerns the node, and not each of its settings.
        this.#role = role;
        this.#name = name;
        this.#entries = settings.map((setting, index) => {
            try {
                return [setting.name, parseSetting(setting, role, secrets, environment)];
            } catch (error) {
                this.#unparsed.add(index);
                const { message } = /** @type {Error} */ (error);
                if (!(error instanceof UnresolvedVariable)) {
                    this.#errors.push({ index, name: setting.name, message });
                }
                return [setting.name, null];
            }
        });
        this.bytes = this.#encode(this.#entries);
    }

    /** @param {[string, unknown][]} entries */
    #encode(entries) {
        const defaults = Object.entries(DEFAULTS[this.#role]).filter(([name]) => !this.has(name));
        const writer = new Writer();
        writer.number(Role[this.#role]);
        writer.text(this.#name);
        writer.fields([...entries, ...defaults]);
        return writer.written;
    }

    /** @returns {Buffer[]} as `bytes`, with each url in turn as the first one */
    encodeForEachUrl() {
        const urls = this.#entries.filter(([name]) => name === 'url');
        if (urls.length < 2) return [this.bytes];
        return urls.map((url) =>
            this.#encode([url, ...this.#entries.filter((entry) => entry !== url)]));
    }

    /** @param {string} name @returns {unknown[]} each value that the user gave this setting */
    getValues(name) {
        return this.#entries.filter((entry) => entry[0] === name)
            .map(([, value]) => value?.deserialize());
    }

    get isStream() {
        return this.getValues('queue-type').some((type) => /stream/i.test(String(type)));
    }

    /**
     * Whether the user gave this setting.
     * @param {string} name
     */
    has(name) {
        return this.getValues(name).length > 0;
    }

    /**
     * Returns the parse errors, followed by the plugin's validation errors in `events`.
     * @param {Buffer} events
     */
    collectErrors(events) {
        const errors = [...this.#errors];
        readEvents(events, {
            onBadSetting: (error) => this.#unparsed.has(error.index) || errors.push(error),
            onLog: (level, message) =>
                level === Level.error && errors.push({ index: -1, name: '', message }),
        });
        return errors;
    }
}

/**
 * Applies `${NAME}` and `KEY:=JSON`. The addon shares their implementation with the command.
 * @param {Setting} setting @param {RoleName} role @param {Record<string, unknown>} secrets
 * @param {Environment} environment
 */
function parseSetting({ name, value, slot }, role, secrets, environment) {
    const { addon } = getPlugin();
    // An error message may quote the value of a setting that is not secret.
    if (slot && !(addon.isSecretSetting(Role[role], name) && SECRET_SLOTS.includes(slot))) {
        throw new Error('cannot be taken from the credentials');
    }
    const text = slot ? secrets[slot] : value ?? '';
    if (text === undefined) {
        throw new Error("is not in Node-RED's credentials: enter it again in the connection");
    }
    return new SerializedValue(addon.parseSetting(Role[role], name, String(text), (variable) => {
        const variableValue = environment(variable);
        return variableValue === undefined ? undefined : String(variableValue);
    }));
}

/** @param {unknown} settings from a flow file or the editor @returns {Setting[]} */
function checkSettings(settings = []) {
    if (Array.isArray(settings) && settings.every((each) => typeof each?.name === 'string')) {
        return settings;
    }
    throw new TypeError('settings must be a list of {name, value}');
}

/** @param {ValidationError} error */
const formatError = ({ name, message }) => (name ? `${name}: ${message}` : message);

exports.Config = Config;
exports.DEFAULTS = DEFAULTS;
exports.UnresolvedVariable = UnresolvedVariable;
exports.SECRET_SLOTS = SECRET_SLOTS;
exports.formatError = formatError;
exports.checkSettings = checkSettings;
