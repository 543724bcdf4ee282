/*
 * raw CHECK [NUMBER]: uses the counters directly, beside perf. It must be pinned to one core.
 * A fault ends it with SIGILL, and a count that steps back with a message.
 */
#define _GNU_SOURCE
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sharing.h"

/* perf takes event counters from 0 up, so this one is the last that it wants. */
enum { LAST = 5 };
/* In config1. */
enum { PERF_USER_ACCESS = 2 };

static uint64_t cycles(void)
{
#ifdef __aarch64__
    return READ(PMCCNTR);
#else
    uint64_t count;
    asm volatile("mrrc p15, 0, %Q0, %R0, c9" : "=r"(count));
    return count;
#endif
}

static uint32_t count(unsigned long counter)
{
    WRITE(PMSELR, counter);
    return READ(PMXEVCNTR);
}

/* Reads the cycle counter, and whichever event counter is selected. */
static void look(unsigned long times)
{
    static uint64_t last_cycles;
    static uint32_t last_events, looked;
    while (times--) {
        uint32_t low = READ(PMCCNTR), events = READ(PMXEVCNTR);
        uint64_t now = cycles();
        if (now <= last_cycles || (int32_t)(now - low) < 0)
            errx(1, "cycles went from %" PRIu64 " to %" PRIu64, last_cycles, now);
        if (looked && (int32_t)(events - last_events) < 0)
            errx(1, "events went from %" PRIu32 " to %" PRIu32, last_events, events);
        last_cycles = now, last_events = events, looked = 1;
        work(1000);
    }
}

static void print_cycles(unsigned long)
{
    printf("%" PRIu64 "\n", cycles());
}

static void reads(unsigned long times)
{
    look(times);
    puts("steady");
}

static void stop(int)
{
    _exit(write(STDOUT_FILENO, "steady\n", 7) != 7);
}

/* Reads in bursts until SIGTERM, with its own event on the first counter that perf takes. */
static void watch(unsigned long)
{
    signal(SIGTERM, stop);
    program(0, INST_RETIRED);
    look(1);
    puts("watching");
    fflush(stdout);
    for (;;) {
        look(4);
        usleep(1000);
    }
}

/* Beside `watch`, whose event must last. */
static void naps(unsigned long times)
{
    while (times--) {
        look(2);
        usleep(2000);
    }
    puts(READ(PMXEVTYPER) == INST_RETIRED ? "steady" : "reprogrammed");
}

static void naps_alone(unsigned long times)
{
    program(2, INST_RETIRED);
    naps(times);
}

static uint64_t least_for_calls(void)
{
    uint64_t least = UINT64_MAX;
    for (int try = 0; try < 4; try++) {
        uint64_t began = cycles();
        for (int call = 0; call < 1000; call++)
            syscall(SYS_getppid);
        uint64_t spent = cycles() - began;
        if (spent < least)
            least = spent;
    }
    return least;
}

/* Prints the cycles of system calls alone, and while perf counts user mode with that many other events. */
static void calls(unsigned long others)
{
    uint64_t alone = least_for_calls();
    int event = open_event(CPU_CYCLES, 0, 0);
    while (others--)
        open_event(INST_RETIRED, 0, 0);
    uint64_t beside = least_for_calls();
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", alone, beside, read_event(event) / 4);
}

/* Reads before, while and after this task samples itself. Prints the samples in 10 million cycles. */
static void sampled(unsigned long period)
{
    program(0, INST_RETIRED);
    look(100);
    int event = open_event(CPU_CYCLES, period, 0);
    volatile struct perf_event_mmap_page *page = map_event(event);
    look(5000);
    printf("%u\n", samples(page));
    close_mapped_event(event, page);
    look(100);
}

/*
 * Prints what cycles, a lent counter and a free one count over a million instructions. The kernel's tick counts
 * too, so this takes the least of several tries.
 */
static void print_million(void)
{
    uint32_t least[] = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    for (int try = 0; try < 4; try++) {
        uint32_t before[] = {READ(PMCCNTR), count(0), count(LAST)};
        work(500000);
        uint32_t after[] = {READ(PMCCNTR), count(0), count(LAST)};
        for (int at = 0; at < 3; at++)
            if (after[at] - before[at] < least[at])
                least[at] = after[at] - before[at];
    }
    printf("%" PRIu32 " %" PRIu32 " %" PRIu32 "\n", least[0], least[1], least[2]);
}

