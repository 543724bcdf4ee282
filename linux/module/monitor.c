// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The backend that asks the pmuboot monitor, at EL3 or EL2, by SMC. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/arm-smccc.h>
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/err.h>
#include <linux/of.h>
#include <linux/percpu.h>

#include "backend.h"

struct call {
	u32 id;
	u32 args[2];
	u32 results[4];
};

/* A CPU whose number in the monitor is not known. */
#define UNNAMED U32_MAX

static u32 features, core_count;
static enum cpuhp_state hotplug_state;
static DEFINE_PER_CPU(u32, core_number);
static DEFINE_PER_CPU(enum access, found_access);
static struct cpumask changed;
/* Offline CPUs that the monitor could not be told about, and the level that each is to get. */
static struct cpumask waiting;
static DEFINE_PER_CPU(enum access, waiting_access);

static void issue(void *data)
{
	struct call *call = data;
	struct arm_smccc_res res = { .a0 = SMC_UNKNOWN };

	/* An ARMv6 kernel has no SMC caller, and no monitor to call. */
#ifdef CONFIG_HAVE_ARM_SMCCC
	arm_smccc_smc(call->id, call->args[0], call->args[1], 0, 0, 0, 0, 0, &res);
#endif
	call->results[0] = res.a0;
	call->results[1] = res.a1;
	call->results[2] = res.a2;
	call->results[3] = res.a3;
}

static int errno_of(const struct call *call)
{
	switch ((s32)call->results[0]) {
	case SMC_DONE:
		return 0;
	case SMC_UNKNOWN:
		return -EOPNOTSUPP;
	case SMC_BAD_ARGUMENT:
		return -EINVAL;
	case SMC_LOCKED:
		return -EPERM;
	case SMC_TIMEOUT:
		return -ETIMEDOUT;
	case SMC_CORE_OFF:
		return -ENXIO;
	default:
		return -EIO;
	}
}

static int call_here(struct call *call)
{
	issue(call);
	return errno_of(call);
}

static int call_on(unsigned int cpu, struct call *call)
{
	return pmuboot_on_core(cpu, issue, call) ?: errno_of(call);
}

/* For calls that PMUSERENR has no part in, which the monitor may carry to `cpu` itself. */
static int call_about(unsigned int cpu, struct call *call)
{
	return features & FEATURE_CROSS_CORE ? call_here(call) : call_on(cpu, call);
}

static bool locked(void)
{
	struct call call = { SMC_INFO };

	return !call_here(&call) && (call.results[1] & FEATURE_LOCKED);
}

static int set_one_access(unsigned int cpu, enum access level)
{
	u32 number = per_cpu(core_number, cpu);
	int err = -EINVAL;

	if (cpu_online(cpu))
		return call_on(cpu, &(struct call){ SMC_SET_ACCESS, { level, THIS_CORE } });
	if (number < BITS_PER_TYPE(u32))
		err = call_here(&(struct call){ SMC_SET_ACCESS, { level, BIT(number) } });
	if (err != -EINVAL)
		return err;
	/* One that Linux left on a spin table is out of some monitors' reach, but will never start. */
	if (cpu_present(cpu) && !cpu_is_hotpluggable(cpu))
		return 0;
	if (locked())
		return -EPERM;
	per_cpu(waiting_access, cpu) = level;
	cpumask_set_cpu(cpu, &waiting);
	return 0;
}

static int set_access(const struct cpumask *cpus, enum access level)
{
	unsigned int cpu;
	int err;

	cpumask_or(&changed, &changed, cpus);
	for_each_cpu(cpu, cpus) {
		err = set_one_access(cpu, level);
		if (err)
			return err;
	}
	return 0;
}

static int get_state(unsigned int cpu, struct pmu_status *state)
{
	struct call call = { SMC_GET_STATE, { per_cpu(core_number, cpu) } };
	int err = call_on(cpu, &call);

	if (err)
		return err;
	if (call.results[1] > ACCESS_FULL)
		return -EIO;
	*state = (struct pmu_status){ call.results[1], call.results[2], call.results[3],
				      PMCR_N(call.results[2]) };
	return 0;
}

static int read_counter(unsigned int cpu, unsigned int index, u64 *value)
{
	struct call call = { SMC_READ_COUNTER, { per_cpu(core_number, cpu), index } };
	int err = call_about(cpu, &call);

	*value = (u64)call.results[2] << 32 | call.results[1];
	return err;
}

static int get_entries(unsigned int cpu, u32 *entries)
{
	struct call call = { SMC_GET_ENTRIES, { per_cpu(core_number, cpu) } };
	int err = call_about(cpu, &call);

	*entries = call.results[1];
	return err;
}

