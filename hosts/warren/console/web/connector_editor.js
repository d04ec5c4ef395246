/* Edits one connector of a flow: the choice of its plugin, and that plugin's settings. */
import {
    createElement,
    createSelect,
    createTextInput,
    setChildren,
} from '../../../../web/form/dom.js';
import { SettingsForm } from '../../../../web/form/form.js';
import { call, readBase64, selectErrors } from './api.js';
import { createField } from './widgets.js';

/**
 * @import { Setting } from '../../../../web/form/descriptor.js'
 * @import { ConnectorConfig, ConnectorPart, FlowConfig, LocatedError, Plugin } from './api.js'
 *
 * @typedef {object} Owner
 * @property {Plugin[]} plugins
 * @property {(changes: FlowConfig) => object} buildRequest
 * @property {(changes: FlowConfig) => Promise<LocatedError[]>} validate
 * @property {() => void} onChange
 */

/** The label of the plugin picker, and of its choice for no plugin. */
const PICKER_LABELS = {
    input: ['Read with'],
    call: ['Process with', 'A command'],
    output: ['Send with', 'None: print on the terminal of warren ui'],
    furtherOutput: ['Send with', 'None: remove this output'],
};
const NAME_HELP =
    'Optional. A result that has this name as its "output" goes only here; others go to every ' +
    'output.';

/** @param {File} file */
async function addFile(file) {
    await call('file/add', { name: file.name, content: await readBase64(file) });
    return file.name;
}

async function fetchCredentialNames() {
    /** @type {{credentials: {name: string}[]}} */
    const { credentials } = await call('credentials');
    return credentials.map(({ name }) => name);
}

export class ConnectorEditor {
    #part;
    #initial;
    #owner;
    #picker;
    #name = createTextInput({ oninput: () => this.#owner.onChange() });
    #nameField = createField('Output name', this.#name, NAME_HELP);
    #formContainer = createElement('div');
    /**
     * By plugin, so that switching back loses no setting.
     * @type {Map<string, {node: HTMLElement, form: SettingsForm}>}
     */
    #drafts = new Map();

    /**
     * @param {ConnectorPart} part
     * @param {ConnectorConfig | undefined} initial
     * @param {Owner} owner
     */
    constructor(part, initial, owner) {
        this.#part = part;
        this.#initial = initial;
        this.#owner = owner;
        this.#name.value = initial?.name ?? '';
        const kind = part === 'input' || part === 'call' ? part : 'output';
        const [label, noneLabel] = PICKER_LABELS[kind === part ? kind : 'furtherOutput'];
        const names = new Set([
            ...owner.plugins.filter((plugin) => plugin[kind]).map(({ name }) => name),
            ...(initial ? [initial.plugin] : []),
        ]);
        const choices = [...names].map((name) => ({ value: name, label: name }));
        if (noneLabel) choices.unshift({ value: '', label: noneLabel });
        this.#picker = createSelect(choices, initial?.plugin ?? '', {
            onchange: () => {
                this.#showForm();
                owner.onChange();
            },
        });
        this.node = createElement(
            'div',
            { class: 'connector', 'data-part': part },
            choices.length > 1 && createField(label, this.#picker),
            kind === 'output' && this.#nameField,
            this.#formContainer,
        );
        this.#showForm();
    }

    get form() {
        return this.#drafts.get(this.#picker.value)?.form;
    }

    /** @returns {ConnectorConfig | undefined} */
    get config() {
        return this.form && this.#createConfig(this.#picker.value, this.form.settings());
    }

    /**
     * @param {string} plugin
     * @param {Setting[]} settings
     */
    #createConfig(plugin, settings) {
        return { plugin, settings, name: this.#name.value.trim() || undefined };
    }

    #showForm() {
        const plugin = this.#picker.value;
        if (plugin && !this.#drafts.has(plugin)) {
            const node = createElement('div');
            this.#drafts.set(plugin, { node, form: this.#createForm(plugin, node) });
        }
        this.#nameField.hidden = !plugin;
        setChildren(this.#formContainer, this.#drafts.get(plugin)?.node);
    }

    /**
     * @param {string} plugin
     * @param {HTMLElement} container
     */
    #createForm(plugin, container) {
        const part = this.#part,
            { plugins, buildRequest, validate, onChange } = this.#owner;
        const getChanges = (/** @type {Setting[]} */ settings) => ({
            [part]: this.#createConfig(plugin, settings),
        });
        const buildDraft = (/** @type {Setting[]} */ settings) => ({
            ...buildRequest(getChanges(settings)),
            end: part,
        });
        return new SettingsForm(container, {
            dialogs: plugins.find(({ name }) => name === plugin)?.dialogs ?? [],
            role: part === 'input' ? 'input' : 'output',
            settings: plugin === this.#initial?.plugin ? this.#initial.settings : [],
            addFile,
            credentials: fetchCredentialNames,
            validate: async (settings) => selectErrors(await validate(getChanges(settings)), part),
            test: async (settings) => (await call('flow/test', buildDraft(settings))).steps,
            suggest: async (setting, settings) =>
                (await call('flow/suggest', { ...buildDraft(settings), setting })).suggestions,
            onChange,
        });
    }
}
