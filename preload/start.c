/* The shim's constructor. Other libraries' constructors run first and may already have called a
 * hook, so each part also works without it. */
#include <errno.h>

#include "preload/buffering/buffering.h"
#include "preload/calls/calls.h"
#include "preload/channel.h"
#include "preload/libc.h"
#include "preload/process/terminal.h"
#include "preload/symbols.h"

__attribute__((constructor)) static void shim_start(void)
{
    int saved_errno = errno;
    symbols_start();
    libc_start();
    calls_start();
    channel_page();
    terminal_start();
    buffering_start();
    errno = saved_errno;
}
