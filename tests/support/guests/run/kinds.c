/* Each kind of program that reads the PMU, written for open registers. It prints one count a line. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../linux/pmu.h"

#ifdef __aarch64__
#define PMCNTENCLR "pmcntenclr_el0"
#define PMXEVTYPER "pmxevtyper_el0"
#define PMUSERENR "pmuserenr_el0"
#else
#define PMCNTENCLR "c9, c12, 2"
#define PMXEVTYPER "c9, c13, 1"
#define PMUSERENR "c9, c14, 0"
#endif

enum { INST_RETIRED = 0x08, CPU_CYCLES = 0x11, PMCR_E = 1, PMCR_C = 4, PMCR_D = 8 };
#define NOT_IN_THE_KERNEL (1ul << 31)
#define NOT_IN_USER_MODE (1ul << 30)

#define LOOP "1: subs %[turns], %[turns], #1\nbne 1b\n"
/* How far a register advances over a loop of this many instructions. */
#define OVER(reg, instructions) ({                                                   \
    unsigned long before, after, turns = (instructions) / 2;                         \
    asm volatile(GET("%0", reg) LOOP GET("%1", reg)                                  \
                 : "=&r"(before), "=&r"(after), [turns] "+r"(turns) : : "cc");       \
    after - before; })

static char *self;

static void show(unsigned long count)
{
    dprintf(STDOUT_FILENO, "%lu\n", count);
}

static void reads(void)
{
    for (int i = 0; i < 3; i++)
        show(OVER(PMCCNTR, 1000));
}

static void toggles(void)
{
    for (int i = 0; i < 2; i++) {
        WRITE(PMCR, READ(PMCR) | PMCR_E);
        WRITE(PMCNTENSET, CYCLE_COUNTER);
        show(OVER(PMCCNTR, 1000));
        unsigned long last = READ(PMCCNTR);
        WRITE(PMCNTENCLR, CYCLE_COUNTER);
        show(OVER(PMCCNTR, 1000));
        show(READ(PMCCNTR) - last < 100);
    }
}

static void overwrites(void)
{
    unsigned long counters = PMCR_N(READ(PMCR));
    WRITE(PMCR, PMCR_ENABLE_AND_RESET);
    WRITE(PMCNTENSET, 0x8000000f);
    show(OVER(PMCCNTR, 1000));
    WRITE(PMCR, 0);
    show(OVER(PMCCNTR, 1000));
    show(counters >= 4 && counters <= 6);
}

static void divides(void)
{
    READ(PMCCNTR);
    WRITE(PMCR, PMCR_E | PMCR_D);
    show(OVER(PMCCNTR, 64000));
}

static void zeroes(void)
{
    for (int i = 0; i < 2; i++) {
        unsigned long count, turns = 500;
        asm volatile(PUT(PMCR, "%[reset]") LOOP GET("%0", PMCCNTR)
                     : "=r"(count), [turns] "+r"(turns) : [reset] "r"((unsigned long)PMCR_E | PMCR_C) : "cc");
        show(count);
    }
}

static sigjmp_buf escape;

static void on_sigill(int)
{
    siglongjmp(escape, 1);
}

#define FAULTS(action) (sigsetjmp(escape, 1) ? 1 : ({ action; 0; }))

static void guards(void)
{
    signal(SIGILL, on_sigill);
    show(FAULTS(READ(PMCCNTR)));
    show(FAULTS(asm volatile("udf #0")));
    show(FAULTS(WRITE(PMUSERENR, 1)));
    show(FAULTS(raise(SIGILL)));
    signal(SIGILL, SIG_DFL);
    show(OVER(PMCCNTR, 1000));
}

static void set_event(unsigned long counter, unsigned long event)
{
    WRITE(PMSELR, counter);
    WRITE(PMXEVTYPER, event);
}

static void on_each_core(void (*action)(void))
{
    for (int core = 0; core < sysconf(_SC_NPROCESSORS_ONLN); core++) {
        cpu_set_t one = {};
        CPU_SET(core, &one);
        if (sched_setaffinity(0, sizeof one, &one))
            exit(1);
        action();
    }
}

static void filter_here(void)
{
    set_event(31, NOT_IN_THE_KERNEL);
    show(OVER(PMCCNTR, 1000));
    set_event(31, NOT_IN_THE_KERNEL | NOT_IN_USER_MODE);
    show(OVER(PMCCNTR, 1000));
}

static void filters(void)
{
    on_each_core(filter_here);
}

static void kernel_only(void)
{
    set_event(31, NOT_IN_USER_MODE);
    show(OVER(PMCCNTR, 1000));
}

/* The first read may open PMSELR, and the sleep then lets another task overwrite it. */
static void events(void)
{
    READ(PMCCNTR);
    set_event(2, INST_RETIRED);
    set_event(1, CPU_CYCLES);
    WRITE(PMCNTENSET, 0b111);
    for (int counter = 2; counter >= 0; counter--) {
        WRITE(PMSELR, counter);
        usleep(1000);
        show(OVER(PMXEVCNTR, 1000));
    }
    show(OVER(PMCCNTR, 1000));
}

