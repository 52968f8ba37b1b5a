/* The instruction decoder against objdump, on all of libc and libstdc++, or on the files given. */
#include "symbols/x86.h"

#include <dlfcn.h>
#include <link.h>

#include "tests/unit/check.h"

#define INSTRUCTIONS_LEAST 100000
#define FWAIT 0x9b /* which objdump joins to the instruction after it */

/* By the mnemonic, which may follow a prefix such as `notrack`. */
static enum x86_flow flow_in(const char *text)
{
    static const struct {
        const char *word;
        enum x86_flow direct;
        enum x86_flow indirect;
    } FLOWS[] = {{" jmp ", X86_JUMPS, X86_JUMPS_INDIRECTLY},
                 {" call ", X86_CALLS, X86_CALLS_INDIRECTLY},
                 {" jrcxz ", X86_BRANCHES_OTHER, 0},
                 {" jecxz ", X86_BRANCHES_OTHER, 0},
                 {" loop", X86_BRANCHES_OTHER, 0},
                 {" xbegin ", X86_BRANCHES_OTHER, 0},
                 {" j", X86_BRANCHES, 0},
                 {" ret", X86_ENDS, 0},
                 {" hlt", X86_ENDS, 0},
                 {" ud2", X86_ENDS, 0},
                 {" int3", X86_ENDS, 0}};
    for (size_t i = 0; i < COUNT_OF(FLOWS); i++)
        if (strstr(text, FLOWS[i].word))
            return strchr(text, '*') ? FLOWS[i].indirect : FLOWS[i].direct;
    return X86_GOES_ON;
}

/* `text` starts with a space, and ends with the address that the instruction refers to, if any. */
static bool agrees(uint64_t address, struct text bytes, const char *text)
{
    struct x86_instruction decoded = x86_decode(bytes);
    uint64_t end = address + bytes.size;
    uint64_t target = strtoull(strrchr(text, ' '), NULL, 16);
    return decoded.size == bytes.size && decoded.flow == flow_in(text) &&
           !x86_decode((struct text){bytes.data, bytes.size - 1}).size &&
           (decoded.base == X86_RIP) == (strstr(text, "(%rip)") != NULL) &&
           (decoded.base != X86_RIP || target == end + (uint64_t)decoded.displacement) &&
           (!x86_is_direct(&decoded) || target == end + (uint64_t)decoded.distance);
}

/* A line is "address:\tbytes\tinstruction <symbol>". Returns whether it was one. */
static bool check_line(char *line)
{
    char *at;
    uint64_t address = strtoull(line, &at, 16);
    char *text = at[0] == ':' && at[1] == '\t' ? strchr(at + 2, '\t') : NULL;
    if (!text)
        return false;
    char bytes[X86_SIZE_MAX];
    size_t size = 0;
    for (at++; at + strspn(at, " ") != text && size < sizeof bytes;) {
        bytes[size] = (char)strtoul(at, &at, 16);
        if (!size && bytes[0] == (char)FWAIT && at + strspn(at, " ") != text)
            address++;
        else
            size++;
    }
    *text = ' ';
    *(strstr(text, " <") ?: strchrnul(text, '\n')) = '\0';
    if (!agrees(address, (struct text){bytes, size}, text)) {
        fprintf(stderr, "%s\n", line);
        CHECK(!"the decoder agrees with objdump");
    }
    return true;
}

static void check_file(const char *path)
{
    setenv("FILE", path, true);
    FILE *listing = popen("objdump -d --insn-width=15 \"$FILE\"", "r"); // NOLINT(cert-env33-c)
    CHECK(listing);
    char *line = NULL;
    size_t count = 0;
    for (size_t capacity = 0; getline(&line, &capacity, listing) > 0;)
        count += check_line(line);
    free(line);
    CHECK(pclose(listing) == 0 && count > INSTRUCTIONS_LEAST);
    printf("%zu instructions in %s\n", count, path);
}

int main(int count, char **paths)
{
    static const char *const LIBRARIES[] = {"libc.so.6", "libstdc++.so.6"};
    for (int i = 1; i < count; i++)
        check_file(paths[i]);
#if defined(__x86_64__)
    for (size_t i = 0; count == 1 && i < COUNT_OF(LIBRARIES); i++) {
        struct link_map *map;
        CHECK(dlinfo(dlopen(LIBRARIES[i], RTLD_LAZY), RTLD_DI_LINKMAP, &map) == 0);
        check_file(map->l_name);
    }
#endif
    return 0;
}
