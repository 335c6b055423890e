/* Where the well-known clients of the network would go, by their arguments. */
#include "base/path.h"
#include "base/text.h"
#include "decide/tool_call_reader.h"
#include "policy/hosts.h"
#include "shell/source.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    OPTION_SIZE = 40,
    SSH_PORT = 22,
};

enum style {
    URLS,    /* every operand is one, with or without a scheme */
    ONE_URL, /* the first is, after any method */
    HOST,    /* the first is a host, and the second may be its port */
    COPIES,  /* those with a colon are remote */
    SOCAT,
    FETCHES, /* only whole URLs count, and only with one of the verbs */
};

/* Options are lists for asb_name_among(). */
static const struct client {
    const char *names;
    enum style style;
    unsigned port;
    const char *valued;   /* the letters of the options that take a value */
    const char *switches; /* long options that take none. Others may, so a bare word is no URL. */
    const char *diverts;  /* these send it somewhere that the operands do not show */
    const char *idle;     /* with these it goes nowhere */
    const char *posts;
    const char *chooses; /* its value is the method, or for a host the port */
    const char *verbs;
} clients[] = {
    {"curl", URLS, .valued = "AbcCdDeEFHKmoPQrtTuUwxXyYz",
     .switches =
         "--silent --show-error --fail --location --insecure --verbose --include --head "
         "--compressed --remote-name --get --globoff --url --ipv4 --ipv6 "
         "--http1.0 --http1.1 --http2 --http3 --tlsv1.2 --tlsv1.3 --fail-with-body --progress-bar "
         "--create-dirs --path-as-is --parallel --netrc",
     .diverts = "-x -K --proxy --preproxy --config --connect-to --resolve --socks4 --socks5 "
                "--socks4a --proxy1.0 --request-target --socks5-hostname --doh-url --unix-socket "
                "--abstract-unix-socket",
     .idle = "-V -h -M --version --help --manual",
     .posts = "-d -F --data --data-raw --data-binary --data-ascii --data-urlencode --json --form "
              "--form-string",
     .chooses = "-X --request"},
    {"wget wget2", URLS, .valued = "aABDeiIlOoPQRtTUwXn",
     .switches = "--quiet --verbose --continue --recursive --mirror --spider",
     .diverts = "-i -e --input-file --execute --config", .idle = "-V -h --version --help",
     .posts = "--post-data --post-file", .chooses = "--method"},
    {"aria2c axel lynx w3m links elinks lwp-request lwp-download", URLS, .valued = "dojsxnm",
     .diverts = "--all-proxy --http-proxy --https-proxy --input-file", .idle = "--version --help"},
    {"http https xh xhs", ONE_URL, .valued = "aAop", .switches = "--json --form --download",
     .diverts = "--proxy", .posts = "--raw", .idle = "--version --help"},
    {"ssh mosh", HOST, SSH_PORT, "BbcDEeFIiJLlmOoPpQRSWw", .diverts = "-J -F", .idle = "-V -Q -G",
     .chooses = "-p"},
    {"sftp", HOST, SSH_PORT, "BbcDFiJloPRSsX", .diverts = "-J -F", .chooses = "-P"},
    {"nc ncat netcat nc.traditional", HOST, 443, "eciIOpqsTVwWxX", .diverts = "-x --proxy",
     .idle = "-l -h -U --listen --help --version"},
    {"telnet", HOST, 23, "belnS"},
    {"ftp lftp tftp", HOST, 21, "Pceu", .idle = "--version --help"},
    {"ping ping6 traceroute tracepath", HOST, 443, "cFiIlmMpQsStTwW", .idle = "-V -h"},
    {"dig", HOST, 443, "bcfkptxy", .idle = "-v"},
    {"nslookup host whois", HOST, 443, "bcfkptxy", .idle = "-V"},
    {"scp", COPIES, SSH_PORT, "cDFiJloPSX", .diverts = "-J -F", .chooses = "-P"},
    {"rsync", COPIES, SSH_PORT, "eBfT"},
    {"socat", SOCAT, .valued = ""},
    {"git", FETCHES, SSH_PORT, "Ccbom", .verbs = "clone fetch pull push ls-remote submodule"},
    {"pip pip3 pipx uv npm pnpm yarn bun cargo gem", FETCHES, SSH_PORT, "",
     .verbs = "install add download i ci"},
};

