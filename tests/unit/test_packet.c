/* Whoever hands us a socket can keep a copy, and choose what the kernel attaches to its packets. */
#include "base/packet.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#endif

static void a_pidfd_that_nobody_asked_for_is_closed(void **unused)
{
    int ends[2];
    int received;
    char bytes[2];

    (void)unused;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    /* Linux has it from 6.5. */
    if (setsockopt(ends[1], SOL_SOCKET, SO_PASSPIDFD, &(int){1}, sizeof(int)) < 0)
        skip();
    int next = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);

    assert_int_equal(close(next), 0);
    assert_int_equal(asb_packet_send(ends[0], "{}", 2, NULL, 0, 0), 0);
    assert_int_equal(asb_packet_receive(ends[1], bytes, sizeof bytes, &received, 1, 0), 2);
    assert_int_equal(received, -1);
    assert_int_equal(fcntl(next, F_GETFD), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_pidfd_that_nobody_asked_for_is_closed)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
