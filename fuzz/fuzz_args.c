/* A call's arguments: parsing them, and that no test which permits is wider than it restricts. */
#include "decide/args.h"
#include "policy/details.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_test(const struct asb_args *args, struct asb_arg_test test)
{
    struct asb_details narrow = {.tests = &test, .test_count = 1};
    struct asb_details broad = {.broad = true, .tests = &test, .test_count = 1};

    if (asb_details_match_args(&narrow, args->value) &&
        !asb_details_match_args(&broad, args->value))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char globs[][16] = {"*@a", "a:*.b/*", "a *", "[ab]?\\*", "1", "true", "*"};
    static const char *const names[] = {"a", "a.k"};
    ASB_AUTO(asb_args_release) struct asb_args args = {0};
    struct asb_error error;

    if (asb_args_parse(&args, (const char *)data, size, &error) < 0)
        return 0;
    for (size_t i = 0; i < ASB_COUNT(names); i++) {
        for (size_t j = 0; j < ASB_COUNT(globs); j++)
            try_test(&args, (struct asb_arg_test){names[i], {(char *[]){globs[j], NULL}, 1}});
        try_test(&args, (struct asb_arg_test){names[i], .ranged = true, .least = 1, .most = 9});
    }
    return 0;
}
