#!/usr/bin/env bash
# Builds the release archive for this machine, with its checksum, and prints its path.
#
#   scripts/archive.sh FOLDER [--debug]
#
# The archive is laid out as a prefix such as /usr/local. Cargo's own variables apply.
set -euo pipefail

mkdir -p "${1:?name the folder for the archive}"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage/prefix

PATH="$PATH:$prefix/bin" cargo install --locked --no-track --path crates/pawl --root "$prefix" "$@"
pawl=$prefix/bin/pawl

"$pawl" man "$prefix/share/man/man1" >/dev/null
mkdir -p "$prefix"/share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/pawl}
"$pawl" completions bash >"$prefix/share/bash-completion/completions/pawl"
"$pawl" completions zsh >"$prefix/share/zsh/site-functions/_pawl"
"$pawl" completions fish >"$prefix/share/fish/vendor_completions.d/pawl.fish"
git ls-files -z ':(glob)*.md' 'LICENSE-*' 'docs/*.md' 'docs/*.png' deploy |
  xargs -0 cp --parents -t "$prefix/share/doc/pawl"

# The licences of the crates in the binary ask for their notices to go with it.
cargo tree --locked --package pawl --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
  grep -v '^pawl' | sort -u | while read -r crate version licence; do
  printf '==== %s %s: %s\n\n' "$crate" "$version" "$licence"
  find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${version#v}" -maxdepth 2 -type f \
    \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copy*' \) ! -name '*.rs' -print0 |
    sort -z | xargs -0 -r cat
  echo
done >"$prefix/share/doc/pawl/THIRD-PARTY-NOTICES"

name=$("$pawl" --version | tr ' ' -)-$(rustc --print host-tuple)
mv "$prefix" "$stage/$name"
tar --create --gzip --file "$out/$name.tar.gz" --directory "$stage" \
  --sort=name --owner=0 --group=0 --numeric-owner --mode=go=u-w --mtime="@$(git log -1 --format=%ct)" "$name"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
