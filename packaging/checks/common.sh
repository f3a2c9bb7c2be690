# shellcheck shell=bash
# Shared by the checks in this folder. Each works in $work, which is removed if the check passes.
set -euo pipefail

checks=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
top=$(dirname "$(dirname "$checks")")
work=$(mktemp -d -t freshet-check.XXXXXX)
trap 'if [[ $? = 0 ]]; then rm -rf "$work"; echo "== passed"; else echo "== FAILED; see $work" >&2; fi' EXIT

say() { echo "== $*"; }

die() {
    echo "$*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() { "$@" >"$work/output" 2>&1 || die "$(tail -n 40 "$work/output")"; }

# clone FOLDER: a fresh copy of what was committed when the check began.
git clone --quiet --bare --depth 1 "file://$top" "$work/committed"
clone() { git clone --quiet "$work/committed" "$1"; }

# unpack_dist FOLDER: the files of `make dist`. The tarball stays in $work.
unpack_dist() {
    clone "$work/dist"
    quietly make -C "$work/dist" dist
    mv "$work"/dist/build/freshet-*.tar.gz "$work"
    rm -rf "$work/dist"
    mkdir "$1"
    tar -xf "$work"/freshet-*.tar.gz -C "$1" --strip-components 1
}

# smoke BINARY: consumer groups work, through a crash, an AOF rewrite and a replica.
smoke() {
    quietly "$top/tests/run" --server "$1" "$top/tests/cases/history.cases" "$top/tests/cases/stream-fixes/recovery.cases"
    tail -n 1 "$work/output"
}
