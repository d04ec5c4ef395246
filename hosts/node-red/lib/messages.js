// Converts between the plugin's messages and Node-RED's, which have amqplib's shape.
'use strict';

const { isUtf8 } = require('node:buffer');
const { isUint8Array } = require('node:util').types;
const { getDefinedEntries, decodeIfUtf8 } = require('./serialization');

/** @typedef {import('./serialization').Message} Message */
/** @typedef {Record<string, any>} Msg */
/** @typedef {(body: Buffer) => unknown} Parser */
/** @typedef {import('./connector').Entries} Entries */
/** @typedef {{body: string | Uint8Array, properties: Entries, headers: Entries}} Composed */

/** @param {Buffer} body */
function parseJson(body) {
    if (!isUtf8(body)) throw new SyntaxError('the body is not JSON: it is not UTF-8');
    try {
        return JSON.parse(body.toString().replace(/^\uFEFF/, ''));
    } catch (error) {
        const { message } = /** @type {Error} */ (error);
        throw new SyntaxError(`the body is not JSON: ${message}`, { cause: error });
    }
}

/** @type {Map<string, Parser>} */
const PARSERS = new Map(Object.entries({
    auto: decodeIfUtf8, buffer: (/** @type {Buffer} */ body) => body, json: parseJson,
}));

/** @param {string} format */
function getParser(format = 'auto') {
    const parser = PARSERS.get(format);
    if (parser) return parser;
    throw new Error(`format: "${format}" is not one of ${[...PARSERS.keys()].join(', ')}`);
}

/** @type {Map<string, string>} the plugin's few property names, in camel case */
const camelNames = new Map();

/** @param {string} name */
function toCamelCase(name) {
    let camel = camelNames.get(name);
    if (!camel) {
        camel = name.replace(/-(.)/g, (_, next) => next.toUpperCase());
        camelNames.set(name, camel);
    }
    return camel;
}

/** @param {string} name */
const toKebabCase = (name) => name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);

/**
 * Throws if the parser does.
 * @param {Message} message @param {Parser} parse @returns {Msg}
 */
function toMsg({ body, properties: source, headers }, parse) {
    const { exchange, 'routing-key': routingKey, redelivered } = source;
    /** @type {Msg} */
    const properties = { headers };
    for (const name in source) {
        if (name === 'exchange' || name === 'routing-key' || name === 'redelivered') continue;
        const value = /** @type {any} */ (source[name]);
        properties[toCamelCase(name)] = name === 'timestamp' ? value.value : value;
    }
    const fields = { exchange, routingKey, redelivered };
    return { payload: parse(body), routingKey, properties, fields };
}

/** @param {Message[]} messages @param {Parser} parse @returns {Msg} */
function toBatchMsg(messages, parse) {
    const batch = messages.map((message) => toMsg(message, parse));
    const payload = batch.map((each) => each.payload);
    for (const each of batch) delete each.payload;
    return { payload, batch };
}

/** @param {unknown} payload */
const isRaw = (payload) => typeof payload === 'string' || isUint8Array(payload);

/** @param {unknown} payload @returns {string | Uint8Array} */
function toBody(payload) {
    const body = isRaw(payload) ? payload : JSON.stringify(payload);
    if (body === undefined) throw new TypeError('msg.payload is missing');
    return body;
}

/** @param {unknown} table @param {string} name */
function getTableEntries(table, name) {
    if (table === undefined || table === null) return [];
    if (typeof table === 'object' && !Array.isArray(table)) return getDefinedEntries(table);
    throw new TypeError(`${name} must be an object`);
}

/**
 * @param {Msg} msg
 * @param {boolean} labelJson whether a payload that is written as JSON gets that content type
 * @returns {Composed}
 */
function fromMsg({ payload, routingKey, properties: source, fields }, labelJson) {
    /** @type {[string, unknown][]} */
    const properties = [];
    for (const [name, value] of getTableEntries(source, 'msg.properties')) {
        if (name !== 'headers') properties.push([toKebabCase(name), value]);
    }
    if (labelJson && !isRaw(payload) && source?.contentType === undefined) {
        properties.push(['content-type', 'application/json']);
    }
    if (routingKey !== undefined) properties.push(['routing-key', routingKey]);
    // A key that was only received must not override the output's, or the message would go back to
    // its own queue. With its exchange, the plugin recognizes it as forwarded.
    if (fields?.exchange !== undefined && (routingKey ?? fields.routingKey) === fields.routingKey) {
        properties.push(['exchange', fields.exchange]);
    }
    const headers = getTableEntries(source?.headers, 'msg.properties.headers');
    return { body: toBody(payload), properties, headers };
}

exports.fromMsg = fromMsg;
exports.getParser = getParser;
exports.toBatchMsg = toBatchMsg;
exports.toBody = toBody;
exports.toMsg = toMsg;
