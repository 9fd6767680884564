'use strict'
const js = require('@eslint/js')

module.exports = [{
  ...js.configs.recommended,
  languageOptions: { sourceType: 'commonjs', globals: Object.fromEntries(['URL', 'console', 'process', 'setImmediate', 'setTimeout'].map(name => [name, 'readonly'])) }
}]
