/* Moving files between file systems. Nothing is ever replaced, and an original is removed only when
 * its copy is whole. */
#ifndef BASE_MOVE_H
#define BASE_MOVE_H

#include "base/buffer.h"

#define NAME_ATTEMPTS 100

/* Appends the name. From attempt 1 on, that number goes before a .jsonl, or else at the end. */
void put_numbered_name(struct buffer *out, const char *name, int attempt);

/* Copies all that `from` holds to a new file with the same permissions, and makes `writer` append
 * to that, unless it is -1. False with errno set, and then there is no new file. */
bool copy_open_file(int from, const char *path, int writer);

/* Moves this user's file or folder into the current folder, with a number if its name is taken.
 * `fd` is -1, or open on the file for reading and writing: it then follows the file, which may even
 * have been deleted. Returns the new name, to be freed, or NULL with errno set. */
char *move_here(const char *path, int fd);

#endif
