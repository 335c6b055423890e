#include "scan/scrubber.h"

#include "scan/shapes.h"

#include <errno.h>
#include <stdlib.h>

static int add_rules(struct asb_scrubber *scrubber, const struct asb_list *values)
{
    struct asb_needles *needles = &scrubber->needles;
    int result = 0;

    for (size_t i = 0; result == 0 && i < asb_shape_count; i++)
        result = asb_prefilter_add(&scrubber->filter, asb_shapes[i].prefix, i);
    for (size_t i = 0; result == 0 && values && i < values->count; i++)
        result = asb_needles_add(needles, values->items[i]);
    for (size_t i = 0; result == 0 && i < needles->count; i++)
        result = asb_needle_file(needles, i, &scrubber->filter, asb_shape_count + i);
    return result;
}

static int add_patterns(struct asb_scrubber *scrubber, const struct asb_list *patterns,
                        struct asb_error *error)
{
    if (patterns->count > ASB_PATTERNS_MOST)
        return asb_fail(error, EINVAL, "redact_patterns has %zu entries; the limit is %d",
                        patterns->count, ASB_PATTERNS_MOST);
    for (size_t i = 0; i < patterns->count; i++) {
        /* By number, since a pattern may be the secret itself. */
        int result = asb_pattern_compile(patterns->items[i],
                                         &scrubber->patterns[scrubber->pattern_count++], error);

        if (result < 0)
            return asb_fail_within(error, result, "entry %zu of redact_patterns", i + 1);
    }
    return 0;
}

int asb_scrubber_new(const struct asb_list *values, const struct asb_list *patterns,
                     struct asb_scrubber **scrubber, struct asb_error *error)
{
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *made = calloc(1, sizeof *made);
    int result = made ? add_rules(made, values) : -ENOMEM;

    if (result < 0)
        return asb_fail_system(error, result, "cannot prepare to remove secrets");
    if (patterns && (result = add_patterns(made, patterns, error)) < 0)
        return result;
    made->filter.engine = asb_prefilter_best_engine();
    *scrubber = made;
    made = NULL;
    return 0;
}

void asb_scrubber_free(struct asb_scrubber **scrubber)
{
    if (!*scrubber)
        return;
    for (size_t i = 0; i < (*scrubber)->pattern_count; i++)
        pcre2_code_free((*scrubber)->patterns[i]);
    asb_prefilter_release(&(*scrubber)->filter);
    asb_needles_release(&(*scrubber)->needles);
    free(*scrubber);
    *scrubber = NULL;
}
