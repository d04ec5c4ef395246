/* The live card of one flow, shown in the flow list and on the flow's page. */
import { createElement } from '../../../../web/form/dom.js';
import { call, listOutputParts } from './api.js';
import { renderChart } from './chart.js';
import { renderFlowDiagram } from './flow_diagram.js';
import { getFlowName, pollFlows } from './status_poller.js';
import {
    askConfirmation,
    createActionButton,
    createErrorAlert,
    createLinkButton,
    formatCount,
    formatTime,
    getPageUrl,
    renderIfChanged,
} from './widgets.js';

/**
 * @import { ConnectorPart, FlowConfig } from './api.js'
 * @import { FlowEntry, Status } from './status_poller.js'
 */

/**
 * @param {Status} [status]
 * @returns {ConnectorPart[]}
 */
function listParts(status) {
    return ['input', 'call', ...listOutputParts(status)];
}

/** @param {FlowEntry} entry */
function getFlowState({ status, error }) {
    return error && !status?.running ? 'unreadable' : (status?.state ?? 'stopped');
}

/** @param {Status} [status] */
function renderCounts(status) {
    const input = status?.input,
        sentCounts = listOutputParts(status).map((part) => status?.[part]?.confirmed ?? 0);
    /** @type {[string, number | undefined][]} */
    const counts = [
        ['Received', input?.received],
        ['Done', input?.done],
        ['Retried', input?.retried],
        ['Failed', input && input.parked + input.rejected],
        sentCounts.length
            ? ['Sent', sentCounts.reduce((sum, count) => sum + count)]
            : ['Unfinished', input?.unfinished],
    ];
    return counts.map(([label, count]) =>
        createElement(
            'div',
            {},
            createElement('dt', {}, label),
            createElement('dd', { 'data-count': label }, count?.toLocaleString('en') ?? '–'),
        ),
    );
}

/** @param {FlowEntry} entry */
function renderNotes({ file, version, error, status, flow }) {
    const lastError = status?.lastError,
        rejectedCount = status?.input?.rejected ?? 0,
        duplicateCount = status?.input?.deduplicated ?? 0;
    const connectors = listParts(status).map((part) => ({
        role: flow?.[part]?.name ? `output ${flow[part].name}` : part.replace(/\d+/, ' $&'),
        health: status?.[part],
    }));
    return [
        error && createElement('p', { class: 'note error' }, error),
        ...connectors.map(
            ({ role, health }) =>
                health?.cause &&
                health.state !== 'ready' &&
                createElement(
                    'p',
                    { class: 'note', 'data-cause': role },
                    createElement('strong', {}, `The ${role} is ${health.state}`),
                    `: ${health.cause}`,
                ),
        ),
        rejectedCount > 0 &&
            createElement(
                'p',
                { class: 'note' },
                createElement('strong', {}, `${formatCount(rejectedCount, 'failed run')} rejected`),
                ', as on-failure is reject. The Queue Manager does not list rejected messages.',
            ),
        duplicateCount > 0 &&
            createElement(
                'p',
                { class: 'muted' },
                `${formatCount(duplicateCount, 'duplicate')} acknowledged without a run.`,
            ),
        status?.loadError &&
            createElement(
                'p',
                { class: 'note error' },
                createElement('strong', {}, `${file} is not valid`),
                `${status.running ? ', so its previous version runs' : ''}: ${status.loadError}`,
            ),
        (status?.pid ? status.outdated : status?.running && status.version !== version) &&
            createElement(
                'p',
                { class: 'note' },
                `${file} has changed. ${status?.reloads ? 'Reload' : 'Restart'} the flow to ` +
                    'apply the change.',
            ),
        Boolean(status?.failedCount) &&
            createElement(
                'p',
                {},
                createElement(
                    'a',
                    { href: getPageUrl('failed', file) },
                    `${formatCount(status?.failedCount ?? 0, 'failed run')} in the Queue Manager`,
                ),
            ),
        status?.pid !== undefined &&
            createElement('p', { class: 'muted' }, `Run by warren run, process ${status.pid}.`),
        lastError &&
            createElement(
                'p',
                { class: `note ${status.failed ? 'error' : ''}` },
                createElement('strong', {}, 'Last error'),
                ` at ${formatTime(lastError.time)}: ${lastError.text}`,
            ),
    ];
}

