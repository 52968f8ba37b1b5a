#!/bin/bash
# Every linter on all code, and the compilers' strictest warnings on the product.
set -euo pipefail
cd "$(dirname "$0")/.."

files() {
    find launcher preload common examples tests -type f -name "$1" | sort
}
mapfile -t sources < <(files '*.c')
mapfile -t others < <(files '*.h'; files '*.cc'; files '*.cu')
read -ra mpi < <(mpicc --showme:compile)
flags=(-std=gnu11 -D_GNU_SOURCE -iquote . -iquote launcher -DBENCHLINE_SHIM)

echo "direction of includes"
tests/layers.sh

echo "compiler warnings"
strict='-Wall -Wextra -Wconversion -Werror'
make -s -j "$(nproc)" BUILD=build/strict-gcc CC=gcc CFLAGS="-O2 $strict"
make -s -j "$(nproc)" BUILD=build/strict-clang CC=clang CFLAGS="-O0 $strict" # its warnings need no optimiser

echo "clang-format"
clang-format --dry-run --Werror "${sources[@]}" "${others[@]}"

echo "clang-tidy"
# The analyser's usual budget for a function takes ten minutes for the tree.
flags+=(-Xclang -analyzer-config -Xclang max-nodes=20000)
printf '%s\n' "${sources[@]}" |
    xargs -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- "${flags[@]}" -Icommon -Itests/targets/cuda "${mpi[@]}" 2>&1 |
    { grep -v ' generated\.$' || true; }

echo "shellcheck, flake8, eslint, ruby"
shellcheck .ci/* tests/*.sh tests/vm/init launcher/completion.bash
flake8 tests
files '*.js' | NODE_PATH=/usr/share/nodejs xargs eslint -f unix
ruby -wc preload/buffering/runtimes/*.rb
