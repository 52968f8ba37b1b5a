/* Marks, from benchline.h and from NVTX.
 *
 * NVTX loads the library that NVTX_INJECTION64_PATH names and lets it fill tables of functions. The
 * layouts and numbers below are that interface, version 2. */
#include <errno.h>
#include <sys/mman.h>
#include <wchar.h>

#include "common/benchline.h"
#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/shim.h"

#define NAME_MAX_BYTES 256
#define STRING_STORE_BYTES (16 << 20)
#define NO_DEPTH_TRACKING (-2) /* what push and pop return when no tool is attached */
#define DEFAULT_DOMAIN 0
#define HEADER_DOMAIN 1

enum message_type { MESSAGE_ASCII = 1, MESSAGE_WIDE, MESSAGE_REGISTERED };

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t category_colour_and_payload[7];
    int32_t message_type;
    const void *message;
};

static void send_mark(enum wire_mark kind, uint64_t key, const char *name)
{
    if (!channel_page())
        return;
    counters_flush();
    struct wire_record record;
    channel_quick_record(&record, WIRE_MARK);
    record.detail = (uint8_t)kind;
    record.addr = key;
    channel_send(&record, name);
}

EXPORT void benchline_emit_v1(int kind, const char *name)
{
    send_mark(kind == 1 ? WIRE_PUSH : kind == 2 ? WIRE_POP : WIRE_POINT, HEADER_DOMAIN, name);
}

static const char *to_utf8(const wchar_t *wide, char name[NAME_MAX_BYTES])
{
    size_t size = 0;
    for (; wide && *wide && size + UTF8_MAX < NAME_MAX_BYTES; wide++)
        size += utf8_put(name + size, (uint32_t)*wide);
    name[size] = '\0';
    return name;
}

static const char *name_of(const struct attributes *event, char name[NAME_MAX_BYTES])
{
    if (!event || event->size < sizeof *event)
        return NULL;
    if (event->message_type == MESSAGE_WIDE)
        return to_utf8(event->message, name);
    bool narrow = event->message_type == MESSAGE_ASCII || event->message_type == MESSAGE_REGISTERED;
    return narrow ? event->message : NULL;
}

static uint64_t mark(uint64_t domain, const char *name)
{
    send_mark(WIRE_POINT, domain, name);
    return 0;
}

static uint64_t range_start(uint64_t domain, const char *name)
{
    (void)domain;
    static _Atomic uint64_t last_id;
    uint64_t id = ++last_id;
    send_mark(WIRE_START, id, name);
    return id;
}

static uint64_t range_push(uint64_t domain, const char *name)
{
    send_mark(WIRE_PUSH, domain, name);
    return (uint64_t)NO_DEPTH_TRACKING;
}

/* The four ways in which NVTX passes a name. */
#define DEFINE_FORMS(action)                                                         \
    static uint64_t action##_domain(uint64_t domain, const struct attributes *event) \
    {                                                                                \
        char name[NAME_MAX_BYTES];                                                   \
        return action(domain, name_of(event, name));                                 \
    }                                                                                \
    static uint64_t action##_ex(const struct attributes *event)                      \
    {                                                                                \
        return action##_domain(DEFAULT_DOMAIN, event);                               \
    }                                                                                \
    static uint64_t action##_ascii(const char *name)                                 \
    {                                                                                \
        return action(DEFAULT_DOMAIN, name);                                         \
    }                                                                                \
    static uint64_t action##_wide(const wchar_t *wide)                               \
    {                                                                                \
        char name[NAME_MAX_BYTES];                                                   \
        return action(DEFAULT_DOMAIN, to_utf8(wide, name));                          \
    }

DEFINE_FORMS(mark)
DEFINE_FORMS(range_start)
DEFINE_FORMS(range_push)

static void range_end(uint64_t id)
{
    send_mark(WIRE_END, id, NULL);
}

static void range_end_domain(uint64_t domain, uint64_t id)
{
    (void)domain;
    range_end(id);
}

static int range_pop_domain(uint64_t domain)
{
    send_mark(WIRE_POP, domain, NULL);
    return NO_DEPTH_TRACKING;
}

static int range_pop(void)
{
    return range_pop_domain(DEFAULT_DOMAIN);
}

