/* Linux: takes samples that one kind of accident spoils. */
#define _GNU_SOURCE
#include "guest.h"
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pmuboot_pmu pmu;

void print(const char *text)
{
    fputs(text, stdout);
}

static void move_to(int core)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(core, &set);
    if (sched_setaffinity(0, sizeof set, &set))
        abort();
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void work(void)
{
    for (int64_t end = now() + 2000000; now() < end;)
        ;
}

static void migrate(void)
{
    move_to(1);
}

static void away_and_back(void)
{
    move_to(1);
    move_to(0);
}

static void zero(void)
{
    set_pmcr(get_pmcr() | PMCR_C);
}

static void halt(void)
{
    set_pmcr(get_pmcr() & ~PMCR_E);
}

static void nap(void)
{
    usleep(20000);
}

static const struct {
    const char *name;
    void (*during)(void);
} accidents[] = {
    {"work", work}, {"migrate", migrate}, {"away-and-back", away_and_back}, {"zero", zero},
    {"halt", halt}, {"nap", nap}, {"strict-nap", nap}, {"work-on-1", work},
};

/* Reports the result, cycles, first event and core, and the nanoseconds that enclose the sample. */
static void measure(const char *name, void (*during)(void))
{
    pmuboot_measurement measurement;
    pmuboot_sample sample = {0};
    move_to(!strcmp(name, "work-on-1"));
    /* On a busy host, any sample may be disturbed. */
    pmuboot_keep_disturbed(&pmu, strcmp(name, "strict-nap"));
    if (during == zero)
        set_pmccntr(0x10000000);
    int64_t began = now();
    pmuboot_start(&pmu, &measurement);
    during();
    int result = pmuboot_stop(&pmu, &measurement, &sample);
    REPORT(name, result, sample.cycles, sample.events[0], sample.core, now() - began);
}

int main(int argc, char **argv)
{
    static const char *const events[] = {"cycles"};
    pmuboot_status status = {0};
    int result = pmuboot_open(&pmu);
    REPORT("open", result);
    if (result != PMUBOOT_OK)
        return 0;
    pmuboot_get_status(&pmu, &status);
    REPORT("status", status.access, status.counters, status.cycle_bits, status.divider, status.ticking);
    REPORT("select", pmuboot_select(&pmu, events, 1));
    if (status.access == PMUBOOT_ACCESS_READ)
        pmuboot_watch(&pmu, 1);

    for (int i = 1; i < argc; i++)
        for (size_t n = 0; n < COUNT(accidents); n++)
            if (!strcmp(argv[i], accidents[n].name))
                measure(argv[i], accidents[n].during);
    return 0;
}
