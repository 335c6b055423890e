/*
 * What the keeper and agent-sandbox-oidc say to each other: one packet of JSON each way.
 *
 * The question has `token`, `issuer`, `audience`, `claim` and the list `required`, and may have
 * `key_set` and `party`. The answer has one member: `principal`; `refused`, with why the token does
 * not hold; or `failed`, with why it could not be checked.
 */
#pragma once

#define ASB_OIDC_PACKET_LIMIT 131072
#define ASB_ID_TOKEN_LIMIT 32768
#define ASB_OIDC_FETCH_SECONDS 10
