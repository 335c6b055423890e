#include "run/tool_requests.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/thread.h"
#include "crypto/sha256.h"
#include "run/control_authorize.h"
#include "run/run.h"
#include "run/session.h"
#include "run/tool_result.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    REVIEWED_BYTES_MAX = 4 * ASB_TOOL_REQUEST_BYTES_MAX,
    WAIT_MAX_MS = 24 * 3600 * 1000,
};

/* A call that is held. */
struct asb_tool_question {
    char key[ASB_SHA256_HEX_SIZE]; /* of the call; or of its id, if the agent is to ask */
    struct asb_tool_passage *passage;
    struct asb_tool_verdict verdict;
    int64_t expiry;
    struct asb_caller *caller; /* while one waits */
    struct asb_watch watch;
};

/* A result that a thread of its own is screening. */
struct asb_tool_review {
    struct asb_tool_result result;
    char source[ASB_TOOL_NAME_MAX + 1];
    size_t bytes;
    int status;
    struct asb_error error;
    pthread_t thread;
    struct asb_caller *caller; /* NULL once it has gone */
    struct asb_watch done;
};

/* Anything but a file in memory could keep us waiting. */
static int read_attachment(struct asb_caller *caller, struct asb_buffer *bytes)
{
    int fd = caller->descriptors[0];
    const char *tool = asb_caller_text(caller, "tool");
    int result = !tool || fcntl(fd, F_GET_SEALS) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -EINVAL : 0;

    bytes->limit = ASB_TOOL_REQUEST_BYTES_MAX;
    if (result == 0)
        result = asb_read_all(fd, bytes);
    if (result < 0)
        asb_caller_refuse(caller, "the request needs \"tool\", and a memfd with up to %zu MiB",
                          ASB_TOOL_REQUEST_BYTES_MAX >> 20);
    return result;
}

/* `texts` ends with NULL. */
static void make_key(char key[ASB_SHA256_HEX_SIZE], const char *const *texts)
{
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    for (; *texts; texts++)
        asb_sha256_add(&hash, *texts, strlen(*texts) + 1);
    asb_sha256_finish_hex(&hash, key);
}

static void drop_question(struct asb_run *run, struct asb_tool_question *question)
{
    for (size_t i = 0; i < ASB_COUNT(run->tools.questions); i++)
        if (run->tools.questions[i] == question)
            run->tools.questions[i] = NULL;
    asb_tool_passage_free(&question->passage);
    free(question);
}

/* One that somebody waits for is theirs. */
static struct asb_tool_question *find_question(const struct asb_run *run, const char *key)
{
    for (size_t i = 0; i < ASB_COUNT(run->tools.questions); i++) {
        struct asb_tool_question *question = run->tools.questions[i];

        if (question && !question->caller && strcmp(question->key, key) == 0)
            return question;
    }
    return NULL;
}

/* Where there is no room, the question that is nearest its end gives way. */
static struct asb_tool_question *add_question(struct asb_run *run)
{
    struct asb_tool_question **places = run->tools.questions;
    struct asb_tool_question **place = NULL;

    for (size_t i = 0; i < ASB_COUNT(run->tools.questions) && (!place || *place); i++)
        if (!places[i] || (!places[i]->caller && (!place || places[i]->expiry < (*place)->expiry)))
            place = &places[i];
    if (!place)
        return NULL;
    if (*place)
        drop_question(run, *place);
    return *place = calloc(1, sizeof **place);
}

static void stop_waiting(struct asb_run *run, void *errand)
{
    struct asb_tool_question *question = errand;

    asb_watch_remove(&run->watches, &question->watch);
    question->caller->release = NULL;
    question->caller = NULL;
}

static void tell_how_to_approve(const struct asb_run *run, uint64_t held, struct asb_buffer *out)
{
    for (size_t i = 0; i < run->holds.count; i++) {
        const struct asb_hold *hold = run->holds.items[i];

        if (hold->petition->cause == held)
            asb_buffer_format(out,
                              " Ask the user to run 'agent-sandbox approve %s%s' in a terminal of "
                              "their own, and then make exactly the same call again.",
                              asb_approval_needs_no_key(hold) ? "" : "--key FILE ", hold->id);
    }
}

static void reply(const struct asb_run *run, struct asb_caller *caller,
                  const struct asb_tool_verdict *verdict)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer reason = {0};
    bool held = verdict->course == ASB_COURSE_HOLD;

    asb_buffer_add_text(&reason, verdict->reason);
    if (held && verdict->answer >= 0)
        tell_how_to_approve(run, verdict->event, &reason);
    asb_json_text(&caller->reply, "decision",
                  verdict->course == ASB_COURSE_PROCEED ? "allow"
                  : held && verdict->answer < 0         ? "ask"
                                                        : "deny");
    asb_json_text(&caller->reply, "reason", asb_buffer_text(&reason));
    asb_json_text(&caller->reply, "rule", verdict->decision.rule);
    asb_json_flag(&caller->reply, "held", held);
    asb_caller_answer(caller);
}

