/* The paged list of failed runs, parked on the broker or in the local store. */
import {
    createButton,
    createElement,
    getErrorMessage,
    setChildren,
} from '../../../../web/form/dom.js';
import { call } from './api.js';
import { openFailureDetail } from './failure_detail.js';
import { formatPreview } from './message.js';
import {
    askConfirmation,
    createActionButton,
    createEmptyState,
    createErrorAlert,
    formatCount,
    formatTime,
    showToast,
} from './widgets.js';

/**
 * @import { Failure } from './failure_detail.js'
 *
 * @typedef {object} Listing The runs that one query matched. The server caches it by id.
 * @property {string} listing Its id.
 * @property {number} total
 * @property {string} [errorText] Why it may be incomplete.
 *
 * @typedef {{failures: Failure[], errorText?: string}} Page Omits runs that no longer exist.
 * @typedef {{indexes?: number[], body?: string}} RunSelection Without `indexes`: the whole listing.
 */

const PAGE_SIZE = 25;
const DOUBLE_CLICK_MS = 500;

/**
 * Whether the plugin's only error is that neither the queue nor its parking queue exists, which is
 * normal for a flow that has never run.
 * @param {string} errorText
 */
function isQueueMissing(errorText) {
    return /^.*\bneither\b.*\bexists?\b.*$/i.test(errorText);
}

/** @param {string} errorText */
function renderListingError(errorText) {
    if (isQueueMissing(errorText))
        return createElement(
            'p',
            { class: 'card muted' },
            createElement(
                'strong',
                {},
                'The flow has no queue on the broker, as is normal before its first start. ',
            ),
            errorText,
        );
    return createElement(
        'p',
        { class: 'note' },
        createElement('strong', {}, 'This list may be incomplete'),
        `: ${errorText}`,
    );
}

/** @param {Listing} listing @param {boolean} isFiltered */
function renderEmptyListing({ errorText }, isFiltered) {
    if (errorText && !isQueueMissing(errorText))
        return createEmptyState('No failed runs could be listed', 'Refresh to try again.');
    return createEmptyState(
        'No failed runs',
        isFiltered
            ? 'No run matches the filter.'
            : 'After its last attempt, a failed run is kept until you restore or delete it.',
    );
}

export class FailureList {
    errorAlert = createErrorAlert();
    list = createElement('div', { 'aria-live': 'polite' });
    #offset = 0;
    #requestId = 0;
    /** @type {{reason?: string, newer?: number, older?: number}} */
    #filter = {};

    /** @param {string | undefined} file */
    constructor(file) {
        this.file = file;
    }

    /** @param {object} filter */
    applyFilter(filter) {
        this.#filter = filter;
        setChildren(this.errorAlert);
        return this.#loadListing(0);
    }

    /**
     * Replaces the list with a placeholder until the response arrives, so no action is possible.
     * @param {string} name The name of the API call.
     * @param {object} request
     * @param {number} [minDurationMs]
     * @returns {Promise<any>} Null if the call failed, or a later one has superseded it.
     */
    async #fetchRuns(name, request, minDurationMs = 0) {
        const requestId = ++this.#requestId;
        setChildren(
            this.list,
            createElement('p', { class: 'card muted' }, 'Reading the failed runs…'),
        );
        try {
            const [response] = await Promise.all([
                call(name, { file: this.file, ...request }),
                new Promise((resolve) => setTimeout(resolve, minDurationMs)),
            ]);
            return requestId === this.#requestId ? response : null;
        } catch (error) {
            if (requestId === this.#requestId)
                setChildren(this.list, setChildren(createErrorAlert(), getErrorMessage(error)));
            return null;
        }
    }

