/* What the fields of a head mean for its framing and its connection. Private to this folder. */
#pragma once

#include "wire/http.h"

/*
 * Fills in everything that follows from the fields. `answered` is the method that a response
 * answers, or NULL for a request. Returns 0, or the status of a refusal with its `reason`.
 */
int asb_fields_interpret(struct asb_http_head *head, const char *answered, const char **reason);
