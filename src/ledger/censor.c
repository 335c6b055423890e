#include "ledger/censor.h"

#include <string.h>

struct pass {
    struct asb_censor *censor;
    asb_text_filter *filter; /* may be NULL */
    void *context;
    bool changed;
    int status;
};

/* Cuts `text` to at most `length` bytes, and not within a character. */
static void cut(struct asb_buffer *text, size_t length)
{
    for (int back = 0; back < 3 && length > 0 && length < text->length; back++)
        if ((text->data[length] & 0xc0) == 0x80)
            length--;
    asb_buffer_truncate(text, length);
}

static void note_status(struct pass *pass, const struct asb_buffer *buffer)
{
    if (buffer->status < 0)
        pass->status = buffer->status;
}

static void scrub(struct pass *pass, const char *previous, const char *text, struct asb_buffer *out)
{
    asb_buffer_truncate(out, 0);
    if (pass->filter)
        pass->filter(pass->context, previous, text, out);
    else
        asb_buffer_add_text(out, text);
    note_status(pass, out);
    pass->changed |= strcmp(text, asb_buffer_text(out)) != 0;
}

/* Cutting comes second, since half a secret would not be recognised. */
static void censor_text(struct pass *pass, const char **text, struct asb_buffer *out)
{
    if (!*text)
        return;
    scrub(pass, NULL, *text, out);
    pass->changed |= out->length > ASB_JOURNAL_TEXT_BYTES;
    cut(out, ASB_JOURNAL_TEXT_BYTES);
    *text = asb_buffer_text(out);
}

static const char *const *point_at_words(struct pass *pass, struct asb_censored_list *list)
{
    const char *word;

    asb_buffer_truncate(&list->pointers, 0);
    for (size_t at = 0; at < list->text.length; at += strlen(word) + 1) {
        word = list->text.data + at;
        asb_buffer_add(&list->pointers, &word, sizeof word);
    }
    word = NULL;
    asb_buffer_add(&list->pointers, &word, sizeof word);
    note_status(pass, &list->text);
    note_status(pass, &list->pointers);
    return (const void *)list->pointers.data;
}

/* Returns whether the list was cut. `whole` then has every word of it. */
static bool censor_list(struct pass *pass, const char *const **words,
                        struct asb_censored_list *list, struct asb_sha256 *whole)
{
    struct asb_buffer *word = &pass->censor->word;
    const char *const *given = *words;
    bool was_cut = false;

    if (!given)
        return false;
    asb_buffer_truncate(&list->text, 0);
    asb_sha256_start(whole);
    for (size_t i = 0; given[i] && pass->status == 0; i++) {
        scrub(pass, i > 0 ? given[i - 1] : NULL, given[i], word);
        size_t length = strlen(asb_buffer_text(word));
        asb_sha256_add(whole, asb_buffer_text(word), length + 1);
        if (was_cut)
            continue;
        size_t room = ASB_JOURNAL_TEXT_BYTES - list->text.length;
        was_cut = length >= room;
        if (room == 0)
            continue;
        cut(word, was_cut ? room - 1 : length);
        asb_buffer_add(&list->text, asb_buffer_text(word), word->length + 1);
    }
    *words = point_at_words(pass, list);
    pass->changed |= was_cut;
    return was_cut;
}

int asb_censor_event(struct asb_censor *censor, asb_text_filter *filter, void *context,
                     struct asb_event *event)
{
    const char **inputs[] = {&event->target, &event->source, &event->decided_as, &event->program,
                             &event->method};
    const char **others[] = {&event->detail, &event->agent, &event->approver};
    struct pass pass = {censor, filter, context};
    struct asb_buffer *room = censor->texts;
    struct asb_sha256 whole;

    _Static_assert(ASB_COUNT(inputs) + ASB_COUNT(others) == ASB_COUNT(censor->texts), "one each");
    event->argv_sha256 = NULL;
    if (censor_list(&pass, &event->argv, &censor->argv, &whole)) {
        asb_sha256_finish_hex(&whole, censor->argv_sha256);
        event->argv_sha256 = censor->argv_sha256;
    }
    censor_list(&pass, &event->aliases, &censor->aliases, &whole);
    for (size_t i = 0; i < ASB_COUNT(inputs); i++)
        censor_text(&pass, inputs[i], room++);
    event->redacted = pass.changed;
    for (size_t i = 0; i < ASB_COUNT(others); i++)
        censor_text(&pass, others[i], room++);
    return pass.status;
}

void asb_censor_release(struct asb_censor *censor)
{
    struct asb_buffer *buffers[] = {&censor->argv.text, &censor->argv.pointers,
                                    &censor->aliases.text, &censor->aliases.pointers,
                                    &censor->word};

    for (size_t i = 0; i < ASB_COUNT(buffers); i++)
        asb_buffer_release(buffers[i]);
    for (size_t i = 0; i < ASB_COUNT(censor->texts); i++)
        asb_buffer_release(&censor->texts[i]);
}
