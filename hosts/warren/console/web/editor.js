/* Creates or changes a flow file. */
import {
    createButton,
    createElement,
    createTextInput,
    setChildren,
} from '../../../../web/form/dom.js';
import { TextBox } from '../../../../web/form/text_box.js';
import { ApiError, call, getServerInfo, listOutputParts, selectErrors } from './api.js';
import { confirmStart } from './card.js';
import { ConnectorEditor } from './connector_editor.js';
import { getFlowName, pollFlows } from './status_poller.js';
import {
    PRIMARY,
    askConfirmation,
    createActionButton,
    createErrorAlert,
    createField,
    createHeading,
    createLinkButton,
    getPageUrl,
    showToast,
} from './widgets.js';

/**
 * @import { Child } from '../../../../web/form/dom.js'
 * @import { LocatedError, ConnectorPart, FlowConfig, Plugin } from './api.js'
 * @import { PageContext } from './widgets.js'
 */

const HTTP_CONFLICT = 409;
const COMMAND_HELP =
    'For example, python3 invoice.py. It runs in the flow directory, without a shell, and ' +
    'reads the body from stdin. Exit code 0 means done, 65 invalid, 75 retry later, and any ' +
    'other failed. Its stdout goes to the outputs. Without a command, messages go there ' +
    'unchanged. Shift+Enter adds a line.';

/**
 * @param {number} stepNumber
 * @param {string} title
 * @param {string} description
 * @param {Child | Child[]} content
 */
function createSection(stepNumber, title, description, content) {
    return createElement(
        'section',
        { class: 'card wf-form', 'aria-label': title },
        createElement('h2', {}, createElement('span', { class: 'step' }, stepNumber), title),
        createElement('p', { class: 'muted' }, description),
        content,
    );
}

/**
 * Returns "PART: SETTING: MESSAGE", without the parts that `error` lacks.
 * @param {LocatedError} error
 */
function formatValidationError({ location, setting, message }) {
    const part = location?.replace(/^(input|call|output\d*)\.\d+$/, '$1');
    return [part, setting, message].filter(Boolean).join(': ');
}

/** @param {() => void} onchange */
function createSwitch(onchange) {
    const attributes = { type: 'checkbox', role: 'switch', class: 'wf-switch', onchange };
    return createElement('input', attributes);
}

class Editor {
    /** @type {Map<ConnectorPart, ConnectorEditor>} */
    #connectors = new Map();
    #name = createTextInput({ placeholder: 'orders', oninput: () => this.#handleChange() });
    #nameError = createElement('div', { class: 'wf-error' });
    #command;
    #commandError = createElement('div', { class: 'wf-error', 'aria-live': 'polite' });
    #commandFields = createElement('div');
    #worker = createSwitch(() => this.#handleChange());
    #json = createSwitch(() => this.#handleChange());
    #errorAlert = createErrorAlert();

