/* This process's connection to the launcher. All but channel_open_page preserve errno. */
#ifndef PRELOAD_CORE_CHANNEL_H
#define PRELOAD_CORE_CHANNEL_H

#include "common/sender.h"
#include "preload/core/self.h"

/* The shared page, or NULL when no launcher is listening or the process is confined. The first call
 * connects and sends the load record; that may be a hook called from another library's constructor,
 * before the shim's own. */
struct wire_page *channel_page(void);

/* Opens the file of the page. Negative if there is none. */
int channel_open_page(int flags);

/* The captured stream that `fd` leads to, or NULL. It works on when the launcher has left. */
const struct wire_stream *channel_stream_of(int fd);

/* A record from the calling thread, stamped with the present time. */
struct wire_record channel_record(enum wire_kind kind);

/* The same for frequent records, from remembered ids. Not for use around an exec. */
void channel_quick_record(struct wire_record *record, enum wire_kind kind);

/* The launcher's ids for the calling thread, for use in the page. A record takes the thread's own,
 * and is translated as it is sent. */
struct ids channel_ids(void);

/* Adds the position in the output, unless the record has one, and sends. `text` may be NULL. */
void channel_send(struct wire_record *record, const char *text);
void channel_send_bytes(struct wire_record *record, const char *text, size_t size);

/* Before starting a program: has the launcher put its folder back, if that has been deleted. */
void channel_check_folder(void);

/* Whether a program started with this environment will connect to the same launcher. */
bool channel_survives(char *const *environment);

#endif
