/* Which threads are in a call that waits for the GPU. From outside, such a thread only spins or
 * sleeps on a futex; but in a job under benchline, its counter in the shared page tells. */
#ifndef INSPECT_DIAGNOSE_GPU_WAITS_H
#define INSPECT_DIAGNOSE_GPU_WAITS_H

#include "inspect/diagnose/snapshot.h"

/* Fills in `gpu_call` of the snapshot's threads. */
void gpu_waits_find(struct snapshot *snapshot, const struct tree *tree);

#endif
