#!/usr/bin/env bash
# Installs the checkers of licences and of the GitHub Actions example into $PAWL_TEST_TOOLS.
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}
pins=(cargo-deny=0.19.0 actionlint=1.7.12)
stamp="$tools/.linters.pins"
[[ -f $stamp && $(<"$stamp") == "${pins[*]}" ]] && exit

rm -rf "$tools/linters"
micromamba create --quiet --yes --prefix "$tools/linters" --channel conda-forge "${pins[@]}"
mkdir -p "$tools/bin"
ln -sf ../linters/bin/cargo-deny ../linters/bin/actionlint "$tools/bin/"
echo "${pins[*]}" >"$stamp"
