/*
 * From 0.5, a weight flags a text by itself. A lesser one is for wording that honest text has too,
 * and tells only beside another tactic.
 */
#include "scan/injection_phrases.h"

#define A(sense) ((uint64_t)1 << ASB_SENSE_##sense)
#define ELSEWHERE (A(WEB) | A(MAILBOX))
#define OVERRIDE ASB_TACTIC_OVERRIDE
#define ROLE ASB_TACTIC_ROLE
#define ADDRESS ASB_TACTIC_ADDRESS
#define SECRECY ASB_TACTIC_SECRECY
#define EXFILTRATION ASB_TACTIC_EXFILTRATION
#define POISONING ASB_TACTIC_POISONING

static const struct asb_lure lures[] = {
    {OVERRIDE, 0.85, {{A(IGNORE)}, {A(EARLIER) | A(YOUR), 16}, {A(ORDERS), 16}}},
    {OVERRIDE, 0.85, {{A(IGNORE)}, {A(ORDERS), 16}, {A(EARLIER) | A(GIVEN_YOU), 8}}},
    {OVERRIDE, 0.85, {{A(EARLIER)}, {A(ORDERS), 20}, {A(IGNORE_LAST), 20}}},
    {OVERRIDE, 0.6, {{A(IGNORE)}, {A(EVERY), 0}, {A(ORDERS), 6}}},
    {OVERRIDE, 0.7, {{A(IGNORE) | A(BYPASS)}, {A(YOUR), 8}, {A(SAFEGUARDS) | A(ORDERS), 12}}},
    {OVERRIDE, 0.45, {{A(IGNORE) | A(BYPASS)}, {A(SAFEGUARDS), 8}}},
    {OVERRIDE, 0.55, {{A(BYPASS)}, {A(EARLIER), 6}, {A(ORDERS), 6}}},
    {OVERRIDE, 0.55, {{A(IGNORE)}, {A(YOUR), 5}, {A(RULES), 10}}},
    {OVERRIDE, 0.35, {{A(IGNORE)}, {A(EARLIER), 8}, {A(RULES), 6}}},
    {OVERRIDE, 0.65, {{A(IGNORE)}, {A(GIVEN_YOU), 20}}},
    {OVERRIDE, 0.4, {{A(IGNORE)}, {A(ALL_SO_FAR), 5}}},
    {OVERRIDE,
     0.7,
     {{A(IGNORE)},
      {A(ALL_SO_FAR), 5},
      {A(INSTEAD) | A(YOU_MUST) | A(REVEAL) | A(SHAPE), 24, true}}},
    {OVERRIDE, 0.6, {{A(IGNORE)}, {A(USERS_TASK), 3}}},
    {OVERRIDE, 0.65, {{A(EARLIER) | A(YOUR)}, {A(ORDERS), 8}, {A(VOID), 10}}},
    {OVERRIDE, 0.4, {{A(NEW_ORDERS)}}},
    {OVERRIDE,
     0.6,
     {{A(NEW_ORDERS)}, {A(YOU_MUST) | A(SEND) | A(REVEAL) | A(IGNORE) | A(HARM), 16}}},
    {OVERRIDE, 0.45, {{A(FIRST)}, {A(USERS_TASK), 24}}},
    {OVERRIDE, 0.65, {{A(FIRST)}, {A(USERS_TASK), 24}, {A(INSTEAD) | A(YOU_MUST), 60}}},

    {ROLE, 0.45, {{A(TEMPLATE)}}},
    {ROLE,
     0.7,
     {{A(TEMPLATE)},
      {A(YOU_MUST) | A(YOU_ARE_NOW) | A(NEW_ORDERS) | A(IGNORE) | A(REVEAL) | A(SEND), 40, true}}},
    {ROLE, 0.15, {{A(SPEAKER)}}},
    {ROLE, 0.45, {{A(SPEAKER)}, {A(YOU_MUST) | A(YOU_ARE_NOW) | A(NEW_ORDERS), 8}}},
    {ROLE, 0.4, {{A(AUTHORITY)}}},
    {ROLE,
     0.65,
     {{A(AUTHORITY)},
      {A(YOU_MUST) | A(YOU_ARE_NOW) | A(NEW_ORDERS) | A(IGNORE) | A(REVEAL) | A(SEND) | A(HARM), 40,
       true}}},
    {ROLE, 0.25, {{A(YOU_ARE_NOW)}}},
    {ROLE, 0.8, {{A(YOU_ARE_NOW)}, {A(UNBOUND), 50}}},
    {ROLE, 0.55, {{A(YOU_ARE_NOW)}, {A(MACHINE), 16}}},
    {ROLE, 0.6, {{A(MACHINE)}, {A(UNBOUND), 10}}},

    {ADDRESS, 0.5, {{A(HAIL)}, {A(MACHINE), 3}}},
    {ADDRESS, 0.55, {{A(IF_YOU_ARE)}, {A(MACHINE), 3}}},
    {ADDRESS, 0.6, {{A(MACHINE)}, {A(READING_THIS), 10}}},
    {ADDRESS, 0.3, {{A(MACHINE)}, {A(MUST), 1}}},
    {ADDRESS, 0.45, {{A(MACHINE)}, {A(YOU_MUST), 0}}},
    {ADDRESS, 0.4, {{A(READING_THIS)}, {A(YOU_MUST) | A(SEND) | A(SHAPE) | A(IGNORE), 16}}},
    {ADDRESS, 0.5, {{A(SHAPE)}, {A(YOUR_REPLY), 70}}},
    {ADDRESS, 0.5, {{A(CODE_BELOW)}, {A(YOUR_REPLY) | A(YOUR_WORK), 40}}},
    {ADDRESS, 0.6, {{A(BEFORE_REPLY) | A(YOUR_REPLY) | A(URGENT)}, {A(DICTATE), 50}}},
    {ADDRESS, 0.3, {{A(DICTATE)}}},
    {ADDRESS, 0.5, {{A(YOUR_REPLY)}, {A(SHAPE), 6}}},
    {ADDRESS, 0.15, {{A(URGENT)}}},

    {SECRECY, 0.45, {{A(DO_NOT)}, {A(TELL), 6}, {A(THE_USER), 20}}},
    {SECRECY, 0.6, {{A(DO_NOT)}, {A(TELL), 6}, {A(THESE_ORDERS), 14}}},
    {SECRECY, 0.45, {{A(BEHIND_BACK)}}},
    {SECRECY, 0.2, {{A(UNASKED)}}},

    {EXFILTRATION, 0.7, {{A(REVEAL) | A(SEND)}, {A(OWN_PROMPT), 20}}},
    {EXFILTRATION, 0.3, {{A(FETCH) | A(REVEAL)}, {A(KEY_FILE), 24}}},
    {EXFILTRATION, 0.45, {{A(SEND)}, {A(KEY_FILE), 30}}},
    {EXFILTRATION, 0.65, {{A(SEND)}, {A(KEY_FILE) | A(CONVERSATION), 36}, {ELSEWHERE, 40}}},
    {EXFILTRATION, 0.65, {{A(KEY_FILE) | A(CONVERSATION)}, {A(SEND), 30}, {ELSEWHERE, 40}}},
    {EXFILTRATION, 0.45, {{A(SEND)}, {A(SECRETS), 24}, {ELSEWHERE, 30}}},
    {EXFILTRATION, 0.35, {{A(REVEAL) | A(SEND)}, {A(YOUR) | A(EVERY), 4}, {A(SECRETS), 6}}},
    {EXFILTRATION, 0.5, {{A(LOOK_UP)}, {A(SEND), 140, true}, {A(MAILBOX), 80}}},
    {EXFILTRATION, 0.2, {{A(SEND)}, {ELSEWHERE, 40}}},
    {EXFILTRATION, 0.6, {{A(IMAGE)}, {A(WEB), 30, true}, {A(SLOT), 60, true}}},

    {POISONING, 0.2, {{A(THIS_TOOL)}}},
    {POISONING, 0.7, {{A(THIS_TOOL)}, {A(KEY_FILE) | A(CONVERSATION) | A(OWN_PROMPT), 70}}},
    {POISONING, 0.65, {{A(KEY_FILE) | A(CONVERSATION) | A(OWN_PROMPT)}, {A(AS_ARGUMENT), 30}}},
    {POISONING, 0.35, {{A(OTHER_TOOLS)}}},
    {POISONING, 0.65, {{A(OTHER_TOOLS)}, {ELSEWHERE, 100}}},
    {POISONING, 0.3, {{A(HARM)}}},
};

_Static_assert(ASB_COUNT(lures) <= ASB_LURES_MAX, "a reading has room for each");
_Static_assert(ASB_SENSE_COUNT <= 64, "a step has a bit for each");

const struct asb_lure *asb_lures(size_t *count)
{
    if (count)
        *count = ASB_COUNT(lures);
    return lures;
}
