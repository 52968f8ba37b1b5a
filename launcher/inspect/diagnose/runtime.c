/* The table of runtimes. Each is known by texts in the executable, which stripping leaves there: a
 * variable that it reads, a function that it imports, or a library that it needs. */
#include "inspect/diagnose/runtime.h"

#include <stdio.h>

#include "base/proc.h"
#include "common/wire.h"
#include "symbols/elf.h"

#define SEARCHED_BYTES ((size_t)(128 * MIB)) /* the rest of a larger file is debugging data */
#define MARKERS 2

#define SYNC_WITH_STDIO "_ZNSt8ios_base15sync_with_stdioEb"
#define LIBSTDCXX_LINKED_IN "stdio_sync_filebufIc"

#if defined(__x86_64__)
#define INSTRUCTION_STEP 1
#define CALL_SIZE 5

/* Where a call or a jump at this place leads, counted from there; 0 for anything else. */
static int64_t branch_distance(const char *code)
{
    enum { CALL = 0xe8, JUMP = 0xe9 };
    int32_t distance;
    memcpy(&distance, code + 1, sizeof distance);
    return (uint8_t)code[0] == CALL || (uint8_t)code[0] == JUMP ? (int64_t)distance + CALL_SIZE : 0;
}
#else
#define INSTRUCTION_STEP 4
#define CALL_SIZE 4

static int64_t branch_distance(const char *code)
{
    enum { OPCODE_BITS = 6, B_OR_BL_MASK = 0x7c000000, B_OR_BL = 0x14000000 };
    uint32_t word;
    memcpy(&word, code, sizeof word);
    int64_t instructions = (int32_t)(word << OPCODE_BITS) >> OPCODE_BITS;
    return (word & B_OR_BL_MASK) == B_OR_BL ? instructions * INSTRUCTION_STEP : 0;
}
#endif

/* A static libstdc++ brings this function along whether it is used or not. */
static bool calls_own_sync_with_stdio(const struct elf *elf)
{
    uint64_t address = elf_symbol(elf, SYNC_WITH_STDIO);
    const char *function = address ? elf_bytes_at(elf, address).data : NULL;
    size_t size = function ? min_size(elf->image.size, SEARCHED_BYTES) : 0;
    for (size_t at = 0; at + CALL_SIZE <= size; at += INSTRUCTION_STEP) {
        const char *code = elf->image.data + at;
        if (code != function && branch_distance(code) == function - code)
            return true;
    }
    return false;
}

static bool imports_sync_with_stdio(const struct elf *elf)
{
    return !elf_symbol(elf, SYNC_WITH_STDIO);
}

static bool is_stripped(const struct elf *elf)
{
    return !elf_has_symbol_table(elf);
}

#define COUT_ADVICE "Flush cout, drop sync_with_stdio(false), or link libstdc++ dynamically"
#define PYTHON_ADVICE "Use python -u, or print with flush=True"
#define RUST_ADVICE "Print with println!, or flush it"

