/* Trims directly and through dlsym, between two lines. Fails if dlsym answers differently from
 * usual. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

int main(void)
{
    puts("before");
    malloc_trim(0);
    int (*trim)(size_t) = (int (*)(size_t))dlsym(dlopen("libc.so.6", RTLD_LAZY), "malloc_trim");
    if (!trim)
        return 1;
    trim(0);
    puts("after");

    /* The shim comes next after the program, unless the caller is taken to be the shim itself. */
    if (dlsym(RTLD_NEXT, "execve") != dlsym(RTLD_DEFAULT, "execve"))
        return 2;
    return dlsym(RTLD_DEFAULT, "cuInit") || !dlerror() ? 3 : 0;
}
