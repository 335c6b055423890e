/* Checking what a signed token says. */
#include "oidc/check.h"

#include "authority/lifetime.h"
#include "policy/glob.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#define LATEST 253402300799.0 /* the end of the year 9999 */

static bool is_text(json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static int check_audience(const struct question *question, json_t *claims, struct asb_error *error)
{
    json_t *audience = json_object_get(claims, "aud");
    json_t *party = json_object_get(claims, "azp");
    const char *expected = question->party ? question->party : question->audience;
    bool ours = is_text(audience, question->audience);

    for (size_t i = 0; i < json_array_size(audience); i++)
        ours |= is_text(json_array_get(audience, i), question->audience);
    if (!ours)
        return asb_fail(error, EKEYREJECTED, "its audience is not '%s'", question->audience);
    if ((party || question->party || json_array_size(audience) > 1) && !is_text(party, expected))
        return asb_fail(error, EKEYREJECTED,
                        "its authorized party (azp) is '%.200s', not '%s'; see "
                        "identity.authorized_party",
                        text_of(claims, "azp"), expected);
    return 0;
}

/* Leaves *seconds as it is if the claim is absent. */
static bool read_time(json_t *claims, const char *name, int64_t *seconds)
{
    json_t *value = json_object_get(claims, name);
    double number = json_number_value(value);

    if (!json_is_number(value) || number < 0 || number > LATEST)
        return !value;
    *seconds = (int64_t)number;
    return true;
}

static int check_times(json_t *claims, struct asb_error *error)
{
    int64_t issued = -1;
    int64_t start = 0;
    int64_t expires = -1;

    if (!read_time(claims, "iat", &issued) || !read_time(claims, "nbf", &start) ||
        !read_time(claims, "exp", &expires) || issued < 0 || expires < 0)
        return asb_fail(error, EKEYREJECTED, "its iat, exp or nbf is missing or not a time");
    return asb_lifetime_holds(start > issued ? start : issued, expires, time(NULL), error) < 0
               ? -EKEYREJECTED
               : 0;
}

/* Appends a string, an integer or a truth value as text. */
static bool spell(json_t *value, struct asb_buffer *out)
{
    if (json_is_string(value))
        asb_buffer_add_text(out, json_string_value(value));
    else if (json_is_integer(value))
        asb_buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        asb_buffer_add_text(out, json_is_true(value) ? "true" : "false");
    else
        return false;
    return out->status == 0;
}

static bool matches(json_t *value, const char *glob)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    return spell(value, &text) && asb_glob_match(glob, asb_buffer_text(&text), text.length);
}

static int check_required(json_t *claims, const char *demand, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer name = {0};
    const char *equals = demand ? strchr(demand, '=') : NULL;

    if (!equals || equals == demand || asb_glob_check(equals + 1, error) < 0)
        return asb_fail(error, EINVAL, "identity.required_claims: write NAME=GLOB, not '%s'",
                        demand ? demand : "");
    asb_buffer_add(&name, demand, (size_t)(equals - demand));
    json_t *value = json_object_get(claims, asb_buffer_text(&name));
    bool found = matches(value, equals + 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        found |= matches(json_array_get(value, i), equals + 1);
    return found ? 0 : asb_fail(error, EKEYREJECTED, "it lacks the required claim %s", demand);
}

static int read_principal(const char *name, json_t *claims, struct asb_buffer *principal,
                          struct asb_error *error)
{
    json_t *value = json_object_get(claims, name);

    if (json_is_boolean(value) || !spell(value, principal))
        return asb_fail(error, EKEYREJECTED, "it has no claim '%s' to name the principal", name);
    /* Many providers let a user enter any address. */
    if (strcmp(name, "email") == 0 && !matches(json_object_get(claims, "email_verified"), "true"))
        return asb_fail(error, EKEYREJECTED, "its email address is not marked as verified");
    return 0;
}

int check_claims(const struct question *question, json_t *claims, struct asb_buffer *principal,
                 struct asb_error *error)
{
    if (!is_text(json_object_get(claims, "iss"), question->issuer))
        return asb_fail(error, EKEYREJECTED, "its issuer is '%.200s', not '%s'",
                        text_of(claims, "iss"), question->issuer);
    if (text_of(claims, "sub")[0] == '\0' || json_object_get(claims, "events"))
        return asb_fail(error, EKEYREJECTED, "it has no subject, or reports an event");
    int result = check_audience(question, claims, error);
    if (result == 0)
        result = check_times(claims, error);
    for (size_t i = 0; result == 0 && i < json_array_size(question->required); i++)
        result =
            check_required(claims, json_string_value(json_array_get(question->required, i)), error);
    return result < 0 ? result : read_principal(question->claim, claims, principal, error);
}