/* The first row that fits counts, so a runtime comes before those that it may be built on. */
static const struct row {
    const char *markers[MARKERS]; /* one must be there */
    bool (*confirm)(const struct elf *);
    struct runtime runtime;
} ROWS[] = {
    // clang-format off
    {{WIRE_ENV_FOLDER}, NULL, {0}}, /* benchline itself, which has all of these texts */
    {{"GHCRTS", "libHSrts"}, NULL, {"Haskell", REACH_HELD, HELP_PTY,
        "Haskell's stdout handle", "Call hSetBuffering stdout LineBuffering"}},
    {{"OCAMLRUNPARAM"}, NULL, {"OCaml", REACH_HELD, HELP_NOTHING,
        "OCaml's stdout channel", "End the format with %!, or call flush stdout"}},
    {{"node_module_register", "libnode.so"}, NULL, {"Node", REACH_DIRECT, HELP_NOTHING,
        "Node's queue for a full pipe or for a write stream", "Write with fs.writeSync"}},
    {{"libjli.so", "libjvm.so"}, NULL, {"Java", REACH_DIRECT, HELP_NOTHING,
        "a PrintWriter or other buffered stream of Java's", "Flush it"}},
    {{"libjulia"}, NULL, {"Julia", REACH_UNSURE, HELP_PTY,
        "Julia's stdout, if that is a file", "Call flush(stdout)"}},
    {{"pypy_main_startup", "libpypy"}, NULL, {"PyPy", REACH_HELD, HELP_PTY | HELP_UNBUFFERED,
        "PyPy's sys.stdout", PYTHON_ADVICE}},
    {{"_Py_Finalizing", "libpython3.6"}, NULL, {"Python", REACH_HELD, HELP_PTY | HELP_UNBUFFERED,
        "the sys.stdout of a Python before 3.7", PYTHON_ADVICE}},
    {{"Py_Initialize", "libpython"}, NULL, {"Python", REACH_REMEDIED, HELP_NOTHING,
        "Python's sys.stdout or another of its files", PYTHON_ADVICE}},
    {{"perl_parse", "libperl.so"}, NULL, {"Perl", REACH_REMEDIED, HELP_NOTHING,
        "Perl's STDOUT or another of its handles", "Set $| = 1, or call autoflush"}},
    {{"ruby_init", "libruby"}, NULL, {"Ruby", REACH_REMEDIED, HELP_NOTHING,
        "Ruby's $stdout or another IO", "Set its sync to true"}},
    {{"bufio.(*Writer).Flush"}, NULL, {"Go", REACH_UNSURE, HELP_NOTHING,
        "a bufio.Writer of Go's, if it uses one", "Call its Flush, or print to os.Stdout itself"}},
    {{"BufWriter$LT$std..io..stdio..Stdout"}, NULL, {"Rust", REACH_HELD, HELP_NOTHING,
        "Rust's BufWriter around stdout", RUST_ADVICE}},
    {{"RUST_BACKTRACE"}, NULL, {"Rust", REACH_UNSURE, HELP_NOTHING,
        "a BufWriter of Rust's, if it uses one", RUST_ADVICE}},
    {{"GFORTRAN_UNBUFFERED_ALL"}, NULL, {"Fortran", REACH_UNSURE, HELP_NOTHING,
        "a static libgfortran's buffer, if stdout is a file",
        "Set GFORTRAN_UNBUFFERED_ALL=y, or call flush"}},
    {{"_gfortran_st_write"}, NULL, {"Fortran", REACH_REMEDIED, HELP_NOTHING,
        "gfortran's units", "Set GFORTRAN_UNBUFFERED_ALL=y, or call flush"}},
    {{LIBSTDCXX_LINKED_IN}, calls_own_sync_with_stdio, {"C++", REACH_HELD, HELP_NOTHING,
        "C++'s unsynchronised cout", COUT_ADVICE}},
    {{SYNC_WITH_STDIO}, imports_sync_with_stdio, {"C++", REACH_REMEDIED, HELP_NOTHING,
        "C++'s unsynchronised cout or an ofstream", "Flush it, as std::endl does"}},
    {{LIBSTDCXX_LINKED_IN}, is_stripped, {"C++", REACH_UNSURE, HELP_NOTHING,
        "C++'s cout, if that is unsynchronised", COUT_ADVICE}},
    {{LIBSTDCXX_LINKED_IN, "basic_ofstreamIc"}, NULL, {"C++", REACH_STDIO, HELP_NOTHING,
        "an ofstream of C++'s", "Flush it, as std::endl does"}},
    // clang-format on
};

static bool has_marker(struct text text, const struct row *row)
{
    for (int i = 0; text.size && i < MARKERS && row->markers[i]; i++)
        if (memmem(text.data, min_size(text.size, SEARCHED_BYTES), row->markers[i],
                   strlen(row->markers[i])))
            return true;
    return false;
}

const struct runtime *runtime_identify(const char *executable, struct text mappings)
{
    struct elf elf;
    elf_open(&elf, executable);
    const struct row *found = NULL;
    for (size_t i = 0; elf_has_magic(&elf) && i < COUNT_OF(ROWS) && !found; i++)
        if ((has_marker(mappings, &ROWS[i]) || has_marker(elf.image, &ROWS[i])) &&
            (!ROWS[i].confirm || ROWS[i].confirm(&elf)))
            found = &ROWS[i];
    elf_close(&elf);
    return found && found->runtime.name ? &found->runtime : NULL;
}

void runtime_name_stack_tool(char *text, size_t capacity, pid_t pid, pid_t tid)
{
    struct elf elf;
    elf_open(&elf, path_of("/proc/%d/exe", tid).s);
    text[0] = '\0';
    if (proc_has_mapped(tid, "/libjvm.so"))
        snprintf(text, capacity, "These are native stacks. For Java's, run jstack %d", pid);
    else if (elf_has_section(&elf, ".go.buildinfo"))
        snprintf(
            text, capacity,
            "These are native stacks. For Go's, run dlv attach %d, or kill -QUIT, which ends it",
            pid);
    else if (proc_has_mapped(tid, "/libnode.so") || elf_symbol(&elf, "node_module_register"))
        snprintf(text, capacity,
                 "These are native stacks. For JavaScript's, run node inspect -p %d", pid);
    elf_close(&elf);
}
