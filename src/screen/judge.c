#include "screen/judge.h"

#include "base/cleanup.h"
#include "base/helper.h"
#include "base/json.h"
#include "base/packet.h"
#include "base/process.h"
#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    GRACE_MS = 2000, /* for the helper to start, and to time out by itself */
    ANSWER_LIMIT = 8192,
};

int asb_judge_key(const struct asb_judge_settings *judge, const char **key, struct asb_error *error)
{
    *key = judge->key_variable ? getenv(judge->key_variable) : NULL;
    if (judge->key_variable && (!*key || !**key))
        return asb_fail(error, ENOKEY, "the variable that scan.judge.key_env names is not set");
    for (const char *at = *key; at && *at; at++)
        if (!isgraph((unsigned char)*at))
            return asb_fail(error, EINVAL,
                            "the judge's key in %s has a space or a control character; remove it",
                            judge->key_variable);
    return 0;
}

static int write_question(const struct asb_judge_settings *judge, const struct asb_buffer *text,
                          struct asb_buffer *out, struct asb_error *error)
{
    const char *key;
    int result = asb_judge_key(judge, &key, error);

    asb_buffer_add_byte(out, '{');
    asb_json_text(out, "url", judge->url);
    asb_json_text(out, "model", judge->model);
    asb_json_text(out, "key", key);
    asb_json_text(out, "ca_file", judge->ca_file);
    asb_json_integer(out, "seconds", (int64_t)judge->seconds);
    asb_json_raw(out, "text", "");
    asb_text_json(out, asb_buffer_text(text), text->length);
    asb_buffer_add_byte(out, '}');
    return result == 0 && out->status < 0 ? asb_fail(error, EPROTO, "the question is too large")
                                          : result;
}

static int start(int channel, char *const *environment, struct asb_error *error)
{
    pid_t helper = asb_helper_start("judge", channel, environment, error);
    int process = helper < 0 ? helper : asb_process_hold(helper);

    return helper >= 0 && process < 0 ? asb_fail_system(error, process, "cannot start it")
                                      : process;
}

static int read_answer(const char *bytes, size_t length, enum asb_danger *verdict,
                       struct asb_error *error)
{
    json_auto_t *answer = json_loadb(bytes, length, 0, NULL);
    const char *text;

    if (json_unpack(answer, "{ss !}", "verdict", &text) == 0) {
        *verdict = asb_danger_by_name(text);
        return 0;
    }
    if (json_unpack(answer, "{ss !}", "unclear", &text) == 0)
        return asb_fail(error, EPROTO, "%s", text);
    if (json_unpack(answer, "{ss !}", "down", &text) == 0)
        return asb_fail(error, EIO, "%s", text);
    return asb_fail(error, EIO, "agent-sandbox-judge is of another version");
}

int asb_judge_ask(const struct asb_judge_settings *judge, char *const *environment,
                  const struct asb_buffer *text, enum asb_danger *verdict, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer question = {.limit = ASB_JUDGE_PACKET_LIMIT};
    char answer[ANSWER_LIMIT];
    int ends[2];
    int result = write_question(judge, text, &question, error);

    if (result < 0)
        return result;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return asb_fail_system(error, errno, "cannot start it");
    ASB_AUTO_CLOSE int channel = ends[0];
    ASB_AUTO_CLOSE int process = start(ends[1], environment, error);

    close(ends[1]);
    if (process < 0)
        return process;
    struct pollfd ready = {channel, POLLIN};
    ssize_t size = asb_packet_send(channel, question.data, question.length, NULL, 0, MSG_DONTWAIT);

    if (size >= 0)
        size = TEMP_FAILURE_RETRY(poll(&ready, 1, (int)judge->seconds * 1000 + GRACE_MS)) > 0
                   ? asb_packet_receive(channel, answer, sizeof answer, NULL, 0, 0)
                   : -ETIMEDOUT;
    asb_process_await(process, 0);
    asb_process_collect(process);
    if (size < 0)
        return asb_fail_system(error, (int)size, "agent-sandbox-judge gave no answer");
    return read_answer(answer, (size_t)size, verdict, error);
}
