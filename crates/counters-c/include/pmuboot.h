/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Cycle and event counts from the ARM PMU, on Linux and bare metal.
 *
 * pmuboot_cycles() needs this header alone, and works in a Linux module too.
 * For the rest, link the libpmuboot.a or libpmuboot.so of your target. A function
 * that returns int gives PMUBOOT_OK or an error.
 *
 * cbindgen writes this file from crates/counters-c/src: run `make header`.
 */
#ifndef PMUBOOT_H
#define PMUBOOT_H


#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The kernel's -march need not name the oldest core that the kernel runs on. */
#if defined(__LINUX_ARM_ARCH__)
#define PMUBOOT_ARM_ARCH __LINUX_ARM_ARCH__
#elif defined(__ARM_ARCH)
#define PMUBOOT_ARM_ARCH __ARM_ARCH
#else
#define PMUBOOT_ARM_ARCH 0
#endif

/* TI's compiler defines __GNUC__ in its relaxed mode, yet takes no operands. Thumb-1 has no MRC. */
#if !defined(__GNUC__) || defined(__TI_COMPILER_VERSION__) || defined(__CC_ARM) || \
    defined(PMUBOOT_NO_INLINE_ASM) || PMUBOOT_ARM_ARCH == 0 || \
    (defined(__thumb__) && !defined(__thumb2__))
#define pmuboot_cycles() pmuboot_read_cycles()
#else
/*
 * A barrier and one instruction: 64 bits in AArch64, else 32. Nothing is
 * checked, extended or scaled, and without access it faults. Code built for
 * ARMv6 reads ARM11's counter, which later cores lack.
 */
static __inline__ __attribute__((__always_inline__)) unsigned long pmuboot_cycles(void)
{
    unsigned long cycles;
#if defined(__aarch64__)
    __asm__ __volatile__("isb\n\tmrs %0, pmccntr_el0" : "=r"(cycles) : : "memory");
#elif PMUBOOT_ARM_ARCH >= 7
    __asm__ __volatile__("isb\n\tmrc p15, 0, %0, c9, c13, 0" : "=r"(cycles) : : "memory");
#else
    __asm__ __volatile__("mcr p15, 0, %1, c7, c5, 4\n\tmrc p15, 0, %0, c15, c12, 1"
                         : "=r"(cycles) : "r"(0) : "memory");
#endif
    return cycles;
}
#endif

#define PMUBOOT_SCRATCH_WORDS(runs, events) ((runs) * (1 + (events)))

/* For the `cores` of a pmuboot_smc_ call. A mask can name cores 0 to 31. */
#define PMUBOOT_THIS_CORE 0u
#define PMUBOOT_ALL_CORES 0xFFFFFFFFu
#define PMUBOOT_CORE(number) (1u << (number))

/* 4 KiB of clocked Device memory. */
typedef volatile void pmuboot_device;

/**
 * What user mode may do: nothing, read the counters (ARMv8 only), or program them too.
 */
#define PMUBOOT_ACCESS_OFF 0

#define PMUBOOT_ACCESS_READ 1

#define PMUBOOT_ACCESS_FULL 2

/**
 * Where the counts come from.
 */
#define PMUBOOT_SOURCE_REGISTERS 0

#define PMUBOOT_SOURCE_PERF 1

/**
 * Whose work they cover.
 */
#define PMUBOOT_COVERS_CORE 0

#define PMUBOOT_COVERS_THREAD 1

#define PMUBOOT_COVERS_THREAD_IN_USER_MODE 2

#define PMUBOOT_MAX_EVENTS 8

#define PMUBOOT_CORE_NAME_BYTES 32

/**
 * Results. pmuboot_strerror() explains each.
 */
#define PMUBOOT_OK 0

#define PMUBOOT_E_NO_PMU 1

#define PMUBOOT_E_NO_ACCESS 2

#define PMUBOOT_E_READ_ONLY 3

#define PMUBOOT_E_STOPPED 4

#define PMUBOOT_E_RESET 5

#define PMUBOOT_E_OVERFLOWED 6

#define PMUBOOT_E_MIGRATED 7

#define PMUBOOT_E_NO_COUNTERS 8

#define PMUBOOT_E_NO_SUCH_COUNTER 9

#define PMUBOOT_E_CONTENDED 10

#define PMUBOOT_E_UNSUPPORTED 11

#define PMUBOOT_E_NO_ROOM 12

#define PMUBOOT_E_PROBE 13

#define PMUBOOT_E_DISTURBED 14

#define PMUBOOT_E_ARGUMENT 32

#define PMUBOOT_E_EVENT 33

#define PMUBOOT_E_MMIO_IDENTITY 34

#define PMUBOOT_E_MMIO_LOCKED 35

