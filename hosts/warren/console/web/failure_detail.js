/* The dialog that shows one failed run, and restores or deletes it. */
import { createElement, setChildren } from '../../../../web/form/dom.js';
import { fromBase64, toBase64 } from './api.js';
import { renderDefinitions, renderMessage, toEditableBody } from './message.js';
import {
    PRIMARY,
    createActionButton,
    createErrorAlert,
    createField,
    formatTime,
    openDialog,
} from './widgets.js';

/**
 * @typedef {{index: number, id: string, location: string, source?: string, failedAt: number,
 *     attempts: number, reason: string, message: import('./message.js').Message}} Failure
 *
 * @typedef {object} RunActions The operations on one listed run.
 * @property {() => Promise<import('./failure_list.js').Page>} readFullBody
 * @property {(verb: 'restore' | 'delete', body?: string) => Promise<boolean>} applyAction
 */

/** @param {Failure} failure */
function hasFullBody({ message }) {
    return fromBase64(message.body).length === message.size;
}

/**
 * @param {Failure} failure
 * @param {RunActions} actions
 */
export function openFailureDetail(failure, actions) {
    const messageView = createElement('div', {}, renderMessage(failure.message));
    const errorAlert = createErrorAlert();
    /** @type {() => string | undefined} */
    let getEditedBody = () => undefined;

    const loadButton = createActionButton(
        'Load the whole body',
        errorAlert,
        async () => {
            const {
                failures: [reloaded],
                errorText,
            } = await actions.readFullBody();
            if (!reloaded) throw new Error(errorText ?? 'This failed run no longer exists.');
            failure = reloaded;
            setChildren(messageView, renderMessage(failure.message));
            loadButton.hidden = true;
            editButton.hidden = false;
        },
        { hidden: hasFullBody(failure) },
    );

    const editButton = createActionButton(
        'Edit the body',
        errorAlert,
        async () => {
            if (!hasFullBody(failure))
                throw new Error('Edit a body over 2 MiB with warren failed restore --body-file.');
            const { isHex, text, read } = toEditableBody(failure.message);
            const textArea = createElement('textarea', {
                class: 'wf-input code',
                rows: 10,
                spellcheck: 'false',
            });
            textArea.value = text;
            getEditedBody = () =>
                textArea.value === text ? undefined : toBase64(read(textArea.value));
            messageView
                .querySelector('section')
                ?.replaceWith(
                    createField(
                        isHex ? 'Body, in hex' : 'Body',
                        textArea,
                        'It is restored with this body.',
                    ),
                );
            editButton.hidden = true;
            textArea.focus();
        },
        { hidden: !hasFullBody(failure) },
    );

    const dialog = openDialog(
        'Failed run',
        [
            createElement('p', { class: 'note' }, failure.reason || 'No reason was given.'),
            messageView,
            renderDefinitions('Run', [
                ['id', failure.id],
                ['failed', formatTime(failure.failedAt)],
                ['attempts', String(failure.attempts)],
                ['location', failure.location],
                ['source', failure.source],
            ]),
            errorAlert,
        ],
        [
            createActionButton('Delete', errorAlert, async () => {
                if (await actions.applyAction('delete')) dialog.close();
            }),
            loadButton,
            editButton,
            createActionButton(
                'Restore',
                errorAlert,
                async () => {
                    await actions.applyAction('restore', getEditedBody());
                    dialog.close();
                },
                PRIMARY,
            ),
        ],
        'Close',
    );
}
