/* The router: shows the page that the URL fragment names. */
import { createElement, getErrorMessage, setChildren } from '../../../../web/form/dom.js';
import { showCredentials } from './credentials.js';
import { showEditor } from './editor.js';
import { showFlow } from './flow.js';
import { showFlows } from './flows.js';
import { showQueueManager } from './queue_manager.js';
import { askConfirmation, createErrorAlert } from './widgets.js';

/** @import { PageContext } from './widgets.js' */

/** @type {Record<string, [section: string, showPage: (context: PageContext) => Promise<void>]>} */
const PAGES = {
    flows: ['flows', showFlows],
    flow: ['flows', showFlow],
    new: ['flows', showEditor],
    edit: ['flows', showEditor],
    failed: ['failed', showQueueManager],
    credentials: ['credentials', showCredentials],
};

/** @type {{context: PageContext, controller: AbortController, hash: string} | undefined} */
let current;

async function showCurrentPage() {
    const { hash } = location,
        [, name, file = ''] = hash.split('/');
    const [section, showPage] = Object.hasOwn(PAGES, name) ? PAGES[name] : PAGES.flows;
    const page = createElement('div', { tabindex: -1 }),
        controller = new AbortController();
    const context = {
        page,
        file: decodeURIComponent(file),
        signal: controller.signal,
        hasUnsavedChanges: false,
    };
    current?.controller.abort();
    current = { context, controller, hash };

    document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
    for (const link of document.querySelectorAll('nav a'))
        link.ariaCurrent = link.getAttribute('href') === `#/${section}` ? 'page' : null;
    setChildren(/** @type {HTMLElement} */ (document.querySelector('main')), page);
    page.focus({ preventScroll: true });
    scrollTo(0, 0);
    await showPage(context).catch((error) =>
        setChildren(page, setChildren(createErrorAlert(), getErrorMessage(error))),
    );
}

addEventListener('hashchange', async () => {
    const targetHash = location.hash;
    if (current?.context.hasUnsavedChanges) {
        history.replaceState(null, '', current.hash);
        if (
            !(await askConfirmation('Leave without saving?', 'Your changes will be lost.', 'Leave'))
        )
            return;
        history.replaceState(null, '', targetHash);
    }
    showCurrentPage();
});
addEventListener('beforeunload', (event) => {
    if (current?.context.hasUnsavedChanges) event.preventDefault();
});
showCurrentPage();
