/* The control for one value of a field, by the field's type. */
import { normalizeValue } from './descriptor.js';
import {
    createButton,
    createElement,
    createSelect,
    generateId,
    getErrorMessage,
    setChildren,
} from './dom.js';
import { TextBox } from './text_box.js';

/**
 * @import { Choice, Field, Setting } from './descriptor.js'
 *
 * @typedef {object} Slot Holds one value. It is null while the user has set none.
 * @property {Setting | null} setting
 *
 * @typedef {object} FormContext The data and callbacks that a form gives its controls.
 * @property {Choice[]} properties The variables that a value may use.
 * @property {() => void} onChange
 * @property {(message: string) => void} showError
 * @property {() => Promise<string[]>} [credentials]
 * @property {(name: string) => Promise<Choice[]>} [suggest]
 * @property {(file: File) => Promise<string>} [addFile]
 *
 * @typedef {object} Control
 * @property {HTMLElement} node
 * @property {(defaultValue: string | null) => void} showDefault
 *
 * @typedef {(field: Field, slot: Slot, labelAttributes: Record<string, unknown>, form: FormContext)
 *     => Control} ControlFactory `labelAttributes` links the input to its label and help.
 */

/**
 * Returns the functions that change the slot. `write` keeps the properties that the host attached
 * to the initial setting. `revert` restores that same object, so an undone edit is not saved.
 * @param {Field} field
 * @param {Slot} slot
 * @param {FormContext} form
 */
export function createSlotWriter(field, slot, form) {
    const initial = slot.setting;
    const storeSetting = (/** @type {Setting | null} */ setting) => {
        slot.setting = setting;
        form.onChange();
    };
    return {
        write: (/** @type {string | null} */ value) =>
            storeSetting(
                value === null
                    ? null
                    : { ...initial, name: field.name, value, withheld: undefined, hint: undefined },
            ),
        revert: () => storeSetting(initial),
    };
}

/**
 * Creates a list of variables. Selecting one inserts it into `box` at the cursor.
 * @param {TextBox} box
 * @param {string} label
 * @param {Choice[]} properties
 */
export function createVariablePicker(box, label, properties) {
    if (!properties.length) return null;
    const names = [
        ...properties.map((property) => property.value),
        'header.NAME',
        'body.FIELD',
        'xpath:PATH',
    ];
    const picker = createSelect(
        [
            { value: '', label: 'Variable' },
            ...names.map((name) => ({ value: `\${${name}}`, label: name })),
        ],
        '',
        { 'aria-label': `Variable for ${label}`, class: 'wf-input wf-narrow' },
    );
    picker.addEventListener('change', () => {
        box.insertText(picker.value);
        const cursor = box.node.selectionEnd ?? 0;
        const [placeholder] = picker.value.match(/[A-Z]+\}$/) ?? [];
        if (placeholder) box.node.setSelectionRange(cursor - placeholder.length, cursor - 1);
        picker.value = '';
    });
    return picker;
}

/**
 * @param {TextBox} box
 * @param {string} label
 * @param {FormContext} form
 */
function createFilePicker(box, label, form) {
    const fileInput = createElement('input', { type: 'file', hidden: true });
    fileInput.addEventListener('change', async () => {
        try {
            const path = (await form.addFile?.(/** @type {FileList} */ (fileInput.files)[0])) ?? '';
            box.insertText(path, 0, box.node.value.length);
        } catch (error) {
            form.showError(getErrorMessage(error));
        }
        fileInput.value = '';
    });
    return [
        createButton('Add file…', () => fileInput.click(), {
            'aria-label': `Add a file: ${label}`,
        }),
        fileInput,
    ];
}

/** @type {ControlFactory} */
function createTextControl(field, slot, labelAttributes, form) {
    const { write, revert } = createSlotWriter(field, slot, form);
    const isSecret = field.secret === 'true',
        isWithheld = Boolean(slot.setting?.withheld);
    const isMasked = isSecret && !slot.setting?.value.startsWith('${');
    const suggest = field.suggest ? form.suggest : undefined;
    const createOptions = (/** @type {Choice[]} */ choices) =>
        choices.map(({ value, label }) => createElement('option', { value }, label));
    const suggestions =
        (field.choices.length > 0 || suggest !== undefined) &&
        createElement('datalist', { id: generateId() }, createOptions(field.choices));
    /* On each focus, since the connection's settings and the server's objects can change. */
    const loadSuggestions = () =>
        suggest?.(field.name).then(
            (choices) => suggestions && setChildren(suggestions, createOptions(choices)),
            (error) => form.showError(`No suggestions: ${getErrorMessage(error)}`),
        );
    let isCleared = false;
    const box = new TextBox(
        slot.setting?.value ?? '',
        {
            ...labelAttributes,
            list: suggestions && suggestions.id,
            onfocus: loadSuggestions,
            ...(isMasked && { type: 'password', autocomplete: 'new-password' }),
        },
        () => {
            const isBlank = !(isSecret ? box.value : box.value.trim());
            /* The box of a withheld value starts blank, so only Clear can remove that value. */
            if (isWithheld ? isBlank && !isCleared : !box.isEdited) revert();
            else write(isBlank ? null : box.value);
        },
    );
    const clearButton = createButton(
        'Clear',
        () => {
            isCleared = true;
            write(null);
            box.node.focus();
        },
        { 'aria-label': `Clear ${field.label}` },
    );
    return {
        node: createElement(
            'div',
            { class: 'wf-line' },
            box.node,
            suggestions,
            !field.repeat && clearButton,
            field.variables && createVariablePicker(box, field.label, form.properties),
            field.type === 'file' && form.addFile && createFilePicker(box, field.label, form),
        ),
        showDefault(defaultValue) {
            clearButton.hidden = !slot.setting?.withheld;
            box.node.placeholder = slot.setting?.withheld
                ? (slot.setting.hint ?? 'Stored (hidden)')
                : (defaultValue ?? '');
        },
    };
}

