// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The backend for machines with no monitor: the module drives the PMU itself. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/cpuhotplug.h>
#include <linux/err.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/smp.h>
#include <linux/version.h>

#include "perf.h"
#include "pmu.h"
#include "ti.h"

struct core {
	/* Between core_online() and core_offline(). */
	bool managed;
	/* perf has an event on it, or is changing its events. */
	bool lent;
	enum access level;
	/* Whether `wanted` has been chosen yet. */
	bool known;
	struct pmu_setup wanted;
	struct pmu_setup found;
	u32 found_user_bits;
	/* What programs had, kept while the core is lent, powered down or offline. */
	struct pmu_setup setup;
	struct pmu_counts counts;
};

static DEFINE_PER_CPU(struct core, cores);
static const struct pmu_counts no_counts;
static const struct pmu *pmu;
static enum cpuhp_state hotplug_state;
static bool is_locked;

static u32 bits_of(enum access level)
{
	return pmuserenr_of(level) & (IS_ENABLED(CONFIG_ARM64) ? U32_MAX : PMUSERENR_EN);
}

/* The registers are asked too, for a kernel on which perf cannot be watched. */
static bool is_ours(const struct core *core)
{
	return core->managed && !core->lent && !pmu->used_by_perf();
}

static void put_away(struct core *core)
{
	pmu->save(&core->setup);
	pmu->save_counts(&core->counts);
	/* Stopped and closed, it holds what an unwatched perf left, and nothing of a program's. */
	if (!pmu->running() && pmu->user_bits() != bits_of(core->level))
		core->setup = core->wanted;
}

static void bring_back(const struct core *core)
{
	pmu->load(&core->setup, &core->counts);
	pmu->set_user_bits(bits_of(core->level));
}

/* Counters that still run are left as they are, since a program may be using them. */
static void apply(void *unused)
{
	struct core *core = this_cpu_ptr(&cores);

	if (!is_ours(core))
		return;
	if (!pmu->running())
		pmu->load(&core->wanted, &no_counts);
	pmu->set_user_bits(bits_of(core->level));
}

static int core_online(unsigned int cpu)
{
	struct core *core = per_cpu_ptr(&cores, cpu);
	unsigned long flags;

	local_irq_save(flags);
	pmu->save(&core->found);
	core->found_user_bits = pmu->user_bits();
	core->lent = pmu->used_by_perf();
	if (!core->known) {
		/* Keep the events and divider that a boot stage chose, but no filter that a program left. */
		if (pmu->running() && !core->lent) {
			core->wanted = core->found;
			pmu->save_counts(&core->counts);
		}
		pmu->clean(&core->wanted);
		core->known = true;
	}
	/* As under a monitor, a core that starts keeps only its counts. */
	core->setup = core->wanted;
	core->counts.selected = 0;
	core->managed = true;
	if (!core->lent)
		bring_back(core);
	local_irq_restore(flags);
	return 0;
}

/* Also runs on every online core when the module is unloaded. */
static int core_offline(unsigned int cpu)
{
	struct core *core = per_cpu_ptr(&cores, cpu);
	unsigned long flags;
	bool ours;

	local_irq_save(flags);
	ours = is_ours(core);
	if (ours) {
		put_away(core);
		pmu->load(&core->found, NULL);
	}
	/* While perf counts on arm64, user access is perf's too. A 32-bit kernel never sets it. */
	if (ours || IS_ENABLED(CONFIG_ARM))
		pmu->set_user_bits(core->found_user_bits);
	core->managed = false;
	local_irq_restore(flags);
	return 0;
}

static void lend(void)
{
	struct core *core = this_cpu_ptr(&cores);
	struct pmu_setup perfs;

	if (!is_ours(core))
		return;
	put_away(core);
	/* perf sets PMCR up only when a core starts, and a program's divider would spoil its counts. */
	perfs = core->found;
	perfs.pmcntenset = 0;
	pmu->load(&perfs, &no_counts);
	/* No program may take perf's counts for its own. On arm64, perf has seen to that since 5.17. */
	if (IS_ENABLED(CONFIG_ARM) || LINUX_VERSION_CODE < KERNEL_VERSION(5, 17, 0))
		pmu->set_user_bits(0);
	core->lent = true;
}

