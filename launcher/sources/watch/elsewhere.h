/* Says when part of the job runs outside the command's tree, where nothing is sampled: a daemon
 * such as Slurm's has started it, on this machine or another. */
#ifndef SOURCES_WATCH_ELSEWHERE_H
#define SOURCES_WATCH_ELSEWHERE_H

#include "inspect/job/tree.h"
#include "timeline/emitter.h"

/* What the note rests on so far. Stronger evidence replaces it. */
enum elsewhere { ELSEWHERE_NOTHING, ELSEWHERE_SUSPECTED, ELSEWHERE_SEEN };

/* For each new program: some are known to hand work over. */
void elsewhere_check_name(enum elsewhere *noted, struct emitter *emitter, const char *name);

/* For a process that reports to benchline and does not descend from the command. */
void elsewhere_seen(enum elsewhere *noted, struct emitter *emitter,
                    const struct job_process *process);

#endif
