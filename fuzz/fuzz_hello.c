/* A libFuzzer target for a connection's first bytes: more of them never change an answer. */
#include "wire/hello.h"
#include "wire/sniff.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(enum asb_sniffed early, enum asb_sniffed late, size_t size)
{
    if ((early != ASB_SNIFF_MORE && early != late) ||
        (late == ASB_SNIFF_MORE && size >= ASB_SNIFF_MAX))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct asb_hello hello;
    struct asb_error error;
    ssize_t early = asb_hello_read(data, size / 2, &hello, &error);
    ssize_t late = asb_hello_read(data, size, &hello, &error);

    if ((early != 0 && early != late) || late > (ssize_t)size)
        abort();
    check(asb_sniff_client(data, size / 2, 80), asb_sniff_client(data, size, 80), size);
    check(asb_sniff_client(data, size / 2, 443), asb_sniff_client(data, size, 443), size);
    check(asb_sniff_server(data, size / 2, 25), asb_sniff_server(data, size, 25), size);
    return 0;
}