/**
 * Asks for confirmation if `flow` only prints, since it would drain its queue to a terminal.
 * @param {FlowConfig} [flow]
 */
export async function confirmStart(flow) {
    if (!flow || flow.run || flow.call || listOutputParts(flow).length) return true;
    return askConfirmation(
        'Start a flow that only prints?',
        'It has no command and no output. It consumes every message in its queue and prints ' +
            'it on the terminal of warren ui.',
        'Start it',
    );
}

export class FlowCard {
    #title = createElement('h2');
    #badge = createElement('span', { class: 'badge' });
    #diagram = createElement('div');
    #counts = createElement('dl', { class: 'counts' });
    #chart = createElement('div');
    #notes = createElement('div');
    #metrics = createElement('div', { class: 'live' }, this.#counts, this.#chart);
    #startButton;
    #stopButton;
    #stopNowButton;
    #reloadButton;
    /** @type {FlowEntry | undefined} */
    #entry;

    /**
     * @param {string} file
     * @param {boolean} isListed True in the flow list, where the card links to the flow's page.
     */
    constructor(file, isListed) {
        const errorAlert = createErrorAlert();
        /* Each action has its own button in a fixed position, so a repeated click cannot turn
         * into another action when the state changes. */
        this.#startButton = createActionButton('Start', errorAlert, async () => {
            if (this.#entry?.status?.pid || (await confirmStart(this.#entry?.flow)))
                await call('flow/start', { file });
            await pollFlows();
        });
        const stopFlow = async (/** @type {boolean} */ now) => {
            await call('flow/stop', { file, now });
            await pollFlows();
        };
        this.#stopButton = createActionButton('Stop', errorAlert, () => stopFlow(false));
        this.#stopNowButton = createActionButton('Stop now', errorAlert, () => stopFlow(true));
        this.#reloadButton = createActionButton('Reload', errorAlert, async () => {
            await call('flow/reload', { file });
            await pollFlows();
        });
        this.isListed = isListed;
        this.node = createElement(
            'section',
            { class: 'card flow' },
            createElement(
                'div',
                { class: 'title' },
                isListed && this.#title,
                this.#badge,
                createElement(
                    'div',
                    { class: 'actions' },
                    this.#stopNowButton,
                    this.#reloadButton,
                    createLinkButton('Edit', getPageUrl('edit', file)),
                    this.#startButton,
                    this.#stopButton,
                ),
            ),
            this.#diagram,
            this.#metrics,
            errorAlert,
            this.#notes,
        );
    }

    /** @param {FlowEntry} entry */
    update(entry) {
        const { file, flow, rates, status } = (this.#entry = entry);
        const state = getFlowState(entry),
            name = getFlowName(entry);
        this.#badge.dataset.state = state;
        /* A flow of warren run that has failed starts again by itself, unless it is paused. */
        const isServed = status?.pid !== undefined,
            isStartable = isServed ? state === 'paused' : !status?.running;
        this.#startButton.textContent = isServed ? 'Resume' : 'Start';
        this.#stopButton.textContent = isServed ? 'Pause' : 'Stop';
        this.#startButton.classList.toggle('primary', isStartable);
        this.#startButton.disabled = !isStartable;
        this.#stopButton.disabled = isStartable || Boolean(status?.stopping);
        this.#stopNowButton.hidden = !status?.stopping || isServed;
        this.#reloadButton.hidden = !status?.reloads || !status.outdated;
        this.#metrics.hidden = this.isListed && !status?.running;
        this.node.ariaLabel = name;
        renderIfChanged(this.#badge, state, () => state);
        renderIfChanged(this.#title, name, () =>
            createElement('a', { href: getPageUrl('flow', file) }, name),
        );
        renderIfChanged(
            this.#diagram,
            [flow, listParts(status).map((part) => status?.[part]?.state)],
            () => flow && renderFlowDiagram(flow, status),
        );
        renderIfChanged(
            this.#counts,
            listParts(status).map((part) => status?.[part]),
            () => renderCounts(status),
        );
        renderIfChanged(this.#chart, rates, () => renderChart(rates));
        const notes = renderNotes(entry);
        renderIfChanged(
            this.#notes,
            notes.map((note) => note && [note.className, note.textContent]),
            () => notes,
        );
    }
}
