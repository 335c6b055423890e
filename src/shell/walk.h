/*
 * What the parts of the analysis share. It walks the tree as the shell would, with values that may
 * be partly unknown. Wherever the shell could have gone two ways, what differs becomes unknown.
 */
#pragma once

#include "shell/analysis.h"
#include "shell/syntax.h"

/* Where a value or a stream came from. */
enum asb_taint {
    ASB_TAINT_DOWNLOADED = 1 << 0,
    ASB_TAINT_DECODED = 1 << 1,
    ASB_TAINT_SECRET = 1 << 2,
    ASB_TAINT_SHELL = 1 << 3, /* a shell that takes its commands from elsewhere */
};

enum asb_stream_kind {
    ASB_STREAM_PIPE, /* unknown bytes */
    ASB_STREAM_TEXT,
    ASB_STREAM_FILE, /* a file, or whatever the outermost command was given */
};

struct asb_stream {
    enum asb_stream_kind kind;
    unsigned taint;
    struct asb_source text;
    struct asb_span span; /* of what produces it */
};

/* A word after expansion. */
struct asb_field {
    struct asb_source text; /* followed by a NUL */
    struct asb_span span;
    unsigned traits;
    unsigned taint;
    const struct asb_stream *feed;  /* what <(...) yields */
    const struct asb_fields *array; /* the elements of name=(...) */
};

struct asb_fields {
    struct asb_field *items;
    size_t count;
    size_t capacity;
};

struct asb_function {
    struct asb_function *next;
    const struct asb_node *definition;
    bool called;
    bool implicit;   /* the shell may call it unasked */
    unsigned active; /* calls under way */
};

enum asb_binding_kind {
    ASB_BINDING_VARIABLE,
    ASB_BINDING_FUNCTION,
    ASB_BINDING_NEW_SHELL, /* older bindings are seen only if they are exported */
};

enum asb_binding_flag {
    ASB_BOUND_KNOWN = 1 << 0, /* a variable has `values`; a function surely exists */
    ASB_BOUND_EXPORTED = 1 << 1,
    ASB_BOUND_LOCAL = 1 << 2,
    ASB_BOUND_FIXED = 1 << 3, /* an attribute makes later assignments fail or change their value */
};

/* Bindings never change, so a copy of the scope is a snapshot. */
struct asb_binding {
    const struct asb_binding *next;
    uint64_t filter; /* a bit for the name of this binding and of each older one */
    enum asb_binding_kind kind;
    const char *name;
    unsigned flags;
    unsigned taint;
    struct asb_fields values;
    struct asb_function *function; /* NULL once it is unset */
};

struct asb_folder_stack {
    const struct asb_folder_stack *next;
    struct asb_location folder;
};

struct asb_scope {
    const struct asb_binding *bindings;
    const struct asb_binding *arguments; /* $1 and on; NULL if unknown */
    bool opaque;                         /* any variable may change unseen */
    struct asb_location folder;
    struct asb_location previous;
    const struct asb_folder_stack *pushed;
};

struct asb_walk {
    struct asb_arena *arena;
    const struct asb_shell_observer *observer;
    struct asb_scope scope;
    struct asb_stream input;
    struct asb_function *functions; /* every definition met in this shell, newest first */
    const char *tested; /* the path that "test -f" or the like last asked about, or NULL */
    unsigned depth;
    unsigned repeats; /* how often enclosing loops repeat what is being walked */
    unsigned jumps;   /* how many times return, break and continue were met */
    bool detached;    /* in a pipeline that runs in the background */
    bool maybe_dash;  /* the shell may not be bash */
};

/* A command's words. There is at least one. */
struct asb_call {
    const struct asb_field *fields;
    size_t count;
};

enum asb_lookup {
    ASB_LOOKUP_ALL,
    ASB_LOOKUP_NO_FUNCTIONS,
    ASB_LOOKUP_PROGRAMS,
};

/* flow.c. Each returns what is written to standard output. */

struct asb_stream asb_walk_node(struct asb_walk *walk, const struct asb_node *node);
struct asb_stream asb_walk_subshell(struct asb_walk *walk, const struct asb_node *node);
struct asb_stream asb_walk_function(struct asb_walk *walk, struct asb_function *function,
                                    struct asb_call call);

/* Judges the functions that nothing was seen to call, since something unseen may. */
void asb_walk_uncalled(struct asb_walk *walk);

/* Goes one level deeper. The caller decrements `depth` afterwards. */
void asb_walk_descend(struct asb_walk *walk, struct asb_span span);

/* calls.c */

struct asb_stream asb_walk_simple(struct asb_walk *walk, const struct asb_node *node);
struct asb_stream asb_walk_call(struct asb_walk *walk, struct asb_call call,
                                enum asb_lookup lookup);

/* Reports the files, and changes `input` if they redirect it. */
void asb_walk_redirects(struct asb_walk *walk, const struct asb_redirect *redirects);

void asb_report_command(struct asb_walk *walk, struct asb_call call, bool transparent);
void asb_report_concern(struct asb_walk *walk, enum asb_concern concern, const char *reason,
                        struct asb_span span);

/* The call from word number `first` on. It may have no words. */
struct asb_call asb_call_from(struct asb_call call, size_t first);
struct asb_span asb_call_span(struct asb_call call);

/* Unknown output, tainted by the call's words and input. */
struct asb_stream asb_call_output(const struct asb_walk *walk, struct asb_call call);

/* builtins.c: returns false if the call names no builtin. */
bool asb_walk_builtin(struct asb_walk *walk, struct asb_call call, struct asb_stream *output);

