/* A plugin's dialogs, and which of their fields apply. schemas/dialog.xsd describes the XML. */

/**
 * @typedef {object} Setting A setting in its text form. Other properties are passed through.
 * @property {string} name
 * @property {string} value For a table, one entry: `KEY=text` or `KEY:=JSON`.
 * @property {boolean} [withheld] The value is secret, so the host has not sent it.
 * @property {string} [hint] The non-secret part of a withheld value.
 *
 * @typedef {{field: string, patterns: RegExp | null, negated: boolean}} Condition
 * @typedef {{value: string, label: string}} Choice
 * @typedef {ReturnType<typeof readField>} Field
 * @typedef {{name: string, label: string, fields: Field[]}} Dialog
 * @typedef {{visible: boolean, required: boolean, defaultValue: string | null}} FieldState
 */

/**
 * @param {Element | undefined} parent
 * @param {string} tag
 */
function getChildren(parent, tag) {
    return [...(parent?.children ?? [])].filter((child) => child.tagName === tag);
}

/** @param {string} globs */
function globsToRegExp(globs) {
    const sources = globs
        .trim()
        .split(/ +/)
        .map((glob) =>
            glob
                .replace(/[.+^${}()|\\]/g, '\\$&')
                .replaceAll('*', '.*')
                .replaceAll('?', '.')
                .replaceAll('[!', '[^'),
        );
    return new RegExp(`^(?:${sources.join('|')})$`, 'is');
}

/**
 * @param {Element | undefined} parent
 * @returns {Condition[]}
 */
function readConditions(parent) {
    return [...(parent?.children ?? [])].map((condition) => {
        const globs = condition.getAttribute('is');
        return {
            field: condition.getAttribute('field') ?? '',
            patterns: globs === null ? null : globsToRegExp(globs),
            negated: condition.tagName === 'unless',
        };
    });
}

/**
 * @param {Element} node
 * @param {string} key The attribute that holds the value.
 * @returns {Choice}
 */
function readChoice(node, key) {
    return { value: node.getAttribute(key) ?? '', label: node.getAttribute('label') ?? '' };
}

/** @param {Element} node */
function readField(node) {
    const getAttribute = (/** @type {string} */ name) => node.getAttribute(name) ?? '';
    const [required] = getChildren(node, 'required');
    const staticDefaults = node.hasAttribute('default')
        ? [{ value: getAttribute('default'), when: [] }]
        : [];
    return {
        name: getAttribute('name'),
        label: getAttribute('label'),
        type: getAttribute('type'),
        group: getAttribute('group'),
        secret: getAttribute('secret'),
        repeat: getAttribute('repeat') === 'true',
        variables: getAttribute('variables') === 'true',
        advanced: getAttribute('advanced') === 'true',
        suggest: getAttribute('suggest') === 'true',
        other: getAttribute('other'),
        help: getChildren(node, 'help')[0]?.textContent ?? '',
        choices: getChildren(node, 'choice').map((choice) => readChoice(choice, 'value')),
        defaults: [
            ...getChildren(node, 'default').map((child) => ({
                value: child.getAttribute('value') ?? '',
                when: readConditions(child),
            })),
            ...staticDefaults,
        ],
        visibleWhen: readConditions(getChildren(node, 'visible')[0]),
        requiredWhen: required ? readConditions(required) : null,
    };
}

/**
 * @param {string[]} descriptors
 * @param {string} role
 * @returns {{dialogs: Dialog[], properties: Choice[]}}
 */
export function readDialogs(descriptors, role) {
    const roots = descriptors.map(
        (xml) => new DOMParser().parseFromString(xml, 'application/xml').documentElement,
    );
    return {
        dialogs: roots.map((root) => ({
            name: root.getAttribute('name') ?? '',
            label: root.getAttribute('label') ?? '',
            fields: getChildren(root, 'field')
                .filter((field) => ['both', role].includes(field.getAttribute('role') ?? 'both'))
                .map(readField),
        })),
        properties: roots
            .flatMap((root) => getChildren(root, 'property'))
            .map((property) => readChoice(property, 'name')),
    };
}

/**
 * Returns the setting's value in the canonical form that descriptors use.
 * @param {Field} field
 * @param {Setting} setting
 */
export function normalizeValue(field, { value, withheld, hint }) {
    const lowercase = value.trim().toLowerCase();
    if (withheld) return hint ?? '';
    if (field.type === 'boolean' && ['', 'true', 'yes', 'on', '1'].includes(lowercase))
        return 'true';
    if (field.type === 'boolean' && ['false', 'no', 'off', '0'].includes(lowercase)) return 'false';
    return field.choices.some((choice) => choice.value === lowercase) ? lowercase : value.trim();
}

/**
 * Evaluates the conditions of `fields` in order, as a plugin does. A hidden field counts as unset.
 * @param {Field[]} fields
 * @param {Setting[]} settings
 * @param {Record<string, string>} hostDefaults
 * @param {Set<string>} pinnedNames Fields that stay visible while set, regardless of their
 *     conditions.
 * @returns {Map<string, FieldState>}
 */
export function resolveFieldStates(fields, settings, hostDefaults, pinnedNames) {
    const setNames = new Set(settings.map((setting) => setting.name));
    const values = new Map(
        fields.map((field) => [
            field.name,
            settings
                .filter((setting) => setting.name === field.name)
                .map((setting) => normalizeValue(field, setting)),
        ]),
    );
    const isSatisfied = (/** @type {Condition} */ { field, patterns, negated }) =>
        negated !==
        (patterns
            ? (values.get(field) ?? []).some((value) => patterns.test(value))
            : setNames.has(field));
    /* Only the host can expand an environment variable, so one may match any pattern. */
    const mayBeSatisfied = (/** @type {Condition} */ condition) =>
        isSatisfied(condition) ||
        (values.get(condition.field) ?? []).some(
            (value) => condition.patterns && /^\$\{[A-Z0-9_]+\}$/.test(value),
        );

    return new Map(
        fields.map((field) => {
            const { name } = field;
            const visible =
                field.visibleWhen.every(mayBeSatisfied) ||
                (pinnedNames.has(name) && setNames.has(name));
            const defaultValue =
                hostDefaults[name] ??
                field.defaults.find((candidate) => candidate.when.every(isSatisfied))?.value ??
                null;
            if (!visible) setNames.delete(name);
            if (!setNames.has(name))
                values.set(name, visible && defaultValue !== null ? [defaultValue] : []);
            const required =
                defaultValue === null && (field.requiredWhen?.every(isSatisfied) ?? false);
            return [name, { visible, required, defaultValue }];
        }),
    );
}
