/* Placeholders, and the name and place of a default timeline. */
#include "modes/naming.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/move.h"
#include "base/proc.h"
#include "modes/folders.h"
#include "timeline/reader.h"

#define COMMAND_CHARACTERS 40
#define FREE_BYTES_MIN (64 * MIB)
#define DEFAULT_NAMES "benchline-*-[0-9]*-[0-9]*-[0-9]*"
#define TEMPORARY_FOLDERS getenv("TMPDIR"), "/tmp", "/var/tmp"

/* Innermost first: mpirun runs under Flux or Slurm, and Flux may itself be started through PMIx. */
static const struct launcher {
    const char *rank;
    const char *tasks;
} LAUNCHERS[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PALS_RANKID", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, /* only srun sets the second */
};

static int64_t number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? proc_column(value, 0) : ABSENT;
}

/* If the count is not set, this rank is taken to be the last. */
static int64_t last_rank(int64_t rank, const char *count_variable)
{
    return max64(rank, or_zero(number_in(count_variable)) - 1);
}

/* RANK comes either from a tool inside the launcher's task, or from the script that called the
 * launcher, and is then the same in all tasks. It is used only if there is a sign of the former:
 * torchrun's own variable, a launcher with a single task, or more workers than tasks, as under
 * DeepSpeed. */
static bool rank_is_from_inside(int64_t rank, int64_t last_task)
{
    return getenv("TORCHELASTIC_RUN_ID") || !last_task ||
           (getenv("LOCAL_RANK") && last_rank(rank, "WORLD_SIZE") > last_task);
}

struct ranking {
    int64_t rank;
    int64_t last; /* the highest rank in the job */
};

static struct ranking find_ranking(void)
{
    int64_t task = ABSENT;
    int64_t last_task = 0;
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS) && task == ABSENT; i++)
        if ((task = number_in(LAUNCHERS[i].rank)) != ABSENT)
            last_task = last_rank(task, LAUNCHERS[i].tasks);
    int64_t rank = number_in("RANK");
    if (rank != ABSENT && rank_is_from_inside(rank, last_task))
        return (struct ranking){rank, max64(last_rank(rank, "WORLD_SIZE"), last_task)};
    return (struct ranking){or_zero(task), last_task};
}

int64_t naming_rank(void)
{
    return find_ranking().rank;
}

bool naming_has_other_ranks(void)
{
    return find_ranking().last > 0;
}

char *naming_expand(const char *pattern)
{
    struct buffer path = {0};
    struct utsname system;
    for (const char *c = pattern; *c; c++) {
        if (*c != '%' || *++c == '%') {
            buffer_putc(&path, *c);
        } else if (*c == 'p' || *c == 'r') {
            buffer_int(&path, *c == 'p' ? getpid() : naming_rank());
        } else if (*c == 'h' && uname(&system) == 0) {
            buffer_puts(&path, system.nodename);
        } else {
            complain(
                "bad placeholder '%%%.1s' in %s: use %%p, %%h, %%r, or %%%% for a percent sign", c,
                pattern);
            buffer_free(&path);
            return NULL;
        }
    }
    return buffer_string(&path);
}

char *naming_escape(const char *path)
{
    struct buffer pattern = {0};
    for (const char *c = path; *c; c++) {
        if (*c == '%')
            buffer_putc(&pattern, '%');
        buffer_putc(&pattern, *c);
    }
    return buffer_string(&pattern);
}

static void put_stem(struct buffer *out, const char *command)
{
    const char *name = basename(command);
    buffer_puts(out, "benchline-");
    for (size_t i = 0; name[i] && i < COMMAND_CHARACTERS; i++)
        buffer_putc(out, (char)(isalnum((unsigned char)name[i]) || strchr("._-+", name[i]) ? name[i]
                                                                                           : '_'));
    time_t now = time(NULL);
    struct tm local;
    char date[32] = "";
    if (localtime_r(&now, &local))
        strftime(date, sizeof date, "%Y%m%d-%H%M%S", &local);
    buffer_printf(out, "-%s-%d", date, getpid());
}

