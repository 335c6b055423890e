/*
 * What the state folder knows of a grant's links: which are revoked, and how many actions each has
 * paid for. An open account is shared memory, so it works after a fork and under Landlock, from any
 * thread, without a lock or a system call.
 */
#pragma once

#include "authority/grant.h"

struct asb_account;

/* `grant` must outlast the account. */
ASB_MUST_CHECK int asb_account_open(const struct asb_state *state, const struct asb_grant *grant,
                                    struct asb_account **account, struct asb_error *error);

/* The first link that is revoked, or NULL. */
const struct asb_link *asb_account_revoked(const struct asb_account *account);

/* The first link whose max_actions is used up, or NULL. It charges nothing. */
const struct asb_link *asb_account_exhausted(const struct asb_account *account);

/*
 * Charges one action to every link and returns NULL, or charges none and returns a link that has
 * none left. However callers race, exactly max_actions succeed.
 */
ASB_MUST_CHECK const struct asb_link *asb_account_charge(struct asb_account *account);

/* How many actions link number `index` has paid for, if it has a max_actions. */
uint64_t asb_account_spent(const struct asb_account *account, size_t index);

/* -EKEYREVOKED, with the reason, if a link is revoked. */
ASB_MUST_CHECK int asb_account_check(const struct asb_account *account, struct asb_error *error);

/* Removes what is kept of the last link. Only for one whose key is gone for good. */
void asb_account_forget(const struct asb_account *account);

/* Writes the counts to disk and frees *account, which may be NULL. */
void asb_account_close(struct asb_account **account);

/*
 * Revokes a link, and so every chain through it, durably. Open accounts see that at once. `expires`
 * is the link's, or 0 if that is not known. Returns 1 if it was revoked already.
 */
ASB_MUST_CHECK int asb_revoke(const struct asb_state *state, const char *id, int64_t expires,
                              struct asb_error *error);
