/* Renders a message. Its content always becomes text nodes, never markup. */
import { createElement } from '../../../../web/form/dom.js';
import { Tabs } from '../../../../web/form/tabs.js';
import { fromBase64 } from './api.js';
import { formatCount } from './widgets.js';

/**
 * @typedef {object} Message
 * @property {string[][]} properties Pairs of name and text value.
 * @property {string[][]} headers Pairs of name and JSON value.
 * @property {string} body In base64; may be truncated.
 * @property {number} size The size of the full body, in bytes.
 */

const BYTES_PER_ROW = 16,
    MAX_HEX_DUMP_BYTES = 1 << 16,
    MAX_INDENT_DEPTH = 32;

/**
 * Returns null unless `bytes` is UTF-8. Unless `isComplete` is true, the last character may be
 * truncated.
 * @param {Uint8Array} bytes
 * @param {boolean} isComplete
 */
function decodeUtf8(bytes, isComplete) {
    try {
        return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, {
            stream: !isComplete,
        });
    } catch {
        return null;
    }
}

/**
 * Returns null unless `text` is JSON. Works on tokens, since parsing would round numbers.
 * @param {string} text
 */
function indentJson(text) {
    try {
        JSON.parse(text);
    } catch {
        return null;
    }
    let depth = 0;
    const getLineBreak = () => `\n${'  '.repeat(Math.min(depth, MAX_INDENT_DEPTH))}`;
    return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
        depth += Number(/^[{[]$/.test(token)) - Number(/^[}\]]$/.test(token));
        if (/^[{[,]$/.test(token)) return token + getLineBreak();
        return /^[}\]]$/.test(token) ? getLineBreak() + token : token === ':' ? ': ' : token.trim();
    });
}

/**
 * @param {Uint8Array} bytes
 * @param {(row: Uint8Array, hex: string, offset: number) => string} formatRow
 */
function formatHexRows(bytes, formatRow) {
    return Array.from({ length: Math.ceil(bytes.length / BYTES_PER_ROW) }, (_, index) => {
        const row = bytes.subarray(index * BYTES_PER_ROW, (index + 1) * BYTES_PER_ROW);
        return formatRow(
            row,
            Array.from(row, (byte) => byte.toString(16).padStart(2, '0')).join(' '),
            index * BYTES_PER_ROW,
        );
    }).join('\n');
}

/** @param {Uint8Array} bytes */
function formatHexDump(bytes) {
    return (
        formatHexRows(bytes.subarray(0, MAX_HEX_DUMP_BYTES), (row, hex, offset) =>
            [
                offset.toString(16).padStart(6, '0'),
                hex.padEnd(3 * BYTES_PER_ROW - 1),
                String.fromCharCode(...row).replace(/[^ -~]/g, '·'),
            ].join('  '),
        ) + (bytes.length > MAX_HEX_DUMP_BYTES ? '\n…' : '')
    );
}

/**
 * Escapes control and bidirectional characters, which could disguise the content of `text`.
 * @param {string} text
 */
function escapeControlCharacters(text) {
    return text.replace(
        /[^\P{Cc}\n\r\t]|\p{Bidi_Control}/gu,
        (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

/** @param {Message} message */
export function formatPreview({ body, size }) {
    const text = decodeUtf8(fromBase64(body.slice(0, 200)), false);
    return text
        ? escapeControlCharacters(text)
        : size
          ? `${formatCount(size, 'byte')}, binary`
          : 'empty';
}

/**
 * @param {string} title
 * @param {(string | undefined)[][]} rows
 */
export function renderDefinitions(title, rows) {
    return (
        rows.length > 0 &&
        createElement(
            'section',
            {},
            createElement('h3', {}, title),
            createElement(
                'dl',
                { class: 'definitions' },
                rows.flatMap(([name, value]) =>
                    value === undefined
                        ? []
                        : [createElement('dt', {}, name), createElement('dd', {}, value)],
                ),
            ),
        )
    );
}

/** @param {Message} message */
export function renderMessage({ properties, headers, body, size }) {
    const bytes = fromBase64(body),
        isComplete = bytes.length === size,
        text = decodeUtf8(bytes, isComplete);
    const views = [
        ['JSON', text && indentJson(text)],
        ['Text', text],
        ['Hex', formatHexDump(bytes)],
    ];
    return createElement(
        'div',
        { class: 'message' },
        createElement(
            'section',
            {},
            createElement(
                'h3',
                {},
                'Body ',
                createElement(
                    'span',
                    { class: 'muted' },
                    isComplete ? '' : `the first ${bytes.length.toLocaleString('en')} of `,
                    formatCount(size, 'byte'),
                ),
            ),
            new Tabs(
                views.flatMap(([label, content]) =>
                    label && content
                        ? {
                              label,
                              panel: createElement(
                                  'pre',
                                  { tabindex: 0, 'data-view': label },
                                  escapeControlCharacters(content),
                              ),
                          }
                        : [],
                ),
            ).node,
        ),
        renderDefinitions('Properties', properties),
        renderDefinitions('Headers', headers),
    );
}

/**
 * Converts a full body to `text` for a text area; `read` converts edited text back to bytes. A body
 * that a text area would alter, such as one with a lone carriage return, is edited in hex.
 * @param {Message} message
 * @returns {{isHex: boolean, text: string, read(edited: string): Uint8Array}}
 */
export function toEditableBody({ body }) {
    const bytes = fromBase64(body),
        text = decodeUtf8(bytes, true);
    const lineEnd = text?.includes('\r\n') ? '\r\n' : '\n';
    const normalized = text?.replace(/\r\n?/g, '\n');
    if (
        normalized !== undefined &&
        normalized.replaceAll('\n', lineEnd) === text &&
        !text.includes('\0')
    )
        return {
            isHex: false,
            text: normalized,
            read: (edited) => new TextEncoder().encode(edited.replaceAll('\n', lineEnd)),
        };
    return {
        isHex: true,
        text: formatHexRows(bytes, (_, hex) => hex),
        read(edited) {
            const digits = edited.replace(/\s/g, '');
            if (digits.length % 2 || /[^0-9a-f]/i.test(digits))
                throw new Error('The body must be pairs of hexadecimal digits.');
            return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
        },
    };
}
