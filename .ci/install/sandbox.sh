#!/usr/bin/env bash
# Installs what the sandbox and git tests need: the distribution's bubblewrap and git-lfs, and a pinned
# bubblewrap in $PAWL_TEST_TOOLS. The crates' own tests use the first, and tests of the binary the second.
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}

if ! command -v bwrap >/dev/null || ! command -v git-lfs >/dev/null; then
  bash "$(dirname "$0")/../apt.sh" bubblewrap git-lfs
fi

if [[ ! -x $tools/bin/bwrap ]]; then
  rm -rf "$tools/bubblewrap"
  micromamba create -q -y -p "$tools/bubblewrap" -c conda-forge bubblewrap=0.11.1
  mkdir -p "$tools/bin"
  ln -sf ../bubblewrap/bin/bwrap "$tools/bin/bwrap"
fi
