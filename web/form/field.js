/* One field on the page: its label, control, help and errors. */
import { createControl } from './controls.js';
import { createElement, generateId, setChildren } from './dom.js';
import { createRows } from './rows.js';

/**
 * @import { Field, FieldState, Setting } from './descriptor.js'
 * @import { FormContext, Slot } from './controls.js'
 */

export class FieldView {
    /** Errors about a missing value are shown only after the user has edited the field. */
    touched = false;
    #errors = createElement('div', { class: 'wf-error', id: generateId(), 'aria-live': 'polite' });
    #requiredMarker = createElement('span', { class: 'wf-required' }, 'required');
    #slots;
    #rows;
    #control;

    /**
     * @param {Field} field
     * @param {Setting[]} settings The settings named `field.name`.
     * @param {Omit<FormContext, 'showError'>} form
     */
    constructor(field, settings, form) {
        this.field = field;
        const help = createElement('p', { class: 'wf-help', id: generateId() }, field.help);
        const labelAttributes = {
            id: generateId(),
            'aria-describedby': `${this.#errors.id} ${help.id}`,
        };
        const formContext = {
            ...form,
            onChange: () => {
                this.touched = true;
                form.onChange();
            },
            showError: (/** @type {string} */ message) => this.showErrors([{ message }]),
        };
        /** @type {Slot[]} */
        const slots = (this.#slots = settings.map((setting) => ({ setting })));
        /* A duplicated single-value setting needs rows too, so that the duplicate can be
         * deleted. */
        const hasRows = field.repeat || field.type === 'table' || slots.length > 1;
        this.#rows = hasRows ? createRows(field, slots, labelAttributes, formContext) : null;
        this.#control =
            this.#rows ??
            createControl(field, (slots[0] ??= { setting: null }), labelAttributes, formContext);
        this.node = createElement(
            'div',
            { class: 'wf-field', 'data-setting': field.name },
            createElement(
                'div',
                { class: 'wf-label' },
                createElement(
                    hasRows ? 'span' : 'label',
                    { for: !hasRows && labelAttributes.id },
                    field.label,
                ),
                this.#requiredMarker,
            ),
            createElement('div', { class: 'wf-control' }, this.#control.node, this.#errors, help),
        );
    }

    get settings() {
        return this.#slots.flatMap((slot) => slot.setting ?? []);
    }

    /** @param {FieldState} state */
    update({ visible, required, defaultValue }) {
        this.node.hidden = !visible;
        this.#requiredMarker.hidden = !required;
        this.#control.showDefault(defaultValue);
    }

    /** @param {{message: string, setting?: Setting}[]} errors */
    showErrors(errors) {
        setChildren(
            this.#errors,
            errors.map(({ message }) => createElement('p', {}, message)),
        );
        this.node.classList.toggle('wf-invalid', errors.length > 0);
        for (const slot of this.#slots) {
            const isInvalid = errors.some(({ setting }) => !setting || setting === slot.setting);
            (this.#rows?.getRowNode(slot) ?? this.node)
                .querySelector('input, textarea, select')
                ?.setAttribute('aria-invalid', String(isInvalid));
        }
        if (errors.length) this.expandSection();
    }

    expandSection() {
        this.node.closest('details')?.setAttribute('open', '');
    }

    focus() {
        this.expandSection();
        /** @type {HTMLElement | null} */
        const firstInput = this.node.querySelector('input:not([hidden]), textarea, select, button');
        firstInput?.focus();
    }
}
