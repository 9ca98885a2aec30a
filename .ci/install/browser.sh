#!/usr/bin/env bash
# Installs Chromium, the library that drives it, and the linter for the pages' script.
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}
packages=(playwright-core@1.66.1 eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1)

if ! command -v chromium >/dev/null; then
  bash "$(dirname "$0")/../apt.sh" chromium
fi

mkdir -p "$tools/bin" "$tools/browser"
if [[ ! -f $tools/browser/installed || $(<"$tools/browser/installed") != "${packages[*]}" ]]; then
  npm install --silent --no-audit --no-fund --save-exact --prefix "$tools/browser" "${packages[@]}"
  echo "${packages[*]}" >"$tools/browser/installed"
fi
ln -sf "$(command -v chromium)" "$tools/bin/chromium"
ln -sf ../browser/node_modules/.bin/eslint "$tools/bin/eslint"
