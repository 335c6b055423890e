#include "policy/keys.h"

#include <ctype.h>
#include <string.h>

#define LIMIT(kind) [ASB_KEY_FIRST_LIMIT + ASB_LIMIT_##kind]

enum {
    WORD_MAX = 48
};

static const struct asb_choice modes[] = {
    {"enforce", ASB_MODE_ENFORCE, 1},
    {"audit", ASB_MODE_AUDIT, 0},
    {0},
};
static const struct asb_choice levels[] = {
    {"none", ASB_LEVEL_NONE, 0}, {"critical", ASB_LEVEL_CRITICAL, 1},
    {"high", ASB_LEVEL_HIGH, 2}, {"medium", ASB_LEVEL_MEDIUM, 3},
    {"any", ASB_LEVEL_LOW, 4},   {0},
};
static const struct asb_choice scopes[] = {
    {"entry", ASB_SCOPE_ENTRY, 0},
    {"all", ASB_SCOPE_ALL, 1},
    {0},
};
static const struct asb_choice reads[] = {
    {"strict", .strictness = 2},
    {"watched", .strictness = 1},
    {"unwatched", .unbuilt = true},
    {0},
};
static const struct asb_choice safer_if_true[] = {{"true", true, 1}, {"false", false, 0}, {0}};
static const struct asb_choice only_false[] = {{"true", .unbuilt = true}, {"false"}, {0}};

static const struct asb_key keys[ASB_KEY_COUNT] = {
    [ASB_KEY_NAME] = {"name", ASB_TYPE_LABEL},
    [ASB_KEY_VERSION] = {"version", ASB_TYPE_LABEL},
    [ASB_KEY_EXTENDS] = {"extends", ASB_TYPE_SOURCE},
    [ASB_KEY_MODE] = {"mode", ASB_TYPE_CHOICE, .choices = modes},
    [ASB_KEY_FAIL_ON] = {"fail_on", ASB_TYPE_CHOICE, .choices = levels},
    [ASB_KEY_ALLOWED_COMMANDS] = {"allowed_commands", ASB_TYPE_COMMANDS},
    [ASB_KEY_DENIED_COMMANDS] = {"denied_commands", ASB_TYPE_COMMANDS, .adds = true},
    [ASB_KEY_COMMAND_SCOPE] = {"command_scope", ASB_TYPE_CHOICE, .choices = scopes},
    [ASB_KEY_ALLOWED_PATHS_READ] = {"allowed_paths_read", ASB_TYPE_PATHS},
    [ASB_KEY_ALLOWED_PATHS_WRITE] = {"allowed_paths_write", ASB_TYPE_PATHS},
    [ASB_KEY_PROTECTED_PATHS] = {"protected_paths", ASB_TYPE_PATHS, .adds = true},
    [ASB_KEY_DENIED_PATHS] = {"denied_paths", ASB_TYPE_PATHS, .adds = true},
    [ASB_KEY_READS] = {"reads", ASB_TYPE_CHOICE, .choices = reads, .feature = "unwatched reads"},
    [ASB_KEY_REDACT_SECRETS] = {"redact_secrets", ASB_TYPE_CHOICE, .choices = safer_if_true},
    [ASB_KEY_REDACT_PATTERNS] = {"redact_patterns", ASB_TYPE_EXPRESSIONS, .adds = true},
    [ASB_KEY_ALLOWED_ENV] = {"allowed_env", ASB_TYPE_VARIABLES},
    [ASB_KEY_ALLOW_NETWORK] = {"allow_network", ASB_TYPE_CHOICE, .choices = only_false,
                               .feature = "network access"},
    [ASB_KEY_REQUIRE_HUMAN_APPROVAL] = {"require_human_approval", ASB_TYPE_CHOICE,
                                        .choices = only_false, .feature = "approvals"},
    LIMIT(WALL_SECONDS) = {"max_execution_time_seconds", ASB_TYPE_SECONDS},
    LIMIT(OUTPUT_BYTES) = {"max_output_bytes", ASB_TYPE_BYTES},
    LIMIT(CPU_SECONDS) = {"limits.cpu_seconds", ASB_TYPE_SECONDS},
    LIMIT(MEMORY_BYTES) = {"limits.memory_bytes", ASB_TYPE_BYTES},
    LIMIT(PROCESSES) = {"limits.processes", ASB_TYPE_COUNT},
    LIMIT(OPEN_FILES) = {"limits.open_files", ASB_TYPE_COUNT},
    LIMIT(FILE_BYTES) = {"limits.file_bytes", ASB_TYPE_BYTES},
    LIMIT(DISK_BYTES) = {"limits.disk_bytes", ASB_TYPE_BYTES},
    [ASB_KEY_LIMITS] = {"limits", ASB_TYPE_SECTION},
    [ASB_KEY_NETWORK] = {"network", .feature = "network access"},
    [ASB_KEY_PACKAGES] = {"packages", .feature = "package rules"},
    [ASB_KEY_ALLOWED_TOOLS] = {"allowed_tools", .feature = "tool rules"},
    [ASB_KEY_DENIED_TOOLS] = {"denied_tools", .feature = "tool rules"},
    [ASB_KEY_ANOMALIES] = {"anomalies", .feature = "anomaly detection"},
    [ASB_KEY_APPROVERS] = {"approvers", .feature = "approvals"},
    [ASB_KEY_RULES] = {"rules", .feature = "conditional rules"},
};

