/* What the shim knows of its own process. System calls are nearly all that a timed call costs, so
 * these functions make few. They may change errno. */
#ifndef PRELOAD_CORE_SELF_H
#define PRELOAD_CORE_SELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How long a thread trusts the ids and descriptors that it has last checked. */
#define SELF_TRUSTED_NS 2000000

struct ids {
    int32_t pid;
    int32_t tid;
};

/* Not for a vfork child, which would get its parent's. */
struct ids self_ids(int64_t now);

/* The same, with a system call only after a fork. */
int32_t self_pid(void);

/* In bytes, or WIRE_UNKNOWN. */
struct memory_use {
    int64_t rss;
    int64_t anonymous; /* the part of it that no file backs */
    int64_t data;      /* private, writable mappings, resident or not */
};

/* `again` says that it was read a moment ago. */
struct memory_use self_memory(int32_t pid, bool again);

/* A close-on-exec copy of `fd`, high enough that the program's own descriptors keep their numbers.
 * -1 under a tight limit, where the program needs that slot more.
 *
 * The copy is marked by having `owner` as its owner for SIGIO, which is never asked for. Reading
 * that back is the cheapest way to tell that the program has not reused the number. */
int self_hold(int fd, int32_t owner);
bool self_still_holds(int fd, int32_t owner);

/* The number after `key` at the start of a line of a file in /proc, or WIRE_UNKNOWN. Makes no
 * system call that the loader has not made too. */
int64_t self_field(const char *path, const char *key);

/* Memory for this thread, valid until its next call; or NULL. It stands in for the stack, which in
 * a signal handler may be tiny. It is kept, since a vfork child that execs could not give it back.
 */
void *self_scratch(size_t size);

#endif
