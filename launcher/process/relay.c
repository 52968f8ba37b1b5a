/* Sets up the streams and reads from them. */
#include "process/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/sharing.h"

#define GROWN_CAPACITY MIB
#define READ_AHEAD_MAX ((size_t)MIB)
#define PTY_HOLDS_AT_MOST (128 * KIB)

/* A stream that cannot be written to is left alone, so that the command finds that out itself. */
static bool is_writable(int fd)
{
    struct pollfd polled = {.fd = fd};
    return fd_inherited(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
           poll(&polled, 1, 0) == 0;
}

/* Returns whether the size changed. */
static bool pty_copy_size(int terminal, int master)
{
    struct winsize wanted;
    struct winsize current;
    return ioctl(terminal, TIOCGWINSZ, &wanted) == 0 && ioctl(master, TIOCGWINSZ, &current) == 0 &&
           memcmp(&wanted, &current, sizeof wanted) != 0 && ioctl(master, TIOCSWINSZ, &wanted) == 0;
}

/* The pty is for output only, and is nobody's controlling terminal: keys, signals and job control
 * stay with the real one. With a `terminal` (else -1), it takes that one's modes and size, and
 * `shared` names both for the shim. */
static bool pty_open(struct wire_stream *shared, int terminal, int *master, int *slave)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    *slave = -1;
    if (*master >= 0 && unlockpt(*master) == 0 &&
        ptsname_r(*master, shared->pty, sizeof shared->pty) == 0)
        *slave = open(shared->pty, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (*slave < 0 || tcgetattr(terminal >= 0 ? terminal : *slave, &modes) != 0) {
        fd_close(master);
        fd_close(slave);
        return false;
    }
    modes.c_oflag &= ~(tcflag_t)OPOST; /* or each LF would become CRLF */
    tcsetattr(*slave, TCSANOW, &modes);

    if (terminal < 0) { /* a new pty is 0 by 0, which some programs divide by */
        ioctl(*master, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
        return true;
    }
    pty_copy_size(terminal, *master);
    if (ttyname_r(terminal, shared->terminal, sizeof shared->terminal) != 0)
        memcpy(shared->terminal, "/dev/tty", sizeof "/dev/tty");
    return true;
}

static bool open_channel(struct relay_stream *stream, bool as_pty)
{
    if (as_pty &&
        pty_open(stream->shared, stream->terminal, &stream->source, &stream->command_end)) {
        stream->shared->channel = CHANNEL_PTY;
        return true;
    }
    /* A pipe in place of a terminal would change the command, so it is better left uncaptured. */
    int ends[2];
    if (stream->terminal >= 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    stream->source = ends[0];
    stream->command_end = ends[1];
    fcntl(stream->source, F_SETFL, O_NONBLOCK);
    stream->shared->channel = CHANNEL_PIPE;
    return !as_pty;
}

/* A process that has changed its user must be able to open /dev/stdout, if it could without
 * benchline. An unnamed pipe can be reached only through a process that has it open, so it needs no
 * protection of its own. */
static void copy_permissions(const struct relay_stream *stream, int destination)
{
    struct stat status;
    if (stream->shared->channel == CHANNEL_PIPE)
        fchmod(stream->command_end, DEFFILEMODE);
    else if (fstat(destination, &status) == 0 &&
             fchown(stream->command_end, status.st_uid, status.st_gid) == 0)
        fchmod(stream->command_end, S_IRUSR | S_IWUSR | (status.st_mode & S_IWGRP));
}

/* Whoever reads a file sees the lines of all its writers. Where there may be others, only a pipe
 * can tell which are the job's. */
static bool keep_file(struct relay_stream *stream, int destination, struct relay_setting setting)
{
    struct stat status;
    if (setting.files_are_shared || fstat(destination, &status) != 0)
        return false;
    struct wire_identity identity = {status.st_dev, status.st_ino};
    if (sharing_with_script(identity) || sharing_sibling(identity) ||
        !growing_file_open(&stream->file, destination))
        return false;
    stream->shared->channel = CHANNEL_FILE;
    return true;
}

static bool open_stream(struct relay_stream *stream, int destination, struct relay_setting setting)
{
    struct writer writer;
    writer_init(&writer, destination);
    if (writer.kind == WRITER_FILE && !writer.discards && !setting.live && !setting.pty) {
        stream->is_device = !writer.is_regular;
        if (stream->is_device || keep_file(stream, destination, setting))
            return true;
    }
    writer_init(&stream->writer, setting.live ? -1 : destination);
    stream->terminal = writer.kind == WRITER_TERMINAL ? destination : -1;
    stream->shared->stands_for_file = writer.kind == WRITER_FILE;
    bool as_wanted = open_channel(stream, setting.pty || stream->terminal >= 0);
    if (stream->source >= 0)
        copy_permissions(stream, destination);
    return as_wanted;
}

/* The shim line-buffers what has this identity, which is not worth doing for /dev/null. */
static void publish_identity(struct relay_stream *stream, int destination)
{
    struct stat given;
    int fd = stream->source >= 0 ? stream->command_end : destination;
    if (fstat(fd, &given) == 0 && (!S_ISCHR(given.st_mode) || isatty(fd)))
        stream->shared->identity = (struct wire_identity){given.st_dev, given.st_ino};
}

bool relay_open(struct relay *relay, struct wire_page *page, struct relay_setting setting)
{
    struct stat out;
    struct stat err;
    relay->merged = is_writable(STDOUT_FILENO) && is_writable(STDERR_FILENO) &&
                    fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                    same_file(&out, &err);
    writer_init(&relay->view, setting.live ? STDOUT_FILENO : -1);
    bool all_opened = true;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct relay_stream *stream = &relay->streams[i];
        *stream = (struct relay_stream){.source = -1,
                                        .command_end = -1,
                                        .file = NO_GROWING_FILE,
                                        .shared = &page->streams[i],
                                        .writer = {.fd = -1},
                                        .terminal = -1};
        if (setting.capture && is_writable(STDOUT_FILENO + i) && !(i == 1 && relay->merged))
            all_opened &= open_stream(stream, STDOUT_FILENO + i, setting);
        publish_identity(stream, STDOUT_FILENO + i);
    }
    return all_opened;
}

void relay_connect(const struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        int end = relay->streams[relay->merged ? 0 : i].command_end;
        if (end >= 0)
            dup2(end, STDOUT_FILENO + i);
    }
}

void relay_started(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (relay->streams[i].terminal < 0)
            fd_close(&relay->streams[i].command_end);
}

void relay_ended(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        fd_close(&relay->streams[i].command_end);
        growing_file_freeze(&relay->streams[i].file);
    }
}

