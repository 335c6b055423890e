#include "broker/call.h"

#include "broker/proc.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

/* A divisor of every page size, and more than most paths need. */
enum {
    TEXT_CHUNK = 512
};

static struct iovec remote(uint64_t address, size_t length)
{
    return (struct iovec){(void *)(uintptr_t)address, length};
}

int asb_memory_read(pid_t thread, uint64_t address, void *bytes, size_t length)
{
    struct iovec there = remote(address, length);
    ssize_t size = process_vm_readv(thread, &(struct iovec){bytes, length}, 1, &there, 1, 0);

    return size == (ssize_t)length ? 0 : -EFAULT;
}

int asb_memory_write(pid_t thread, uint64_t address, const void *bytes, size_t length)
{
    struct iovec here = {(void *)bytes, length};
    struct iovec there = remote(address, length);

    return process_vm_writev(thread, &here, 1, &there, 1, 0) == (ssize_t)length ? 0 : -EFAULT;
}

int asb_memory_text(pid_t thread, uint64_t address, char *text, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t length = TEXT_CHUNK - (address + done) % TEXT_CHUNK;

        if (length > size - done)
            length = size - done;
        if (asb_memory_read(thread, address + done, text + done, length) < 0)
            return -EFAULT;
        const char *end = memchr(text + done, '\0', length);
        if (end)
            return (int)(end - text);
        done += length;
    }
    return -ENAMETOOLONG;
}

bool asb_call_is_waiting(const struct asb_call *call)
{
    return ioctl(call->broker->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

/*
 * Once we have received a call, only SIGKILL ends the caller's wait. Any other signal meant for
 * this very thread stays pending and puts it in an uninterruptible sleep.
 */
bool asb_call_has_signal(const struct asb_call *call)
{
    struct asb_proc_text status;

    if (asb_proc_read(call->thread, "status", &status) < 0)
        return true;
    uint64_t pending =
        asb_proc_field(&status, "SigPnd", 16) | asb_proc_field(&status, "ShdPnd", 16);
    return (pending & ~asb_proc_field(&status, "SigBlk", 16)) && strstr(status.data, "\nState:\tD");
}

void asb_call_answer(const struct asb_call *call, int result)
{
    struct seccomp_notif_resp response = {.id = call->id};

    if (result == ASB_CALL_ANSWERED || result == ASB_CALL_PARKED)
        return;
    if (result == ASB_CALL_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result;
    else
        response.val = result;
    /* This fails only if the caller has died. */
    (void)TEMP_FAILURE_RETRY(ioctl(call->broker->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

static int add_descriptor(const struct asb_call *call, int fd, bool close_on_exec, unsigned flags)
{
    struct seccomp_notif_addfd request = {
        .id = call->id,
        .flags = flags,
        .srcfd = (unsigned)fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };

    return asb_outcome(ioctl(call->broker->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}

int asb_call_inject(const struct asb_call *call, int fd, bool close_on_exec)
{
    return add_descriptor(call, fd, close_on_exec, 0);
}

int asb_call_hand_over(struct asb_call *call, int fd, bool close_on_exec)
{
    int result = add_descriptor(call, fd, close_on_exec, SECCOMP_ADDFD_FLAG_SEND);

    if (result == -EMFILE)
        asb_broker_record_limit(call->broker, ASB_LIMIT_OPEN_FILES,
                                "a process could not open another file");
    return result < 0 ? result : ASB_CALL_ANSWERED;
}

mode_t asb_call_adopt_umask(const struct asb_call *call)
{
    int mask = asb_thread_umask(&call->broker->processes, call->thread);

    return umask(mask < 0 ? 077 : (mode_t)mask);
}

void asb_umask_restore(const mode_t *mask)
{
    umask(*mask);
}
