/* Plays NVTX's side of the injection protocol without NVIDIA's headers, with the same calls as
 * nvtx_user.c. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t function(uintptr_t, uintptr_t);

enum { MARK_A = 2, START_A = 5, END = 7, PUSH_EX, PUSH_A, PUSH_W, POP };
enum {
    DOMAIN_MARK = 1,
    DOMAIN_START,
    DOMAIN_END,
    DOMAIN_PUSH,
    DOMAIN_POP,
    REGISTER_A = 10,
    CREATE_A = 12
};

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t unused[7];
    int32_t message_type;
    uintptr_t message;
};

static function *core[16];
static function *domains[16];

static int get_table(int module, function ****table, unsigned *size)
{
    static function **slots[2][17];
    for (int i = 1; i < 16; i++)
        slots[module == 5][i] = module == 5 ? &domains[i] : &core[i];
    *table = slots[module == 5];
    *size = 16;
    return module == 1 || module == 5;
}

static const void *get_export_table(uint32_t id)
{
    static const struct {
        size_t size;
        void *get;
    } callbacks = {sizeof callbacks, get_table};
    return id == 1 ? &callbacks : NULL;
}

int main(void)
{
    void *tool = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
    int (*initialise)(void *) = tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    if (!initialise || !initialise(get_export_table))
        return 1;
    core[PUSH_A]((uintptr_t) "plain", 0);
    core[PUSH_W]((uintptr_t)L"wid\u00e9\u20ac", 0);
    core[POP](0, 0);
    core[MARK_A]((uintptr_t) "point", 0);
    uintptr_t domain = domains[CREATE_A]((uintptr_t) "library", 0);
    struct attributes event = {
        3, sizeof event, {0}, 3, domains[REGISTER_A](domain, (uintptr_t) "registered")};
    domains[DOMAIN_PUSH](domain, (uintptr_t)&event);
    core[POP](0, 0);
    domains[DOMAIN_POP](domain, 0);
    uintptr_t first = core[START_A]((uintptr_t) "first", 0);
    event = (struct attributes){3, sizeof event, {0}, 1, (uintptr_t) "ex"};
    uintptr_t second = domains[DOMAIN_START](domain, (uintptr_t)&event);
    core[END](first, 0);
    domains[DOMAIN_END](domain, second);
    core[PUSH_EX]((uintptr_t)&event, 0);
    domains[DOMAIN_MARK](domain, (uintptr_t)&event);
    core[POP](0, 0);
    core[POP](0, 0);
    void (*payloads[18])(uintptr_t) = {0};
    const uintptr_t segment[] = {0, 18, (uintptr_t)payloads};
    const struct {
        uint16_t version_size_module_and_compatibility[4];
        size_t count;
        const void *segments;
    } extension = {{3, 40, 2, 0x104}, 1, segment};
    int (*extend)(const void *) = dlsym(tool, "InitializeInjectionNvtxExtension");
    if (!extend || !extend(&extension) || !payloads[4])
        return 1;
    event.message = (uintptr_t) "payload";
    domains[DOMAIN_PUSH](domain, (uintptr_t)&event);
    payloads[4](domain);
    return 0;
}
