#!/usr/bin/env bash
# Makes docs/inbox.png: the example project's fix, with scripted answers, waiting at sign-off.
# Usage: docs/screenshot.sh PATH-OF-PAWL. It needs Chromium.
set -euo pipefail

pawl=$(realpath "$1")
root=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
export PAWL_HOME="$scratch/pawl" USER=dev

cp -R "$root/examples/todo" "$scratch/todo"
cd "$scratch/todo"
git init --quiet
git add --all
git -c user.name=dev -c user.email=dev@example.com commit --quiet --message "Start a to-do list"
git config user.name dev
git config user.email dev@example.com
"$pawl" run fix "List::complete marks the item as done, or returns NotFound" \
    --model "script:$root/crates/pawl/demo/script.yaml" </dev/null || [[ $? == 3 ]]

exec 3< <(exec "$pawl" serve --port 0)
server=$!
trap 'kill "$server"; rm -rf "$scratch"' EXIT
read -r _ link <&3

flags=(--headless --disable-gpu --disable-background-networking --disable-component-update --hide-scrollbars)
[[ $EUID != 0 ]] || flags+=(--no-sandbox)
chromium "${flags[@]}" --user-data-dir="$scratch/browser" --window-size=1100,1180 --timeout=4000 \
    --screenshot="$root/docs/inbox.png" "$link"
