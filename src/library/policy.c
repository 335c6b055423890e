/* What a policy answers with no run. All of it happens in the host, but for slow screening. */
#include "library/call.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/shared.h"
#include "run/rehearsal.h"
#include "run/survey.h"
#include "scan/environment.h"
#include "screen/scan_report.h"

#include <pthread.h>
#include <string.h>

/* A fork finds it zeroed, so it shares neither a lock nor a helper with its parent. */
struct screening {
    pthread_mutex_t mutex;
    struct asb_screen *screen; /* once it has been needed */
};

struct agent_sandbox_policy {
    struct asb_place place;
    struct asb_state state;
    struct asb_policy *policy;
    struct asb_survey survey;
    struct asb_mandate mandate; /* which names nobody */
    struct asb_context context;
    struct asb_scrubber *scrubber;
    struct screening *screening;
};

static void release(agent_sandbox_policy **address)
{
    agent_sandbox_policy *loaded = *address;

    if (!loaded)
        return;
    if (loaded->screening)
        asb_screen_close(&loaded->screening->screen);
    asb_shared_free(&loaded->screening, sizeof *loaded->screening);
    asb_scrubber_free(&loaded->scrubber);
    asb_survey_release(&loaded->survey);
    asb_policy_free(&loaded->policy);
    asb_state_release(&loaded->state);
    free(loaded);
}

/* Nothing runs, so with no root any folder will do, even one that could not be a workspace. */
static int locate(struct call *call, const char *root, struct asb_place *place)
{
    int result = asb_workspace_locate(root, place, &call->error);

    if (result < 0 && root)
        stpcpy(call->field, "root");
    else if (result < 0 && realpath(".", place->workspace))
        result = asb_home_folder(place->home, &call->error);
    return result;
}

static int equip(agent_sandbox_policy *loaded, const struct asb_state *state,
                 struct asb_error *error)
{
    loaded->screening = asb_unshared_new(sizeof *loaded->screening);
    if (!loaded->screening)
        return asb_fail_system(error, ENOMEM, "cannot keep the policy");
    loaded->context =
        (struct asb_context){loaded->policy, &loaded->survey.layout, &loaded->mandate.identity};
    return asb_layout_survey(&loaded->place, state, loaded->policy, &loaded->survey, error)
               ?: asb_scrubber_for_environment(environ, &loaded->policy->redact_patterns,
                                               &loaded->scrubber, error);
}

static int load(struct call *call, const char *options, agent_sandbox_policy **policy)
{
    enum {
        ROOT,
        POLICY,
        PROFILE
    };
    ASB_AUTO(asb_parameters_release)
    struct asb_parameters given = {{
        [ROOT] = {"root", ASB_PARAMETER_TEXT},
        [POLICY] = {"policy", ASB_PARAMETER_FILE},
        [PROFILE] = {"profile", ASB_PARAMETER_TEXTS},
    }};
    ASB_AUTO(release) agent_sandbox_policy *loaded = calloc(1, sizeof *loaded);
    struct asb_error ignored;

    if (!loaded)
        return asb_fail_system(&call->error, ENOMEM, "cannot keep the policy");
    loaded->state.fd = -1;
    int result = asb_parameters_read(&given, options, call->field, &call->error)
                     ?: locate(call, given.rows[ROOT].text, &loaded->place);
    if (result < 0)
        return result;

    /* Without a state folder nothing is pinned or quarantined. */
    struct asb_policy_request request = {
        .file = given.rows[POLICY].text,
        .text = asb_parameter_document(&given.rows[POLICY]),
        .profiles = &given.rows[PROFILE].texts,
        .workspace = loaded->place.workspace,
        .home = loaded->place.home,
        .state = asb_state_open(&loaded->state, &ignored) == 0 ? &loaded->state : NULL,
    };
    result = asb_policy_load(&request, &loaded->policy, &call->error)
                 ?: equip(loaded, request.state, &call->error);
    if (result < 0) {
        asb_parameters_blame(options, call->error.message, call->field);
        return result;
    }
    *policy = loaded;
    loaded = NULL;
    return 0;
}

int agent_sandbox_policy_load(const char *options, agent_sandbox_policy **policy,
                              agent_sandbox_error *error)
{
    struct call call;

    call_enter(&call);
    int result = call_need_place(&call, policy, "policy") ?: load(&call, options, policy);
    return call_leave(&call, result, error);
}

void agent_sandbox_policy_free(agent_sandbox_policy *policy)
{
    struct call call;

    call_enter(&call);
    release(&policy);
    call_leave(&call, 0, NULL);
}

