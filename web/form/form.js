/* Renders any plugin's dialogs as a form. It is independent of plugin and host, and validates no
 * value: the plugin does, through the host. The web console and Node-RED's editor both use it. */
import { createConnectionTest } from './connection_test.js';
import { readDialogs, resolveFieldStates } from './descriptor.js';
import { createButton, createElement, getErrorMessage, setChildren } from './dom.js';
import { FieldView } from './field.js';
import { Tabs } from './tabs.js';

/**
 * @import { Choice, Dialog, Setting } from './descriptor.js'
 * @import { Step } from './connection_test.js'
 *
 * @typedef {{index: number, name: string, message: string}} FormError A validation error. `index`
 *     is the setting's index, or -1 if the field is unset.
 *
 * @typedef {object} Options
 * @property {string[]} dialogs The plugin's XML descriptors.
 * @property {'input' | 'output'} role
 * @property {Setting[]} settings An unedited setting is returned as the same object.
 * @property {string[]} [only] The names of the dialogs to render.
 * @property {string[]} [without] Fields that the host does not offer.
 * @property {boolean} [variables] False if there is no incoming message to expand variables from.
 * @property {Setting[]} [context] Settings from outside the form, which conditions may refer to.
 * @property {Record<string, string>} [defaults] The host's defaults, by field name.
 * @property {(settings: Setting[]) => Promise<FormError[]>} validate
 * @property {(settings: Setting[]) => Promise<Step[]>} [test]
 * @property {() => Promise<string[]>} [credentials] Returns the stored credentials' names.
 * @property {(name: string, settings: Setting[]) => Promise<Choice[]>} [suggest] Returns the
 *     existing values of the field `name`.
 * @property {(file: File) => Promise<string>} [addFile] Stores `file` and returns its path.
 * @property {() => void} [onChange]
 */

const VALIDATION_DEBOUNCE_MS = 300;

export class SettingsForm {
    #options;
    #fields;
    /** @type {Map<string, FieldView>} */
    #views = new Map();
    /** @type {Set<string>} */
    #pinnedNames = new Set();
    #unknownSettings;
    #formErrors = createElement('div', { class: 'wf-notes', 'aria-live': 'polite' });
    #removalNote = createElement('p', { class: 'wf-removals', 'aria-live': 'polite' });
    #tabs;
    #connectionTest;
    #debounceTimer = 0;
    #validationId = 0;

