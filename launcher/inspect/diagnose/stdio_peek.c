/* Finds stdout's FILE by its looks, in the data of the executable or of libc. That needs no
 * symbols, so it works as well for a stripped static program, or when libc has been upgraded since.
 */
#include "inspect/diagnose/stdio_peek.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/proc.h"

#define MAGIC_MASK 0xffff0000U
#define MAGIC 0xfbad0000U
#define WRITING 0x800
#define ON_DESCRIPTOR 0x2000
#define STREAMS_MAX 4096
#define HEAD_WITHIN (4 * KIB)
#define SCAN_STEP ((size_t)(256 * KIB))
#define PENDING_MAX MIB

/* The start of glibc's FILE, which is part of its ABI. */
struct glibc_file {
    uint32_t flags;
    uint64_t read_pointers[3];
    uint64_t write_base;
    uint64_t write_pointer;
    uint64_t write_end;
    uint64_t buffer_base;
    uint64_t buffer_end;
    uint64_t others[4];
    uint64_t chain; /* the stream that was opened before it */
    int32_t fileno;
    uint64_t more[9];
    int32_t orientation; /* above 0 for wide characters, which wait in another buffer */
};

struct search {
    pid_t pid;
    int fd;                 /* of the stream that is wanted */
    struct glibc_file file; /* what was found */
    uint64_t address;
};

static bool is_file(const struct glibc_file *file)
{
    return (file->flags & MAGIC_MASK) == MAGIC && file->buffer_base <= file->write_base &&
           file->write_base <= file->write_pointer && file->write_pointer <= file->buffer_end;
}

static bool is_stream_of(const struct glibc_file *file, int fd)
{
    return is_file(file) && file->flags & ON_DESCRIPTOR && file->fileno == fd;
}

static enum peek_result scan(struct search *search, const struct proc_mapping *mapping)
{
    struct glibc_file *file = &search->file;
    char *chunk = allocate(SCAN_STEP + sizeof *file);
    enum peek_result result = PEEK_NOT_FOUND;
    for (uint64_t at = mapping->start; at < mapping->end && result == PEEK_NOT_FOUND;
         at += SCAN_STEP) {
        size_t size = min_size(mapping->end - at, SCAN_STEP + sizeof *file);
        if (!proc_read_memory(search->pid, at, chunk, size)) {
            result = errno == EPERM || errno == EACCES ? PEEK_REFUSED : PEEK_NOT_FOUND;
            break;
        }
        for (size_t offset = 0; offset + sizeof *file <= size && result == PEEK_NOT_FOUND;
             offset += 8) {
            memcpy(file, chunk + offset, sizeof *file);
            search->address = at + offset;
            result = is_stream_of(file, search->fd) ? PEEK_FULL : PEEK_NOT_FOUND;
        }
    }
    free(chunk);
    return result;
}

static bool is_libc(struct text path)
{
    return memmem(path.data, path.size, "/libc.so", 8) || memmem(path.data, path.size, "/libc-", 6);
}

static enum peek_result find(struct search *search)
{
    pid_t pid = search->pid;
    char executable[PATH_MAX];
    struct buffer maps = {0};
    bool readable = proc_read_whole(pid, "maps", &maps) &&
                    proc_read_link(pid, "exe", executable, sizeof executable);
    enum peek_result result = readable ? PEEK_NOT_FOUND : PEEK_REFUSED;
    /* libc first, so that a dynamic program's own data is not touched at all. */
    for (int pass = 0; pass < 2; pass++) {
        struct proc_mapping mapping;
        for (const char *cursor = maps.data;
             result == PEEK_NOT_FOUND && proc_next_mapping(&cursor, &mapping);)
            if (mapping.writable && mapping.path.size &&
                (pass ? !strncmp(executable, mapping.path.data, mapping.path.size)
                      : is_libc(mapping.path)))
                result = scan(search, &mapping);
    }
    buffer_free(&maps);
    return result;
}

