#include "cli/verbs.h"

#include "base/json.h"
#include "base/state.h"
#include "base/text.h"
#include "jail/host.h"
#include "jail/landlock.h"
#include "jail/namespaces.h"
#include "run/controls.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

/* Each leaves words for the user in `note`, whether it passes or not. */
static int check_landlock(struct asb_error *note)
{
    int version = asb_landlock_version(note);

    if (version >= 0)
        asb_fail(note, 0, "version %d%s", version,
                 version < ASB_LANDLOCK_SCOPES ? "; the broker does what later ones add" : "");
    return version;
}

static int check_namespaces(struct asb_error *note)
{
    struct asb_error cause;
    const char *advice = "the sandbox holds without them; to have them, allow user namespaces";

    if (asb_namespaces_probe(&cause) == 0)
        return 0;
    if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0)
        advice = "the sandbox holds without them; a container has them with --security-opt "
                 "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined";
    else if (access("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", F_OK) == 0)
        advice = "the sandbox holds without them; to have them, give this program an AppArmor "
                 "profile with 'userns,'";
    return asb_fail(note, 0, "%.500s; %s", cause.message, advice);
}

static int check_state(struct asb_error *note)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    int result = asb_state_open(&state, note);

    if (result == 0)
        asb_fail(note, 0, "%s", state.path);
    return result;
}

static const struct {
    const char *name;
    int (*run)(struct asb_error *note);
    bool required;
} checks[] = {
    {"landlock", check_landlock, true},
    {"broker", asb_host_check_broker, true},
    {"proc", asb_host_check_proc, true},
    {"state", check_state, true},
    {"loopback", asb_host_check_listeners, false},
    {"namespaces", check_namespaces, false},
};

static void add_json_text(struct asb_buffer *out, const char *text)
{
    asb_text_json(out, text, strlen(text));
}

static void add_check(struct asb_buffer *out, bool json, size_t index, bool passed,
                      const char *note)
{
    if (json) {
        asb_buffer_format(out, "%s\"%s\":{\"ok\":%s,\"required\":%s,\"note\":", index ? "," : "",
                          checks[index].name, passed ? "true" : "false",
                          checks[index].required ? "true" : "false");
        add_json_text(out, note);
        asb_buffer_add_byte(out, '}');
        return;
    }
    asb_buffer_format(out, "%-11s %s%s", checks[index].name,
                      passed                   ? "yes"
                      : checks[index].required ? "NO"
                                               : "no",
                      note[0] ? ": " : "");
    asb_text_printable(out, note);
    asb_buffer_add_byte(out, '\n');
}

static void add_verdict(struct asb_buffer *out, bool json, bool usable, bool namespaces)
{
    struct asb_controls controls;

    asb_controls_describe(&controls, NULL, 0, namespaces);
    if (json) {
        asb_buffer_format(out, "},\"usable\":%s,\"differences\":", usable ? "true" : "false");
        asb_json_words(out, NULL, controls.differences);
        asb_buffer_add_text(out, "}\n");
    } else if (!usable) {
        asb_buffer_add_text(out, "\nThis host cannot run a sandbox.\n");
    } else {
        asb_buffer_format(out, "\nThis host can run a sandbox%s\n",
                          namespaces ? "." : ", with these differences:");
        for (const char *const *difference = controls.differences; *difference; difference++)
            asb_buffer_format(out, "  %s\n", *difference);
    }
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    bool json = arguments->options[JSON] != NULL;
    bool usable = true;
    bool namespaces = true;

    asb_buffer_add_text(&text, json ? "{\"checks\":{" : "");
    for (size_t i = 0; i < ASB_COUNT(checks); i++) {
        struct asb_error note = {""};
        bool passed = checks[i].run(&note) >= 0;

        add_check(&text, json, i, passed, note.message);
        usable &= passed || !checks[i].required;
        namespaces &= passed || checks[i].run != check_namespaces;
    }
    add_verdict(&text, json, usable, namespaces);
    return asb_cli_print(&text, usable ? ASB_EXIT_OK : ASB_EXIT_REFUSED);
}

const struct asb_verb asb_verb_doctor = {
    .name = "doctor",
    .summary = "say what this host supports, and how to get the rest",
    .options = options,
    .run = run,
};
