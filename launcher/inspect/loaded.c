/* Searches what is running, which need not be what is on disk. */
#include "inspect/loaded.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/proc.h"

#define READ_STEP ((size_t)MIB)

struct search {
    pid_t pid;
    struct text wanted;
    int64_t started_unix_ns;
    char executable[PATH_MAX];
};

static int64_t start_time(pid_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, &stat) || stat.start_ticks == ABSENT)
        return INT64_MAX;
    /* The start is rounded down to a tick. */
    return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
           (stat.start_ticks + 1) * (SECOND / sysconf(_SC_CLK_TCK));
}

/* False if the file cannot be read. */
static bool search_file(const char *path, struct text wanted, bool *contains)
{
    struct elf file;
    bool opened = elf_open(&file, path);
    *contains = opened && memmem(file.image.data, file.image.size, wanted.data, wanted.size);
    elf_close(&file);
    return opened;
}

static void search_memory(const struct search *search, const struct proc_mapping *mapping,
                          struct loaded_file *file)
{
    size_t span = READ_STEP + search->wanted.size;
    char *chunk = allocate(span);
    for (uint64_t at = mapping->start; at < mapping->end && !file->contains; at += READ_STEP) {
        size_t size = min_size(mapping->end - at, span);
        if (!proc_read_memory(search->pid, at, chunk, size))
            break;
        file->searched = true;
        file->contains = memmem(chunk, size, search->wanted.data, search->wanted.size);
    }
    free(chunk);
}

static void search_program(const struct search *search, const struct proc_mapping *mapping,
                           struct loaded_file *file)
{
    char on_disk[PATH_MAX + 32];
    snprintf(on_disk, sizeof on_disk, "/proc/%d/root%.*s", search->pid, TEXT_ARGS(mapping->path));
    struct stat status;
    if (stat(on_disk, &status) != 0)
        file->on_disk = mapping->deleted ? DISK_DELETED : DISK_SAME;
    else if (mapping->deleted ||
             status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec > search->started_unix_ns)
        file->on_disk = DISK_REBUILT;
    if (!mapping->deleted) {
        file->searched = search_file(on_disk, search->wanted, &file->contains);
        file->new_file_contains = file->contains;
        return;
    }
    search_file(on_disk, search->wanted, &file->new_file_contains);
    /* The kernel keeps the old file: the executable for its owner, libraries for root. */
    char kept[96];
    if (!strncmp(search->executable, mapping->path.data, mapping->path.size))
        snprintf(kept, sizeof kept, "/proc/%d/exe", search->pid);
    else
        snprintf(kept, sizeof kept, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->pid,
                 mapping->start, mapping->end);
    file->searched = search_file(kept, search->wanted, &file->contains);
}

bool loaded_search(struct map *files, pid_t pid, struct text wanted)
{
    struct search search = {.pid = pid, .wanted = wanted, .started_unix_ns = start_time(pid)};
    proc_read_link(pid, "exe", search.executable, sizeof search.executable);
    struct buffer maps = {0};
    bool readable = proc_read_whole(pid, "maps", &maps);
    struct proc_mapping mapping;
    for (const char *cursor = maps.data; proc_next_mapping(&cursor, &mapping);) {
        if (!mapping.executable || !mapping.path.size || mapping.path.data[0] != '/' ||
            map_find(files, mapping.path))
            continue;
        struct loaded_file *file = map_add(files, mapping.path, sizeof *file);
        search_program(&search, &mapping, file);
        file->only_in_memory = !file->searched;
    }
    for (const char *cursor = maps.data; proc_next_mapping(&cursor, &mapping);) {
        struct loaded_file *file = map_find(files, mapping.path);
        if (file && file->only_in_memory)
            search_memory(&search, &mapping, file);
    }
    buffer_free(&maps);
    return readable;
}
