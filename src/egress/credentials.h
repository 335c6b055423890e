/*
 * Puts real values where a request has placeholders. Only fields that exist to carry a credential
 * are touched: a server may keep or show whatever else a request holds.
 */
#pragma once

#include "egress/mask.h"
#include "wire/errand.h"
#include "wire/http.h"

struct asb_credential {
    struct asb_buffer placeholder;
    struct asb_buffer value;
    struct asb_buffer header; /* empty for the usual ones */
};

/* A zeroed set is empty. Subsets are bit masks, as in an errand. */
struct asb_credentials {
    uint64_t defined;
    struct asb_credential items[ASB_ERRAND_CREDENTIALS];
};

ASB_MUST_CHECK int asb_credentials_define(struct asb_credentials *credentials,
                                          const struct asb_errand *errand);
void asb_credentials_release(struct asb_credentials *credentials);

/* Those whose placeholders stand where they would be replaced. */
uint64_t asb_credentials_carried(const struct asb_credentials *credentials,
                                 const struct asb_http_head *head);

/*
 * Replaces the placeholders of the `chosen`. The head then points into `storage`. Each Basic pair
 * that is made joins `secrets`, since its first and last digits also hold bits of the value.
 */
ASB_MUST_CHECK int asb_credentials_insert(const struct asb_credentials *credentials,
                                          uint64_t chosen, struct asb_http_head *head,
                                          struct asb_list *storage, struct asb_secrets *secrets);

/* Adds the values of the `chosen` to those that are taken out of a reply. */
ASB_MUST_CHECK int asb_credentials_watch(const struct asb_credentials *credentials, uint64_t chosen,
                                         struct asb_secrets *secrets);

/* Appends "Basic " and the pair USER:PASSWORD in base64. */
void asb_basic_encode(struct asb_buffer *out, const struct asb_buffer *pair);
