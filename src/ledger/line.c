#include "ledger/line.h"

#include "base/json.h"
#include "base/text.h"
#include "crypto/canonical.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/* An event, and those members that are stored in another form than it holds them. */
struct stored {
    struct asb_event event;
    const char *contain;
    const char *decision;
    const char *finding;
    const char *prev;
    const char *type;
};

enum kind {
    TEXT,
    WORDS,
    FLAG,
    SMALL, /* 32 bits */
    LARGE, /* 64 bits, and not negative */
};

enum presence {
    UNLESS_EMPTY,
    ALWAYS,
    AT_AN_END,
};

struct member {
    const char *label; /* the quoted name and its colon */
    size_t label_length;
    size_t offset;
    enum kind kind;
    enum presence presence;
};

#define MEMBER(name, field) "\"" name "\":", sizeof(name) + 2, offsetof(struct stored, field)

/* In the order of their names, as RFC 8785 wants. */
static const struct member members[] = {
    {MEMBER("address", event.address), TEXT},
    {MEMBER("agent", event.agent), TEXT},
    {MEMBER("aliases", event.aliases), WORDS},
    {MEMBER("ancestor", event.decision.ancestor), SMALL},
    {MEMBER("approver", event.approver), TEXT},
    {MEMBER("args_sha256", event.args_sha256), TEXT},
    {MEMBER("argv", event.argv), WORDS},
    {MEMBER("argv_sha256", event.argv_sha256), TEXT},
    {MEMBER("born", event.born), LARGE},
    {MEMBER("cause", event.cause), LARGE},
    {MEMBER("chain", event.chain), TEXT},
    {MEMBER("contain", contain), TEXT},
    {MEMBER("credentials", event.credentials), WORDS},
    {MEMBER("decided_as", event.decided_as), TEXT},
    {MEMBER("decision", decision), TEXT, ALWAYS},
    {MEMBER("detail", event.detail), TEXT},
    {MEMBER("exit_code", event.exit_code), SMALL, AT_AN_END},
    {MEMBER("facts", event.decision.facts), SMALL},
    {MEMBER("finding", finding), TEXT},
    {MEMBER("imposed", event.imposed), FLAG},
    {MEMBER("index", event.index), LARGE, ALWAYS},
    {MEMBER("jail", event.jail), SMALL},
    {MEMBER("link", event.decision.link), SMALL},
    {MEMBER("lost", event.lost), LARGE},
    {MEMBER("method", event.method), TEXT},
    {MEMBER("operation", event.operation), TEXT},
    {MEMBER("parent", event.parent), SMALL},
    {MEMBER("pattern", event.decision.pattern), TEXT},
    {MEMBER("pid", event.pid), SMALL},
    {MEMBER("policy", event.policy), TEXT},
    {MEMBER("policy_hash", event.policy_hash), TEXT},
    {MEMBER("prev", prev), TEXT, ALWAYS},
    {MEMBER("principal", event.principal), TEXT},
    {MEMBER("program", event.program), TEXT},
    {MEMBER("program_sha256", event.program_sha256), TEXT},
    {MEMBER("protocol", event.protocol), TEXT},
    {MEMBER("recalled", event.recalled), TEXT},
    {MEMBER("received_bytes", event.received_bytes), LARGE},
    {MEMBER("redacted", event.redacted), FLAG},
    {MEMBER("revision", event.revision), SMALL},
    {MEMBER("root", event.root), TEXT},
    {MEMBER("rule", event.decision.rule), TEXT},
    {MEMBER("rule_file", event.decision.origin.file), TEXT},
    {MEMBER("rule_line", event.decision.origin.line), SMALL},
    {MEMBER("sent_bytes", event.sent_bytes), LARGE},
    {MEMBER("skipped", event.skipped), SMALL},
    {MEMBER("source", event.source), TEXT},
    {MEMBER("standing", event.standing), FLAG},
    {MEMBER("stderr_bytes", event.err.bytes), LARGE},
    {MEMBER("stderr_sha256", event.err.sha256), TEXT},
    {MEMBER("stdout_bytes", event.out.bytes), LARGE},
    {MEMBER("stdout_sha256", event.out.sha256), TEXT},
    {MEMBER("target", event.target), TEXT, ALWAYS},
    {MEMBER("time", event.time), LARGE, ALWAYS},
    {MEMBER("toolchains", event.toolchains), SMALL},
    {MEMBER("type", type), TEXT, ALWAYS},
    {MEMBER("waived", event.decision.waived), FLAG},
    {MEMBER("workspace_hash", event.workspace_hash), TEXT},
};

static bool is_empty(enum kind kind, const void *field)
{
    if (kind == TEXT || kind == WORDS)
        return *(const void *const *)field == NULL;
    if (kind == FLAG)
        return !*(const bool *)field;
    return kind == SMALL ? *(const int32_t *)field == 0 : *(const uint64_t *)field == 0;
}

