/* Builds elements. Strings always become text nodes, so they cannot inject markup. */

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [attributes] A function is a listener, such as `onclick`.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === 'function')
            node.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
        else if (value !== false && value !== undefined && value !== null)
            node.setAttribute(name, value === true ? '' : String(value));
    }
    return setChildren(node, ...children);
}

/**
 * Replaces the children of `parent`. Falsy children other than 0 are omitted.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function setChildren(parent, ...children) {
    parent.replaceChildren(
        ...children
            .flat()
            .filter((child) => child || child === 0)
            .map((child) => (child instanceof Node ? child : String(child))),
    );
    return parent;
}

/**
 * The second click of a double click is ignored: by then, another button may be under the pointer.
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 * @param {Record<string, unknown>} [attributes]
 */
export function createButton(label, onclick, attributes = {}) {
    const onFirstClick = (/** @type {MouseEvent} */ event) => {
        if (event.detail <= 1) onclick(event);
    };
    return createElement(
        'button',
        { type: 'button', class: 'wf-button', onclick: onFirstClick, ...attributes },
        label,
    );
}

/** @param {Record<string, unknown>} attributes */
export function createTextInput(attributes) {
    return createElement('input', {
        type: 'text',
        class: 'wf-input',
        spellcheck: 'false',
        autocomplete: 'off',
        autocapitalize: 'off',
        ...attributes,
    });
}

/**
 * @param {{value: string, label: string}[]} choices
 * @param {string} value
 * @param {Record<string, unknown>} attributes
 */
export function createSelect(choices, value, attributes) {
    return createElement(
        'select',
        { class: 'wf-input', ...attributes },
        choices.map((choice) =>
            createElement(
                'option',
                { value: choice.value, selected: choice.value === value },
                choice.label,
            ),
        ),
    );
}

let lastId = 0;

export function generateId() {
    return `wf-${++lastId}`;
}

/** @param {unknown} error */
export function getErrorMessage(error) {
    return error instanceof Error ? error.message : String(error);
}
