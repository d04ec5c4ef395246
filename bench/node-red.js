// usage: node node-red.js consume|publish PACKAGE_DIR URL QUEUE COUNT BYTES
//
// Transfers COUNT messages through a real Node-RED with the nodes of the installed package in
// PACKAGE_DIR, at their default settings. Prints the seconds and the CPU seconds of that work.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

/** @type {any} its type declarations omit the runtime's registry and hooks */
const RED = require('node-red');

/** The maximum number of unconfirmed messages, the same as in the other clients. */
const WINDOW = 1000;

const [operation, packageDir, url, queue, ...numbers] = process.argv.slice(2);
const [count, bytes] = numbers.map(Number);

/** @param {string} message @returns {never} */
function exitWithError(message) {
    console.error(message);
    process.exit(1);
}

function buildFlows() {
    const node = { z: 'tab', connection: 'broker', settings: [{ name: 'queue', value: queue }] };
    return [
        { id: 'tab', type: 'tab' },
        { id: 'broker', type: 'warren-connection', settings: [{ name: 'url', value: url }] },
        ...operation === 'consume' ? [
            { ...node, id: 'connector', type: 'warren-in', wires: [['last']] },
            { z: 'tab', id: 'last', type: 'warren-finish' },
        ] : [
            { z: 'tab', id: 'source', type: 'junction', wires: [['connector']] },
            { ...node, id: 'connector', type: 'warren-out', wires: [['last']] },
            { z: 'tab', id: 'last', type: 'junction', wires: [] },
        ],
    ];
}

/**
 * Resolves once the warren node is connected.
 * @param {string} userDir
 */
function startNodeRed(userDir) {
    fs.mkdirSync(path.join(userDir, 'node_modules'));
    fs.symlinkSync(path.resolve(packageDir),
        path.join(userDir, 'node_modules/node-red-contrib-warren'));
    fs.writeFileSync(path.join(userDir, 'flows.json'), JSON.stringify(buildFlows()));
    const onError = (/** @type {{msg: unknown}} */ entry) => exitWithError(String(entry.msg));
    RED.init({
        userDir, flowFile: 'flows.json', credentialSecret: false, httpAdminRoot: false,
        httpNodeRoot: false, telemetry: { enabled: false },
        logging: { console: { level: 'off' }, errors: { level: 'error', handler: () => onError } },
    });
    return new Promise((resolve, reject) => {
        RED.events.on('node-status', (/** @type {any} */ { status }) => {
            if (status?.fill === 'green') resolve(undefined);
            if (status?.fill === 'red') exitWithError(status.text);
        });
        RED.start().catch(reject);
    });
}

/** Resolves once the last node has received `count` messages. */
function transferMessages() {
    const source = RED.nodes.getNode('source'), payload = Buffer.alloc(bytes, 'x');
    let sent = 0, arrived = 0;
    const send = () => source && sent++ < count && source.send({ payload });
    return new Promise((resolve) => {
        const last = RED.nodes.getNode('last'), receive = last.receive;
        last.receive = (/** @type {{payload: {length: number}}} */ msg) => {
            receive.call(last, msg);
            if (++arrived === count) resolve(undefined);
            else send();
        };
        for (let i = 0; i < WINDOW; i++) send();
    });
}

async function main() {
    if (!['consume', 'publish'].includes(operation) || !(count > 0) || !(bytes >= 0)) {
        exitWithError('usage: node node-red.js consume|publish PACKAGE_DIR URL QUEUE COUNT BYTES');
    }
    const userDir = fs.mkdtempSync(path.join(os.tmpdir(), 'warren-bench-'));
    process.on('exit', () => fs.rmSync(userDir, { recursive: true }));
    await startNodeRed(userDir);
    const startTime = performance.now(), cpuBefore = process.cpuUsage();
    await transferMessages();
    await RED.stop(); // the last acknowledgements are part of the work
    const { user, system } = process.cpuUsage(cpuBefore);
    console.log((performance.now() - startTime) / 1e3, (user + system) / 1e6);
}

main().then(() => process.exit(), (error) => exitWithError(error.stack));
