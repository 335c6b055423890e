/* The values of the keys, as one file gives them or as merged so far. Nothing is compiled yet. */
#pragma once

#include "policy/document.h"
#include "policy/keys.h"

#define ASB_ENTRIES_MAX 4096
#define ASB_ENTRY_LENGTH_MAX 1024

struct asb_entry {
    char *text; /* of a record, or of a mapping's member, the value as one line of JSON */
    struct asb_origin origin;
    /* These last as long as the policy. An entry that no file gave, but a flag, has neither. */
    const struct asb_node *node; /* the value */
    const struct asb_node *word; /* a member's key */
};

struct asb_setting {
    struct asb_origin origin; /* with no file if the key is not set */
    const struct asb_choice *choice;
    uint64_t number; /* 0 for no limit */
    char *text;
    struct asb_entry *entries;
    size_t count;
    bool from_profile;      /* one but the default; their allow lists add up */
    bool joins;             /* this layer's list adds to the inherited one, whatever the key */
    char withheld_hash[65]; /* stands in for the entries, in a policy from a receipt */
};

/* Zeroed, it is empty and ready. */
struct asb_settings {
    struct asb_setting of[ASB_KEY_COUNT];
};

/* Appends a copy of `text`. */
ASB_MUST_CHECK int asb_setting_add(struct asb_setting *setting, const char *text,
                                   struct asb_origin origin);

/* Appends a copy of `entry`. */
ASB_MUST_CHECK int asb_setting_add_entry(struct asb_setting *setting,
                                         const struct asb_entry *entry);

/* Fills a zeroed `copy`, which shares the nodes and the origins' names. */
ASB_MUST_CHECK int asb_setting_copy(struct asb_setting *copy, const struct asb_setting *setting);

/* Appends copies of the entries' texts to `list`. */
ASB_MUST_CHECK int asb_setting_texts(const struct asb_setting *setting, struct asb_list *list);

/* Puts a mapping's members in the order of their keys, so that the order written does not count. */
void asb_setting_sort(struct asb_setting *setting);

/* Gives a setting that was just parsed, its entries and their nodes another origin. */
void asb_setting_move(struct asb_setting *setting, struct asb_origin origin);
void asb_entry_move(struct asb_entry *entry, struct asb_origin origin);

/* Sets the entry's text from its node. */
ASB_MUST_CHECK int asb_entry_spell(const struct asb_key *key, struct asb_entry *entry);

/* A member's key, or the value of a record's `named_by` field; else NULL. */
const char *asb_entry_name(const struct asb_key *key, const struct asb_entry *entry);

/* Leaves the key not set. */
void asb_setting_release(struct asb_setting *setting);

/* Lays `layer` over `merged`. It may take values out of `layer`, which must still be released. */
ASB_MUST_CHECK int asb_settings_merge(struct asb_settings *merged, struct asb_settings *layer,
                                      struct asb_error *error);

void asb_settings_release(struct asb_settings *settings);
