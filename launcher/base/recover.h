/* Output files that something else has removed or cut while they were open. */
#ifndef BASE_RECOVER_H
#define BASE_RECOVER_H

#include "base/output.h"

/* If the file's path no longer leads to it, appends what became of it to `story`. A deleted file is
 * copied back, or to PATH.recovered if the path is taken, and the output goes on there. */
void recover_path(struct output *output, struct buffer *story);

/* For a file that has been cut to `size`: cuts it after its last whole line, and returns that size.
 * It is emptied unless it still begins with `start`. */
int64_t recover_whole_lines(const struct output *output, int64_t size, struct text start);

#endif