/* printing.c */
struct asb_stream asb_walk_echo(struct asb_walk *walk, struct asb_call call);
struct asb_stream asb_walk_printf(struct asb_walk *walk, struct asb_call call);

/* scripts.c: shell text within shell text. */

/* Walks `code` in the current shell. */
struct asb_stream asb_walk_code(struct asb_walk *walk, const struct asb_field *code);

/* Walks `code` in a new shell that may be bash or dash. `arguments` start with $0. */
struct asb_stream asb_walk_new_shell(struct asb_walk *walk, const struct asb_field *code,
                                     struct asb_call arguments, bool surely_bash);

/* A shell that reads its commands from `script`, or from standard input if that is NULL. */
struct asb_stream asb_walk_script(struct asb_walk *walk, struct asb_call call,
                                  const struct asb_field *script, struct asb_call arguments);
struct asb_stream asb_walk_source(struct asb_walk *walk, struct asb_call call);

/* What a program would read as its script. It is reported if it is a file. */
struct asb_stream asb_script_stream(struct asb_walk *walk, const struct asb_field *script);

/* expand.c */

/* Adds the fields that the word becomes. */
void asb_expand_word(struct asb_walk *walk, const struct asb_word *word, struct asb_fields *out);

/* Without braces, splitting or globbing. An assignment becomes "name=value". */
struct asb_field asb_expand_whole(struct asb_walk *walk, const struct asb_word *word);

/* Returns the expression's taint. */
unsigned asb_expand_arithmetic(struct asb_walk *walk, const struct asb_word *expression);

/* fields.c */

struct asb_field asb_field_of(struct asb_source text, struct asb_span span, unsigned taint);
struct asb_field asb_field_text(struct asb_walk *walk, const char *text, struct asb_span span);
struct asb_field asb_field_from(const struct asb_field *field, size_t start);
bool asb_field_is(const struct asb_field *field, const char *text);

/* The call's words, with `separator` between them. */
struct asb_field asb_field_join(struct asb_walk *walk, struct asb_call call, const char *separator);

/* `field` with `value` in place of every `marker`. */
struct asb_field asb_field_replace(struct asb_walk *walk, const struct asb_field *field,
                                   const char *marker, const struct asb_field *value);

/* Splits at blanks outside quotes, as env -S and xargs do. False if the text is not that simple. */
bool asb_field_split(struct asb_walk *walk, const struct asb_field *field, struct asb_fields *out);

void asb_fields_add(struct asb_walk *walk, struct asb_fields *fields, struct asb_field field);
void asb_fields_add_call(struct asb_walk *walk, struct asb_fields *fields, struct asb_call call);
struct asb_call asb_fields_call(const struct asb_fields *fields);

/* scope.c */

/* Returns a binding with no name if nothing was ever bound. */
struct asb_binding asb_scope_find(struct asb_walk *walk, enum asb_binding_kind kind,
                                  const char *name);
void asb_scope_bind(struct asb_walk *walk, struct asb_binding binding);

/* Gives a variable `values`, or an unknown value if that is NULL. It adds `flags` to its own. */
void asb_scope_set(struct asb_walk *walk, const char *name, const struct asb_fields *values,
                   unsigned flags, unsigned taint);

/* Carries out "name=value" or "name+=value". Any other word makes the name in it unknown. */
void asb_scope_assign(struct asb_walk *walk, const struct asb_field *assignment, unsigned flags);

/* Makes every variable that an arithmetic expression names unknown. */
void asb_scope_forget_names(struct asb_walk *walk, const struct asb_field *expression);

void asb_scope_set_arguments(struct asb_walk *walk, struct asb_call arguments);

/* Makes unknown the variables with all of `flags` that were bound since `base`. */
void asb_scope_forget(struct asb_walk *walk, const struct asb_binding *base, unsigned flags);

/* What happened since `base` may not have. Returns whether anything known then is now in doubt. */
bool asb_scope_doubt(struct asb_walk *walk, const struct asb_scope *base);

/* paths.c */

struct asb_location asb_locate(struct asb_walk *walk, struct asb_location folder, const char *name);
struct asb_location asb_locate_unknown(struct asb_walk *walk);

/* Where `cd` would lead. */
struct asb_location asb_locate_folder(struct asb_walk *walk, const struct asb_field *name);

/* Notes the file, if `test` is an operator such as -f that asks whether it is there. */
void asb_note_tested(struct asb_walk *walk, const struct asb_field *test,
                     const struct asb_field *name);

/* Reports a use of the file that `name` names in the current folder. Returns its taint. */
unsigned asb_report_file(struct asb_walk *walk, const struct asb_field *name, unsigned use);

/* threats.c */

/* Reports code that was downloaded or decoded, and returns whether it was. */
bool asb_check_payload(struct asb_walk *walk, unsigned taint, struct asb_span span);

/* Looks at a program in another language. */
void asb_check_foreign_code(struct asb_walk *walk, struct asb_source code, struct asb_span span);

/* Looks at what is sent over the network. */
void asb_check_upload(struct asb_walk *walk, unsigned taint, struct asb_span span);

/* Looks at a value that bash may evaluate as arithmetic. */
void asb_check_subscript(struct asb_walk *walk, const struct asb_field *value);

/* As asb_check_subscript(), and at the variables whose value bash runs. */
void asb_check_assignment(struct asb_walk *walk, const char *name,
                          const struct asb_field *assignment);

bool asb_is_secret_variable(const char *name);
