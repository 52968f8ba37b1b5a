/* Descriptor helpers. Every descriptor that the launcher opens is close-on-exec, which is how it
 * tells them from inherited ones. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GUESSED_DESCRIPTORS 1024 /* are tried where /proc cannot list them */

/* The lowest descriptors as the caller left them. Those that libraries open land among these. */
static struct pollfd at_start[64];

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* A folder is always there, unlike /dev/null, and using it fails just as a closed descriptor. */
static int open_placeholder(void)
{
    return open("/", O_PATH | O_CLOEXEC);
}

void fd_retire(int fd)
{
    int placeholder = open_placeholder();
    if (placeholder >= 0 && placeholder != fd) {
        dup3(placeholder, fd, O_CLOEXEC);
        close(placeholder);
    }
}

void fd_fill_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open_placeholder();
}

void fd_note_inherited(void)
{
    for (size_t fd = 0; fd < COUNT_OF(at_start); fd++)
        at_start[fd].fd = (int)fd;
    /* A library that hooks poll is not ready for a call yet. */
    syscall(SYS_ppoll, at_start, COUNT_OF(at_start), &(struct timespec){0}, NULL, 0);
}

bool fd_inherited(int fd)
{
    return fcntl(fd, F_GETFD) == 0;
}

static bool opened_since_start(int fd)
{
    return (size_t)fd < COUNT_OF(at_start) && at_start[fd].revents & POLLNVAL;
}

static void close_some(bool inherited_only, const int *kept, size_t count)
{
    DIR *folder = folder_open("/proc/self/fd");
    for (int guess = 0; folder || guess < GUESSED_DESCRIPTORS; guess++) {
        int fd = folder ? folder_next_number(folder) : guess;
        if (fd < 0)
            break;
        bool keep = fd <= STDERR_FILENO || (folder && fd == dirfd(folder));
        for (size_t i = 0; i < count; i++)
            keep |= fd == kept[i];
        if (!keep && (!inherited_only || (fd_inherited(fd) && !opened_since_start(fd))))
            close(fd);
    }
    folder_close(folder);
}

void fd_close_inherited(void)
{
    close_some(true, NULL, 0);
}

void fd_close_all_but(const int *kept, size_t count)
{
    close_some(false, kept, count);
}

struct path path_of(const char *format, ...)
{
    struct path path;
    ARRAY_FORMAT(path.s, format);
    return path;
}

int file_open(int flags, const char *path_format, ...)
{
    char path[PATH_MAX];
    ARRAY_FORMAT(path, path_format);
    return open(path, flags | O_CLOEXEC);
}

bool file_read(char *text, size_t capacity, const char *path_format, ...)
{
    char path[PATH_MAX];
    ARRAY_FORMAT(path, path_format);
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, capacity - 1);
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

bool file_read_whole(const char *path, struct buffer *out)
{
    out->size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const size_t step = 16 * KIB;
    for (ssize_t size; fd >= 0 && (size = read(fd, buffer_reserve(out, step), step)) > 0;)
        out->size += (size_t)size;
    fd_close(&fd);
    buffer_string(out);
    return out->size > 0;
}

DIR *folder_open(const char *path_format, ...)
{
    char path[PATH_MAX];
    ARRAY_FORMAT(path, path_format);
    return opendir(path);
}

int folder_next_number(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

void folder_close(DIR *folder)
{
    if (folder)
        closedir(folder);
}

void folder_make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}