struct errand {
    struct asb_tool_reader *reader;
    const struct client *client;
    const char *program;
    struct asb_list operands;
    const char *choice;
    const char *method;
    bool idle;
};

static void add_any_host(struct asb_tool_reader *reader)
{
    asb_reader_add(reader, ASB_DEED_CONNECT, ASB_DEED_IN_SHELL, ASB_DEED_ANY_HOST, NULL);
}

/* Whether a value of OpenSSH's -o sends it elsewhere. */
static bool is_ssh_diversion(const char *setting)
{
    static const char *const keys[] = {"HostName", "ProxyJump", "ProxyCommand"};

    setting += strspn(setting, " \t\"");
    for (size_t i = 0; i < ASB_COUNT(keys); i++)
        if (strncasecmp(setting, keys[i], strlen(keys[i])) == 0)
            return true;
    return false;
}

static void take_option(struct errand *errand, const char *option, const char *value)
{
    const struct client *client = errand->client;

    errand->idle |= asb_name_among(option, client->idle);
    if (asb_name_among(option, client->diverts) ||
        (asb_name_among(errand->program, "ssh scp sftp") && value && strcmp(option, "-o") == 0 &&
         is_ssh_diversion(value)))
        add_any_host(errand->reader);
    else if (asb_name_among(option, client->chooses))
        errand->choice = value;
    else if (asb_name_among(option, client->posts))
        errand->method = "POST";
    else if (strcmp(errand->program, "curl") == 0 && asb_name_among(option, "-T --upload-file"))
        errand->method = "PUT";
    else if (strcmp(errand->program, "curl") == 0 && asb_name_among(option, "-I --head"))
        errand->method = "HEAD";
}

static void add_operand(struct errand *errand, const char *word)
{
    if (asb_list_add(&errand->operands, word) < 0)
        asb_reader_refuse(errand->reader, "there is no memory to judge it");
}

static bool has_scheme(const char *word)
{
    return asb_text_starts(word + strcspn(word, ":/ ="), "://");
}

/* These two return whether the option took the next word. */
static bool take_long(struct errand *errand, const char *word, const char *next)
{
    const struct client *client = errand->client;
    const char *equals = strchr(word, '=');
    char option[OPTION_SIZE];

    snprintf(option, sizeof option, "%.*s", (int)strcspn(word, "="), word);
    take_option(errand, option, equals ? equals + 1 : next);
    if (equals && (strcmp(option, "--url") == 0 || client->style == FETCHES))
        add_operand(errand, equals + 1);
    if (equals || !next || client->style > ONE_URL || asb_text_starts(option, "--no-") ||
        asb_name_among(option, client->switches))
        return false;
    if (asb_name_among(option, client->posts) || asb_name_among(option, "--referer --header"))
        return true;
    return next[0] != '-' && !has_scheme(next);
}

static bool take_letters(struct errand *errand, const char *word, const char *next)
{
    if (errand->client->style == FETCHES && has_scheme(word + 2)) /* as in pip's -iURL */
        add_operand(errand, word + 2);
    for (const char *letter = word + 1; *letter; letter++) {
        bool valued = strchr(errand->client->valued, *letter);

        take_option(errand, (char[]){'-', *letter, '\0'}, letter[1] ? letter + 1 : next);
        if (valued)
            return !letter[1] && next;
    }
    return false;
}

