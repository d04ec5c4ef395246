// usage: shared-files.js copy|remove
// The files shared with the rest of warren are in the package's directory only during `npm pack`.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const SOURCES = {
    'LICENSE': '../../LICENSE',
    'addon/base': '../../lib/base',
    'addon/settings': '../../lib/settings',
    'addon/warren': '../../include/warren',
    'resources/form': '../../web/form',
};

process.chdir(path.join(__dirname, '..'));
for (const [copy, source] of Object.entries(SOURCES)) {
    fs.rmSync(copy, { recursive: true, force: true });
    if (process.argv[2] === 'copy') fs.cpSync(source, copy, { recursive: true });
}