static int lock(void)
{
	/* Those cores would start with their old level, and keep it. */
	if (!cpumask_empty(&waiting))
		return -EBUSY;
	return call_here(&(struct call){ SMC_LOCK });
}

static void stop(void)
{
	unsigned int cpu;

	/* A locked monitor refuses, and so keeps the level that it was locked at. */
	cpus_read_lock();
	for_each_cpu(cpu, &changed)
		set_one_access(cpu, per_cpu(found_access, cpu));
	cpus_read_unlock();
	cpuhp_remove_state_nocalls(hotplug_state);
}

static struct backend monitor = {
	.set_access = set_access,
	.get_state = get_state,
	.read_counter = read_counter,
	.get_entries = get_entries,
	.lock = lock,
	.locked = locked,
	.stop = stop,
};

static u32 affinity_0(const struct device_node *node)
{
	u32 reg;

	if (of_property_read_u32_index(node, "reg", of_property_count_u32_elems(node, "reg") - 1, &reg))
		return UNNAMED;
	return reg & 0xff;
}

/* Linux numbers the boot core 0 wherever it is, so its numbers are not the monitor's. */
static void number_cores(void)
{
	struct device_node *node;
	unsigned int cpu, position = 0;

	for_each_possible_cpu(cpu)
		per_cpu(core_number, cpu) = UNNAMED;
	for_each_of_cpu_node(node) {
		int logical = of_cpu_node_to_id(node);

		if (logical >= 0)
			per_cpu(core_number, logical) = features & FEATURE_EL2 ? position : affinity_0(node);
		position++;
	}
}

/* ACPI gives no such table. A monitor that cannot reach other cores tells the state of the caller alone. */
static u32 ask_own_number(void)
{
	u32 number;

	if (!(features & FEATURE_CROSS_CORE))
		for (number = 0; number < core_count; number++)
			if (!call_here(&(struct call){ SMC_GET_STATE, { number } }))
				return number;
	return UNNAMED;
}

/* Runs on that CPU: when the module loads, and later before any program can. */
static int core_online(unsigned int cpu)
{
	if (per_cpu(core_number, cpu) == UNNAMED)
		per_cpu(core_number, cpu) = ask_own_number();
	if (cpumask_test_and_clear_cpu(cpu, &waiting))
		call_here(&(struct call){ SMC_SET_ACCESS, { per_cpu(waiting_access, cpu), THIS_CORE } });
	return 0;
}

static int remember_access(void)
{
	struct pmu_status first, state;
	unsigned int cpu;
	int err;

	cpus_read_lock();
	/* A core that is off cannot be asked. Images give every core one level. */
	err = get_state(cpumask_first(cpu_online_mask), &first);
	if (!err)
		for_each_possible_cpu(cpu)
			per_cpu(found_access, cpu) =
				cpu_online(cpu) && !get_state(cpu, &state) ? state.access : first.access;
	cpus_read_unlock();
	return err;
}

static bool monitor_answers(void)
{
	struct call call = { SMC_UID };

	if (!pmuboot_smc_is_safe())
		return false;
	issue(&call);
	return call.results[0] == UID_0 && call.results[1] == UID_1 &&
	       call.results[2] == UID_2 && call.results[3] == UID_3;
}

const struct backend *pmuboot_monitor_start(void)
{
	struct call revision = { SMC_REVISION }, info = { SMC_INFO };
	int err;

	if (!monitor_answers())
		return NULL;
	issue(&revision);
	if (revision.results[0] != REVISION_MAJOR) {
		pr_err("the monitor speaks ABI %u.%u and this module %u.x: install both from one release\n",
		       revision.results[0], revision.results[1], REVISION_MAJOR);
		return ERR_PTR(-EPROTO);
	}
	if (call_here(&info) || !(info.results[1] & FEATURE_PMU)) {
		pr_err("the monitor found no PMU\n");
		return ERR_PTR(-ENODEV);
	}
	features = info.results[1];
	core_count = info.results[2];
	monitor.name = features & FEATURE_EL2 ? "el2-monitor" : "monitor";
	monitor.event_counters = min_t(u32, info.results[3], MAX_EVENT_COUNTERS);
	number_cores();
	err = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "pmuboot:online", core_online, NULL);
	if (err < 0)
		return ERR_PTR(err);
	hotplug_state = err;
	err = remember_access();
	if (err) {
		cpuhp_remove_state_nocalls(hotplug_state);
		pr_err("the monitor did not report its state (error %d)\n", err);
		return ERR_PTR(err);
	}
	return &monitor;
}
