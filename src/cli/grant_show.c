#include "cli/verbs.h"

#include "authority/keyring.h"
#include "authority/lifetime.h"
#include "base/json.h"
#include "cli/grant_files.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

enum {
    TRUST,
    JSON
};

static const struct asb_option options[] = {
    [TRUST] = {"trust", "PUB", "also check that this key issued it", ASB_OPTION_REPEATED},
    [JSON] = {"json", NULL, "answer in JSON, with each link's token"},
    {0},
};

struct standing {
    const char *word;
    const char *reason; /* NULL if it is valid */
    bool trusted;
    char root[ASB_KEY_ID_SIZE];
};

static struct standing judge(const struct asb_grant_context *context,
                             const struct asb_keyring *ring, struct asb_error *reason)
{
    const struct asb_grant *grant = context->given.grant;
    const struct asb_link *exhausted = asb_account_exhausted(context->account);
    struct standing standing = {"valid", reason->message};

    asb_public_key_id(&grant->root, standing.root);
    standing.trusted = ring->count > 0 && asb_keyring_vouch(ring, grant, reason) == 0;
    if (ring->count > 0 && !standing.trusted) {
        standing.word = "untrusted";
    } else if (asb_account_check(context->account, reason) < 0) {
        standing.word = "revoked";
    } else if (asb_grant_check_time(grant, time(NULL), reason) < 0) {
        standing.word = asb_grant_leaf(grant)->issued > time(NULL) ? "early" : "expired";
    } else if (exhausted) {
        standing.word = "spent";
        asb_fail(reason, EACCES, "link %td: its max_actions is used up",
                 exhausted - grant->links + 1);
    } else {
        standing.reason = NULL;
    }
    return standing;
}

static void write_json(struct asb_buffer *out, const struct asb_grant_context *context,
                       const struct standing *standing)
{
    const struct asb_grant *grant = context->given.grant;
    char moment[ASB_MOMENT_SIZE];

    asb_buffer_add_byte(out, '{');
    asb_json_text(out, "id", asb_grant_leaf(grant)->id);
    asb_json_text(out, "status", standing->word);
    asb_json_text(out, "reason", standing->reason);
    asb_json_text(out, "principal", grant->principal);
    asb_json_text(out, "agent", asb_grant_leaf(grant)->agent);
    asb_json_text(out, "deployer", grant->deployer);
    asb_json_text(out, "purpose", grant->purpose);
    asb_json_text(out, "issuer", standing->root);
    asb_json_flag(out, "trusted", standing->trusted);
    asb_json_flag(out, "has_key", context->given.holder != NULL);
    asb_json_raw(out, "links", "[");
    for (size_t i = 0; i < grant->count; i++) {
        const struct asb_link *link = &grant->links[i];

        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "id", link->id);
        asb_json_text(out, "agent", link->agent);
        asb_json_text(out, "issued", asb_moment_text(link->issued, moment));
        asb_json_text(out, "expires", asb_moment_text(link->expires, moment));
        asb_json_raw(out, "scope", "{");
        asb_scope_write(out, &link->scope);
        asb_json_integer(out, "max_depth", link->scope.max_depth);
        asb_buffer_add_byte(out, '}');
        if (link->scope.max_actions != ASB_UNSET)
            asb_json_integer(out, "spent", (int64_t)asb_account_spent(context->account, i));
        asb_json_text(out, "token", link->token);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_text(out, "]}\n");
}

/* Verification has seen to it that names and entries are printable. */
static void write_link(struct asb_buffer *out, const struct asb_link *link, size_t index,
                       uint64_t spent)
{
    char moment[ASB_MOMENT_SIZE];

    asb_buffer_format(out, "\nlink %zu: %s\n  %-12s %s\n  %-12s %s\n", index + 1, link->agent, "id",
                      link->id, "expires", asb_moment_text(link->expires, moment));
    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++) {
        const struct asb_scope_list *list = &link->scope.lists[right];

        for (size_t i = 0; i < list->count; i++)
            asb_buffer_format(out, "  %-12s %s\n", i ? "" : asb_right_name(right),
                              list->entries[i].text);
    }
    if (link->scope.max_actions != ASB_UNSET)
        asb_buffer_format(out, "  %-12s %" PRId64 ", with %" PRIu64 " used\n", "max_actions",
                          link->scope.max_actions, spent);
    asb_buffer_format(out, "  %-12s %" PRId64 "\n", "max_depth", link->scope.max_depth);
}

static void write_text(struct asb_buffer *out, const struct asb_grant_context *context,
                       const struct standing *standing)
{
    const struct asb_grant *grant = context->given.grant;
    const char *const rows[][2] = {
        {"status", standing->word},
        {"principal", grant->principal},
        {"deployer", grant->deployer},
        {"purpose", grant->purpose},
        {"key", context->given.holder ? NULL : "absent, so no run can use this file"},
    };

    for (size_t i = 0; i < ASB_COUNT(rows); i++)
        if (rows[i][1])
            asb_buffer_format(out, "%-14s %s\n", rows[i][0], rows[i][1]);
    asb_buffer_format(out, "%-14s %s (%s)\n", "issuer", standing->root,
                      standing->trusted ? "trusted" : "not vouched for; --trust names who may");
    for (size_t i = 0; i < grant->count; i++)
        write_link(out, &grant->links[i], i, asb_account_spent(context->account, i));
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_grant_context_release) struct asb_grant_context context;
    ASB_AUTO(asb_keyring_release) struct asb_keyring ring = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const struct asb_list *trust = &arguments->repeated[TRUST];
    struct asb_error error;
    int result = asb_grant_context_open(&context, &error);

    for (size_t i = 0; result == 0 && i < trust->count; i++)
        result = asb_keyring_add(&ring, trust->items[i], &error);
    if (result == 0)
        result = asb_grant_context_read(&context, arguments->operands[0], &error);
    if (result == -EBADMSG && arguments->options[JSON]) {
        asb_buffer_add_text(&text, "{\"status\":\"invalid\"");
        asb_json_text(&text, "reason", error.message);
        asb_buffer_add_text(&text, "}\n");
        return asb_cli_print(&text, ASB_EXIT_REFUSED);
    }
    if (result < 0)
        return asb_grant_fail(result, &error);

    struct standing standing = judge(&context, &ring, &error);
    (arguments->options[JSON] ? write_json : write_text)(&text, &context, &standing);
    if (standing.reason && !arguments->options[JSON])
        asb_cli_say("%s: %s", arguments->operands[0], standing.reason);
    return asb_cli_print(&text, standing.reason ? ASB_EXIT_REFUSED : ASB_EXIT_OK);
}

const struct asb_verb asb_verb_grant_show = {
    .name = "grant show",
    .operands = "FILE",
    .summary = "check a grant, and print who gave what to whom",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