static bool is_answered(const struct asb_tool_question *question)
{
    return question->passage && poll(&(struct pollfd){question->verdict.answer, POLLIN}, 1, 0) > 0;
}

static void on_question(struct asb_run *run, void *owner)
{
    struct asb_tool_question *question = owner;
    struct asb_caller *caller = question->caller;

    while (is_answered(question))
        asb_tool_gate_resume(&question->passage, &question->verdict);
    question->watch.fd = question->verdict.answer;
    if (question->passage && asb_clock_ms(CLOCK_MONOTONIC) < question->watch.deadline)
        return;
    stop_waiting(run, question);
    reply(run, caller, &question->verdict);
    if (!question->passage)
        drop_question(run, question);
}

/* It waits for a moment at least, in which the petition becomes a request with an id. */
static void await_answer(struct asb_run *run, struct asb_caller *caller,
                         struct asb_tool_question *question)
{
    json_int_t wait = json_integer_value(json_object_get(caller->request, "wait"));

    wait = wait < 1 ? 1 : wait > WAIT_MAX_MS ? WAIT_MAX_MS : wait;
    question->watch = (struct asb_watch){
        question->verdict.answer, asb_clock_ms(CLOCK_MONOTONIC) + wait, on_question, question};
    if (asb_watch_add(&run->watches, &question->watch) < 0) {
        reply(run, caller, &question->verdict);
        return;
    }
    question->caller = caller;
    caller->errand = question;
    caller->release = stop_waiting;
}

static void judge(struct asb_run *run, struct asb_caller *caller, const struct asb_tool_use *use,
                  const char *key)
{
    ASB_AUTO(asb_tool_passage_free) struct asb_tool_passage *passage = NULL;
    const char *id = asb_caller_text(caller, "id");
    struct asb_tool_gate gate = run->tools.gate;
    struct asb_tool_verdict verdict;

    gate.run = run;
    gate.confined = !run->unconfined && !asb_caller_is_host(run, caller);
    gate.pid = gate.confined ? asb_caller_introduce(run, caller) : 0;
    /* A sandbox could say that its user agreed, whatever they did. */
    gate.agent_asks =
        !gate.confined && id && json_is_true(json_object_get(caller->request, "asks"));
    asb_tool_gate_enter(&gate, use, &passage, &verdict);

    struct asb_tool_question *question = passage ? add_question(run) : NULL;
    if (passage && !question) {
        asb_caller_refuse(caller, "too many calls are waiting for approval");
        return;
    }
    if (question) {
        int64_t patience = (int64_t)run->policy->approval.timeout_seconds * 1000;

        *question = (struct asb_tool_question){.passage = passage, .verdict = verdict};
        question->expiry = asb_clock_ms(CLOCK_MONOTONIC) + 2 * patience;
        passage = NULL;
        if (verdict.answer < 0)
            make_key(question->key, (const char *const[]){id, NULL});
        else
            stpcpy(question->key, key);
    }
    run->tools.asking = question && verdict.answer < 0;
    if (question && verdict.answer >= 0)
        await_answer(run, caller, question);
    else
        reply(run, caller, &verdict);
}

void asb_serve_tool_before(struct asb_run *run, struct asb_caller *caller)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer args = {0};
    char key[ASB_SHA256_HEX_SIZE];

    if (read_attachment(caller, &args) < 0)
        return;
    struct asb_tool_use use = {asb_caller_text(caller, "tool"), args.length ? args.data : NULL,
                               args.length, asb_caller_text(caller, "folder")};

    make_key(key, (const char *const[]){use.name, asb_buffer_text(&args), use.folder, NULL});
    struct asb_tool_question *question = find_question(run, key);
    if (question && asb_clock_ms(CLOCK_MONOTONIC) < question->expiry &&
        asb_tool_passage_stands(question->passage, &use)) {
        await_answer(run, caller, question);
        return;
    }
    if (question)
        drop_question(run, question);
    judge(run, caller, &use, key);
}

static void *review_result(void *context)
{
    struct asb_tool_review *review = context;

    review->status = asb_tool_result_screen(&review->result, review->source, &review->error);
    eventfd_write(review->done.fd, 1);
    return NULL;
}

