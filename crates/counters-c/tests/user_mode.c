/* Bare metal, with one cycle for each instruction: one privileged call, then counting in user mode. */
#include "guest.h"

static const char *const events[] = {"Instructions", "0x11"};
static pmuboot_pmu pmu;
static pmuboot_measurement measurement;
static pmuboot_sample sample;

static void raw_read(void)
{
    pmuboot_cycles();
}

static void open_pmu(void)
{
    REPORT("open", pmuboot_open(&pmu));
}

static __attribute__((noinline, noclone)) int measure(unsigned long turns)
{
    pmuboot_start(&pmu, &measurement);
    spin(turns);
    return pmuboot_stop(&pmu, &measurement, &sample);
}

static void report_sample(const char *name, int result)
{
    REPORT(name, result, sample.cycles, sample.events[0], sample.events[1]);
}

/* Sets the counters at each distance below 2^32 that puts the wrap in or near the sample. */
static void wrap_everywhere(const char *name, unsigned farthest)
{
    uint64_t least = UINT64_MAX, most = 0;
    unsigned failed = 0, wrapped = 0;
    for (unsigned below = 1; below <= farthest; below++) {
        set_pmselr(1);
        set_pmxevcntr(-below);
        set_pmccntr(-below);
        failed += measure(1000) != PMUBOOT_OK;
        wrapped += (uint32_t)pmuboot_cycles() < 0x80000000;
        uint64_t sum = sample.cycles + sample.events[1];
        least = sum < least ? sum : least;
        most = sum > most ? sum : most;
    }
    REPORT(name, failed, wrapped, least, most);
}

static void loop(void *turns)
{
    spin((unsigned long)turns);
}

static void repeat(const char *name, unsigned long turns)
{
    static uint64_t scratch[PMUBOOT_SCRATCH_WORDS(20, 2)];
    static pmuboot_summary s;
    int result = pmuboot_repeat(&pmu, loop, (void *)turns, 20, scratch, COUNT(scratch), &s);
    REPORT(name, result, s.accepted, s.rejected, s.cycles.min, s.cycles.max, s.events[0].median, s.events[1].p99);
}

/* How far below its caller `body` writes. */
static __attribute__((noinline)) unsigned stack_of(void (*body)(void))
{
    enum { WORDS = 1024, PAINT = 0x5aa55aa5 };
    volatile uint32_t *bottom;
    unsigned clean = 0;
    __asm__ volatile("mov %0, sp" : "=r"(bottom));
    bottom -= WORDS;
    for (unsigned i = 0; i < WORDS; i++)
        bottom[i] = PAINT;
    body();
    while (bottom[clean] == PAINT)
        clean++;
    return 4 * (WORDS - clean);
}

static void just_enable(void)
{
    pmuboot_enable(PMUBOOT_ACCESS_FULL, 1);
}

static void just_measure(void)
{
    measure(1);
}

static void uneven_loop(void *state)
{
    spin(1 + (*(unsigned *)state = *(unsigned *)state * 69069 + 1) / 0x1000000);
}

static void just_repeat(void)
{
    static uint64_t scratch[PMUBOOT_SCRATCH_WORDS(1000, 2)];
    static pmuboot_summary summary;
    static unsigned state;
    pmuboot_repeat(&pmu, uneven_loop, &state, 1000, scratch, COUNT(scratch), &summary);
}

static void misuse(void)
{
    static pmuboot_pmu unopened;
    static pmuboot_measurement unstarted;
    static const char *const unknown[] = {"no_such_event"};
    static const char *const seven[] = {"8", "8", "8", "8", "8", "8", "8"};
    uint32_t count;
    REPORT("misuse", pmuboot_open(NULL), pmuboot_start(&unopened, &measurement),
           pmuboot_stop(&pmu, &unstarted, &sample), pmuboot_select(&pmu, NULL, 1),
           pmuboot_select(&pmu, unknown, 1), pmuboot_select(&pmu, seven, 7));
    REPORT("masks", pmuboot_count(&pmu, 1u << 3, &count), pmuboot_count(&pmu, 1u << 31, &count));
}

