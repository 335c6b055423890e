/* Programs that read, write and send files. */
#include "base/path.h"
#include "base/text.h"
#include "shell/utilities.h"

#include <string.h>

struct tool {
    struct asb_walk *walk;
    const struct asb_utility *program;
    struct asb_call call;
    struct asb_fields operands;
    /* The last value of each kind of option, if `text.bytes` is set. */
    struct asb_field target;
    struct asb_field archive;
    struct asb_field folder;
    unsigned seen;  /* a bit for each kind of option */
    unsigned taint; /* of all that it reads */
    bool remote;    /* it copies to another host */
};

static bool has(const struct tool *tool, enum asb_argument_kind kind)
{
    return tool->seen & (1U << kind);
}

static void use(struct tool *tool, const struct asb_field *name, unsigned how)
{
    unsigned taint = asb_report_file(tool->walk, name, how);

    tool->taint |= how & ASB_USE_READ ? taint : 0;
}

static void use_operands(struct tool *tool, size_t first, size_t end, unsigned how)
{
    for (size_t i = first; i < end && i < tool->operands.count; i++)
        use(tool, &tool->operands.items[i], how);
}

/* A name with no extension may well be a folder's. */
static unsigned folder_if_likely(const struct tool *tool, const struct asb_field *name)
{
    const char *last = asb_path_name(name->text.bytes);

    return has(tool, ASB_SWITCH_RECURSIVE) || !last[0] || !strchr(last + 1, '.')
               ? ASB_USE_MAYBE_FOLDER
               : 0;
}

/* curl's @file, name@file, name=@file and name=<file, any of which may end with ;type=... */
static void use_data(struct tool *tool, const struct asb_field *value)
{
    const char *text = value->text.bytes;
    size_t at = strcspn(text, "=@ {");

    at += text[at] == '=';
    if (text[at] != '@' && text[at] != '<')
        return;

    struct asb_draft name = {tool->walk->arena};
    asb_draft_add(&name, asb_source_slice(value->text, at + 1, at + strcspn(text + at, ";")));

    struct asb_field file = *value;
    file.text = asb_draft_finish(&name);
    use(tool, &file, ASB_USE_READ);
}

static void take_argument(struct tool *tool, const struct asb_argument *argument)
{
    const struct asb_field *value = &argument->value;

    tool->seen |= 1U << argument->kind;
    if (argument->kind != ASB_OPTION_LOGIN)
        tool->taint |= value->taint;
    switch (argument->kind) {
    case ASB_OPERAND:
        /* BSD's sed -i '' leaves an empty word, which is neither a script nor a file. */
        if (value->text.length > 0 || !has(tool, ASB_OPTION_IN_PLACE))
            asb_fields_add(tool->walk, &tool->operands, *value);
        break;
    case ASB_OPTION_READ:
    case ASB_OPTION_PATTERN_FILE:
        asb_report_file(tool->walk, value, ASB_USE_READ);
        break;
    case ASB_OPTION_WRITE:
        use(tool, value, ASB_USE_WRITE);
        break;
    case ASB_OPTION_UPLOAD:
        use(tool, value, ASB_USE_READ);
        break;
    case ASB_OPTION_DATA:
        use_data(tool, value);
        break;
    case ASB_OPTION_TARGET:
        tool->target = *value;
        break;
    case ASB_OPTION_ARCHIVE:
        tool->archive = *value;
        break;
    case ASB_OPTION_FOLDER:
        tool->folder = *value;
        break;
    case ASB_OPTION_CODE:
        asb_check_upload(tool->walk, ASB_TAINT_SHELL, asb_call_span(tool->call));
        break;
    default:
        break;
    }
}

static bool is_remote(const struct tool *tool, const struct asb_field *name)
{
    return (tool->program->traits & ASB_UTILITY_NETWORK) &&
           name->text.bytes[strcspn(name->text.bytes, ":/")] == ':';
}

