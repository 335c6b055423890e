#include "policy/identity.h"

#include "policy/settings.h"

#include <errno.h>
#include <string.h>

int asb_check_claim(const struct asb_entry *entry, struct asb_error *error)
{
    if (entry->text[0] != '=' && strchr(entry->text, '='))
        return 0;
    asb_fail(error, EINVAL, "write NAME=GLOB, such as repository=acme/*");
    return asb_fail_in_entry(error, -EINVAL, entry->origin, entry->text);
}

int asb_identity_settings_compile(struct asb_identity_settings *identity,
                                  const struct asb_settings *settings)
{
    const struct asb_setting *of = settings->of;

    *identity = (struct asb_identity_settings){
        .agent = of[ASB_KEY_AGENT].text,
        .deployer = of[ASB_KEY_DEPLOYER].text,
        .require_principal = of[ASB_KEY_REQUIRE_PRINCIPAL].choice->value,
        .require_grant = of[ASB_KEY_REQUIRE_GRANT].choice->value,
        .issuer = of[ASB_KEY_ISSUER].text,
        .audience = of[ASB_KEY_AUDIENCE].text,
        .key_set = of[ASB_KEY_KEY_SET].text,
        .principal_claim = of[ASB_KEY_PRINCIPAL_CLAIM].text,
        .authorized_party = of[ASB_KEY_AUTHORIZED_PARTY].text,
    };
    int result = asb_setting_texts(&of[ASB_KEY_TRUSTED_KEYS], &identity->trusted_keys);
    return result < 0 ? result
                      : asb_setting_texts(&of[ASB_KEY_REQUIRED_CLAIMS], &identity->required_claims);
}

void asb_identity_settings_release(struct asb_identity_settings *identity)
{
    asb_list_release(&identity->trusted_keys);
    asb_list_release(&identity->required_claims);
}
