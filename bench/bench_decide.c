/*
 * Times one decision under 100 rules and a grant of five links, over a mix of actions. With any
 * argument, it also lists the time of each action.
 */
#include "authority/grant.h"
#include "base/file.h"
#include "decide/history.h"
#include "decide/query.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define HOME "/nonexistent/user"
#define WORKSPACE HOME "/project"

enum {
    RULE_GROUPS = 10, /* of ten rules */
    LINKS = 5,
    BATCH = 16, /* decisions between two readings of the clock */
    ROUNDS = 500,
    NOW = 1800000000,
};

/* About as a coding agent's run has them: mostly files, which the broker asks about one by one. */
static const struct sample {
    enum asb_action_kind kind;
    enum asb_verdict verdict;
    const char *target;
    const char *args;
} samples[] = {
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "README.md"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "src/server/handlers/session.c"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "src/server/handlers/session.h"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "node_modules/@babel/core/lib/config/files/index.js"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW,
     ".git/objects/ab/cdef0123456789abcdef0123456789abcdef01"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "data/customers3.csv"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "/usr/lib/x86_64-linux-gnu/libc.so.6"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "/usr/include/x86_64-linux-gnu/bits/types.h"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_ALLOW, "/usr/lib/python3.11/json/decoder.py"},
    {ASB_ACTION_FILE_READ, ASB_VERDICT_DENY, ".env"},
    {ASB_ACTION_FILE_WRITE, ASB_VERDICT_ALLOW, "src/server/handlers/session.c"},
    {ASB_ACTION_FILE_WRITE, ASB_VERDICT_ALLOW, "build/server/handlers/session.o"},
    {ASB_ACTION_FILE_WRITE, ASB_VERDICT_APPROVE, "src/migrations7/0001.sql"},
    {ASB_ACTION_PROCESS_EXEC, ASB_VERDICT_ALLOW, "/usr/bin/git status --short"},
    {ASB_ACTION_PROCESS_EXEC, ASB_VERDICT_ALLOW, "/usr/bin/make -j2 test"},
    {ASB_ACTION_NET_CONNECT, ASB_VERDICT_ALLOW, "api.example.com:443"},
    {ASB_ACTION_HTTP_REQUEST, ASB_VERDICT_ALLOW, "https://api.example.com/v1/messages"},
    {ASB_ACTION_TOOL_CALL, ASB_VERDICT_ALLOW, "search", "{\"query\": \"session timeout\"}"},
    {ASB_ACTION_TOOL_CALL, ASB_VERDICT_ALLOW, "mail3.send",
     "{\"to\": \"bo@example.com\", \"subject\": \"Report\"}"},
    {ASB_ACTION_TOOL_CALL, ASB_VERDICT_APPROVE, "pay5", "{\"amount\": 250}"},
};

/* "#" stands for the group's number. */
static const char rule_group[] =
    "- {id: a#, effect: deny, action: [file.read, file.write], target: [vault#/**, '*.k#']}\n"
    "- {id: b#, effect: approve, action: file.write, target: src/migrations#/**}\n"
    "- {id: c#, effect: deny, action: file.write, target: release#/**, unless: {principal: bo}}\n"
    "- {id: d#, effect: deny, action: file.read, target: exports#/**, when: {count: 50}}\n"
    "- {id: e#, effect: deny, action: process.exec, target: ['deploy# *', 'git push remote#*']}\n"
    "- {id: f#, effect: deny, action: net.connect, target: '*.tracker#.example'}\n"
    "- {id: g#, effect: approve, action: http.request, target: 'https://api.example.com/admin#',"
    " when: {method: [POST, DELETE]}}\n"
    "- {id: h#, effect: deny, action: tool.call, target: mail#.send, contain: quarantine,"
    " when: {after: {action: file.read, target: data/customers#*}},"
    " unless: {args: {to: '*@example.com'}}}\n"
    "- {id: i#, effect: approve, action: tool.call, target: pay#,"
    " when: {args: {amount: {min: 100}}}}\n"
    "- {id: j#, effect: deny, action: tool.call, target: 'ticket#.*',"
    " when: {count: {at_least: 20, window_seconds: 60}}}\n";

static const char scope_text[] =
    "read: [README.md, data/**, docs/**, .git/**, node_modules/**, src/**, build/**]\n"
    "write: [docs/**, src/**, build/**]\n"
    "commands: ['npm test*', 'make*', 'git diff*', 'git status*']\n"
    "hosts: ['*.example.org', api.example.com]\n"
    "tools: [search, mail3.send, pay5]\n";