static int64_t copy_pending(pid_t pid, const struct glibc_file *file, struct buffer *pending)
{
    size_t size = min_size(file->write_pointer - file->write_base, PENDING_MAX);
    if (size &&
        proc_read_memory(pid, file->write_pointer - size, buffer_reserve(pending, size), size))
        pending->size = size;
    return (int64_t)(file->write_pointer - file->write_base);
}

/* glibc allocates a buffer at the first use. The one that the shim gives it starts out as zeros. */
static bool was_used(pid_t pid, const struct glibc_file *file)
{
    char first = 0;
    return file->buffer_base && (file->write_pointer > file->write_base ||
                                 !proc_read_memory(pid, file->buffer_base, &first, 1) || first);
}

/* Follows the list of streams from an address, and returns their number. Collects, if `files` is
 * given, those that hold text, apart from the one at `stdout_address`. */
static size_t walk(pid_t pid, uint64_t address, uint64_t stdout_address, struct buffer *files)
{
    size_t count = 0;
    struct glibc_file file;
    for (; count < STREAMS_MAX && proc_read_memory(pid, address, &file, sizeof file) &&
           is_file(&file);
         address = file.chain, count++) {
        if (!files || address == stdout_address || file.fileno < 0 || file.orientation > 0 ||
            !(file.flags & WRITING) || file.write_pointer == file.write_base)
            continue;
        struct pending_file found = {0};
        if (!proc_read_link(pid, path_of("fd/%d", file.fileno).s, found.path, sizeof found.path))
            snprintf(found.path, sizeof found.path, "closed descriptor %d", file.fileno);
        found.pending_bytes = copy_pending(pid, &file, &found.pending);
        buffer_append(files, &found, sizeof found);
    }
    return count;
}

/* The head of that list is defined beside the standard streams. Of the pointers there, it is the
 * one that leads to the most streams. */
static uint64_t find_first_stream(pid_t pid, uint64_t standard_stream)
{
    uint64_t first = 0;
    size_t most = 0;
    for (uint64_t at = standard_stream - HEAD_WITHIN; at < standard_stream + HEAD_WITHIN;
         at += sizeof at) {
        uint64_t pointer = 0;
        size_t count = proc_read_memory(pid, at, &pointer, sizeof pointer) && pointer
                           ? walk(pid, pointer, 0, NULL)
                           : 0;
        first = count > most ? pointer : first;
        most = count > most ? count : most;
    }
    return first;
}

enum peek_result stdio_peek(pid_t pid, struct buffer *pending, int64_t *pending_bytes)
{
    pending->size = 0;
    *pending_bytes = ABSENT;
    struct search search = {.pid = pid, .fd = STDOUT_FILENO};
    enum peek_result result = find(&search);
    const struct glibc_file *file = &search.file;
    if (result != PEEK_FULL)
        return result;
    if (file->orientation > 0)
        return PEEK_NOT_FOUND;
    *pending_bytes = copy_pending(pid, file, pending);
    if (file->flags & GLIBC_UNBUFFERED)
        return PEEK_NONE;
    if (file->flags & GLIBC_LINE_BUFFERED)
        return was_used(pid, file) ? PEEK_LINE : PEEK_UNUSED;
    return file->buffer_base ? PEEK_FULL : PEEK_UNUSED;
}

void stdio_peek_files(pid_t pid, struct buffer *files)
{
    static const int STANDARD[] = {STDOUT_FILENO, STDERR_FILENO,
                                   STDIN_FILENO}; /* any may be closed */
    for (size_t i = 0; i < COUNT_OF(STANDARD); i++) {
        struct search search = {.pid = pid, .fd = STANDARD[i]};
        if (find(&search) == PEEK_FULL) {
            walk(pid, find_first_stream(pid, search.address), i ? 0 : search.address, files);
            return;
        }
    }
}
