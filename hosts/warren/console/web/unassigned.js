/* The Queue Manager's report of stored messages that belong to no known flow. */
import { createElement, getErrorMessage, setChildren } from '../../../../web/form/dom.js';
import { call } from './api.js';
import {
    askConfirmation,
    createActionButton,
    createErrorAlert,
    formatCount,
    showToast,
} from './widgets.js';

/**
 * @typedef {{id: number, description: string, unfinishedCount: number, failedCount: number,
 *     hasPosition: boolean}} Group The unassigned messages that one flow stored.
 * @typedef {{file: string, name: string}} Target The flow to which they can be reassigned.
 */

/** @param {Group} group */
function describeContent({ unfinishedCount, failedCount, hasPosition }) {
    return new Intl.ListFormat('en').format(
        [
            unfinishedCount ? formatCount(unfinishedCount, 'unfinished message') : [],
            failedCount ? formatCount(failedCount, 'failed run') : [],
            hasPosition ? 'a stream position' : [],
        ].flat(),
    );
}

export class UnassignedReport {
    #errorAlert = createErrorAlert();
    #groups = createElement('div');
    #target;
    #onReassigned;
    node = createElement('div', {}, this.#errorAlert, this.#groups);

    /**
     * @param {Target | undefined} target
     * @param {() => unknown} onReassigned
     */
    constructor(target, onReassigned) {
        this.#target = target;
        this.#onReassigned = onReassigned;
    }

    async load() {
        try {
            /** @type {{groups: Group[]}} */
            const { groups } = await call('unassigned/list', { file: this.#target?.file });
            setChildren(
                this.#groups,
                groups.length > 0 &&
                    createElement(
                        'section',
                        { class: 'card' },
                        createElement('h2', {}, 'Stored messages that belong to no known flow'),
                        createElement(
                            'p',
                            { class: 'muted' },
                            'They do not run until they are reassigned.',
                            !this.#target && ' To do that, choose a flow above.',
                        ),
                        groups.map((group) => this.#renderGroup(group)),
                    ),
            );
        } catch (error) {
            setChildren(
                this.#groups,
                createElement(
                    'p',
                    { class: 'note' },
                    `Cannot check for unassigned messages: ${getErrorMessage(error)}`,
                ),
            );
        }
    }

    /** @param {Group} group */
    #renderGroup(group) {
        const target = this.#target;
        return createElement(
            'div',
            { class: 'note title unassigned' },
            createElement(
                'p',
                {},
                createElement('strong', {}, describeContent(group)),
                ` from ${group.description}`,
            ),
            target &&
                createActionButton(`Reassign to ${target.name}`, this.#errorAlert, () =>
                    this.#reassign(group, target),
                ),
        );
    }

    /**
     * @param {Group} group
     * @param {Target} target
     */
    async #reassign(group, { file, name }) {
        if (
            !(await askConfirmation(
                `Reassign to ${name}?`,
                `${name} gets ${describeContent(group)} from ${group.description}.\n\n` +
                    'It runs the unfinished messages. ' +
                    'Failed runs stay failed until you restore them.',
                'Reassign',
            ))
        )
            return;
        try {
            const { count } = await call('unassigned/reassign', { file, ...group });
            showToast(`Reassigned ${formatCount(count, 'message')} to ${name}.`);
        } finally {
            this.#onReassigned();
        }
    }
}
