/* Opens the logs, refuses those that benchline writes itself, and names them to the shim. */
#include "modes/following.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_not_followed(const struct logs *logs, int fd, const char *what)
{
    const char *path = logs_find(logs, fd);
    if (path)
        complain("cannot follow %s: it is also %s", path, what);
    return !path;
}

/* Each line in a file that benchline writes would be recorded twice, or again and again. */
static bool no_output_is_followed(const struct logs *logs, const struct recording *recording)
{
    const struct options *options = recording->options;
    bool good =
        !recording->timeline.path || is_not_followed(logs, recording->timeline.fd, "the timeline");
    for (int kind = 0; kind < EXPORT_KINDS && good; kind++) {
        const struct output *file = &recording->exports.files[kind].output;
        good = !file->path || is_not_followed(logs, file->fd, "an export");
    }
    bool captures = options->mode == MODE_RUN && !options->no_capture;
    if (good && (captures || options->live))
        good = is_not_followed(logs, STDOUT_FILENO,
                               "standard output, whose lines are recorded already");
    if (good && captures)
        good = is_not_followed(logs, STDERR_FILENO,
                               "standard error, whose lines are recorded already");
    return good;
}

static void tell_shim(const struct recording *recording)
{
    struct buffer list = {0};
    buffer_each (const struct text, path, &recording->options->followed) {
        if (path->data[0] != '/')
            buffer_printf(&list, "%s/", recording->cwd);
        buffer_printf(&list, "%s\n", path->data);
    }
    setenv(WIRE_ENV_FOLLOW, buffer_string(&list), 1);
    buffer_free(&list);
}

bool following_open(struct logs *logs, struct recording *recording)
{
    const struct buffer *paths = &recording->options->followed;
    if (!paths->size)
        return true;
    bool good = true;
    buffer_each (const struct text, path, paths)
        good = good && logs_add(logs, path->data);
    if (good && no_output_is_followed(logs, recording)) {
        tell_shim(recording);
        return true;
    }
    logs_free(logs);
    recording_discard(recording);
    return false;
}