/* printf() would take longer than all the rest of a line. */
static void add_integer(struct asb_buffer *out, int64_t number)
{
    char digits[24];
    char *first = digits + sizeof digits;
    int64_t rest = number < 0 ? -number : number;

    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (number < 0)
        *--first = '-';
    asb_buffer_add(out, first, (size_t)(digits + sizeof digits - first));
}

static void add_value(struct asb_buffer *out, enum kind kind, const void *field)
{
    if (kind == TEXT) {
        const char *text = *(const char *const *)field;

        asb_text_json(out, text, text ? strlen(text) : 0);
    } else if (kind == WORDS) {
        asb_json_words(out, NULL, *(const char *const *const *)field);
    } else if (kind == FLAG) {
        asb_buffer_add_text(out, "true");
    } else if (kind == SMALL) {
        add_integer(out, *(const int32_t *)field);
    } else {
        uint64_t number = *(const uint64_t *)field;

        add_integer(out, number < ASB_JSON_MAX_INTEGER ? (int64_t)number : ASB_JSON_MAX_INTEGER);
    }
}

void asb_line_encode(struct asb_buffer *out, const struct asb_event *event,
                     const uint8_t prev[ASB_SHA256_SIZE])
{
    bool is_end = event->type == ASB_EVENT_COMMAND_END || event->type == ASB_EVENT_RUN_END ||
                  event->type == ASB_EVENT_CHILD_END;
    char prev_hex[ASB_SHA256_HEX_SIZE];
    char separator = '{';
    struct stored stored = {
        .event = *event,
        .contain = event->decision.contain ? asb_response_name(event->decision.contain) : NULL,
        .decision = asb_verdict_name(event->decision.verdict),
        .finding = asb_finding_kind(event->decision.finding)->id,
        .prev = prev_hex,
        .type = asb_event_type_name(event->type),
    };

    asb_sha256_to_hex(prev, prev_hex);
    for (const struct member *member = members; member < members + ASB_COUNT(members); member++) {
        const void *field = (const char *)&stored + member->offset;
        bool needed = member->presence == ALWAYS || (member->presence == AT_AN_END && is_end);

        if (!needed && is_empty(member->kind, field))
            continue;
        asb_buffer_add_byte(out, separator);
        asb_buffer_add(out, member->label, member->label_length);
        add_value(out, member->kind, field);
        separator = ',';
    }
    asb_buffer_add_byte(out, '}');
}

/* A string never grows in decoding, so `strings` has room for all that is left. */
struct parser {
    const char *at;
    const char *end;
    char *strings;
    struct asb_buffer *words; /* the next free one */
    bool starved;
};

static bool take(struct parser *parser, const char *text, size_t length)
{
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, text, length) != 0)
        return false;
    parser->at += length;
    return true;
}

/* After a backslash. Only the one spelling that RFC 8785 gives each character passes. */
static bool take_escape(struct parser *parser)
{
    static const char letters[] = "\"\\bfnrt";
    static const char named[] = "\"\\\b\f\n\r\t";
    static const char digits[] = "0123456789abcdef";
    const char *found;

    if (take(parser, "u00", 3)) {
        if (parser->end - parser->at < 2 || (parser->at[0] != '0' && parser->at[0] != '1'))
            return false;
        found = memchr(digits, parser->at[1], sizeof digits - 1);
        char byte = found ? (char)((parser->at[0] - '0') * 16 + (found - digits)) : '\0';
        parser->at += 2;
        *parser->strings++ = byte;
        return !memchr(named, byte, sizeof named); /* which takes in NUL */
    }
    found = parser->at < parser->end ? memchr(letters, *parser->at++, sizeof letters - 1) : NULL;
    if (found)
        *parser->strings++ = named[found - letters];
    return found != NULL;
}

