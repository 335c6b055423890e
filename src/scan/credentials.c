/* Secrets that only their setting gives away: after a telling name, or inside a URL. */
#include "scan/shapes.h"

#include "base/attributes.h"
#include "scan/words.h"

#include <string.h>

enum {
    NAME_MOST = 48,   /* on each side of the part that was found */
    BLANKS_MOST = 32, /* on each side of the separator */
    JUDGED_MOST = 64, /* a longer value is judged by this much */
    TOKEN_LEAST = 16,
    PASSWORD_LEAST = 8,
    USER_MOST = 256,
    URL_TOKEN_LEAST = 20,
    URL_PASSWORD_MOST = 4096,
    PORT_MOST = 5,
    COMMAND_MOST = 200,
};

/* What stands before a value. */
struct setting {
    enum asb_secrecy secrecy;
    bool quoted;
    bool header; /* "Authorization:" and a scheme, after which even words are a credential */
};

static size_t skip_blanks(struct asb_window *window, size_t at)
{
    size_t most = at + BLANKS_MOST;

    while (at < most && asb_peek_among(window, at, " \t"))
        at++;
    return at;
}

/* Also steps over the backslashes of JSON within JSON. */
static bool skip_quote(struct asb_window *window, size_t *at)
{
    size_t quote = *at;

    while (quote < *at + 3 && asb_peek(window, quote) == '\\')
        quote++;
    if (!asb_peek_among(window, quote, "\"'`"))
        return false;
    *at = quote + 1;
    return true;
}

/* Steps from the end of the name at `name` to the quote or first byte of its value. */
static bool skip_separator(struct asb_window *window, size_t name, size_t *at)
{
    size_t name_end = *at;
    int before = asb_behind(window, name, 1);

    if (before == '<')
        return asb_skip(window, at, ">");
    if (skip_quote(window, at))
        asb_skip(window, at, "]");
    *at = skip_blanks(window, *at);
    if (asb_skip(window, at, "=")) {
        if (asb_peek(window, *at) == '=')
            return false;
        asb_skip(window, at, ">");
    } else if (asb_skip(window, at, ":")) {
        /* Neither a C++ scope, nor a file beside its checksum. */
        if (asb_peek(window, *at) == ':' || before == '/')
            return false;
        asb_skip(window, at, "=");
    } else {
        return *at == name_end + 1 && window->bytes[name_end] == ' ' &&
               window->bytes[name] == '-' && asb_peek(window, *at) != '-';
    }
    *at = skip_blanks(window, *at);
    return true;
}

/* A hash with its algorithm's name, a version range, a URL or a path. */
static bool is_reference(const char *value, size_t length)
{
    static const char *const openings[] = {
        "sha1-", "sha256-", "sha384-", "sha512-", "sha256:", "sha256=", "h1:",   "npm:",
        "./",    "../",     "~/",      "/home/",  "/tmp/",   "/var/",   "/etc/", "/run/",
    };
    size_t major = value[0] == '^' || value[0] == '~' || value[0] == 'v';

    for (size_t i = 0; i < ASB_COUNT(openings); i++)
        if (strlen(openings[i]) <= length && memcmp(value, openings[i], strlen(openings[i])) == 0)
            return true;
    size_t dot = major;
    while (dot < major + 3 && asb_is(ASB_ALPHABET_DIGITS, value[dot]))
        dot++;
    return (dot > major && value[dot] == '.' && asb_is(ASB_ALPHABET_DIGITS, value[dot + 1])) ||
           memmem(value, length, "://", 3);
}

static bool is_hash_or_uuid(const char *value, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (value[i] != '-' && !asb_is(ASB_ALPHABET_HEX, value[i]))
            return false;
    return true;
}

/* People add a digit to a word. Code that does so mostly has a dot or an underscore too. */
static bool looks_chosen(const char *value, size_t length, bool quoted)
{
    bool letter = false;
    bool digit = false;

    for (size_t i = 0; i < length; i++) {
        if (!quoted && (value[i] == '.' || value[i] == '_'))
            return false;
        letter |= asb_is_lower(asb_lower(value[i]));
        digit |= asb_is(ASB_ALPHABET_DIGITS, value[i]);
    }
    return letter && digit;
}

static bool has_lower_case(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (asb_is_lower(text[i]))
            return true;
    return false;
}

static bool value_is_secret(const char *value, size_t length, struct setting setting)
{
    bool password = setting.secrecy == ASB_SECRECY_PASSWORD;

    if (length < (password ? PASSWORD_LEAST : TOKEN_LEAST) || asb_is_placeholder(value, length) ||
        is_reference(value, length))
        return false;
    if (setting.header && has_lower_case(value, length))
        return true;
    if (is_hash_or_uuid(value, length))
        return setting.secrecy != ASB_SECRECY_POSSIBLE &&
               (looks_chosen(value, length, true) || asb_looks_random(value, length));
    return asb_looks_random(value, length) ||
           (password && looks_chosen(value, length, setting.quoted));
}

static void match_value(struct asb_window *window, size_t at, struct setting setting,
                        struct asb_claim *claim)
{
    enum asb_alphabet alphabet = setting.quoted                            ? ASB_ALPHABET_QUOTED
                                 : setting.secrecy == ASB_SECRECY_PASSWORD ? ASB_ALPHABET_PASSWORD
                                                                           : ASB_ALPHABET_BARE;
    const char *value = (const char *)window->bytes + at;
    size_t length = asb_span(window, at, alphabet, JUDGED_MOST);
    size_t plain = 0;

    /* Someone typing `token = next_token` should see it. */
    asb_claim_from(claim, at);
    while (plain < length && (asb_is_lower(value[plain]) || strchr("_.", value[plain])))
        plain++;
    if (plain > ASB_IDLE_BYTES && !setting.header)
        claim->shown = at + plain;