/* The name that `source` gets in `folder`. */
static struct asb_field name_within(struct tool *tool, const struct asb_field *folder,
                                    const struct asb_field *source)
{
    const char *name = asb_path_name(source->text.bytes);
    struct asb_field pieces[] = {*folder,
                                 asb_field_from(source, (size_t)(name - source->text.bytes))};

    if (name[0] == ASB_HOME || asb_name_among(name, ".."))
        pieces[1] = asb_field_text(tool->walk, ASB_UNKNOWN_TEXT, source->span);

    struct asb_field joined = asb_field_join(tool->walk, (struct asb_call){pieces, 2}, "/");
    joined.span = folder->span;
    return joined;
}

static void use_source(struct tool *tool, const struct asb_field *source,
                       const struct asb_field *destination)
{
    struct asb_walk *walk = tool->walk;
    struct asb_location folder = walk->scope.folder;

    if (tool->program->operands == ASB_OPERANDS_MOVE) {
        use(tool, source, ASB_USE_WRITE | ASB_USE_DISPLACE | folder_if_likely(tool, source));
        return;
    }
    /* What a symbolic link holds is read from where the link lies. */
    if (has(tool, ASB_SWITCH_SYMBOLIC))
        walk->scope.folder = asb_locate(walk, asb_locate_folder(walk, destination), "..");
    if (!is_remote(tool, source))
        use(tool, source, ASB_USE_READ | folder_if_likely(tool, source));
    walk->scope.folder = folder;
}

static void use_copies(struct tool *tool)
{
    const struct asb_field *sources = tool->operands.items;
    size_t count = tool->operands.count;
    struct asb_field target = tool->target;
    bool links = tool->program->operands == ASB_OPERANDS_LINK;

    if (!target.text.bytes && count == 1 && links)
        target = asb_field_text(tool->walk, ".", sources->span);
    else if (!target.text.bytes && count > 1)
        target = sources[--count];
    if (!target.text.bytes || target.text.length == 0) {
        use_operands(tool, 0, count, ASB_USE_READ | ASB_USE_MAYBE_FOLDER);
        return;
    }

    const char *last = asb_path_name(target.text.bytes);
    bool folder = has(tool, ASB_OPTION_TARGET) || count > 1 || last[0] == '\0' ||
                  asb_name_among(last, ". .. " ASB_HOME_TEXT);
    tool->remote = is_remote(tool, &target);
    for (size_t i = 0; i < count; i++) {
        struct asb_field within = name_within(tool, &target, &sources[i]);
        unsigned how = ASB_USE_WRITE | (links ? ASB_USE_DISPLACE : 0);

        use_source(tool, &sources[i], folder ? &within : &target);
        if (tool->remote)
            continue;
        if (!folder)
            use(tool, &target, how | folder_if_likely(tool, &target));
        if (folder || folder_if_likely(tool, &target))
            use(tool, &within,
                how | folder_if_likely(tool, &within) | (folder ? 0 : ASB_USE_GUESS));
    }
}

static void use_tar(struct tool *tool)
{
    bool creates = has(tool, ASB_SWITCH_CREATE);

    if (tool->archive.text.bytes)
        use(tool, &tool->archive, creates ? ASB_USE_WRITE : ASB_USE_READ);
    if (tool->folder.text.bytes && has(tool, ASB_SWITCH_EXTRACT))
        tool->target = tool->folder;
    if (tool->folder.text.bytes && creates)
        tool->walk->scope.folder = asb_locate_folder(tool->walk, &tool->folder);
    if (creates)
        use_operands(tool, 0, SIZE_MAX, ASB_USE_READ | ASB_USE_MAYBE_FOLDER);
}

