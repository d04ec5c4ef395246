/* The diagram of a flow's stages (exchange, queue, workflow, outputs) and their live states. */
import { createElement } from '../../../../web/form/dom.js';
import { listOutputParts } from './api.js';

/**
 * @import { ConnectorConfig, FlowConfig } from './api.js'
 * @import { Status } from './status_poller.js'
 */

/**
 * @param {ConnectorConfig | undefined} connector
 * @param {string} name
 */
export function getSettingValues(connector, name) {
    return (
        connector?.settings.filter((setting) => setting.name === name).map(({ value }) => value) ??
        []
    );
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {string} detail
 * @param {string} [state]
 */
function renderStage(kind, name, detail, state) {
    return createElement(
        'li',
        { 'data-state': state },
        createElement('span', { class: 'kind' }, kind, state && state !== 'ready' && ` · ${state}`),
        createElement('strong', { title: name }, name),
        createElement('span', { title: detail }, detail),
    );
}

/** @param {ConnectorConfig} connector */
function describeRequest(connector) {
    const [method = 'POST'] = getSettingValues(connector, 'method'),
        [url = ''] = getSettingValues(connector, 'url');
    return `${method.toUpperCase()} ${url}`;
}

/**
 * @param {ConnectorConfig} output
 * @param {string} [state]
 */
function renderOutputStage(output, state) {
    const [name] = ['exchange', 'queue', 'routing-key', 'table'].flatMap((setting) =>
        getSettingValues(output, setting),
    );
    const stage = renderStage(
        output.name ? `Output ${output.name}` : 'Output',
        name ?? (output.plugin === 'http' ? describeRequest(output) : output.plugin),
        output.plugin,
        state,
    );
    stage.classList.add('output');
    return stage;
}

/**
 * @param {FlowConfig} flow
 * @param {Status} [status]
 */
function renderWorkflowStage({ run, call }, status) {
    const inputState = status?.input?.state,
        callState = status?.call?.state ?? 'ready';
    const state = inputState === 'ready' || inputState === 'paused' ? inputState : undefined;
    if (call)
        return renderStage(
            'Workflow',
            describeRequest(call),
            `a call with ${call.plugin}`,
            callState === 'ready' ? state : callState,
        );
    return renderStage(
        'Workflow',
        run?.command ?? 'none',
        run ? (run.worker ? 'a worker' : 'a command for each run') : 'messages pass unchanged',
        state,
    );
}

/**
 * @param {FlowConfig} flow
 * @param {Status} [status]
 */
export function renderFlowDiagram(flow, status) {
    const { input } = flow;
    const outputStages = listOutputParts(flow).map(
        (part) => flow[part] && renderOutputStage(flow[part], status?.[part]?.state),
    );
    const [exchange] = getSettingValues(input, 'exchange'),
        [queue] = getSettingValues(input, 'queue');
    const [exchangeType] = getSettingValues(input, 'exchange-type');
    const filter = [
        ...getSettingValues(input, 'routing-key'),
        ...getSettingValues(input, 'header'),
    ].join(', ');
    const state = status?.input?.state,
        isPaused = state === 'paused';
    return createElement(
        'ol',
        { class: 'diagram', 'aria-label': 'Message path' },
        renderStage(
            'Exchange',
            exchange ?? 'default',
            [exchangeType, filter].filter(Boolean).join(': ') || 'by the queue’s name',
            state && (state === 'ready' || isPaused ? 'ready' : undefined),
        ),
        renderStage(
            'Queue',
            queue ?? 'named by the broker',
            getSettingValues(input, 'queue-type')[0] ?? input?.plugin ?? '',
            isPaused ? 'ready' : state,
        ),
        renderWorkflowStage(flow, status),
        outputStages.length
            ? outputStages
            : renderStage(
                  'Output',
                  'terminal',
                  'of warren ui',
                  state === 'ready' ? state : undefined,
              ),
    );
}