/**
 * The monitor's own results.
 */
#define PMUBOOT_E_NO_MONITOR -1

#define PMUBOOT_E_REFUSED -3

#define PMUBOOT_E_LOCKED -4

#define PMUBOOT_E_TIMEOUT -5

#define PMUBOOT_E_CORE_OFF -6

typedef struct {
    uint32_t features;
    uint32_t cores;
    uint32_t counters;
} pmuboot_info;

typedef struct {
    uint32_t access;
    uint32_t pmcr;
    uint32_t pmcntenset;
} pmuboot_state;

typedef struct {
    /**
     * Whose counters these are: MPIDR's affinity fields.
     */
    uint64_t affinity;
    /**
     * Not scaled.
     */
    uint64_t cycles;
    uint32_t divider;
    uint32_t running;
    uint32_t counters;
    uint32_t event_numbers[31];
    uint32_t counts[31];
} pmuboot_snapshot;

/**
 * The counters of the calling core, or through perf those of the calling thread.
 * Give each thread its own. It needs no closing.
 */
typedef struct {
    uint64_t opaque[16];
} pmuboot_pmu;

typedef struct {
    /**
     * A PMUBOOT_SOURCE_ value.
     */
    uint32_t kind;
    /**
     * A PMUBOOT_COVERS_ value.
     */
    uint32_t coverage;
    /**
     * "registers" or "perf".
     */
    const char *name;
    /**
     * Such as "this thread, in user mode only".
     */
    const char *covers;
} pmuboot_source;

typedef struct {
    /**
     * The caller's.
     */
    uint32_t access;
    /**
     * Event counters.
     */
    uint32_t counters;
    /**
     * 32 or 64.
     */
    uint32_t cycle_bits;
    /**
     * 1 or 64.
     */
    uint32_t divider;
    /**
     * Whether the cycle counter advances.
     */
    uint32_t ticking;
} pmuboot_status;

/**
 * A sample in progress. Use it on the thread that started it.
 */
typedef struct {
    uint64_t opaque[56];
} pmuboot_measurement;

/**
 * Counts, extended past 32 bits and scaled for the divider.
 */
typedef struct {
    uint64_t cycles;
    /**
     * In the order of pmuboot_select().
     */
    uint64_t events[PMUBOOT_MAX_EVENTS];
    /**
     * -1 through perf, and wherever else the caller cannot know it.
     */
    int32_t core;
} pmuboot_sample;

/**
 * Percentiles are by nearest rank, so each is a value that occurred.
 */
typedef struct {
    uint64_t min;
    uint64_t median;
    uint64_t p99;
    uint64_t max;
} pmuboot_statistics;

typedef struct {
    pmuboot_statistics cycles;
    pmuboot_statistics events[PMUBOOT_MAX_EVENTS];
    /**
     * What measuring nothing costs. It has been subtracted.
     */
    pmuboot_sample overhead;
    /**
     * Runs that nothing spoiled, the disturbed ones among them.
     */
    size_t accepted;
    /**
     * The other runs.
     */
    size_t rejected;
    /**
     * Why the last rejected run was, or PMUBOOT_OK.
     */
    int rejection;
    /**
     * Accepted runs in which the thread was switched out.
     */
    uint32_t disturbed;
} pmuboot_summary;

/**
 * pmuboot_cycles() as a call, for compilers without GNU inline assembly.
 */
unsigned long pmuboot_read_cycles(void);

/**
 * The pmuboot_smc_ calls go to pmuboot's monitor, from privileged bare-metal code
 * on Cortex-A. Under other firmware that follows the SMC Calling Convention they
 * give PMUBOOT_E_NO_MONITOR; with none, an SMC is fatal.
 */
int pmuboot_smc_info(pmuboot_info *info);

int pmuboot_smc_set_access(unsigned int access, uint32_t cores);

int pmuboot_smc_get_state(uint32_t core, pmuboot_state *state);

int pmuboot_smc_cycles(uint32_t core, uint64_t *cycles);

int pmuboot_smc_count(uint32_t core, size_t index, uint64_t *count);

int pmuboot_smc_set_event(size_t index, uint32_t event_number, uint32_t cores);

int pmuboot_smc_lock(void);

int pmuboot_smc_get_entries(uint32_t core, uint32_t *entries);

/**
 * Bare metal: reads another ARMv8 core through its debug and PMU blocks, without
 * interrupting it. A core that is off or locked gives an error and is not touched.
 */
int pmuboot_mmio_read(pmuboot_device *debug, pmuboot_device *pmu, pmuboot_snapshot *snapshot);

/**
 * For user mode: opens the registers or, where Linux has them closed, perf.
 * On Linux it never raises SIGILL. On bare metal it faults if the core has no
 * PMU, or is an ARM11 that pmuboot_enable() has not opened.
 */
