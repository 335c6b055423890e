/*
 * network_policy WORKSPACE HOME
 *
 * Reads one JSON object a line, and answers each with another. Its first key says what to do:
 *
 *     load     a file, or with null the workspace's; also allow_hosts and publish
 *     narrow   lay this text over the loaded policy, as if it were an untrusted file
 *     reload   load the network section again
 *     restore  take up this archived policy
 *     address  say what kind it is
 *     action   decide it; also target, method, program, program_sha256, address, protocol, facts
 *
 * The first four answer with the new policy, or an error. Each decision is made a second time, by
 * a copy of the policy that went through its archived form, and given as "replayed".
 */
#include "base/cleanup.h"
#include "decide/network.h"
#include "policy/addresses.h"
#include "policy/archive.h"
#include "policy/compile.h"
#include "policy/layer.h"
#include "policy/narrow.h"
#include "policy/reload.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

struct session {
    struct asb_policy_request request;
    struct asb_state state;
    json_t *loading;
    struct asb_list allow_hosts;
    struct asb_list publish;
    struct asb_policy *loaded;
    struct asb_policy *derived; /* from `loaded`, and in force if there is one */
    struct asb_policy *copy;
    struct asb_error error;
};

static const char *text_of(const json_t *question, const char *name)
{
    return json_string_value(json_object_get(question, name));
}

static void fill_list(struct asb_list *list, const json_t *array)
{
    asb_list_release(list);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (asb_list_add(list, json_string_value(json_array_get(array, i))) < 0)
            abort();
}

static json_t *array_of(const struct asb_list *list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_string(list->items[i]));
    return array;
}

static const struct asb_policy *in_force(const struct session *session)
{
    return session->derived ? session->derived : session->loaded;
}

static int load(struct session *session, json_t *question)
{
    asb_policy_free(&session->loaded);
    json_decref(session->loading);
    session->loading = json_incref(question);
    session->request.file = text_of(question, "load");
    fill_list(&session->allow_hosts, json_object_get(question, "allow_hosts"));
    fill_list(&session->publish, json_object_get(question, "publish"));
    return asb_policy_load(&session->request, &session->loaded, &session->error);
}

static int narrow(struct session *session, json_t *question)
{
    ASB_AUTO(asb_settings_release) struct asb_settings layer = {0};
    const char *text = text_of(question, "narrow");
    struct asb_policy *policy = asb_policy_new(session->request.workspace, session->request.home);
    int result = 0;

    session->derived = policy;
    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++)
        result = asb_setting_copy(&policy->settings->of[id], &session->loaded->settings->of[id]);
    if (result == 0)
        result = asb_layer_parse(&layer, &(struct asb_buffer){(char *)text, strlen(text)},
                                 "untrusted", policy->nodes, &session->error);
    if (result == 0)
        result = asb_settings_narrow(policy->settings, &layer, &policy->notices);
    if (result == 0)
        result = asb_settings_merge(policy->settings, &layer, &session->error);
    return result < 0 ? result : asb_compile(policy, ASB_ASK_ALL, &session->error);
}

static int reload(struct session *session, json_t *question)
{
    (void)question;
    return asb_policy_reload(session->loaded, &session->request, &session->derived,
                             &session->error);
}

static int restore(struct session *session, json_t *question)
{
    const char *text = text_of(question, "restore");

    return asb_policy_from_json(text, strlen(text), &session->derived, &session->error);
}

static json_t *describe(struct session *session)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer archive = {0};
    const struct asb_policy *policy = in_force(session);

    asb_policy_to_json(policy, &archive);
    if (asb_policy_from_json(archive.data, archive.length, &session->copy, &session->error) < 0)
        return json_pack("{ss}", "error", session->error.message);
    return json_pack("{ss ss ss so so so}", "hash", policy->hash, "replayed", session->copy->hash,
                     "archive", archive.data, "notices", array_of(&policy->notices), "files",
                     array_of(&policy->files), "secrets", array_of(&policy->secrets));
}

static json_t *decide(const struct session *session, const struct asb_policy *policy,
                      const struct asb_action *action)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer digests = {0};
    struct asb_layout layout = {policy->workspace, policy->home, session->state.path};
    struct asb_context context = {policy, &layout};
    struct asb_decision decision = asb_decide(&context, action);

    asb_network_pinned_digests(&context, action, &digests);
    return json_pack(
        "{sb sb ss ss? ss? si ss? sb ss ss?}", "allowed", decision.verdict == ASB_VERDICT_ALLOW,
        "waived", decision.waived, "rule", decision.rule, "pattern", decision.pattern, "file",
        decision.origin.file, "line", decision.origin.line, "finding",
        asb_finding_kind(decision.finding)->id, "needs_requests",
        asb_network_needs_requests(&context, action), "digests", asb_buffer_text(&digests),
        "pinned", asb_network_pinned_address(policy->network, action->target));
}

static json_t *act(const struct session *session, const json_t *question)
{
    struct asb_action action = {
        .target = text_of(question, "target"),
        .facts = (unsigned)json_integer_value(json_object_get(question, "facts")),
        .method = text_of(question, "method"),
        .program = text_of(question, "program"),
        .program_sha256 = text_of(question, "program_sha256"),
        .address = text_of(question, "address"),
        .protocol = text_of(question, "protocol"),
    };

    if (!asb_action_by_name(text_of(question, "action"), &action.kind))
        abort();
    bool ends_tls = asb_network_ends_tls(&(struct asb_context){in_force(session)}, &action);
    return json_pack("{so so sb}", "decided", decide(session, in_force(session), &action),
                     "replayed", decide(session, session->copy, &action), "ends_tls", ends_tls);
}

static json_t *answer(struct session *session, json_t *question)
{
    static const struct {
        const char *name;
        int (*change)(struct session *session, json_t *question);
    } changes[] = {{"load", load}, {"narrow", narrow}, {"reload", reload}, {"restore", restore}};
    struct asb_ip ip;

    for (size_t i = 0; i < ASB_COUNT(changes); i++) {
        if (!json_object_get(question, changes[i].name))
            continue;
        asb_policy_free(&session->copy);
        asb_policy_free(&session->derived);
        if (changes[i].change(session, question) < 0)
            return json_pack("{ss}", "error", session->error.message);
        return describe(session);
    }
    if (json_object_get(question, "action"))
        return act(session, question);
    if (!asb_ip_parse(text_of(question, "address"), &ip))
        abort();
    return json_pack("{ss?}", "kind", asb_address_kind(&ip));
}

int main(int count, char **words)
{
    static struct session session;
    ASB_AUTO_FREE char *line = NULL;
    size_t size = 0;

    if (count != 3 || asb_state_open(&session.state, &session.error) < 0)
        return 2;
    session.request = (struct asb_policy_request){
        .workspace = words[1],
        .home = words[2],
        .state = &session.state,
        .allow_hosts = &session.allow_hosts,
        .publish = &session.publish,
    };
    while (getline(&line, &size, stdin) > 0) {
        json_auto_t *question = json_loads(line, 0, NULL);
        json_auto_t *reply = answer(&session, question);

        json_dumpf(reply, stdout, 0);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
