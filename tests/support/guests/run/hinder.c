/* Runs a command on a machine that is less welcoming. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As a container's default profile does. */
static void forbid(int call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        err(1, "seccomp");
}

/* As the kernel's watchdog does. The first event takes the cycle counter of core 0, until the command ends. */
static void pin(int events)
{
    struct perf_event_attr cycles = {.size = sizeof cycles, .pinned = 1};
    while (events--)
        if (syscall(SYS_perf_event_open, &cycles, -1, 0, -1, 0) < 0)
            err(1, "perf_event_open");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: hinder perf|ptrace|EVENTS COMMAND");
    if (!strcmp(argv[1], "perf"))
        forbid(SYS_perf_event_open);
    else if (!strcmp(argv[1], "ptrace"))
        forbid(SYS_ptrace);
    else
        pin(atoi(argv[1]));
    execvp(argv[2], argv + 2);
    err(1, "%s", argv[2]);
}
