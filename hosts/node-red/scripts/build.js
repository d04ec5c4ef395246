// Compiles the addon against the headers of the Node that runs this. node-gyp would download them.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** @param {string} message @returns {never} */
function fail(message) {
    console.error(`node-red-contrib-warren: ${message}`);
    process.exit(1);
}

const addon = path.join(__dirname, '../addon');
const prefix = process.env.npm_config_nodedir || path.join(process.execPath, '../..');
const headers = path.join(prefix, 'include/node');
if (!fs.existsSync(path.join(headers, 'node_api.h'))) {
    fail(`Node's headers are not in ${headers}: install them, ` +
        'or set npm_config_nodedir to the directory that contains include/node');
}

const libraries = spawnSync(process.env.PKG_CONFIG || 'pkg-config',
    ['--cflags', '--libs', 'jansson >= 2.14', 'libxml-2.0'], { encoding: 'utf8' });
if (libraries.status !== 0) {
    fail('the addon needs pkg-config and the development files of Jansson and libxml2: ' +
        (libraries.error?.message ?? libraries.stderr));
}

const [compiler, ...flags] = `${process.env.CC || 'cc'} ${process.env.CFLAGS ?? '-O2'}`
    .trim().split(/\s+/);
const sources = fs.globSync('**/*.c', { cwd: addon });
const { error, status } = spawnSync(compiler, [
    ...flags, '-std=c23', '-D_GNU_SOURCE', '-shared', '-fPIC', '-fvisibility=hidden',
    '-fstack-protector-strong', '-pthread', '-I.', '-iquote', 'base', '-iquote', 'settings',
    '-isystem', headers, '-o', 'warren.node', ...sources,
    ...libraries.stdout.trim().split(/\s+/), '-ldl',
], { cwd: addon, stdio: 'inherit' });
if (error) fail(`cannot run the C compiler (${error.message}): install one, or name it in CC`);
if (status !== 0) fail('the addon did not compile: it needs GCC 16, on PATH or in CC');
