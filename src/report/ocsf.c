#include "report/export.h"

#include "base/json.h"
#include "base/path.h"
#include "report/wording.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PRODUCT "{\"name\":\"agent-sandbox\",\"version\":\"" ASB_VERSION "\"}"

enum {
    FILE_ACTIVITY = 1001,
    PROCESS_ACTIVITY = 1007,
    DETECTION_FINDING = 2004,
    NETWORK_ACTIVITY = 4001,
    APPLICATION_LIFECYCLE = 6002,
    OTHER = 99,
    COMMAND_BYTES = 16 << 10,
};

struct exporter {
    const struct asb_run_facts *run;
    struct asb_output output;
    struct asb_buffer scratch;
};

typedef void body_writer(struct exporter *exporter, const struct asb_event *event);
static body_writer add_application, add_launch, add_target_process, add_files, add_endpoint,
    add_detection;

static const struct mapping {
    int class;
    int activity;
    body_writer *add_body;
} mappings[] = {
    [ASB_EVENT_RUN_START] = {APPLICATION_LIFECYCLE, 3, add_application},
    [ASB_EVENT_RUN_END] = {APPLICATION_LIFECYCLE, 4, add_application},
    [ASB_EVENT_COMMAND_START] = {PROCESS_ACTIVITY, 1, add_launch},
    [ASB_EVENT_COMMAND_END] = {PROCESS_ACTIVITY, 2, add_launch},
    [ASB_EVENT_PROCESS_START] = {PROCESS_ACTIVITY, 1, add_launch},
    [ASB_EVENT_PROCESS_EXEC] = {PROCESS_ACTIVITY, 1, add_launch},
    [ASB_EVENT_FILE_READ] = {FILE_ACTIVITY, 2, add_files},
    [ASB_EVENT_FILE_WRITE] = {FILE_ACTIVITY, 3, add_files},
    [ASB_EVENT_NET_CONNECT] = {NETWORK_ACTIVITY, 1, add_endpoint},
    [ASB_EVENT_HOST_CONTROL] = {PROCESS_ACTIVITY, OTHER, add_target_process},
    [ASB_EVENT_LIMIT] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_NET_LOOKUP] = {NETWORK_ACTIVITY, 1, add_endpoint},
    [ASB_EVENT_HTTP_REQUEST] = {NETWORK_ACTIVITY, 6, add_endpoint},
    [ASB_EVENT_NET_CLOSE] = {NETWORK_ACTIVITY, 2, add_endpoint},
    [ASB_EVENT_NET_NOTICE] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_POLICY_RELOAD] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_TOOL_CALL] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_APP_CALL] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_APPROVAL] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_CONTAINMENT] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_ANOMALY] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_DRIFT] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_GRANT_REFUSED] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_CHILD_START] = {DETECTION_FINDING, 1, add_detection},
    [ASB_EVENT_CHILD_END] = {DETECTION_FINDING, 1, add_detection},
};

_Static_assert(ASB_COUNT(mappings) == ASB_EVENT_TYPE_COUNT, "every type of event needs a class");

/* The file activity of each operation, and the type of file if the operation tells it. */
static const struct operation {
    const char *name;
    int activity;
    int file_type;
} operations[] = {
    {"create", 1, 1},  {"mkdir", 1, 2}, {"bind", 1, 5}, {"mkfifo", 1, 6},
    {"symlink", 1, 7}, {"link", 1},     {"write", 3},   {"truncate", 3, 1},
    {"delete", 4},     {"rmdir", 4, 2}, {"rename", 5},  {"exchange", 5},
    {"times", 6},      {"xattr", 6},    {"chmod", 7},   {"chown", 7},
};

static const struct operation *find_operation(const struct asb_event *event)
{
    bool has_one = event->type == ASB_EVENT_FILE_WRITE && event->operation;

    for (size_t i = 0; has_one && i < ASB_COUNT(operations); i++)
        if (strcmp(operations[i].name, event->operation) == 0)
            return &operations[i];
    return NULL;
}

/* Empties the scratch buffer for one more use. */
static struct asb_buffer *scratch(struct exporter *exporter)
{
    asb_buffer_truncate(&exporter->scratch, 0);
    return &exporter->scratch;
}

/* Leaves the object open. A pid means nothing outside its jail, so the uid names all three. */
static void open_process(struct exporter *exporter, const char *name, int32_t jail, int32_t pid)
{
    struct asb_buffer *out = &exporter->output.text;

    asb_buffer_format(scratch(exporter), "%s/%d/%d", exporter->run->id, jail, pid);
    asb_json_raw(out, name, "{");
    asb_json_text(out, "uid", asb_buffer_text(&exporter->scratch));
    if (pid != 0)
        asb_json_integer(out, "pid", pid);
}

