#include "run/mandate_token.h"

#include "base/cleanup.h"
#include "base/helper.h"
#include "base/json.h"
#include "base/packet.h"
#include "base/text.h"
#include "oidc/protocol.h"
#include "reach/planted.h"
#include "run/mandate.h"

#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define BLANK " \t\r\n"

int asb_id_token_take(const char *file, struct asb_buffer *token, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_ID_TOKEN_LIMIT};
    char *value = getenv(ASB_ID_TOKEN_VARIABLE);
    int result = 0;

    if (file && asb_text_starts(file, "eyJ") && strlen(file) > NAME_MAX)
        result = asb_fail(error, EINVAL, "an ID token was given in place of the name of its file");
    else if (file)
        result = asb_key_file_read(file, &text, error);
    else if (value)
        asb_buffer_add_text(&text, value);
    /* Unsetting alone would leave the text in every forked child, and in /proc/PID/environ. */
    if (value)
        explicit_bzero(value, strlen(value));
    unsetenv(ASB_ID_TOKEN_VARIABLE);
    if (result < 0)
        return result;
    if (text.status < 0)
        return asb_fail(error, EFBIG, "an ID token has at most %d bytes", ASB_ID_TOKEN_LIMIT);

    const char *start = asb_buffer_text(&text);
    start += asb_text_starts(start, "\xef\xbb\xbf") ? 3 : 0;
    start += strspn(start, BLANK);
    size_t length = strlen(start);
    while (length > 0 && strchr(BLANK, start[length - 1]))
        length--;
    if (length == 0)
        return file ? asb_fail(error, EINVAL, "%s is empty, and should hold an ID token", file) : 0;
    asb_buffer_add(token, start, length);
    return token->status < 0 ? asb_fail_system(error, token->status, "cannot keep the ID token")
                             : 0;
}

static void write_question(struct asb_buffer *out, const struct asb_buffer *token,
                           const struct asb_identity_settings *settings)
{
    asb_buffer_add_byte(out, '{');
    asb_json_text(out, "token", asb_buffer_text(token));
    asb_json_text(out, "issuer", settings->issuer);
    asb_json_text(out, "audience", settings->audience);
    asb_json_text(out, "claim", settings->principal_claim ? settings->principal_claim : "sub");
    asb_json_words(out, "required", (const char *const *)settings->required_claims.items);
    asb_json_text(out, "key_set", settings->key_set);
    asb_json_text(out, "party", settings->authorized_party);
    asb_buffer_add_byte(out, '}');
}

static pid_t start_helper(const struct asb_context *context, int channel, struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};

    if (asb_variables_pass_https(context, &environment) < 0)
        return asb_fail_system(error, ENOMEM, "cannot check the ID token");
    return asb_helper_start("oidc", channel, environment.items, error);
}

static int exchange(const struct asb_context *context, const struct asb_buffer *question,
                    struct asb_buffer *answer, struct asb_error *error)
{
    /* Long enough for its two fetches to time out by themselves. */
    const struct timeval patience = {.tv_sec = (time_t)3 * ASB_OIDC_FETCH_SECONDS};
    char *room = asb_buffer_reserve(answer, ASB_OIDC_PACKET_LIMIT);
    int ends[2];

    if (!room || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return asb_fail_system(error, errno, "cannot check the ID token");
    ASB_AUTO_CLOSE int channel = ends[0];
    pid_t helper = start_helper(context, ends[1], error);
    close(ends[1]);
    if (helper < 0)
        return helper;

    ssize_t size = setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0
                       ? -errno
                       : asb_packet_send(channel, question->data, question->length, NULL, 0, 0);
    if (size >= 0)
        size = asb_packet_receive(channel, room, ASB_OIDC_PACKET_LIMIT, NULL, 0, 0);
    if (size < 0)
        kill(helper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
    if (size < 0)
        return asb_fail_system(error, (int)size, "agent-sandbox-oidc gave no answer");
    asb_buffer_commit(answer, (size_t)size);
    return 0;
}

static int read_answer(const struct asb_context *context, json_t *answer,
                       struct asb_buffer *principal, struct asb_error *error)
{
    const char *text;

    if (json_unpack(answer, "{ss !}", "refused", &text) == 0)
        return asb_fail(error, EKEYREJECTED, "%s", text);
    if (json_unpack(answer, "{ss !}", "failed", &text) == 0) {
        const char *ignored = asb_planted_authorities(context);

        return ignored
                   ? asb_fail(error, EIO, "cannot check the ID token: %s; %s" ASB_PLANTED_ADVICE,
                              text, ignored)
                   : asb_fail(error, EIO, "cannot check the ID token: %s", text);
    }
    if (json_unpack(answer, "{ss !}", "principal", &text) < 0)
        return asb_fail(error, EPROTO, "agent-sandbox-oidc is of another version");
    asb_buffer_add_text(principal, text);
    return asb_name_check(ASB_ROLE_PRINCIPAL, asb_buffer_text(principal), error) < 0 ? -EKEYREJECTED
                                                                                     : 0;
}

int asb_id_token_check(const struct asb_context *context, const struct asb_buffer *token,
                       const struct asb_identity_settings *settings, struct asb_buffer *principal,
                       struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer question = {.limit = ASB_OIDC_PACKET_LIMIT};
    ASB_AUTO(asb_buffer_release) struct asb_buffer answer = {0};

    if (!settings->issuer || !settings->audience)
        return asb_fail(error, EINVAL,
                        "an ID token needs identity.issuer and identity.audience, in a policy that "
                        "is named with --policy or trusted");
    write_question(&question, token, settings);
    if (question.status < 0)
        return asb_fail_system(error, question.status, "cannot use the policy's identity section");
    int result = exchange(context, &question, &answer, error);
    if (result < 0)
        return result;
    json_t *json = json_loadb(answer.data, answer.length, 0, NULL);
    result = read_answer(context, json, principal, error);
    json_decref(json);
    return result;
}
