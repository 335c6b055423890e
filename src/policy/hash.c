#include "policy/hash.h"

#include "base/path.h"
#include "crypto/sha256.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HASH_FORMAT "agent-sandbox.policy/1"

struct hasher {
    struct asb_sha256 context;
    const struct asb_policy *policy;
};

/* With its NUL, which no value holds, so no two policies give the same bytes. */
static void hash_text(struct hasher *hasher, const char *text)
{
    asb_sha256_add(&hasher->context, text, strlen(text) + 1);
}

static void hash_number(struct hasher *hasher, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, number);
    hash_text(hasher, text);
}

static void hash_file(struct hasher *hasher, const char *path)
{
    const char *in_workspace = asb_path_below(path, hasher->policy->workspace);
    const char *in_home = asb_path_below(path, hasher->policy->home);

    hash_text(hasher, in_workspace ? "." : in_home ? "~" : "/");
    hash_text(hasher, in_workspace ? in_workspace : in_home ? in_home : path);
}

/* The place of the least key after `last`, which may be NULL. There must be one. */
static size_t next_key(const struct asb_node *mapping, const char *last)
{
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < mapping->count; i += 2) {
        const char *word = mapping->children[i]->text;

        if ((!last || strcasecmp(word, last) > 0) &&
            (least == SIZE_MAX || strcasecmp(word, mapping->children[least]->text) < 0))
            least = i;
    }
    return least;
}

static void hash_node(struct hasher *hasher, const struct asb_node *node)
{
    const char *last = NULL;

    hash_number(hasher, node->kind);
    hash_number(hasher, node->count);
    if (node->names_file)
        hash_file(hasher, node->text);
    else if (node->kind == ASB_NODE_SCALAR)
        hash_text(hasher, node->text);
    for (size_t i = 0; node->kind == ASB_NODE_LIST && i < node->count; i++)
        hash_node(hasher, node->children[i]);
    for (size_t i = 0; node->kind == ASB_NODE_MAPPING && i < node->count; i += 2) {
        size_t at = next_key(node, last);

        last = node->children[at]->text;
        hash_text(hasher, last);
        hash_node(hasher, node->children[at + 1]);
    }
}

static void hash_setting(struct hasher *hasher, const struct asb_key *key,
                         const struct asb_setting *setting)
{
    const char *value = setting->choice ? setting->choice->word : setting->text;

    /* Leaving out what is empty lets a later version add keys without changing hashes. */
    if (!value && setting->number == 0 && setting->count == 0)
        return;
    hash_text(hasher, key->name);
    if (value && key->files)
        hash_file(hasher, value);
    else if (value)
        hash_text(hasher, value);
    else
        hash_number(hasher, setting->number + setting->count);
    for (size_t i = 0; i < setting->count; i++) {
        const struct asb_entry *entry = &setting->entries[i];

        if (entry->word)
            hash_text(hasher, entry->word->text);
        if (asb_key_structured(key) || key->files)
            hash_node(hasher, entry->node);
        else
            hash_text(hasher, entry->text);
    }
}

void asb_setting_hash(const struct asb_key *key, const struct asb_setting *setting,
                      const struct asb_policy *policy, char hash[65])
{
    struct hasher hasher = {.policy = policy};

    if (setting->withheld_hash[0]) {
        memcpy(hash, setting->withheld_hash, sizeof setting->withheld_hash);
        return;
    }
    asb_sha256_start(&hasher.context);
    hash_setting(&hasher, key, setting);
    asb_sha256_finish_hex(&hasher.context, hash);
}

void asb_settings_hash(const struct asb_policy *policy, char hash[65])
{
    struct hasher hasher = {.policy = policy};

    asb_sha256_start(&hasher.context);
    hash_text(&hasher, HASH_FORMAT);
    for (enum asb_key_id id = 0; id < ASB_KEY_COUNT; id++) {
        const struct asb_setting *setting = &policy->settings->of[id];
        const struct asb_key *key = asb_key(id);

        if (asb_key_archived(key)) {
            hash_setting(&hasher, key, setting);
        } else if (key->withheld && (setting->count > 0 || setting->withheld_hash[0])) {
            asb_setting_hash(key, setting, policy, hash);
            hash_text(&hasher, key->name);
            hash_text(&hasher, hash);
        }
    }
    asb_sha256_finish_hex(&hasher.context, hash);
}
