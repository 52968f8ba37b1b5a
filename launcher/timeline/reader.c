/* Finds the records of a timeline. They are framed by their braces rather than by lines, so any
 * line ending and a pretty-printed file read the same. */
#include "timeline/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_MAX ((size_t)(4 * MIB))
#define READ_STEP ((size_t)(128 * KIB))
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

PRINTF_LIKE(3)
static enum read_result refuse(struct reader *reader, int64_t line, const char *format, ...)
{
    if (reader->problem[0])
        return READ_ERROR;
    ARRAY_FORMAT(reader->problem, format);
    reader->problem_line = line;
    return READ_ERROR;
}

static struct text unread(const struct reader *reader)
{
    return (struct text){buffer_text(&reader->input).data + reader->at,
                         reader->input.size - reader->at};
}

/* Reads until `wanted` bytes are unread or the file ends. False if it had ended already. */
static bool fill(struct reader *reader, size_t wanted)
{
    if (reader->ended)
        return false;
    buffer_drop_front(&reader->input, reader->at);
    reader->at = 0;
    while (!reader->ended && reader->input.size < wanted) {
        ssize_t size = read(reader->fd, buffer_reserve(&reader->input, READ_STEP), READ_STEP);
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            refuse(reader, 0, "%s", strerror(errno));
        reader->ended = size <= 0;
        reader->input.size += size > 0 ? (size_t)size : 0;
        reader->bytes_read += size > 0 ? size : 0;
    }
    return true;
}

static bool is_next(const struct reader *reader, const char *bytes)
{
    struct text rest = unread(reader);
    return text_is((struct text){rest.data, min_size(rest.size, strlen(bytes))}, bytes);
}

/* Moves to the next record. NULs count as space: a crash of the machine can leave a run of them. */
static bool skip_space(struct reader *reader)
{
    for (;;) {
        if (unread(reader).size < 8)
            fill(reader, 8);
        struct text rest = unread(reader);
        if (!rest.size)
            return false;
        char c = rest.data[0];
        if (c == '{')
            return true;
        if (is_next(reader, BYTE_ORDER_MARK))
            reader->at += 2;
        else if (!json_is_space(c) && (c || !reader->in_run))
            return true;
        reader->line += c == '\n';
        reader->at++;
    }
}

