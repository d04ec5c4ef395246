/* Polls the flows and their status every second, and keeps their recent rates. */
import { getErrorMessage } from '../../../../web/form/dom.js';
import { call } from './api.js';

/**
 * @import { ConnectorPart, FlowConfig } from './api.js'
 *
 * @typedef {{state: string, cause: string, received: number, done: number, retried: number,
 *     parked: number, rejected: number, confirmed: number, unconfirmed: number,
 *     unfinished: number, deduplicated: number}} Health
 * @typedef {{time: number, level: string, text: string}} LogLine
 * @typedef {{state: string, running: boolean, stopping: boolean, failed: boolean, version?: string,
 *     failedCount: number | null, pid?: number, outdated?: boolean, reloads?: boolean,
 *     loadError?: string,
 *     lastError?: LogLine, log?: LogLine[]} & Partial<Record<ConnectorPart, Health>>} Status
 * @typedef {{time: number, done: number, failed: number}} Sample Totals, or rates per second.
 * @typedef {{file: string, version: string, flow?: FlowConfig, error?: string, status?: Status,
 *     rates: Sample[]}} FlowEntry
 */

const INTERVAL_MS = 1000;
export const HISTORY_MS = 60_000;

/** @type {Map<string, Sample[]>} */
const samplesByFile = new Map();
/** @type {{onUpdate: (entries: FlowEntry[]) => void, log?: string} | null} */
let subscriber = null;
let timer = 0,
    latestPollId = 0;

/** @param {FlowEntry} entry */
function addRates(entry) {
    const health = entry.status?.input,
        time = performance.now();
    const samples = (samplesByFile.get(entry.file) ?? []).filter(
        (sample) => sample.time > time - HISTORY_MS - 2 * INTERVAL_MS,
    );
    const sample = {
        time,
        done: health?.done ?? 0,
        failed: health ? health.retried + health.parked + health.rejected : 0,
    };
    /* A poll right after an action has so short an interval that one message would be a spike. */
    if (time - (samples.at(-1)?.time ?? -INTERVAL_MS) >= INTERVAL_MS / 2) samples.push(sample);
    samplesByFile.set(entry.file, samples);
    entry.rates = samples.slice(1).map((current, index) => {
        const getRate = (/** @type {'done' | 'failed'} */ key) =>
            (Math.max(current[key] - samples[index][key], 0) * 1000) /
            (current.time - samples[index].time);
        return { time: current.time, done: getRate('done'), failed: getRate('failed') };
    });
}

/** Fetches and returns the flows, and schedules the next poll in `INTERVAL_MS`. */
export async function pollFlows() {
    const errorBanner = /** @type {HTMLElement} */ (document.getElementById('api-error'));
    const pollId = ++latestPollId;
    clearTimeout(timer);
    try {
        /** @type {{flows: FlowEntry[]}} */
        const { flows } = await call('flows', { log: subscriber?.log });
        errorBanner.hidden = true;
        if (pollId === latestPollId) {
            flows.forEach(addRates);
            subscriber?.onUpdate(flows);
        }
        return flows;
    } catch (error) {
        errorBanner.textContent = getErrorMessage(error);
        errorBanner.hidden = false;
        return [];
    } finally {
        if (pollId === latestPollId) timer = window.setTimeout(pollFlows, INTERVAL_MS);
    }
}

/**
 * Calls `onUpdate` with the result of each poll until `signal` is aborted.
 * @param {AbortSignal} signal
 * @param {(entries: FlowEntry[]) => void} onUpdate
 * @param {string} [log] The file of the flow whose log to fetch.
 */
export function subscribeToFlows(signal, onUpdate, log) {
    if (signal.aborted) return;
    subscriber = { onUpdate, log };
    signal.addEventListener('abort', () => (subscriber = null));
    pollFlows();
}

/** @param {FlowEntry} entry */
export function getFlowName({ file, flow }) {
    return flow?.name || file.slice(0, -'.xml'.length);
}
