/* Descriptor helpers. Every descriptor that the launcher opens is close-on-exec, which is how it
 * tells them from inherited ones. */
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOW_DESCRIPTORS 64
#define CLOSE_RANGE 436 /* the same on every architecture, and missing from old headers */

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

bool fd_inherited(int fd)
{
    return fcntl(fd, F_GETFD) == 0;
}

struct closing {
    bool inherited_only;
    const int *kept;
    size_t count;
};

static void consider(struct closing which, int fd)
{
    bool keep = fd <= STDERR_FILENO;
    for (size_t i = 0; i < which.count; i++)
        keep |= fd == which.kept[i];
    if (!keep && (!which.inherited_only || fd_inherited(fd)))
        close(fd);
}

/* New descriptors take the lowest numbers. So if few low ones are open, all of the launcher's own
 * are among them, and the rest can go in one call (from Linux 5.9 on). */
static bool close_quickly(struct closing which)
{
    struct pollfd low[LOW_DESCRIPTORS];
    int open_count = 0;
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++)
        low[fd] = (struct pollfd){.fd = fd};
    if (poll(low, LOW_DESCRIPTORS, 0) < 0)
        return false;
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++)
        open_count += !(low[fd].revents & POLLNVAL);
    for (size_t i = 0; i < which.count; i++)
        if (which.kept[i] >= LOW_DESCRIPTORS)
            return false;
    if (open_count > LOW_DESCRIPTORS / 2 || syscall(CLOSE_RANGE, LOW_DESCRIPTORS, ~0U, 0) != 0)
        return false;
    for (int fd = 0; fd < LOW_DESCRIPTORS; fd++)
        if (!(low[fd].revents & POLLNVAL))
            consider(which, fd);
    return true;
}

static void close_some(struct closing which)
{
    if (close_quickly(which))
        return;
    DIR *folder = folder_open("/proc/self/fd");
    int guess = 0; /* without /proc, try the usual range */
    for (int fd; (fd = folder ? folder_next_number(folder) : guess < 1024 ? guess++ : -1) >= 0;)
        if (!folder || fd != dirfd(folder))
            consider(which, fd);
    folder_close(folder);
}

void fd_close_inherited(void)
{
    close_some((struct closing){.inherited_only = true});
}

void fd_close_all_but(const int *kept, size_t count)
{
    close_some((struct closing){.kept = kept, .count = count});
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
