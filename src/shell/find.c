/* find, whose arguments are a small language of their own. */
#include "shell/utilities.h"

#include <string.h>

#define RUNNING "-exec -execdir -ok -okdir"
#define PRINTING_TO_FILES "-fprint -fprint0 -fprintf -fls"
#define TAKING_VALUES                                                                              \
    "-name -iname -path -ipath -wholename -regex -iregex -lname -printf -newer -type -user "       \
    "-group -perm -size -mtime -mmin -maxdepth -mindepth"

/* With more roots than this, what is found is taken as unknown. */
enum {
    ROOTS_MAX = 8
};

struct search {
    struct asb_call roots;
    const struct asb_field *name; /* a pattern that all that is found so far must match */
    bool branches;                /* the expression is more than a conjunction */
};

/* What {} stands for below one root, as a glob. */
static struct asb_field found_below(struct asb_walk *walk, const struct search *search, size_t root,
                                    struct asb_span span)
{
    struct asb_field pieces[] = {
        root < search->roots.count ? search->roots.fields[root] : asb_field_text(walk, ".", span),
        asb_field_text(walk, "*", span),
        search->name ? *search->name : asb_field_text(walk, "", span),
    };
    size_t count = search->name && !search->branches ? 3 : 2;

    if (search->roots.count > ROOTS_MAX)
        pieces[0] = asb_field_text(walk, ASB_UNKNOWN_TEXT, span);

    struct asb_field found = asb_field_join(walk, (struct asb_call){pieces, count}, "/");
    found.traits = (found.traits & ~ASB_WORD_SPLITS) | ASB_WORD_GLOB;
    found.span = span;
    return found;
}

static size_t count_roots(const struct search *search)
{
    return search->roots.count == 0 || search->roots.count > ROOTS_MAX ? 1 : search->roots.count;
}

/* `action` starts with -exec. Returns how many more words belong to it. */
static size_t walk_action(struct asb_walk *walk, const struct search *search,
                          struct asb_call action, unsigned *taint)
{
    struct asb_location folder = walk->scope.folder;
    size_t end = 1;

    while (end < action.count && !asb_field_is(&action.fields[end], ";") &&
           !(asb_field_is(&action.fields[end], "+") && asb_field_is(&action.fields[end - 1], "{}")))
        end++;
    for (size_t root = 0; root < count_roots(search); root++) {
        struct asb_field found = found_below(walk, search, root, action.fields[0].span);
        struct asb_fields command = {0};

        if (strstr(action.fields[0].text.bytes, "dir")) {
            walk->scope.folder = asb_locate_unknown(walk);
            found = found_below(walk, &(struct search){{0}, search->name, search->branches}, 0,
                                found.span);
        }
        for (size_t i = 1; i < end; i++)
            asb_fields_add(walk, &command,
                           asb_field_replace(walk, &action.fields[i], "{}", &found));
        *taint |= asb_walk_call(walk, asb_fields_call(&command), ASB_LOOKUP_PROGRAMS).taint;
        walk->scope.folder = folder;
    }
    return end;
}

static size_t read_roots(struct asb_call call, struct search *search)
{
    size_t at = 1;

    while (at < call.count && asb_name_among(call.fields[at].text.bytes, "-H -L -P -O1 -O2 -O3 --"))
        at++;
    search->roots = (struct asb_call){call.fields + at, 0};
    for (; at < call.count; at++, search->roots.count++) {
        const char *text = call.fields[at].text.bytes;

        if (text[0] == '-' || asb_name_among(text, "( !"))
            break;
    }
    return at;
}

struct asb_stream asb_walk_find(struct asb_walk *walk, const struct asb_utility *program,
                                struct asb_call call)
{
    struct asb_stream output = asb_call_output(walk, call);
    struct search search = {0};
    size_t at = read_roots(call, &search);

    (void)program;
    asb_report_command(walk, call, false);
    for (size_t i = 0; i < search.roots.count; i++)
        asb_report_file(walk, &search.roots.fields[i], ASB_USE_LIST);
    for (; at < call.count; at++) {
        const struct asb_field *field = &call.fields[at];
        const struct asb_field *value = at + 1 < call.count ? field + 1 : NULL;
        const char *text = field->text.bytes;

        if (value && asb_name_among(text, TAKING_VALUES)) {
            search.name = strcmp(text, "-name") == 0 ? value : search.name;
            at++;
        } else if (asb_name_among(text, RUNNING)) {
            at += walk_action(walk, &search, asb_call_from(call, at), &output.taint);
        } else if (value && asb_name_among(text, PRINTING_TO_FILES)) {
            asb_report_file(walk, value, ASB_USE_WRITE);
        } else if (strcmp(text, "-delete") == 0) {
            for (size_t root = 0; root < count_roots(&search); root++) {
                struct asb_field found = found_below(walk, &search, root, output.span);

                asb_report_file(walk, &found, ASB_USE_WRITE);
            }
        } else {
            search.branches |= asb_name_among(text, "! -not -o -or ,");
        }
    }
    return output;
}
