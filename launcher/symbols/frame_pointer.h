/* Recovers the frame pointer of a sleeping thread, for which /proc gives only sp and pc. */
#ifndef SYMBOLS_FRAME_POINTER_H
#define SYMBOLS_FRAME_POINTER_H

#include "symbols/modules.h"

enum recovery { RECOVERY_FAILED, RECOVERY_SURE, RECOVERY_GUESSED };

/* Sets `registers->fp`. `place` is that of their pc, in a function that keeps a frame pointer. */
enum recovery frame_pointer_recover(struct registers *registers, const struct place *place,
                                    struct modules *modules, pid_t pid, struct remote *memory);

#endif
