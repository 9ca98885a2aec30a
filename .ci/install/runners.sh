#!/usr/bin/env bash
# Installs the test runners, toolchains and linters that the wider tests use into $PAWL_TEST_TOOLS.
#
#   bin/             every program, as a link
#   conda/           Node.js, Go and ShellCheck
#   python/          a virtual environment with pytest, ruff, mypy and uv
#   js/node_modules  vitest, jest, typescript, bun and pnpm; a test project copies or links it
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}
mkdir -p "$tools/bin"
export PATH="$tools/bin:$PATH"

# Runs `install_NAME PINS...` unless these very pins are installed already.
once() {
  local name=$1 stamp="$tools/.$1.pins"
  shift
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  rm -rf "${tools:?}/$name"
  "install_$name" "$@"
  echo "$*" >"$stamp"
}

link() {
  local folder=$1 program
  shift
  for program; do ln -sfn "../$folder/$program" "$tools/bin/$program"; done
}

install_conda() {
  micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge "$@"
  link conda/bin node npm npx go gofmt shellcheck
}

install_python() {
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
  link python/bin pytest ruff mypy uv
}

install_js() {
  mkdir -p "$tools/js"
  echo '{"private": true}' >"$tools/js/package.json"
  npm install --silent --no-audit --no-fund --save-exact --prefix "$tools/js" "$@"
  link js/node_modules/.bin vitest jest tsc bun pnpm
}

install_nextest() {
  mkdir -p "$tools/nextest/bin"
  # Building it takes minutes, so a copy of the same version that is at hand will do.
  if [[ $(cargo-nextest --version 2>/dev/null) == "cargo-nextest $1 "* ]]; then
    cp "$(command -v cargo-nextest)" "$tools/nextest/bin/"
  else
    cargo install --quiet --locked --root "$tools/nextest" "cargo-nextest@$1"
  fi
  link nextest/bin cargo-nextest
}

once python pytest==9.2.0 ruff==0.17.8 mypy==2.5.0 uv==0.14.0
once nextest 0.9.143
once conda nodejs=24.16.0 go=1.26.3 shellcheck=0.11.0
once js vitest@4.1.12 jest@30.5.2 typescript@7.1.2 bun@1.5.0 pnpm@10.34.11
