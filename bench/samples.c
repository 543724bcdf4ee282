/* Prints what an empty sample reads, and the generic timer's ticks that its two calls take beyond empty ones. */

#include <err.h>
#include <pmuboot.h>
#include <stdio.h>

enum { TURNS = 256, TRIALS = 32 };

static pmuboot_pmu pmu;
static pmuboot_measurement measurement;
static pmuboot_sample sample;

static uint64_t ticks(void)
{
	uint64_t value;
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
	return value;
}

/* The fastest trial is one that no interrupt fell into. */
static __attribute__((noipa)) uint64_t least_ticks(typeof(pmuboot_start) *start, typeof(pmuboot_stop) *stop)
{
	uint64_t least = UINT64_MAX;
	for (int trial = 0; trial < TRIALS; trial++) {
		uint64_t began = ticks();
		for (int turn = 0; turn < TURNS; turn++) {
			start(&pmu, &measurement);
			stop(&pmu, &measurement, &sample);
		}
		uint64_t taken = ticks() - began;
		least = taken < least ? taken : least;
	}
	return least;
}

__asm__(".pushsection .text; no_start: no_stop: ret; .popsection");
typeof(pmuboot_start) no_start;
typeof(pmuboot_stop) no_stop;

int main(int argc, char **argv)
{
	uint64_t empty = UINT64_MAX;

	if (pmuboot_open(&pmu) || pmuboot_select(&pmu, (const char *const *)argv + 1, argc - 1))
		errx(1, "cannot count");
	for (int trial = 0; trial < TRIALS; trial++) {
		pmuboot_start(&pmu, &measurement);
		if (!pmuboot_stop(&pmu, &measurement, &sample) && sample.cycles < empty)
			empty = sample.cycles;
	}
	if (empty == UINT64_MAX)
		errx(1, "no sample was good");
	double whole = least_ticks(pmuboot_start, pmuboot_stop) - least_ticks(no_start, no_stop);
	printf("%llu %f\n", (unsigned long long)empty, whole / TURNS);
}
