#!/bin/sh
# Installs the agent CLIs that the tests drive against a mock model. They stay off PATH, so that
# pawl's own search for an agent finds none.
set -eu

packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0"
agents="${PAWL_TEST_TOOLS:?name the folder to install into}/agents"

if [ -f "$agents/installed" ] && [ "$(cat "$agents/installed")" = "$packages" ]; then
    exit 0
fi

mkdir -p "$agents"
# shellcheck disable=SC2086 # one word for each package
npm install --prefix "$agents" --no-audit --no-fund --prefer-offline --save-exact $packages
for program in claude codex gemini; do
    ln -sf "node_modules/.bin/$program" "$agents/$program"
done
echo "$packages" > "$agents/installed"
