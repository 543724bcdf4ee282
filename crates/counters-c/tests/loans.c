/* Linux, under --share: samples during which perf holds a counter. Counter 0 counts instructions. */
#define _GNU_SOURCE
#include "guest.h"
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TURNS 50000
#define ROUNDS 4

static pmuboot_pmu pmu;

void print(const char *text)
{
    fputs(text, stdout);
}

static int open_event(unsigned config, int exclude_user, int exclude_kernel)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE, .size = sizeof attr, .config = config,
                                   .disabled = 1, .exclude_user = exclude_user, .exclude_kernel = exclude_kernel};
    int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (event < 0)
        abort();
    return event;
}

/* Reports result and count of a sample with the event on throughout, on in its middle, and off again. */
static void beside(const char *name, int event, size_t counters)
{
    int results[3];
    uint64_t counts[3];
    pmuboot_watch(&pmu, counters);
    /* The least of a few rounds is one that the kernel's own work did not fall into. */
    for (int attempt = 0; attempt < 3 * ROUNDS; attempt++) {
        int turn = attempt % 3;
        pmuboot_measurement measurement;
        pmuboot_sample sample = {0};
        if (turn == 0)
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
        pmuboot_start(&pmu, &measurement);
        if (turn == 1)
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
        spin(TURNS);
        if (turn == 1)
            ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
        int result = pmuboot_stop(&pmu, &measurement, &sample);
        uint64_t count = counters ? sample.events[0] : sample.cycles;
        results[turn] = attempt < 3 || result == results[turn] ? result : -1;
        counts[turn] = attempt < 3 || count < counts[turn] ? count : counts[turn];
        ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
    }
    close(event);
    REPORT(name, results[0], results[1], results[2], counts[0], counts[1], counts[2]);
}

int main(void)
{
    /* Opening and closing perf's events wakes kernel threads. */
    if (pmuboot_open(&pmu) || pmuboot_keep_disturbed(&pmu, 1))
        return 1;
    beside("event beside event", open_event(PERF_COUNT_HW_INSTRUCTIONS, 0, 0), 1);
    beside("cycles beside event", open_event(PERF_COUNT_HW_INSTRUCTIONS, 0, 0), 0);
    beside("event beside cycles", open_event(PERF_COUNT_HW_CPU_CYCLES, 0, 0), 1);
    beside("cycles beside cycles", open_event(PERF_COUNT_HW_CPU_CYCLES, 0, 0), 0);
    beside("cycles beside cycles:u", open_event(PERF_COUNT_HW_CPU_CYCLES, 0, 1), 0);
    beside("cycles beside cycles:k", open_event(PERF_COUNT_HW_CPU_CYCLES, 1, 0), 0);
    return 0;
}
