/*
 * text_windows tokens|sentences|passages TOKENIZER < TEXTS
 * Reads texts, each after a line with its size. Prints a line of JSON for each: its token ids, or
 * its windows as [start, end, ids...]. Training uses it too, so as to see just what the helper
 * sees.
 */
#include "base/cleanup.h"
#include "base/file.h"
#include "classifier/windows.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static int print_window(void *context, const struct asb_token *tokens, size_t count)
{
    size_t *printed = context;

    printf("%s[%u,%u", (*printed)++ ? "," : "", tokens[0].start, tokens[count - 1].end);
    for (size_t i = 0; i < count; i++)
        printf(",%d", tokens[i].id);
    putchar(']');
    return 0;
}

static int print_text(const struct asb_tokenizer *tokenizer, const char *mode, const char *text,
                      size_t length)
{
    ASB_AUTO(asb_tokens_release) struct asb_tokens tokens = {0};
    size_t printed = 0;
    size_t covered;
    struct asb_windows windows = {tokenizer, strcmp(mode, "sentences") == 0, 0, print_window,
                                  &printed};

    putchar('[');
    int result = strcmp(mode, "tokens") == 0 ? asb_tokenize(tokenizer, text, 0, length, &tokens)
                                             : asb_windows_walk(&windows, text, length, &covered);
    for (size_t i = 0; i < tokens.count; i++)
        printf("%s%d", i ? "," : "", tokens.items[i].id);
    puts("]");
    return result;
}

int main(int argc, char **argv)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer json = {0};
    ASB_AUTO(asb_tokenizer_release) struct asb_tokenizer tokenizer = {0};
    struct asb_error error;
    char line[32];

    if (argc != 3 || asb_read_file(AT_FDCWD, argv[2], &json) < 0)
        return 2;
    if (asb_tokenizer_load(&tokenizer, asb_buffer_text(&json), json.length, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    while (fgets(line, sizeof line, stdin)) {
        size_t length = strtoul(line, NULL, 10);
        ASB_AUTO_FREE char *text = malloc(length ? length : 1);

        if (!text || fread(text, 1, length, stdin) != length ||
            print_text(&tokenizer, argv[1], text, length) < 0)
            return 1;
    }
    return 0;
}
