/* Prints what dlsym and dlerror answer. As a library, it also interposes atoi through RTLD_NEXT,
 * and trims and prints from its constructor. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

#ifdef LIBRARY
int atoi(const char *text)
{
    int (*next)(const char *) = dlsym(RTLD_NEXT, "atoi");
    return next ? next(text) + 1000 : -1;
}

int local_value(void)
{
    return dlsym(RTLD_DEFAULT, "local_value") != NULL;
}

__attribute__((constructor)) static void early(void)
{
    puts("constructor");
    malloc_trim(0);
}
#else
static void probe(void *handle, const char *name)
{
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s: %d %s\n", name, found != NULL, error ? error : "no error");
}

int main(int argc, char **argv)
{
    const char *names[] = {"cudaHostRegister", "cuInit", "cuGetProcAddress_v2",
                           "no_such",          "puts",   "malloc_trim"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW),
                       dlopen("libc.so.6", RTLD_NOW)};
    for (size_t h = 0; h < sizeof handles / sizeof *handles; h++)
        for (size_t n = 0; n < sizeof names / sizeof *names; n++)
            probe(handles[h], names[n]);
    if (!dlopen("/no/such.so", RTLD_NOW) && malloc_trim(0) >= 0)
        puts(dlerror());
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    int (*local_value)(void) = dlsym(library, "local_value");
    int (*interposed)(const char *) = dlsym(library, "atoi");
    printf("%d %d\n", local_value(), interposed("5"));
    return 0;
}
#endif
