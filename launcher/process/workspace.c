/* Makes and removes the private folder, and finds the shim. */
#include "process/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"
#include "common/sys.h"

_Static_assert(sizeof(struct wire_page) <= WIRE_RING_OFFSET, "the ring follows the page");

#define CHECK_EVERY (400 * MILLISECOND)
#define RESTORE_AFTER (100 * MILLISECOND)
#define TOUCH_EVERY (60 * SECOND)
#define LIBRARY_LINK "lib"
/* LD_PRELOAD splits at spaces and colons and expands $; RUBYOPT splits at any white space. */
#define UNSAFE_IN_PRELOAD " \t\n:$"

struct entry_path {
    char s[WIRE_FOLDER_MAX + 16];
};

static struct entry_path inside(const struct workspace *workspace, const char *name)
{
    struct entry_path path;
    stpcpy(stpcpy(stpcpy(path.s, workspace->folder), "/"), name);
    return path;
}

/* The shim is found from the executable, so that an installed tree can be moved. */
static bool find_library_folder(char folder[PATH_MAX])
{
    ssize_t size = readlink("/proc/self/exe", folder, PATH_MAX - 1);
    if (size > 0)
        folder[size] = '\0';
    else if (!realpath((const char *)getauxval(AT_EXECFN), folder))
        return false;
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(folder, '/');
        if (slash)
            *slash = '\0';
    }
    size_t length = strlen(folder);
    snprintf(folder + length, PATH_MAX - length, "/lib/benchline");
    return true;
}

/* The job inherits these, and the launcher lives under them. */
static uint32_t count_own_filters(void)
{
    if (prctl(PR_GET_SECCOMP) == 0)
        return 0;
    struct buffer status = {0};
    const char *text =
        proc_usable() && proc_read_whole(getpid(), "status", &status) ? status.data : "";
    int64_t count = proc_field(text, "Seccomp_filters");
    if (count == ABSENT)
        count = proc_field(text, "Seccomp") ? WIRE_MANY_FILTERS : 0;
    buffer_free(&status);
    return (uint32_t)count;
}

/* The page is written out, not just sized, so that a full disk is an error here and not a SIGBUS
 * in the command. */