bool relay_wants_input(const struct relay *relay, const struct relay_stream *stream)
{
    return stream_is_open(stream) && !writer_pending(&stream->writer) &&
           !writer_pending(&relay->view);
}

bool relay_has_room(const struct relay_stream *stream)
{
    return writer_pending(&stream->writer) < READ_AHEAD_MAX;
}

static size_t read_piece(struct relay_stream *stream, size_t limit)
{
    char *room = buffer_reserve(&stream->writer.data, limit);
    if (stream->file.fd >= 0) {
        size_t size = growing_file_read(&stream->file, room, limit);
        growing_file_plan(&stream->file, size);
        stream->read += (int64_t)size;
        stream->writer.data.size += size;
        return size;
    }
    /* Senders add `consumed` to what the pipe holds, and the sequence tells them when to retry. */
    stream->shared->sequence++;
    ssize_t result = read(stream->source, room, limit);
    size_t size = result > 0 ? (size_t)result : 0;
    stream->shared->consumed = stream->read += (int64_t)size;
    stream->shared->sequence++;

    if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR)) /* EIO ends a pty */
        fd_close(&stream->source);
    stream->writer.data.size += size;
    return size;
}

size_t relay_read(struct relay_stream *stream, size_t limit)
{
    if (!stream_is_open(stream))
        return 0;
    struct writer *writer = &stream->writer;
    bool was_clear = !writer_pending(writer);
    if (stream->taken == stream->read)
        writer_compact(writer);
    /* A full piece may end inside one of the command's writes, which is then completed first. */
    size_t size = 0;
    for (bool more = true; more;) {
        size_t piece = read_piece(stream, min_size(limit - size, RELAY_READ_MAX));
        size += piece;
        more = piece == RELAY_READ_MAX && size < min_size(limit, GROWN_CAPACITY) &&
               writer->whole_lines && writer->data.data[writer->data.size - 1] != '\n';
    }
    if (was_clear)
        writer_send(writer);
    return size;
}

static size_t skim_file(struct relay_stream *stream)
{
    int64_t backlog = growing_file_backlog(&stream->file);
    int64_t size = min64(backlog, GROWN_CAPACITY) - RELAY_SKIM_LEAVES;
    /* Text may follow the binary output at its very end, with a benchmark's results. */
    bool is_last_piece = stream->file.frozen && backlog <= 2 * GROWN_CAPACITY;
    if (size <= 0 || is_last_piece || stream->taken != stream->read)
        return 0;
    growing_file_skip(&stream->file, size);
    stream->taken = stream->read += size;
    return (size_t)size;
}

size_t relay_skim(struct relay_stream *stream)
{
    if (stream->file.fd >= 0)
        return skim_file(stream);
    /* Not to a file: splice does not lock an offset that other writers may share. */
    const struct writer *writer = &stream->writer;
    int queued = 0;
    if ((writer->kind != WRITER_PIPE && !writer->discards) || stream->taken != stream->read ||
        !relay_grow(stream) || ioctl(stream->source, FIONREAD, &queued) != 0 ||
        queued <= RELAY_SKIM_LEAVES)
        return 0;
    stream->shared->sequence++;
    ssize_t size = splice(stream->source, NULL, writer->fd, NULL,
                          (size_t)(queued - RELAY_SKIM_LEAVES), SPLICE_F_NONBLOCK);
    stream->shared->consumed = stream->taken = stream->read += max64(size, 0);
    stream->shared->sequence++;
    return size > 0 ? (size_t)size : 0;
}

