// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * perf has no notifier, but it makes every change to a core's events between
 * two calls of the PMU driver. A kprobe on each costs nothing until perf is used.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/bitmap.h>
#include <linux/kprobes.h>
#include <linux/perf/arm_pmu.h>

#include "perf.h"

static void (*perf_comes)(void), (*perf_leaves)(void);
static bool watching;

/* The probed call's PMU, or NULL if that is for another kind of core than this. */
static struct arm_pmu *driver_here(struct pt_regs *regs)
{
#ifdef CONFIG_ARM64
	struct pmu *argument = (struct pmu *)regs->regs[0];
#else
	struct pmu *argument = (struct pmu *)regs->ARM_r0;
#endif
	struct arm_pmu *driver = to_arm_pmu(argument);

	return cpumask_test_cpu(smp_processor_id(), &driver->supported_cpus) ? driver : NULL;
}

static int before_change(struct kprobe *probe, struct pt_regs *regs)
{
	if (driver_here(regs))
		perf_comes();
	return 0;
}

/* With no event, the driver goes on to do nothing, so it undoes nothing of ours. */
static int after_change(struct kprobe *probe, struct pt_regs *regs)
{
	struct arm_pmu *driver = driver_here(regs);

	if (driver && bitmap_empty(this_cpu_ptr(driver->hw_events)->used_mask, ARMPMU_MAX_HWEVENTS))
		perf_leaves();
	return 0;
}

/* In this order, no core is lent before it can be taken back. */
static struct kprobe *probes[] = {
	&(struct kprobe){ .symbol_name = "armpmu_enable", .pre_handler = after_change },
	&(struct kprobe){ .symbol_name = "armpmu_disable", .pre_handler = before_change },
};

void pmuboot_perf_watch(void (*comes)(void), void (*leaves)(void))
{
	int err;

	perf_comes = comes;
	perf_leaves = leaves;
	err = register_kprobes(probes, ARRAY_SIZE(probes));
	watching = !err;
	if (err)
		pr_warn("no kprobes (error %d): after each use of perf, run `pmuctl access full`\n", err);
}

void pmuboot_perf_unwatch(void)
{
	if (watching)
		unregister_kprobes(probes, ARRAY_SIZE(probes));
}
