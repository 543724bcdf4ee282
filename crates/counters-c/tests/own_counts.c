/* Linux: whether counts are the program's own, and of what it asked for. Runs the case that its argument names. */
#define _GNU_SOURCE
#include "guest.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RUNS 12
#define CYCLE_COUNTER 31
#define NOT_KERNEL (1u << 31)

static pmuboot_pmu pmu;

void print(const char *text)
{
    fputs(text, stdout);
}

static void work(void *turns)
{
    spin((unsigned long)turns);
}

static void system_calls(void *unused)
{
    (void)unused;
    for (int call = 0; call < 100; call++)
        syscall(SYS_getppid);
}

static void repeat(const char *name, void (*body)(void *), unsigned long argument)
{
    uint64_t scratch[PMUBOOT_SCRATCH_WORDS(RUNS, 3)];
    pmuboot_summary s = {0};
    int result = pmuboot_repeat(&pmu, body, (void *)argument, RUNS, scratch, COUNT(scratch), &s);
    REPORT(name, result, s.accepted, s.rejected, s.disturbed, s.cycles.min, s.cycles.max, s.events[0].min,
           s.events[1].min, s.events[2].min);
}

static void sample(const char *name, unsigned long turns)
{
    pmuboot_measurement measurement;
    pmuboot_sample sample = {0};
    uint32_t switches = ~0u;
    pmuboot_start(&pmu, &measurement);
    spin(turns);
    int result = pmuboot_stop(&pmu, &measurement, &sample);
    pmuboot_disturbed(&measurement, &switches);
    REPORT(name, result, sample.cycles, switches);
}

static void empty(void)
{
    pmuboot_measurement measurement;
    pmuboot_sample sample;
    uint64_t least = ~0ull;
    for (int run = 0; run < RUNS; run++) {
        pmuboot_start(&pmu, &measurement);
        if (!pmuboot_stop(&pmu, &measurement, &sample) && sample.cycles < least)
            least = sample.cycles;
    }
    REPORT("empty", least);
}

static void modes(void)
{
    static const char *const events[] = {"instructions:u", "r08:k", "instructions"};
    REPORT("select", pmuboot_select(&pmu, events, 3));
    repeat("loop", work, 5000);
    repeat("calls", system_calls, 0);
}

static void filter(void)
{
    repeat("clean", system_calls, 0);
    set_pmselr(CYCLE_COUNTER);
    SET("pmxevtyper_el0", "c9, c13, 1", NOT_KERNEL);
    unsigned long before = pmuboot_cycles();
    system_calls(NULL);
    REPORT("raw", pmuboot_cycles() - before);
    repeat("filtered", system_calls, 0);
}

/* Under -icount a time slice is some millions of cycles. */
static void crowd(void)
{
    sample("alone", 100000);
    pid_t rival = fork();
    while (rival == 0)
        spin(~0ul);
    sample("crowded", 10000000);
    repeat("short", work, 500000);
    repeat("long", work, 5000000);
    pmuboot_keep_disturbed(&pmu, 1);
    sample("kept", 10000000);
    repeat("long kept", work, 5000000);
    kill(rival, SIGKILL);
}

static int switched_in_work(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    spin(5000000);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw + after.ru_nivcsw != before.ru_nvcsw + before.ru_nivcsw;
}

/* In how many runs on an idle core the thread is switched out, without the library and with it. */
static void quiet(void)
{
    pmuboot_measurement measurement;
    pmuboot_sample sample;
    int raw = 0, library = 0, failed = 0;
    sleep(3);
    for (int run = 0; run < RUNS; run++)
        raw += switched_in_work();
    sleep(3);
    for (int run = 0; run < RUNS; run++) {
        pmuboot_start(&pmu, &measurement);
        library += switched_in_work();
        failed += pmuboot_stop(&pmu, &measurement, &sample) != PMUBOOT_OK;
    }
    REPORT("quiet", raw, library, failed);
}

/* Samples of two phases, the first of `event`, inside one of user mode's instructions. */
static void around(const char *event)
{
    const char *events[] = {"instructions:u", event, "instructions:u"};
    pmuboot_pmu pmus[3];
    pmuboot_measurement outer, inner;
    pmuboot_sample sample = {0}, phase;
    for (int i = 0; i < 3; i++) {
        pmuboot_open(&pmus[i]);
        pmuboot_select(&pmus[i], &events[i], 1);
        pmuboot_keep_disturbed(&pmus[i], 1);
    }
    pmuboot_start(&pmus[0], &outer);
    for (int i = 1; i < 3; i++) {
        pmuboot_start(&pmus[i], &inner);
        spin(250000);
        pmuboot_stop(&pmus[i], &inner, &phase);
    }
    int result = pmuboot_stop(&pmus[0], &outer, &sample);
    REPORT(event, result, sample.events[0]);
}

int main(int argc, char **argv)
{
    char core[PMUBOOT_CORE_NAME_BYTES];
    if (argc < 2 || pmuboot_open(&pmu) || pmuboot_core_name(&pmu, core))
        return 1;
    puts(core);
    /* The kernel's threads run a few times after a process starts or ends. */
    usleep(200000);
    if (!strcmp(argv[1], "empty"))
        empty();
    if (!strcmp(argv[1], "modes"))
        modes();
    if (!strcmp(argv[1], "filter"))
        filter();
    if (!strcmp(argv[1], "crowd"))
        crowd();
    if (!strcmp(argv[1], "quiet"))
        quiet();
    for (int i = 2; !strcmp(argv[1], "nested") && i < argc; i++)
        around(argv[i]);
    for (int i = 2; !strcmp(argv[1], "events") && i < argc; i++) {
        uint32_t number = 0;
        int result = pmuboot_event_number(&pmu, argv[i], &number);
        REPORT(argv[i], pmuboot_select(&pmu, (const char *const *)argv + i, 1), result, number);
    }
    return 0;
}
