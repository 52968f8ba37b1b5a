/* Tells a server that waits for requests from a job that is stuck. */
#ifndef INSPECT_DIAGNOSE_IDLE_H
#define INSPECT_DIAGNOSE_IDLE_H

#include "inspect/diagnose/waits.h"

bool idle_is_server(const struct waits *waits);

#endif
