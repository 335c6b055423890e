/* The values of the keys, as one file gives them or as merged so far. Nothing is compiled yet. */
#pragma once

#include "policy/keys.h"

#define ASB_ENTRIES_MAX 4096
#define ASB_ENTRY_LENGTH_MAX 1024

struct asb_entry {
    char *text;
    struct asb_origin origin;
};

struct asb_setting {
    struct asb_origin origin; /* with no file if the key is not set */
    const struct asb_choice *choice;
    uint64_t number; /* 0 for no limit */
    char *text;
    struct asb_entry *entries;
    size_t count;
};

/* Zeroed, it is empty and ready. */
struct asb_settings {
    struct asb_setting of[ASB_KEY_COUNT];
};

/* Appends a copy of `text`. */
ASB_MUST_CHECK int asb_setting_add(struct asb_setting *setting, const char *text,
                                   struct asb_origin origin);

/* Leaves the key not set. */
void asb_setting_release(struct asb_setting *setting);

/* Lays `layer` over `merged`. It may take values out of `layer`, which must still be released. */
ASB_MUST_CHECK int asb_settings_merge(struct asb_settings *merged, struct asb_settings *layer,
                                      struct asb_error *error);

/* Takes out of `layer` all that would widen `merged`, and adds a notice for each such key. */
ASB_MUST_CHECK int asb_settings_narrow(const struct asb_settings *merged,
                                       struct asb_settings *layer, struct asb_list *notices);

/* The hex SHA-256 of the values, without their origins. */
void asb_settings_hash(const struct asb_settings *settings, char hash[65]);

void asb_settings_release(struct asb_settings *settings);
