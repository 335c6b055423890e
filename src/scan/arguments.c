/* Words of a command line. An option's name is proof enough here: its value need not be random. */
#include "scan/scrub.h"

#include "base/text.h"
#include "scan/window.h"
#include "scan/words.h"

#include <string.h>

static bool is_user_option(const char *option, size_t length)
{
    static const char *const options[] = {"-u", "-U", "--user", "--proxy-user"};

    for (size_t i = 0; i < ASB_COUNT(options); i++)
        if (strlen(options[i]) == length && memcmp(option, options[i], length) == 0)
            return true;
    return false;
}

/* The password of user:password, which is neither uid:gid nor a URL; or NULL. */
static const char *password_in(const char *pair)
{
    const char *colon = strchr(pair, ':');

    if (!colon || asb_text_starts(colon, "://") || pair[strspn(pair, "0123456789:")] == '\0')
        return NULL;
    return colon + 1;
}

/* The part of `value` that is secret, given the name of its option or variable; or NULL. */
static const char *secret_for(const char *name, size_t length, const char *value)
{
    if (is_user_option(name, length))
        return password_in(value);
    if (asb_name_secrecy(name, length) < ASB_SECRECY_TOKEN || asb_is_setting(value, strlen(value)))
        return NULL;
    return value;
}

static size_t name_length(const char *word)
{
    size_t length = 0;

    while (asb_is(ASB_ALPHABET_DOTTED, word[length]))
        length++;
    return length;
}

/* The secret that ends `word`, or NULL. */
static const char *find_secret(const char *previous, const char *word)
{
    size_t length = name_length(word);
    const char *secret = NULL;

    if (previous && previous[0] == '-' && previous[name_length(previous)] == '\0' &&
        !asb_text_starts(word, "--"))
        secret = secret_for(previous, strlen(previous), word);
    if (!secret && word[length] == '=')
        secret = secret_for(word, length, word + length + 1);
    return secret && !asb_is_placeholder(secret, strlen(secret)) ? secret : NULL;
}

size_t asb_scrub_word(const struct asb_scrubber *scrubber, const char *previous, const char *word,
                      struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
    const char *secret = find_secret(previous, word);

    if (!secret)
        return asb_scrub_text(scrubber, word, strlen(word), out);
    /* A longer secret may begin before this one, so the word is scrubbed whole. */
    size_t kept = secret - word;

    asb_scrub_text(scrubber, word, strlen(word), &whole);
    if (asb_buffer_status(&whole) == 0 && whole.length >= kept &&
        memcmp(asb_buffer_text(&whole), word, kept) == 0)
        asb_buffer_add(out, word, kept);
    asb_buffer_add_text(out, ASB_SCRUB_MARKER);
    return 1;
}
