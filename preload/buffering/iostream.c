/* Keeps C++'s cout line-buffered after sync_with_stdio(false).
 *
 * That call gives cout a buffer of its own, which has no line mode. Ignoring the call would slow
 * cin tenfold, and unitbuf would write lines in pieces. So the call goes ahead, and cout then gets
 * back a copy of its earlier stream buffer, which writes through stdio. */
#include <stdint.h>

#include "preload/buffering/buffering.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

#define SYNC_WITH_STDIO "_ZNSt8ios_base15sync_with_stdioEb"
#define COUT "_ZSt4cout"
#define GET_RDBUF "_ZNKSt9basic_iosIcSt11char_traitsIcEE5rdbufEv"
#define SET_RDBUF "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E"
#define STDIO_BUFFER_VTABLE "_ZTVN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEE"

/* libstdc++'s stdio_sync_filebuf<char>: a vtable, six pointers, a locale, a FILE and one int. */
struct stdio_buffer {
    void *const *vtable;
    void *rest[9];
};

/* cout's basic_ios is a virtual base, whose offset stands in front of the vtable. */
static void *cout_ios(void)
{
    const intptr_t *const *cout = symbols_anywhere(COUT).address;
    return cout && *cout ? (char *)cout + (*cout)[-3] : NULL;
}

static struct stdio_buffer *stdio_buffer_of(void *ios)
{
    struct stdio_buffer *(*get)(void *) = symbols_anywhere(GET_RDBUF).address;
    void *const *vtable = symbols_anywhere(STDIO_BUFFER_VTABLE).address;
    struct stdio_buffer *buffer = ios && get && vtable ? get(ios) : NULL;
    return buffer && buffer->vtable == vtable + 2 ? buffer : NULL;
}

EXPORT bool sync_with_stdio(bool sync) __asm__(SYNC_WITH_STDIO);

bool sync_with_stdio(bool sync)
{
    static struct stdio_buffer copy; /* the real call destroys the original */
    bool (*real)(bool) = symbols_next(SYNC_WITH_STDIO, NULL).address;
    void (*set)(void *, struct stdio_buffer *) = symbols_anywhere(SET_RDBUF).address;
    if (!real)
        return true;
    void *ios = sync || !set || buffering_wanted() == BUFFERING_KEEP ? NULL : cout_ios();
    const struct stdio_buffer *original = stdio_buffer_of(ios);
    if (!original || original == &copy)
        return real(sync);

    copy = *original;
    bool was_in_sync = real(sync);
    set(ios, &copy);
    return was_in_sync;
}
