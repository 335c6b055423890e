#include "run/approval_prompt.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "broker/proc.h"
#include "run/run.h"

#include <fcntl.h>
#include <string.h>

/*
 * Whatever the command left the terminal in the middle of, the question must be legible: end any
 * escape sequence or string, reset softly (colours, character sets, margins), wrap lines, restore
 * the palette, stop holding output back, and clear what lies below.
 */
#define CLEAN_SLATE                                                                                \
    "\x18\x1b\\\x1b[!p\x0f\x1b(B\x1b[0m\x1b[?7h\x1b]104\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\"         \
    "\x1b[?2026l\r\n\x1b[J"

enum {
    /* All of it must fit on a small screen, or its start could be scrolled away. */
    MAX_QUESTION_BYTES = 1200,
    HUSH_MS = 2,
    /* A shell brings a job to the foreground without telling it. */
    RETRY_MS = 100,
    /* An answer that was on its way to a question must reach neither the next nor the command. */
    LINGER_MS = 2000,
};

static asb_watch_handler on_prompt;

static void watch_for(struct asb_run *run, int fd, int milliseconds)
{
    struct asb_watch *watch = &run->prompt.watch;
    int64_t deadline = milliseconds < 0 ? 0 : asb_clock_ms(CLOCK_MONOTONIC) + milliseconds;

    asb_watch_remove(&run->watches, watch);
    *watch = (struct asb_watch){fd, deadline, on_prompt, &run->prompt};
    /* Without room for it, the question times out or is answered from elsewhere. */
    if (asb_watch_add(&run->watches, watch) < 0)
        return;
}

static bool show(const struct asb_prompt *prompt, const char *text)
{
    return write(prompt->terminal, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool compose(const struct asb_run *run, const struct asb_hold *hold, struct asb_buffer *out)
{
    const char *agent = run->mandate.identity.lineage;
    const struct asb_petition_parts *parts = &hold->parts;

    asb_buffer_add_text(out, CLEAN_SLATE "agent-sandbox: ");
    asb_text_printable(out, agent ? agent : "the command");
    asb_buffer_format(out, " needs approval (request %s, rule ", hold->id);
    asb_text_printable(out,
                       parts->decision.pattern ? parts->decision.pattern : parts->decision.rule);
    asb_buffer_add_text(out, "):\r\n    ");
    asb_approval_spell(out, asb_action_name(hold->petition->kind), parts->target,
                       (const char *const *)parts->particulars.items);
    asb_buffer_add_text(out, "\r\nAllow this once? [y/N] ");
    return asb_buffer_status(out) == 0 && out->length <= MAX_QUESTION_BYTES;
}

static bool suits_terminal(const struct asb_run *run, const struct asb_hold *hold)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    /* A child run's terminal belongs to its parent's sandbox. */
    return run->streams && run->streams->terminal.outer >= 0 && !run->parent &&
           asb_approval_needs_no_key(hold) && compose(run, hold, &text);
}

/* The user's descriptor can block, and its flags are not ours to change. */
static int reopen(int outer)
{
    int flags = O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

    return open(tcgetpgrp(outer) >= 0 ? "/dev/tty" : asb_fd_path(outer).text, flags);
}

static bool begin(struct asb_run *run, struct asb_hold *hold)
{
    struct asb_prompt *prompt = &run->prompt;
    struct asb_terminal *terminal = &run->streams->terminal;

    if (terminal->lent || terminal->deaf || !asb_terminal_is_ours(terminal))
        return false;
    prompt->terminal = reopen(terminal->outer);
    if (prompt->terminal < 0)
        return false;
    asb_terminal_lend(terminal, true);
    prompt->stage = ASB_PROMPT_HUSHING;
    prompt->hold = hold;
    watch_for(run, -1, 0);
    return true;
}

void asb_prompt_review(struct asb_run *run)
{
    for (size_t i = 0; i < run->holds.count; i++) {
        struct asb_hold *hold = run->holds.items[i];
        bool suits = suits_terminal(run, hold);

        if (run->prompt.stage != ASB_PROMPT_IDLE || (suits && begin(run, hold)))
            return;
        asb_approval_announce(run, hold);
        if (suits)
            watch_for(run, -1, RETRY_MS);
    }
}

void asb_prompt_withdraw(struct asb_run *run)
{
    struct asb_prompt *prompt = &run->prompt;

    if (prompt->stage == ASB_PROMPT_IDLE)
        return;
    if (prompt->stage == ASB_PROMPT_ASKING && asb_terminal_is_ours(&run->streams->terminal)) {
        tcflush(prompt->terminal, TCIFLUSH);
        tcsetattr(prompt->terminal, TCSANOW, &prompt->saved);
    }
    asb_close(&prompt->terminal);
    prompt->stage = ASB_PROMPT_IDLE;
    prompt->hold = NULL;
    asb_streams_resume(run->streams);
    asb_terminal_lend(&run->streams->terminal, false);
    watch_for(run, -1, RETRY_MS);
}

void asb_prompt_forget(struct asb_run *run, const struct asb_hold *hold)
{
    struct asb_prompt *prompt = &run->prompt;

    if (prompt->hold != hold)
        return;
    prompt->hold = NULL;
    if (prompt->stage == ASB_PROMPT_ASKING &&
        show(prompt, "\r\nagent-sandbox: that action is no longer waiting\r\n"))
        watch_for(run, prompt->terminal, LINGER_MS);
    else
        asb_prompt_withdraw(run);
}

static bool ask(struct asb_run *run)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_prompt *prompt = &run->prompt;

    if (!compose(run, prompt->hold, &text) || tcgetattr(prompt->terminal, &prompt->saved) < 0)
        return false;
    struct termios by_line = prompt->saved;
    by_line.c_lflag |= ICANON | ECHO | ISIG;
    by_line.c_iflag |= ICRNL;
    prompt->stage = ASB_PROMPT_ASKING;
    watch_for(run, prompt->terminal, -1);
    /* What was typed before the question appeared is no answer to it. */
    return tcsetattr(prompt->terminal, TCSANOW, &by_line) == 0 &&
           tcflush(prompt->terminal, TCIFLUSH) == 0 && show(prompt, text.data);
}

static void take_answer(struct asb_run *run)
{
    struct asb_hold *hold = run->prompt.hold;
    char line[16] = "";

    if (read(run->prompt.terminal, line, sizeof line - 1) < 0 && errno == EAGAIN && hold)
        return;
    asb_prompt_withdraw(run);
    if (hold)
        asb_approval_answer(run, hold, !strcasecmp(line, "y\n") || !strcasecmp(line, "yes\n"),
                            "at the terminal");
}

/* Returns false if the question cannot stand. */
static bool advance(struct asb_run *run)
{
    if (!asb_terminal_is_ours(&run->streams->terminal))
        return false;
    if (run->prompt.stage == ASB_PROMPT_ASKING)
        take_answer(run);
    else if (!asb_streams_pause(run->streams))
        watch_for(run, -1, HUSH_MS);
    else
        return ask(run);
    return true;
}

static void on_prompt(struct asb_run *run, void *owner)
{
    struct asb_prompt *prompt = owner;

    if (prompt->stage == ASB_PROMPT_IDLE) {
        asb_watch_remove(&run->watches, &prompt->watch);
        asb_prompt_review(run);
    } else if (!advance(run)) {
        asb_prompt_withdraw(run);
    }
}
