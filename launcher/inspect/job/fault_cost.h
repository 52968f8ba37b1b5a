/* What it costs on this machine to fault memory back in, measured in the launcher's own. */
#ifndef INSPECT_JOB_FAULT_COST_H
#define INSPECT_JOB_FAULT_COST_H

#include "base/core.h"

/* Nanoseconds for a MiB, or ABSENT. It takes about twice as long as faulting `bytes` in, and at
 * most what 32 MiB take. `huge` asks for huge pages, and gives ABSENT where there are none. */
int64_t fault_cost_per_mib(int64_t bytes, bool huge);

#endif
