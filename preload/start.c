/* The shim's constructor and destructor. Other libraries' constructors run first and may already
 * have called a hook, so each part also works without it. */
#include <errno.h>

#include "preload/buffering/buffering.h"
#include "preload/calls/calls.h"
#include "preload/core/channel.h"
#include "preload/core/objects.h"
#include "preload/core/parts.h"
#include "preload/cuda/gpu.h"
#include "preload/process/process.h"
#include "preload/timing/timing.h"

__attribute__((constructor)) static void shim_start(void)
{
    int saved_errno = errno;
    channel_page(); /* first, since it finds out whether the shim may make system calls */
    objects_start();
    bool malloc_is_glibcs = calls_start();
    terminal_start();
    buffering_start();
    timing_start();
    if (heap_start)
        heap_start(malloc_is_glibcs);
    if (profile_start)
        profile_start();
    errno = saved_errno;
}

__attribute__((destructor)) static void shim_stop(void)
{
    int saved_errno = errno;
    gpu_stop();
    if (heap_before_exit)
        heap_before_exit();
    errno = saved_errno;
}
