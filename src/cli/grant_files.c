#include "cli/grant_files.h"

#include "authority/lifetime.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

int asb_grant_context_open(struct asb_grant_context *context, struct asb_error *error)
{
    /* Nothing here depends on where a workspace lies. */
    *context = (struct asb_grant_context){.site = {"/", context->home}, .state.fd = -1};
    return asb_home_folder(context->home, error);
}

int asb_grant_context_read(struct asb_grant_context *context, const char *file,
                           struct asb_error *error)
{
    int result = asb_grant_file_read(&context->given, file, &context->site, error);

    if (result < 0)
        return result;
    /* Here the same codes do not mean a bad grant. */
    if (asb_state_open(&context->state, error) < 0 ||
        asb_account_open(&context->state, context->given.grant, &context->account, error) < 0)
        return -EIO;
    return 0;
}

int asb_grant_context_draft(struct asb_grant_context *context, const char *scope, const char *ttl,
                            struct asb_terms *terms, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_SCOPE_FILE_LIMIT};

    if (ttl && asb_lifetime_parse(ttl, &terms->lifetime, error) < 0)
        return asb_fail_within(error, -EINVAL, "--ttl");
    int result = asb_key_file_read(scope, &text, error);
    if (result == 0)
        result = asb_scope_parse(&context->scope, &text, scope, &context->site, error);
    if (result == 0)
        result = asb_key_generate(&context->made.holder, error);
    if (result < 0)
        return result;
    terms->scope = &context->scope;
    terms->holder = asb_key_public(context->made.holder);
    terms->now = time(NULL);
    return 0;
}

static bool holds_expired_grant(const char *file, const struct asb_site *site)
{
    ASB_AUTO(asb_grant_file_release) struct asb_grant_file old = {0};
    struct asb_error ignored;
    struct stat status;

    return lstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
           asb_grant_file_read(&old, file, site, &ignored) == 0 &&
           asb_grant_expired(old.grant, (int64_t)time(NULL) * 1000);
}

int asb_grant_context_save(const struct asb_grant_context *context, const char *file)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const struct asb_link *link = asb_grant_leaf(context->made.grant);
    char moment[ASB_MOMENT_SIZE];
    struct asb_error error;

    asb_grant_file_write(&text, &context->made);
    if (holds_expired_grant(file, &context->site))
        unlink(file);
    int result = asb_create_new(file, &text, 0600, &error);
    if (result < 0)
        return asb_grant_fail(result, &error);
    asb_cli_say("wrote %s: grant %s to %s, until %s", file, link->id, link->agent,
                asb_moment_text(link->expires, moment));
    asb_warn_of_name(file, ".grant");
    return ASB_EXIT_OK;
}

void asb_grant_context_release(struct asb_grant_context *context)
{
    asb_account_close(&context->account);
    asb_grant_file_release(&context->given);
    asb_grant_file_release(&context->made);
    asb_scope_release(&context->scope);
    asb_state_release(&context->state);
}

int asb_grant_fail(int result, const struct asb_error *error)
{
    bool refused =
        result == -EBADMSG || result == -EPERM || result == -EKEYREVOKED || result == -EEXIST;

    return asb_cli_fail(error, refused ? ASB_EXIT_REFUSED : ASB_EXIT_USAGE);
}

bool asb_options_given(const struct asb_option *options, const struct asb_arguments *arguments,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!arguments->options[i]) {
            asb_cli_say("--%s %s is missing: %s", options[i].name, options[i].value,
                        options[i].help);
            return false;
        }
    }
    return true;
}

int asb_create_new(const char *file, const struct asb_buffer *text, mode_t mode,
                   struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd < 0 && errno == EEXIST)
        return asb_fail(error, EEXIST,
                        "%s already exists, and is left as it is; name another with --output",
                        file);
    if (fd < 0)
        return asb_fail_system(error, errno, "cannot create %s", file);
    int result = text->status < 0 ? text->status : asb_write_all(fd, text->data, text->length);
    if (result == 0 && fdatasync(fd) < 0)
        result = -errno;
    if (result == 0)
        return 0;
    unlink(file);
    return asb_fail_system(error, result, "cannot write %s", file);
}

void asb_warn_of_name(const char *file, const char *ending)
{
    if (!asb_text_ends(file, ending) && !asb_text_ends(file, ".pem"))
        asb_cli_say("%s holds a private key: keep it out of workspaces, or end its name with %s, "
                    "which the default policy denies",
                    file, ending);
}
