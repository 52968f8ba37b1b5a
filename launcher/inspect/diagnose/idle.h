/* Tells a server with nothing to do from a job that is stuck. */
#ifndef INSPECT_DIAGNOSE_IDLE_H
#define INSPECT_DIAGNOSE_IDLE_H

#include "inspect/diagnose/waits.h"

#define IDLE_EVIDENCE " It is idle: it only waits for connections."

bool idle_is_server(const struct waits *waits);

#endif