/* Returns the words after curl's --next, which start afresh; else NULL. */
static const char *const *read_words(struct errand *errand, const char *const *words)
{
    bool ended = false;

    for (; *words; words++) {
        const char *word = *words;

        if (ended || word[0] != '-' || word[1] == '\0')
            add_operand(errand, word);
        else if (strcmp(word, "--") == 0)
            ended = true;
        else if (strcmp(errand->program, "curl") == 0 && asb_name_among(word, "-: --next"))
            return words + 1;
        else
            words += (word[1] == '-' ? take_long : take_letters)(errand, word, words[1]);
        /* What follows is the remote command. */
        ended |= errand->client->port == SSH_PORT && errand->client->style == HOST &&
                 errand->operands.count > 1;
    }
    return NULL;
}

/* HTTPie posts if it has a field or a file, and not for a header (a:b) or a query (a==b). */
static bool is_data(const char *item)
{
    const char *mark = item + strcspn(item, ":=@");

    return *mark == ':' ? mark[1] == '=' : *mark != '\0' && !asb_text_starts(mark, "==");
}

/* Takes the method from the operands around HTTPie's URL, and returns that. */
static const char *read_httpie(struct errand *errand)
{
    char *const *words = errand->operands.items;

    if (words[1] &&
        asb_name_among(
            words[0],
            "GET HEAD POST PUT PATCH DELETE OPTIONS get head post put patch delete options"))
        errand->choice = *words++;
    for (char *const *item = words + 1; *item; item++)
        errand->method = is_data(*item) ? "POST" : errand->method;
    /* ":3000/a" is its way to say localhost. */
    return words[0][0] == ':' && words[0][strcspn(words[0], "/@")] != '@' ? "" : words[0];
}

static void visit_urls(struct errand *errand)
{
    struct asb_tool_reader *reader = errand->reader;
    const char *only = errand->client->style == ONE_URL ? read_httpie(errand) : NULL;
    const char *scheme = asb_name_among(errand->program, "https xhs") ? "https" : "http";
    const char *outer = reader->method;
    char method[sizeof((struct asb_deed){0}).method] = "";

    for (size_t i = 0; errand->choice && i < sizeof method - 1 && errand->choice[i]; i++)
        method[i] = (char)(isalpha((unsigned char)errand->choice[i])
                               ? toupper((unsigned char)errand->choice[i])
                               : '-');
    reader->method = method[0] ? method : errand->method;
    for (size_t i = 0; i < (only ? 1 : errand->operands.count); i++)
        asb_reader_url(reader, only ?: errand->operands.items[i], scheme, ASB_DEED_IN_SHELL);
    reader->method = outer;
}

/* The length of [USER@]HOST before a colon or slash, where an IPv6 address is in brackets. */
static size_t span_host(const char *word)
{
    size_t length = strcspn(word, "[:/");

    if (word[length] == '[')
        length += strcspn(word + length, "]/");
    return length + strcspn(word + length, ":/");
}

static void visit_host(const struct errand *errand, const char *word, size_t length,
                       const char *port_text)
{
    uint16_t port = (uint16_t)errand->client->port;

    if (port_text && !asb_port_parse(port_text, strlen(port_text), &port))
        port = (uint16_t)errand->client->port;
    if (has_scheme(word))
        asb_reader_url(errand->reader, word, "http", ASB_DEED_IN_SHELL);
    else if (length > 0)
        asb_reader_host(errand->reader, word, length, port, ASB_DEED_IN_SHELL);
}

static void visit_first_host(const struct errand *errand)
{
    char *const *words = errand->operands.items;

    while (words[0][0] == '+' && words[1]) /* dig's options */
        words++;
    size_t length = strcmp(errand->program, "sftp") == 0 ? span_host(words[0]) : strlen(words[0]);
    visit_host(errand, words[0], length, errand->client->chooses ? errand->choice : words[1]);
    while (strcmp(errand->program, "dig") == 0 && *++words)
        if (**words == '@') /* the server that it asks */
            visit_host(errand, *words, strlen(*words), NULL);
}

