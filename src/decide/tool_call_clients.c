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
    OPTION_SIZE = 40
};

enum style {
    URLS,    /* every operand is one, with or without a scheme */
    ONE_URL, /* the first is, after any method */
    HOST,    /* the first is a host, and the second may be its port */
    COPIES,  /* those with a colon are remote */
    SOCAT,
    FETCHES, /* only whole URLs count, and only after one of the verbs */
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
     .switches = "--silent --show-error --fail --location --insecure --verbose --include --head "
                 "--compressed --remote-name --get --globoff --no-progress-meter --url --next",
     .diverts = "-x -K --proxy --preproxy --config --connect-to --resolve --socks4 --socks5 "
                "--socks5-hostname --doh-url --unix-socket --abstract-unix-socket",
     .idle = "-V -h -M --version --help --manual",
     .posts = "-d -F --data --data-raw --data-binary --data-ascii --data-urlencode --json --form "
              "--form-string",
     .chooses = "-X --request"},
    {"wget wget2", URLS, .valued = "aABDeiIlOoPQRtTUwXn",
     .switches =
         "--quiet --verbose --continue --recursive --mirror --spider --no-check-certificate",
     .diverts = "-i -e --input-file --execute --config", .idle = "-V -h --version --help",
     .posts = "--post-data --post-file", .chooses = "--method"},
    {"aria2c axel lynx w3m links elinks lwp-request lwp-download", URLS, .valued = "dojsxnm",
     .idle = "--version --help"},
    {"http https xh xhs", ONE_URL, .valued = "aAop", .switches = "--json --form --download",
     .idle = "--version --help"},
    {"ssh mosh", HOST, 22, "BbcDEeFIiJLlmOoPpQRSWw", .diverts = "-J", .idle = "-V -Q -G",
     .chooses = "-p"},
    {"sftp", HOST, 22, "BbcDFiJloPRSsX", .diverts = "-J", .chooses = "-P"},
    {"nc ncat netcat nc.traditional", HOST, 443, "eciIOpqsTVwWxX", .diverts = "-x --proxy",
     .idle = "-l -h -U --listen --help --version"},
    {"telnet", HOST, 23, "belnS"},
    {"ftp lftp tftp", HOST, 21, "Pceu", .idle = "--version --help"},
    {"ping ping6 traceroute tracepath", HOST, 443, "cFiIlmMpQsStTwW", .idle = "-V -h"},
    {"dig nslookup host whois", HOST, 443, "bcfkptxy", .idle = "-v -V"},
    {"scp", COPIES, 22, "cDFiJloPSX", .diverts = "-J", .chooses = "-P"},
    {"rsync", COPIES, 22, "eBfT"},
    {"socat", SOCAT, .valued = ""},
    {"git", FETCHES, .valued = "Ccbom", .verbs = "clone fetch pull push ls-remote submodule"},
    {"pip pip3 pipx uv npm pnpm yarn bun cargo gem", FETCHES, .valued = "",
     .verbs = "install add download i"},
};

struct errand {
    struct asb_tool_reader *reader;
    const struct client *client;
    struct asb_list operands;
    const char *choice;
    const char *method;
    bool idle;
};

static void add_any_host(struct asb_tool_reader *reader)
{
    asb_reader_add(reader, ASB_DEED_CONNECT, ASB_DEED_IN_SHELL, ASB_DEED_ANY_HOST, NULL);
}

static void take_option(struct errand *errand, const char *option, const char *value)
{
    const struct client *client = errand->client;

    errand->idle |= asb_name_among(option, client->idle);
    if (asb_name_among(option, client->diverts))
        add_any_host(errand->reader);
    else if (asb_name_among(option, client->chooses))
        errand->choice = value;
    else if (asb_name_among(option, client->posts))
        errand->method = "POST";
    else if (strcmp(client->names, "curl") == 0 && asb_name_among(option, "-T --upload-file"))
        errand->method = "PUT";
    else if (strcmp(client->names, "curl") == 0 && asb_name_among(option, "-I --head"))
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
    if (equals || !next || client->style > ONE_URL || asb_name_among(option, client->switches))
        return false;
    if (asb_name_among(option, client->posts) || asb_name_among(option, "--referer --header"))
        return true;
    return next[0] != '-' && !has_scheme(next);
}

static bool take_letters(struct errand *errand, const char *word, const char *next)
{
    for (const char *letter = word + 1; *letter; letter++) {
        bool valued = strchr(errand->client->valued, *letter);

        take_option(errand, (char[]){'-', *letter, '\0'}, letter[1] ? letter + 1 : next);
        if (valued)
            return !letter[1] && next;
    }
    return false;
}

