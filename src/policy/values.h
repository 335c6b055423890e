/* Reading one value of each type. An error's message gives the cause and the fix, not the place. */
#pragma once

#include "base/buffer.h"
#include "policy/settings.h"

/* Parses `text` as the value of a key that is no list or section. */
ASB_MUST_CHECK int asb_value_parse(const struct asb_key *key, const char *text,
                                   struct asb_setting *setting, struct asb_error *error);

/* Checks that `text` is short enough, and has nothing that its author cannot see. */
ASB_MUST_CHECK int asb_value_check_text(const char *text, struct asb_error *error);

/* Checks `text` as an entry of a list. */
ASB_MUST_CHECK int asb_value_check_entry(const struct asb_key *key, const char *text,
                                         struct asb_error *error);

/* Appends what the key takes, in words that follow "write". */
void asb_value_describe(struct asb_buffer *out, const struct asb_key *key);