static void take_back(void)
{
	struct core *core = this_cpu_ptr(&cores);

	if (core->managed && core->lent)
		bring_back(core);
	core->lent = false;
}

static int power_changed(struct notifier_block *block, unsigned long event, void *unused)
{
	struct core *core = this_cpu_ptr(&cores);

	if (event == CPU_PM_ENTER && is_ours(core))
		put_away(core);
	else if (event == CPU_PM_EXIT && is_ours(core))
		bring_back(core);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = {
	.notifier_call = power_changed,
	/* After the kernel's PMU driver, which resets the counters when the core wakes. */
	.priority = INT_MIN,
};

static void note_perf(void *busy)
{
	if (pmu->used_by_perf())
		WRITE_ONCE(*(bool *)busy, true);
}

static bool perf_is_counting(const struct cpumask *cpus)
{
	bool busy = false;

	on_each_cpu_mask(cpus, note_perf, &busy, true);
	return busy;
}

static void read_state(void *data)
{
	struct pmu_setup setup;

	pmu->save(&setup);
	*(struct pmu_status *)data =
		(struct pmu_status){ level_of(pmu->user_bits()), setup.pmcr, setup.pmcntenset,
				     pmu->event_counters() };
}

static int get_state(unsigned int cpu, struct pmu_status *state)
{
	return pmuboot_on_core(cpu, read_state, state);
}

static int set_access(const struct cpumask *cpus, enum access level)
{
	struct pmu_status state;
	unsigned int cpu;
	int err = 0;

	if (is_locked)
		return -EPERM;
	if (perf_is_counting(cpus))
		return -EBUSY;
	for_each_cpu(cpu, cpus)
		WRITE_ONCE(per_cpu(cores, cpu).level, level);
	for_each_cpu_and(cpu, cpus, cpu_online_mask)
		if (pmuboot_on_core(cpu, apply, NULL) || get_state(cpu, &state) || state.access != level)
			err = -EIO;
	return err;
}

struct reading {
	unsigned int index;
	u64 value;
};

static void read_here(void *data)
{
	struct reading *reading = data;

	reading->value = pmu->read(reading->index);
}

static int read_counter(unsigned int cpu, unsigned int index, u64 *value)
{
	struct reading reading = { index };
	int err = smp_call_function_single(cpu, read_here, &reading, true);

	*value = reading.value;
	return err;
}

static int get_entries(unsigned int cpu, u32 *entries)
{
	return -EOPNOTSUPP;
}

static int lock(void)
{
	/* Like the monitor's, this lock lasts until reset, so the module must too. */
	if (!is_locked)
		__module_get(THIS_MODULE);
	is_locked = true;
	return 0;
}

static bool locked(void)
{
	return is_locked;
}

static void stop(void)
{
	cpuhp_remove_state(hotplug_state);
	pmuboot_perf_unwatch();
	cpu_pm_unregister_notifier(&power_notifier);
	/* An idle core may still be inside the notifier, where RCU cannot see it. */
	kick_all_cpus_sync();
	pmuboot_ti_restore();
}

static struct backend native = {
	.name = "module",
	.set_access = set_access,
	.get_state = get_state,
	.read_counter = read_counter,
	.get_entries = get_entries,
	.lock = lock,
	.locked = locked,
	.stop = stop,
};

const struct backend *pmuboot_native_start(enum access level)
{
	unsigned int cpu;
	int result;

	pmu = pmuboot_arm11_pmu() ?: pmuboot_architected_pmu();
	if (!pmu) {
		pr_err("this core has no PMU that the module can drive\n");
		return ERR_PTR(-ENODEV);
	}
	if (perf_is_counting(cpu_online_mask)) {
		pr_err("perf is using the counters: stop it first\n");
		return ERR_PTR(-EBUSY);
	}
	native.event_counters = pmu->event_counters();
	for_each_possible_cpu(cpu)
		per_cpu(cores, cpu).level = level;

	result = cpu_pm_register_notifier(&power_notifier);
	if (result)
		return ERR_PTR(result);
	pmuboot_perf_watch(lend, take_back);
	result = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "pmuboot:online", core_online, core_offline);
	if (result < 0) {
		pmuboot_perf_unwatch();
		cpu_pm_unregister_notifier(&power_notifier);
		return ERR_PTR(result);
	}
	hotplug_state = result;
	pmuboot_ti_wake();
	return &native;
}
