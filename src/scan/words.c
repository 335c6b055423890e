#include "scan/words.h"

#include "base/attributes.h"
#include "scan/window.h"

#include <string.h>

/* A word in lower case, padded with zeros so that two compare in a few instructions. */
struct word {
    char letters[16];
};

#define AMONG(word, table) among(word, table, ASB_COUNT(table))

/* clang-format off */
/* These also count at the end of a longer word, as in PGPASSWORD. */
#define ENDING(text, secrecy) {text, sizeof(text) - 1, ASB_SECRECY_##secrecy}
static const struct ending {
    const char *letters;
    size_t length;
    enum asb_secrecy secrecy;
} endings[] = {
    ENDING("password", PASSWORD), ENDING("passwd", PASSWORD), ENDING("passphrase", PASSWORD),
    ENDING("token", TOKEN), ENDING("secret", TOKEN), ENDING("apikey", TOKEN),
    ENDING("accesskey", TOKEN), ENDING("secretkey", TOKEN), ENDING("privatekey", TOKEN),
    ENDING("authkey", TOKEN),
};

static const struct word password_words[] = {{"authorization"}, {"passwords"}, {"passcode"}};
static const struct word token_words[] = {{"secrets"}, {"credential"}, {"credentials"}, {"creds"}};
static const struct word possible_words[] = {
    {"auth"}, {"pat"}, {"jwt"}, {"bearer"}, {"cookie"}, {"webhook"}, {"dsn"}, {"mnemonic"},
    {"tokens"},
};
/* These count only as the last of several words: DB_PASS, but not PWD or PASS_RATE. */
static const struct word short_password_words[] = {{"pass"}, {"pwd"}, {"pw"}};

/* What comes before "key" says whether it is one that locks something. */
static const struct word secret_keys[] = {
    {"api"}, {"access"}, {"private"}, {"priv"}, {"signing"}, {"encryption"}, {"master"},
    {"license"}, {"licence"}, {"account"}, {"auth"}, {"app"}, {"application"}, {"deploy"},
    {"subscription"}, {"hmac"}, {"admin"},
};
static const struct word harmless_keys[] = {
    {"public"}, {"pub"}, {"publishable"}, {"cache"}, {"sort"}, {"primary"}, {"foreign"},
    {"partition"}, {"idempotency"}, {"gpg"}, {"host"}, {"project"}, {"hot"}, {"prefix"},
    {"config"},
};

/* A name that ends so tells about a secret, and does not hold it. */
static const struct word descriptions[] = {
    {"file"}, {"path"}, {"dir"}, {"directory"}, {"sock"}, {"socket"}, {"name"}, {"id"}, {"type"},
    {"url"}, {"uri"}, {"endpoint"}, {"host"}, {"port"}, {"user"}, {"username"}, {"helper"},
    {"provider"}, {"backend"}, {"method"}, {"mode"}, {"command"}, {"stdin"}, {"length"}, {"size"},
    {"count"}, {"limit"}, {"ttl"}, {"timeout"}, {"expiry"}, {"expiration"}, {"enabled"}, {"hash"},
    {"digest"}, {"sha"}, {"checksum"}, {"fingerprint"}, {"version"}, {"arn"}, {"prompt"}, {"env"},
    {"source"}, {"budget"},
};
/* As do these anywhere before it: --no-password, next_page_token. */
static const struct word disclaimers[] = {
    {"no"}, {"ask"}, {"page"}, {"continuation"}, {"public"}, {"max"},
};

static const struct word settings[] = {
    {"true"}, {"false"}, {"yes"}, {"no"}, {"on"}, {"off"}, {"none"}, {"null"}, {"enabled"},
    {"disabled"}, {"auto"}, {"default"}, {"required"}, {"optional"}, {"undefined"},
};
static const struct word placeholders[] = {
    {"password"}, {"passwd"}, {"pass"}, {"pwd"}, {"secret"}, {"token"}, {"placeholder"},
    {"redacted"}, {"x-oauth-basic"},
};
/* Usual passwords of test services, which are also usual words in their output. */
static const struct word commonplaces[] = {
    {"postgres"}, {"postgresql"}, {"rabbitmq"}, {"localhost"}, {"development"}, {"production"},
    {"database"},
};

/* For each letter, those that commonly follow it in English words and in identifiers. */
static const char *const followers[26] = {
    "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklortuy", "adeilorsuy", "abcdefgilmnpqrstvwxy",
    "aefilortuy", "aeghilnorsu", "aeimortu", "abcdefglmnoprstvxz", "aeosu", "aeinsu",
    "adefilostuy", "abeilmopsuy", "acdefgiklnopstuvy", "abcdfgiklmnoprstuvwx", "aehiloprstuy",
    "u", "acdegiklmnorstuvy", "acehiklopstuwy", "acehiloprstuy", "abcdefgilmnprst", "aeio",
    "aehinors", "aceipt", "elmnopst", "aeio",
};
/* clang-format on */

/* Empty if the text is too long to be in any table. */
static struct word word_of(const char *text, size_t length)
{
    struct word word = {0};

    for (size_t i = 0; length < sizeof word.letters && i < length; i++)
        word.letters[i] = (char)asb_lower(text[i]);
    return word;
}

static bool among(struct word word, const struct word *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (memcmp(&word, &table[i], sizeof word) == 0)
            return true;
    return false;
}

static enum asb_secrecy ending_secrecy(const char *text, size_t length)
{
    for (const struct ending *ending = endings; ending < endings + ASB_COUNT(endings); ending++)
        if (length >= ending->length &&
            asb_lower(text[length - ending->length]) == ending->letters[0] &&
            strncasecmp(text + length - ending->length, ending->letters, ending->length) == 0)
            return ending->secrecy;
    return ASB_SECRECY_NONE;
}