    /* A call, an index or a template is code; a closing tag is not. */
    size_t next = at + length;
    if (!setting.quoted && length < JUDGED_MOST && !asb_skip(window, &next, "</") &&
        asb_peek_among(window, next, "([{<"))
        return;
    if (value_is_secret(value, length, setting)) {
        claim->end = at + length;
        claim->tail = alphabet;
    }
}

static bool skip_scheme(struct asb_window *window, size_t *at)
{
    static const char *const schemes[] = {"bearer ", "basic ", "token ", "apikey ",    "api-key ",
                                          "bot ",    "key ",   "ntlm ",  "negotiate ", "oauth "};

    for (size_t i = 0; i < ASB_COUNT(schemes); i++)
        if (asb_skip_any_case(window, at, schemes[i]))
            return true;
    return false;
}

void asb_match_named_value(const struct asb_shape *shape, struct asb_window *window, size_t at,
                           struct asb_claim *claim)
{
    size_t word = at;
    size_t start = at;
    size_t end = at;

    if (!asb_skip_any_case(window, &end, shape->prefix))
        return;
    end += asb_span(window, end, ASB_ALPHABET_WORD, NAME_MOST);
    if (!asb_peek_among(window, end, "=: \t\"'`\\>"))
        return;
    while (at - start < NAME_MOST && asb_is(ASB_ALPHABET_WORD, asb_behind(window, start, 1)))
        start--;
    at = end;
    if (!skip_separator(window, start, &at))
        return;

    const char *name = (const char *)window->bytes + start;
    struct setting setting = {.secrecy = asb_name_secrecy(name, end - start)};

    if (setting.secrecy == ASB_SECRECY_NONE)
        return;
    /* STRIPE_KEY is a variable that holds a key; row_key is anything. */
    if (setting.secrecy == ASB_SECRECY_POSSIBLE && !has_lower_case(name, end - start))
        setting.secrecy = ASB_SECRECY_TOKEN;
    setting.quoted = skip_quote(window, &at);
    setting.header = skip_scheme(window, &at) && asb_skip_any_case(window, &word, "authorization");
    match_value(window, at, setting, claim);
}

void asb_match_bearer(const struct asb_shape *shape, struct asb_window *window, size_t at,
                      struct asb_claim *claim)
{
    if (asb_skip_any_case(window, &at, shape->prefix))
        match_value(window, at, (struct setting){.secrecy = ASB_SECRECY_TOKEN}, claim);
}

/* Steps over "user:", where the user may be empty or an e-mail address. */
static bool skip_user(struct asb_window *window, size_t *at)
{
    *at += asb_span(window, *at, ASB_ALPHABET_USER, USER_MOST);
    return asb_skip(window, at, ":");
}

void asb_match_url_password(const struct asb_shape *shape, struct asb_window *window, size_t at,
                            struct asb_claim *claim)
{
    if (!asb_skip(window, &at, shape->prefix) || !skip_user(window, &at))
        return;
    size_t port = asb_span(window, at, ASB_ALPHABET_DIGITS, PORT_MOST);
    size_t end = at;

    asb_claim_from(claim, at);
    if (port == PORT_MOST)
        claim->shown = at + port;
    if (port > 0 && asb_peek_among(window, at + port, "?#,;)"))
        return;
    /* A password may hold a bare "@", so it ends at the last one before the path. */
    for (size_t next = at; next < at + URL_PASSWORD_MOST; next++) {
        int byte = asb_peek(window, next);

        if (byte == '/' || (byte < 0x80 && !asb_is(ASB_ALPHABET_QUOTED, byte)) ||
            (end > at && (byte == '?' || byte == ',')))
            break;
        if (byte == '@')
            end = next;
    }
    if (!asb_is_placeholder((const char *)window->bytes + at, end - at))
        claim->end = end;
}

/* Leading lower-case letters stay, so that a host's name is not held while someone types it. */
void asb_match_url_token(const struct asb_shape *shape, struct asb_window *window, size_t at,
                         struct asb_claim *claim)
{
    if (!asb_skip(window, &at, shape->prefix))
        return;
    const char *user = (const char *)window->bytes + at;
    size_t length = asb_span(window, at, ASB_ALPHABET_ALNUM, USER_MOST);
    size_t plain = 0;

    while (plain < length && asb_is_lower(user[plain]))
        plain++;
    asb_claim_from(claim, at + plain);
    if (plain < length && length >= URL_TOKEN_LEAST && asb_peek(window, at + length) == '@' &&
        asb_looks_random(user, length))
        claim->end = at + length;
}

/* Other programs take -u for a user and group, or for something else again. */
static bool follows_curl(const struct asb_window *window, size_t at)
{
    size_t start = at < COMMAND_MOST ? 0 : at - COMMAND_MOST;
    const unsigned char *newline = memrchr(window->bytes + start, '\n', at - start);

    if (newline)
        start = newline - window->bytes;
    return memmem(window->bytes + start, at - start, "curl ", 5);
}

void asb_match_curl_password(const struct asb_shape *shape, struct asb_window *window, size_t at,
                             struct asb_claim *claim)
{
    size_t user = at;

    if (!asb_skip(window, &user, shape->prefix) || !follows_curl(window, at))
        return;
    skip_quote(window, &user);
    if (!skip_user(window, &user))
        return;
    size_t length = asb_span(window, user, ASB_ALPHABET_QUOTED, JUDGED_MOST);

    asb_claim_from(claim, user);
    if (!asb_is_placeholder((const char *)window->bytes + user, length)) {
        claim->end = user + length;
        claim->tail = ASB_ALPHABET_QUOTED;
    }
}
