/* A mock libcupti.so.13, linked to the mock driver. Its clock is not the monotonic one. As the real
 * one does, it keeps a buffer while one of its kernels still runs, unless it is forced. */
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define CLOCK_AHEAD_NS 1700000000000000000
enum { CONCURRENT_KERNEL = 10, NO_MORE = 12 };

struct record {
    int64_t kind, unused, start, end, more_unused[9];
    const char *name;
    char rest[104];
};

extern void (*mock_on_kernel)(const char *name, int64_t start, int64_t end);
static void (*request)(struct record **buffer, size_t *size, size_t *most);
static void (*complete)(void *, uint32_t, struct record *buffer, size_t size, size_t used);
static struct record *buffer;
static size_t size;
static size_t count;

int cuptiGetTimestamp(int64_t *ns)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    *ns = CLOCK_AHEAD_NS + time.tv_sec * 1000000000 + time.tv_nsec;
    return 0;
}

int cuptiActivityFlushAll(uint32_t forced)
{
    int64_t now;
    cuptiGetTimestamp(&now);
    if (!count || (!forced && buffer[count - 1].end > now))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (buffer[i].end > now)
            buffer[i].start = buffer[i].end = 0;
    complete(NULL, 0, buffer, size, count * sizeof *buffer);
    count = 0;
    return 0;
}

static void on_kernel(const char *name, int64_t start, int64_t end)
{
    size_t most;
    if (count && (count + 1) * sizeof *buffer > size)
        cuptiActivityFlushAll(1);
    if (!count)
        request(&buffer, &size, &most);
    buffer[count++] = (struct record){CONCURRENT_KERNEL, .start = CLOCK_AHEAD_NS + start,
                                      .end = CLOCK_AHEAD_NS + end, .name = name};
}

/* It fails while another client's recording is on. */
int cuptiActivityRegisterCallbacks(__typeof__(request) on_request, __typeof__(complete) on_complete)
{
    request = on_request;
    complete = on_complete;
    return mock_on_kernel || count;
}

int cuptiActivityEnable(int kind)
{
    mock_on_kernel = on_kernel;
    return kind != CONCURRENT_KERNEL;
}

int cuptiActivityDisable(int kind)
{
    mock_on_kernel = NULL;
    return kind != CONCURRENT_KERNEL;
}

int cuptiActivityGetNextRecord(struct record *first, size_t used, struct record **record)
{
    *record = *record ? *record + 1 : first;
    return *record < first + used / sizeof *first ? 0 : NO_MORE;
}