static enum read_result refuse_other_file(struct reader *reader)
{
    static const struct {
        const char *magic;
        const char *problem;
    } KINDS[] = {
        {"\x1f\x8b", "compressed with gzip; use: zcat FILE | benchline --report -"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; use: zstdcat FILE | benchline --report -"},
        {"\xfd\x37zXZ", "compressed with xz; use: xzcat FILE | benchline --report -"},
        {"BZh", "compressed with bzip2; use: bzcat FILE | benchline --report -"},
        {"\x04\x22\x4d\x18", "compressed with lz4; use: lz4cat FILE | benchline --report -"},
        {"PK\x03\x04", "a compressed zip archive; unpack it first"},
        {"\xff\xfe", "saved as UTF-16; use: iconv -f UTF-16 -t UTF-8 FILE | benchline --report -"},
        {"\xfe\xff", "saved as UTF-16; use: iconv -f UTF-16 -t UTF-8 FILE | benchline --report -"},
        {"[", "not a benchline timeline: if it is one saved as a JSON array, use: "
              "jq -c '.[]' FILE | benchline --report -"},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (is_next(reader, KINDS[i].magic))
            return refuse(reader, 0, "%s", KINDS[i].problem);
    return refuse(reader, 0, "not a benchline timeline: it does not start with a run record");
}

/* Scans the next record, reading on for as long as it is unfinished. */
static enum json_status scan_record(struct reader *reader, size_t *used)
{
    for (;;) {
        struct text rest = unread(reader);
        rest.size = min_size(rest.size, RECORD_MAX);
        enum json_status status = json_read(rest, &reader->members, used);
        if (status != JSON_INCOMPLETE || rest.size == RECORD_MAX ||
            !fill(reader, min_size(2 * rest.size, RECORD_MAX)))
            return status;
    }
}

static void consume(struct reader *reader, size_t size)
{
    const char *at = unread(reader).data;
    for (const char *end = at + size; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        reader->line++;
    reader->at += size;
}

/* A truncated record is allowed as the last thing in the file, even with a newline after it. */
static enum read_result handle_broken_record(struct reader *reader, enum json_status status,
                                             size_t used)
{
    int64_t line = reader->line;
    if (status == JSON_TOO_DEEP)
        return refuse(reader, line, "a record is nested more than %d deep", JSON_MAX_DEPTH);
    if (used >= RECORD_MAX)
        return refuse(reader, line, "a record is larger than 4 MiB");
    if (!reader->in_run)
        return status == JSON_INCOMPLETE
                   ? refuse(reader, 0, "not a benchline timeline, or cut inside its first record")
                   : refuse(reader, line, "not a benchline timeline, or not valid JSON");
    consume(reader, used);
    if (skip_space(reader))
        return refuse(reader, line, "not valid JSON");
    return reader->problem[0] ? READ_ERROR : READ_END;
}

static enum read_result accept_event(struct reader *reader, struct event *event)
{
    if (event->type == EVENT_RUN) {
        reader->last_t_ns = 0;
        reader->skipped[0] = '\0';
    }
    reader->in_run = true;
    event->t_ns = reader->last_t_ns = max64(event->t_ns, reader->last_t_ns);
    return READ_EVENT;
}

/* A later version's record types and choices are skipped, and so is one mistyped in an edit. */
static enum read_result note_unknown(struct reader *reader, struct event *event)
{
    snprintf(reader->skipped, sizeof reader->skipped,
             "Record types or values that this version does not know were skipped; the first is on "
             "line %lld.",
             (long long)reader->record_line);
    *event = event_blank(EVENT_NOTE, 0);
    event->note.code = note_code_text(NOTE_UNKNOWN_RECORDS);
    event->note.text = text_of(reader->skipped);
    return accept_event(reader, event);
}

enum read_result reader_next(struct reader *reader, struct event *event)
{
    if (reader->decoder.has_unknown_choice && !reader->skipped[0]) /* in the record before */
        return note_unknown(reader, event);
    while (skip_space(reader)) {
        if (unread(reader).data[0] != '{')
            return reader->in_run ? refuse(reader, reader->line, "not a JSON record")
                                  : refuse_other_file(reader);
        size_t used;
        enum json_status status = scan_record(reader, &used);
        if (status != JSON_OK)
            return handle_broken_record(reader, status, used);

        enum decode_result result = decode_event(&reader->decoder, &reader->members, used, event);
        if (result == DECODE_BAD)
            return refuse(reader, reader->line, "%s", reader->decoder.problem);
        if (!reader->in_run && (result != DECODED || event->type != EVENT_RUN))
            return refuse_other_file(reader);
        if (result == DECODE_NO_TYPE)
            return refuse(reader, reader->line, "a record has no \"type\"");
        reader->record_line = reader->line;
        consume(reader, used);
        if (result == DECODED)
            return accept_event(reader, event);
        if (!reader->skipped[0])
            return note_unknown(reader, event);
    }
    if (!reader->in_run)
        return refuse(reader, 0, "not a benchline timeline: it is empty");
    return reader->problem[0] ? READ_ERROR : READ_END;
}

void reader_init(struct reader *reader, int fd)
{
    *reader = (struct reader){.fd = fd, .line = 1};
}

/* A writer holds a lock. If it has only just released it, the file is longer than what was read. */
bool reader_has_writer(const struct reader *reader)
{
    struct stat status;
    if (fstat(reader->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (flock(reader->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(reader->fd, LOCK_UN);
    return fstat(reader->fd, &status) == 0 && status.st_size > lseek(reader->fd, 0, SEEK_CUR);
}

void reader_free(struct reader *reader)
{
    buffer_free(&reader->input);
    buffer_free(&reader->members);
    decoder_free(&reader->decoder);
}

static bool peek(const char *path, const char *cwd, struct run_event *run)
{
    struct stat status;
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    struct reader reader;
    struct event event = {0};
    reader_init(&reader, fd);
    bool found =
        reader_next(&reader, &event) == READ_EVENT && (!cwd || text_is(event.run.cwd, cwd));
    if (found && run)
        *run = event.run;
    reader_free(&reader);
    close(fd);
    return found;
}

bool reader_peek(const char *path, struct run_event *run)
{
    return peek(path, NULL, run);
}

int64_t reader_peek_start(const char *path, const char *cwd)
{
    struct run_event run;
    return peek(path, cwd, &run) ? run.start_unix_us : ABSENT;
}