    /**
     * @param {PageContext} context
     * @param {Plugin[]} plugins
     * @param {string} version The file's version, or '' for a new file.
     * @param {FlowConfig} flow
     */
    constructor(context, plugins, version, flow) {
        this.context = context;
        this.plugins = plugins;
        this.version = version;
        this.flow = flow;
        this.#command = new TextBox(
            flow.run?.command ?? '',
            {
                class: 'wf-input code',

                /* The next validation, or Save, reports a failed request. */
                onchange: () => this.#validate().catch(() => {}),
            },
            () => this.#handleChange(),
        );
        this.#worker.checked = flow.run?.worker ?? false;
        this.#json.checked = flow.run?.json ?? false;
    }

    /**
     * @param {string} title
     * @param {boolean} running
     */
    render(title, running) {
        const { file } = this.context;
        return [
            createHeading(
                title,
                file || 'It is saved as a flow file, which warren run also accepts.',
            ),
            !file &&
                createElement(
                    'section',
                    { class: 'card wf-form' },
                    createField(
                        'Name',
                        this.#name,
                        'The name of the flow and of its file.',
                        this.#nameError,
                    ),
                ),
            createSection(1, 'Input', 'Where messages come from.', this.#addConnector('input')),
            createSection(2, 'Workflow', 'How each message is processed.', this.#renderWorkflow()),
            createSection(3, 'Output', 'Where results go.', this.#renderOutputs()),
            createElement(
                'div',
                { class: 'bar' },
                this.#errorAlert,
                createElement(
                    'div',
                    { class: 'actions' },
                    createLinkButton(
                        'Cancel',
                        file ? getPageUrl('flow', file) : getPageUrl('flows'),
                    ),
                    createActionButton(
                        'Save',
                        this.#errorAlert,
                        () => this.#save(false),
                        running ? PRIMARY : {},
                    ),
                    !running &&
                        createActionButton(
                            'Save and start',
                            this.#errorAlert,
                            () => this.#save(true),
                            PRIMARY,
                        ),
                ),
            ),
        ];
    }

    /** @param {ConnectorPart} part */
    #addConnector(part, initial = this.flow[part]) {
        const editor = new ConnectorEditor(part, initial, {
            plugins: this.plugins,
            buildRequest: (changes) => this.#buildRequest(changes),
            validate: (changes) => this.#validate(this.#buildRequest(changes)),
            onChange: () => this.#handleChange(),
        });
        this.#connectors.set(part, editor);
        return editor.node;
    }

    #renderWorkflow() {
        setChildren(
            this.#commandFields,
            createField('Command', this.#command.node, COMMAND_HELP, this.#commandError),
            createField(
                'Long-lived worker',
                this.#worker,
                'The command keeps running: it reads a line of JSON for each message, ' +
                    'and prints a verdict for each.',
            ),
            createField(
                'Whole messages',
                this.#json,
                'The command reads the message as JSON, and prints any number of messages, ' +
                    'each with its own key, properties and headers.',
            ),
        );
        this.#commandFields.hidden = this.flow.call !== undefined;
        return [this.#addConnector('call'), this.#commandFields];
    }

    #renderOutputs() {
        /** @type {Set<ConnectorPart>} */
        const parts = new Set(['output', ...listOutputParts(this.flow)]);
        const list = createElement(
            'div',
            {},
            [...parts].map((part) => this.#addConnector(part)),
        );
        const plugin = this.flow.input?.plugin ?? '';
        const addOutput = () => {
            const number = list.children.length + 1;
            list.append(this.#addConnector(`output${number}`, { plugin, settings: [] }));
            this.#handleChange();
        };
        return [list, createElement('p', {}, createButton('Add an output', addOutput))];
    }

    #handleChange() {
        this.context.hasUnsavedChanges = true;
        setChildren(this.#nameError);
        this.#commandFields.hidden = this.#connectors.get('call')?.form !== undefined;
    }

    get #file() {
        return this.context.file || `${this.#name.value.trim().replace(/\.xml$/, '')}.xml`;
    }

    /** @param {FlowConfig} [changes] */
    #buildRequest(changes = {}) {
        const connectors = Object.fromEntries(
            [...this.#connectors].map(([part, editor]) => [part, editor.config]),
        );
        /* A <run> that is empty in the file stays: without it, messages would only be passed on. */
        const hasCommand = this.#command.value.trim() || (this.flow.run && !this.#command.isEdited);
        const run = {
            command: this.#command.value,
            worker: this.#worker.checked,
            json: this.#json.checked,
        };
        /** @type {FlowConfig} */
        const flow = { ...connectors, ...changes };
        if (hasCommand && !flow.call) flow.run = run;
        return { file: this.context.file || 'new.xml', version: this.version, flow };
    }

    async #validate(request = this.#buildRequest()) {
        /** @type {{errors: LocatedError[]}} */
        const { errors } = await call('flow/check', request);
        if ((request.flow.run?.command ?? '').trim() === this.#command.value.trim())
            setChildren(
                this.#commandError,
                selectErrors(errors, 'run').map(({ message }) => createElement('p', {}, message)),
            );
        return errors;
    }

    /**
     * Returns whether to save. A flow may be valid only on the machine where it will run, so the
     * user can save it despite errors, unless `start` is true.
     * @param {boolean} start
     */
    async #confirmValid(start) {
        const errors = await this.#validate();
        if (!errors.length) return true;
        const forms = [...this.#connectors.values()].flatMap(({ form }) => form ?? []);
        await Promise.all(forms.map((form) => form.validate()));
        const errorText = errors.map(formatValidationError).join('\n');
        if (
            !start &&
            (await askConfirmation('This flow cannot start here', errorText, 'Save it anyway'))
        )
            return true;
        setChildren(this.#errorAlert, errorText);
        if (selectErrors(errors, 'run').length) this.#command.node.focus();
        forms.reverse().forEach((form) => form.focusError());
        return false;
    }

    /** @param {boolean} start */
    async #save(start) {
        const file = this.#file;
        if (file === '.xml') {
            setChildren(this.#nameError, createElement('p', {}, 'A flow needs a name.'));
            return this.#name.focus();
        }
        try {
            if (!(await this.#confirmValid(start))) return;
            await call('flow/save', { ...this.#buildRequest(), file });
        } catch (error) {
            if (error instanceof ApiError && error.status === HTTP_CONFLICT)
                error.message += this.version
                    ? '. Nothing was saved: reload the page to edit ' + 'the current version.'
                    : '. Choose another name.';
            throw error;
        }
        this.context.hasUnsavedChanges = false;
        showToast(`Saved ${file}.`);
        if (start && (await confirmStart(this.#buildRequest().flow)))
            await call('flow/start', { file }).catch((error) =>
                showToast(`Saved ${file}, but it did not start: ${error.message}`),
            );
        location.hash = getPageUrl('flow', file);
    }
}

/** @param {PageContext} context */
export async function showEditor(context) {
    const [{ plugins, defaultPlugin }, entries] = await Promise.all([
        getServerInfo(),
        pollFlows(),
    ]);
    const entry = entries.find(({ file }) => file === context.file);
    if (context.file && !entry?.flow)
        throw new Error(
            entry?.error
                ? `${entry.error}\nFix the file in a text editor first.`
                : `There is no flow ${context.file}.`,
        );
    const editor = new Editor(context, plugins, entry?.version ?? '', {
        input: { plugin: defaultPlugin, settings: [] },
        ...entry?.flow,
    });
    setChildren(
        context.page,
        editor.render(
            entry ? `Edit ${getFlowName(entry)}` : 'New flow',
            entry?.status?.running ?? false,
        ),
    );
}
