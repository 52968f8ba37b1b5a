/* The calling thread's pid and tid as the launcher sees them. In a pid namespace, they differ from
 * the thread's own. These may change errno. */
#ifndef PRELOAD_CORE_IDENTITY_H
#define PRELOAD_CORE_IDENTITY_H

#include "common/wire.h"
#include "preload/core/self.h"

struct identity {
    struct ids own;
    struct ids outer; /* 0 if the launcher has not answered */
    int32_t ppid;     /* the launcher's for the parent; 0 in the launcher's own namespace */
};

/* `pipe` is the event pipe. Only a thread's first call makes a system call. */
struct identity identity_get(struct wire_page *page, int pipe, struct ids own);

/* The same with nothing remembered, for what may be a vfork child. */
struct identity identity_ask(struct wire_page *page, int pipe, struct ids own);

/* After a fork: the first process of each namespace has the same ids. */
void identity_forget(void);

#endif