static void instructions(void)
{
    set_event(0, INST_RETIRED);
    show(OVER(PMXEVCNTR, 100000));
}

static void *set_up(void *)
{
    set_event(1, INST_RETIRED);
    return NULL;
}

static void delegates(void)
{
    pthread_t helper;
    pthread_create(&helper, NULL, set_up, NULL);
    pthread_join(helper, NULL);
    WRITE(PMSELR, 1);
    show(OVER(PMXEVCNTR, 1000));
}

/* Long enough for the others to run in between. A count of theirs would add millions. */
static void *long_loop(void *)
{
    show(OVER(PMCCNTR, 20000000) - 19999000);
    return NULL;
}

static void family(void)
{
    pthread_t threads[3];
    pid_t child;
    READ(PMCCNTR);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, long_loop, NULL);
    if (!fork())
        _exit(long_loop(NULL) != NULL);
    posix_spawnp(&child, self, NULL, NULL, (char *[]){self, "reads", NULL}, environ);
    long_loop(NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    /* This would never end if the tracer could be waited for. */
    for (int status; wait(&status) > 0;)
        if (status)
            exit(1);
}

static void *become_reader(void *)
{
    execlp(self, self, "reads", NULL);
    exit(1);
}

static void thread_executes(void)
{
    pthread_t thread;
    READ(PMCCNTR);
    pthread_create(&thread, NULL, become_reader, NULL);
    pause();
}

/* A read whose condition fails, then one whose condition holds, then an instruction that must be skipped. */
static void conditional(void)
{
#ifdef __arm__
    for (int i = 0; i < 2; i++) {
        unsigned long failed = 7, held = 0, last = 7;
        asm volatile("cmp %0, %0\nitet ne\nmrcne p15, 0, %0, " PMCCNTR "\nmrceq p15, 0, %1, " PMCCNTR "\nmovne %2, #0"
                     : "+r"(failed), "+r"(held), "+r"(last) : : "cc");
        show(failed == 7 && held && last == 7);
    }
#endif
}

/* Each trap puts the thread to sleep. */
static void traps(void)
{
    struct rusage before, after;
    READ(PMCCNTR);
    WRITE(PMCNTENCLR, CYCLE_COUNTER);
    WRITE(PMCNTENSET, CYCLE_COUNTER);
    READ(PMCCNTR);
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 100; i++)
        READ(PMCCNTR);
    getrusage(RUSAGE_THREAD, &after);
    show(after.ru_nvcsw - before.ru_nvcsw);
}

static unsigned long earlier;

static void step_forward(void)
{
    OVER(PMCCNTR, 100000);
    unsigned long now = READ(PMCCNTR);
    show(now > earlier && now - earlier < 1ul << 31);
    earlier = now;
}

static void wanders(void)
{
    earlier = READ(PMCCNTR);
    on_each_core(step_forward);
    on_each_core(step_forward);
}

/* Measures once, and again after each line of its input. */
static void follows(void)
{
    char line[80];
    do {
        unsigned long before = READ(PMCCNTR);
        show(OVER(PMCCNTR, 1000));
        if (!fgets(line, sizeof line, stdin))
            break;
        show(READ(PMCCNTR) - before < 1000000);
    } while (1);
}

static void on_alarm(int)
{
}

static void *restless(void *for_ever)
{
    unsigned long last = READ(PMCCNTR);
    for (int i = 0; i < 10 || for_ever; i++) {
        WRITE(PMCNTENCLR, CYCLE_COUNTER);
        WRITE(PMCNTENSET, CYCLE_COUNTER);
        unsigned long now = READ(PMCCNTR);
        if (now - last > -1ul / 2)
            abort();
        last = now;
    }
    return NULL;
}

/* Signals fall into every step of a trap, threads come and go, and two are still at it when the program exits. */
static void storm(void)
{
    pthread_t threads[4];
    signal(SIGALRM, on_alarm);
    ualarm(150, 150);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, restless, self);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, restless, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    show(1);
}

static void spins(void)
{
    show(OVER(PMCCNTR, 1000));
    for (;;)
        OVER(PMCCNTR, 1000);
}

int main(int argc, char **argv)
{
#define KIND(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } KINDS[] = {
        KIND(reads), KIND(toggles), KIND(overwrites), KIND(divides), KIND(zeroes), KIND(guards),
        KIND(filters), KIND(kernel_only), KIND(events), KIND(instructions), KIND(family), KIND(thread_executes),
        KIND(conditional), KIND(traps), KIND(wanders), KIND(follows), KIND(storm), KIND(delegates), KIND(spins),
    };
    self = argv[0];
    for (size_t i = 0; argc == 2 && i < sizeof KINDS / sizeof *KINDS; i++)
        if (!strcmp(argv[1], KINDS[i].name)) {
            KINDS[i].run();
            return 0;
        }
    return 2;
}
