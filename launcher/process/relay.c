/* Sets up the lanes and reads from them. */
#include "process/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/pty.h"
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

static bool open_channel(struct lane *lane, bool as_pty)
{
    if (as_pty && pty_open(lane->shared, lane->terminal, &lane->source, &lane->command_end)) {
        lane->shared->channel = CHANNEL_PTY;
        return true;
    }
    /* A pipe in place of a terminal would change the command, so it is better left uncaptured. */
    int ends[2];
    if (lane->terminal >= 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    lane->source = ends[0];
    lane->command_end = ends[1];
    fcntl(lane->source, F_SETFL, O_NONBLOCK);
    lane->shared->channel = CHANNEL_PIPE;
    return !as_pty;
}

/* A process that has changed its user must be able to open /dev/stdout if it could have. An unnamed
 * pipe can be reached only through a process that holds it, so it needs no protection of its own.
 */
static void copy_permissions(const struct lane *lane, int destination)
{
    struct stat status;
    if (lane->shared->channel == CHANNEL_PIPE)
        fchmod(lane->command_end, DEFFILEMODE);
    else if (fstat(destination, &status) == 0 &&
             fchown(lane->command_end, status.st_uid, status.st_gid) == 0)
        fchmod(lane->command_end, S_IRUSR | S_IWUSR | (status.st_mode & S_IWGRP));
}

/* Whoever reads a file sees the lines of all its writers. Where there may be others, only a pipe
 * can tell which are the job's. */
static bool keep_file(struct lane *lane, int destination, struct relay_setting setting)
{
    struct stat status;
    if (setting.files_are_shared || fstat(destination, &status) != 0)
        return false;
    struct wire_identity identity = {status.st_dev, status.st_ino};
    if (sharing_with_script(identity) || sharing_sibling(identity) ||
        !growing_file_open(&lane->file, destination))
        return false;
    lane->shared->channel = CHANNEL_FILE;
    return true;
}

static bool open_lane(struct lane *lane, int destination, struct relay_setting setting)
{
    struct outlet outlet;
    outlet_init(&outlet, destination);
    if (outlet.kind == OUTLET_FILE && !outlet.discards && !setting.live && !setting.pty) {
        lane->is_device = !outlet.is_regular;
        if (lane->is_device || keep_file(lane, destination, setting))
            return true;
    }
    outlet_init(&lane->outlet, setting.live ? -1 : destination);
    lane->terminal = outlet.kind == OUTLET_TERMINAL ? destination : -1;
    lane->shared->stands_for_file = outlet.kind == OUTLET_FILE;
    bool as_wanted = open_channel(lane, setting.pty || lane->terminal >= 0);
    if (lane->source >= 0)
        copy_permissions(lane, destination);
    return as_wanted;
}

/* The shim line-buffers what has this identity, which /dev/null and its like are not worth. */
static void publish_identity(struct lane *lane, int destination)
{
    struct stat given;
    int fd = lane->source >= 0 ? lane->command_end : destination;
    if (fstat(fd, &given) == 0 && (!S_ISCHR(given.st_mode) || isatty(fd)))
        lane->shared->identity = (struct wire_identity){given.st_dev, given.st_ino};
}

bool relay_open(struct relay *relay, struct wire_page *page, struct relay_setting setting)
{
    struct stat out;
    struct stat err;
    relay->merged = is_writable(STDOUT_FILENO) && is_writable(STDERR_FILENO) &&
                    fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                    same_file(&out, &err);
    outlet_init(&relay->view, setting.live ? STDOUT_FILENO : -1);
    bool all_opened = true;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct lane *lane = &relay->lanes[i];
        *lane = (struct lane){.source = -1,
                              .command_end = -1,
                              .file = NO_GROWING_FILE,
                              .shared = &page->streams[i],
                              .outlet = {.fd = -1},
                              .terminal = -1};
        if (setting.capture && is_writable(STDOUT_FILENO + i) && !(i == 1 && relay->merged))
            all_opened &= open_lane(lane, STDOUT_FILENO + i, setting);
        publish_identity(lane, STDOUT_FILENO + i);
    }
    return all_opened;
}

void relay_connect(const struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        int end = relay->lanes[relay->merged ? 0 : i].command_end;
        if (end >= 0)
            dup2(end, STDOUT_FILENO + i);
    }
}

