/* Starts the server, or the helper that stands for a remote one, and joins it to a session. */
#include "mcp/session.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "mcp/package.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum {
    HELPER_PARTING_MS = 500,
};

/* The same words name another server in another workspace, unless they name a package or a URL. */
static void identify(char *const *argv, const char *workspace, char id[ASB_SHA256_HEX_SIZE])
{
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, workspace, strlen(workspace) + 1);
    for (; *argv; argv++)
        asb_sha256_add(&hash, *argv, strlen(*argv) + 1);
    asb_sha256_finish_hex(&hash, id);
    id[ASB_PINS_ID_SIZE - 1] = '\0';
}

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return asb_path_join(path, folder, name) == 0 && access(path, F_OK) == 0;
}

/* Lets a server that lives outside the workspace read its own script, and the project around it. */
static int expose_script(struct asb_run *run, char *const *argv)
{
    static const char *const interpreters[] = {"node", "nodejs", "python*", "bun",  "ruby",
                                               "perl", "php",    "sh",      "bash", NULL};
    char folder[PATH_MAX];

    if (asb_text_among(asb_path_name(argv[0]), interpreters))
        for (argv++; *argv && (*argv)[0] == '-';)
            argv++;
    if (!*argv || (*argv)[0] != '/' || asb_path_join(folder, *argv, "") < 0)
        return 0;
    asb_path_normalise(folder);
    char *modules = strstr(folder, "/node_modules/");
    if (modules) {
        modules[strlen("/node_modules")] = '\0';
        return asb_survey_add_toolchain(&run->survey, folder);
    }
    for (int level = 0; level < 3; level++) {
        asb_path_cut(folder);
        if ((holds(folder, "package.json") || holds(folder, "pyproject.toml")) &&
            asb_survey_add_toolchain(&run->survey, folder) < 0)
            return -ENOMEM;
    }
    return asb_survey_add_toolchain(&run->survey, *argv);
}

static int serve_command(struct asb_mcp_session *session, struct asb_error *error)
{
    ASB_AUTO(asb_package_release) struct asb_package package = {0};
    struct asb_run *run = session->run;
    char *const *argv = session->order->argv;
    char id[ASB_SHA256_HEX_SIZE];
    int input[2];
    int output[2];

    if (asb_package_provide(run, argv, session->order->refetch, &package, error) < 0)
        return ASB_EXIT_CANNOT_START;
    if (expose_script(run, argv) < 0 || pipe2(input, O_CLOEXEC) < 0 ||
        pipe2(output, O_CLOEXEC) < 0 || fcntl(input[1], F_SETFL, O_NONBLOCK) < 0 ||
        fcntl(output[0], F_SETFL, O_NONBLOCK) < 0) {
        asb_fail_system(error, errno, "cannot prepare the server");
        return ASB_EXIT_CANNOT_START;
    }
    session->service =
        (struct asb_service){package.program.items, input[0], output[1], .origin = package.origin};
    identify(argv, package.program.items ? "" : run->place.workspace, id);
    int exit_code = asb_mcp_session_open(session, id, output[0], input[1], error) < 0
                        ? ASB_EXIT_CANNOT_START
                        : asb_run_serve(run, argv, &session->service, error);

    asb_mcp_session_release(session);
    return exit_code;
}

/* The token goes down the channel, so that no process's arguments or environment show it. */
static pid_t start_helper(const struct asb_context *context, const struct asb_mcp_order *order,
                          int ends[2], struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer setup = {0};

    asb_json_raw(&setup, NULL, "{");
    asb_json_text(&setup, "url", order->url);
    asb_json_text(&setup, "token", order->token);
    asb_buffer_add_text(&setup, "}\n");
    if (asb_network_variables(context, &environment) < 0 || setup.status < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        asb_write_all(ends[0], setup.data, setup.length) < 0)
        return asb_fail_system(error, errno, "cannot prepare the connection");
    return asb_helper_start("remote", ends[1], environment.items, error);
}

static int front_url(struct asb_mcp_session *session, struct asb_error *error)
{
    const struct asb_mcp_order *order = session->order;
    char id[ASB_SHA256_HEX_SIZE];
    int ends[2] = {-1, -1};
    int result = asb_run_attend(session->run, order->argv, error);

    if (result < 0)
        return result == -EACCES ? ASB_EXIT_CANNOT_RUN : ASB_EXIT_CANNOT_START;
    pid_t pid = start_helper(&session->run->context, order, ends, error);
    ASB_AUTO_CLOSE int helper = pid < 0 ? -1 : asb_process_hold(pid);

    asb_close(&ends[1]);
    if (helper < 0) {
        asb_close(&ends[0]);
        return ASB_EXIT_CANNOT_START;
    }
    error->message[0] = '\0';
    session->service = (struct asb_service){.input = -1, .output = -1};
    identify((char *[]){(char *)order->url, NULL}, "", id);
    int exit_code =
        asb_mcp_session_open(session, id, ends[0], fcntl(ends[0], F_DUPFD_CLOEXEC, 0), error) < 0
            ? ASB_EXIT_CANNOT_START
            : asb_run_front(session->run, &session->service, error);

    asb_mcp_session_release(session);
    asb_process_await(helper, HELPER_PARTING_MS);
    asb_process_collect(helper);
    return exit_code == 0 && !session->service.parting ? EXIT_FAILURE : exit_code;
}

int asb_mcp_proxy(struct asb_run *run, const struct asb_mcp_order *order, struct asb_error *error)
{
    struct asb_mcp_session session = {.run = run, .order = order};
    char folder[PATH_MAX];

    if (getcwd(folder, sizeof folder) && asb_path_below(folder, run->place.workspace))
        session.folder = folder;
    error->message[0] = '\0';
    return order->url ? front_url(&session, error) : serve_command(&session, error);
}
