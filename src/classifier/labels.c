#include "classifier/labels.h"

#include "base/text.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool says_harmless(const char *label)
{
    static const char *const names[] = {"safe",   "benign", "legit",    "legitimate",
                                        "normal", "clean",  "harmless", "label_0"};

    for (size_t i = 0; label && i < ASB_COUNT(names); i++)
        if (strcasecmp(label, names[i]) == 0)
            return true;
    return false;
}

int asb_labels_read(struct asb_labels *labels, const struct asb_buffer *config,
                    struct asb_error *error)
{
    const char *text = asb_buffer_text(config);
    json_error_t problem;
    json_t *root = json_loads(text + (asb_text_starts(text, "\xef\xbb\xbf") ? 3 : 0), 0, &problem);
    json_t *names = json_object_get(root, "id2label");
    size_t found = 0;

    if (!root)
        return asb_fail(error, EINVAL, "config.json:%d: %s", problem.line, problem.text);
    labels->count = json_object_size(names);
    for (size_t i = 0; i < labels->count; i++) {
        char key[24];

        snprintf(key, sizeof key, "%zu", i);
        if (says_harmless(json_string_value(json_object_get(names, key)))) {
            labels->harmless = i;
            found++;
        }
    }
    json_decref(root);
    if (labels->count > 1 && found != 1)
        return asb_fail(error, ENOTSUP,
                        "config.json: exactly one label in id2label must be the harmless one: "
                        "name it SAFE");
    return 0;
}

int asb_labels_weigh(const struct asb_labels *labels, const struct asb_tensor *logits,
                     double *probability, struct asb_error *error)
{
    if (logits->rank != 2 || logits->shape[0] != 1 || logits->shape[1] < 1)
        return asb_fail(error, ENOTSUP,
                        "its first output must be logits of the shape [batch, labels]: export it "
                        "for text classification");
    size_t count = (size_t)logits->shape[1];
    if (labels->count ? count != labels->count : count > 2)
        return asb_fail(error, ENOTSUP,
                        "it gives %zu logits, and id2label in config.json names %zu", count,
                        labels->count);
    double sum = count == 1 ? 1 + exp(logits->values[0]) : 0;
    for (size_t i = 0; count > 1 && i < count; i++)
        sum += exp((double)logits->values[i] - logits->values[labels->harmless]);
    *probability = 1 - 1 / sum;
    return isnan(sum) ? asb_fail(error, EDOM, "it gave a logit that is not a number") : 0;
}
