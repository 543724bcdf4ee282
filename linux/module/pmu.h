/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The calling core's PMU registers. Callers have interrupts masked. */
#ifndef PMUBOOT_PMU_H
#define PMUBOOT_PMU_H

#include "backend.h"

/* Everything that decides what is counted. */
struct pmu_setup {
	u32 pmcr;
	u32 pmcntenset;
	u32 pmccfiltr;
	u32 pmevtyper[MAX_EVENT_COUNTERS];
};

/* What has been counted, and which counter a program had selected. */
struct pmu_counts {
	u64 cycles;
	u64 events[MAX_EVENT_COUNTERS];
	u32 overflows;
	u32 selected;
};

struct pmu {
	unsigned int (*event_counters)(void);
	/* Makes every counter count in every mode. Of what `setup` held, its events and divider stay. */
	void (*clean)(struct pmu_setup *setup);
	void (*save)(struct pmu_setup *setup);
	void (*save_counts)(struct pmu_counts *counts);
	/* With no `counts`, they stay as they are. */
	void (*load)(const struct pmu_setup *setup, const struct pmu_counts *counts);
	bool (*running)(void);
	/* perf asks for an overflow interrupt on each counter that it uses; we never do. */
	bool (*used_by_perf)(void);
	/* PMUSERENR, or the ARM11's V bit in its place. */
	u32 (*user_bits)(void);
	void (*set_user_bits)(u32 bits);
	u64 (*read)(unsigned int index);
};

/* Each gives NULL unless this core has that kind of PMU. */
const struct pmu *pmuboot_architected_pmu(void);
#ifdef CONFIG_ARM
const struct pmu *pmuboot_arm11_pmu(void);
#else
static inline const struct pmu *pmuboot_arm11_pmu(void) { return NULL; }
#endif

#endif
