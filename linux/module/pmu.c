// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The architected PMU of ARMv7 and ARMv8. */
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <asm/barrier.h>
#include <asm/cputype.h>

#include "pmu.h"

#ifdef CONFIG_ARM64
#include <asm/sysreg.h>

#define PMCR pmcr_el0
#define PMCNTENSET pmcntenset_el0
#define PMCNTENCLR pmcntenclr_el0
#define PMOVSCLR pmovsclr_el0
#define PMSELR pmselr_el0
#define PMCCNTR pmccntr_el0
#define PMXEVTYPER pmxevtyper_el0
#define PMXEVCNTR pmxevcntr_el0
#define PMUSERENR pmuserenr_el0
#define PMINTENSET pmintenset_el1
#define PMINTENCLR pmintenclr_el1
#define get(reg) read_sysreg(reg)
#define set(reg, value) write_sysreg(value, reg)

static unsigned int pmu_version(void)
{
	return FIELD_GET(GENMASK(11, 8), read_sysreg(id_aa64dfr0_el1));
}

#define raise_overflows(flags) write_sysreg(flags, pmovsset_el0)
#define get_cycle_filter() read_sysreg(pmccfiltr_el0)
#define set_cycle_filter(value) write_sysreg(value, pmccfiltr_el0)
#else
#define PMCR "c12, 0"
#define PMCNTENSET "c12, 1"
#define PMCNTENCLR "c12, 2"
#define PMOVSCLR "c12, 3"
#define PMSELR "c12, 5"
#define PMCCNTR "c13, 0"
#define PMXEVTYPER "c13, 1"
#define PMXEVCNTR "c13, 2"
#define PMUSERENR "c14, 0"
#define PMINTENSET "c14, 1"
#define PMINTENCLR "c14, 2"
#define PMOVSSET "c14, 3"
#define get(reg) ({ u32 __value; asm volatile("mrc p15, 0, %0, c9, " reg : "=r"(__value)); __value; })
#define set(reg, value) asm volatile("mcr p15, 0, %0, c9, " reg : : "r"((u32)(value)))

static unsigned int pmu_version(void)
{
	bool has_id_dfr0 = FIELD_GET(GENMASK(19, 16), read_cpuid_id()) == 0xf;

	/* These two have PMUv1, but are older than the field that says so. */
	if (read_cpuid_part() == ARM_CPU_PART_CORTEX_A8 || read_cpuid_part() == ARM_CPU_PART_CORTEX_A9)
		return 1;
	return has_id_dfr0 ? FIELD_GET(GENMASK(27, 24), read_cpuid_ext(CPUID_EXT_DFR0)) : 0;
}

/* Only ARMv7's Virtualization Extensions bring PMOVSSET. */
static void raise_overflows(u32 flags)
{
	if (pmu_version() >= 2 && FIELD_GET(GENMASK(15, 12), read_cpuid_ext(CPUID_EXT_PFR1)))
		set(PMOVSSET, flags);
}

static void select_counter(unsigned int index);

/* From PMUv2 on, the filter is the cycle counter's event type. These move PMSELR. */
static u32 get_cycle_filter(void)
{
	if (pmu_version() < 2)
		return 0;
	select_counter(CYCLE_COUNTER);
	return get(PMXEVTYPER);
}

static void set_cycle_filter(u32 value)
{
	if (pmu_version() < 2)
		return;
	select_counter(CYCLE_COUNTER);
	set(PMXEVTYPER, value);
}
#endif

#define PMU_VERSION_NOT_ARCHITECTED 0xf

static void select_counter(unsigned int index)
{
	set(PMSELR, index);
	isb();
}

static unsigned int event_counters(void)
{
	return PMCR_N(get(PMCR));
}

static u32 all_counters(void)
{
	return clean_enables(event_counters());
}

static void clean(struct pmu_setup *setup)
{
	/* An arm64 kernel may itself run at EL2. */
	u32 filter = clean_filter(IS_ENABLED(CONFIG_ARM64));
	unsigned int i;

	setup->pmcr = clean_control(divides(setup->pmcr), IS_ENABLED(CONFIG_ARM64));
	setup->pmcntenset = all_counters();
	setup->pmccfiltr = filter;
	for (i = 0; i < MAX_EVENT_COUNTERS; i++)
		setup->pmevtyper[i] = (setup->pmevtyper[i] & PMEVTYPER_EVENT) | filter;
}

static void save(struct pmu_setup *setup)
{
	u32 selected = get(PMSELR);
	unsigned int i;

	setup->pmcr = get(PMCR);
	setup->pmcntenset = get(PMCNTENSET);
	setup->pmccfiltr = get_cycle_filter();
	for (i = 0; i < event_counters(); i++) {
		select_counter(i);
		setup->pmevtyper[i] = get(PMXEVTYPER);
	}
	select_counter(selected);
}

static void save_counts(struct pmu_counts *counts)
{
	unsigned int i;

	counts->selected = get(PMSELR);
	counts->cycles = get(PMCCNTR);
	for (i = 0; i < event_counters(); i++) {
		select_counter(i);
		counts->events[i] = get(PMXEVCNTR);
	}
	counts->overflows = get(PMOVSCLR);
	select_counter(counts->selected);
}

static void load(const struct pmu_setup *setup, const struct pmu_counts *counts)
{
	u32 selected = get(PMSELR);
	unsigned int i;

	set(PMCNTENCLR, all_counters());
	set(PMINTENCLR, all_counters());
	isb();
	set_cycle_filter(setup->pmccfiltr);
	for (i = 0; i < event_counters(); i++) {
		select_counter(i);
		set(PMXEVTYPER, setup->pmevtyper[i]);
		if (counts)
			set(PMXEVCNTR, counts->events[i]);
	}
	if (counts) {
		set(PMCCNTR, counts->cycles);
		set(PMOVSCLR, all_counters());
		raise_overflows(counts->overflows);
	}
	set(PMCR, setup->pmcr);
	/* No counter may start before it has its event and its count. */
	isb();
	set(PMCNTENSET, setup->pmcntenset);
	select_counter(counts ? counts->selected : selected);
}

static bool running(void)
{
	return (get(PMCR) & PMCR_E) && (get(PMCNTENSET) & BIT(CYCLE_COUNTER));
}

static bool used_by_perf(void)
{
	return (get(PMCR) & PMCR_E) && (get(PMINTENSET) & get(PMCNTENSET));
}

static u32 user_bits(void)
{
	return get(PMUSERENR);
}

static void set_user_bits(u32 bits)
{
	set(PMUSERENR, bits);
	isb();
}

static u64 read(unsigned int index)
{
	u32 selected;
	u64 value;

	if (index == CYCLE_COUNTER)
		return get(PMCCNTR);
	/* We may have interrupted a program between its select and its read. */
	selected = get(PMSELR);
	select_counter(index);
	value = get(PMXEVCNTR);
	select_counter(selected);
	return value;
}

const struct pmu *pmuboot_architected_pmu(void)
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
	unsigned int version = pmu_version();

	return version && version != PMU_VERSION_NOT_ARCHITECTED ? &pmu : NULL;
}