static void add_application(struct exporter *exporter, const struct asb_event *event)
{
    (void)event;
    asb_json_raw(&exporter->output.text, "app", PRODUCT);
}

static void add_launch(struct exporter *exporter, const struct asb_event *event)
{
    struct asb_buffer *out = &exporter->output.text;
    /* The target of a refused entry command is whatever in it was at fault. */
    bool by_argv = event->type == ASB_EVENT_COMMAND_START && event->argv && event->argv[0];

    open_process(exporter, "process", event->jail, event->pid);
    asb_json_text(out, "name", asb_path_name(by_argv ? event->argv[0] : event->target));
    if (event->argv) {
        asb_wording_command(scratch(exporter), event->argv, COMMAND_BYTES);
        asb_json_text(out, "cmd_line", asb_buffer_text(&exporter->scratch));
    }
    asb_buffer_add_byte(out, '}');
    if (event->type == ASB_EVENT_COMMAND_END)
        asb_json_integer(out, "exit_code", event->exit_code);
}

static void add_target_process(struct exporter *exporter, const struct asb_event *event)
{
    open_process(exporter, "process", event->jail, event->pid);
    asb_buffer_add_byte(&exporter->output.text, '}');
    asb_json_text(&exporter->output.text, "activity_name", "Host Control");
}

static void add_file(struct exporter *exporter, const char *name, const char *path, int type)
{
    struct asb_buffer *out = &exporter->output.text;
    const char *workspace = path[0] == '/' ? NULL : exporter->run->workspace;

    asb_buffer_format(scratch(exporter), "%s%s%s", workspace ? workspace : "", workspace ? "/" : "",
                      path);
    asb_json_raw(out, name, "{");
    asb_json_text(out, "name", asb_path_name(path));
    asb_json_text(out, "path", asb_buffer_text(&exporter->scratch));
    asb_json_integer(out, "type_id", type);
    asb_buffer_add_byte(out, '}');
}

static void add_files(struct exporter *exporter, const struct asb_event *event)
{
    const struct operation *operation = find_operation(event);
    bool moves = operation && operation->activity == 5 && event->source;

    add_file(exporter, "file", moves ? event->source : event->target,
             operation ? operation->file_type : 0);
    if (moves)
        add_file(exporter, "file_result", event->target, 0);
}

static void add_endpoint(struct exporter *exporter, const struct asb_event *event)
{
    struct asb_buffer *out = &exporter->output.text;
    const char *colon = strrchr(event->target, ':');
    size_t length = colon ? (size_t)(colon - event->target) : 0;
    size_t bracket = length >= 2 && event->target[0] == '[';
    struct in6_addr parsed;

    asb_buffer_add(scratch(exporter), event->target + bracket, length - 2 * bracket);
    const char *address = asb_buffer_text(&exporter->scratch);
    asb_json_raw(out, "dst_endpoint", "{");
    if (colon && inet_pton(strchr(address, ':') ? AF_INET6 : AF_INET, address, &parsed) == 1) {
        asb_json_text(out, "ip", address);
        asb_json_integer(out, "port", (uint16_t)strtoul(colon + 1, NULL, 10));
    } else {
        asb_json_text(out, "name", event->target);
    }
    asb_buffer_add_byte(out, '}');
}

static void add_event_uid(struct exporter *exporter, const struct asb_event *event)
{
    asb_buffer_format(scratch(exporter), "%s/%" PRIu64, exporter->run->id, event->index);
    asb_json_text(&exporter->output.text, "uid", asb_buffer_text(&exporter->scratch));
}

static void add_detection(struct exporter *exporter, const struct asb_event *event)
{
    struct asb_buffer *out = &exporter->output.text;

    asb_json_raw(out, "finding_info", "{");
    add_event_uid(exporter, event);
    asb_json_text(out, "title", event->target);
    asb_json_text(out, "desc", event->detail);
    asb_buffer_add_byte(out, '}');
}

