/* The first page: every flow in the flow directory. */
import { createElement, setChildren } from '../../../../web/form/dom.js';
import { getServerInfo } from './api.js';
import { FlowCard } from './card.js';
import { subscribeToFlows } from './status_poller.js';
import {
    createEmptyState,
    createHeading,
    createLinkButton,
    getPageUrl,
    renderIfChanged,
} from './widgets.js';

/** @param {import('./widgets.js').PageContext} context */
export async function showFlows({ page, signal }) {
    const { directory } = await getServerInfo();
    const list = createElement('div');
    /** @type {Map<string, FlowCard>} */
    const cards = new Map();
    setChildren(
        page,
        createHeading(
            'Flows',
            `The flow files in ${directory}`,
            createLinkButton('New flow', getPageUrl('new'), 'primary'),
        ),
        list,
    );
    subscribeToFlows(signal, (entries) => {
        const nodes = entries.map((entry) => {
            const card = cards.get(entry.file) ?? new FlowCard(entry.file, true);
            cards.set(entry.file, card);
            card.update(entry);
            return card.node;
        });
        renderIfChanged(
            list,
            entries.map(({ file }) => file),
            () =>
                nodes.length
                    ? nodes
                    : createEmptyState(
                          'No flows yet',
                          'A flow consumes messages from a queue, runs a command for each, and ' +
                              'can publish the result. A message is acknowledged only once ' +
                              'that has succeeded.',
                          createLinkButton('Create the first flow', getPageUrl('new'), 'primary'),
                      ),
        );
    });
}
