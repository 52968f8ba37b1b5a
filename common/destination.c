/* Compares a file with those that are recorded. */
#include "common/destination.h"

#include <limits.h>

#include "common/sys.h"

/* With O_PATH, closing the file again releases none of the program's locks on it. */
static bool path_leads_to(const char *path, const struct stat *file)
{
    int named = sys_open(path, O_PATH);
    if (named < 0)
        return false;
    bool same = sys_fd_is(named, &(struct wire_identity){file->st_dev, file->st_ino});
    sys_close(named);
    return same;
}

/* Not inlined, so that only a job with logs has the path on its stack. */
__attribute__((noinline)) bool destination_is_log(const struct stat *file, const char *logs)
{
    char path[PATH_MAX];
    size_t size = 0;
    for (; *logs; logs++) {
        if (*logs != '\n') {
            path[size] = *logs;
            size += size + 1 < sizeof path;
            continue;
        }
        path[size] = '\0';
        size = 0;
        if (path_leads_to(path, file))
            return true;
    }
    return false;
}

static bool is_among(const struct stat *file, const struct wire_identity *identities, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (file->st_dev == identities[i].device && file->st_ino == identities[i].inode)
            return true;
    return false;
}

enum destination destination_of(const struct stat *file, const struct recorded_files *recorded)
{
    if (is_among(file, recorded->streams, WIRE_STREAMS))
        return DESTINATION_RECORDED;
    if (S_ISREG(file->st_mode))
        return recorded->logs && destination_is_log(file, recorded->logs) ? DESTINATION_RECORDED
                                                                          : DESTINATION_OWN_FILE;
    if (!S_ISFIFO(file->st_mode) && !S_ISSOCK(file->st_mode))
        return DESTINATION_NONE;
    return recorded->page && is_among(file, recorded->page->tees, WIRE_TEES) ? DESTINATION_RECORDED
                                                                             : DESTINATION_OWN_PIPE;
}
