/* A text control that holds any string exactly. An <input> drops line breaks and a <textarea>
 * turns each into LF, so the value is kept here, and each edit on the screen is applied to it. */
import { createElement, createTextInput } from './dom.js';

const MAX_ROWS = 16;

/** @param {string} text */
function normalizeLineBreaks(text) {
    return text.replace(/\r\n?/g, '\n');
}

/**
 * Returns one item for each UTF-16 code unit that a text area shows.
 * @param {string} text
 * @returns {string[]}
 */
function splitUnits(text) {
    return text.match(/\r\n|./gs) ?? [];
}

export class TextBox {
    #attributes;
    #onEdit;
    #initialValue;
    #units;
    /** @type {HTMLInputElement | HTMLTextAreaElement} Replaced when a line break is added. */
    node;

    /**
     * @param {string} value
     * @param {Record<string, unknown>} attributes As for an <input>.
     * @param {() => void} [onEdit]
     */
    constructor(value, attributes, onEdit) {
        this.#attributes = attributes;
        this.#onEdit = onEdit;
        this.#initialValue = value;
        this.#units = splitUnits(value);
        this.node = /[\r\n]/.test(value) ? this.#createTextArea() : this.#createInput();
        this.node.value = value;
        this.#fitRows();
    }

    /** False again once the user has undone every change. */
    get isEdited() {
        return this.node.value !== normalizeLineBreaks(this.#initialValue);
    }

    get value() {
        return this.isEdited ? this.#units.join('') : this.#initialValue;
    }

    /**
     * Edits the text as typing would.
     * @param {string} text
     * @param {number} [start] The start of the range to replace, which defaults to the selection.
     * @param {number} [end]
     */
    insertText(text, start = this.node.selectionStart ?? 0, end = this.node.selectionEnd ?? 0) {
        if (/[\r\n]/.test(text) && this.node instanceof HTMLInputElement) this.#switchToTextArea();
        this.node.setRangeText(normalizeLineBreaks(text), start, end, 'end');
        this.node.focus();
        this.#applyEdit();
    }

    #createInput() {
        /** @param {Event} event @param {DataTransfer | null} transfer */
        const insertLines = (event, transfer) => {
            const text = transfer?.getData('text/plain') ?? '';
            if (!/[\r\n]/.test(text.trim())) return;
            event.preventDefault();
            this.insertText(text);
        };
        return createTextInput({
            ...this.#attributes,
            oninput: () => this.#applyEdit(),
            onpaste: (/** @type {ClipboardEvent} */ event) =>
                insertLines(event, event.clipboardData),
            ondrop: (/** @type {DragEvent} */ event) => insertLines(event, event.dataTransfer),
            onkeydown: (/** @type {KeyboardEvent} */ event) => {
                if (event.key !== 'Enter' || !event.shiftKey) return;
                event.preventDefault();
                this.insertText('\n');
            },
        });
    }

    #createTextArea() {
        const area = createElement('textarea', {
            spellcheck: 'false',
            autocomplete: 'off',
            autocapitalize: 'off',
            ...this.#attributes,
            type: undefined,
            list: undefined,
            oninput: () => this.#applyEdit(),
        });
        area.classList.add('wf-input', 'wf-multiline');
        area.classList.toggle('wf-masked', this.#attributes.type === 'password');
        return area;
    }

    #switchToTextArea() {
        const input = this.node;
        this.node = this.#createTextArea();
        for (const { name, value } of input.attributes)
            if (name === 'id' || name.startsWith('aria-')) this.node.setAttribute(name, value);
        this.node.value = input.value;
        input.replaceWith(this.node);
    }

    #fitRows() {
        if (this.node instanceof HTMLTextAreaElement)
            this.node.rows = Math.min(this.node.value.split('\n').length + 1, MAX_ROWS);
    }

    /**
     * Replaces only the range that differs. A new line break uses the style (LF or CRLF) of the
     * first one.
     */
    #applyEdit() {
        const displayed = this.node.value,
            units = this.#units;
        const maxCommon = Math.min(displayed.length, units.length);
        const isUnchanged = (/** @type {number} */ index) =>
            normalizeLineBreaks(units.at(index) ?? '') === displayed.at(index);
        let prefixLength = 0,
            suffixLength = 0;
        while (prefixLength < maxCommon && isUnchanged(prefixLength)) prefixLength++;
        while (prefixLength + suffixLength < maxCommon && isUnchanged(-suffixLength - 1))
            suffixLength++;
        const lineBreak = /\r?\n/.exec(this.#initialValue)?.[0] ?? '\n';
        const inserted = displayed.slice(prefixLength, displayed.length - suffixLength);
        this.#units = units
            .slice(0, prefixLength)
            .concat(
                splitUnits(inserted.replaceAll('\n', lineBreak)),
                units.slice(units.length - suffixLength),
            );
        this.#fitRows();
        this.#onEdit?.();
    }
}
