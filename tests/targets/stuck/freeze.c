/* Preloaded into benchline: makes it hang for good while it has a thread stopped. */
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GET_REGISTERS 0x4204

long ptrace(int request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    int tid = va_arg(arguments, int);
    va_end(arguments);
    if (request == GET_REGISTERS)
        pause();
    return syscall(SYS_ptrace, request, tid, 0, 0);
}
