/*
 * Reaching a connection's destination. A name is resolved once, the keeper is asked about each
 * address, and only that address is dialled. A slow address is raced by the next (RFC 8305).
 */
#pragma once

#include "egress/connection.h"

/*
 * Gives the connection an upstream, unless it has one, or else a refusal. For `plain_requests`, a
 * company proxy may become the upstream itself, since most allow no CONNECT to port 80.
 */
enum asb_outcome asb_dial(struct asb_connection *connection, bool plain_requests);
void asb_dial_cancel(struct asb_connection *connection);
