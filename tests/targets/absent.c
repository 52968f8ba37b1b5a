/* Calls functions that the shim hooks and musl lacks, as a program built for glibc would. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdio.h>

int main(void)
{
    static jmp_buf place;
    FILE *(*open_file)(const char *, const char *) = dlsym(RTLD_DEFAULT, "fopen64");
    int (*trim)(size_t) = dlsym(RTLD_DEFAULT, "malloc_trim");
    void (*jump)(jmp_buf, int) = dlsym(RTLD_DEFAULT, "__longjmp_chk");
    if (setjmp(place))
        return puts("jumped") < 0;
    printf("%d %d ", open_file("/dev/null", "r") != NULL, trim ? trim(0) : 0);
    jump(place, 1);
}
