/* Only names are watched, so the job's writes make no events. Where inotify is refused, or the
 * writer is on another machine, no file is known but the one at the path. */
#include "sources/output/rotation.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fd.h"

#define EVENT_BYTES 4096
#define TRIES_MAX 1000

struct generation {
    char name[NAME_MAX + 1]; /* empty once it is gone, and amid a rename */
    uint32_t rename;         /* the cookie of that rename */
};

/* The path of another name in the same folder. */
static struct path beside(const char *path, const char *name)
{
    return path_of("%.*s%s", (int)(basename(path) - path), path, name);
}

static void apply(struct rotation *rotation, const char *path, const struct inotify_event *event)
{
    rotation->lost_some |= (event->mask & IN_Q_OVERFLOW) != 0;
    if (event->mask & IN_IGNORED) /* the folder was removed */
        rotation->is_watching = false;
    if (!event->len)
        return;
    bool is_new = event->mask & (IN_CREATE | IN_MOVED_TO) && !strcmp(event->name, basename(path));
    buffer_each (struct generation, file, &rotation->files) {
        if (event->mask & IN_MOVED_TO && !file->name[0] && file->rename == event->cookie) {
            snprintf(file->name, sizeof file->name, "%s", event->name);
            is_new = false;
        } else if (!strcmp(file->name, event->name)) {
            *file = (struct generation){.rename = event->mask & IN_MOVED_FROM ? event->cookie : 0};
        }
    }
    if (is_new) {
        struct generation file = {0};
        snprintf(file.name, sizeof file.name, "%s", event->name);
        buffer_append(&rotation->files, &file, sizeof file);
    }
}

void rotation_update(struct rotation *rotation, const char *path)
{
    if (!rotation->is_set_up)
        rotation->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    rotation->is_set_up = true;
    if (rotation->fd < 0)
        return;
    if (!rotation->is_watching)
        rotation->is_watching = inotify_add_watch(rotation->fd, beside(path, ".").s,
                                                  IN_CREATE | IN_MOVE | IN_DELETE) >= 0;
    _Alignas(struct inotify_event) char events[EVENT_BYTES];
    for (ssize_t size; (size = read(rotation->fd, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            apply(rotation, path, event);
            at += sizeof *event + event->len;
        }
    }
}

size_t rotation_count(const struct rotation *rotation)
{
    return BUFFER_COUNT(&rotation->files, struct generation);
}

static const char *oldest_name(const struct rotation *rotation, const char *path)
{
    return rotation_count(rotation) ? BUFFER_ITEMS(&rotation->files, struct generation)->name
                                    : basename(path);
}

bool rotation_has_passed(const struct rotation *rotation, const char *path)
{
    return strcmp(oldest_name(rotation, path), basename(path)) != 0;
}

/* A file may be renamed again just before it is opened. If another has taken its name by then, the
 * kernel has queued the event, so the name is checked afterwards. */
int rotation_open_next(struct rotation *rotation, const char *path,
                       int (*open_file)(const char *path))
{
    int fd = -1;
    int error = 0;
    for (int i = 0; i < TRIES_MAX; i++) {
        struct path present = beside(path, oldest_name(rotation, path));
        fd = open_file(present.s);
        error = errno;
        rotation_update(rotation, path);
        if (!strcmp(basename(present.s), oldest_name(rotation, path)))
            break;
        fd_close(&fd);
    }
    rotation->lost_some |= fd < 0 && rotation_has_passed(rotation, path);
    rotation_skip(rotation);
    errno = error;
    return fd;
}

void rotation_skip(struct rotation *rotation)
{
    if (rotation_count(rotation))
        buffer_drop_front(&rotation->files, sizeof(struct generation));
}

void rotation_free(struct rotation *rotation)
{
    if (rotation->is_set_up)
        fd_close(&rotation->fd);
    buffer_free(&rotation->files);
}
