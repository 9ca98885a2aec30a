#!/usr/bin/env bash
# Installs the distribution's Postgres. Each test that needs a server starts its own.
set -euo pipefail

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v openssl >/dev/null; then
  bash "$(dirname "$0")/../apt.sh" postgresql openssl
fi
