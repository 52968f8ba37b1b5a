/* Finds stdout's FILE by its looks, in the data of the executable or of libc. That needs no
 * symbols, so it works as well for a stripped static program, or when libc has been upgraded since.
 */
#include "inspect/stdio_peek.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/proc.h"

#define MAGIC_MASK 0xffff0004U
#define MAGIC 0xfbad0004U /* a FILE that cannot be read from */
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
    uint64_t others[5];
    int32_t fileno;
    uint64_t more[9];
    int32_t orientation; /* above 0 for wide characters, which wait in another buffer */
};

static bool is_stdout(const struct glibc_file *file)
{
    return (file->flags & MAGIC_MASK) == MAGIC && file->fileno == 1 &&
           file->buffer_base <= file->write_base && file->write_base <= file->write_pointer &&
           file->write_pointer <= file->buffer_end;
}

static enum peek_result scan(pid_t pid, const struct proc_mapping *mapping, struct glibc_file *file)
{
    char *chunk = allocate(SCAN_STEP + sizeof *file);
    enum peek_result result = PEEK_NOT_FOUND;
    for (uint64_t at = mapping->start; at < mapping->end && result == PEEK_NOT_FOUND;
         at += SCAN_STEP) {
        size_t size = min_size(mapping->end - at, SCAN_STEP + sizeof *file);
        if (!proc_read_memory(pid, at, chunk, size)) {
            result = errno == EPERM || errno == EACCES ? PEEK_REFUSED : PEEK_NOT_FOUND;
            break;
        }
        for (size_t offset = 0; offset + sizeof *file <= size && result == PEEK_NOT_FOUND;
             offset += 8) {
            memcpy(file, chunk + offset, sizeof *file);
            result = is_stdout(file) ? PEEK_FULL : PEEK_NOT_FOUND;
        }
    }
    free(chunk);
    return result;
}

static bool is_libc(struct text path)
{
    return memmem(path.data, path.size, "/libc.so", 8) || memmem(path.data, path.size, "/libc-", 6);
}

static enum peek_result find(pid_t pid, struct glibc_file *file)
{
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
                result = scan(pid, &mapping, file);
    }
    buffer_free(&maps);
    return result;
}

enum peek_result stdio_peek(pid_t pid, struct buffer *pending, int64_t *pending_bytes)
{
    pending->size = 0;
    *pending_bytes = ABSENT;
    struct glibc_file file;
    enum peek_result result = find(pid, &file);
    if (result != PEEK_FULL)
        return result;
    if (file.orientation > 0)
        return PEEK_NOT_FOUND;
    *pending_bytes = (int64_t)(file.write_pointer - file.write_base);
    size_t size = min_size(file.write_pointer - file.write_base, PENDING_MAX);
    if (size &&
        proc_read_memory(pid, file.write_pointer - size, buffer_reserve(pending, size), size))
        pending->size = size;
    if (file.flags & (GLIBC_UNBUFFERED | GLIBC_LINE_BUFFERED))
        return file.flags & GLIBC_UNBUFFERED ? PEEK_NONE : PEEK_LINE;
    return file.buffer_base ? PEEK_FULL : PEEK_UNUSED;
}
