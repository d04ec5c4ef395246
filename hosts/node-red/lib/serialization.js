// Serializes values for the addon, and back. addon/serialization.h defines the format.
'use strict';

const { isUtf8 } = require('node:buffer');
const { isDate, isUint8Array } = require('node:util').types;
const { MAX_DEPTH, Type } = require('./abi');

/** @typedef {Record<string, unknown>} Table */
/**
 * `readHeaders` decodes a new copy of `headers`, which a flow may have changed in place.
 * @typedef {{body: Buffer, properties: Table, headers: Table, readHeaders: () => Table}} Message
 */

const INITIAL_CAPACITY = 64 << 10;
const MAX_IDLE_CAPACITY = 4 << 20;

/** What `{'!': name, value}` may name, as in amqplib. The plugin checks each type's range. */
const NUMBER_TYPES = new Map(Object.entries(Type).filter(
    ([, type]) => type >= Type.int8 && type <= Type.float64));

/** A value that the addon serialized. It keeps types that JavaScript cannot, such as 1.0. */
class SerializedValue {
    /** @param {Buffer} bytes */
    constructor(bytes) {
        this.bytes = bytes;
    }

    deserialize() {
        return new Reader(this.bytes).readValue();
    }
}

class Writer {
    #bytes = Buffer.allocUnsafe(INITIAL_CAPACITY);
    #start = 0;
    #end = 0;

    /** How many bytes are written and not yet dropped. */
    get size() {
        return this.#end - this.#start;
    }

    /** Valid until the next write. */
    get written() {
        return this.#bytes.subarray(this.#start, this.#end);
    }

    /** @param {number} size how many bytes at the start have been used */
    drop(size) {
        this.#start += size;
        if (this.size) return;
        this.#start = this.#end = 0;
        if (this.#bytes.length > MAX_IDLE_CAPACITY) {
            this.#bytes = Buffer.allocUnsafe(INITIAL_CAPACITY);
        }
    }

    /** @param {number} size an earlier size, to discard what was written since */
    truncate(size) {
        this.#end = this.#start + size;
    }

    /** @param {number} size */
    #reserve(size) {
        if (size <= this.#bytes.length - this.#end) return;
        const grown = Buffer.allocUnsafe(Math.max(2 * this.size + size, INITIAL_CAPACITY));
        this.#end = this.written.copy(/** @type {Uint8Array} */ (grown));
        this.#start = 0;
        this.#bytes = grown;
    }

    /** @param {number} number */
    number(number) {
        this.#reserve(4);
        this.#end = this.#bytes.writeUInt32LE(number, this.#end);
    }

    /** @param {string | Uint8Array} content */
    bytes(content) {
        const size = Buffer.byteLength(content);
        this.number(size);
        this.#reserve(size);
        if (typeof content === 'string') this.#bytes.write(content, this.#end);
        else this.#bytes.set(content, this.#end);
        this.#end += size;
    }

    /** @param {string} text for a C string */
    text(text) {
        this.bytes(text + '\0');
    }

    /** @param {[string, unknown][]} entries */
    fields(entries, depth = 0) {
        if (depth > MAX_DEPTH) throw new Error(`a value is nested more than ${MAX_DEPTH} deep`);
        this.number(entries.length);
        for (const [name, value] of entries) {
            this.bytes(name);
            this.#value(value, depth);
        }
    }

    /** @param {unknown} value @param {number} depth */
    #value(value, depth) {
        if (typeof value === 'string' || isUint8Array(value)) {
            this.number(typeof value === 'string' ? Type.text : Type.bytes);
            this.bytes(value);
        } else if (value === null || value === undefined) {
            this.#scalar(Type.void, 0);
        } else if (typeof value === 'boolean') {
            this.#scalar(Type.boolean, Number(value));
        } else if (typeof value === 'number') {
            this.#scalar(Number.isSafeInteger(value) ? Type.int64 : Type.float64, value);
        } else if (typeof value === 'bigint') {
            this.#scalar(Type.int64, value);
        } else if (typeof value !== 'object') {
            throw new TypeError(`a ${typeof value} cannot be sent`);
        } else if (value instanceof SerializedValue) {
            this.#reserve(value.bytes.length);
            this.#end += value.bytes.copy(/** @type {Uint8Array} */ (this.#bytes), this.#end);
        } else if (isDate(value)) {
            this.#scalar(Type.timestamp, Math.floor(value.getTime() / 1000));
        } else if (Array.isArray(value)) {
            this.number(Type.array);
            this.fields(Array.from(value, (item) => ['', item]), depth + 1);
        } else if ('!' in value && 'value' in value && NUMBER_TYPES.has(String(value['!']))) {
            this.#typed(String(value['!']), value.value);
        } else {
            this.number(Type.table);
            this.fields(getDefinedEntries(value), depth + 1);
        }
    }

    /** @param {string} name @param {any} value */
    #typed(name, value) {
        const type = Number(NUMBER_TYPES.get(name));
        const [number, scale] = type === Type.decimal ? [value?.digits, value?.places] : [value, 0];
        if (!['number', 'bigint'].includes(typeof number) || !Number.isInteger(scale)) {
            throw new TypeError(`a value does not fit its type, ${name}`);
        }
        this.#scalar(type, number, scale);
    }

    /** @param {number} type @param {number | bigint} number */
    #scalar(type, number, scale = 0) {
        this.number(type);
        this.number(scale);
        this.#reserve(8);
        const bytes = this.#bytes;
        if (type >= Type.float32) this.#end = bytes.writeDoubleLE(Number(number), this.#end);
        else if (type >= Type.uint8) this.#end = bytes.writeBigUInt64LE(BigInt(number), this.#end);
        else this.#end = bytes.writeBigInt64LE(BigInt(number), this.#end);
    }
}

