/* A job is an idle server if a process waits for events while it holds a listening socket, and
 * nothing suggests a wait for an answer. Many programs keep a listener in the background, for
 * metrics or a debugger, so what the first thread of each process waits for counts too. */
#include "inspect/diagnose/idle.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"

#define UNIX_ACCEPTS 0x10000 /* among the flags in /proc/net/unix */
#define COLUMNS 10
/* The folder of the listeners by which Python's multiprocessing serves only the job itself. */
#define MULTIPROCESSING_FOLDER "/pymp-"

struct socket {
    bool listens;
    bool connected; /* by TCP */
    long port;      /* the local one */
};

/* Appends the inodes, as int64_t. The standard streams are the user's, not the job's. */
static void list_sockets(struct buffer *inodes, pid_t pid)
{
    static const char PREFIX[] = "socket:[";
    DIR *folder = folder_open("/proc/%d/fd", pid);
    for (int fd; (fd = folder_next_number(folder)) >= 0;) {
        char target[64];
        if (fd > STDERR_FILENO &&
            proc_read_link(pid, path_of("fd/%d", fd).s, target, sizeof target) &&
            starts_with(target, PREFIX))
            buffer_append(inodes, &(int64_t){strtoll(target + strlen(PREFIX), NULL, 10)},
                          sizeof(int64_t));
    }
    folder_close(folder);
}

static void read_row(struct map *sockets, char *line, bool is_tcp)
{
    enum { TCP_ADDRESS = 1, TCP_STATE = 3, TCP_INODE = 9 };
    enum { UNIX_FLAGS = 3, UNIX_INODE = 6, UNIX_PATH = 7 };
    const char *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        const char *word = strtok_r(i ? NULL : line, " ", &line);
        columns[i] = word ? word : "";
    }
    int64_t inode = strtoll(columns[is_tcp ? TCP_INODE : UNIX_INODE], NULL, 10);
    struct socket *socket = map_find(sockets, KEY_OF(inode));
    const char *port = strchr(columns[TCP_ADDRESS], ':');
    if (socket && is_tcp && port) {
        long state = strtol(columns[TCP_STATE], NULL, 16);
        *socket =
            (struct socket){state == TCP_LISTEN, state == TCP_ESTABLISHED || state == TCP_SYN_SENT,
                            strtol(port + 1, NULL, 16)};
    } else if (socket) {
        socket->listens = strtol(columns[UNIX_FLAGS], NULL, 16) & UNIX_ACCEPTS &&
                          !strstr(columns[UNIX_PATH], MULTIPROCESSING_FOLDER);
    }
}

static void read_table(struct map *sockets, pid_t pid, const char *name)
{
    char line[512];
    FILE *table = fopen(path_of("/proc/%d/net/%s", pid, name).s, "re");
    while (table && fgets(line, sizeof line, table))
        read_row(sockets, line, strcmp(name, "unix") != 0);
    if (table)
        fclose(table);
}

/* A connection that was accepted has the port of its listener. */
static bool has_outgoing_connection(const struct map *sockets)
{
    struct map ports = {0};
    bool found = false;
    map_each (const struct socket, socket, sockets)
        if (socket->listens)
            map_obtain(&ports, KEY_OF(socket->port), 0, SIZE_MAX);
    map_each (const struct socket, socket, sockets)
        found |= socket->connected && !map_find(&ports, KEY_OF(socket->port));
    map_free(&ports);
    return found;
}

/* The highest among the processes decides. A client may be waiting for an answer. */
enum role { NEITHER, SERVER, CLIENT };

static enum role role_of(const struct process_waits *process, const struct buffer *inodes,
                         const struct map *sockets)
{
    bool listens = false;
    buffer_each (const int64_t, inode, inodes)
        listens |= ((const struct socket *)map_find(sockets, KEY_OF(*inode)))->listens;
    if (!listens)
        return inodes->size ? CLIENT : NEITHER;
    if (process->main == WAIT_READ)
        return CLIENT;
    return process->all & 1U << WAIT_EVENTS ? SERVER : NEITHER;
}

/* A process that waits for events, or 0 if the waits alone show that the job is not idle. */
static pid_t find_candidate(const struct waits *waits)
{
    pid_t candidate = 0;
    map_each (const struct process_waits, process, &waits->processes) {
        if (process->all & 1U << WAIT_STUCK || process->main == WAIT_FUTEX)
            return 0;
        if (process->all & 1U << WAIT_EVENTS)
            candidate = process->pid;
    }
    return candidate;
}

bool idle_is_server(const struct waits *waits)
{
    pid_t candidate = find_candidate(waits);
    if (!candidate)
        return false;
    struct map sockets = {0}; /* struct socket, by inode */
    struct buffer *inodes = allocate(waits->processes.count * sizeof *inodes);
    struct buffer *own = inodes;
    map_each (const struct process_waits, process, &waits->processes) {
        list_sockets(own, process->pid);
        buffer_each (const int64_t, inode, own)
            map_obtain(&sockets, KEY_OF(*inode), sizeof(struct socket), SIZE_MAX);
        own++;
    }
    static const char *const TABLES[] = {"tcp", "tcp6", "unix"};
    for (size_t i = 0; sockets.count && i < COUNT_OF(TABLES); i++)
        read_table(&sockets, candidate, TABLES[i]);

    enum role highest = has_outgoing_connection(&sockets) ? CLIENT : NEITHER;
    own = inodes;
    map_each (const struct process_waits, process, &waits->processes) {
        enum role role = role_of(process, own, &sockets);
        highest = role > highest ? role : highest;
        buffer_free(own++);
    }
    free(inodes);
    map_free(&sockets);
    return highest == SERVER;
}
