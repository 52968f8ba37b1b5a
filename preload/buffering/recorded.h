/* Which of this process's descriptors lead to something that benchline records. All of these
 * preserve errno, and may be called in the child of a vfork. */
#ifndef PRELOAD_BUFFERING_RECORDED_H
#define PRELOAD_BUFFERING_RECORDED_H

#include "common/destination.h"

/* Reads what the environment says about them. Later calls do nothing. */
void recorded_start(void);

/* In a process that may make no system call, everything counts as recorded. */
enum destination recorded_destination(int fd);

/* Whether it leads to a file of --follow. */
bool recorded_is_log(int fd);

#endif
