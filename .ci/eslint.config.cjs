const { recommended } = require("@eslint/js").configs;
const globals = require("globals");

module.exports = [
  { ignores: ["target/"] },
  recommended,
  { files: ["crates/server/assets/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["**/*.mjs", "**/*.cjs"], languageOptions: { globals: globals.node } },
];
