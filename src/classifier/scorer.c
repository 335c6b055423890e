#include "classifier/scorer.h"

#include "classifier/bundle.h"
#include "classifier/head.h"
#include "classifier/shorten.h"

#include <errno.h>

#define CUSTOM_MODEL_LIMIT ((size_t)1 << 30)

static int load_runtime(struct asb_scorer *scorer, const char *folder, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer library = {0};
    int result = asb_part_read(ASB_PART_RUNTIME, folder, &library, error);

    return result < 0 ? result : asb_runtime_load(&scorer->runtime, &library, error);
}

static int load_ours(struct asb_scorer *scorer, const char *folder, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer json = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer shortened = {0};
    struct asb_head head;
    int result = asb_head_describe(&head, error);

    if (result < 0)
        return result;
    scorer->name = head.name;
    scorer->suspicious = head.suspicious;
    scorer->malicious = head.malicious;
    result = asb_part_read(ASB_PART_TOKENIZER, folder, &json, error);
    if (result == 0)
        result = asb_tokenizer_load(&scorer->tokenizer, json.data, json.length, error);
    if (result == 0)
        result = asb_part_read(ASB_PART_ENCODER, folder, &whole, error);
    if (result == 0)
        result = asb_shorten_encoder(&whole, head.layers, &shortened, error);
    asb_buffer_release(&whole);
    return result < 0 ? result : asb_runtime_open(&scorer->runtime, &shortened, error);
}

static int load_custom(struct asb_scorer *scorer, const char *folder, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer json = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer model = {.limit = CUSTOM_MODEL_LIMIT};
    int result = asb_read_model_file(folder, "tokenizer.json", &json, error);

    scorer->custom = true;
    scorer->name = "custom";
    scorer->suspicious = 0.5;
    scorer->malicious = 0.9;
    if (result < 0)
        return result;
    result = asb_tokenizer_load(&scorer->tokenizer, asb_buffer_text(&json), json.length, error);
    if (result < 0)
        return asb_fail_within(error, result, "tokenizer.json");
    asb_buffer_truncate(&json, 0);
    result = asb_read_model_file(folder, "config.json", &json, error);
    if (result == 0)
        result = asb_labels_read(&scorer->labels, &json, error);
    if (result < 0 && result != -ENOENT)
        return result;
    result = asb_read_model_file(folder, "model.onnx", &model, error);
    if (result == -ENOENT)
        result = asb_read_model_file(folder, "onnx/model.onnx", &model, error);
    if (result == -ENOENT)
        return asb_fail(error, ENOENT, "there is neither model.onnx nor onnx/model.onnx");
    return result < 0 ? result : asb_runtime_open(&scorer->runtime, &model, error);
}

int asb_scorer_load(struct asb_scorer *scorer, const char *folder, const char *custom,
                    struct asb_error *error)
{
    double probability;
    int result = load_runtime(scorer, folder, error);

    if (result < 0)
        return result;
    result = custom ? load_custom(scorer, custom, error) : load_ours(scorer, folder, error);
    /* A trial shows a wrong shape at once, and lets the runtime look around while it still may. */
    if (result == 0)
        result = asb_scorer_weigh(scorer, &(struct asb_token){scorer->tokenizer.unknown}, 1, 0,
                                  &probability, error);
    if (result < 0 && custom)
        return asb_fail_within(error, result, "cannot use the classifier in %s", custom);
    return result;
}

int asb_scorer_weigh(struct asb_scorer *scorer, const struct asb_token *tokens, size_t count,
                     size_t text_size, double *probability, struct asb_error *error)
{
    struct asb_tensor output;
    int result =
        asb_runtime_run(&scorer->runtime, &scorer->tokenizer, tokens, count, &output, error);

    if (result < 0)
        return result;
    return scorer->custom ? asb_labels_weigh(&scorer->labels, &output, probability, error)
                          : asb_head_weigh(&output, text_size, probability, error);
}
