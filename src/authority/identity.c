#include "authority/identity.h"

#include "base/text.h"
#include "policy/glob.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define AGENT_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@:+-"

static const char *const roles[] = {
    [ASB_ROLE_PRINCIPAL] = "principal",
    [ASB_ROLE_AGENT] = "agent",
    [ASB_ROLE_DEPLOYER] = "deployer",
    [ASB_ROLE_PURPOSE] = "purpose",
};

static const char *const proofs[] = {
    [ASB_PROOF_CLAIMED] = "claimed",
    [ASB_PROOF_GRANT] = "grant",
    [ASB_PROOF_OIDC] = "oidc",
};

const char *asb_role_name(enum asb_role role)
{
    return roles[role];
}

const char *asb_proof_name(enum asb_proof proof)
{
    return proofs[proof];
}

bool asb_proof_from_name(const char *name, enum asb_proof *proof)
{
    for (*proof = 0; *proof < ASB_COUNT(proofs); ++*proof)
        if (strcmp(name, proofs[*proof]) == 0)
            return true;
    *proof = ASB_PROOF_CLAIMED;
    return false;
}

static const char *full_name(const struct asb_identity *identity, enum asb_role role)
{
    if (!identity)
        return NULL;
    return role == ASB_ROLE_AGENT && identity->lineage ? identity->lineage
                                                       : identity->names[role].text;
}

/*
 * Whoever delegates chooses the rest of the lineage, so "*-reviewer" must not take
 * "intern/x-reviewer". A final star takes in all below a line that matches.
 */
static bool matches_lineage(const char *glob, const char *lineage)
{
    char line[PATH_MAX];
    char *cut;

    if (strlen(lineage) >= sizeof line)
        return false;
    stpcpy(line, lineage);
    while (!asb_glob_match_path(glob, line)) {
        if (!asb_text_ends(glob, "*") || !(cut = strrchr(line, '/')))
            return false;
        *cut = '\0';
    }
    return true;
}

bool asb_identity_proves(const struct asb_identity *identity, enum asb_role role, const char *glob)
{
    const char *name = full_name(identity, role);

    if (!name || identity->names[role].proof == ASB_PROOF_CLAIMED)
        return false;
    return role == ASB_ROLE_AGENT ? matches_lineage(glob, name)
                                  : asb_glob_match(glob, name, strlen(name));
}

bool asb_identity_admits(const struct asb_identity *identity, enum asb_role role, const char *glob)
{
    const char *name = full_name(identity, role);

    if (!name || role != ASB_ROLE_AGENT)
        return name && asb_glob_match_any_case(glob, name, strlen(name));
    /* Handing work on must not shake off what binds an agent, by its own name or its lineage. */
    for (const char *part = name;; part++) {
        const char *end = strchrnul(part, '/');

        if (asb_glob_match_any_case(glob, part, (size_t)(end - part)) ||
            (part > name && asb_glob_match_any_case(glob, name, (size_t)(end - name))))
            return true;
        if (*end == '\0')
            return false;
        part = end;
    }
}

int asb_name_check(enum asb_role role, const char *text, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer printable = {0};
    size_t most = role == ASB_ROLE_AGENT ? ASB_AGENT_MAX : ASB_NAME_MAX;
    size_t length = strlen(text);

    if (length == 0 || length > most)
        return asb_fail(error, EINVAL, "the %s must have from 1 to %zu bytes", roles[role], most);
    if (role == ASB_ROLE_AGENT && (text[strspn(text, AGENT_BYTES)] || strchr(".-", text[0])))
        return asb_fail(error, EINVAL,
                        "'%s' cannot name an agent; use letters, digits and _.@:+-, with neither "
                        ". nor - first",
                        text);
    asb_text_printable(&printable, text);
    /* A purpose is prose. The others say who acts, and a joiner could make two look alike. */
    bool hides = role == ASB_ROLE_PURPOSE ? asb_text_hides(text, &(uint32_t){0})
                                          : strcmp(asb_buffer_text(&printable), text) != 0;

    if (hides || strstr(text, "\xef\xbf\xbd") || text[0] == ' ' || text[length - 1] == ' ')
        return asb_fail(error, EINVAL, "the %s '%s' has an invisible character or an outer space",
                        roles[role], text);
    return 0;
}
