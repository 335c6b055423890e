#include "policy/details.h"

#include "base/path.h"
#include "policy/actions.h"
#include "policy/glob.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ARGS,
    ONLY_ARGS,
    METHOD,
    PROGRAM,
};

bool asb_number_parse(const char *text, double *number)
{
    char *end;

    if (text[strspn(text, "+-.0123456789eE")] != '\0')
        return false;
    *number = strtod(text, &end);
    return end > text && *end == '\0' && isfinite(*number);
}

int asb_globs_read(const struct asb_node *node, const char *name, struct asb_list *globs,
                   struct asb_error *error)
{
    int result = asb_field_list(node, name, globs, error);

    if (result == 0 && node && globs->count == 0)
        return asb_fail_at(error, node->origin, "%.60s is empty; list a value, or remove it", name);
    for (size_t i = 0; result == 0 && node && i < globs->count; i++) {
        const char *glob = globs->items[i];

        result = glob[0] == '!' ? asb_fail(error, EINVAL,
                                           "a condition has no exceptions; use "
                                           "unless, or write \\! for the character")
                                : asb_glob_check(glob, error);
        if (result < 0)
            asb_fail_in_entry(error, result, node->origin, glob);
    }
    return result;
}

static int read_bound(const struct asb_node *node, const char *name, double *bound,
                      struct asb_error *error)
{
    const char *text = NULL;
    int result = asb_field_string(node, name, &text, error);

    if (text && !asb_number_parse(text, bound))
        return asb_fail_at(error, node->origin, "%s is '%.60s'; write a number, such as 100 or 0.5",
                           name, text);
    return result;
}

static int read_test(struct asb_arg_test *test, const struct asb_node *node,
                     struct asb_error *error)
{
    static const char *const names[] = {"is", "min", "max", "optional", NULL};
    const struct asb_node *fields[ASB_COUNT(names)];

    if (node->kind != ASB_NODE_MAPPING)
        return asb_globs_read(node, test->name, &test->globs, error);
    *test = (struct asb_arg_test){test->name, .least = -INFINITY, .most = INFINITY};
    if (asb_fields_read(node, "a test of an argument (join nested names with dots)", names, 0,
                        fields, error) < 0 ||
        asb_globs_read(fields[0], "is", &test->globs, error) < 0 ||
        read_bound(fields[1], "min", &test->least, error) < 0 ||
        read_bound(fields[2], "max", &test->most, error) < 0 ||
        asb_field_flag(fields[3], "optional", &test->optional, error) < 0)
        return -EINVAL;
    test->ranged = fields[1] || fields[2];
    if (test->ranged == (fields[0] != NULL))
        return asb_fail_at(error, node->origin, "test '%.60s' either with is, or with min and max",
                           test->name);
    if (test->least > test->most)
        return asb_fail_at(error, node->origin, "min is above max; swap them");
    return 0;
}

static int read_tests(struct asb_details *details, const struct asb_node *node,
                      struct asb_error *error)
{
    int result = 0;

    if (node->kind != ASB_NODE_MAPPING || node->count == 0)
        return asb_fail_at(error, node->origin,
                           "args must be names and values, such as {to: \"*@example.com\"}");
    details->tests = calloc(node->count / 2, sizeof *details->tests);
    if (!details->tests)
        return asb_fail_system(error, ENOMEM, "cannot keep args");
    for (size_t i = 0; result == 0 && i < node->count; i += 2) {
        struct asb_arg_test *test = &details->tests[details->test_count++];

        test->name = node->children[i]->text;
        result = read_test(test, node->children[i + 1], error);
    }
    return result;
}

int asb_details_read(struct asb_details *details, const struct asb_node *const *fields,
                     unsigned kinds, struct asb_error *error)
{
    const struct asb_node *about_args = fields[ARGS] ? fields[ARGS] : fields[ONLY_ARGS];

    if (about_args && (kinds & ~ASB_KINDS_CALL))
        return asb_fail_at(error, about_args->origin,
                           "only tool.call and app.call have args; a command's arguments go in "
                           "its target");
    if (fields[METHOD] && kinds != ASB_KIND(HTTP_REQUEST))
        return asb_fail_at(error, fields[METHOD]->origin,
                           "only http.request has a method; remove it, or the other actions");
    if (fields[ONLY_ARGS] && details->broad)
        return asb_fail_at(error, fields[ONLY_ARGS]->origin,
                           "here one more argument would get round the rule; use only_args in the "
                           "condition that lets the call through");
    details->closed = fields[ONLY_ARGS];
    int result = fields[ARGS] ? read_tests(details, fields[ARGS], error) : 0;
    if (result == 0)
        result = asb_field_list(fields[ONLY_ARGS], "only_args", &details->only, error);
    if (result == 0)
        result = asb_globs_read(fields[METHOD], "method", &details->methods, error);
    if (result == 0)
        result = asb_globs_read(fields[PROGRAM], "program", &details->programs, error);
    return result;
}

bool asb_details_match_method(const struct asb_details *details, const char *method)
{
    for (size_t i = 0; method && i < details->methods.count; i++)
        if (asb_glob_match_any_case(details->methods.items[i], method, strlen(method)))
            return true;
    return details->methods.count == 0 || (!method && details->broad);
}

bool asb_details_match_program(const struct asb_details *details, const char *program)
{
    for (size_t i = 0; program && i < details->programs.count; i++) {
        const char *glob = details->programs.items[i];
        const char *name = strchr(glob, '/') ? program : asb_path_name(program);

        if (asb_glob_match(glob, name, strlen(name)))
            return true;
    }
    return details->programs.count == 0 || (!program && details->broad);
}

void asb_details_release(struct asb_details *details)
{
    for (size_t i = 0; i < details->test_count; i++)
        asb_list_release(&details->tests[i].globs);
    free(details->tests);
    asb_list_release(&details->only);
    asb_list_release(&details->methods);
    asb_list_release(&details->programs);
    *details = (struct asb_details){0};
}