/* While perf is live, then after. */
static void measure(unsigned long)
{
    program(0, INST_RETIRED);
    program(LAST, INST_RETIRED);
    int events[] = {open_event(CPU_CYCLES, 0, 0), open_event(INST_RETIRED, 0, 0)};
    print_million();
    close(events[0]), close(events[1]);
    print_million();
}

/* Does all that it can to the PMU, a hundred times in `turns` turns of work, and then puts it right. */
static void vandal(unsigned long turns)
{
    for (int round = 0; round < 100; round++) {
        for (unsigned counter = 0; counter <= LAST; counter++)
            program(counter, CPU_CYCLES);
        WRITE(PMSELR, 31);
        WRITE(PMXEVTYPER, 3ul << 30);
        WRITE(PMCCNTR, -100);
        WRITE(PMOVSR, -1u);
        WRITE(PMOVSSET, -1u);
        WRITE(PMCNTENCLR, -1u);
        WRITE(PMCR, 0xe | round % 2);
        work(turns / 100);
    }
    WRITE(PMXEVTYPER, 0);
    WRITE(PMSELR, 0);
    WRITE(PMOVSR, -1u);
    WRITE(PMCNTENSET, -1u);
    WRITE(PMCR, 0x41);
}

/* While perf is live: a count after `times` software increments, and the flags after some were set and cleared. */
static void registers(unsigned long times)
{
    open_event(INST_RETIRED, 0, 0);
    program(LAST, SW_INCR);
    while (times--)
        WRITE(PMSWINC, -1u);
    WRITE(PMOVSR, -1u);
    WRITE(PMOVSSET, CYCLE_COUNTER | 0x23);
    WRITE(PMOVSR, 2);
    printf("%lu %#lx\n", READ(PMXEVCNTR), READ(PMOVSR));
    WRITE(PMOVSR, -1u);
}

#ifdef __aarch64__
/* Reads its own event as perf_user_access allows, then by read(): the two counts. */
static void granted(unsigned long turns)
{
    int event = open_event(INST_RETIRED, 0, PERF_USER_ACCESS);
    volatile struct perf_event_mmap_page *page = map_event(event);
    work(turns);
    if (!page->cap_user_rdpmc || page->index != 1)
        errx(1, "perf gave no access to counter 0");
    uint64_t direct = page->offset + (int32_t)READ("pmevcntr0_el0");
    printf("%" PRIu64 " %" PRIu64 "\n", direct, read_event(event));
}
#else
/* While perf is live: which of four conditional instructions ran, and the one after them, as bits. */
static void conditions(unsigned long)
{
    unsigned taken = 0, skipped = 0, bits = 0;
    open_event(CPU_CYCLES, 0, 0);
    WRITE(PMSELR, 1);
    asm volatile("cmp %2, #0\n"
                 "itete eq\n"
                 "mrceq p15, 0, %0, " PMSELR "\n"
                 "mrcne p15, 0, %1, " PMSELR "\n"
                 "addeq %2, %2, #4\n"
                 "addne %2, %2, #8\n"
                 "add %2, %2, #16"
                 : "+r"(taken), "+r"(skipped), "+r"(bits)
                 :
                 : "cc");
    printf("%#x\n", taken | skipped << 1 | bits);
}
#endif

static const struct {
    const char *name;
    void (*run)(unsigned long);
} CHECKS[] = {
    {"work", work},       {"cycles", print_cycles}, {"reads", reads},   {"watch", watch},
    {"naps", naps},       {"sampled", sampled},     {"measure", measure}, {"vandal", vandal},
    {"registers", registers}, {"naps-alone", naps_alone}, {"calls", calls},
#ifdef __aarch64__
    {"granted", granted},
#else
    {"conditions", conditions},
#endif
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof CHECKS / sizeof *CHECKS; i++)
        if (!strcmp(argv[1], CHECKS[i].name)) {
            CHECKS[i].run(argc > 2 ? strtoul(argv[2], NULL, 0) : 0);
            return 0;
        }
    errx(2, "usage: raw CHECK [NUMBER]");
}
