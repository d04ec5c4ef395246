/* One flow's page: its card, its log, and its actions. */
import { createButton, createElement, setChildren } from '../../../../web/form/dom.js';
import { call } from './api.js';
import { FlowCard } from './card.js';
import { getFlowName, pollFlows, subscribeToFlows } from './status_poller.js';
import { openPeekDialog, openSendDialog } from './test_dialogs.js';
import {
    askConfirmation,
    createActionButton,
    createErrorAlert,
    createHeading,
    createLinkButton,
    formatTime,
    getPageUrl,
    renderIfChanged,
    showToast,
} from './widgets.js';

/** @param {import('./status_poller.js').LogLine[]} lines */
function renderLog(lines) {
    if (!lines.length)
        return createElement('p', { class: 'muted' }, 'The log appears here while the flow runs.');
    return createElement(
        'ol',
        { class: 'log', tabindex: 0, 'aria-label': 'Log, newest first' },
        [...lines]
            .reverse()
            .map(({ time, level, text }) =>
                createElement(
                    'li',
                    { 'data-level': level },
                    createElement('time', {}, formatTime(time).split(' ')[1]),
                    createElement('span', {}, text),
                ),
            ),
    );
}

/** @param {import('./widgets.js').PageContext} context */
export async function showFlow({ page, file, signal }) {
    const initialEntry = (await pollFlows()).find((candidate) => candidate.file === file);
    if (!initialEntry) throw new Error(`There is no flow ${file}.`);
    let entry = initialEntry;
    const card = new FlowCard(file, false),
        log = createElement('div'),
        errorAlert = createErrorAlert();
    const deleteFlow = async () => {
        const { version } = entry; /* polling replaces `entry` while the dialog is open */
        if (
            !(await askConfirmation(
                `Delete ${file}?`,
                'The file is deleted. Its queue and its failed runs are kept.',
                'Delete the file',
            ))
        )
            return;
        await call('flow/delete', { file, version });
        showToast(`Deleted ${file}.`);
        location.hash = getPageUrl('flows');
    };
    card.update(entry);
    setChildren(
        page,
        createHeading(
            getFlowName(entry),
            file,
            createActionButton('Send a test message', errorAlert, () => openSendDialog(entry)),
            createButton('Peek at the queue', () => openPeekDialog(entry)),
            createLinkButton('Failed runs', getPageUrl('failed', file)),
            createActionButton('Delete', errorAlert, deleteFlow),
        ),
        errorAlert,
        card.node,
        createElement('section', { class: 'card' }, createElement('h2', {}, 'Log'), log),
    );

    subscribeToFlows(
        signal,
        (entries) => {
            entry = entries.find((candidate) => candidate.file === file) ?? {
                file,
                version: '',
                rates: [],
                error: `${file} no longer exists.`,
            };
            card.update(entry);
            renderIfChanged(log, entry.status?.log, () => renderLog(entry.status?.log ?? []));
        },
        file,
    );
}
