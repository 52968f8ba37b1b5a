/* Reads cgroup files at their conventional mount points. */
#include "base/cgroup.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

#define NEAR_LIMIT_SHARE 0.9

static bool lists(struct text controllers, const char *controller)
{
    for (size_t start = 0, end = 0; start < controllers.size; start = ++end) {
        while (end < controllers.size && controllers.data[end] != ',')
            end++;
        if (text_is((struct text){controllers.data + start, end - start}, controller))
            return true;
    }
    return false;
}

static void set_folder(struct cgroup *group, const char *mount, const char *v1_controller,
                       struct text path)
{
    group->unified = !v1_controller;
    snprintf(group->folder, sizeof group->folder, "%s%s%s", mount, v1_controller ? "/" : "",
             v1_controller ? v1_controller : "");
    group->mount_size = strlen(group->folder);
    if (!text_is(path, "/"))
        snprintf(group->folder + group->mount_size, sizeof group->folder - group->mount_size,
                 "%.*s", TEXT_ARGS(path));
    /* A container may see the host's path for its group, which is mounted as the root. */
    if (access(group->folder, F_OK) != 0)
        group->folder[group->mount_size] = '\0';
}

void cgroup_locate(struct cgroup *group, const char *mount, const char *membership,
                   const char *controller)
{
    *group = (struct cgroup){0};
    /* Each line is id:controllers:path, and v2's has no controllers. */
    for (const char *line = membership, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (!second)
            continue;
        struct text controllers = {first + 1, (size_t)(second - first - 1)};
        struct text path = {second + 1, (size_t)(end - second - 1)};
        if (lists(controllers, controller)) {
            set_folder(group, mount, controller, path);
            return;
        }
        if (!controllers.size)
            set_folder(group, mount, NULL, path);
    }
}

void cgroup_of(struct cgroup *group, pid_t pid, const char *controller)
{
    char membership[PROC_FILE_MAX];
    file_read(membership, sizeof membership, "/proc/%d/cgroup", pid);
    cgroup_locate(group, "/sys/fs/cgroup", membership, controller);
}

/* Reads a number from the group whose path is the first `size` bytes. A NULL key means that the
 * file holds only the number. */
static int64_t read_value(const struct cgroup *group, size_t size, const char *file,
                          const char *key)
{
    char text[PROC_FILE_MAX];
    if (!size || !file_read(text, sizeof text, "%.*s/%s", (int)size, group->folder, file))
        return ABSENT;
    return key ? proc_field(text, key) : proc_column(text, 0);
}

/* The length of the parent group's path, or 0 at the root. */
static size_t parent_size(const struct cgroup *group, size_t size)
{
    if (size <= group->mount_size)
        return 0;
    while (--size > group->mount_size && group->folder[size] != '/')
        continue;
    return size;
}

/* Under v2 a group lacks a controller's files unless its parent has handed the controller down. */
static int64_t read_nearest(const struct cgroup *group, const char *file, const char *key)
{
    int64_t value = ABSENT;
    for (size_t size = strlen(group->folder); size && value == ABSENT;
         size = parent_size(group, size))
        value = read_value(group, size, file, key);
    return value;
}

int64_t cgroup_oom_kills(const struct cgroup *group)
{
    return read_nearest(group, group->unified ? "memory.events" : "memory.oom_control", "oom_kill");
}

int64_t cgroup_shmem_bytes(const struct cgroup *group)
{
    return read_nearest(group, "memory.stat", group->unified ? "shmem" : "total_shmem");
}

static int64_t limit_at(const struct cgroup *group, size_t size)
{
    /* "max", and v1's huge number for the same, both read as ABSENT. */
    return read_value(group, size, group->unified ? "memory.max" : "memory.limit_in_bytes", NULL);
}

static bool may_have_reached_limit(const struct cgroup *group, size_t size)
{
    if (group->unified)
        return read_value(group, size, "memory.events", "oom") != 0;
    /* v1 has no such count that every kernel keeps. Its highest use is near enough. */
    int64_t highest = read_value(group, size, "memory.max_usage_in_bytes", NULL);
    return highest == ABSENT || ratio(highest, limit_at(group, size)) >= NEAR_LIMIT_SHARE;
}

int64_t cgroup_reached_limit(const struct cgroup *group)
{
    int64_t lowest = ABSENT;
    for (size_t size = strlen(group->folder); size; size = parent_size(group, size)) {
        int64_t limit = limit_at(group, size);
        if (limit != ABSENT && (lowest == ABSENT || limit < lowest) &&
            may_have_reached_limit(group, size))
            lowest = limit;
    }
    return lowest;
}

int64_t cgroup_throttled_ns(const struct cgroup *group)
{
    const char *key = group->unified ? "throttled_usec" : "throttled_time";
    int64_t total = ABSENT;
    for (size_t size = strlen(group->folder); size; size = parent_size(group, size))
        total = sum64(total, read_value(group, size, "cpu.stat", key));
    return total != ABSENT && group->unified ? round64((double)total * MICROSECOND) : total;
}
