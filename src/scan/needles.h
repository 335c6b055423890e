/* Known secret values, and the many ways in which a program may spell them. */
#pragma once

#include "base/buffer.h"
#include "scan/prefilter.h"
#include "scan/window.h"

enum asb_encoding {
    ASB_ENCODING_TEXT, /* as it is, URL-encoded or escaped for JSON */
    ASB_ENCODING_BASE64,
    ASB_ENCODING_HEX,
};

struct asb_needle {
    size_t offset; /* in the set's `bytes` */
    size_t length;
    enum asb_encoding encoding;
    bool ragged; /* in base64, the next digit still holds bits of the value */
};

/* A zeroed set is empty. */
struct asb_needles {
    struct asb_buffer bytes;
    struct asb_needle *items;
    size_t count;
};

/* Adds the needles of one value, unless it is trivial. */
ASB_MUST_CHECK int asb_needles_add(struct asb_needles *needles, const char *value);

/* Files needle number `index` as `rule`, under each way in which it can begin. */
ASB_MUST_CHECK int asb_needle_file(const struct asb_needles *needles, size_t index,
                                   struct asb_prefilter *filter, uint32_t rule);

/* A quick test that says no only if needle number `index` cannot start with `byte`. */
static inline bool asb_needle_may_start(const struct asb_needles *needles, size_t index, int byte)
{
    int first = (unsigned char)needles->bytes.data[needles->items[index].offset];

    return asb_is(ASB_ALPHABET_ALNUM, first) ? asb_lower(first) == asb_lower(byte)
                                             : !asb_is(ASB_ALPHABET_ALNUM, byte);
}

/* Judges whether needle number `index` stands at `at`. */
void asb_needle_match(const struct asb_needles *needles, size_t index, struct asb_window *window,
                      size_t at, struct asb_claim *claim);

void asb_needles_release(struct asb_needles *needles);