static void read_words(struct errand *errand, const char *const *words)
{
    bool ended = false;

    for (; *words; words++) {
        const char *word = *words;

        if (ended || word[0] != '-' || word[1] == '\0')
            add_operand(errand, word);
        else if (strcmp(word, "--") == 0)
            ended = true;
        else
            words += (word[1] == '-' ? take_long : take_letters)(errand, word, words[1]);
        /* What follows is the remote command. */
        ended |= errand->client->port == 22 && errand->client->style == HOST &&
                 errand->operands.count > 1;
    }
}

static void visit_urls(struct errand *errand)
{
    struct asb_tool_reader *reader = errand->reader;
    char *const *urls = errand->operands.items;
    size_t count = errand->operands.count;
    const char *outer = reader->method;
    char method[sizeof((struct asb_deed){0}).method] = "";

    if (errand->client->style == ONE_URL && count > 1 &&
        asb_name_among(urls[0], "GET HEAD POST PUT PATCH DELETE OPTIONS"))
        errand->choice = *urls++;
    for (size_t i = 0; errand->choice && i < sizeof method - 1 && errand->choice[i]; i++)
        method[i] = (char)(isalpha((unsigned char)errand->choice[i])
                               ? toupper((unsigned char)errand->choice[i])
                               : '-');
    reader->method = method[0] ? method : errand->method;
    for (size_t i = 0; i < count && (i == 0 || errand->client->style == URLS); i++)
        if (urls[i][0] != ':') /* HTTPie's way to say localhost */
            asb_reader_url(reader, urls[i], "http", ASB_DEED_IN_SHELL);
    reader->method = outer;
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
    size_t length = errand->client->port == 22 ? strcspn(words[0], ":") : strlen(words[0]);
    visit_host(errand, words[0], length, errand->client->chooses ? errand->choice : words[1]);
}

static void visit_socket(const struct errand *errand, const char *address)
{
    static const char *const dialers[] = {
        "tcp:", "tcp4:", "tcp6:", "udp:", "udp4:", "udp6:", "ssl:", "tcp-connect:", "openssl:"};

    for (size_t i = 0; i < ASB_COUNT(dialers); i++) {
        size_t length = strlen(dialers[i]);

        if (strncasecmp(address, dialers[i], length) == 0)
            asb_reader_host(errand->reader, address + length, strcspn(address + length, ","), 443,
                            ASB_DEED_IN_SHELL);
    }
}

static void visit_remotes(const struct errand *errand)
{
    const struct client *client = errand->client;
    bool begun = !client->verbs;

    for (size_t i = 0; i < errand->operands.count; i++) {
        const char *word = errand->operands.items[i];
        size_t length = strcspn(word, ":/");
        const char *authority = has_scheme(word) ? word + length + strlen("://") : NULL;
        bool web = asb_text_starts(word, "http") && authority;

        if (!begun)
            begun = asb_name_among(word, client->verbs);
        else if (client->style == SOCAT)
            visit_socket(errand, word);
        else if (client->style == FETCHES && web) /* which requests it makes is its own affair */
            asb_reader_host(errand->reader, authority, strcspn(authority, "/?#"),
                            word[4] == 's' ? 443 : 80, ASB_DEED_IN_SHELL);
        else if (client->style == COPIES && word[length] == ':')
            visit_host(errand, word, length, errand->choice);
        else if (authority || (word[length] == ':' && asb_text_starts(word, "git@")))
            asb_reader_url(errand->reader, word, "https", ASB_DEED_IN_SHELL);
    }
}

void asb_reader_client(struct asb_tool_reader *reader, const char *const *argv)
{
    struct errand errand = {reader};

    for (size_t i = 0; !errand.client && i < ASB_COUNT(clients); i++)
        if (asb_name_among(asb_path_name(argv[0]), clients[i].names))
            errand.client = &clients[i];
    if (!errand.client)
        return;
    read_words(&errand, argv + 1);
    if (errand.client->style > HOST)
        visit_remotes(&errand);
    else if (errand.operands.count == 0 && !errand.idle && argv[1])
        add_any_host(reader);
    else if (errand.operands.count > 0 && errand.client->style != HOST)
        visit_urls(&errand);
    else if (errand.operands.count > 0 && !errand.idle)
        visit_first_host(&errand);
    asb_list_release(&errand.operands);
}