int pmuboot_open(pmuboot_pmu *pmu);

/**
 * The same, but never perf. If it succeeds, pmuboot_cycles() may be used.
 */
int pmuboot_open_registers(pmuboot_pmu *pmu);

/**
 * Bare metal, privileged: like pmuboot_open(), whatever user mode may do.
 */
int pmuboot_open_privileged(pmuboot_pmu *pmu);

/**
 * Bare metal, privileged: starts the calling core's counters and gives user
 * mode `access`. `divider` is 1, or 64 to count one cycle in 64. At EL3 it
 * allows Secure counting, and at EL2 it hands every counter to EL1.
 */
int pmuboot_enable(unsigned int access, unsigned int divider);

/**
 * Where the counts come from, and whose work they cover.
 */
int pmuboot_get_source(const pmuboot_pmu *pmu, pmuboot_source *source);

/**
 * Looks at the counters and changes nothing.
 */
int pmuboot_get_status(const pmuboot_pmu *pmu, pmuboot_status *status);

/**
 * The core that names the events, such as "Cortex-A72": the last to open or
 * select. `name` has room for PMUBOOT_CORE_NAME_BYTES.
 */
int pmuboot_core_name(const pmuboot_pmu *pmu, char *name);

/**
 * A second clock tells a wrap from a reset. Linux has one already.
 */
int pmuboot_set_clock(pmuboot_pmu *pmu, uint64_t (*nanoseconds)(void));

/**
 * A frequency that the core never exceeds. The default is 1.5, 3 or 6 GHz, by
 * the core's age, and a truer one lets a sample go longer without an update.
 */
int pmuboot_set_max_hz(pmuboot_pmu *pmu, uint64_t hz);

/**
 * Unless `keep` is 0, samples give the core's counts whatever else ran on it,
 * in place of PMUBOOT_E_DISTURBED.
 */
int pmuboot_keep_disturbed(pmuboot_pmu *pmu, int keep);

/**
 * Chooses what samples count: names in any letter case ("inst_retired",
 * "instructions") or numbers ("0x08", "r08"), with ":u" for user mode alone or
 * ":k" for the rest. Needs full access, or perf. An event that the core lacks is
 * an error, here or at a start on another kind of core.
 */
int pmuboot_select(pmuboot_pmu *pmu, const char *const *events, size_t count);

/**
 * Makes samples read the first `count` counters as others programmed them, such
 * as `pmuboot image --event`. Read access will do, but perf will not.
 */
int pmuboot_watch(pmuboot_pmu *pmu, size_t count);

/**
 * An event's number on this core. With ":u" or ":k" it is PMUBOOT_E_ARGUMENT.
 */
int pmuboot_event_number(const pmuboot_pmu *pmu, const char *event, uint32_t *number);

/**
 * An event counter as it stands, by its index: 0, 1, 2..., never a mask. An
 * interrupt handler may call this, since it leaves PMSELR as it was.
 */
int pmuboot_count(const pmuboot_pmu *pmu, size_t index, uint32_t *count);

/**
 * One line that says what a result means. Never null.
 */
const char *pmuboot_strerror(int result);

/**
 * Starts a sample. With full access, also programs the events, restarts stopped
 * counters and takes any filter off the cycle counter.
 */
int pmuboot_start(const pmuboot_pmu *pmu, pmuboot_measurement *measurement);

/**
 * The sample so far. Called every 50 ms or so, it makes a sample of any length.
 */
int pmuboot_update(const pmuboot_pmu *pmu,
                   pmuboot_measurement *measurement,
                   pmuboot_sample *sample);

/**
 * Ends a sample. An error leaves `sample` as it was.
 */
int pmuboot_stop(const pmuboot_pmu *pmu, pmuboot_measurement *measurement, pmuboot_sample *sample);

/**
 * How often the thread was switched out while the core counted on, up to the
 * last stop or update. Always 0 on bare metal and through perf.
 */
int pmuboot_disturbed(const pmuboot_measurement *measurement, uint32_t *switches);

/**
 * Calls work(argument) once to warm up, then measures it `runs` times. Disturbed
 * runs are in no statistic, unless none was clean: then those that pmuboot_stop()
 * would give are used. Fails if no run can be used. `scratch` needs
 * PMUBOOT_SCRATCH_WORDS(runs, events) words.
 */
int pmuboot_repeat(const pmuboot_pmu *pmu,
                   void (*work)(void*),
                   void *argument,
                   size_t runs,
                   uint64_t *scratch,
                   size_t scratch_words,
                   pmuboot_summary *summary);

#ifdef __cplusplus
}
#endif

#endif
