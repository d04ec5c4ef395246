// An input node's persistent state, in a file under Node-RED's user directory: the
// servers that it has used, and the bindings that it declared on each.
'use strict';

const { hash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { readOptionalFile, replaceFileSync } = require('./durable');
const { getEnclosingIds } = require('./internals');
const { Position } = require('./position');
const { describeSource, expandAddresses, findServer } = require('./servers');

/**
 * @typedef {object} Server
 * @property {string} name the address in the names of its position files; it never changes
 * @property {string[]} addresses as the settings last spelled them
 * @property {string[]} bindings those that the node names
 * @property {string[]} staleBindings those that it named earlier, and that may still exist
 */
/**
 * @typedef {object} Content
 * @property {number} version
 * @property {string[]} definitionIds of the node, and of the subflow instances around it
 * @property {Server[]} servers
 * @property {string} [streamSource] the source of the node's last stored position
 */

const VERSION = 1;

/** @param {string} file @returns {Content | undefined} */
function readRecord(file) {
    const text = readOptionalFile(file);
    if (text === undefined) return undefined;
    try {
        const content = JSON.parse(text);
        if (content.version !== VERSION) throw new Error(`its version is not ${VERSION}`);
        return content;
    } catch (error) {
        const { message } = /** @type {Error} */ (error);
        throw new Error(`cannot read ${file}: ${message}`, { cause: error });
    }
}

class InputRecord {
    #userDir;
    #nodeId;
    #file;
    /** @type {Content} */
    #content;
    /** The text on disk, so that an unchanged record is not written again. */
    #savedText;
    /** @type {Server} */
    #server = { name: '', addresses: [], bindings: [], staleBindings: [] };
    #reader = '';

    /**
     * Throws if a record exists and cannot be read.
     * @param {string} userDir @param {import('./internals').Node} node
     */
    constructor(userDir, node) {
        this.#userDir = userDir;
        this.#nodeId = node.id;
        this.#file = path.join(userDir, 'warren-inputs', `${hash('sha256', node.id)}.json`);
        const stored = readRecord(this.#file);
        this.#savedText = JSON.stringify(stored);
        const definitionIds = getEnclosingIds(node).slice(1);
        this.#content = { version: VERSION, servers: [], ...stored, definitionIds };
    }

    /**
     * Must precede the other methods.
     * @param {import('./settings').Config} config @returns {Promise<boolean>} whether it is valid
     */
    async selectServer(config) {
        const { reader, addresses } = describeSource(config);
        if (!addresses.length) return false;
        this.#reader = reader;
        const known = await findServer(this.#content.servers, addresses);
        if (known) {
            this.#server = known;
        } else {
            this.#server.name = await this.#findPositionAddress(config, addresses) ?? addresses[0];
            this.#content.servers.push(this.#server);
        }
        this.#server.addresses = addresses;
        return true;
    }

    /**
     * Version 0.1.0 kept positions without a record, under any spelling of the address.
     * @param {import('./settings').Config} config @param {string[]} addresses
     */
    async #findPositionAddress(config, addresses) {
        if (!config.isStream) return undefined;
        return (await expandAddresses(addresses)).values().find((address) =>
            this.#getPosition(`${this.#reader} at ${address}`).load());
    }

    /** @param {string} source */
    #getPosition(source) {
        return new Position(this.#userDir, this.#nodeId, source);
    }

    /** @param {(text: string) => void} onWarning called if a stored position no longer applies */
    openPosition(onWarning) {
        const source = `${this.#reader} at ${this.#server.name}`;
        const position = this.#getPosition(source), previous = this.#content.streamSource;
        if (previous && !position.load() && this.#getPosition(previous).load()) {
            onWarning(`the position kept for "${previous}" does not apply to "${source}", so ` +
                'reading starts at the offset setting; undo the edit to resume from that position');
        }
        this.#content.streamSource = source;
        this.#save();
        return position;
    }

    /**
     * @param {string[]} bindings all that the node names now
     * @returns {string[]} those that it named earlier on this server, and no longer does
     */
    recordBindings(bindings) {
        const server = this.#server;
        const earlier = new Set([...server.bindings, ...server.staleBindings]);
        if (!earlier.size && !bindings.length) return [];
        server.bindings = bindings;
        server.staleBindings = [...earlier.difference(new Set(bindings))];
        this.#save();
        return server.staleBindings;
    }

    /** @param {string} binding */
    forgetBinding(binding) {
        this.#server.staleBindings = this.#server.staleBindings.filter((each) => each !== binding);
        this.#save();
    }

    /**
     * The bindings that the nodes of the flow file name, including disabled nodes. The server is
     * ignored: two addresses may lead to one broker even if nothing shows it.
     * @param {(id: string) => boolean} isDefined
     */
    findBindingsOfOtherNodes(isDefined) {
        const directory = path.dirname(this.#file);
        return new Set(fs.readdirSync(directory)
            .map((name) => path.join(directory, name))
            .filter((file) => file.endsWith('.json') && file !== this.#file)
            .map(readRecord)
            .flatMap((content) => (content?.definitionIds.every(isDefined) ? content.servers : []))
            .flatMap((server) => server.bindings));
    }

    #save() {
        const text = JSON.stringify(this.#content);
        if (text === this.#savedText) return;
        replaceFileSync(this.#file, text);
        this.#savedText = text;
    }
}

exports.InputRecord = InputRecord;
