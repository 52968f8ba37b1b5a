/* The note on work outside the tree. */
#include "sources/watch/elsewhere.h"

void elsewhere_check_name(enum elsewhere *noted, struct emitter *emitter, const char *name)
{
    static const char *const CLIENTS[] = {"srun",  "sbatch", "qsub",   "bsub",   "jsrun",
                                          "aprun", "ssh",    "docker", "kubectl"};
    for (size_t i = 0; *noted == ELSEWHERE_NOTHING && i < COUNT_OF(CLIENTS); i++) {
        if (strcmp(name, CLIENTS[i]) != 0)
            continue;
        *noted = ELSEWHERE_SUSPECTED;
        emit_note(emitter, NOTE_ELSEWHERE,
                  "What %s starts is no descendant of the command, so its memory and CPU are not "
                  "in these figures, and its calls may be missing. Put benchline in front of the "
                  "program that %s starts.",
                  name, name);
    }
}

void elsewhere_seen(enum elsewhere *noted, struct emitter *emitter,
                    const struct job_process *process)
{
    if (*noted == ELSEWHERE_SEEN)
        return;
    *noted = ELSEWHERE_SEEN;
    emit_note(emitter, NOTE_ELSEWHERE,
              "%s (pid %d) is no descendant of the command: a daemon started it, as for srun. The "
              "memory and CPU of such processes are not in these figures, nor are the calls of "
              "any on other machines. Put benchline directly in front of %s.",
              process->name, process->pid, process->name);
}