/* Operands such as if=FILE, whose prefix says what they are. */
static void use_prefixed(struct tool *tool)
{
    static const struct {
        enum asb_operands operands;
        unsigned use; /* 0 if it names a program to connect */
        const char *prefix;
    } prefixes[] = {
        {ASB_OPERANDS_DD, ASB_USE_READ, "if="},       {ASB_OPERANDS_DD, ASB_USE_WRITE, "of="},
        {ASB_OPERANDS_URLS, ASB_USE_READ, "file://"}, {ASB_OPERANDS_SOCAT, ASB_USE_READ, "file:"},
        {ASB_OPERANDS_SOCAT, ASB_USE_READ, "open:"},  {ASB_OPERANDS_SOCAT, 0, "exec:"},
        {ASB_OPERANDS_SOCAT, 0, "system:"},           {ASB_OPERANDS_SOCAT, 0, "shell:"},
    };

    for (size_t i = 0; i < tool->operands.count; i++) {
        const struct asb_field *operand = &tool->operands.items[i];

        for (size_t j = 0; j < ASB_COUNT(prefixes); j++) {
            size_t length = strlen(prefixes[j].prefix);

            if (prefixes[j].operands != tool->program->operands ||
                strncasecmp(operand->text.bytes, prefixes[j].prefix, length) != 0)
                continue;

            struct asb_field name = asb_field_from(operand, length);
            if (prefixes[j].operands == ASB_OPERANDS_URLS)
                asb_report_file(tool->walk, &name, prefixes[j].use);
            else if (prefixes[j].use)
                use(tool, &name, prefixes[j].use);
            else
                tool->taint |= ASB_TAINT_SHELL;
        }
    }
}

static void use_after_pattern(struct tool *tool, unsigned how)
{
    size_t first = !has(tool, ASB_OPTION_PATTERN) && !has(tool, ASB_OPTION_PATTERN_FILE) &&
                   !has(tool, ASB_SWITCH_MODE);
    bool awk = asb_text_ends(tool->call.fields[0].text.bytes, "awk");

    if (awk && first && tool->operands.count > 0)
        asb_check_foreign_code(tool->walk, tool->operands.items->text, tool->operands.items->span);
    for (size_t i = first; i < tool->operands.count; i++) {
        const struct asb_field *name = &tool->operands.items[i];
        size_t length = asb_name_length(name->text.bytes, name->text.length);

        if (!awk || name->text.bytes[length] != '=')
            use(tool, name,
                how | (has(tool, ASB_OPTION_IN_PLACE) ? 0 : folder_if_likely(tool, name)));
    }
}

static void use_files(struct tool *tool)
{
    unsigned in_place = has(tool, ASB_OPTION_IN_PLACE) ? ASB_USE_WRITE : 0;
    unsigned trees = has(tool, ASB_SWITCH_RECURSIVE) ? ASB_USE_DISPLACE | ASB_USE_MAYBE_FOLDER : 0;

    switch (tool->program->operands) {
    case ASB_OPERANDS_NONE:
        break;
    case ASB_OPERANDS_READ:
        use_operands(tool, 0, SIZE_MAX, ASB_USE_READ | in_place | (trees & ASB_USE_MAYBE_FOLDER));
        break;
    case ASB_OPERANDS_LIST:
        use_operands(tool, 0, SIZE_MAX, ASB_USE_LIST);
        break;
    case ASB_OPERANDS_WRITE:
        use_operands(tool, 0, SIZE_MAX, ASB_USE_WRITE | trees);
        break;
    case ASB_OPERANDS_MAKE_FOLDERS:
        use_operands(tool, 0, SIZE_MAX, ASB_USE_WRITE | ASB_USE_FOLDER | ASB_USE_MAKE);
        break;
    case ASB_OPERANDS_REMOVE_FOLDERS:
        use_operands(tool, 0, SIZE_MAX, ASB_USE_WRITE | ASB_USE_FOLDER);
        break;
    case ASB_OPERANDS_PATTERN_READ:
        use_after_pattern(tool, ASB_USE_READ | in_place);
        break;
    case ASB_OPERANDS_MODE_WRITE:
        use_after_pattern(tool, ASB_USE_WRITE);
        break;
    case ASB_OPERANDS_READ_WRITE:
        use_operands(tool, 1, 2, ASB_USE_WRITE);
        use_operands(tool, 0, 1, ASB_USE_READ);
        break;
    case ASB_OPERANDS_READ_FIRST:
        use_operands(tool, 0, 1, ASB_USE_READ);
        break;
    case ASB_OPERANDS_WRITE_READ:
        use_operands(tool, 0, 1, ASB_USE_WRITE);
        use_operands(tool, 1, SIZE_MAX, ASB_USE_READ | ASB_USE_MAYBE_FOLDER);
        break;
    case ASB_OPERANDS_COPY:
    case ASB_OPERANDS_MOVE:
    case ASB_OPERANDS_LINK:
        if (has(tool, ASB_SWITCH_CREATE))
            use_operands(tool, 0, SIZE_MAX, ASB_USE_WRITE | ASB_USE_FOLDER);
        else
            use_copies(tool);
        return;
    case ASB_OPERANDS_TAR:
        use_tar(tool);
        break;
    case ASB_OPERANDS_DD:
    case ASB_OPERANDS_URLS:
    case ASB_OPERANDS_SOCAT:
        use_prefixed(tool);
        break;
    }
    if (tool->target.text.bytes)
        use(tool, &tool->target, ASB_USE_WRITE | ASB_USE_FOLDER);
}