const struct asb_key *asb_key(enum asb_key_id id)
{
    return &keys[id];
}

const char *asb_key_word(const struct asb_key *key)
{
    const char *dot = strchr(key->name, '.');

    return dot ? dot + 1 : key->name;
}

bool asb_key_lists(const struct asb_key *key)
{
    return key->type >= ASB_TYPE_PATHS;
}

bool asb_key_structured(const struct asb_key *key)
{
    return key->type >= ASB_TYPE_RECORDS;
}

bool asb_key_holds_value(const struct asb_key *key)
{
    return key->type >= ASB_TYPE_LABEL;
}

enum asb_key_id asb_key_find(const char *section, const char *word)
{
    size_t length = strlen(section);
    enum asb_key_id id = 0;

    for (; id < ASB_KEY_COUNT; id++) {
        const char *own = asb_key_word(&keys[id]);

        if (own == keys[id].name + length + (length > 0) &&
            strncmp(keys[id].name, section, length) == 0 && strcasecmp(own, word) == 0)
            break;
    }
    return id;
}

/* The fewest insertions, deletions and changes that turn `word` into `name`. */
static size_t distance(const char *word, const char *name)
{
    size_t length = strnlen(name, WORD_MAX);
    size_t row[WORD_MAX + 1];

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *word; word++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((unsigned char)*word) != name[j - 1]);
            size_t skipped = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);

            diagonal = row[j];
            row[j] = changed < skipped ? changed : skipped;
        }
    }
    return row[length];
}

/* The place in `names` of the likeliest, or of the final NULL. */
static size_t find_nearest(const char *word, const char *const *names)
{
    size_t length = strlen(word);
    size_t least = SIZE_MAX;
    size_t nearest = 0;
    size_t i = 0;

    for (; names[i]; i++) {
        size_t edits = length <= WORD_MAX ? distance(word, names[i]) : length;

        /* Part of a key, such as "memory", is as good a clue as a small slip. */
        if (length >= 3 && edits > 2 && strcasestr(names[i], word))
            edits = 2;
        if (edits < least && (edits <= 2 || edits <= length / 3) && edits < length) {
            least = edits;
            nearest = i;
        }
    }
    return least == SIZE_MAX ? i : nearest;
}

const char *asb_word_nearest(const char *word, const char *const *names)
{
    return names[find_nearest(word, names)];
}

const struct asb_key *asb_key_nearest(const char *word)
{
    const char *dot = strrchr(word, '.');
    const char *names[ASB_KEY_COUNT + 1] = {0};

    for (size_t i = 0; i < ASB_KEY_COUNT; i++)
        names[i] = asb_key_word(&keys[i]);
    size_t nearest = find_nearest(dot ? dot + 1 : word, names);
    return names[nearest] ? &keys[nearest] : NULL;
}
