/* The shim's clock, which is read with sys_now. */
#ifndef PRELOAD_CORE_CLOCK_H
#define PRELOAD_CORE_CLOCK_H

#include "common/wire.h"

/* What must be added to the vDSO's reading. */
extern _Atomic int64_t clock_offset_ns __attribute__((visibility("hidden")));

/* Sets that offset by the launcher's clock, in a new process. Returns how far it was moved. */
int64_t clock_align(const struct wire_page *page);

#endif