static bool share_page(struct workspace *workspace)
{
    struct stat status;
    if (fstat(workspace->pipe_fd, &status) != 0)
        return false;
    struct wire_page page = {.filters.vetted = count_own_filters(),
                             .magic = WIRE_MAGIC,
                             .launcher_pid = getpid(),
                             .pipe = {status.st_dev, status.st_ino},
                             .heartbeat = 1,
                             .epoch_ns = sys_epoch(clock_read)};
    /* By this lock a sender tells whether it is in the launcher's pid namespace. */
    fcntl(workspace->pipe_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1});
    int fd = open(inside(workspace, WIRE_PAGE_NAME).s, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    if (fd >= 0 && fd_write_all(fd, &page, sizeof page))
        mapped = mmap(NULL, WIRE_MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    workspace->page = mapped == MAP_FAILED ? NULL : mapped;
    if (workspace->page)
        workspace->page->has_ring = ftruncate(fd, WIRE_MAPPED_BYTES) == 0;
    else
        fd_close(&fd);
    workspace->page_fd = fd;
    return workspace->page;
}

static bool create_under(struct workspace *workspace, const char *parent, bool needs_safe_path)
{
    if (!parent || parent[0] != '/' || (needs_safe_path && strpbrk(parent, UNSAFE_IN_PRELOAD)))
        return false;
    int size = snprintf(workspace->folder, WIRE_FOLDER_MAX, "%s/benchline-XXXXXX", parent);
    if (size < WIRE_FOLDER_MAX && mkdtemp(workspace->folder)) {
        if (mkfifo(inside(workspace, WIRE_PIPE_NAME).s, 0600) == 0)
            workspace->pipe_fd = workspace_open_pipe(workspace, O_RDWR);
        if (workspace->pipe_fd >= 0 && share_page(workspace))
            return true;
        int error = errno;
        fd_close(&workspace->pipe_fd);
        workspace_remove(workspace);
        errno = error;
    }
    workspace->folder[0] = '\0';
    return false;
}

static bool name_shim(struct workspace *workspace, const char *library_folder, const char *suffix)
{
    int size =
        snprintf(workspace->shim, PATH_MAX, "%s/" WIRE_SHIM_NAME "%s", library_folder, suffix);
    if (size >= PATH_MAX || access(workspace->shim, R_OK) != 0)
        workspace->shim[0] = '\0';
    return workspace->shim[0];
}

const char *workspace_create(struct workspace *workspace, const char *shim_suffix)
{
    *workspace = (struct workspace){.pipe_fd = -1, .page_fd = -1};
    workspace->check_due = workspace->touch_due = clock_now() + CHECK_EVERY;
    char *library = workspace->library;
    bool found = find_library_folder(library);
    bool needs_link = strpbrk(library, UNSAFE_IN_PRELOAD);

    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp"};
    mode_t mask = umask(077); /* the user's could take away the owner's own rights */
    for (size_t i = 0; i < COUNT_OF(parents) && !workspace->page; i++)
        create_under(workspace, parents[i], needs_link);
    bool out_of_descriptors = errno == EMFILE;
    umask(mask);

    struct entry_path link = inside(workspace, LIBRARY_LINK);
    workspace->shim_is_linked = needs_link && workspace->page && symlink(library, link.s) == 0;
    if (found && needs_link == workspace->shim_is_linked)
        name_shim(workspace, needs_link ? link.s : library, shim_suffix);
    if (!workspace->page) {
        workspace->page = allocate(sizeof *workspace->page);
        if (out_of_descriptors)
            return "cannot open its event pipe under this limit on open files; calls will not be "
                   "seen";
        return "cannot make a temporary folder in $TMPDIR, /tmp, /dev/shm or /var/tmp; "
               "calls will not be seen";
    }
    return workspace->shim[0] ? NULL
                              : "cannot find ../lib/benchline/" WIRE_SHIM_NAME " beside the "
                                "executable; calls will not be seen and buffering stays as it is";
}

int workspace_open_pipe(const struct workspace *workspace, int flags)
{
    return open(inside(workspace, WIRE_PIPE_NAME).s, flags | O_NONBLOCK | O_CLOEXEC);
}

void workspace_beat(struct workspace *workspace)
{
    int64_t epoch_ns = sys_epoch(clock_read); /* it moves when the time of day is set */
    if (epoch_ns != WIRE_UNKNOWN)
        workspace->page->epoch_ns = epoch_ns;
    workspace->page->heartbeat++;
}

static bool check_missing(struct workspace *workspace)
{
    workspace->is_missing =
        workspace->folder[0] && (access(inside(workspace, WIRE_PIPE_NAME).s, F_OK) != 0 ||
                                 access(inside(workspace, WIRE_PAGE_NAME).s, F_OK) != 0 ||
                                 (workspace->shim_is_linked && access(workspace->shim, F_OK) != 0));
    if (workspace->is_missing)
        workspace->missed_at = clock_now();
    return workspace->is_missing;
}

static bool link_to_fd(const struct workspace *workspace, const char *name, int fd)
{
    return symlink(path_of("/proc/%d/fd/%d", getpid(), fd).s, inside(workspace, name).s) == 0;
}

/* Running processes hold the old pipe and page, so new ones must get the same. A deleted file
 * cannot be given a name again, but a link can lead to the launcher's descriptor of it. */
void workspace_restore(struct workspace *workspace)
{
    if (!check_missing(workspace) || !proc_usable())
        return;
    mode_t mask = umask(077);
    mkdir(workspace->folder, 0700);
    umask(mask);
    struct stat status; /* another user may have taken the name */
    if (lstat(workspace->folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid())
        return;
    bool changed = workspace->shim_is_linked &&
                   symlink(workspace->library, inside(workspace, LIBRARY_LINK).s) == 0;
    changed |= link_to_fd(workspace, WIRE_PIPE_NAME, workspace->pipe_fd);
    changed |= link_to_fd(workspace, WIRE_PAGE_NAME, workspace->page_fd);
    if (changed)
        check_missing(workspace);
}

void workspace_tend(struct workspace *workspace, int64_t now)
{
    if (now < workspace->check_due || !workspace->folder[0])
        return;
    /* Only at the second look, so that an `rm -r` which is under way does not fail. */
    if (workspace->is_missing)
        workspace_restore(workspace);
    else
        check_missing(workspace);
    workspace->check_due = now + (workspace->is_missing ? RESTORE_AFTER : CHECK_EVERY);
    if (now < workspace->touch_due)
        return;
    workspace->touch_due = now + TOUCH_EVERY;
    static const char *const NAMES[] = {".", WIRE_PIPE_NAME, WIRE_PAGE_NAME, LIBRARY_LINK};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        utimensat(AT_FDCWD, inside(workspace, NAMES[i]).s, NULL, AT_SYMLINK_NOFOLLOW);
}

bool workspace_was_missing(struct workspace *workspace, int64_t clock_ns)
{
    return check_missing(workspace) || (workspace->missed_at && workspace->missed_at >= clock_ns);
}

void workspace_close(struct workspace *workspace)
{
    workspace->page->closed = 1;
}

void workspace_remove(const struct workspace *workspace)
{
    if (!workspace->folder[0])
        return;
    unlink(inside(workspace, WIRE_PIPE_NAME).s);
    unlink(inside(workspace, WIRE_PAGE_NAME).s);
    if (workspace->shim_is_linked)
        unlink(inside(workspace, LIBRARY_LINK).s);
    rmdir(workspace->folder);
}