static void deliver(struct asb_caller *caller, const struct asb_tool_review *review)
{
    const struct asb_tool_result *result = &review->result;
    int fd = caller->descriptors[0];

    caller->release = NULL;
    if (review->status < 0) {
        asb_caller_refuse(caller, "%s", review->error.message);
        return;
    }
    if (result->changed &&
        (ftruncate(fd, 0) < 0 ||
         pwrite(fd, result->json.data, result->json.length, 0) != (ssize_t)result->json.length)) {
        asb_caller_refuse(caller, "cannot hand the result back");
        return;
    }
    asb_json_flag(&caller->reply, "changed", result->changed);
    asb_json_flag(&caller->reply, "blocked", result->delivery.treatment == ASB_TREAT_BLOCK);
    asb_json_text(&caller->reply, "notice", result->delivery.notice);
    asb_caller_answer(caller);
}

static void free_review(struct asb_run *run, struct asb_tool_review *review)
{
    for (size_t i = 0; i < ASB_COUNT(run->tools.reviews); i++)
        if (run->tools.reviews[i] == review)
            run->tools.reviews[i] = NULL;
    run->tools.reviewed_bytes -= review->bytes;
    asb_watch_remove(&run->watches, &review->done);
    asb_close(&review->done.fd);
    asb_buffer_release(&review->result.json);
    free(review);
}

static void on_reviewed(struct asb_run *run, void *owner)
{
    struct asb_tool_review *review = owner;

    pthread_join(review->thread, NULL);
    if (review->result.delivery.alarm.contain != ASB_RESPOND_REPORT)
        asb_contain(run, &review->result.delivery.alarm, 0, NULL);
    if (review->caller)
        deliver(review->caller, review);
    free_review(run, review);
}

static void forget_caller(struct asb_run *run, void *errand)
{
    (void)run;
    ((struct asb_tool_review *)errand)->caller = NULL;
}

static int start_review(struct asb_run *run, struct asb_caller *caller, struct asb_buffer *json)
{
    struct asb_tool_requests *tools = &run->tools;
    size_t place = 0;

    while (place < ASB_COUNT(tools->reviews) && tools->reviews[place])
        place++;
    if (place == ASB_COUNT(tools->reviews) ||
        tools->reviewed_bytes + json->length > REVIEWED_BYTES_MAX)
        return -EAGAIN;
    struct asb_tool_review *review = tools->reviews[place] = calloc(1, sizeof *review);
    if (!review)
        return -ENOMEM;
    review->result =
        (struct asb_tool_result){tools->screen, run->outflow.scrubber, &run->enforcer, *json};
    tools->reviewed_bytes += review->bytes = json->length;
    *json = (struct asb_buffer){0};
    snprintf(review->source, sizeof review->source, "%s", asb_caller_text(caller, "tool"));
    review->caller = caller;
    review->done = (struct asb_watch){eventfd(0, EFD_CLOEXEC), 0, on_reviewed, review};

    int result = review->done.fd < 0 ? -errno : asb_watch_add(&run->watches, &review->done);
    if (result == 0)
        result = asb_thread_start(&review->thread, review_result, review);
    if (result < 0) {
        free_review(run, review);
        return result;
    }
    caller->errand = review;
    caller->release = forget_caller;
    return 0;
}

/* That the call ran is the only sign that the agent's user agreed to it. */
static void note_agreement(struct asb_run *run, const char *id)
{
    char key[ASB_SHA256_HEX_SIZE];

    make_key(key, (const char *const[]){id, NULL});
    struct asb_tool_question *question = find_question(run, key);
    if (!question)
        return;
    asb_tool_gate_resume(&question->passage, &question->verdict);
    drop_question(run, question);
}

void asb_serve_tool_after(struct asb_run *run, struct asb_caller *caller)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer json = {0};
    const char *id = asb_caller_text(caller, "id");
    struct asb_error error;

    run->tools.asking = false;
    if (id)
        note_agreement(run, id);
    if (read_attachment(caller, &json) < 0)
        return;
    if (!run->tools.screen &&
        asb_screen_open(&run->context, run->scrubber, &run->tools.screen, &error) < 0) {
        asb_caller_refuse(caller, "%s", error.message);
        return;
    }
    int result = start_review(run, caller, &json);
    if (result < 0)
        asb_caller_refuse(caller, "cannot screen the result now: %s", strerror(-result));
}

void asb_tool_requests_close(struct asb_run *run)
{
    for (size_t i = 0; i < ASB_CALLERS_MAX; i++) {
        if (run->tools.reviews[i])
            on_reviewed(run, run->tools.reviews[i]);
        if (run->tools.questions[i])
            drop_question(run, run->tools.questions[i]);
    }
    asb_screen_close(&run->tools.screen);
}
