/* Shared by the parts that read a call. */
#pragma once

#include "base/map.h"
#include "decide/tool_call.h"
#include "policy/tool_arguments.h"

enum asb_habit {
    ASB_HABIT_READS = 1 << 0,
    ASB_HABIT_WRITES = 1 << 1,
    ASB_HABIT_DISPLACES = 1 << 2, /* it moves or deletes */
    ASB_HABIT_FOLDERS = 1 << 3,   /* what it makes are folders */
    ASB_HABIT_FILES = 1 << 4,     /* its source and destination are files */
    ASB_HABIT_SHELL = 1 << 5,
    ASB_HABIT_KNOWN = 1 << 6,
};

/* What a tool's name says of it. */
struct asb_tool_kind {
    const char *names; /* a list for asb_name_among(), as is the next but one */
    unsigned habits;
    struct {
        const char *arguments;
        enum asb_meaning meaning;
    } own[2];
};

struct asb_tool_kind asb_tool_kind_of(const char *name);

/* A tool's name without what an agent puts before it to name its server. */
const char *asb_tool_own_name(const char *name);

enum asb_meaning asb_tool_meaning(const struct asb_tool_kind *kind, const char *argument);

/* Failure is sticky: add freely, then look at `status`. */
struct asb_tool_reader {
    struct asb_tool_call *call;
    const struct asb_context *context;
    struct asb_tool_kind kind;
    const char *folder; /* absolute */
    const char *method;
    struct asb_map seen;
    size_t spent; /* bytes of shell text, and of what is kept */
    int status;
    struct asb_error *error;
};

ASB_PRINTF(2, 3) void asb_reader_refuse(struct asb_tool_reader *reader, const char *format, ...);

/* Adds a copy, unless it is a file or place that the call has named already. `argv` may be NULL. */
void asb_reader_add(struct asb_tool_reader *reader, enum asb_deed_kind kind, unsigned traits,
                    const char *target, const char *const *argv);

/* Asked of JSON before it is parsed, when each value takes far more room than its text. */
bool asb_reader_has_too_many_values(const char *bytes, size_t length);

/* Adds all that the members of an object name. */
void asb_reader_arguments(struct asb_tool_reader *reader, struct json_t *arguments);

/* Makes a name absolute, keeping its "..". Refuses the call and returns false if it is too long. */
bool asb_reader_locate(struct asb_tool_reader *reader, const char *name, char path[PATH_MAX]);

/* `habits` says whether it is read, written or both. */
void asb_reader_file(struct asb_tool_reader *reader, const char *name, unsigned habits,
                     unsigned traits);
/* The same, for a name that no tool would tidy. */
void asb_reader_exact_file(struct asb_tool_reader *reader, const char *name, unsigned habits,
                           unsigned traits);
/* Appends the text without the white space around it, as any language would trim it. */
void asb_reader_trim(struct asb_buffer *out, const char *text, size_t length);
/* In tool_call_patch.c. */
void asb_reader_patch(struct asb_tool_reader *reader, const char *text);

/* If the text has a scheme: adds the file or place that it leads to, if any, and returns true. */
bool asb_reader_uri(struct asb_tool_reader *reader, const char *text, unsigned habits,
                    unsigned traits);

/* The same, taking text without a scheme to start with a host. */
void asb_reader_url(struct asb_tool_reader *reader, const char *text, const char *scheme,
                    unsigned traits);

/* [USER@]HOST[:PORT], where `port` stands in for a missing one. */
void asb_reader_host(struct asb_tool_reader *reader, const char *text, size_t length, unsigned port,
                     unsigned traits);

void asb_reader_command(struct asb_tool_reader *reader, const char *const *argv);
void asb_reader_shell_text(struct asb_tool_reader *reader, const char *text);

/* Adds the places that a program such as curl would reach. */
void asb_reader_client(struct asb_tool_reader *reader, const char *const *argv);
