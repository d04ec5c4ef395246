// Stores an input's position in a stream, in a file under Node-RED's user directory.
'use strict';

const { hash } = require('node:crypto');
const path = require('node:path');
const { readOptionalFile, replaceFile } = require('./durable');

class Position {
    #file;
    /** @type {string | undefined} */
    #unwritten;
    /** Settles once all that was given to `save` is on disk. */
    saved = Promise.resolve();

    /**
     * @param {string} userDir
     * @param {string} nodeId distinguishes a copied node from its original, which has the same name
     * @param {string} source the plugin's name for the stream, the reader and the server
     */
    constructor(userDir, nodeId, source) {
        this.#file = path.join(userDir, 'warren-positions', hash('sha256', `${nodeId} ${source}`));
    }

    /** Returns '' if none is stored. Throws on a read error, as a fresh start may skip data. */
    load() {
        return readOptionalFile(this.#file) ?? '';
    }

    /** @param {string} text @param {(reason: string) => void} onError */
    save(text, onError) {
        if (this.#unwritten === undefined) {
            this.saved = this.saved.then(() => this.#write()).catch((error) =>
                onError(`cannot store the stream's position: ${error.message}`));
        }
        this.#unwritten = text;
    }

    #write() {
        const text = this.#unwritten ?? '';
        this.#unwritten = undefined;
        return replaceFile(this.#file, text);
    }
}

exports.Position = Position;