/* The members of the base event and of the host profile. */
static void add_context(struct exporter *exporter, const struct asb_event *event)
{
    struct asb_buffer *out = &exporter->output.text;
    int32_t actor = event->type == ASB_EVENT_PROCESS_START ? event->parent : event->pid;

    asb_json_integer(out, "time", event->time);
    asb_json_text(out, "message", event->detail);
    asb_json_raw(out, "metadata",
                 "{\"version\":\"1.8.0\",\"profiles\":[\"host\",\"security_control\"],"
                 "\"product\":" PRODUCT);
    add_event_uid(exporter, event);
    asb_json_text(out, "correlation_uid", exporter->run->id);
    asb_json_text(out, "event_code", asb_event_type_name(event->type));
    asb_json_integer(out, "sequence", (int64_t)event->index);
    asb_buffer_add_byte(out, '}');

    /* A receipt does not name its host, so the device is the sandbox. */
    asb_json_raw(out, "device", "{\"type_id\":99,\"type\":\"Sandbox\"");
    asb_json_text(out, "uid", exporter->run->id);
    asb_buffer_add_byte(out, '}');
    asb_json_raw(out, "actor", "{\"app_name\":\"agent-sandbox\"");
    if (actor != 0) {
        open_process(exporter, "process", event->jail, actor);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, '}');
}

/* The members of the security control profile. */
static void add_verdict(struct exporter *exporter, const struct asb_decision *decision)
{
    enum {
        ALLOWED = 1,
        DENIED = 2,
        OBSERVED = 3
    };
    struct asb_buffer *out = &exporter->output.text;
    const struct asb_run_facts *run = exporter->run;
    int happened = asb_decision_permits(decision) ? ALLOWED : DENIED;

    /* Informational is 1, and low to critical are 2 to 5. */
    asb_json_integer(out, "severity_id", 1 + asb_finding_kind(decision->finding)->level);
    asb_json_flag(out, "is_alert", decision->finding != ASB_FINDING_NONE);
    asb_json_integer(out, "action_id", decision->waived ? OBSERVED : happened);
    asb_json_integer(out, "disposition_id", happened);
    asb_json_raw(out, "policy", "{");
    asb_json_text(out, "name", run->policy_name ? run->policy_name : "");
    asb_json_text(out, "version", run->policy_version);
    asb_json_text(out, "uid", run->policy_hash);
    asb_buffer_add_byte(out, '}');
}

static void add_unmapped(struct asb_buffer *out, const struct asb_event *event)
{
    const struct asb_decision *decision = &event->decision;

    asb_json_raw(out, "unmapped", "{");
    asb_json_text(out, "target", event->target);
    asb_json_text(out, "operation", event->operation);
    asb_json_text(out, "source", event->source);
    asb_json_text(out, "finding", asb_finding_kind(decision->finding)->id);
    asb_json_text(out, "rule", decision->rule[0] ? decision->rule : NULL);
    asb_json_text(out, "pattern", decision->pattern);
    asb_json_text(out, "rule_file", decision->origin.file);
    if (decision->origin.line > 0)
        asb_json_integer(out, "rule_line", decision->origin.line);
    asb_json_text(out, "stdout_sha256", event->out.sha256);
    asb_json_text(out, "stderr_sha256", event->err.sha256);
    asb_json_text(out, "workspace_hash", event->workspace_hash);
    if (event->type == ASB_EVENT_RUN_END)
        asb_json_integer(out, "exit_code", event->exit_code);
    if (event->lost > 0)
        asb_json_integer(out, "lost", (int64_t)event->lost);
    asb_buffer_add_byte(out, '}');
}

static int export_event(void *context, const struct asb_event *event)
{
    struct exporter *exporter = context;
    struct asb_buffer *out = &exporter->output.text;
    const struct mapping *mapping = &mappings[event->type];
    const struct operation *operation = find_operation(event);
    int activity = operation ? operation->activity : mapping->activity;

    asb_buffer_format(
        out, "{\"category_uid\":%d,\"class_uid\":%d,\"activity_id\":%d,\"type_uid\":%d",
        mapping->class / 1000, mapping->class, activity, mapping->class * 100 + activity);
    add_context(exporter, event);
    add_verdict(exporter, &event->decision);
    mapping->add_body(exporter, event);
    add_unmapped(out, event);
    asb_buffer_add_text(out, "}\n");
    return asb_output_pace(&exporter->output);
}

int asb_report_ocsf(struct asb_record *record, int fd, struct asb_error *error)
{
    struct exporter exporter = {.run = &record->run, .output.fd = fd};
    /* Lines cannot be taken back from a pipe, so all are checked before the first is written. */
    int result = asb_record_read(record, NULL, NULL, error);

    if (result == 0)
        result = asb_record_read(record, export_event, &exporter, error);
    if (result == 0 || exporter.output.status < 0)
        result = asb_report_finish(&exporter.output, error);
    asb_output_release(&exporter.output);
    asb_buffer_release(&exporter.scratch);
    return result;
}
