/* Numbers and text in base/. */
#include "base/buffer.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "tests/unit/check.h"

static void check_int(int64_t value)
{
    char expected[32];
    snprintf(expected, sizeof expected, "%" PRId64, value);
    struct buffer out = {0};
    buffer_int(&out, value);
    CHECK(text_is(buffer_text(&out), expected));
    buffer_free(&out);
}

static void integers_are_written_as_by_printf(void)
{
    for (int64_t value = 0; value < 10000; value++)
        check_int(value * 10001);
    for (int64_t power = 1; power <= INT64_MAX / 10;) {
        for (int64_t near = -11; near <= 11; near++) {
            check_int(power * 10 + near);
            check_int(-power * 9 + near);
        }
        power *= 10;
    }
    check_int(INT64_MAX);
    check_int(INT64_MIN);
}

static void one_odd_byte_is_found_anywhere(void)
{
    for (size_t size = 1; size <= 300; size++) {
        for (size_t at = 0; at < size; at++) {
            char *bytes = memset(allocate(size), 'a', size);
            struct text text = {bytes, size};
            CHECK(utf8_valid(text) && text_count(text, 'a', 'a') == (int64_t)size);
            bytes[at] = '\xff';
            CHECK(!utf8_valid(text) && text_count(text, 0x80, 0xff) == 1);
            bytes[at] = '"';
            struct buffer out = {0};
            json_put_string(&out, text);
            CHECK(out.size == size + 3 && out.data[at + 1] == '\\');
            buffer_free(&out);
            free(bytes);
        }
    }
}

static void only_special_bytes_are_escaped(void)
{
    for (char c = 0; c < 0x7f; c++) {
        struct buffer out = {0};
        json_put_string(&out, (struct text){&c, 1});
        CHECK((out.data[1] == '\\') == (c < ' ' || c == '"' || c == '\\'));
        buffer_free(&out);
    }
}

int main(void)
{
    integers_are_written_as_by_printf();
    one_odd_byte_is_found_anywhere();
    only_special_bytes_are_escaped();
    return 0;
}
