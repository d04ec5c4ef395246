// Decides which of a message's properties and headers override an output's settings: those that the
// flow has set do, and those that it only received do not.
'use strict';

const { isDeepStrictEqual } = require('node:util');
const { getReceivedMessages } = require('./tracker');

/** @typedef {import('./connector').Entries} Entries */
/** @typedef {import('./messages').Msg} Msg */
/** @typedef {import('./serialization').Message} Message */

class OverrideDetector {
    #config;
    /** @type {Set<string>} */
    #headerNames;

    /** @param {import('./settings').Config} config of the output */
    constructor(config) {
        this.#config = config;
        this.#headerNames = new Set(
            config.getValues('header').flatMap((table) => Object.keys(table ?? {})));
    }

    /**
     * The plugin lets a field override a setting if the message's origin lacks it. The origin also
     * gives variables their values, so it is the message itself without only those fields.
     * @param {Msg} msg @param {import('./messages').Composed} message made from `msg`
     * @returns {import('./connector').Outgoing}
     */
    markOverrides(msg, { body, properties, headers }) {
        /** @param {(received: Message) => boolean} hasSameValue */
        const isSetByFlow = (hasSameValue) => {
            const received = getReceivedMessages(msg);
            return received.length ? !received.some(hasSameValue) : msg.fields === undefined;
        };
        const originPropertyCount = moveToEnd(properties, (name, value) =>
            this.#setsProperty(name) &&
            isSetByFlow((received) => isSameProperty(received.properties[name], value)));
        const originHeaderCount = moveToEnd(headers, (name, value) =>
            this.#headerNames.has(name) &&
            isSetByFlow((received) => isDeepStrictEqual(received.readHeaders()[name], value)));
        return { body, properties, headers, originPropertyCount, originHeaderCount };
    }

    /**
     * `persistent` has a default, and the routing key has rules of its own.
     * @param {string} name
     */
    #setsProperty(name) {
        if (name === 'exchange' || name === 'routing-key') return false;
        return name === 'delivery-mode' || this.#config.has(name);
    }
}

/**
 * A timestamp is received as `{'!': 'timestamp', value}`.
 * @param {any} received @param {unknown} value
 */
function isSameProperty(received, value) {
    return isDeepStrictEqual(received?.value ?? received, value);
}

/**
 * @param {Entries} entries @param {(name: string, value: unknown) => boolean} predicate
 * @returns {number} how many entries precede those that were moved
 */
function moveToEnd(entries, predicate) {
    const moved = [];
    let count = 0;
    for (const entry of entries) {
        if (predicate(entry[0], entry[1])) moved.push(entry);
        else entries[count++] = entry;
    }
    if (moved.length) entries.splice(count, moved.length, ...moved);
    return count;
}

exports.OverrideDetector = OverrideDetector;
