/* ./dev lint installs these, and puts them on NODE_PATH. */
const { configs } = require('@eslint/js');
const globals = require('globals');

const IN_BROWSER = ['web/form/**', 'hosts/warren/console/web/**', 'hosts/node-red/resources/**'];

module.exports = [
    { ignores: ['build/'] },
    configs.recommended,
    { rules: { 'max-len': ['error', 100], eqeqeq: 'error', 'prefer-const': 'error' } },
    { files: IN_BROWSER, languageOptions: { globals: globals.browser } },
    { ignores: IN_BROWSER, languageOptions: { sourceType: 'commonjs', globals: globals.node } },
    {
        /* Users' text must stay text, so nothing may parse a string as markup. */
        rules: {
            'no-restricted-properties': ['error', { property: 'innerHTML' },
                { property: 'outerHTML' }, { property: 'insertAdjacentHTML' }],
        },
    },
];
