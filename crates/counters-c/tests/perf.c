/* Linux, with the registers closed: counts through perf. Runs the case that its argument names. */
#define _GNU_SOURCE
#include "guest.h"
#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUNS 12

static pmuboot_pmu pmu;

void print(const char *text)
{
    fputs(text, stdout);
}

static void open_for(pmuboot_pmu *handle, const char *event)
{
    if (pmuboot_open(handle) || pmuboot_select(handle, &event, event != NULL))
        abort();
}

static void work(void *turns)
{
    spin((unsigned long)turns);
}

/* Reports the result, cycles and first event of a sample of `body`. */
static void sample(const char *name, void (*body)(void *), unsigned long argument)
{
    pmuboot_measurement measurement;
    pmuboot_sample sample = {0};
    pmuboot_start(&pmu, &measurement);
    body((void *)argument);
    int result = pmuboot_stop(&pmu, &measurement, &sample);
    REPORT(name, result, sample.cycles, sample.events[0]);
}

static void system_calls(void *unused)
{
    (void)unused;
    for (int call = 0; call < 100; call++)
        syscall(SYS_getppid);
}

static void loop(void)
{
    static const char *const events[] = {"instructions:u", "instructions"};
    uint64_t scratch[PMUBOOT_SCRATCH_WORDS(RUNS, 2)];
    pmuboot_summary s = {0};
    int result = pmuboot_select(&pmu, events, 2);
    result = result ? result : pmuboot_repeat(&pmu, work, (void *)500, RUNS, scratch, COUNT(scratch), &s);
    REPORT("loop", result, s.cycles.median, s.events[0].median, s.events[1].median, s.rejected, s.disturbed);
    REPORT("overhead", s.overhead.events[1] - s.overhead.events[0]);
    pmuboot_repeat(&pmu, system_calls, NULL, RUNS, scratch, COUNT(scratch), &s);
    REPORT("calls", s.events[0].min, s.events[1].min);
}

static void refusals(void)
{
    static const char *const absent[] = {"cache-misses"}, *const kernel[] = {"instructions:k"};
    static const char *const seven[] = {"8", "8", "8", "8", "8", "8", "8"};
    pmuboot_pmu registers;
    REPORT("absent", pmuboot_select(&pmu, absent, 1));
    REPORT("kernel", pmuboot_select(&pmu, kernel, 1));
    REPORT("seven", pmuboot_select(&pmu, seven, 7));
    REPORT("six", pmuboot_select(&pmu, seven, 6));
    REPORT("watch", pmuboot_watch(&pmu, 1));
    REPORT("registers", pmuboot_open_registers(&registers));
}

/* Another's event has the cycle counter, so the library's cycles need an event counter. */
static void second(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW, .size = sizeof attr, .config = 0x11, .pinned = 1};
    if (syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) < 0)
        abort();
    sample("second", work, 500000);
    open_for(&pmu, NULL);
    sample("cycles alone", work, 500000);
}

static void crowd(void)
{
    pid_t rival = fork();
    while (rival == 0)
        spin(~0ul);
    sample("crowded", work, 10000000);
    open_for(&pmu, NULL);
    sample("cycles alone", work, 10000000);
    kill(rival, SIGKILL);
}

static void *in_thread(void *name)
{
    sample(name, work, 500000);
    return NULL;
}

static void run_thread(void *name)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, name) || pthread_join(thread, NULL))
        abort();
}

static void run_child(void *name)
{
    fflush(stdout);
    if (fork() == 0)
        exit(in_thread(name) != NULL);
    wait(NULL);
}

static int open_files(void)
{
    int count = 0;
    DIR *files = opendir("/proc/self/fd");
    while (readdir(files))
        count++;
    closedir(files);
    return count;
}

/* Threads and children use the handle that the main thread opened. */
static void family(void)
{
    int before = open_files();
    sample("beside a thread", run_thread, (unsigned long)"thread");
    sample("beside a child", run_child, (unsigned long)"child");
    for (int turn = 0; turn < 10; turn++) {
        run_thread("later thread");
        open_for(&pmu, "instructions:u");
    }
    REPORT("leaked", open_files() - before);
}

static void phase(void *event)
{
    pmuboot_pmu inner;
    pmuboot_measurement measurement;
    pmuboot_sample sample;
    open_for(&inner, event);
    pmuboot_start(&inner, &measurement);
    spin(500000);
    if (pmuboot_stop(&inner, &measurement, &sample))
        abort();
}

static void two_phases(void *first)
{
    phase(first);
    phase("instructions:u");
}

static void nested(void)
{
    sample("around cycles", two_phases, 0);
    sample("around another event", two_phases, (unsigned long)"cycles:u");
    sample("afterwards", work, 500000);
}

static void forbid_direct_reads(void *turns)
{
    work(turns);
    if (write(open("/proc/sys/kernel/perf_user_access", O_WRONLY), "0", 1) != 1)
        abort();
}

static void withdrawn(void)
{
    sample("withdrawn", forbid_direct_reads, 500000);
}

/* Pinned events of a core come before a thread's. */
static void take_every_counter(void *unused)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW, .size = sizeof attr, .config = 8, .pinned = 1};
    int events[6];
    (void)unused;
    for (size_t i = 0; i < COUNT(events); i++)
        events[i] = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
    spin(500000);
    for (size_t i = 0; i < COUNT(events); i++)
        close(events[i]);
}

static void displaced(void)
{
    sample("displaced", take_every_counter, 0);
    sample("afterwards", work, 500000);
}

/* The kernel reloads a 32-bit counter after half a lap. Direct reads let raw ones through too. */
static void reloaded(void)
{
    unsigned long before = pmuboot_cycles();
    sample("reloaded", work, 1100000000);
    REPORT("raw", pmuboot_cycles() - before);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"loop", loop},     {"refusals", refusals},   {"crowd", crowd},         {"family", family},
        {"nested", nested}, {"withdrawn", withdrawn}, {"displaced", displaced}, {"reloaded", reloaded},
        {"second", second},
    };
    pmuboot_source source;
    int result = pmuboot_open(&pmu);
    REPORT("open", result);
    if (result || pmuboot_get_source(&pmu, &source))
        return 0;
    REPORT("source", source.kind, source.coverage);
    open_for(&pmu, "instructions:u");
    for (size_t n = 0; n < COUNT(cases); n++)
        if (argc == 2 && !strcmp(argv[1], cases[n].name))
            cases[n].run();
    return 0;
}
