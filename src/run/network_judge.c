/* The desk's way to a recorded decision, and the facts that it brings along. */
#include "run/network_desk.h"

#include "base/clock.h"
#include "decide/rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

bool asb_desk_is_closed(const struct asb_desk *desk)
{
    return desk->cut || desk->proxy_fault || asb_hotline_is_halted(desk->setup.line) ||
           asb_desk_is_outdated(desk);
}

struct asb_action asb_circuit_action(const struct asb_circuit *circuit, unsigned facts)
{
    return (struct asb_action){
        .kind = ASB_ACTION_NET_CONNECT,
        .target = circuit->target,
        .facts = circuit->facts | facts,
        .time = asb_clock_ms(CLOCK_REALTIME),
        .program = circuit->program,
        .program_sha256 = circuit->program_sha256[0] ? circuit->program_sha256 : NULL,
    };
}

struct asb_action asb_circuit_request(const struct asb_circuit *circuit, unsigned facts)
{
    struct asb_action action = asb_circuit_action(circuit, facts);

    action.kind = ASB_ACTION_HTTP_REQUEST;
    action.target = circuit->url;
    action.method = circuit->method;
    return action;
}

static enum asb_course enforce(struct asb_desk *desk, const struct asb_action *action,
                               struct asb_event *event)
{
    struct asb_ruling ruling;

    if (asb_desk_is_closed(desk)) {
        event->imposed = true;
        event->decision = (struct asb_decision){ASB_VERDICT_DENY, .rule = ASB_RULE_NETWORK_CLOSED};
    }
    /* The journal remembers a failure, and the broker's next event then stops the run. */
    if (asb_enforce(&desk->enforcer, action, event, &ruling) < 0)
        return ASB_COURSE_REFUSE;
    asb_petition_contain(desk->setup.line, &ruling, event);
    return asb_hotline_is_halted(desk->setup.line) ? ASB_COURSE_REFUSE : ruling.course;
}

static bool hold(struct asb_desk *desk, struct asb_circuit *circuit,
                 const struct asb_action *action, const struct asb_event *event,
                 void (*answered)(struct asb_desk *, void *))
{
    if (!circuit || !answered || circuit->approval.fd >= 0)
        return false;
    circuit->held = event->index;
    circuit->approval = (struct asb_desk_source){asb_petition_hold(desk->setup.line, action, event),
                                                 answered, circuit};
    if (circuit->approval.fd >= 0 && asb_desk_watch(desk, &circuit->approval, EPOLLIN) == 0)
        return true;
    asb_desk_discard(desk, &circuit->approval);
    return false;
}

enum asb_course asb_desk_judge(struct asb_desk *desk, struct asb_circuit *circuit,
                               const struct asb_action *action, struct asb_event *event,
                               void (*answered)(struct asb_desk *, void *))
{
    bool was_held = action->facts & (ASB_FACT_APPROVED | ASB_FACT_UNAPPROVED);

    if (circuit) {
        event->jail = circuit->jail;
        event->pid = circuit->pid;
        event->cause = was_held ? circuit->held : circuit->admitted ? circuit->cause : 0;
    }
    enum asb_course course = enforce(desk, action, event);
    if (course != ASB_COURSE_HOLD || hold(desk, circuit, action, event, answered))
        return course;

    struct asb_action unapproved = *action;
    unapproved.facts |= ASB_FACT_UNAPPROVED;
    event->cause = event->index;
    enforce(desk, &unapproved, event);
    return ASB_COURSE_REFUSE;
}

unsigned asb_circuit_take_answer(struct asb_desk *desk, struct asb_circuit *circuit)
{
    unsigned fact = asb_petition_answer(circuit->approval.fd);

    asb_desk_discard(desk, &circuit->approval);
    return fact;
}

enum asb_course asb_circuit_admit(struct asb_desk *desk, struct asb_circuit *circuit,
                                  unsigned facts, struct asb_event *event,
                                  void (*answered)(struct asb_desk *, void *))
{
    const struct asb_context *context = asb_desk_context(desk);
    bool outward = circuit->kind == ASB_CIRCUIT_DESTINATION || circuit->kind == ASB_CIRCUIT_CLIENT;

    if (outward && asb_budgets_over_rate(desk->budgets, context))
        facts |= ASB_FACT_OVER_RATE;
    if (outward && !circuit->counted && asb_budgets_over_connections(desk->budgets, context))
        facts |= ASB_FACT_OVER_CONNECTIONS;
    if (outward && circuit->host.family != AF_UNSPEC)
        facts |= asb_desk_address_facts(desk, circuit->host.text);

    struct asb_action action = asb_circuit_action(circuit, facts);
    enum asb_course course = asb_desk_judge(desk, circuit, &action, event, answered);
    circuit->admitted = course == ASB_COURSE_PROCEED;
    circuit->cause = event->index;
    if (circuit->admitted && outward) {
        asb_budgets_count_request(desk->budgets);
        asb_budgets_count_connections(desk->budgets, !circuit->counted);
        circuit->counted = circuit->prepaid = true;
    }
    return course;
}

void asb_desk_record(struct asb_desk *desk, const struct asb_event *event)
{
    /* The journal remembers a failure, and refuses every action from then on. */
    if (asb_journal_append(desk->enforcer.journal, event) < 0)
        return;
}

void asb_desk_notice(struct asb_desk *desk, const char *target, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    asb_desk_record(desk, &(struct asb_event){
                              .type = ASB_EVENT_NET_NOTICE, .target = target, .detail = sentence});
}