    /**
     * @param {HTMLElement} container
     * @param {Options} options
     */
    constructor(container, options) {
        const { settings, only, without = [], test, suggest } = (this.#options = options);
        const { dialogs, properties } = readDialogs(options.dialogs, options.role);
        const formContext = {
            properties: options.variables === false ? [] : properties,
            onChange: () => this.#handleChange(),
            credentials: options.credentials,
            suggest: suggest && ((/** @type {string} */ name) => suggest(name, this.settings())),
            addFile: options.addFile,
        };
        const renderedDialogs = dialogs
            .filter(({ name }) => !only || only.includes(name))
            .map((dialog) => ({
                ...dialog,
                fields: dialog.fields.filter(({ name }) => !without.includes(name)),
            }))
            .filter(({ fields }) => fields.length);
        this.#fields = dialogs.flatMap(({ fields }) => fields);
        for (const field of renderedDialogs.flatMap(({ fields }) => fields))
            this.#views.set(
                field.name,
                new FieldView(
                    field,
                    settings.filter(({ name }) => name === field.name),
                    formContext,
                ),
            );
        this.#unknownSettings = settings.filter(({ name }) => !this.#views.has(name));
        this.#pinHiddenSettings();

        this.#tabs = new Tabs(
            renderedDialogs.map((dialog) => ({
                label: dialog.label,
                panel: this.#renderPanel(dialog),
            })),
        );
        this.#connectionTest =
            test &&
            createConnectionTest(
                () => this.#testConnection(test),
                (name) => this.#createFieldLink(name),
            );
        setChildren(
            container,
            createElement(
                'div',
                { class: 'wf-form' },
                this.#tabs.node,
                this.#removalNote,
                this.#formErrors,
                this.#connectionTest?.node,
            ),
        );
        this.#update();
        this.#runValidation();
    }

    /** Returns the current settings, except those of hidden fields. */
    settings() {
        return [...this.#views.values()]
            .filter(({ node }) => !node.hidden)
            .flatMap(({ settings }) => settings)
            .concat(this.#unknownSettings);
    }

    /** Shows all errors, including those for missing values. Returns true if there is none. */
    async validate() {
        this.#views.forEach((view) => (view.touched = true));
        return this.#runValidation();
    }

    /** Focuses the first field that shows an error. */
    focusError() {
        const view = [...this.#views.values()].find(({ node }) => node.matches('.wf-invalid'));
        if (view) this.#focusField(view);
    }

    /** @param {Setting} setting */
    isSecret({ name, value, withheld }) {
        const secret = this.#fields.find((field) => field.name === name)?.secret;
        return (
            Boolean(withheld) || secret === 'true' || (secret === 'userinfo' && value.includes('@'))
        );
    }

    /** @param {Dialog} dialog */
    #renderPanel({ fields }) {
        const panel = createElement('div', { class: 'wf-panel' });
        /** @type {Map<string, HTMLDetailsElement>} */
        const sections = new Map();
        for (const { name, group, advanced } of fields) {
            const view = /** @type {FieldView} */ (this.#views.get(name));
            const title = group || (advanced ? 'Advanced' : '');
            if (title && !sections.has(title))
                sections.set(
                    title,
                    createElement(
                        'details',
                        { class: group ? 'wf-section wf-grid' : 'wf-section' },
                        createElement('summary', {}, title),
                    ),
                );
            (sections.get(title) ?? panel).append(view.node);
            if (view.settings.length) view.expandSection();
        }
        panel.append(
            ...[...sections.values()].sort(
                (a, b) => Number(b.matches('.wf-grid')) - Number(a.matches('.wf-grid')),
            ),
        );
        return panel;
    }

    #resolveStates() {
        const { context = [], defaults = {} } = this.#options;
        const formSettings = [...this.#views.values()].flatMap(({ settings }) => settings);
        return resolveFieldStates(
            this.#fields,
            [...context, ...formSettings],
            defaults,
            this.#pinnedNames,
        );
    }

    /**
     * A saved setting whose conditions do not hold stays visible, and the plugin decides whether it
     * is valid. Pinning one can hide another, so this repeats until none is hidden.
     */
    #pinHiddenSettings() {
        for (let pinnedCount = -1; pinnedCount !== this.#pinnedNames.size;) {
            pinnedCount = this.#pinnedNames.size;
            const states = this.#resolveStates();
            for (const { name } of this.#options.settings)
                if (!states.get(name)?.visible) this.#pinnedNames.add(name);
        }
    }

    /** Lists the saved settings that an edit has hidden, since `settings()` omits them. */
    #showRemovals() {
        const savedNames = new Set(this.#options.settings.map(({ name }) => name));
        const labels = [...this.#views.values()]
            .filter(
                ({ field, node, settings }) =>
                    node.hidden && settings.length && savedNames.has(field.name),
            )
            .map(({ field }) => field.label);
        setChildren(
            this.#removalNote,
            labels.length > 0 &&
                `Saving removes the settings that no longer apply: ${labels.join(', ')}.`,
        );
    }

    #update() {
        this.#resolveStates().forEach((state, name) => this.#views.get(name)?.update(state));
        for (const section of this.#tabs.node.querySelectorAll('details'))
            section.hidden = !section.querySelector('.wf-field:not([hidden])');
        this.#showRemovals();
    }

    #handleChange() {
        this.#update();
        this.#connectionTest?.markOutdated();
        this.#validationId++;
        clearTimeout(this.#debounceTimer);
        this.#debounceTimer = window.setTimeout(
            () => this.#runValidation(),
            VALIDATION_DEBOUNCE_MS,
        );
        this.#options.onChange?.();
    }

    async #runValidation() {
        clearTimeout(this.#debounceTimer);
        const settings = this.settings(),
            validationId = ++this.#validationId;
        const errors = await this.#options
            .validate(settings)
            .catch((error) => [{ index: -1, name: '', message: getErrorMessage(error) }]);
        if (validationId === this.#validationId)
            this.#showErrors(errors.map((error) => ({ ...error, setting: settings[error.index] })));
        return errors.length === 0;
    }

    /** @param {(FormError & {setting?: Setting})[]} errors */
    #showErrors(errors) {
        for (const [name, view] of this.#views)
            view.showErrors(
                errors.filter(
                    (fieldError) =>
                        fieldError.name === name &&
                        !view.node.hidden &&
                        (fieldError.setting || view.touched),
                ),
            );
        this.#tabs.markInvalid((panel) => panel.querySelector('.wf-invalid') !== null);

        const formErrors = errors.filter(({ name }) => this.#views.get(name)?.node.hidden ?? true);
        const isUnknown = (/** @type {string} */ name) =>
            this.#unknownSettings.some((unknown) => unknown.name === name);
        setChildren(
            this.#formErrors,
            formErrors
                .filter(({ name }) => !isUnknown(name))
                .map(({ name, message }) => createElement('p', {}, name && `${name}: `, message)),
            this.#unknownSettings.map((unknown) =>
                createElement(
                    'p',
                    { class: 'wf-line' },
                    `${unknown.name}: `,
                    formErrors.find(({ name }) => name === unknown.name)?.message ??
                        'is not supported here',
                    createButton(
                        'Remove',
                        () => {
                            this.#unknownSettings = this.#unknownSettings.filter(
                                (other) => other !== unknown,
                            );
                            this.#handleChange();
                        },
                        { 'aria-label': `Remove ${unknown.name}` },
                    ),
                ),
            ),
        );
    }

    /** @param {NonNullable<Options['test']>} test */
    async #testConnection(test) {
        const steps = await test(this.settings());
        /* A test does not need every required setting, so validate only if it could not start. */
        if (steps.length < 2 && !(await this.validate())) this.focusError();
        return steps;
    }

    /** @param {string} name */
    #createFieldLink(name) {
        const view = this.#views.get(name);
        return (
            view?.node.hidden === false &&
            createButton(`Change ${view.field.label}`, () => this.#focusField(view), {
                class: 'wf-link',
            })
        );
    }

    /** @param {FieldView} view */
    #focusField(view) {
        this.#tabs.show(this.#tabs.panels.findIndex((panel) => panel.contains(view.node)));
        view.focus();
    }
}
