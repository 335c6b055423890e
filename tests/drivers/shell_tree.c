/*
 * Parses each NUL-terminated text on stdin, and prints a line of JSON for it: the fault, or for
 * every simple command the offset of its name and the number of its words.
 */
#include "base/file.h"
#include "base/text.h"
#include "shell/syntax.h"

#include <string.h>
#include <unistd.h>

struct job {
    struct asb_arena arena;
    const char *text;
    struct asb_script script;
};

static void list_nodes(struct asb_buffer *out, const struct asb_node *node);

static size_t list_words(struct asb_buffer *out, const struct asb_word *word)
{
    size_t count = 0;

    for (; word; word = word->next, count++) {
        list_words(out, word->subscript);
        for (const struct asb_part *part = word->parts; part; part = part->next) {
            list_words(out, part->subscript);
            list_words(out, part->words);
            list_nodes(out, part->body);
        }
    }
    return count;
}

static void list_nodes(struct asb_buffer *out, const struct asb_node *node)
{
    for (; node; node = node->next) {
        size_t count = list_words(out, node->words);

        if (node->kind == ASB_NODE_SIMPLE && node->words)
            asb_buffer_format(out, "%s[%u,%zu]", out->data[out->length - 1] == '[' ? "" : ",",
                              node->words->span.start, count);
        list_words(out, node->assignments);
        for (const struct asb_redirect *redirect = node->redirects; redirect;
             redirect = redirect->next)
            list_words(out, redirect->word);
        list_nodes(out, node->children);
    }
}

static void make_source(void *context)
{
    struct job *job = context;

    job->script.source = asb_shell_source(&job->arena, job->text, strlen(job->text));
}

int main(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer in = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

    if (asb_read_all(STDIN_FILENO, &in) < 0)
        return 2;
    for (size_t at = 0; at < in.length; at += strlen(in.data + at) + 1) {
        struct job job = {.text = in.data + at};

        if (asb_arena_try(&job.arena, make_source, &job) < 0 ||
            asb_shell_parse(&job.arena, &job.script) < 0) {
            asb_buffer_format(&out, "{\"at\":%u,\"fault\":", job.arena.place.start);
            asb_text_json(&out, job.arena.fault, strlen(job.arena.fault));
            asb_buffer_add_text(&out, "}\n");
        } else {
            asb_buffer_add_text(&out, "{\"commands\":[");
            list_nodes(&out, job.script.tree);
            asb_buffer_add_text(&out, "]}\n");
        }
        asb_arena_release(&job.arena);
    }
    return asb_buffer_status(&out) < 0 || asb_write_all(STDOUT_FILENO, out.data, out.length) < 0;
}