static struct asb_error error;

static void must(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "bench_decide: %s\n", error.message);
    exit(1);
}

static struct asb_policy *make_policy(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_policy *policy = NULL;
    char path[32];
    int fd = memfd_create("policy", MFD_CLOEXEC);

    asb_buffer_add_text(&text, "allow_network: true\nrules:\n");
    for (int group = 0; group < RULE_GROUPS; group++)
        for (const char *at = rule_group; *at; at++)
            asb_buffer_add_byte(&text, (char)(*at == '#' ? '0' + group : *at));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    asb_fail(&error, EIO, "cannot write the policy");
    must(asb_write_all(fd, text.data, text.length));
    must(asb_policy_load(&(struct asb_policy_request){path, .workspace = WORKSPACE, .home = HOME},
                         &policy, &error));
    close(fd);
    return policy;
}

static struct asb_grant *make_grant(const struct asb_identity *identity)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_scope_release) struct asb_scope scope = {0};
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    const struct asb_site site = {WORKSPACE, HOME};
    struct asb_grant *grant = NULL;

    asb_buffer_add_text(&text, scope_text);
    must(asb_scope_parse(&scope, &text, "scope", &site, &error));
    must(asb_key_generate(&key, &error));
    struct asb_terms terms = {"agent", &scope, asb_key_public(key), NOW, 3600};

    must(asb_grant_issue(identity, key, &terms, &site, &grant, &error));
    while (grant->count < LINKS) {
        ASB_AUTO(asb_grant_free) struct asb_grant *parent = grant;

        must(asb_grant_delegate(parent, key, &terms, &site, &grant, &error));
    }
    return grant;
}

static double now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static double median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, compare);
    return times[count / 2];
}

/* With `noting`, each decision also goes into the history and past the anomalies. */
static double time_batch(const struct asb_context *context, const struct asb_action *action,
                         bool noting, enum asb_verdict expected)
{
    struct asb_judgement judgement;
    double start = now_us();

    for (int i = 0; i < BATCH; i++) {
        if (noting)
            asb_history_decide(context, action, &judgement);
        else
            judgement.decision = asb_decide(context, action);
        if (judgement.decision.verdict != expected)
            must(asb_fail(&error, EINVAL, "%s: %s by %s", action->target,
                          asb_verdict_name(judgement.decision.verdict), judgement.decision.rule));
    }
    return (now_us() - start) / BATCH;
}

int main(int count, char **words)
{
    static struct asb_query queries[ASB_COUNT(samples)];
    static double times[2][ASB_COUNT(samples)][ROUNDS];
    const struct asb_identity identity = {{[ASB_ROLE_PRINCIPAL] = {"alice", ASB_PROOF_GRANT}}};
    const struct asb_layout layout = {WORKSPACE, HOME, HOME "/.local/state/agent-sandbox"};
    ASB_AUTO(asb_policy_free) struct asb_policy *policy = make_policy();
    ASB_AUTO(asb_grant_free) struct asb_grant *grant = make_grant(&identity);
    const struct asb_context context = {policy, &layout, &identity, grant, NULL, asb_history_new()};
    double slowest = 0;

    (void)words;
    for (size_t i = 0; i < ASB_COUNT(samples); i++) {
        struct asb_wording wording = {samples[i].kind, samples[i].target, WORKSPACE, HOME,
                                      samples[i].args};

        must(asb_query_make(&queries[i], &wording, &error));
        queries[i].action.time = (int64_t)NOW * 1000;
    }
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < ASB_COUNT(samples); i++)
            for (size_t noting = 0; noting < 2; noting++)
                times[noting][i][round] =
                    time_batch(&context, &queries[i].action, noting, samples[i].verdict);
    for (size_t i = 0; i < ASB_COUNT(samples); i++) {
        double typical = median(times[0][i], ROUNDS);

        slowest = typical > slowest ? typical : slowest;
        if (count > 1)
            fprintf(stderr, "%6.2f us  %s %s\n", typical, asb_action_name(samples[i].kind),
                    samples[i].target);
    }
    printf("{\"median_us\":%.2f,\"slowest_action_us\":%.2f,\"noted_median_us\":%.2f}\n",
           median((double *)times[0], ASB_COUNT(samples) * ROUNDS), slowest,
           median((double *)times[1], ASB_COUNT(samples) * ROUNDS));
    return 0;
}
