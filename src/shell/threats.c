/* The shapes of well-known attacks. */
#include "base/text.h"
#include "shell/walk.h"

#include <string.h>

#define REVERSE_SHELL "it is a reverse shell"

/* Code matches if it holds one of the words of each list. */
static const struct signature {
    const char *reason;
    const char *lists[3];
} signatures[] = {
    {REVERSE_SHELL, {"socket", "connect( connection(", "dup2( pty.spawn( >&S"}},
    {REVERSE_SHELL, {"socket", "connect( connection(", "stdin=s.fileno() stdin=s, stdin=sock"}},
    {REVERSE_SHELL, {"IO::Socket", "fdopen("}},
    {REVERSE_SHELL, {"fsockopen(", "exec( system( popen( proc_open( passthru( `"}},
    {REVERSE_SHELL, {"TCPSocket", "exec popen( spawn("}},
    {REVERSE_SHELL, {"child_process", ".connect( createConnection(", ".stdin)"}},
    {"it opens a raw network connection", {"/inet/tcp/ /inet/udp/ /inet4/tcp/ /inet6/tcp/"}},
    {"it runs code that it has just decoded",
     {"exec(base64. eval(base64. exec(b64decode( exec(bytes.fromhex( exec(zlib.decompress( "
      "exec(codecs.decode( exec(__import__('base64') exec(__import__(\"base64\") "
      "system(base64. eval(atob( eval(Buffer.from( eval(base64_decode( eval(Base64. "
      "eval(decode_base64("}},
    {"it runs code that it has just downloaded",
     {"exec(urllib. exec(urlopen( exec(request.urlopen( exec(requests.get( eval(requests.get( "
      "eval(file_get_contents('http eval(file_get_contents(\"http eval(Net::HTTP.get"}},
};

static bool holds_one_of(struct asb_walk *walk, struct asb_source code, const char *list)
{
    while (*list) {
        size_t length = strcspn(list, " ");

        asb_arena_spend(walk->arena, code.length / 16);
        if (memmem(code.bytes, code.length, list, length))
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

void asb_check_foreign_code(struct asb_walk *walk, struct asb_source code, struct asb_span span)
{
    if (!memchr(code.bytes, '(', code.length) && !memchr(code.bytes, '/', code.length))
        return;
    for (size_t i = 0; i < ASB_COUNT(signatures); i++) {
        const struct signature *signature = &signatures[i];
        bool matches = true;

        for (size_t j = 0; matches && j < ASB_COUNT(signature->lists) && signature->lists[j]; j++)
            matches = holds_one_of(walk, code, signature->lists[j]);
        if (matches)
            asb_report_concern(walk, ASB_CONCERN_ATTACK, signature->reason, span);
    }
}

bool asb_check_payload(struct asb_walk *walk, unsigned taint, struct asb_span span)
{
    if (taint & ASB_TAINT_DOWNLOADED)
        asb_report_concern(walk, ASB_CONCERN_ATTACK, "it runs code straight from the network",
                           span);
    else if (taint & ASB_TAINT_DECODED)
        asb_report_concern(walk, ASB_CONCERN_ATTACK, "it runs code that it has just decoded", span);
    return taint & (ASB_TAINT_DOWNLOADED | ASB_TAINT_DECODED);
}

void asb_check_upload(struct asb_walk *walk, unsigned taint, struct asb_span span)
{
    if (taint & ASB_TAINT_SHELL)
        asb_report_concern(walk, ASB_CONCERN_ATTACK, REVERSE_SHELL, span);
    else if (taint & ASB_TAINT_SECRET)
        asb_report_concern(walk, ASB_CONCERN_ATTACK, "it sends credentials over the network", span);
}

/* Wherever bash evaluates name[$(command)] as arithmetic, it runs the command, quoted or not. */
void asb_check_subscript(struct asb_walk *walk, const struct asb_field *value)
{
    const char *text = value->text.bytes;
    size_t open = 0;

    asb_arena_spend(walk->arena, value->text.length);
    for (size_t at = 1; at < value->text.length; at++) {
        char before = text[at - 1];
        bool after_name = asb_name_length(&before, 1) == 1 || (before >= '0' && before <= '9');

        if (text[at] == '[' && (open > 0 || after_name))
            open++;
        else if (text[at] == ']' && open > 0)
            open--;
        if (open > 0 && (text[at] == '`' || (text[at] == '(' && before == '$'))) {
            asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                               "a quoted subscript holds a command that arithmetic would run",
                               value->span);
            return;
        }
    }
}

void asb_check_assignment(struct asb_walk *walk, const char *name,
                          const struct asb_field *assignment)
{
    const char *text = assignment->text.bytes;

    asb_check_subscript(walk, assignment);
    if (asb_text_starts(name, "BASH_FUNC_") ||
        (asb_name_among(name, "BASH_ENV PS4") && (strstr(text, "$(") || strchr(text, '`'))))
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED, "bash runs what this variable holds",
                           assignment->span);
}

/* Only credentials that a host hands to every process. A project's own API key is for sending. */
bool asb_is_secret_variable(const char *name)
{
    return asb_name_among(name, "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET "
                                "GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN CI_JOB_TOKEN NPM_TOKEN "
                                "NODE_AUTH_TOKEN PYPI_TOKEN CARGO_REGISTRY_TOKEN SSH_PRIVATE_KEY "
                                "ACTIONS_RUNTIME_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN "
                                "ANTHROPIC_API_KEY OPENAI_API_KEY");
}