static void count(void)
{
    pmuboot_status status;
    unsigned long before = pmuboot_cycles();
    spin(1000);
    REPORT("raw", pmuboot_cycles() - before);

    REPORT("ready", pmuboot_open(&pmu), pmuboot_select(&pmu, events, 2), pmuboot_get_status(&pmu, &status));
    REPORT("status", status.access, status.counters, status.cycle_bits, status.divider, status.ticking);
    report_sample("short", measure(1000));
    report_sample("long", measure(101000));
    wrap_everywhere("wraps", 5000);
    repeat("repeat", 5000);
    misuse();
    REPORT("user stack", stack_of(just_measure), stack_of(just_repeat));

    pmuboot_start(&pmu, &measurement);
    set_pmcr(get_pmcr() & ~PMCR_E);
    REPORT("stopped", pmuboot_stop(&pmu, &measurement, &sample));
    report_sample("restarted", measure(1000));

    set_pmccntr(0x40000000);
    pmuboot_start(&pmu, &measurement);
    set_pmcr(get_pmcr() | PMCR_C);
    REPORT("reset", pmuboot_stop(&pmu, &measurement, &sample));
}

static void count_divided(void)
{
    unsigned long before = pmuboot_cycles();
    spin(32000);
    REPORT("raw divided", pmuboot_cycles() - before);
    report_sample("divided", measure(101000));
    set_pmccntr(0xFFFFFF00);
    report_sample("divided wrap", measure(101000));
}

static void count_read_only(void)
{
    REPORT("read only", pmuboot_open(&pmu), pmuboot_select(&pmu, events, 2), pmuboot_watch(&pmu, 2));
    report_sample("watched", measure(101000));
}

#if __ARM_ARCH_PROFILE == 'R'
/* versatilepb's first SP804 timer, and its PL190. */
#define TIMER ((volatile uint32_t *)0x101e2000)
#define VIC ((volatile uint32_t *)0x10140000)
enum { TIMER_LOAD = 0, TIMER_CONTROL = 2, TIMER_CLEAR = 3, VIC_ENABLE = 4 };
enum { TIMER_PERIODIC_WITH_INTERRUPT = 0xe2, TIMER_LINE = 1 << 4 };

static volatile unsigned interrupts;

/* Reads counter 2 the usual way, which leaves it selected. */
void on_interrupt(void)
{
    set_pmselr(2);
    get_pmxevcntr();
    /* Keeps the interrupts from falling into step with the loop that they interrupt. */
    spin(1 + ++interrupts % 37);
    TIMER[TIMER_CLEAR] = 1;
}

static void count_under_interrupts(void)
{
    static const char *const idle[] = {"sw_incr", "sw_incr", "sw_incr"};
    unsigned wrong_plain = 0, wrong = 0;
    pmuboot_select(&pmu, idle, 3);
    measure(1);
    for (unsigned index = 0; index < 3; index++) {
        set_pmselr(index);
        set_pmxevcntr(100 + index);
    }
    VIC[VIC_ENABLE] = TIMER_LINE;
    TIMER[TIMER_LOAD] = 20;
    TIMER[TIMER_CONTROL] = TIMER_PERIODIC_WITH_INTERRUPT;
    while (interrupts < 100) {
        set_pmselr(0);
        wrong_plain += get_pmxevcntr() != 100;
    }
    while (interrupts < 600) {
        uint32_t value;
        wrong += pmuboot_count(&pmu, 0, &value) != PMUBOOT_OK || value != 100;
    }
    TIMER[TIMER_CONTROL] = 0;
    REPORT("interrupted", wrong_plain, wrong);
}
#endif

int main(void)
{
    REPORT("before", faults_in_user_mode(raw_read), faults_in_user_mode(open_pmu));
    REPORT("enable", pmuboot_enable(PMUBOOT_ACCESS_FULL, 1), faults_in_user_mode(count));
    REPORT("enable divided", pmuboot_enable(PMUBOOT_ACCESS_FULL, 64), faults_in_user_mode(count_divided));
    int result = pmuboot_enable(PMUBOOT_ACCESS_READ, 64);
    REPORT("enable read", result, result == PMUBOOT_OK && faults_in_user_mode(count_read_only));
#if __ARM_ARCH_PROFILE == 'R'
    faults_in_user_mode(count_under_interrupts);
#endif
    REPORT("privileged stack", stack_of(just_enable));
    REPORT("disable", pmuboot_enable(PMUBOOT_ACCESS_OFF, 1), faults_in_user_mode(raw_read));
    return 0;
}