/* A domain only keeps stacks of ranges apart, so its handle is a hash of its name. */
static uint64_t create_domain(const char *name)
{
    uint64_t hash = 5381;
    for (; name && *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

static uint64_t create_domain_wide(const wchar_t *wide)
{
    char name[NAME_MAX_BYTES];
    return create_domain(to_utf8(wide, name));
}

static char *string_store(void)
{
    static char *_Atomic store;
    if (!store) {
        int saved_errno = errno;
        char *none = NULL;
        char *mapped = sys_map(STRING_STORE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        if (mapped)
            atomic_compare_exchange_strong(&store, &none, mapped);
        errno = saved_errno;
    }
    return store;
}

/* The handle of a registered string is a copy of it. Past the store's end, ranges go unnamed. */
static const char *register_string(uint64_t domain, const char *string)
{
    (void)domain;
    static _Atomic size_t used;
    char name[NAME_MAX_BYTES];
    size_t size = string_append(name, 0, sizeof name, string ? string : "") + 1;
    size_t offset = atomic_fetch_add(&used, size);
    char *store = string_store();
    if (!store || offset + size > STRING_STORE_BYTES)
        return NULL;
    string_append(store + offset, 0, size, name);
    return store + offset;
}

static const char *register_string_wide(uint64_t domain, const wchar_t *wide)
{
    char name[NAME_MAX_BYTES];
    return register_string(domain, to_utf8(wide, name));
}

enum { EXPORT_TABLE_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5 };

struct callback_tables {
    size_t size;
    int (*get)(int module, void ****table, unsigned *count);
};

static void *const CORE[] = {
    [1] = mark_ex,     mark_ascii,       mark_wide, range_start_ex,
    range_start_ascii, range_start_wide, range_end, range_push_ex,
    range_push_ascii,  range_push_wide,  range_pop,
};

static void *const DOMAINS[] = {
    [1] = mark_domain,    range_start_domain, range_end_domain,
    range_push_domain,    range_pop_domain,   [10] = register_string,
    register_string_wide, create_domain,      create_domain_wide,
};

static void fill(const struct callback_tables *tables, int module, void *const *ours, size_t count)
{
    void ***table = NULL;
    unsigned size = 0;
    if (!tables->get(module, &table, &size) || !table)
        return;
    for (size_t i = 0; i < count && i <= size; i++)
        if (ours[i] && table[i])
            *table[i] = ours[i];
}

EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    const struct callback_tables *tables = get_export_table(EXPORT_TABLE_CALLBACKS);
    if (!tables || tables->size < sizeof *tables || !channel_page())
        return 0;
    fill(tables, MODULE_CORE, CORE, COUNT_OF(CORE));
    fill(tables, MODULE_DOMAINS, DOMAINS, COUNT_OF(DOMAINS));
    return 1;
}

/* The payload extension has its own forms of these calls, which a program may mix with the plain
 * ones. They carry no name that could be read without the payload's schema. */
enum { MODULE_PAYLOAD = 2, PAYLOAD_MARK = 2 };

struct extension {
    uint16_t version;
    uint16_t size;
    uint16_t module;
    uint16_t compatibility;
    size_t segment_count;
    struct segment {
        size_t id;
        size_t slot_count;
        void **slots;
    } * segments;
};

static uint64_t mark_payload(uint64_t domain)
{
    return mark(domain, NULL);
}

static uint64_t range_push_payload(uint64_t domain)
{
    return range_push(domain, NULL);
}

static uint64_t range_start_payload(uint64_t domain)
{
    return range_start(domain, NULL);
}

static void *const PAYLOADS[] = {
    [PAYLOAD_MARK] = mark_payload, range_push_payload, range_pop_domain,
    range_start_payload,           range_end_domain,
};

EXPORT int InitializeInjectionNvtxExtension(const struct extension *extension);

int InitializeInjectionNvtxExtension(const struct extension *extension)
{
    bool wanted = extension->module == MODULE_PAYLOAD && extension->segment_count && channel_page();
    for (size_t i = 0; wanted && i < COUNT_OF(PAYLOADS) && i < extension->segments->slot_count; i++)
        if (PAYLOADS[i])
            extension->segments->slots[i] = PAYLOADS[i];
    return 1;
}
