/* Memory from C++'s operators, for --heap. See holders.c for the names. */
#include <cstring>
#include <list>
#include <new>
#include <vector>

#define MIB ((size_t)1 << 20)

struct Node {
    char bytes[1008];
};

static std::list<Node> holds_32_list()
{
    return std::list<Node>(32 * 1024);
}

static void *holds_32_aligned()
{
    return memset(new (std::align_val_t(4096)) char[32 * MIB], 1, 32 * MIB);
}

static void frees()
{
    std::vector<char> block(24 * MIB);
}

int main()
{
    try {
        volatile size_t too_much = (size_t)1 << 60;
        return !!new char[too_much];
    } catch (const std::bad_alloc &) {
    }
    frees();
    auto list = holds_32_list();
    return !holds_32_aligned();
}