void relay_started(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (relay->lanes[i].terminal < 0)
            fd_close(&relay->lanes[i].command_end);
}

void relay_ended(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        fd_close(&relay->lanes[i].command_end);
        growing_file_freeze(&relay->lanes[i].file);
    }
}

bool relay_wants_input(const struct relay *relay, const struct lane *lane)
{
    return lane_is_open(lane) && !outlet_pending(&lane->outlet) && !outlet_pending(&relay->view);
}

bool relay_has_room(const struct lane *lane)
{
    return outlet_pending(&lane->outlet) < READ_AHEAD_MAX;
}

static size_t read_piece(struct lane *lane, size_t limit)
{
    char *room = buffer_reserve(&lane->outlet.data, limit);
    if (lane->file.fd >= 0) {
        size_t size = growing_file_read(&lane->file, room, limit);
        lane->read += (int64_t)size;
        lane->outlet.data.size += size;
        return size;
    }
    /* Senders add `consumed` to what the pipe holds, and the sequence tells them when to retry. */
    lane->shared->sequence++;
    ssize_t result = read(lane->source, room, limit);
    size_t size = result > 0 ? (size_t)result : 0;
    lane->shared->consumed = lane->read += (int64_t)size;
    lane->shared->sequence++;

    if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR)) /* EIO ends a pty */
        fd_close(&lane->source);
    lane->outlet.data.size += size;
    return size;
}

size_t relay_read(struct lane *lane, size_t limit)
{
    if (!lane_is_open(lane))
        return 0;
    struct outlet *outlet = &lane->outlet;
    bool was_clear = !outlet_pending(outlet);
    if (lane->taken == lane->read)
        outlet_compact(outlet);
    /* A full piece may end inside one of the command's writes, which is then completed first. */
    size_t size = 0;
    for (bool more = true; more;) {
        size_t piece = read_piece(lane, min_size(limit - size, RELAY_READ_MAX));
        size += piece;
        more = piece == RELAY_READ_MAX && size < min_size(limit, GROWN_CAPACITY) &&
               outlet->whole_lines && outlet->data.data[outlet->data.size - 1] != '\n';
    }
    if (was_clear)
        outlet_send(outlet);
    return size;
}

static size_t skim_file(struct lane *lane)
{
    int64_t backlog = growing_file_backlog(&lane->file);
    int64_t size = min64(backlog, GROWN_CAPACITY) - RELAY_SKIM_LEAVES;
    bool is_last_piece = lane->file.frozen && backlog <= 2 * GROWN_CAPACITY; /* may have results */
    if (size <= 0 || is_last_piece || lane->taken != lane->read)
        return 0;
    growing_file_skip(&lane->file, size);
    lane->taken = lane->read += size;
    return (size_t)size;
}

size_t relay_skim(struct lane *lane)
{
    if (lane->file.fd >= 0)
        return skim_file(lane);
    /* Not to a file: splice does not lock an offset that other writers may share. */
    const struct outlet *outlet = &lane->outlet;
    int queued = 0;
    if ((outlet->kind != OUTLET_PIPE && !outlet->discards) || lane->taken != lane->read ||
        !relay_grow(lane) || ioctl(lane->source, FIONREAD, &queued) != 0 ||
        queued <= RELAY_SKIM_LEAVES)
        return 0;
    lane->shared->sequence++;
    ssize_t size = splice(lane->source, NULL, outlet->fd, NULL,
                          (size_t)(queued - RELAY_SKIM_LEAVES), SPLICE_F_NONBLOCK);
    lane->shared->consumed = lane->taken = lane->read += max64(size, 0);
    lane->shared->sequence++;
    return size > 0 ? (size_t)size : 0;
}

int64_t relay_locate(const struct lane *lane, int64_t position)
{
    bool is_size = lane->file.fd >= 0 && position != INT64_MAX;
    return is_size ? min64(sum64(position, lane->read - lane->file.offset), INT64_MAX - 1)
                   : position;
}

void relay_read_dry(struct lane *lane)
{
    /* Bounded by what can be there now, since others may go on writing. */
    int queued = lane->file.fd >= 0 ? GROWN_CAPACITY : PTY_HOLDS_AT_MOST;
    if (lane->source >= 0 && lane->shared->channel == CHANNEL_PIPE)
        ioctl(lane->source, FIONREAD, &queued);
    int64_t goal = lane->read + queued;
    while (relay_read(lane, SIZE_MAX) && lane->read <= goal)
        continue;
}