/* One of socat's addresses, or two with "!!" between them. */
static void visit_sockets(const struct errand *errand, const char *address)
{
    static const char *const dialers[] = {"tcp*",     "udp*",  "sctp*", "ssl*",
                                          "openssl*", "dtls*", NULL};
    static const char *const listeners[] = {"*-l*", "*-recv*", "*-server", NULL};
    static const char *const relays[] = {"proxy*", "socks*", NULL};

    for (const char *end; *address; address = *end ? end + strlen("!!") : end) {
        size_t length = strcspn(address, ":!");
        const char *host = address + length + 1;
        char type[OPTION_SIZE] = "";

        end = strstr(address, "!!") ?: strchr(address, '\0');
        for (size_t i = 0; address[length] == ':' && i < length && i < sizeof type - 1; i++)
            type[i] = (char)tolower((unsigned char)address[i]);
        if (asb_text_among(type, relays))
            add_any_host(errand->reader);
        else if (asb_text_among(type, dialers) && !asb_text_among(type, listeners))
            asb_reader_host(errand->reader, host, strcspn(host, ",!"), 443, ASB_DEED_IN_SHELL);
    }
}

/* A package may be written NAME@URL. */
static const char *skip_package_name(const char *word)
{
    const char *at = memrchr(word, '@', strcspn(word, ":"));
    const char *url = at ? at + 1 + strspn(at + 1, " ") : word;

    return has_scheme(url) ? url : word;
}

/* USER@HOST:PATH, but not a refspec such as HEAD@{1}:main, nor a package such as a@npm:b. */
static bool is_ssh_remote(const struct errand *errand, const char *word)
{
    size_t length = span_host(word);
    const char *at = memchr(word, '@', length);

    return word[length] == ':' &&
           (asb_text_starts(word, "git@") ||
            (strcmp(errand->program, "git") == 0 && at && at > word && !strchr("{:", at[1])));
}

static void visit_remote(const struct errand *errand, const char *word)
{
    enum style style = errand->client->style;
    size_t length = span_host(word);
    const char *authority = has_scheme(word) ? strstr(word, "://") + strlen("://") : NULL;

    /* Which requests a fetch makes is its own affair. */
    if (style == FETCHES && authority && asb_text_starts(word, "http"))
        asb_reader_host(errand->reader, authority, strcspn(authority, "/?#"),
                        word[4] == 's' ? 443 : 80, ASB_DEED_IN_SHELL);
    else if (authority && style == FETCHES)
        asb_reader_url(errand->reader, word, "https", ASB_DEED_IN_SHELL);
    else if (style == COPIES ? word[length] == ':' : is_ssh_remote(errand, word))
        visit_host(errand, word, length, errand->choice);
}

static void visit_remotes(const struct errand *errand)
{
    const struct client *client = errand->client;
    char *const *words = errand->operands.items;
    bool fetches = false;

    for (size_t i = 0; i < errand->operands.count; i++)
        fetches |= asb_name_among(words[i], client->verbs);
    for (size_t i = 0; i < errand->operands.count; i++) {
        if (client->style == SOCAT)
            visit_sockets(errand, words[i]);
        else if (client->style == COPIES || fetches)
            visit_remote(errand, fetches ? skip_package_name(words[i]) : words[i]);
    }
}

static void visit(struct errand *errand)
{
    if (errand->client->style > HOST)
        visit_remotes(errand);
    else if (errand->operands.count == 0 && !errand->idle)
        add_any_host(errand->reader);
    else if (errand->operands.count > 0 && errand->client->style != HOST)
        visit_urls(errand);
    else if (errand->operands.count > 0 && !errand->idle)
        visit_first_host(errand);
}

void asb_reader_client(struct asb_tool_reader *reader, const char *const *argv)
{
    const char *program = asb_path_name(argv[0]);
    const struct client *client = NULL;

    for (size_t i = 0; !client && i < ASB_COUNT(clients); i++)
        if (asb_name_among(program, clients[i].names))
            client = &clients[i];
    for (const char *const *words = argv + 1; client && words && *words;) {
        struct errand errand = {reader, client, program};

        words = read_words(&errand, words);
        visit(&errand);
        asb_list_release(&errand.operands);
    }
}
