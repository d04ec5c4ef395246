// A minimal amqplib client, with acks and confirms. Prints "SECONDS CPU_SECONDS", excluding
// Node's startup and the connection handshake.
// usage: node amqplib.js publish|consume URL QUEUE COUNT BYTES
'use strict';

/**
 * The subset of an amqplib channel that this file uses.
 * @typedef {object} Channel
 * @property {(count: number) => Promise<unknown>} prefetch
 * @property {(queue: string, onMessage: (message: {content: Buffer}) => void) => unknown} consume
 * @property {(message: object) => void} ack
 * @property {(queue: string, body: Buffer, options: object,
 *             onConfirm: (error: Error | null) => void) => boolean} sendToQueue
 * @property {() => Promise<void>} close
 */
/** @typedef {{queue: string, count: number, bytes: number}} Workload */

const WINDOW = 1000;

/**
 * @param {Channel} channel
 * @param {Workload} workload
 * @returns {Promise<void>}
 */
function publish(channel, { queue, count, bytes }) {
    const body = Buffer.alloc(bytes, 'x');
    const options = { persistent: true, mandatory: true };
    let sent = 0;
    let confirmed = 0;
    return new Promise((resolve, reject) => {
        /** @param {Error | null} error */
        function onConfirm(error) {
            if (error) reject(error);
            else if (++confirmed === count) resolve();
            else fillWindow();
        }
        function fillWindow() {
            for (; sent < Math.min(confirmed + WINDOW, count); sent++)
                channel.sendToQueue(queue, body, options, onConfirm);
        }
        fillWindow();
    });
}

/**
 * @param {Channel} channel
 * @param {Workload} workload
 * @returns {Promise<void>}
 */
async function consume(channel, { queue, count, bytes }) {
    let received = 0;
    await channel.prefetch(WINDOW);
    return new Promise((resolve, reject) => {
        channel.consume(queue, (message) => {
            channel.ack(message);
            const { length } = message.content;
            if (length !== bytes) reject(new Error(`received ${length} bytes, expected ${bytes}`));
            else if (++received === count) resolve();
        });
    });
}

async function main() {
    const [operation, url, queue, count, bytes] = process.argv.slice(2);
    const connection = await require('amqplib').connect(url, { noDelay: true });
    /** @type {Channel} */
    const channel = await connection.createConfirmChannel();

    const start = performance.now();
    const cpuBefore = process.cpuUsage();
    const workload = { queue, count: Number(count), bytes: Number(bytes) };
    await (operation === 'publish' ? publish : consume)(channel, workload);
    await channel.close();
    const cpu = process.cpuUsage(cpuBefore);
    console.log((performance.now() - start) / 1e3, (cpu.user + cpu.system) / 1e6);
    await connection.close();
}

main();
