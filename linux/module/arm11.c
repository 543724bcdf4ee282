// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The ARM1176's counters, in c15. One register, PMNC, holds their whole set-up. */
#include <linux/bits.h>
#include <linux/of.h>
#include <asm/barrier.h>
#include <asm/cputype.h>

#include "pmu.h"

#define VALIDATION "c9, 0"
#define PMNC "c12, 0"
#define CCNT "c12, 1"
#define PMN0 "c12, 2"
#define PMN1 "c12, 3"
#define get(reg) ({ u32 __value; asm volatile("mrc p15, 0, %0, c15, " reg : "=r"(__value)); __value; })
#define set(reg, value) asm volatile("mcr p15, 0, %0, c15, " reg : : "r"((u32)(value)))

#define VALIDATION_V BIT(0)
#define PMNC_E BIT(0)
#define PMNC_DIVIDER BIT(3)
#define PMNC_INTERRUPTS GENMASK(6, 4)
#define PMNC_OVERFLOWS GENMASK(10, 8)
#define PMNC_EVENTS GENMASK(27, 12)

static unsigned int event_counters(void)
{
	return 2;
}

static void clean(struct pmu_setup *setup)
{
	setup->pmcr = PMNC_E | (setup->pmcr & (PMNC_DIVIDER | PMNC_EVENTS));
}

static bool running(void)
{
	return get(PMNC) & PMNC_E;
}

static void save(struct pmu_setup *setup)
{
	setup->pmcr = get(PMNC) & ~PMNC_OVERFLOWS;
	/* There is no enable per counter. */
	setup->pmcntenset = running() ? BIT(CYCLE_COUNTER) | GENMASK(1, 0) : 0;
}

static void save_counts(struct pmu_counts *counts)
{
	counts->cycles = get(CCNT);
	counts->events[0] = get(PMN0);
	counts->events[1] = get(PMN1);
}

static void load(const struct pmu_setup *setup, const struct pmu_counts *counts)
{
	if (counts) {
		/* Stops the counters, and clears the flags, which nothing can raise again. */
		set(PMNC, PMNC_OVERFLOWS);
		set(CCNT, counts->cycles);
		set(PMN0, counts->events[0]);
		set(PMN1, counts->events[1]);
	}
	set(PMNC, setup->pmcr);
}

static bool used_by_perf(void)
{
	return running() && (get(PMNC) & PMNC_INTERRUPTS);
}

static u32 user_bits(void)
{
	return get(VALIDATION) & VALIDATION_V;
}

static void set_user_bits(u32 bits)
{
	set(VALIDATION, bits & VALIDATION_V);
	isb();
}

static u64 read(unsigned int index)
{
	if (index == CYCLE_COUNTER)
		return get(CCNT);
	return index ? get(PMN1) : get(PMN0);
}

const struct pmu *pmuboot_arm11_pmu(void)
{
	static const struct pmu pmu = {
		.event_counters = event_counters,
		.clean = clean,
		.save = save,
		.save_counts = save_counts,
		.load = load,
		.running = running,
		.used_by_perf = used_by_perf,
		.user_bits = user_bits,
		.set_user_bits = set_user_bits,
		.read = read,
	};

	/* V faults in Non-secure state. Only on the Pi is Linux known to run Secure. */
	if (read_cpuid_part() == ARM_CPU_PART_ARM1176 && of_machine_is_compatible("brcm,bcm2835"))
		return &pmu;
	return NULL;
}