int64_t relay_locate(const struct relay_stream *stream, int64_t position)
{
    bool is_size = stream->file.fd >= 0 && position != INT64_MAX;
    return is_size ? min64(sum64(position, stream->read - stream->file.offset), INT64_MAX - 1)
                   : position;
}

void relay_read_dry(struct relay_stream *stream)
{
    /* Bounded by what can be there now, since others may go on writing. */
    int queued = stream->file.fd >= 0 ? GROWN_CAPACITY : PTY_HOLDS_AT_MOST;
    if (stream->source >= 0 && stream->shared->channel == CHANNEL_PIPE)
        ioctl(stream->source, FIONREAD, &queued);
    int64_t goal = stream->read + queued;
    while (relay_read(stream, SIZE_MAX) && stream->read <= goal)
        continue;
}

struct text relay_take(struct relay_stream *stream, int64_t position)
{
    struct text data = buffer_text(&stream->writer.data);
    const char *start = data.data + data.size - (stream->read - stream->taken);
    int64_t size = max64(min64(position, stream->read) - stream->taken, 0);
    stream->taken += size;
    return (struct text){start, (size_t)size};
}

bool relay_grow(struct relay_stream *stream)
{
    if (!stream->tried_growing && stream->shared->channel == CHANNEL_PIPE)
        stream->grown = fcntl(stream->source, F_SETPIPE_SZ, (int)GROWN_CAPACITY) > 0;
    stream->tried_growing = true;
    return stream->grown || stream->file.fd >= 0;
}

bool relay_copy_sizes(const struct relay *relay)
{
    bool changed = false;
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (relay->streams[i].terminal >= 0 && relay->streams[i].source >= 0)
            changed |= pty_copy_size(relay->streams[i].terminal, relay->streams[i].source);
    return changed;
}

bool relay_uses_pty(const struct relay *relay)
{
    return relay->streams[0].shared->channel == CHANNEL_PTY ||
           relay->streams[1].shared->channel == CHANNEL_PTY;
}

static struct pollfd poll_writer(const struct writer *writer)
{
    /* With no events asked for, poll still reports a reader that has gone. */
    bool watched = writer->kind != WRITER_FILE && !writer->broken;
    short events = writer_pending(writer) ? POLLOUT : 0;
    return (struct pollfd){.fd = watched || events ? writer->fd : -1, .events = events};
}

void relay_poll(const struct relay *relay, struct pollfd *polled, bool reading)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        const struct relay_stream *stream = &relay->streams[i];
        int fd = stream->file.fd >= 0 ? stream->file.notifier : stream->source;
        polled[i] =
            (struct pollfd){reading && relay_wants_input(relay, stream) ? fd : -1, POLLIN, 0};
        polled[RELAY_POLL_WRITERS + i] = poll_writer(&stream->writer);
    }
    polled[RELAY_POLL_VIEW] = poll_writer(&relay->view);
}

static void serve_writer(struct writer *writer, const struct pollfd *polled)
{
    if (polled->revents & (POLLERR | POLLHUP) && writer->kind != WRITER_FILE)
        writer->broken = true;
    if (polled->revents)
        writer_send(writer);
}

int64_t relay_due(const struct relay *relay)
{
    return min64(relay->streams[0].file.due, relay->streams[1].file.due);
}

bool relay_serve(struct relay *relay, const struct pollfd *polled)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct relay_stream *stream = &relay->streams[i];
        serve_writer(&stream->writer, &polled[RELAY_POLL_WRITERS + i]);
        if (polled[i].revents && stream->file.fd >= 0)
            growing_file_notified(&stream->file);
    }
    serve_writer(&relay->view, &polled[RELAY_POLL_VIEW]);
    writer_compact(&relay->view);
    return polled[0].revents || polled[1].revents || clock_now() >= relay_due(relay);
}

bool relay_retire(struct relay *relay, int index)
{
    struct relay_stream *stream = &relay->streams[index];
    if (stream->source >= 0 || writer_pending(&stream->writer) || stream->retired)
        return false;
    stream->writer.fd = -1;
    if (index == 0 && relay->view.fd < 0 && stream->terminal < 0)
        fd_retire(STDOUT_FILENO);
    return stream->retired = true;
}

bool relay_has_writers(const struct relay *relay)
{
    return relay->streams[0].source >= 0 || relay->streams[1].source >= 0;
}

bool relay_lost_output(const struct relay *relay)
{
    return relay->streams[0].writer.error || relay->streams[1].writer.error || relay->view.error;
}

void relay_free(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        buffer_free(&relay->streams[i].writer.data);
        growing_file_close(&relay->streams[i].file);
    }
    buffer_free(&relay->view.data);
}
