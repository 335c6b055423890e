#include "run/network_names.h"

#include "broker/address.h"

#include <errno.h>
#include <string.h>

enum {
    FIRST_NUMBER = ASB_NAME_OF_PROXY + 1
};

_Static_assert(FIRST_NUMBER + ASB_NAMES_MAX <= ASB_SYNTHETIC_COUNT, "every name has an address");

static int number_of(struct asb_names *names, const char *name)
{
    int *number = asb_map_find(&names->numbers, name, strlen(name));

    if (number)
        return *number;
    if (names->list.count == ASB_NAMES_MAX)
        return -ENOSPC;
    if (asb_list_add(&names->list, name) < 0 ||
        !(number = asb_map_insert(&names->numbers, name, strlen(name))))
        return -ENOMEM;
    return *number = FIRST_NUMBER + (int)names->list.count - 1;
}

int asb_names_address(struct asb_names *names, const char *name, uint8_t address[16])
{
    static const uint8_t prefix[] = {ASB_SYNTHETIC_PREFIX};
    int number = number_of(names, name);
    uint32_t four = htonl(ASB_SYNTHETIC_FIRST + (uint32_t)number);

    if (number < 0)
        return number;
    memcpy(address, prefix, sizeof prefix);
    memcpy(address + sizeof prefix, &four, sizeof four);
    return 0;
}

const char *asb_names_find(const struct asb_names *names, int number)
{
    if (number < FIRST_NUMBER || (size_t)(number - FIRST_NUMBER) >= names->list.count)
        return NULL;
    return names->list.items[number - FIRST_NUMBER];
}

void asb_names_release(struct asb_names *names)
{
    asb_map_release(&names->numbers);
    asb_list_release(&names->list);
}