    /**
     * @param {number} offset
     * @param {number} [minDurationMs]
     * @returns {Promise<void>}
     */
    async #loadListing(offset, minDurationMs) {
        /** @type {(Listing & Page) | null} */
        const listing = await this.#fetchRuns(
            'failed/list',
            { ...this.#filter, offset, limit: PAGE_SIZE },
            minDurationMs,
        );
        if (!listing) return;
        const lastOffset = Math.floor(Math.max(listing.total - 1, 0) / PAGE_SIZE) * PAGE_SIZE;
        if (listing.total && offset > lastOffset) return this.#loadPage(listing, lastOffset);
        this.#showPage(listing, listing, Math.min(offset, lastOffset));
    }

    /**
     * @param {Listing} listing
     * @param {number} offset
     */
    async #loadPage(listing, offset) {
        const length = Math.min(PAGE_SIZE, listing.total - offset);
        const page = await this.#fetchRuns('failed/read', {
            listing: listing.listing,
            indexes: Array.from({ length }, (_, row) => offset + row),
        });
        if (page) this.#showPage(listing, page, offset);
    }

    /**
     * @param {Listing} listing
     * @param {Page} page
     * @param {number} offset
     */
    #showPage(listing, page, offset) {
        const errorText = page.errorText ?? listing.errorText;
        this.#offset = offset;
        setChildren(
            this.list,
            errorText && renderListingError(errorText),
            listing.total
                ? this.#renderPage(listing, page, offset)
                : renderEmptyListing(listing, Object.values(this.#filter).some(Boolean)),
        );
    }

    /**
     * Throws if the action failed for some runs, with the number for which it succeeded.
     * @param {'restore' | 'delete'} verb
     * @param {Listing} listing
     * @param {RunSelection} selection
     * @returns {Promise<boolean>} False if the user cancelled.
     */
    async applyAction(verb, { listing, total }, selection) {
        const expectedCount = selection.indexes?.length ?? total;
        if (
            verb === 'delete' &&
            !(await askConfirmation(
                `Delete ${formatCount(expectedCount, 'failed run')}?`,
                `${expectedCount === 1 ? 'Its message' : 'Their messages'} cannot be recovered.`,
                'Delete permanently',
            ))
        )
            return false;
        const pastTense = verb === 'delete' ? 'Deleted' : 'Restored';
        try {
            /** @type {{count: number, errorText?: string}} */
            const { count, errorText } = await call(`failed/${verb}`, {
                file: this.file,
                listing,
                all: !selection.indexes,
                ...selection,
            });
            if (errorText)
                throw new Error(
                    `${pastTense} ${count.toLocaleString('en')} of ${formatCount(
                        expectedCount,
                        'run',
                    )}.\n${errorText}`,
                );
            showToast(
                `${pastTense} ${formatCount(count, 'run')}${
                    count < expectedCount
                        ? `; ${(expectedCount - count).toLocaleString('en')} no longer existed`
                        : ''
                }.`,
            );
        } finally {
            /* The delay keeps a repeated click from reaching the buttons of the next listing. */
            this.#loadListing(this.#offset, DOUBLE_CLICK_MS);
        }
        return true;
    }

    /**
     * @param {Listing} listing
     * @param {Page} page
     * @param {number} offset
     */
    #renderPage(listing, { failures, errorText }, offset) {
        const { total } = listing,
            end = Math.min(offset + PAGE_SIZE, total);
        const missingCount = errorText ? 0 : end - offset - failures.length;
        const checkboxes = failures.map(({ id }) =>
            createElement('input', {
                type: 'checkbox',
                'aria-label': `Select ${id}`,
                onchange: () => updateButtons(),
            }),
        );
        const selectAll = createElement('input', {
            type: 'checkbox',
            'aria-label': 'Select this page',
            onchange: () => {
                for (const checkbox of checkboxes) checkbox.checked = selectAll.checked;
                updateButtons();
            },
        });
        const getSelection = () => ({
            indexes: failures
                .filter((_, row) => checkboxes[row].checked)
                .map(({ index }) => index)
                .sort((a, b) => a - b),
        });
        /** @type {(label: string, verb: 'restore' | 'delete', getSelected: () => RunSelection)
         *     => HTMLButtonElement} */
        const createBulkButton = (label, verb, getSelected) =>
            createActionButton(label, this.errorAlert, () =>
                this.applyAction(verb, listing, getSelected()),
            );
        const selectionButtons = [
            createBulkButton('Restore selected', 'restore', getSelection),
            createBulkButton('Delete selected', 'delete', getSelection),
        ];
        const updateButtons = () => {
            for (const actionButton of selectionButtons)
                actionButton.disabled = !checkboxes.some((checkbox) => checkbox.checked);
        };
        const createPageButton = (/** @type {string} */ label, /** @type {number} */ pageOffset) =>
            createButton(label, () => this.#loadPage(listing, pageOffset), {
                disabled: pageOffset < 0 || pageOffset >= total,
            });
        updateButtons();
        return createElement(
            'section',
            { class: 'card' },
            createElement(
                'div',
                { class: 'title' },
                createElement('h2', {}, formatCount(total, 'failed run')),
                createElement(
                    'div',
                    { class: 'actions' },
                    selectionButtons,
                    createBulkButton('Restore all', 'restore', () => ({})),
                    createBulkButton('Delete all', 'delete', () => ({})),
                ),
            ),
            createElement(
                'table',
                { class: 'failures' },
                createElement(
                    'thead',
                    {},
                    createElement(
                        'tr',
                        {},
                        [selectAll, 'Failed', 'Reason', 'Body', 'Attempts', 'Location'].map(
                            (title) => createElement('th', { scope: 'col' }, title),
                        ),
                    ),
                ),
                createElement(
                    'tbody',
                    {},
                    failures.map((run, row) => this.#renderRow(listing, run, checkboxes[row])),
                ),
            ),
            createElement(
                'div',
                { class: 'title' },
                createElement(
                    'span',
                    { class: 'muted' },
                    `${offset + 1} to ${end} of ${total.toLocaleString('en')}, oldest first`,
                    missingCount > 0 && `; ${missingCount} of these no longer existed`,
                ),
                createElement(
                    'div',
                    { class: 'actions' },
                    createPageButton('Previous', offset - PAGE_SIZE),
                    createPageButton('Next', offset + PAGE_SIZE),
                ),
            ),
        );
    }

    /**
     * @param {Listing} listing
     * @param {Failure} failure
     * @param {HTMLElement} checkbox
     */
    #renderRow(listing, failure, checkbox) {
        const { index, failedAt, reason, message, attempts, location } = failure;
        const indexes = [index];
        const openDetail = () =>
            openFailureDetail(failure, {
                readFullBody: () =>
                    call('failed/read', {
                        file: this.file,
                        listing: listing.listing,
                        indexes,
                        whole: true,
                    }),
                applyAction: (verb, body) => this.applyAction(verb, listing, { indexes, body }),
            });
        return createElement(
            'tr',
            {},
            [
                checkbox,
                formatTime(failedAt),
                createButton(reason || 'no reason given', openDetail, { class: 'wf-link' }),
                createElement('code', {}, formatPreview(message)),
                attempts,
                location === 'parked' ? 'broker' : 'local store',
            ].map((cell) => createElement('td', {}, cell)),
        );
    }
}
