/* A secret is known by the name in front of it, or by its place in a URL. An argument is searched
 * all through, since it may be a script, a header, a query or JSON. */
#include "analysis/secrets.h"

#include <ctype.h>

#define MASK "***"
#define BLANKS " \t\n"
#define QUOTES "'\""
#define SETTING_MAX 5    /* as in sort --key=2,2n, or ffmpeg -pass 1 */
#define USER_NAME_MAX 19 /* anything longer before a URL's @ is a token */

/* A name that ends like this names a secret, whatever its case and its separators. */
static const char *const SECRET_ENDINGS[] = {
    "password", "passwd",    "passphrase", "secret",     "token",       "authorization",
    "apikey",   "accesskey", "secretkey",  "privatekey", "credentials", "cookie",
};

/* These have innocent uses too. They count only as a name's whole last word, and only in capitals
 * or before a value that is too long for a setting. */
static const char *const DOUBTFUL_WORDS[] = {"key", "pass", "pwd", "auth"};

static size_t name_length(const char *c)
{
    size_t size = 0;
    while (isalnum((unsigned char)c[size]) || (c[size] && strchr("-_.", c[size])))
        size++;
    return size;
}

/* Where in the name that ending starts, or NULL. */
static const char *find_ending(struct text name, const char *ending)
{
    size_t left = strlen(ending);
    for (size_t at = name.size; at-- > 0;) {
        unsigned char c = (unsigned char)name.data[at];
        if (isalnum(c) && tolower(c) != ending[--left])
            return NULL;
        if (!left)
            return name.data + at;
    }
    return NULL;
}

static bool names_secret(struct text name, size_t value_size)
{
    if (!value_size || !strncmp(name.data, "--no-", strlen("--no-")))
        return false;
    for (size_t i = 0; i < COUNT_OF(SECRET_ENDINGS); i++)
        if (find_ending(name, SECRET_ENDINGS[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(DOUBTFUL_WORDS); i++) {
        const char *word = find_ending(name, DOUBTFUL_WORDS[i]);
        if (word && (word == name.data || !isalpha((unsigned char)word[-1])))
            return isupper((unsigned char)name.data[name.size - 1]) || value_size > SETTING_MAX;
    }
    return false;
}

static bool names_login(struct text name)
{
    return text_is(name, "-u") || text_is(name, "--user");
}

/* The length of the shell word at `c`. A quote that is not closed ends it, as it closes an outer
 * one. */
static size_t word_length(const char *c)
{
    const char *end = c;
    while (*end && !strchr(BLANKS ";&|", *end)) {
        const char *last = *end == '\\' && end[1] ? end + 1
                           : strchr(QUOTES, *end) ? strchr(end + 1, *end)
                                                  : end;
        if (!last)
            break;
        end = last + 1;
    }
    return (size_t)(end - c);
}

/* The value in NAME=VALUE, -NAME VALUE, NAME: VALUE or "NAME":VALUE. Empty if there is none.
 * `takes_all` makes the rest of the argument the value. */
static struct text value_after(struct text name, bool takes_all)
{
    const char *c = name.data + name.size;
    c += strspn(c, QUOTES "\\");
    bool is_header = c[0] == ':' && c[1] != ':';
    bool is_option = name.data[0] == '-' && *c && strchr(BLANKS, *c);
    if (*c != '=' && !is_header && !is_option)
        return (struct text){c, 0};
    c += 1 + (*c == '=' ? 0 : strspn(c + 1, BLANKS));
    if (is_option && !strncmp(c, "--", 2))
        return (struct text){c, 0};
    if (takes_all)
        return text_of(c);
    return (struct text){c, is_header && !strchr(QUOTES "\\", *c) ? strcspn(c, QUOTES "\n")
                                                                  : word_length(c)};
}

/* The part of USER:PASSWORD after the colon. Empty without one. */
static struct text password_in(struct text login)
{
    const char *end = login.data + login.size;
    const char *colon = memchr(login.data, ':', login.size);
    return colon ? (struct text){colon + 1, (size_t)(end - colon - 1)} : (struct text){end, 0};
}

/* The part of the value that is a secret, going by its name. It may be empty. */
static struct text secret_in(struct text name, struct text value)
{
    if (names_login(name) && !memmem(value.data, value.size, "://", strlen("://")))
        return password_in(value);
    return (struct text){value.data, names_secret(name, value.size) ? value.size : 0};
}

/* `c` is what follows the "://". */
static struct text secret_in_url(const char *c)
{
    const char *at_sign = memrchr(c, '@', strcspn(c, BLANKS "/"));
    struct text login = {c, at_sign ? (size_t)(at_sign - c) : 0};
    struct text password = password_in(login);
    return !password.size && login.size > USER_NAME_MAX ? login : password;
}

/* Appends all from `from` up to the secret, and the mask. Returns where the text goes on. */
static const char *put_masked(struct buffer *out, const char *from, struct text secret)
{
    buffer_append(out, from, (size_t)(secret.data - from));
    buffer_puts(out, secret.size ? MASK : "");
    return secret.data + secret.size;
}

void secrets_mask(struct buffer *out, const char *previous, const char *argument)
{
    const char *c = argument;
    bool follows_option = previous[0] == '-' && !previous[name_length(previous)];
    if (follows_option && strncmp(argument, "--", 2) != 0) {
        struct text secret = secret_in(text_of(previous), text_of(argument));
        if (secret.size)
            c = put_masked(out, c, secret);
    }
    bool is_script = follows_option && previous[1] != '-' && previous[strlen(previous) - 1] == 'c';
    while (*c) {
        struct text name = {c, name_length(c)};
        struct text secret = {c + 1, 0};
        if (name.size && !strncmp(c + name.size, "://", strlen("://")))
            secret = secret_in_url(c + name.size + strlen("://"));
        else if (names_login(name) || names_secret(name, SIZE_MAX))
            secret = secret_in(name, value_after(name, c == argument && !is_script));
        if (name.size && !secret.size)
            secret.data = c + name.size;
        c = put_masked(out, c, secret);
    }
}
