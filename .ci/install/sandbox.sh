#!/usr/bin/env bash
# Installs what the sandbox and git tests need: the distribution's bubblewrap and git-lfs, and a pinned
# bubblewrap in $PAWL_TEST_TOOLS. The crates' own tests use the first, and tests of the binary the second.
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}

if ! command -v bwrap >/dev/null || ! command -v git-lfs >/dev/null; then
  as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y bubblewrap git-lfs
fi

if [[ ! -x $tools/bin/bwrap ]]; then
  rm -rf "$tools/bubblewrap"
  micromamba create -q -y -p "$tools/bubblewrap" -c conda-forge bubblewrap=0.11.1
  mkdir -p "$tools/bin"
  ln -sf ../bubblewrap/bin/bwrap "$tools/bin/bwrap"
fi
