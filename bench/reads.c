/* Prints the generic timer's ticks for one cycle read, by the method that is named, or for running a command. */

#include <cpucycles.h>
#include <err.h>
#include <linux/perf_event.h>
#include <pmuboot.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { TURNS = 256, TRIALS = 32 };
/* perf's format bits for the ARMv8 PMU, in config1. */
enum { PERF_64_BITS = 1, PERF_USER_ACCESS = 2 };
/* The index that perf's page gives for the cycle counter. */
enum { PERF_CYCLE_INDEX = 32 };

#define READ_SYSTEM(name) ({ uint64_t v; __asm__ volatile("mrs %0, " name : "=r"(v)); v; })

/* The fastest trial is one that no interrupt fell into. */
#define LEAST_TICKS(expression) ({                                   \
	uint64_t least = UINT64_MAX;                                 \
	for (int trial = 0; trial < TRIALS; trial++) {               \
		uint64_t began = READ_SYSTEM("cntvct_el0");          \
		for (int turn = 0; turn < TURNS; turn++)             \
			__asm__ volatile("" : : "r"(expression));    \
		uint64_t ticks = READ_SYSTEM("cntvct_el0") - began;  \
		least = ticks < least ? ticks : least;               \
	}                                                            \
	least; })

/* A method that does not count would be cheap for nothing. */
#define MEASURE(expression) ({                                       \
	uint64_t first = (expression);                               \
	uint64_t result = LEAST_TICKS(expression);                   \
	if ((uint64_t)(expression) <= first)                         \
		errx(1, "the count does not rise");                  \
	result; })

static int open_cycles(uint64_t format)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof event,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.config1 = format,
	};
	int file = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
	if (file < 0)
		err(1, "perf_event_open");
	return file;
}

static inline uint64_t read_file(int file)
{
	uint64_t count;
	if (read(file, &count, sizeof count) != sizeof count)
		err(1, "read");
	return count;
}

/* The least that linux/perf_event.h asks of a reader: no time scaling, no other counter. */
static inline uint64_t read_page(volatile struct perf_event_mmap_page *page)
{
	uint32_t sequence;
	uint64_t count;
	do {
		sequence = page->lock;
		count = page->offset;
		if (page->index == PERF_CYCLE_INDEX)
			count += READ_SYSTEM("pmccntr_el0");
	} while (page->lock != sequence);
	return count;
}

static uint64_t measure(const char *method)
{
	if (!strcmp(method, "raw"))
		return MEASURE(READ_SYSTEM("pmccntr_el0"));
	if (!strcmp(method, "pmuboot"))
		return MEASURE(pmuboot_cycles());
	if (!strcmp(method, "libcpucycles")) {
		if (strcmp(cpucycles_implementation(), "arm64-pmc"))
			errx(1, "libcpucycles picked %s", cpucycles_implementation());
		return MEASURE(cpucycles());
	}
	if (!strcmp(method, "libcpucycles-unaided")) {
		if (strcmp(cpucycles_implementation(), "arm64-vct"))
			errx(1, "libcpucycles picked %s", cpucycles_implementation());
		return MEASURE(cpucycles());
	}
	if (!strcmp(method, "perf-read")) {
		int file = open_cycles(PERF_64_BITS);
		return MEASURE(read_file(file));
	}
	if (!strcmp(method, "perf-user-access")) {
		int file = open_cycles(PERF_64_BITS | PERF_USER_ACCESS);
		struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, file, 0);
		if (page == MAP_FAILED || page->index != PERF_CYCLE_INDEX)
			errx(1, "perf gave no access to the cycle counter");
		return MEASURE(read_page(page));
	}
	errx(2, "no such method: %s", method);
}

static uint64_t ticks_to_run(char **command)
{
	uint64_t least = UINT64_MAX;
	for (int trial = 0; trial < TRIALS / 4; trial++) {
		pid_t child;
		int status;
		uint64_t began = READ_SYSTEM("cntvct_el0");
		if (posix_spawnp(&child, *command, NULL, NULL, command, environ) || wait(&status) < 0 || status)
			errx(1, "%s failed", *command);
		uint64_t ticks = READ_SYSTEM("cntvct_el0") - began;
		least = ticks < least ? ticks : least;
	}
	return least;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: reads METHOD | time COMMAND | once | never");
	if (!strcmp(argv[1], "time"))
		printf("%lu\n", ticks_to_run(argv + 2));
	else if (!strcmp(argv[1], "once"))
		READ_SYSTEM("pmccntr_el0");
	else if (strcmp(argv[1], "never"))
		printf("%f\n", ((double)measure(argv[1]) - LEAST_TICKS(0)) / TURNS);
}
