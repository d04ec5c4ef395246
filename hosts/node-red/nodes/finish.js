// The finish node: sets the result of the runs that a message carries.
'use strict';

const { Verdict } = require('../lib/abi');
const { toBody } = require('../lib/messages');
const { formatNodeName } = require('../lib/run');
const { recordResult } = require('../lib/tracker');

/** @typedef {import('../lib/internals').Node} Node */
/** @typedef {import('../lib/messages').Msg} Msg */
/** @typedef {(node: Node, msg: Msg) => import('../lib/run').Result} ResultFactory */

const DONE = { verdict: Verdict.done, reason: '' };

/** @param {number} verdict @returns {ResultFactory} */
const createFactory = (verdict) => (node, { error }) => {
    const cause = error?.message ?? error;
    const reason = typeof cause === 'string' ? cause : `ended by ${formatNodeName(node)}`;
    return { verdict, reason };
};

/** @type {Map<string, ResultFactory>} */
const RESULT_FACTORIES = new Map(Object.entries({
    done: () => DONE,
    reply: /** @type {ResultFactory} */ (_, msg) => ({ ...DONE, reply: toBody(msg.payload) }),
    failed: createFactory(Verdict.failed),
    invalid: createFactory(Verdict.invalid),
    later: createFactory(Verdict.later),
}));

/** @param {Node} node @param {{verdict?: string}} definition */
exports.setUpFinish = function (node, { verdict = 'done' }) {
    const createResult = RESULT_FACTORIES.get(verdict);
    const errorText =
        `verdict: "${verdict}" is not one of ${[...RESULT_FACTORIES.keys()].join(', ')}`;
    if (!createResult) {
        node.status({ fill: 'red', shape: 'dot', text: errorText });
        node.error(errorText);
    }
    let hasWarned = false;
    node.on('input', (/** @type {Msg} */ msg, _, done) => {
        if (!createResult) return done(new Error(errorText));
        // If `_warren` maps to no run, that run has ended, which is already logged.
        const hasRuns = recordResult(msg, createResult(node, msg));
        if (!hasRuns && msg._warren === undefined && !hasWarned) {
            hasWarned = true;
            node.warn('a message belongs to no run: it came from no input, or its run has ended');
        }
        done();
    });
};
