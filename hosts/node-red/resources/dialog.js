// Puts warren's form into a node's edit dialog, and keeps secrets out of the flow file.
import { readDialogs } from './form/descriptor.js';
import { SettingsForm } from './form/form.js';

/**
 * @typedef {import('./form/descriptor.js').Setting} FormSetting
 * @typedef {{name: string, value?: string, slot?: string, hint?: string}} Setting as it is saved
 * @typedef {{id: string, name?: string, settings?: Setting[], credentials?: Record<string, unknown>
 *     }} EditedNode
 * @typedef {{dialogs: string[], defaults: Record<string, Record<string, string>>}} Description
 */

/** @type {any} */
const { RED, $ } = window;

/** Asynchronous mode and deduplication need the `warren` command's store. */
const NOT_OFFERED = ['synchronous', 'backlog', 'deduplicate-by', 'deduplicate-window'];

/**
 * Through jQuery, to which the editor has given the user's token.
 * @param {string} path @param {object} [body]
 */
async function callApi(path, body) {
    const post = body &&
        { method: 'POST', contentType: 'application/json', data: JSON.stringify(body) };
    try {
        return await $.ajax({ url: `warren/${path}`, dataType: 'json', ...post });
    } catch (/** @type {any} */ failure) {
        throw new Error(failure.status === 401 ? 'This needs permission to deploy flows.'
            : failure.responseJSON?.message ?? 'Node-RED does not respond.', { cause: failure });
    }
}

/** @param {EditedNode | undefined} node @returns {FormSetting[]} */
const getFormSettings = (node) => (node?.settings ?? []).map((setting) =>
    ({ ...setting, value: String(setting.value ?? ''), withheld: Boolean(setting.slot) }));

/** @param {FormSetting & Setting} setting @returns {Setting} */
const toSavedSetting = ({ name, value, withheld, slot, hint }) =>
    (withheld ? { name, slot, hint } : { name, value });

/**
 * Returns a URI without its userinfo.
 * @param {FormSetting} setting
 */
const getHint = ({ name, value }) =>
    (name === 'url' ? value.replace(/^(\s*\w+:\/\/)?.*@/s, '$1…@') : undefined);

/**
 * Stored credentials belong to the `warren` command. Node-RED stores each secret itself.
 * @param {string} xml a dialog
 */
function removeCredentialChoice(xml) {
    const dialog = new DOMParser().parseFromString(xml, 'application/xml');
    dialog.querySelector('choice[value="credential"]')?.remove();
    return new XMLSerializer().serializeToString(dialog);
}

export class Dialog {
    #container;
    #node;
    #kind;
    #slots;
    #description;
    #form;

    /**
     * @param {HTMLElement} container @param {EditedNode} node
     * @param {'input' | 'output' | 'connection'} kind @param {string[]} slots for secrets
     */
    static async open(container, node, kind, slots) {
        return new Dialog(container, node, kind, slots, await callApi('dialogs'));
    }

    /**
     * @param {HTMLElement} container @param {EditedNode} node
     * @param {'input' | 'output' | 'connection'} kind @param {string[]} slots
     * @param {Description} description
     */
    constructor(container, node, kind, slots, description) {
        this.#container = container;
        this.#node = node;
        this.#kind = kind;
        this.#slots = slots;
        this.#description = description;
        this.#form = this.#render(getFormSettings(node));
        if (kind === 'connection') return;
        $('#node-input-connection').on('change', () => {
            this.#form = this.#render(this.#form.settings());
        });
    }

    get #role() {
        return this.#kind === 'output' ? 'output' : 'input';
    }

    /** @param {FormSetting[]} settings */
    #render(settings) {
        const isConnection = this.#kind === 'connection', role = this.#role;
        /** @type {EditedNode | undefined} */
        const connection = isConnection ? this.#node
            : RED.nodes.node($('#node-input-connection').val());
        const context = isConnection ? [] : getFormSettings(connection);
        const dialogs = this.#description.dialogs.map(removeCredentialChoice);
        const shownDialogs = readDialogs(dialogs, role).dialogs
            .filter(({ name }) => (name === 'connection') === isConnection);
        const fields = shownDialogs.flatMap((dialog) => dialog.fields);
        const isOwn = (/** @type {string} */ name) => fields.some((field) => field.name === name);

        /** @param {FormSetting[]} own */
        const createDraft = (own) => ({
            role, node: this.#node.id, connection: connection?.id,
            settings: [...context, ...own].map(toSavedSetting),
            secrets: this.#getUndeployedSecrets(connection),
        });
        return new SettingsForm(this.#container, {
            dialogs, role, settings, context,
            only: shownDialogs.map(({ name }) => name),
            without: [...NOT_OFFERED,
                ...fields.filter(({ type }) => type === 'credential').map(({ name }) => name)],
            defaults: this.#description.defaults[role],
            test: (own) => callApi('test', createDraft(own)).finally(() => {
                // The steps are drawn at the very end of a dialog that scrolls.
                setTimeout(() => this.#container.scrollIntoView({ block: 'end' }));
            }),
            async validate(own) {
                /** @type {import('./form/form.js').FormError[]} */
                const errors = await callApi('validate', createDraft(own));
                return errors.filter(({ index, name }) => index >= 0 || !name || isOwn(name))
                    .map(({ index, ...error }) =>
                        ({ ...error, index: Math.max(index - context.length, -1) }));
            },
        });
    }

    /**
     * The secrets that were entered since the last deploy.
     * @param {EditedNode | undefined} connection
     */
    #getUndeployedSecrets(connection) {
        return Object.fromEntries(Object.entries(connection?.credentials ?? {})
            .filter(([slot, secret]) => this.#slots.includes(slot) && secret));
    }

    save() {
        const settings = this.#form.settings();
        this.#node.settings = this.#kind === 'connection' ? this.#extractSecrets(settings)
            : settings.map(toSavedSetting);
    }

    /**
     * Moves each new secret to a free slot, and empties the other free ones.
     * @param {FormSetting[]} settings
     */
    #extractSecrets(settings) {
        const kept = settings.map(toSavedSetting).map(({ slot }) => slot);
        const free = this.#slots.filter((slot) => !kept.includes(slot));
        const result = settings.flatMap((setting) => {
            const isReference = /^\$\{[A-Z0-9_]+\}$/.test(setting.value);
            const isNewSecret = this.#form.isSecret(setting) && !setting.withheld && !isReference;
            if (!isNewSecret) return toSavedSetting(setting);
            const slot = free.shift();
            if (!slot) {
                RED.notify(`A connection holds at most ${this.#slots.length} secrets, so a ${
                    setting.name} was left out.`, 'error');
                return [];
            }
            this.#store(slot, setting.value);
            return { name: setting.name, slot, hint: getHint(setting) };
        });
        for (const slot of free) if (this.#node.credentials?.[`has_${slot}`]) this.#store(slot, '');
        return result;
    }

    /**
     * The editor reads a credential from the input of this id, just after `save`.
     * @param {string} slot @param {string} value
     */
    #store(slot, value) {
        this.#container.append(Object.assign(document.createElement('input'),
            { type: 'hidden', id: `node-config-input-${slot}`, value }));
    }
}
