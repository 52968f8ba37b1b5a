/* Sums and ranks kernels. */
#include "analysis/calls/kernels.h"

#include "base/utf8.h"

#define KERNELS_MAX 2000
#define KERNEL_NAME_MAX 256

void kernels_add(struct map *by_name, struct text name, struct kernel more)
{
    struct kernel *kernel =
        map_obtain(by_name, utf8_cut(name, KERNEL_NAME_MAX), sizeof *kernel, KERNELS_MAX);
    if (!kernel)
        kernel = map_obtain(by_name, text_of("(others)"), sizeof *kernel, SIZE_MAX);
    kernel->count = sum64(kernel->count, more.count);
    kernel->total_ns = sum64(kernel->total_ns, more.total_ns);
    kernel->max_ns = max64(kernel->max_ns, more.max_ns);
}

static int by_time(const void *first, const void *second)
{
    const struct kernel *a = *(const struct kernel *const *)first;
    const struct kernel *b = *(const struct kernel *const *)second;
    int order = ORDER_OF(b->total_ns, a->total_ns);
    return order ? order : strcmp(map_key(a).data, map_key(b).data);
}

void **kernels_ranked(const struct map *by_name)
{
    return map_sorted(by_name, by_time);
}
