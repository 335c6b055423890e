/* A libFuzzer target for DNS: only plain names come out, and no answer is taken for a query. */
#include "wire/dns.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t answer[ASB_DNS_ANSWER_MAX];
    struct asb_dns_query query;
    int code = asb_dns_read(data, size, &query);

    if (code < 0)
        return 0;
    if ((code == ASB_DNS_NOERROR) != (query.name[0] != '\0') ||
        query.name[strspn(query.name, "abcdefghijklmnopqrstuvwxyz0123456789.-_")])
        abort();
    size_t length = asb_dns_answer(answer, &query, code, "sixteen bytes...", 1);
    if (asb_dns_read(answer, length, &query) >= 0)
        abort();
    return 0;
}
