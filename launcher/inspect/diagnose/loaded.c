/* Searches what is running, which need not be what is on disk. */
#include "inspect/diagnose/loaded.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/proc.h"
#include "symbols/elf.h"

#define READ_STEP ((size_t)MIB)
#define TEXT_JUDGED_BYTES 256

struct search {
    pid_t pid;
    struct text wanted;
    int64_t started_unix_ns;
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

static bool is_newer(const struct stat *status, const struct search *search)
{
    return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec > search->started_unix_ns;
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
    struct path on_disk = path_of("/proc/%d/root%.*s", search->pid, TEXT_ARGS(mapping->path));
    struct stat status;
    if (stat(on_disk.s, &status) != 0)
        file->on_disk = mapping->deleted ? DISK_DELETED : DISK_SAME;
    else if (mapping->deleted || is_newer(&status, search))
        file->on_disk = DISK_REBUILT;
    if (!mapping->deleted) {
        file->searched = search_file(on_disk.s, search->wanted, &file->contains);
        file->new_file_contains = file->contains;
        return;
    }
    search_file(on_disk.s, search->wanted, &file->new_file_contains);
    file->searched =
        search_file(proc_deleted_file(search->pid, mapping).s, search->wanted, &file->contains);
}

static bool is_interpreter(const char *executable)
{
    static const char *const NAMES[] = {
        "R",    "awk",    "bash",   "busybox", "dash",  "gawk",     "java", "julia",
        "ksh",  "lua",    "luajit", "mawk",    "node",  "ocamlrun", "perl", "php",
        "pypy", "python", "ruby",   "sh",      "tclsh", "zsh",
    };
    const char *name = basename(executable);
    struct text without_version = {name, strcspn(name, "0123456789.- ")};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_is(without_version, NAMES[i]))
            return true;
    return false;
}

/* False unless the argument names a text file. */
static bool search_script(struct map *files, const struct search *search, const char *argument)
{
    char path[PATH_MAX];
    struct path seen_from_here =
        path_of("/proc/%d/%s/%s", search->pid, argument[0] == '/' ? "root" : "cwd", argument);
    struct elf script;
    struct stat status;
    bool is_text = elf_open(&script, seen_from_here.s) && stat(seen_from_here.s, &status) == 0 &&
                   !memchr(script.image.data, '\0', min_size(script.image.size, TEXT_JUDGED_BYTES));
    elf_close(&script);
    const char *name = argument[0] != '/' && realpath(seen_from_here.s, path) ? path : argument;
    if (is_text && !map_find(files, text_of(name))) {
        struct loaded_file *file = map_add(files, text_of(name), sizeof *file);
        file->is_script = true;
        file->on_disk = is_newer(&status, search) ? DISK_REBUILT : DISK_SAME;
        file->searched = search_file(seen_from_here.s, search->wanted, &file->contains);
    }
    return is_text;
}

/* The script is taken to be the first argument that is a text file, also after an option's "=".
 * Before it, an argument may be the code itself, as with python -c. */
static void search_arguments(struct map *files, const struct search *search)
{
    struct buffer line = {0};
    proc_read_whole(search->pid, "cmdline", &line);
    const char *at = buffer_string(&line);
    char name[64];
    snprintf(name, sizeof name, "the command line of pid %d", search->pid);
    while ((at += strlen(at) + 1) < line.data + line.size) {
        const char *equals = at[0] == '-' ? strchr(at, '=') : NULL;
        if (search_script(files, search, equals ? equals + 1 : at))
            break;
        if (memmem(at, strlen(at), search->wanted.data, search->wanted.size))
            *(struct loaded_file *)map_obtain(files, text_of(name), sizeof(struct loaded_file),
                                              SIZE_MAX) =
                (struct loaded_file){.searched = true, .contains = true};
    }
    buffer_free(&line);
}

bool loaded_search(struct map *files, pid_t pid, struct text wanted)
{
    struct search search = {.pid = pid, .wanted = wanted, .started_unix_ns = start_time(pid)};
    char executable[PATH_MAX];
    proc_read_link(pid, "exe", executable, sizeof executable);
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
    if (is_interpreter(executable))
        search_arguments(files, &search);
    buffer_free(&maps);
    return readable;
}
