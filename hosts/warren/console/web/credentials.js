/* The Credentials Manager. Secrets are sent to the server, which never returns them. */
import {
    createButton,
    createElement,
    createSelect,
    createTextInput,
    setChildren,
} from '../../../../web/form/dom.js';
import { TextBox } from '../../../../web/form/text_box.js';
import { call, readBase64 } from './api.js';
import {
    PRIMARY,
    askConfirmation,
    createActionButton,
    createEmptyState,
    createErrorAlert,
    createField,
    createHeading,
    openDialog,
    showToast,
} from './widgets.js';

/**
 * @typedef {{name: string, login: string, description: string, file: boolean,
 *     'token-url'?: string, scope?: string}} Credential
 */

const TYPES = [
    { value: 'password', label: 'A password or a certificate' },
    { value: 'grant', label: 'An OAuth 2 client' },
];

/**
 * @param {Credential | null} existing
 * @param {() => Promise<void>} reloadList
 */
function openEditor(existing, reloadList) {
    const name = createTextInput({ value: existing?.name, readonly: existing !== null });
    const login = new TextBox(existing?.login ?? '', {});
    const secret = new TextBox('', {
        type: 'password',
        autocomplete: 'new-password',
        placeholder: existing && 'Stored (hidden)',
    });
    const file = createElement('input', { type: 'file' });
    const description = new TextBox(existing?.description ?? '', {}),
        errorAlert = createErrorAlert();
    const tokenUrl = createTextInput({ value: existing?.['token-url'] }),
        scope = createTextInput({ value: existing?.scope });
    /* The type is fixed once it is saved, so that a secret is never sent to the wrong party. */
    const type = createSelect(TYPES, existing?.['token-url'] ? 'grant' : 'password', {
        disabled: existing !== null,
        onchange: () => renderFields(),
    });
    const fields = createElement('div');
    const keepNote = existing ? ' Leave it empty to keep the stored one.' : '',
        fileNote = existing?.file ? ' One is stored.' : '';
    const createGrantFields = () => [
        createField('Token URL', tokenUrl, 'The endpoint for the client-credentials grant.'),
        createField('Client id', login.node),
        createField('Client secret', secret.node, keepNote),
        createField('Scope', scope, 'Optional: the scopes to request, separated by spaces.'),
        createField('File', file, `Optional: the PEM certificates to trust there.${fileNote}`),
    ];
    const createPasswordFields = () => [
        createField('Login', login.node),
        createField('Password', secret.node, `With a file, its passphrase.${keepNote}`),
        createField('File', file, `Optional: a truststore or keystore.${fileNote}`),
    ];
    const renderFields = () =>
        setChildren(fields, type.value === 'grant' ? createGrantFields() : createPasswordFields());
    const saveButton = createActionButton(
        'Save',
        errorAlert,
        async () => {
            const isGrant = type.value === 'grant';
            if (isGrant && !tokenUrl.value.trim()) throw new Error('The token URL is required.');
            await call('credential/save', {
                ...(isGrant && { tokenUrl: tokenUrl.value.trim(), scope: scope.value.trim() }),
                name: name.value.trim(),
                exists: existing !== null,
                login: login.isEdited ? login.value.trim() : undefined,
                description: description.isEdited ? description.value : undefined,
                secret: secret.isEdited ? secret.value : undefined,
                content: file.files?.length ? await readBase64(file.files[0]) : undefined,
            });
            dialog.close();
            showToast(`Saved ${name.value}. Flows use it from their next connect.`);
            await reloadList();
        },
        PRIMARY,
    );
    const dialog = openDialog(
        existing ? `Change ${existing.name}` : 'Add a credential',
        [
            createField('Name', name, 'The name that flows refer to: letters, digits and . _ - @'),
            createField('Type', type),
            renderFields(),
            createField('Description', description.node),
            errorAlert,
        ],
        [saveButton],
    );
    dialog.addEventListener('keydown', (event) => {
        if (
            event.key === 'Enter' &&
            !event.shiftKey &&
            event.target instanceof HTMLInputElement &&
            event.target !== file
        )
            saveButton.click();
    });
}

/** @param {import('./widgets.js').PageContext} context */
export async function showCredentials({ page }) {
    const list = createElement('div'),
        errorAlert = createErrorAlert();
    const removeCredential = async (/** @type {string} */ name) => {
        if (
            !(await askConfirmation(
                `Remove ${name}?`,
                'Flows that use it fail at their next connect.',
                'Remove it',
            ))
        )
            return;
        await call('credential/remove', { name });
        await reloadList();
    };
    const renderRow = (/** @type {Credential} */ credential) =>
        createElement(
            'tr',
            {},
            [
                createElement('strong', {}, credential.name),
                credential.login,
                credential['token-url'] ? 'OAuth 2' : credential.file ? 'file' : 'password',
                credential.description,
                createElement(
                    'div',
                    { class: 'actions' },
                    createButton('Change', () => openEditor(credential, reloadList), {
                        'aria-label': `Change ${credential.name}`,
                    }),
                    createActionButton(
                        'Remove',
                        errorAlert,
                        () => removeCredential(credential.name),
                        { 'aria-label': `Remove ${credential.name}` },
                    ),
                ),
            ].map((cell) => createElement('td', {}, cell)),
        );
    const reloadList = async () => {
        /** @type {{credentials: Credential[]}} */
        const { credentials } = await call('credentials');
        setChildren(
            list,
            credentials.length
                ? createElement(
                      'section',
                      { class: 'card' },
                      createElement(
                          'table',
                          { class: 'credentials' },
                          createElement(
                              'thead',
                              {},
                              createElement(
                                  'tr',
                                  {},
                                  ['Name', 'Login', 'Type', 'Description', 'Actions'].map((title) =>
                                      createElement('th', { scope: 'col' }, title),
                                  ),
                              ),
                          ),
                          createElement('tbody', {}, credentials.map(renderRow)),
                      ),
                  )
                : createEmptyState(
                      'No credentials yet',
                      'A flow that names a stored credential has no password in its file, and ' +
                          'needs no change when the password does.',
                  ),
        );
    };
    setChildren(
        page,
        createHeading(
            'Credentials Manager',
            'Logins and certificates, encrypted on this machine. A stored secret ' +
                'is never shown again.',
            createButton('Add a credential', () => openEditor(null, reloadList), PRIMARY),
        ),
        errorAlert,
        list,
    );
    await reloadList();
}