/**
 * A switch or a select always shows a value. Selecting the default leaves the setting unset.
 * @param {Parameters<ControlFactory>} factoryArguments
 * @param {(onSelect: (value: string) => void) => [HTMLElement, (value: string) => void]} render
 * @returns {Control}
 */
function createSelectionControl([field, slot, , form], render) {
    const { write, revert } = createSlotWriter(field, slot, form),
        initial = slot.setting;
    /** @type {string | null} */
    let currentDefault = null;
    const [node, showValue] = render((value) => {
        if (value === (initial ? normalizeValue(field, initial) : currentDefault)) revert();
        else write(value || null);
    });
    return {
        node,
        showDefault(defaultValue) {
            currentDefault = defaultValue;
            showValue(slot.setting ? normalizeValue(field, slot.setting) : (defaultValue ?? ''));
        },
    };
}

/** @type {ControlFactory} */
function createSwitchControl(field, slot, labelAttributes, form) {
    return createSelectionControl([field, slot, labelAttributes, form], (onSelect) => {
        const box = createElement('input', {
            ...labelAttributes,
            type: 'checkbox',
            class: 'wf-switch',
            role: 'switch',
            onchange: () => onSelect(String(box.checked)),
        });
        return [box, (value) => (box.checked = value === 'true')];
    });
}

/** @type {ControlFactory} */
function createChoiceControl(field, slot, labelAttributes, form) {
    const emptyChoices = field.defaults.length ? [] : [{ value: '', label: 'None' }];
    const otherChoices = field.other
        ? [{ value: field.other, label: `Other: ${field.other}` }]
        : [];
    const node = createElement('div');
    let control = createSelectionControl([field, slot, labelAttributes, form], (onSelect) => {
        const list = createSelect([...emptyChoices, ...field.choices, ...otherChoices], '', {
            ...labelAttributes,
            onchange: () => {
                if (!field.other || list.value !== field.other) return onSelect(list.value);
                control = createTextControl(field, slot, labelAttributes, form);
                const input = setChildren(node, control.node).querySelector('input');
                if (!input) return;
                input.value = field.other.replaceAll('*', '');
                input.dispatchEvent(new Event('input'));
                input.focus();
            },
        });
        return [list, (value) => (list.value = value)];
    });
    return {
        node: field.other ? setChildren(node, control.node) : control.node,
        showDefault: (defaultValue) => control.showDefault(defaultValue),
    };
}

/** @type {ControlFactory} */
function createCredentialControl(field, slot, labelAttributes, form) {
    const CUSTOM_NAME = '/'; /* no credential has this name */
    const { write, revert } = createSlotWriter(field, slot, form);
    const initialName = slot.setting?.value ?? '',
        list = createSelect([], '', labelAttributes);
    const node = createElement('div', {}, list);
    const setOptions = (/** @type {string[]} */ storedNames) => {
        const value = slot.setting?.value ?? '';
        const names = [...new Set([...storedNames, initialName, value])].filter(Boolean);
        setChildren(
            list,
            new Option('None', ''),
            names.map((name) => new Option(name, name)),
            new Option('Type another name…', CUSTOM_NAME),
        ).value = value;
    };
    list.addEventListener('change', () => {
        if (list.value === initialName) return revert();
        if (list.value !== CUSTOM_NAME) return write(list.value || null);
        const textControl = createTextControl(field, slot, labelAttributes, form);
        textControl.showDefault(null);
        setChildren(node, textControl.node).querySelector('input')?.focus();
    });
    setOptions([]);
    form.credentials?.().then(setOptions, (error) => form.showError(getErrorMessage(error)));
    return { node, showDefault() {} };
}

/**
 * A value that the control for `field.type` cannot show, such as a variable, is edited as text.
 * @type {ControlFactory}
 */
export function createControl(field, slot, labelAttributes, form) {
    const isOneOf = (/** @type {string[]} */ values) =>
        !slot.setting || values.includes(normalizeValue(field, slot.setting));
    let createForType = createTextControl;
    if (field.type === 'boolean' && isOneOf(['true', 'false'])) createForType = createSwitchControl;
    else if (field.type === 'choice' && isOneOf(field.choices.map(({ value }) => value)))
        createForType = createChoiceControl;
    else if (field.type === 'credential' && form.credentials)
        createForType = createCredentialControl;
    return createForType(field, slot, labelAttributes, form);
}
