/* agent-sandbox-judge: puts one text to a model, and exits. None of the reply's words are passed
 * on. */
#include "base/cleanup.h"
#include "base/helper.h"
#include "base/json.h"
#include "base/packet.h"
#include "judge/hearing.h"
#include "screen/judge.h"

#include <sodium.h>
#include <sys/prctl.h>

enum {
    REPLY_LIMIT = 256 << 10,
};

static int hear(const char *bytes, size_t length, const char **verdict, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer reply = {.limit = REPLY_LIMIT};
    json_auto_t *question = json_loadb(bytes, length, JSON_ALLOW_NUL, NULL);
    struct hearing hearing = {0};
    unsigned char random[sizeof hearing.fence / 2];

    if (json_unpack(question, "{ss ss s?s s?s si ss% !}", "url", &hearing.url, "model",
                    &hearing.model, "key", &hearing.key, "ca_file", &hearing.ca_file, "seconds",
                    &hearing.seconds, "text", &hearing.text, &hearing.length) < 0)
        return asb_fail(error, EIO, "agent-sandbox-judge is of another version");
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(hearing.fence, sizeof hearing.fence, random, sizeof random);

    ASB_AUTO_FREE char *request = write_request(&hearing);
    int result = request ? post(&hearing, request, &reply, error)
                         : asb_fail_system(error, ENOMEM, "cannot ask it");

    if (result == 0 && !(*verdict = read_reply(&hearing, &reply)))
        return asb_fail(error, EPROTO, "its reply is not in the form that was asked for");
    return result;
}

int main(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer question = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer answer = {0};
    char *room = asb_buffer_reserve(&question, ASB_JUDGE_PACKET_LIMIT);
    const char *verdict = NULL;
    struct asb_error error;

    /* It holds a key: keep that out of core dumps, and from the user's other processes. */
    if (!room || prctl(PR_SET_DUMPABLE, 0) < 0 || sodium_init() < 0)
        return EXIT_FAILURE;
    ssize_t size = asb_packet_receive(ASB_HELPER_CHANNEL, room, ASB_JUDGE_PACKET_LIMIT, NULL, 0, 0);
    if (size < 0)
        return EXIT_FAILURE;
    asb_buffer_commit(&question, (size_t)size);

    int result = hear(question.data, question.length, &verdict, &error);
    asb_buffer_add_byte(&answer, '{');
    if (result == 0)
        asb_json_text(&answer, "verdict", verdict);
    else
        asb_json_text(&answer, result == -EPROTO ? "unclear" : "down", error.message);
    asb_buffer_add_byte(&answer, '}');
    result = asb_packet_send(ASB_HELPER_CHANNEL, answer.data, answer.length, NULL, 0, 0);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
