#!/bin/bash
# Checks that each folder includes only what lies below it. docs/architecture.md has the reasons.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
# A folder, and a pattern for the project's headers that it may include besides those of common/.
allow() {
    if grep -rn --include='*.[ch]' '^#include "' "$1" | grep -vE "#include \"(common/|$2)"; then
        echo "$1 may include only common/ and $2" >&2
        status=1
    fi
}

allow common 'common/'
allow preload 'preload/'
allow preload/core 'preload/core/'
allow preload/buffering 'preload/(core|buffering)/'
allow preload/calls 'preload/(core|calls)/'
allow preload/timing 'preload/(core|calls|timing)/'
allow preload/cuda 'preload/(core|calls|timing|cuda)/'
allow preload/profile 'preload/(core|calls|cuda|profile)/'
allow preload/process 'preload/(core|buffering|calls|process)/'
allow launcher/base 'base/'
allow launcher/timeline 'base/|timeline/'
allow launcher/process 'base/|process/'
allow launcher/symbols 'base/|symbols/'
allow launcher/inspect 'base/|symbols/|inspect/|process/|timeline/event.h'
allow launcher/sources 'base/|symbols/|sources/|inspect/|process/|timeline/'
accounts='base/|timeline/|analysis/([a-z_]+\.h|calls/|phases/|metrics/|stacks/)'
for part in launcher/analysis/*.[ch] launcher/analysis/{calls,phases,metrics,stacks}; do
    allow "$part" "$accounts"
done
allow launcher/analysis/findings "$accounts|analysis/findings/"
allow launcher/analysis/compare "$accounts|analysis/compare/"
allow launcher/views 'base/|views/|analysis/|timeline/|inspect/diagnose/diagnosis.h'
exit $status
