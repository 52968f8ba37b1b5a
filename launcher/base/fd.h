/* Descriptors and small files. */
#ifndef BASE_FD_H
#define BASE_FD_H

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Waits where it must, even if someone else made the descriptor non-blocking. Async-signal-safe. */
bool fd_write_all(int fd, const void *data, size_t size);

/* Closes if open, and sets to -1. */
void fd_close(int *fd);

/* Lets go of what `fd` refers to, while keeping its number taken. */
void fd_retire(int fd);

/* Occupies descriptors 0 to 2 where they are closed, so that no file of the launcher's lands there.
 * They are closed again in any program that it starts. */
void fd_fill_standard(void);

/* Call this before the constructors of libraries. One that is preloaded may open a file for itself,
 * which must not then be closed as the caller's. */
void fd_note_inherited(void);

/* Whether a standard descriptor came open from the caller. */
bool fd_inherited(int fd);

/* Closes every descriptor above 2 that came from the caller. */
void fd_close_inherited(void);

/* Closes every descriptor above 2 but these. */
void fd_close_all_but(const int *kept, size_t count);

/* Returned by value, so that path_of("/proc/%d/exe", pid).s can stand in a call. */
struct path {
    char s[PATH_MAX];
};

struct path path_of(const char *format, ...) PRINTF_LIKE(1);

/* open, with O_CLOEXEC added. */
int file_open(int flags, const char *path_format, ...) PRINTF_LIKE(2);

/* Reads the start of a small file as a string. Returns false if there is nothing to read. */
bool file_read(char *text, size_t capacity, const char *path_format, ...) PRINTF_LIKE(3);

/* Replaces the content of `out` with the whole file, terminated. */
bool file_read_whole(const char *path, struct buffer *out);

/* The next entry of a folder whose name is a number, or -1. `folder` may be NULL. */
int folder_next_number(DIR *folder);
DIR *folder_open(const char *path_format, ...) PRINTF_LIKE(1);
void folder_close(DIR *folder);

/* Makes the folders on the way to this path, as far as it can. */
void folder_make_parents(char *path);

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