static bool is_letter(int byte)
{
    return asb_is_lower(asb_lower(byte));
}

static size_t skip_to_word(const char *name, size_t length, size_t at)
{
    while (at < length && !is_letter(name[at]))
        at++;
    return at;
}

/* A word also ends inside apiKey and APIKey. */
static size_t end_of_word(const char *name, size_t length, size_t at)
{
    for (at++; at < length && is_letter(name[at]); at++)
        if (asb_is_upper(name[at]) &&
            (asb_is_lower(name[at - 1]) || (at + 1 < length && asb_is_lower(name[at + 1]))))
            break;
    return at;
}

/* `previous` is NULL for the first word of a name. */
static enum asb_secrecy word_secrecy(struct word word, const struct word *previous, bool last)
{
    if (AMONG(word, password_words) || (previous && last && AMONG(word, short_password_words)))
        return ASB_SECRECY_PASSWORD;
    if (AMONG(word, token_words))
        return ASB_SECRECY_TOKEN;
    if (previous && (strcmp(word.letters, "key") == 0 || strcmp(word.letters, "keys") == 0)) {
        if (AMONG(*previous, secret_keys))
            return ASB_SECRECY_TOKEN;
        return last && !AMONG(*previous, harmless_keys) ? ASB_SECRECY_POSSIBLE : ASB_SECRECY_NONE;
    }
    return AMONG(word, possible_words) ? ASB_SECRECY_POSSIBLE : ASB_SECRECY_NONE;
}

enum asb_secrecy asb_name_secrecy(const char *name, size_t length)
{
    enum asb_secrecy secrecy = ASB_SECRECY_NONE;
    size_t first = skip_to_word(name, length, 0);
    struct word previous = {0};

    for (size_t at = first; at < length;) {
        size_t end = end_of_word(name, length, at);
        size_t next = skip_to_word(name, length, end);
        struct word word = word_of(name + at, end - at);
        enum asb_secrecy found = ending_secrecy(name + at, end - at);

        if (found == ASB_SECRECY_NONE)
            found = word_secrecy(word, at == first ? NULL : &previous, next == length);
        if (found > secrecy && !AMONG(previous, disclaimers))
            secrecy = found;
        previous = word;
        at = next;
    }
    return secrecy == ASB_SECRECY_NONE || AMONG(previous, descriptions) ? ASB_SECRECY_NONE
                                                                        : secrecy;
}

static size_t count_distinct(const char *text, size_t length)
{
    bool seen[256] = {0};
    size_t count = 0;

    for (size_t i = 0; i < length; i++) {
        count += !seen[(unsigned char)text[i]];
        seen[(unsigned char)text[i]] = true;
    }
    return count;
}

/* Whether two letters or digits would be at home side by side within a word. */
static bool reads_well(int left, int right)
{
    if (!is_letter(left) || !is_letter(right) || (asb_is_lower(left) && asb_is_upper(right)))
        return false;
    return strchr(followers[asb_lower(left) - 'a'], asb_lower(right));
}

/*
 * Shannon entropy cannot tell a key from an identifier at these lengths. Neighbouring pairs can:
 * about three in four read badly in random text, and about one in six in names.
 */
bool asb_looks_random(const char *text, size_t length)
{
    size_t pairs = 0;
    size_t odd = 0;

    for (size_t i = 1; i < length; i++) {
        if (!asb_is(ASB_ALPHABET_ALNUM, text[i - 1]) || !asb_is(ASB_ALPHABET_ALNUM, text[i]) ||
            (!is_letter(text[i - 1]) && !is_letter(text[i])))
            continue;
        pairs++;
        odd += !reads_well(text[i - 1], text[i]);
    }
    return pairs * 4 >= length && odd * 5 >= pairs * 2 && count_distinct(text, length) >= 6;
}

static size_t count_digits(const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += asb_is(ASB_ALPHABET_DIGITS, text[i]);
    return count;
}

bool asb_is_setting(const char *text, size_t length)
{
    return (length < 4 && count_digits(text, length) == length) ||
           AMONG(word_of(text, length), settings);
}

/* $NAME or $name, but not a password that merely starts with a dollar. */
static bool is_variable(const char *text, size_t length)
{
    bool capitals = length > 1 && asb_is_upper(text[1]);

    for (size_t i = 1; i < length; i++)
        if (text[i] != '_' &&
            !(capitals ? asb_is(ASB_ALPHABET_CAPITALS, text[i]) : asb_is_lower(text[i])))
            return false;
    return text[0] == '$';
}

bool asb_is_placeholder(const char *text, size_t length)
{
    static const char *const openings[] = {"${", "$(", "#{", "%(", "%s", "%v"};

    if (length == 0 || AMONG(word_of(text, length), placeholders) || is_variable(text, length))
        return true;
    for (size_t i = 0; length >= 2 && i < ASB_COUNT(openings); i++)
        if (memcmp(text, openings[i], 2) == 0)
            return true;
    return (text[0] == '{' && text[length - 1] == '}') ||
           (text[0] == '[' && text[length - 1] == ']') ||
           (strchr("*xX.", text[0]) && count_distinct(text, length) == 1);
}

bool asb_is_trivial(const char *text, size_t length)
{
    struct word word = word_of(text, length);
    size_t digits = count_digits(text, length);

    if (length < 6 || (length < 8 && (digits == 0 || digits == length)))
        return true;
    return memcmp(text, text + 1, length - 1) == 0 || AMONG(word, settings) ||
           AMONG(word, placeholders) || AMONG(word, commonplaces);
}
