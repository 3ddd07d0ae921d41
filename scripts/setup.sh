# What ./dev installs. All of it stays inside the checkout.

fail() {
  echo "dev: $*" >&2
  exit 1
}

step() { printf '\n==> %s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null; }

# need <program> <what to install>
need() { has "$1" || missing+="  $1: $2"$'\n'; }

report_missing() {
  [ -z "${missing:-}" ] || fail "these are not on PATH:"$'\n'"$missing"
}

# keep_installed <folder> <manifest> <command...>: runs the command when the manifest has changed.
# A linked folder belongs to another checkout, and is left alone.
keep_installed() {
  local folder=$1 manifest=$2
  shift 2
  if [ -L "$folder" ] || cmp -s "$manifest" "$folder/.installed-from"; then return; fi
  step "Installing $folder from $manifest"
  rm -rf "$folder"
  "$@"
  cp "$manifest" "$folder/.installed-from"
}

conda_program() { type -P micromamba || type -P mamba || type -P conda; }

wants_conda() { [ "${FAREBOX_TOOLCHAIN:-}" != path ] && [ -n "$(conda_program)" ]; }

# use_environment <folder>: makes <folder>/.toolchain from <folder>/environment.yml.
use_environment() {
  keep_installed "$1/.toolchain" "$1/environment.yml" \
    "$(conda_program)" env create --yes --quiet --prefix "$1/.toolchain" \
    --file "$1/environment.yml"
}

use_toolchain() {
  if wants_conda; then
    use_environment "$PWD"
    # Unless its own bin folder is on PATH, cargo looks there first, and finds rustup's clippy.
    export PATH="$PWD/.toolchain/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
    # conda's linker writes the toolchain's path into what it links, so it is the last resort.
    if ! has cc && [ -f .toolchain/etc/conda/activate.d/rust.sh ]; then
      . .toolchain/etc/conda/activate.d/rust.sh
      CC=$(echo "$PWD"/.toolchain/bin/*-conda-*-cc) AR=$(echo "$PWD"/.toolchain/bin/*-conda-*-gcc-ar)
      export CC AR
    fi
    return
  fi

  need cargo 'Rust 1.95 or later'
  need cc 'a C compiler'
  need node 'Node.js 24'
  need npm 'Node.js 24'
  need python3 'Python 3.12'
  if has rustc && [ ! -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]; then
    missing+=$'  the wasm target: rustup target add wasm32-unknown-unknown\n'
  fi
  [ -z "${missing:-}" ] || missing+='Or install micromamba, and ./dev will fetch them itself.'
  report_missing
}

make_venv() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$2"
}

use_venv() { keep_installed "$1" "$2" make_venv "$1" "$2"; }

# install_apart <folder> <requirements>: puts name==version in <folder>/name-version.
install_apart() {
  local package
  for package in $(grep -v '^#' "$2"); do
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
      --target "$1/${package/==/-}" "$package"
  done
}

set_up() { use_toolchain; set_up_libraries; }

set_up_libraries() {
  keep_installed node_modules package-lock.json npm ci --ignore-scripts --no-audit --no-fund
  use_venv .venv tests/requirements/main.txt
  export PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH"
  export PYTHONPATH="$PWD/bindings-python/python"
  # Tests start Python hundreds of times, and each start would compile its libraries again.
  export PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX="$PWD/target/pycache"
}

set_up_tests() {
  set_up_libraries
  use_venv .venv-mcp1 tests/requirements/mcp1.txt
  keep_installed .venv-ucp tests/requirements/ucp.txt install_apart .venv-ucp tests/requirements/ucp.txt
  need redis-server 'Redis or Valkey, from your package manager'
  need initdb 'PostgreSQL 15 or later, with its bin folder on PATH'
  need openssl 'OpenSSL, from your package manager'
  need chromium 'Chromium, from your package manager'
  report_missing
}

set_up_packaging() {
  local folder=$PWD/tests/packaging
  keep_installed "$folder/node_modules" "$folder/package-lock.json" \
    npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund
  if wants_conda; then
    use_environment "$folder"
    export PATH="$PATH:$folder/.toolchain/bin" FAREBOX_NODE_20="$folder/.toolchain/bin/node"
  fi
  need actionlint actionlint
  need "${FAREBOX_NODE_20:-FAREBOX_NODE_20}" 'set it to the path of Node.js 20'
  report_missing
}