/* In "tar czf a b", each letter is an option, and takes its value from the following words. */
static struct asb_call spell_out_tar(struct asb_walk *walk, struct asb_call call)
{
    struct asb_fields fields = {0};
    size_t next = 2;

    asb_fields_add(walk, &fields, call.fields[0]);
    for (const char *letter = call.fields[1].text.bytes; *letter; letter++) {
        asb_fields_add(walk, &fields,
                       asb_field_text(walk, (char[]){'-', *letter, '\0'}, call.fields[1].span));
        if (strchr("bfgCFHIKLNTVX", *letter) && next < call.count)
            asb_fields_add(walk, &fields, call.fields[next++]);
    }
    asb_fields_add_call(walk, &fields, asb_call_from(call, next));
    return asb_fields_call(&fields);
}

static bool uses_network(const struct tool *tool)
{
    if (tool->program->operands == ASB_OPERANDS_COPY)
        return tool->remote;
    return (tool->program->traits & ASB_UTILITY_NETWORK) ||
           (tool->operands.count > 0 && asb_field_is(tool->operands.items, "s_client"));
}

struct asb_stream asb_walk_tool(struct asb_walk *walk, const struct asb_utility *program,
                                struct asb_call call)
{
    struct tool tool = {walk, program, call, .taint = walk->input.taint};
    struct asb_option_reader reader = {program, call, 1};
    struct asb_stream output = {ASB_STREAM_PIPE, .span = asb_call_span(call)};

    asb_report_command(walk, call, false);
    if ((program->traits & ASB_UTILITY_PASSES_INPUT) && call.count == 1 &&
        walk->input.kind == ASB_STREAM_TEXT)
        return walk->input;
    if (program->operands == ASB_OPERANDS_TAR && call.count > 1 &&
        call.fields[1].text.bytes[0] != '-')
        reader.call = spell_out_tar(walk, call);
    for (struct asb_argument argument; asb_read_argument(&reader, &argument);)
        take_argument(&tool, &argument);
    if (!has(&tool, ASB_SWITCH_QUERY))
        use_files(&tool);

    output.taint = tool.taint;
    if (uses_network(&tool)) {
        bool piped = walk->input.taint & (ASB_TAINT_SECRET | ASB_TAINT_SHELL);

        asb_check_upload(walk, tool.taint,
                         piped ? asb_span_join(walk->input.span, output.span) : output.span);
        output.taint = ASB_TAINT_DOWNLOADED;
    }
    if (has(&tool, ASB_SWITCH_DECODE) || (program->traits & ASB_UTILITY_DECODES))
        output.taint |= ASB_TAINT_DECODED;
    if ((program->traits & ASB_UTILITY_PRINTS_SECRETS) &&
        (tool.operands.count == 0 || asb_is_secret_variable(tool.operands.items->text.bytes)))
        output.taint |= ASB_TAINT_SECRET;
    return output;
}
