#!/usr/bin/env bash
# Installs the named packages of the distribution, through sudo unless this is root.
set -euo pipefail

as_root=()
[[ $EUID == 0 ]] || as_root=(sudo)
"${as_root[@]}" apt-get update -q
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y "$@"
