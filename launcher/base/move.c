/* A rename where that works, and otherwise a copy. */
#include "base/move.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"

#define FOLDERS_OPEN_MAX 4
#define PIECE_BYTES ((size_t)(256 * KIB))

void put_numbered_name(struct buffer *out, const char *name, int attempt)
{
    const char *extension = strrchr(name, '.');
    if (!extension || strcmp(extension, ".jsonl") != 0)
        extension = name + strlen(name);
    buffer_append(out, name, (size_t)(extension - name));
    if (attempt)
        buffer_printf(out, "-%d", attempt);
    buffer_puts(out, extension);
}

/* Not every file system takes sendfile or copy_file_range. */
static bool copy_bytes(int from, int to)
{
    char *piece = allocate(PIECE_BYTES);
    off_t offset = 0;
    ssize_t size;
    while ((size = pread(from, piece, PIECE_BYTES, offset)) > 0 &&
           fd_write_all(to, piece, (size_t)size))
        offset += size;
    free(piece);
    return size == 0;
}

bool copy_open_file(int from, const char *path, int writer)
{
    struct stat status;
    if (fstat(from, &status) != 0)
        return false;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & ACCESSPERMS);
    if (to < 0)
        return false;
    flock(to, LOCK_EX | LOCK_NB); /* the sign that it is still being written */
    /* NFS reports a full disk only when a descriptor is closed. */
    bool whole = copy_bytes(from, to) && close(fcntl(to, F_DUPFD_CLOEXEC, 0)) == 0 &&
                 (writer < 0 ||
                  (fcntl(to, F_SETFL, O_APPEND) == 0 && dup3(to, writer, O_CLOEXEC) == writer));
    int error = errno;
    close(to);
    if (!whole)
        unlink(path);
    errno = error;
    return whole;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_tree(const char *path)
{
    int error = errno;
    nftw(path, remove_one, FOLDERS_OPEN_MAX, FTW_DEPTH | FTW_PHYS);
    errno = error;
}

static bool copy_tree(const char *from, const char *to);

/* NOLINTNEXTLINE(misc-no-recursion): the folder of a series has two levels */
static bool copy_entries(const char *from, const char *to)
{
    DIR *folder = opendir(from);
    bool whole = folder;
    for (const struct dirent *entry; whole && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        struct buffer source = {0};
        struct buffer copy = {0};
        buffer_printf(&source, "%s/%s", from, entry->d_name);
        buffer_printf(&copy, "%s/%s", to, entry->d_name);
        whole = copy_tree(buffer_string(&source), buffer_string(&copy));
        buffer_free(&source);
        buffer_free(&copy);
    }
    folder_close(folder);
    if (!whole)
        remove_tree(to);
    return whole;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool copy_tree(const char *from, const char *to)
{
    int fd = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool whole = fd >= 0 && fstat(fd, &status) == 0 &&
                 (S_ISDIR(status.st_mode)
                      ? mkdir(to, status.st_mode & ACCESSPERMS) == 0 && copy_entries(from, to)
                      : copy_open_file(fd, to, -1));
    fd_close(&fd);
    return whole;
}

/* In a shared temporary folder, anyone can take a name that has come free. */
static bool is_original(const char *path, int fd)
{
    struct stat named;
    struct stat opened;
    return lstat(path, &named) == 0 &&
           (fd < 0 ? named.st_uid == geteuid()
                   : fstat(fd, &opened) == 0 && same_file(&named, &opened));
}

static bool move(const char *from, int fd, const char *to)
{
    bool has_name = is_original(from, fd);
    if (has_name && renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    bool copied = fd >= 0 ? copy_open_file(fd, to, fd) : has_name && copy_tree(from, to);
    if (copied && has_name)
        remove_tree(from);
    return copied;
}

char *move_here(const char *path, int fd)
{
    struct buffer name = {0};
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        name.size = 0;
        put_numbered_name(&name, basename(path), attempt);
        if (move(path, fd, buffer_string(&name)))
            return name.data;
        if (errno != EEXIST)
            break;
    }
    buffer_free(&name);
    return NULL;
}