/* Opens a new file as `file`, or makes a folder if that is NULL. `folder` is "" for the current
 * one. Returns the path, or NULL with errno set. */
static char *create_in(const char *folder, const char *name, struct output *file)
{
    struct buffer path = {0};
    /* Hosts that share a folder can have the same pid in the same second. */
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        path.size = 0;
        buffer_printf(&path, "%s%s", folder, folder[0] ? "/" : "");
        put_numbered_name(&path, name, attempt);
        buffer_string(&path);
        if (file ? output_open(file, path.data, OUTPUT_NEW_TIMELINE) : mkdir(path.data, 0700) == 0)
            return path.data;
        if (errno != EEXIST)
            break;
    }
    buffer_free(&path);
    return NULL;
}

/* False if `cwd` is the root folder, since every folder is within that. */
static bool is_within(const char *folder, const char *cwd)
{
    char real[PATH_MAX];
    size_t size = strlen(cwd);
    return realpath(folder, real) && !strncmp(real, cwd, size) &&
           (!real[size] || real[size] == '/');
}

static bool is_suitable(const char *folder, const char *cwd)
{
    struct statvfs disk;
    return !is_within(folder, cwd) && statvfs(folder, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize >= FREE_BYTES_MIN;
}

static char *create_default(const char *command, struct output *file, bool *moves_later)
{
    struct buffer name = {0};
    put_stem(&name, command);
    buffer_puts(&name, file ? ".jsonl" : "");
    char cwd[PATH_MAX];
    bool can_write_here = getcwd(cwd, sizeof cwd) && access(".", W_OK) == 0;
    const char *folders[] = {TEMPORARY_FOLDERS};
    char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !path; i++)
        if (folders[i] && folders[i][0] && (!can_write_here || is_suitable(folders[i], cwd)))
            path = create_in(folders[i], buffer_string(&name), file);
    *moves_later = path && can_write_here;
    if (!path)
        path = create_in("", buffer_string(&name), file);
    buffer_free(&name);
    return path;
}

void naming_open_default(struct output *output, const char *command, bool *moves_later)
{
    char *path = create_default(command, output, moves_later);
    if (!path)
        complain("cannot write a timeline here or in a temporary folder (%s); running without one",
                 strerror(errno));
    free(path);
}

char *naming_make_folder(const char *command, bool *moves_later)
{
    char *path = create_default(command, NULL, moves_later);
    if (!path)
        complain("cannot make a folder for the runs, here or in a temporary folder: %s",
                 strerror(errno));
    return path;
}

/* When the timeline, or the first in a series' folder, began. If `cwd` is given, a run that was
 * made in another folder gives ABSENT. */
static int64_t start_of(const char *path, const char *cwd)
{
    struct paths runs = {0};
    folder_list(&runs, path);
    int64_t start =
        reader_peek_start(paths_count(&runs) ? *BUFFER_ITEMS(&runs.items, char *) : path, cwd);
    paths_free(&runs);
    return start;
}

static bool is_own(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

char *naming_find_latest(void)
{
    char cwd[PATH_MAX];
    const char *folders[] = {".", TEMPORARY_FOLDERS};
    size_t count = getcwd(cwd, sizeof cwd) ? COUNT_OF(folders) : 0;
    struct buffer path = {0};
    char *latest = NULL;
    int64_t latest_start = ABSENT;
    for (size_t i = 0; i < count; i++) {
        bool is_here = i == 0;
        DIR *folder = folders[i] ? opendir(folders[i]) : NULL;
        for (const struct dirent *entry; folder && (entry = readdir(folder));) {
            path.size = 0;
            if (!is_here)
                buffer_printf(&path, "%s/", folders[i]);
            buffer_puts(&path, entry->d_name);
            if (fnmatch(DEFAULT_NAMES, entry->d_name, 0) != 0 ||
                !(is_here || is_own(buffer_string(&path))))
                continue;
            int64_t start = start_of(buffer_string(&path), is_here ? NULL : cwd);
            if (start > latest_start) {
                free(latest);
                latest = text_copy(buffer_text(&path));
                latest_start = start;
            }
        }
        folder_close(folder);
    }
    buffer_free(&path);
    return latest;
}
