/* The Test connection button, and the list of steps that the test reports. */
import { createButton, createElement, getErrorMessage, setChildren } from './dom.js';

/**
 * @typedef {object} Step
 * @property {string} result
 * @property {string} name
 * @property {string} detail
 * @property {string[] | null} [settings] The names of the settings to change after a failure.
 * @property {string | null} [setting] The same as text, shown if none of them has a visible field.
 */

/**
 * @param {() => Promise<Step[]>} runTest
 * @param {(setting: string) => HTMLElement | false} createFieldLink Returns false if the field is
 *     not visible.
 * @returns {{node: HTMLElement, markOutdated(): void}}
 */
export function createConnectionTest(runTest, createFieldLink) {
    const summary = createElement('span', { class: 'wf-test-summary', role: 'status' });
    const list = createElement('ol', { class: 'wf-steps' });
    let isOutdated = false;
    const setSummary = (/** @type {string} */ result, /** @type {string} */ text) => {
        summary.dataset.result = result;
        summary.textContent = text;
    };
    const renderStep = (/** @type {Step} */ { result, name, detail, setting, settings }) => {
        const links = settings?.map(createFieldLink).filter(Boolean) ?? [];
        return createElement(
            'li',
            { 'data-result': result },
            createElement('span', { class: 'wf-result' }, result),
            createElement('strong', {}, name),
            createElement(
                'span',
                { class: 'wf-detail' },
                detail,
                links.length ? links : setting && ` Setting to change: ${setting}`,
            ),
        );
    };
    const testButton = createButton('Test connection', async () => {
        if (testButton.getAttribute('aria-disabled') === 'true') return;
        testButton.setAttribute('aria-disabled', 'true'); /* `disabled` would drop the focus */
        isOutdated = false;
        setChildren(list);
        setSummary('', 'Testing…');
        try {
            const steps = await runTest();
            const hasFailed = steps.some((step) => step.result === 'failed');
            const caveat = steps.some((step) => step.result === 'unverified')
                ? ' Only a run can show the unverified steps.'
                : '';
            setChildren(list, steps.map(renderStep));
            setSummary(
                hasFailed ? 'failed' : 'passed',
                hasFailed ? 'The test failed.' : `The test passed.${caveat}`,
            );
        } catch (error) {
            setSummary('failed', getErrorMessage(error));
        }
        testButton.setAttribute('aria-disabled', 'false');
        if (isOutdated) markOutdated();
    });
    const markOutdated = () => {
        isOutdated = true;
        if (list.firstChild) setSummary('', 'The settings have changed since this test.');
    };
    return {
        node: createElement(
            'div',
            { class: 'wf-connection-test' },
            createElement('div', { class: 'wf-line' }, testButton, summary),
            list,
        ),
        markOutdated,
    };
}
