/* The dialogs that test a flow: one sends a test message, the other peeks at the queue. */
import { createElement, setChildren } from '../../../../web/form/dom.js';
import { SettingsForm } from '../../../../web/form/form.js';
import { call, getServerInfo, selectErrors, toBase64 } from './api.js';
import { getSettingValues } from './flow_diagram.js';
import { formatPreview, renderMessage } from './message.js';
import {
    PRIMARY,
    createActionButton,
    createErrorAlert,
    createField,
    formatCount,
    openDialog,
    showToast,
} from './widgets.js';

/**
 * @import { ConnectorConfig } from './api.js'
 * @import { Message } from './message.js'
 * @import { FlowEntry } from './status_poller.js'
 */

const PEEK_COUNT = 10;
const EXCHANGE_SETTINGS = [
    'exchange-type',
    'exchange',
    'exchange-durable',
    'exchange-auto-delete',
    'exchange-argument',
    'create-missing',
];

/**
 * Returns the routing key and header settings that route a message to `input`.
 * @param {ConnectorConfig} input
 */
function getRoutingSettings(input) {
    const [key] = getSettingValues(input, 'routing-key'),
        [queue] = getSettingValues(input, 'queue');
    const isTopic = getSettingValues(input, 'exchange-type')[0]?.toLowerCase() === 'topic';
    const routingKey = !getSettingValues(input, 'exchange').length
        ? queue
        : isTopic
          ? key
                ?.split('.')
                .map((word) => word.replace(/^[*#]$/, 'test'))
                .join('.')
          : key;
    return [
        ...(routingKey ? [{ name: 'routing-key', value: routingKey }] : []),
        ...getSettingValues(input, 'header')
            .filter((value) => !/^x-match\s*=/.test(value))
            .map((value) => ({ name: 'header', value })),
    ];
}

/** @param {FlowEntry} entry */
export async function openSendDialog({ file, flow }) {
    const input = flow?.input;
    const plugin = (await getServerInfo()).plugins.find(({ name }) => name === input?.plugin);
    if (!input || !plugin?.output)
        throw new Error('This flow has no input that can receive a test message.');
    const [exchange] = getSettingValues(input, 'exchange');
    const context = input.settings.filter(({ name }) => EXCHANGE_SETTINGS.includes(name));
    const buildRequest = (/** @type {object[]} */ settings) => ({
        file,
        plugin: plugin.name,
        settings: [...settings, ...context],
    });
    const container = createElement('div'),
        errorAlert = createErrorAlert();
    const body = createElement('textarea', {
        class: 'wf-input code',
        rows: 5,
        spellcheck: 'false',
    });
    const form = new SettingsForm(container, {
        dialogs: plugin.dialogs,
        role: 'output',
        settings: getRoutingSettings(input),
        context,
        only: ['exchange'],
        without: [...EXCHANGE_SETTINGS, 'persistent', 'mandatory', 'request'],
        variables: false,
        validate: async (settings) =>
            selectErrors((await call('flow/send', buildRequest(settings))).errors, 'message'),
    });
    const dialog = openDialog(
        'Send a test message',
        [
            createElement(
                'p',
                { class: 'muted' },
                exchange
                    ? `It goes to the exchange ${exchange}, so other matching queues get it too.`
                    : 'It goes directly to the flow’s queue.',
            ),
            createField('Body', body),
            container,
            errorAlert,
        ],
        [
            createActionButton(
                'Send',
                errorAlert,
                async () => {
                    if (!(await form.validate())) return form.focusError();
                    await call('flow/send', {
                        ...buildRequest(form.settings()),
                        body: toBase64(new TextEncoder().encode(body.value)),
                    });
                    dialog.close();
                    showToast('The broker has confirmed the message.');
                },
                PRIMARY,
            ),
        ],
    );
}

/** @param {FlowEntry} entry */
export function openPeekDialog({ file }) {
    const summary = createElement('p', { role: 'status' }),
        list = createElement('div'),
        errorAlert = createErrorAlert();
    const peekAtQueue = async (/** @type {number} */ messages) => {
        /** @type {{depth: number, consumers: number, messages: Message[]}} */
        const response = await call('flow/peek', { file, messages });
        setChildren(
            summary,
            createElement('strong', {}, formatCount(response.depth, 'message')),
            ' waiting, and ',
            createElement('strong', {}, formatCount(response.consumers, 'consumer')),
            '.',
        );
        setChildren(
            list,
            response.messages.map((message, index) =>
                createElement(
                    'details',
                    { class: 'peeked' },
                    createElement('summary', {}, `${index + 1}. ${formatPreview(message)}`),
                    renderMessage(message),
                ),
            ),
        );
    };
    const countButton = createActionButton('Count again', errorAlert, () => peekAtQueue(0));
    openDialog(
        'Peek at the queue',
        [
            summary,
            createElement(
                'p',
                { class: 'muted' },
                'Messages that are shown are requeued, which counts as one delivery. Those ' +
                    'already delivered to a running flow are neither counted nor shown.',
            ),
            list,
            errorAlert,
        ],
        [
            countButton,
            createActionButton(
                `Show the first ${PEEK_COUNT}`,
                errorAlert,
                () => peekAtQueue(PEEK_COUNT),
                PRIMARY,
            ),
        ],
        'Close',
    );
    countButton.click();
}