/**
 * As in JSON, what is undefined is left out.
 * @param {object} table
 */
function getDefinedEntries(table) {
    return Object.entries(table).filter(([, value]) => value !== undefined);
}

/** Names and keys repeat, and comparing a few bytes is faster than decoding them. */
const textCache = new Array(256).fill('');
const MAX_CACHED_LENGTH = 64;

class Reader {
    #bytes;
    #offset = 0;

    /** @param {Buffer} bytes */
    constructor(bytes) {
        this.#bytes = bytes;
    }

    get atEnd() {
        return this.#offset === this.#bytes.length;
    }

    number() {
        this.#offset += 4;
        return this.#bytes.readUInt32LE(this.#offset - 4);
    }

    /** A view, not a copy. */
    bytes() {
        const size = this.number();
        return this.#bytes.subarray(this.#offset, this.#offset += size);
    }

    /** Bytes that are not UTF-8 stay a Buffer. */
    #textOrBytes() {
        const size = this.number(), start = this.#offset, bytes = this.#bytes;
        this.#offset += size;
        if (!size) return '';
        const index = (size * 31 + bytes[start] * 7 + bytes[this.#offset - 1]) % textCache.length;
        const cached = textCache[index];
        let isEqual = cached.length === size;
        for (let i = 0; isEqual && i < size; i++) {
            isEqual = cached.charCodeAt(i) === bytes[start + i];
        }
        if (isEqual) return /** @type {string} */ (cached);

        const text = decodeIfUtf8(bytes.subarray(start, this.#offset));
        const isAscii = typeof text === 'string' && text.length === size;
        if (isAscii && size <= MAX_CACHED_LENGTH) textCache[index] = text;
        return text;
    }

    text() {
        return this.#textOrBytes().toString();
    }

    /** @returns {Message} */
    message() {
        const body = this.bytes(), properties = this.#table(), headersOffset = this.#offset;
        const readHeaders = () => new Reader(this.#bytes.subarray(headersOffset)).#table();
        return { body, properties, headers: this.#table(), readHeaders };
    }

    #table() {
        /** @type {Table} */
        let table = {};
        for (let count = this.number(); count > 0; count--) {
            const name = this.text(), value = this.readValue();
            // Assigning this name would change the prototype; a computed key does not.
            if (name === '__proto__') table = { ...table, [name]: value };
            else table[name] = value;
        }
        return table;
    }

    /** @returns {unknown} */
    readValue() {
        const type = this.number();
        if (type === Type.text) return this.#textOrBytes();
        if (type === Type.bytes) return this.bytes();
        if (type === Type.table) return this.#table();
        if (type !== Type.array) return this.#scalar(type);
        return Array.from({ length: this.number() }, () => {
            this.bytes();
            return this.readValue();
        });
    }

    /** @param {number} type */
    #scalar(type) {
        const places = this.number(), offset = this.#offset;
        const low = this.number(), high = this.number();
        if (type === Type.void) return null;
        if (type === Type.boolean) return low !== 0;
        if (type >= Type.float32) return this.#bytes.readDoubleLE(offset);
        const signed = type < Type.uint8;
        const approximate = (signed ? high | 0 : high) * 2 ** 32 + low;
        const value = Number.isSafeInteger(approximate) ? approximate
            : signed ? this.#bytes.readBigInt64LE(offset) : this.#bytes.readBigUInt64LE(offset);
        if (type === Type.timestamp) return { '!': 'timestamp', value };
        return type === Type.decimal ? { '!': 'decimal', value: { places, digits: value } } : value;
    }
}

/**
 * Either way, it is sent again as the same bytes.
 * @param {Buffer} bytes
 */
function decodeIfUtf8(bytes) {
    return isUtf8(bytes) ? bytes.toString() : bytes;
}

exports.Reader = Reader;
exports.SerializedValue = SerializedValue;
exports.Writer = Writer;
exports.getDefinedEntries = getDefinedEntries;
exports.decodeIfUtf8 = decodeIfUtf8;