static bool take_text(struct parser *parser, const char **text)
{
    char *start = parser->strings;
    bool is_ascii = true;

    if (!take(parser, "\"", 1))
        return false;
    for (;;) {
        const char *at = parser->at;
        uint32_t character;

        while (at < parser->end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        parser->strings = mempcpy(parser->strings, parser->at, (size_t)(at - parser->at));
        parser->at = at;
        if (take(parser, "\"", 1))
            break;
        if (take(parser, "\\", 1)) {
            if (!take_escape(parser))
                return false;
            continue;
        }
        size_t left = (size_t)(parser->end - at);
        size_t size = left > 0 ? asb_text_decode(at, left, &character) : 0;
        if (size < 2)
            return false;
        parser->strings = mempcpy(parser->strings, at, size);
        parser->at += size;
        is_ascii = false;
    }
    *parser->strings++ = '\0';
    if (!is_ascii)
        asb_text_restore(start);
    *text = start;
    return true;
}

static bool take_words(struct parser *parser, const char *const **words)
{
    const char *word;

    if (!take(parser, "[", 1))
        return false;
    while (!take(parser, "]", 1)) {
        if ((parser->words->length > 0 && !take(parser, ",", 1)) || !take_text(parser, &word))
            return false;
        asb_buffer_add(parser->words, &word, sizeof word);
    }
    word = NULL;
    asb_buffer_add(parser->words, &word, sizeof word);
    *words = (const void *)parser->words->data;
    parser->starved = parser->words++->status < 0;
    return !parser->starved;
}

static bool take_integer(struct parser *parser, int64_t least, int64_t most, int64_t *number)
{
    bool negative = take(parser, "-", 1);
    const char *first = parser->at;

    *number = 0;
    while (parser->at < parser->end && *parser->at >= '0' && *parser->at <= '9' &&
           *number <= ASB_JSON_MAX_INTEGER)
        *number = *number * 10 + (*parser->at++ - '0');
    if (parser->at == first || (*first == '0' && (negative || parser->at > first + 1)))
        return false;
    if (negative)
        *number = -*number;
    return *number >= least && *number <= most;
}

static bool take_value(struct parser *parser, enum kind kind, void *field)
{
    int64_t number;

    if (kind == TEXT)
        return take_text(parser, field);
    if (kind == WORDS)
        return take_words(parser, field);
    if (kind == FLAG)
        return *(bool *)field = take(parser, "true", 4);
    if (kind == SMALL && take_integer(parser, INT32_MIN, INT32_MAX, &number))
        *(int32_t *)field = (int32_t)number;
    else if (kind == LARGE && take_integer(parser, 0, ASB_JSON_MAX_INTEGER, &number))
        *(uint64_t *)field = (uint64_t)number;
    else
        return false;
    return true;
}

static bool take_members(struct parser *parser, struct stored *stored, const char **prev_digits)
{
    char separator = '{';

    for (const struct member *member = members; member < members + ASB_COUNT(members); member++) {
        const char *at = parser->at;

        if ((size_t)(parser->end - at) <= member->label_length || at[0] != separator ||
            at[2] != member->label[1] || memcmp(at + 1, member->label, member->label_length) != 0) {
            if (member->presence == ALWAYS)
                return false;
            continue;
        }
        parser->at += 1 + member->label_length;
        if (member->offset == offsetof(struct stored, prev))
            *prev_digits = parser->at + 1;
        if (!take_value(parser, member->kind, (char *)stored + member->offset))
            return false;
        separator = ',';
    }
    return take(parser, "}", 1) && parser->at == parser->end;
}

static bool interpret(const struct stored *stored, struct asb_line *line)
{
    struct asb_event *event = &line->event;
    const char *name;

    *event = stored->event;
    event->prev = stored->prev;
    while ((name = asb_event_type_name(event->type)) && strcmp(name, stored->type) != 0)
        event->type++;
    while (strcmp(stored->decision, asb_verdict_name(event->decision.verdict)) != 0)
        if (event->decision.verdict++ == ASB_VERDICT_APPROVE)
            return false;
    if (stored->contain &&
        (!asb_response_by_name(stored->contain, &event->decision.contain) ||
         strcmp(stored->contain, asb_response_name(event->decision.contain)) != 0))
        return false;
    if (stored->finding)
        event->decision.finding = asb_finding_by_id(stored->finding);
    if (!event->decision.rule)
        event->decision.rule = "";
    return name && (!stored->finding || event->decision.finding != ASB_FINDING_NONE) &&
           asb_sha256_from_hex(stored->prev, line->prev);
}

int asb_line_decode(struct asb_line *line, const char *bytes, size_t length)
{
    struct stored stored = {.decision = "", .prev = "", .type = ""};
    const char *prev_digits = bytes;

    asb_buffer_truncate(&line->strings, 0);
    for (size_t i = 0; i < ASB_COUNT(line->words); i++)
        asb_buffer_truncate(&line->words[i], 0);
    struct parser parser = {bytes, bytes + length, asb_buffer_reserve(&line->strings, length),
                            line->words};
    if (!parser.strings)
        return -ENOMEM;
    if (!take_members(&parser, &stored, &prev_digits) || !interpret(&stored, line))
        return parser.starved ? -ENOMEM : -EBADMSG;
    line->bytes = bytes;
    line->length = length;
    line->prev_at = (size_t)(prev_digits - bytes);
    return 0;
}

void asb_line_release(struct asb_line *line)
{
    asb_buffer_release(&line->strings);
    for (size_t i = 0; i < ASB_COUNT(line->words); i++)
        asb_buffer_release(&line->words[i]);
}
