// Replaces a file atomically. On return, the content and the directory entries are on disk.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

/**
 * The directory of `file` has the renamed entry. Its parent has a new entry if it was created.
 * @param {string} file @param {string | undefined} createdDirectory the result of `mkdir`
 */
function listChangedDirectories(file, createdDirectory) {
    return [file, createdDirectory].filter((entry) => entry !== undefined).map(path.dirname);
}

/** @param {string} file @param {string} text */
exports.replaceFile = async function (file, text) {
    const created = await fs.promises.mkdir(path.dirname(file), { recursive: true });
    await fs.promises.writeFile(`${file}.new`, text, { flush: true });
    await fs.promises.rename(`${file}.new`, file);
    for (const directory of listChangedDirectories(file, created)) {
        await using handle = await fs.promises.open(directory);
        await handle.sync();
    }
};

/** For a caller inside a callback of the plugin. @param {string} file @param {string} text */
exports.replaceFileSync = function (file, text) {
    const created = fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(`${file}.new`, text, { flush: true });
    fs.renameSync(`${file}.new`, file);
    for (const directory of listChangedDirectories(file, created)) {
        const descriptor = fs.openSync(directory, 'r');
        try {
            fs.fsyncSync(descriptor);
        } finally {
            fs.closeSync(descriptor);
        }
    }
};

/** @param {string} file @returns {string | undefined} undefined only if it does not exist */
exports.readOptionalFile = function (file) {
    try {
        return fs.readFileSync(file, 'utf8');
    } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code === 'ENOENT') return undefined;
        throw error;
    }
};
