#!/usr/bin/env bash
# Installs pawl outside the checkout in each way that docs/install.md gives, and uses it.
#
#   scripts/check-install.sh [--debug]
#
# Cargo's own variables apply, and every build shares the checkout's target folder.
set -euo pipefail
cd "$(dirname "$0")/.."

# Git serves the last commit, and cargo would take what it builds from that for a build of your edits.
git diff --quiet HEAD || { echo "Commit your changes first" >&2; exit 2; }

checkout=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
profile=release
[[ ${1:-} != --debug ]] || profile=dev

scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$scratch"' EXIT

# Runs the demo and the server of an installed prefix, as a new user with no key and no agent.
try() {
  local prefix=$1 home=$1-home url token page
  local tools rustup=${RUSTUP_HOME:-$HOME/.rustup}
  tools=$(dirname "$(command -v cargo)"):$(dirname "$(command -v git)"):/usr/bin:/bin
  local pawl=(env -i -C "$home" "HOME=$home" "PATH=$tools" "RUSTUP_HOME=$rustup" "$prefix/bin/pawl")
  mkdir "$home"

  "${pawl[@]}" demo todo </dev/null
  git -C "$home/todo" grep --quiet 'done = true' pawl/implement-list-complete -- src/lib.rs

  mkfifo "$home/listening"
  "${pawl[@]}" serve --port 0 --json >"$home/listening" &
  server=$!
  read -r url token < <(head -n 1 "$home/listening" | jq -r '"\(.url) \(.token)"')
  local get=(curl --fail --silent --show-error --noproxy '*' --header "Authorization: Bearer $token")
  for page in / /pawl.css /pawl.js /pawl.svg /workflows; do
    "${get[@]}" --output "$home/page" "$url$page"
    [[ -s $home/page ]]
  done
  "${get[@]}" "$url/api/runs/last" | jq --exit-status '.end == "accepted"' >/dev/null
  kill "$server"
  wait "$server"
  server=
}

echo "== From a git URL"
cargo install --locked --git "file://$checkout" pawl --root "$scratch/git" --profile "$profile"
try "$scratch/git"

echo "== From the archive"
archive=$(scripts/archive.sh "$scratch" --profile "$profile")
(cd "$scratch" && sha256sum --check "$archive.sha256")
mkdir "$scratch/archive"
tar --extract --file "$archive" --directory "$scratch/archive" --strip-components 1
try "$scratch/archive"
grep --quiet '^\.TH pawl-run 1' "$scratch/archive/share/man/man1/pawl-run.1"
bash -c 'source "$0" && complete -p pawl' "$scratch/archive/share/bash-completion/completions/pawl"

echo "== As a library, by git URL"
mkdir -p "$scratch/program/src"
cd "$scratch/program"
cp "$checkout/crates/pawl/examples/countdown.rs" src/main.rs
cat >Cargo.toml <<TOML
[package]
name = "countdown"
edition = "2024"

[dependencies]
pawl = { git = "file://$checkout" }
schemars = "1"
serde = { version = "1", features = ["derive"] }
tempfile = "3"
TOML
# With pawl's own versions and profiles, the crates that were just built serve again.
cp "$checkout/Cargo.lock" .
sed -n '/^\[profile/,$p' "$checkout/Cargo.toml" >>Cargo.toml
cargo run --profile "$profile"

echo "== All three work"
