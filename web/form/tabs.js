/* A tab list that shows one panel at a time. The arrow keys move between the tabs. */
import { createButton, createElement, generateId } from './dom.js';

export class Tabs {
    #tabs;

    /** @param {{label: string, panel: HTMLElement}[]} pages */
    constructor(pages) {
        this.panels = pages.map(({ panel }) => panel);
        this.#tabs = pages.map(({ label, panel }, index) => {
            const id = generateId();
            panel.id = generateId();
            panel.setAttribute('role', 'tabpanel');
            panel.setAttribute('aria-labelledby', id);
            return createButton(label, () => this.show(index), {
                id,
                role: 'tab',
                class: 'wf-tab',
                'aria-controls': panel.id,
                onkeydown: (/** @type {KeyboardEvent} */ event) =>
                    this.#handleKeyDown(index, event),
            });
        });
        this.node = createElement(
            'div',
            {},
            createElement(
                'div',
                { class: 'wf-tabs', role: 'tablist', hidden: pages.length < 2 },
                this.#tabs,
            ),
            this.panels,
        );
        this.show(0);
    }

    /** @param {number} selectedIndex */
    show(selectedIndex) {
        this.#tabs.forEach((tab, index) => {
            tab.setAttribute('aria-selected', String(index === selectedIndex));
            tab.tabIndex = index === selectedIndex ? 0 : -1;
            this.panels[index].hidden = index !== selectedIndex;
        });
    }

    /** @param {(panel: HTMLElement) => boolean} isInvalid */
    markInvalid(isInvalid) {
        this.#tabs.forEach((tab, index) =>
            tab.classList.toggle('wf-invalid', isInvalid(this.panels[index])),
        );
    }

    /**
     * @param {number} currentIndex
     * @param {KeyboardEvent} event
     */
    #handleKeyDown(currentIndex, event) {
        const count = this.#tabs.length;
        const targetIndex = {
            ArrowLeft: currentIndex + count - 1,
            ArrowRight: currentIndex + 1,
            Home: 0,
            End: count - 1,
        }[event.key];
        if (targetIndex === undefined) return;
        event.preventDefault();
        this.show(targetIndex % count);
        this.#tabs[targetIndex % count].focus();
    }
}
