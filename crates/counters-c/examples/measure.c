/*
 * Measures a function on Linux: measure [EVENT...]
 *
 *     cc -O2 -Iinclude measure.c lib/aarch64-unknown-linux-gnu/libpmuboot.a
 */
#include <inttypes.h>
#include <pmuboot.h>
#include <stdio.h>
#include <stdlib.h>

#define RUNS 200

static void sum(void *total)
{
    for (unsigned i = 0; i < 10000; i++)
        *(volatile unsigned *)total += i;
}

static void check(int result)
{
    if (result != PMUBOOT_OK) {
        fprintf(stderr, "measure: %s\n", pmuboot_strerror(result));
        exit(1);
    }
}

static void show(const char *name, pmuboot_statistics s)
{
    printf("%s: min %" PRIu64 ", median %" PRIu64 ", p99 %" PRIu64 ", max %" PRIu64 "\n",
           name, s.min, s.median, s.p99, s.max);
}

int main(int argc, char **argv)
{
    static uint64_t scratch[PMUBOOT_SCRATCH_WORDS(RUNS, PMUBOOT_MAX_EVENTS)];
    unsigned total = 0;
    pmuboot_pmu pmu;
    pmuboot_summary summary;
    pmuboot_source source;

    check(pmuboot_open(&pmu));
    check(pmuboot_select(&pmu, (const char *const *)argv + 1, argc - 1));
    check(pmuboot_repeat(&pmu, sum, &total, RUNS, scratch, sizeof scratch / sizeof *scratch, &summary));
    check(pmuboot_get_source(&pmu, &source));

    printf("source: %s, which counts %s\n", source.name, source.covers);
    show("cycles", summary.cycles);
    for (int i = 1; i < argc; i++)
        show(argv[i], summary.events[i - 1]);
    printf("%zu runs, %zu rejected\n", summary.accepted, summary.rejected);
    if (summary.disturbed > 0)
        fprintf(stderr, "measure: %" PRIu32 " runs shared their core\n", summary.disturbed);
    return 0;
}
