/* The keeper: a small process that sleeps beside the launcher, for what the launcher cannot do.
 *
 * - It is in the same process group with every signal blocked, so it can tell a signal sent to the
 *   whole group, which the command has too, from one sent to the launcher alone.
 * - While the launcher mirrors a stop, it wakes the launcher if the command is continued directly.
 * - It notes when the command ends, since the launcher may be stopped then.
 * - When the launcher leaves, crashes or is killed, it relays the output of whoever is still
 *   writing, and removes the temporary folder. It moves a default timeline to its place if the
 *   launcher has not.
 *
 * All but keeper_start are async-signal-safe, and do nothing if there is no keeper. */
#ifndef PROCESS_KEEPER_H
#define PROCESS_KEEPER_H

#include "process/relay.h"
#include "process/workspace.h"

struct keeper {
    pid_t pid;
    int socket; /* -1 if there is no keeper */
    int last_question;
    /* May be set before the start. It points to the path of a timeline that has yet to move to the
     * current folder, or to NULL. */
    const char *const *timeline;
};

enum keeper_answer { KEEPER_NO, KEEPER_YES, KEEPER_SILENT };

void keeper_start(struct keeper *keeper, pid_t command, struct relay *relay,
                  struct workspace *workspace);

/* Whether the keeper has received this signal too. It then forgets it. */
enum keeper_answer keeper_also_got(struct keeper *keeper, int signal);

/* Has it close its copies of a stream's descriptors. */
void keeper_drop_stream(struct keeper *keeper, int stream);

void keeper_watch_stop(struct keeper *keeper, bool on);

/* Has it start relaying now. */
void keeper_take_over(struct keeper *keeper);

/* Waits until it has passed on all that was written so far. */
void keeper_flush(struct keeper *keeper);

/* Ends it, when there is nothing left to keep. The caller reaps it. */
void keeper_dismiss(struct keeper *keeper);

#endif
