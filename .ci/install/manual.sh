#!/usr/bin/env bash
# Installs the programs that the manual's examples use beside pawl and git.
set -euo pipefail

if ! command -v curl >/dev/null || ! command -v jq >/dev/null; then
  bash "$(dirname "$0")/../apt.sh" curl jq
fi
