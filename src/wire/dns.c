#include "wire/dns.h"

#include "wire/cursor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    HEADER_SIZE = 12,
    LABEL_MAX = 63,
    CLASS_INTERNET = 1,
    TYPE_OPTIONS = 41,
    POINTER_TO_QUESTION = 0xc000 | HEADER_SIZE,
};

enum flag {
    IS_ANSWER = 0x8000,
    OPCODE = 0x7800,
    AUTHORITATIVE = 0x0400,
    RECURSION_DESIRED = 0x0100,
    RECURSION_AVAILABLE = 0x0080,
};

/* Keeps the question as sent, since clients check its letter case. A first name has no pointers. */
static bool take_question(struct asb_cursor *input, struct asb_dns_query *query, uint32_t *class)
{
    const uint8_t *start = input->at;

    for (size_t size; (size = asb_cursor_vector(input, 1).left) > 0;)
        if (size > LABEL_MAX)
            return false;
    query->type = (uint16_t)asb_cursor_number(input, 2);
    *class = asb_cursor_number(input, 2);
    if (input->failed || input->at - start > ASB_DNS_QUESTION_MAX)
        return false;
    query->question_length = (size_t)(input->at - start);
    memcpy(query->question, start, query->question_length);
    return true;
}

static enum asb_dns_code take_options(struct asb_cursor *input, struct asb_dns_query *query)
{
    uint32_t name = asb_cursor_number(input, 1);
    uint32_t type = asb_cursor_number(input, 2);

    asb_cursor_take(input, 3); /* the size that the client accepts, and the upper bits of a code */
    uint32_t version = asb_cursor_number(input, 1);
    asb_cursor_take(input, 2);
    asb_cursor_vector(input, 2);
    if (input->failed || name != 0 || type != TYPE_OPTIONS)
        return ASB_DNS_FORMERR;
    query->extended = true;
    return version == 0 ? ASB_DNS_NOERROR : ASB_DNS_BADVERS;
}

static enum asb_dns_code read_name(struct asb_dns_query *query)
{
    char text[ASB_DNS_QUESTION_MAX];
    size_t length = 0;
    struct asb_host host;
    struct asb_error ignored;

    for (const uint8_t *label = query->question; *label; label += 1 + *label) {
        if (memchr(label + 1, '.', *label))
            return ASB_DNS_REFUSED;
        memcpy(text + length, label + 1, *label);
        length += *label;
        text[length++] = '.';
    }
    if (length == 0 || asb_host_parse(text, length, &host, &ignored) < 0 ||
        host.family != AF_UNSPEC)
        return ASB_DNS_REFUSED;
    memcpy(query->name, host.text, sizeof(query->name));
    return ASB_DNS_NOERROR;
}

int asb_dns_read(const void *bytes, size_t length, struct asb_dns_query *query)
{
    struct asb_cursor input = {.at = bytes, .left = length};
    uint32_t class;

    *query = (struct asb_dns_query){0};
    query->id = (uint16_t)asb_cursor_number(&input, 2);
    query->flags = (uint16_t)asb_cursor_number(&input, 2);
    uint32_t questions = asb_cursor_number(&input, 2);
    uint32_t answers_and_authorities = asb_cursor_number(&input, 4);
    uint32_t additions = asb_cursor_number(&input, 2);

    if (input.failed || (query->flags & IS_ANSWER))
        return -EBADMSG;
    if (query->flags & OPCODE)
        return ASB_DNS_NOTIMP;
    if (length > ASB_DNS_QUERY_MAX || questions != 1 || answers_and_authorities > 0 ||
        additions > 1 || !take_question(&input, query, &class))
        return ASB_DNS_FORMERR;

    enum asb_dns_code code = additions ? take_options(&input, query) : ASB_DNS_NOERROR;
    if (code != ASB_DNS_NOERROR)
        return code;
    if (!asb_cursor_spent(&input))
        return ASB_DNS_FORMERR;
    return class == CLASS_INTERNET ? read_name(query) : ASB_DNS_REFUSED;
}

static uint8_t *put(uint8_t *at, uint32_t number, size_t size)
{
    while (size-- > 0)
        *at++ = (uint8_t)(number >> (8 * size));
    return at;
}

size_t asb_dns_answer(uint8_t out[ASB_DNS_ANSWER_MAX], const struct asb_dns_query *query,
                      enum asb_dns_code code, const void *address, uint32_t seconds_to_live)
{
    bool has_record = address && code == ASB_DNS_NOERROR &&
                      (query->type == ASB_DNS_A || query->type == ASB_DNS_AAAA);
    /* Without the two bits of our own, resolvers take an empty answer for a referral. */
    uint32_t flags = IS_ANSWER | AUTHORITATIVE | RECURSION_AVAILABLE |
                     (query->flags & (OPCODE | RECURSION_DESIRED)) | (code & 0xf);
    uint8_t *at = put(out, query->id, 2);

    at = put(at, flags, 2);
    at = put(at, query->question_length > 0, 2);
    at = put(at, has_record, 2);
    at = put(at, 0, 2);
    at = put(at, query->extended, 2);
    at = mempcpy(at, query->question, query->question_length);
    if (has_record) {
        uint32_t size = query->type == ASB_DNS_A ? 4 : 16;

        at = put(at, POINTER_TO_QUESTION, 2);
        at = put(at, query->type, 2);
        at = put(at, CLASS_INTERNET, 2);
        at = put(at, seconds_to_live, 4);
        at = put(at, size, 2);
        at = mempcpy(at, address, size);
    }
    if (query->extended) {
        at = put(at, 0, 1);
        at = put(at, TYPE_OPTIONS, 2);
        at = put(at, ASB_DNS_QUERY_MAX, 2);
        at = put(at, (uint32_t)code >> 4 << 24, 4);
        at = put(at, 0, 2);
    }
    return (size_t)(at - out);
}
