/* Reading a program's arguments by its row in the table. */
#include "shell/utilities.h"

#include <string.h>

enum {
    OPTION_NAME_MAX = 48
};

static bool abbreviates(const char *name, const char *list)
{
    const char *found = list ? strstr(list, name) : NULL;

    return found && (found == list || found[-1] == ' ');
}

static enum asb_argument_kind kind_of(const struct asb_utility *program, const char *name)
{
    for (enum asb_argument_kind kind = 0; kind < ASB_OPERAND; kind++)
        if (program->options[kind] && asb_name_among(name, program->options[kind]))
            return kind;
    if (name[1] == '-' && (program->traits & ASB_UTILITY_ABBREVIATES))
        for (enum asb_argument_kind kind = 0; kind < ASB_OPERAND; kind++)
            if (abbreviates(name, program->options[kind]))
                return kind;
    return ASB_SWITCH_OTHER;
}

/* Finishes the current word, whose value starts at `start`. An empty one is in the next word. */
static void take_value(struct asb_option_reader *reader, struct asb_argument *argument,
                       size_t start, bool attached)
{
    argument->value = asb_field_from(&reader->call.fields[reader->next++], start);
    reader->letter = 0;
    if (!attached && argument->kind < ASB_OPTION_IN_PLACE && reader->next < reader->call.count)
        argument->value = reader->call.fields[reader->next++];
    argument->loose |= argument->value.traits & ASB_WORD_SPLITS;
}

static void read_long(struct asb_option_reader *reader, struct asb_argument *argument)
{
    const char *text = argument->value.text.bytes;
    size_t length = strcspn(text, "=");
    char name[OPTION_NAME_MAX] = "--";

    if (length < sizeof name)
        memcpy(name, text, length);
    argument->kind = length < sizeof name ? kind_of(reader->program, name) : ASB_SWITCH_OTHER;
    argument->loose = memchr(text, ASB_UNKNOWN, length);
    take_value(reader, argument, length + (text[length] == '='), text[length] == '=');
}

static void read_letter(struct asb_option_reader *reader, struct asb_argument *argument)
{
    char letter = argument->value.text.bytes[++reader->letter];
    bool last = reader->letter + 1 == argument->value.text.length;

    argument->kind = kind_of(reader->program, (char[]){'-', letter, '\0'});
    argument->loose = letter == ASB_UNKNOWN;
    if (argument->kind < ASB_SWITCH_RECURSIVE || last)
        take_value(reader, argument, reader->letter + 1, !last);
}

bool asb_read_argument(struct asb_option_reader *reader, struct asb_argument *argument)
{
    const struct asb_field *fields = reader->call.fields;

    if (!reader->ended && reader->next < reader->call.count &&
        asb_field_is(&fields[reader->next], "--")) {
        reader->ended = true;
        reader->next++;
    }
    if (reader->next >= reader->call.count) {
        argument->kind = ASB_SWITCH_OTHER;
        return false;
    }
    *argument = (struct asb_argument){ASB_OPERAND, fields[reader->next]};

    const char *text = argument->value.text.bytes;
    if (reader->ended || text[0] != '-' || text[1] == '\0') {
        argument->loose = argument->value.traits & ASB_WORD_SPLITS;
        reader->next++;
    } else if (text[1] == '-' || (reader->program->traits & ASB_UTILITY_SINGLE_DASH)) {
        read_long(reader, argument);
    } else {
        read_letter(reader, argument);
    }
    return true;
}
