// Decides whether two lists of broker addresses, each HOST:PORT, name the same server or cluster.
'use strict';

const { lookup } = require('node:dns').promises;
const { setTimeout } = require('node:timers/promises');
const { getPlugin } = require('./plugin');

const LOOKUP_TIMEOUT_MS = 5000;
const LOCALHOST_ADDRESSES = ['127.0.0.1', '::1'];

/**
 * The plugin names a source "READER in VHOST at HOST:PORT", after its first url.
 * @param {import('./settings').Config} config
 * @returns {{reader: string, addresses: string[]}} no addresses if the settings are invalid
 */
exports.describeSource = function (config) {
    const matches = config.encodeForEachUrl()
        .map((bytes) => /^(.*) at (\S+)$/s.exec(getPlugin().addon.getSource(bytes)))
        .filter((match) => match !== null);
    return { reader: matches[0]?.[1] ?? '', addresses: matches.map((match) => match[2]) };
};

/** @param {string} host @returns {Promise<string[]>} empty if it cannot be resolved in time */
async function resolveHost(host) {
    const results = await Promise.race([
        lookup(host, { all: true }).catch(() => []),
        setTimeout(LOOKUP_TIMEOUT_MS, [], { ref: false }),
    ]);
    return results.map((result) => result.address);
}

/** @param {string} address @returns {Promise<string[]>} */
async function findAliases(address) {
    const colon = address.lastIndexOf(':'), port = address.slice(colon + 1);
    const name = address.slice(0, colon).replace(/^\[|\]$|\.$/g, '').toLowerCase();
    const hosts = [name, ...await resolveHost(name)];
    if (hosts.some((host) => LOCALHOST_ADDRESSES.includes(host))) hosts.push('localhost');
    return hosts.map((host) => (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`));
}

/**
 * @param {string[]} addresses
 * @returns {Promise<Set<string>>} `addresses` first, then the other spellings of each
 */
async function expandAddresses(addresses) {
    const aliases = await Promise.all(addresses.map(findAliases));
    return new Set([...addresses, ...aliases.flat()]);
}

/**
 * Two lists name one server if they share an address. Names are resolved only if none is shared
 * literally.
 * @template {{addresses: string[]}} Server
 * @param {Server[]} servers @param {string[]} addresses
 */
exports.findServer = async function (servers, addresses) {
    const exact = servers.find((server) =>
        server.addresses.some((address) => addresses.includes(address)));
    if (exact || !servers.length) return exact;
    const [aliases, ...known] = await Promise.all(
        [addresses, ...servers.map((server) => server.addresses)].map(expandAddresses));
    return servers.find((_, index) => !known[index].isDisjointFrom(aliases));
};

exports.expandAddresses = expandAddresses;