struct text relay_take(struct lane *lane, int64_t position)
{
    struct text data = buffer_text(&lane->outlet.data);
    const char *start = data.data + data.size - (lane->read - lane->taken);
    int64_t size = max64(min64(position, lane->read) - lane->taken, 0);
    lane->taken += size;
    return (struct text){start, (size_t)size};
}

bool relay_grow(struct lane *lane)
{
    if (!lane->tried_growing && lane->shared->channel == CHANNEL_PIPE)
        lane->grown = fcntl(lane->source, F_SETPIPE_SZ, (int)GROWN_CAPACITY) > 0;
    lane->tried_growing = true;
    return lane->grown || lane->file.fd >= 0;
}

bool relay_copy_sizes(const struct relay *relay)
{
    bool changed = false;
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (relay->lanes[i].terminal >= 0 && relay->lanes[i].source >= 0)
            changed |= pty_copy_size(relay->lanes[i].terminal, relay->lanes[i].source);
    return changed;
}

EACH_TICK bool relay_uses_pty(const struct relay *relay)
{
    return relay->lanes[0].shared->channel == CHANNEL_PTY ||
           relay->lanes[1].shared->channel == CHANNEL_PTY;
}

static struct pollfd poll_outlet(const struct outlet *outlet)
{
    /* With no events asked for, poll still reports a reader that has gone. */
    bool watched = outlet->kind != OUTLET_FILE && !outlet->broken;
    short events = outlet_pending(outlet) ? POLLOUT : 0;
    return (struct pollfd){.fd = watched || events ? outlet->fd : -1, .events = events};
}

EACH_TICK void relay_poll(const struct relay *relay, struct pollfd *polled, bool reading)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        const struct lane *lane = &relay->lanes[i];
        int fd = lane->file.fd >= 0 ? lane->file.notifier : lane->source;
        polled[i] = (struct pollfd){reading && relay_wants_input(relay, lane) ? fd : -1, POLLIN, 0};
        polled[RELAY_POLL_OUTLETS + i] = poll_outlet(&lane->outlet);
    }
    polled[RELAY_POLL_VIEW] = poll_outlet(&relay->view);
}

static void serve_outlet(struct outlet *outlet, const struct pollfd *polled)
{
    if (polled->revents & (POLLERR | POLLHUP) && outlet->kind != OUTLET_FILE)
        outlet->broken = true;
    if (polled->revents)
        outlet_send(outlet);
}

int64_t relay_due(const struct relay *relay)
{
    return min64(relay->lanes[0].file.due, relay->lanes[1].file.due);
}

EACH_TICK bool relay_serve(struct relay *relay, const struct pollfd *polled)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct lane *lane = &relay->lanes[i];
        serve_outlet(&lane->outlet, &polled[RELAY_POLL_OUTLETS + i]);
        if (polled[i].revents && lane->file.fd >= 0)
            growing_file_notified(&lane->file);
    }
    serve_outlet(&relay->view, &polled[RELAY_POLL_VIEW]);
    outlet_compact(&relay->view);
    return polled[0].revents || polled[1].revents || clock_now() >= relay_due(relay);
}

EACH_TICK bool relay_retire(struct relay *relay, int index)
{
    struct lane *lane = &relay->lanes[index];
    if (lane->source >= 0 || outlet_pending(&lane->outlet) || lane->retired)
        return false;
    lane->outlet.fd = -1;
    if (index == 0 && relay->view.fd < 0 && lane->terminal < 0)
        fd_retire(STDOUT_FILENO);
    return lane->retired = true;
}

bool relay_has_writers(const struct relay *relay)
{
    return relay->lanes[0].source >= 0 || relay->lanes[1].source >= 0;
}

bool relay_lost_output(const struct relay *relay)
{
    return relay->lanes[0].outlet.error || relay->lanes[1].outlet.error || relay->view.error;
}

void relay_free(struct relay *relay)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        buffer_free(&relay->lanes[i].outlet.data);
        growing_file_close(&relay->lanes[i].file);
    }
    buffer_free(&relay->view.data);
}
