/* Widgets that all pages share: headings, alerts, buttons for asynchronous actions, and dialogs. */
import {
    createButton,
    createElement,
    generateId,
    getErrorMessage,
    setChildren,
} from '../../../../web/form/dom.js';

/**
 * @import { Child } from '../../../../web/form/dom.js'
 *
 * @typedef {object} PageContext The state of a page, from navigation to it until navigation away.
 * @property {HTMLElement} page
 * @property {string} file The flow that the URL fragment names, or ''.
 * @property {AbortSignal} signal
 * @property {boolean} hasUnsavedChanges If true, navigation needs confirmation.
 */

/**
 * @param {string} page
 * @param {string} [file]
 */
export function getPageUrl(page, file) {
    return file ? `#/${page}/${encodeURIComponent(file)}` : `#/${page}`;
}

/**
 * @param {string} label
 * @param {string} href
 * @param {string} [className]
 */
export function createLinkButton(label, href, className = '') {
    return createElement('a', { href, class: `wf-button ${className}` }, label);
}

/**
 * @param {string} title
 * @param {Child} description
 * @param {...Child} actions
 */
export function createHeading(title, description, ...actions) {
    document.title = `${title} · warren`;
    return createElement(
        'div',
        { class: 'heading' },
        createElement(
            'div',
            {},
            createElement('h1', {}, title),
            createElement('p', { class: 'muted' }, description),
        ),
        createElement('div', { class: 'actions' }, actions),
    );
}

/**
 * @param {string} title
 * @param {string} hint
 * @param {...Child} actions
 */
export function createEmptyState(title, hint, ...actions) {
    return createElement(
        'div',
        { class: 'card empty' },
        createElement('h2', {}, title),
        createElement('p', { class: 'muted' }, hint),
        actions,
    );
}

/** Creates a container for an error message, which is hidden while it is empty. */
export function createErrorAlert() {
    return createElement('div', { class: 'note error', role: 'alert' });
}

/**
 * Lays out `input` like a field of the settings form.
 * @param {string} label
 * @param {HTMLElement} input
 * @param {string} [help]
 * @param {HTMLElement} [error]
 */
export function createField(label, input, help, error) {
    const description = createElement(
        'div',
        { id: generateId() },
        error,
        help && createElement('p', { class: 'wf-help' }, help),
    );
    input.id = generateId();
    input.setAttribute('aria-describedby', description.id);
    return createElement(
        'div',
        { class: 'wf-field' },
        createElement(
            'div',
            { class: 'wf-label' },
            createElement('label', { for: input.id }, label),
        ),
        createElement('div', {}, input, description),
    );
}

/**
 * Creates a button that ignores clicks while `onClick` is pending, and shows its error in
 * `errorAlert`.
 * @param {string} label
 * @param {HTMLElement} errorAlert
 * @param {() => Promise<unknown>} onClick
 * @param {Record<string, unknown>} [attributes]
 */
export function createActionButton(label, errorAlert, onClick, attributes = {}) {
    const node = createButton(
        label,
        async () => {
            if (node.hasAttribute('aria-busy')) return;
            node.setAttribute('aria-busy', 'true');
            setChildren(errorAlert);
            await onClick().catch((error) => setChildren(errorAlert, getErrorMessage(error)));
            node.removeAttribute('aria-busy');
        },
        attributes,
    );
    return node;
}

export const PRIMARY = { class: 'wf-button primary' },
    DANGER = { class: 'wf-button danger' };

/**
 * @param {string} title
 * @param {(Child | Child[])[]} content
 * @param {Child[]} actions
 * @param {string} [closeLabel] The label of the close button.
 */
export function openDialog(title, content, actions, closeLabel = 'Cancel') {
    const id = generateId();
    /** @type {HTMLDialogElement} */
    const dialog = createElement(
        'dialog',
        { 'aria-labelledby': id, onclose: () => dialog.remove() },
        createElement('h2', { id }, title),
        createElement('div', { class: 'content wf-form' }, ...content),
        createElement(
            'div',
            { class: 'actions' },
            createButton(closeLabel, () => dialog.close()),
            actions,
        ),
    );
    document.body.append(dialog);
    dialog.showModal();
    return dialog;
}

/**
 * @param {string} question
 * @param {string} consequence
 * @param {string} confirmLabel
 * @returns {Promise<boolean>}
 */
export function askConfirmation(question, consequence, confirmLabel) {
    const dialog = openDialog(
        question,
        [createElement('p', {}, consequence)],
        [createButton(confirmLabel, () => dialog.close('yes'), DANGER)],
    );
    dialog.classList.add('small');
    return new Promise((resolve) =>
        dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes')),
    );
}

/** @param {string} text */
export function showToast(text) {
    const note = createElement('p', {}, text);
    setChildren(/** @type {HTMLElement} */ (document.getElementById('toast')), note);
    setTimeout(() => note.remove(), 6000);
}

/** @type {WeakMap<Element, string>} */
const renderedKeys = new WeakMap();

/**
 * Renders only if `data` has changed, so that a poll does not reset the selection or the focus.
 * @param {Element} node
 * @param {unknown} data
 * @param {() => Child | Child[]} render
 */
export function renderIfChanged(node, data, render) {
    const key = JSON.stringify(data ?? null);
    if (renderedKeys.get(node) !== key) setChildren(node, render());
    renderedKeys.set(node, key);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
    return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} seconds Unix time, or 0 if unknown. */
export function formatTime(seconds) {
    return seconds ? new Date(seconds * 1000).toLocaleString('sv') : 'unknown';
}
