// The nodes in Node-RED's editor. Their settings are drawn by warren's own form, in dialog.js.
(function () {
    'use strict';

    /** @type {any} */
    const { RED } = window;

    /** @typedef {import('./dialog.js').EditedNode} EditedNode */
    /** @typedef {import('./dialog.js').Dialog} Dialog */

    /** As many as lib/settings.js has. */
    const SECRET_SLOTS = Array.from({ length: 16 }, (_, index) => `secret${index + 1}`);

    /** @param {EditedNode} node @param {...string} names @returns {string | undefined} */
    function findFirstValue({ settings = [] }, ...names) {
        const setting = names.map((name) => settings.find((each) => each.name === name))
            .find(Boolean);
        return setting?.hint ?? setting?.value;
    }

    /**
     * The handlers of a node that has settings.
     * @param {'input' | 'output' | 'connection'} kind
     */
    function createEditHandlers(kind) {
        /** @type {Dialog | undefined} */
        let dialog;
        return {
            /** @this {EditedNode} */
            async oneditprepare() {
                dialog = undefined;
                const container = /** @type {HTMLElement} */ (
                    document.getElementById(`warren-${kind}`));
                try {
                    const { Dialog } = await import('./dialog.js');
                    dialog = await Dialog.open(container, this, kind, SECRET_SLOTS);
                } catch (error) {
                    container.textContent = `The settings cannot be shown: ${
                        /** @type {Error} */ (error).message}`;
                }
            },
            oneditsave: () => dialog?.save(),
        };
    }

    const appearance = { category: 'network', color: '#f6b98a' };
    const name = { value: '' }, settings = { value: [] };
    const defaults = {
        name, settings, connection: { value: '', type: 'warren-connection' },
        format: { value: 'auto' },
    };
    /** @this {EditedNode} */
    function labelStyle() {
        return this.name ? 'node_label_italic' : '';
    }

    RED.nodes.registerType('warren-connection', {
        ...createEditHandlers('connection'),
        category: 'config',
        defaults: { name, settings },
        credentials: Object.fromEntries(SECRET_SLOTS.map((slot) => [slot, { type: 'password' }])),
        /** @this {EditedNode} */
        label() {
            return this.name || findFirstValue(this, 'url') || 'localhost';
        },
    });

    RED.nodes.registerType('warren-in', {
        ...appearance, ...createEditHandlers('input'), defaults, labelStyle,
        paletteLabel: 'rabbitmq in', icon: 'bridge.svg', inputs: 0, outputs: 1,
        /** @this {EditedNode} */
        label() {
            return this.name || findFirstValue(this, 'queue', 'exchange') || 'rabbitmq in';
        },
    });

    RED.nodes.registerType('warren-out', {
        ...appearance, ...createEditHandlers('output'), defaults, labelStyle,
        paletteLabel: 'rabbitmq out', icon: 'bridge.svg', align: 'right', inputs: 1, outputs: 1,
        outputLabels: ['confirmed, or the reply'],
        /** @this {EditedNode} */
        label() {
            return this.name || findFirstValue(this, 'exchange', 'queue') || 'rabbitmq out';
        },
    });

    RED.nodes.registerType('warren-finish', {
        ...appearance, labelStyle,
        defaults: { name, verdict: { value: 'done' } },
        paletteLabel: 'finish', icon: 'font-awesome/fa-flag-checkered', align: 'right', inputs: 1,
        outputs: 0,
        /** @this {EditedNode & {verdict?: string}} */
        label() {
            const { verdict = 'done' } = this;
            return this.name || (verdict === 'done' ? 'finish' : `finish: ${verdict}`);
        },
    });
}());
