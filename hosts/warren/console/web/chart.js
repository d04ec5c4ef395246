/* The chart of a flow's message rates over the last minute. */
import { createElement } from '../../../../web/form/dom.js';
import { HISTORY_MS } from './status_poller.js';

/** @import { Sample } from './status_poller.js' */

const WIDTH = 240,
    HEIGHT = 48;

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function createSvgElement(tag, attributes) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    return node;
}

/** @param {number} rate */
function formatRate(rate) {
    return rate.toLocaleString('en', { maximumFractionDigits: rate < 10 ? 1 : 0 });
}

/** @param {Sample[]} rates */
export function renderChart(rates) {
    const lastSample = rates.at(-1) ?? { time: 0, done: 0, failed: 0 };
    const peak = Math.max(0, ...rates.flatMap(({ done, failed }) => [done, failed]));
    const getPoints = (/** @type {'done' | 'failed'} */ key) =>
        rates.map((sample) => [
            WIDTH * (1 - (lastSample.time - sample.time) / HISTORY_MS),
            HEIGHT - 1 - ((HEIGHT - 4) * sample[key]) / Math.max(peak, 1),
        ]);
    const done = getPoints('done');
    const plot = createSvgElement('svg', {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: 'none',
        'aria-hidden': 'true',
    });
    if (rates.length)
        plot.append(
            createSvgElement('polygon', {
                points: [[done[0][0], HEIGHT], ...done, [WIDTH, HEIGHT]].join(' '),
            }),
            createSvgElement('polyline', { class: 'done', points: done.join(' ') }),
        );
    if (rates.some(({ failed }) => failed))
        plot.append(
            createSvgElement('polyline', {
                class: 'failed',
                points: getPoints('failed').join(' '),
            }),
        );
    return createElement(
        'figure',
        { class: 'chart' },
        plot,
        createElement(
            'figcaption',
            {},
            createElement('span', { class: 'done' }, `${formatRate(lastSample.done)} done/s`),
            createElement('span', { class: 'failed' }, `${formatRate(lastSample.failed)} failed/s`),
            createElement('span', { class: 'peak' }, `peak ${formatRate(peak)} in 1 min`),
        ),
    );
}