static int decide(struct call *call, const agent_sandbox_policy *loaded, const char *action,
                  const char *target, const char *options, char **out)
{
    enum {
        ARGS,
        METHOD,
        PROGRAM
    };
    ASB_AUTO(asb_parameters_release)
    struct asb_parameters given = {{
        [ARGS] = {"args", ASB_PARAMETER_OBJECT},
        [METHOD] = {"method", ASB_PARAMETER_TEXT},
        [PROGRAM] = {"program", ASB_PARAMETER_TEXT},
    }};
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    ASB_AUTO(asb_answer_release) struct asb_answer answer = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer json = {0};
    int result = asb_parameters_read(&given, options, call->field, &call->error);
    struct asb_wording wording = {
        .target = target,
        .folder = loaded->place.workspace,
        .home = loaded->place.home,
        .args = given.rows[ARGS].document.data,
        .method = given.rows[METHOD].text,
        .program = given.rows[PROGRAM].text,
    };

    if (result < 0)
        return result;
    stpcpy(call->field, "action");
    if (asb_action_parse(action, &wording.kind, &call->error) < 0)
        return -EINVAL;
    if (asb_rehearsal_read(&query, action, &wording, &call->error) < 0) {
        asb_parameters_blame(options, call->error.message, call->field);
        if (call->field[0] == '\0')
            stpcpy(call->field, "target");
        return -EINVAL;
    }
    call->field[0] = '\0';
    asb_rehearsal_decide(&loaded->context, &loaded->mandate, &loaded->state, query.action, &wording,
                         &answer);
    asb_answer_json(&json, &answer);
    return call_answer(call, &json, out);
}

int agent_sandbox_decide(agent_sandbox_policy *policy, const char *action, const char *target,
                         const char *options, char **answer, agent_sandbox_error *error)
{
    struct call call;

    call_enter(&call);
    int result = call_need_place(&call, answer, "answer") ?: call_need(&call, policy, "policy")
                 ?: call_need(&call, action, "action") ?: call_need(&call, target, "target")
                 ?: decide(&call, policy, action, target, options, answer);
    return call_leave(&call, result, error);
}

typedef int text_handler(struct call *call, const agent_sandbox_policy *loaded, const char *text,
                         size_t length, const char *options, struct asb_buffer *out);

static int handle_text(text_handler *handle, const agent_sandbox_policy *policy, const char *text,
                       size_t length, const char *options, char **answer, size_t *answer_length,
                       agent_sandbox_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    struct call call;

    call_enter(&call);
    int result = call_need_place(&call, answer, "answer") ?: call_need(&call, policy, "policy");
    if (result == 0 && length > ASB_INJECTION_TEXT_LIMIT)
        result = call_reject(&call, "text", "is longer than 64 MiB; give it in parts");
    if (result == 0 && length > 0)
        result = call_need(&call, text, "text");
    if (result == 0)
        result = handle(&call, policy, text ?: "", length, options, &out)
                     ?: call_answer(&call, &out, answer);
    if (answer_length)
        *answer_length = result < 0 ? 0 : out.length;
    return call_leave(&call, result, error);
}

static int inspect(struct call *call, const agent_sandbox_policy *loaded, const char *text,
                   size_t length, const char *options, struct asb_buffer *out)
{
    struct asb_firewall_answer answer;
    char folder[PATH_MAX];

    stpcpy(folder, loaded->place.workspace);
    int result = call_read_folder(call, options, loaded->place.workspace, folder);
    if (result < 0)
        return result;
    asb_firewall_text(&loaded->context, folder, text, length, &answer);
    asb_firewall_json(out, &answer);
    return 0;
}

int agent_sandbox_inspect(agent_sandbox_policy *policy, const char *text, size_t length,
                          const char *options, char **answer, agent_sandbox_error *error)
{
    return handle_text(inspect, policy, text, length, options, answer, NULL, error);
}

/* So that a program written for a later release is not served without what it asked for. */
static int refuse_options(struct call *call, const char *options)
{
    ASB_AUTO(asb_parameters_release) struct asb_parameters none = {0};

    return asb_parameters_read(&none, options, call->field, &call->error);
}

static int redact(struct call *call, const agent_sandbox_policy *loaded, const char *text,
                  size_t length, const char *options, struct asb_buffer *out)
{
    int result = refuse_options(call, options);

    if (result == 0)
        asb_scrub_text(loaded->scrubber, text, length, out);
    return result;
}

int agent_sandbox_redact(agent_sandbox_policy *policy, const char *text, size_t length,
                         const char *options, char **copy, size_t *copy_length,
                         agent_sandbox_error *error)
{
    return handle_text(redact, policy, text, length, options, copy, copy_length, error);
}

static int scan(struct call *call, const agent_sandbox_policy *loaded, const char *text,
                size_t length, const char *options, struct asb_buffer *out)
{
    struct screening *screening = loaded->screening;
    struct asb_scanned scanned = {text, length};
    int result = refuse_options(call, options);

    if (result < 0)
        return result;
    pthread_mutex_lock(&screening->mutex);
    if (!screening->screen)
        result =
            asb_screen_open(&loaded->context, loaded->scrubber, &screening->screen, &call->error);
    if (result < 0)
        asb_screen_close(&screening->screen);
    pthread_mutex_unlock(&screening->mutex);
    if (result < 0)
        return result;
    asb_screen_rate(screening->screen, text, length, &scanned.rating);
    asb_scanned_json(out, &scanned, NULL);
    asb_rating_release(&scanned.rating);
    return 0;
}

int agent_sandbox_scan(agent_sandbox_policy *policy, const char *text, size_t length,
                       const char *options, char **answer, agent_sandbox_error *error)
{
    return handle_text(scan, policy, text, length, options, answer, NULL, error);
}
