/* Multi-value fields: lists, and tables of typed entries. */
import { createControl, createSlotWriter, createVariablePicker } from './controls.js';
import { createButton, createElement, createSelect, createTextInput } from './dom.js';
import { TextBox } from './text_box.js';

/**
 * @import { Field } from './descriptor.js'
 * @import { Control, ControlFactory, FormContext, Slot } from './controls.js'
 */

const TYPES = [
    { value: 'text', label: 'Text' },
    { value: 'number', label: 'Number' },
    { value: 'boolean', label: 'Boolean' },
    { value: 'json', label: 'JSON' },
];
const PLACEHOLDERS = { text: 'Value', number: '5', boolean: 'true or false', json: '["a", 1]' };

/** @param {string} entryText `KEY=text` or `KEY:=JSON` */
function splitEntry(entryText) {
    const [, key, separator, padding, value] =
        /^([^=]*?)(:?=|$)([ \t\n]*)(.*)$/s.exec(entryText) ?? [];
    let type = separator === ':=' ? 'json' : 'text';
    if (type === 'json' && /^(true|false)$/.test(value)) type = 'boolean';
    else if (type === 'json' && /^-?\d[\d.eE+-]*$/.test(value)) type = 'number';
    return { key: key.replace(/^[ \t\n]+|[ \t\n]+$/g, ''), type, padding, value };
}

/** @type {ControlFactory} */
function createEntryControl(field, slot, labelAttributes, form) {
    const { write, revert } = createSlotWriter(field, slot, form);
    const initial = splitEntry(slot.setting?.value ?? ''),
        label = labelAttributes['aria-label'];
    const onEdit = () => {
        const equalsIndex = key.node.value.indexOf('='); /* '=' would terminate the key */
        if (equalsIndex >= 0)
            return key.insertText(
                key.node.value.slice(equalsIndex).replaceAll('=', ''),
                equalsIndex,
                key.node.value.length,
            );
        if (!key.isEdited && !value.isEdited && type.value === initial.type) return revert();
        const separator = type.value !== 'text' ? ':=' : key.value.endsWith(':') ? ' =' : '=';
        const padding = value.isEdited ? '' : initial.padding;
        write(key.value || value.value ? key.value + separator + padding + value.value : null);
    };
    /** @type {TextBox} */
    const key = new TextBox(
        initial.key,
        { ...labelAttributes, 'aria-label': `${label}: name`, placeholder: 'Name' },
        onEdit,
    );
    const type = createSelect(TYPES, initial.type, {
        'aria-label': `${label}: type`,
        class: 'wf-input wf-narrow',
        onchange: onEdit,
    });
    /** @type {TextBox} */
    const value = new TextBox(initial.value, { 'aria-label': `${label}: value` }, onEdit);
    return {
        node: createElement(
            'div',
            { class: 'wf-line wf-entry' },
            key.node,
            type,
            value.node,
            field.variables && createVariablePicker(value, String(label), form.properties),
        ),
        showDefault() {
            value.node.placeholder =
                PLACEHOLDERS[/** @type {keyof typeof PLACEHOLDERS} */ (type.value)];
        },
    };
}

/**
 * Adds to and removes from `slots`. A list always shows a row, which may be blank.
 * @param {Field} field
 * @param {Slot[]} slots
 * @param {Record<string, unknown>} labelAttributes
 * @param {FormContext} form
 * @returns {Control & {getRowNode(slot: Slot): HTMLElement | undefined}}
 */
export function createRows(field, slots, labelAttributes, form) {
    const isTable = field.type === 'table';
    /** @type {Map<Slot, Control>} */
    const rows = new Map();
    const list = createElement('div', { class: 'wf-rows' });
    let createdCount = 0;

    const filterRows = () =>
        rows.forEach((row, { setting }) => {
            row.node.hidden =
                setting !== null &&
                !(setting.hint ?? setting.value)
                    .toLowerCase()
                    .includes(searchInput.value.toLowerCase());
        });
    const removeRow = (/** @type {Slot} */ slot) => {
        rows.get(slot)?.node.remove();
        rows.delete(slot);
        slots.splice(slots.indexOf(slot), 1);
        if (!slots.length && !isTable) appendRow();
        addButton.focus();
        form.onChange();
    };
    const renderRow = (/** @type {Slot} */ slot) => {
        const label = `${field.label} ${++createdCount}`;
        const control = (isTable ? createEntryControl : createControl)(
            field,
            slot,
            { 'aria-label': label, 'aria-describedby': labelAttributes['aria-describedby'] },
            form,
        );
        const node = createElement(
            'div',
            { class: 'wf-line wf-row' },
            control.node,
            createButton('×', () => removeRow(slot), {
                class: 'wf-button wf-icon',
                'aria-label': `Delete ${label}`,
            }),
        );
        rows.set(slot, { ...control, node });
        return list.appendChild(node);
    };
    const appendRow = () => renderRow(slots[slots.push({ setting: null }) - 1]);

    const searchInput = createTextInput({
        type: 'search',
        placeholder: 'Search',
        oninput: filterRows,
        'aria-label': `Search ${field.label}`,
    });
    const addButton = createButton(
        '+ Add',
        () => {
            appendRow().querySelector('input')?.focus();
            form.onChange();
        },
        { 'aria-label': `Add to ${field.label}` },
    );
    slots.forEach(renderRow);
    if (!slots.length && !isTable) appendRow();

    return {
        node: createElement(
            'div',
            { role: 'group', 'aria-label': field.label },
            list,
            createElement('div', { class: 'wf-line wf-tools' }, addButton, searchInput),
        ),
        getRowNode: (slot) => rows.get(slot)?.node,
        showDefault(defaultValue) {
            searchInput.hidden = slots.length < 2 && !searchInput.value;
            rows.forEach((row) => row.showDefault(slots.length === 1 ? defaultValue : null));
        },
    };
}
