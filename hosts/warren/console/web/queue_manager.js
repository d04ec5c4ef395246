/* The Queue Manager page: selects a flow and a filter, and shows the failed runs that match. */
import {
    createButton,
    createElement,
    createSelect,
    createTextInput,
    setChildren,
} from '../../../../web/form/dom.js';
import { FailureList } from './failure_list.js';
import { getFlowName, pollFlows } from './status_poller.js';
import { UnassignedReport } from './unassigned.js';
import { createHeading, getPageUrl } from './widgets.js';

const ALL_STORED = '*';
const HOUR = 3600;
const DAY = 24 * HOUR;
const AGE_FILTERS = [
    { label: 'Any time', filter: {} },
    { label: 'In the last hour', filter: { newer: HOUR } },
    { label: 'In the last day', filter: { newer: DAY } },
    { label: 'Over a day ago', filter: { older: DAY } },
    { label: 'Over a week ago', filter: { older: 7 * DAY } },
];

/** @param {import('./widgets.js').PageContext} context */
export async function showQueueManager({ page, file }) {
    const entries = (await pollFlows()).filter(({ flow }) => flow);
    const selectedFile = file || (entries[0]?.file ?? ALL_STORED);
    const failureList = new FailureList(selectedFile === ALL_STORED ? undefined : selectedFile);
    const flows = createSelect(
        [
            ...entries.map((candidate) => ({
                value: candidate.file,
                label: getFlowName(candidate),
            })),
            { value: ALL_STORED, label: 'All stored on this machine' },
        ],
        selectedFile,
        { onchange: () => (location.hash = getPageUrl('failed', flows.value)) },
    );
    const reload = () =>
        Promise.all([
            unassigned.load(),
            failureList.applyFilter({
                reason: reason.value,
                ...AGE_FILTERS[age.selectedIndex].filter,
            }),
        ]);
    const entry = entries.find((candidate) => candidate.file === selectedFile);
    /** @type {UnassignedReport} */
    const unassigned = new UnassignedReport(
        entry && { file: selectedFile, name: getFlowName(entry) },
        reload,
    );
    const reason = createTextInput({ type: 'search', placeholder: 'Any', onchange: reload });
    const age = createSelect(
        AGE_FILTERS.map(({ label }) => ({ value: label, label })),
        '',
        { onchange: reload },
    );
    /** @type {[string, HTMLElement][]} */
    const filters = [
        ['Flow', flows],
        ['Reason contains', reason],
        ['Failed', age],
    ];
    setChildren(
        page,
        createHeading(
            'Queue Manager',
            'Runs that have failed permanently. A restored run returns to its own flow only.',
            createButton('Refresh', reload),
        ),
        createElement(
            'div',
            { class: 'filters' },
            filters.map(([label, input], index) =>
                createElement(
                    'div',
                    {},
                    createElement('label', { for: (input.id = `filter-${index}`) }, label),
                    input,
                ),
            ),
        ),
        unassigned.node,
        failureList.errorAlert,
        failureList.list,
    );
    await reload();
}
