#!/usr/bin/env bash
# Installs the programs that the manual's examples use beside pawl and git.
set -euo pipefail

if ! command -v curl >/dev/null || ! command -v jq >/dev/null; then
  as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y curl jq
fi
