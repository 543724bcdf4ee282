/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the module repeats of crates/abi. It needs no kernel header, so that
 * linux/pmuctl/tests/module_abi.rs can compile it and compare the two.
 */
#ifndef PMUBOOT_ABI_H
#define PMUBOOT_ABI_H

#define SMC_UID 0x8300ff01
#define SMC_REVISION 0x8300ff03
#define SMC_INFO 0x83000000
#define SMC_SET_ACCESS 0x83000001
#define SMC_GET_STATE 0x83000002
#define SMC_READ_COUNTER 0x83000003
#define SMC_LOCK 0x83000005
#define SMC_GET_ENTRIES 0x83000006

#define SMC_DONE 0
#define SMC_UNKNOWN (-1)
#define SMC_BAD_ARGUMENT (-3)
#define SMC_LOCKED (-4)
#define SMC_TIMEOUT (-5)
#define SMC_CORE_OFF (-6)

#define UID_0 0x4652d050
#define UID_1 0x6345ca8b
#define UID_2 0xbe4d9882
#define UID_3 0x2c9a805f
#define UID_ADDRESS_PI 0xc0
#define UID_ADDRESS_CUBIEBOARD 0x40c0

#define REVISION_MAJOR 1

#define FEATURE_PMU (1 << 0)
#define FEATURE_CROSS_CORE (1 << 1)
#define FEATURE_LOCKED (1 << 4)
#define FEATURE_EL2 (1 << 6)

#define THIS_CORE 0

#define CHOSEN_BOARD "pmuboot,board"
#define EFI_BOARD "PmubootBoard"
#define EFI_VENDOR "50d05246-8bca-4563-8298-4dbe5f809a2c"

#define CYCLE_COUNTER 31
#define MAX_EVENT_COUNTERS 31

#define PMCR_E (1u << 0)
#define PMCR_D (1u << 3)
#define PMCR_LC (1u << 6)
#define PMCR_N(pmcr) ((pmcr) >> 11 & 0x1f)

#define PMUSERENR_EN (1u << 0)
#define PMUSERENR_SW (1u << 1)
#define PMUSERENR_CR (1u << 2)
#define PMUSERENR_ER (1u << 3)
#define PMUSERENR_READ (PMUSERENR_CR | PMUSERENR_ER)

#define PMEVTYPER_EVENT 0xffffu
#define PMEVTYPER_NSH (1u << 27)

enum access {
	ACCESS_OFF,
	ACCESS_READ,
	ACCESS_FULL,
};

/* ARMv8's value. ARMv7 has its EN bit alone. */
static inline unsigned int pmuserenr_of(enum access level)
{
	if (level == ACCESS_FULL)
		return PMUSERENR_READ | PMUSERENR_EN | PMUSERENR_SW;
	return level == ACCESS_READ ? PMUSERENR_READ : 0;
}

/* The highest level that the value grants whole. */
static inline enum access level_of(unsigned int pmuserenr)
{
	if (pmuserenr & PMUSERENR_EN)
		return ACCESS_FULL;
	return (pmuserenr & PMUSERENR_READ) == PMUSERENR_READ ? ACCESS_READ : ACCESS_OFF;
}

static inline _Bool divides(unsigned int pmcr)
{
	return (pmcr & (PMCR_D | PMCR_LC)) == PMCR_D;
}

/* A clean PMU: every counter runs, in every mode. */
static inline unsigned int clean_control(_Bool divider, _Bool long_cycles)
{
	/* LC would make the core ignore D. */
	return PMCR_E | (divider ? PMCR_D : long_cycles ? PMCR_LC : 0);
}

static inline unsigned int clean_filter(_Bool el2)
{
	return el2 ? PMEVTYPER_NSH : 0;
}

static inline unsigned int clean_enables(unsigned int counters)
{
	return 1u << CYCLE_COUNTER | ((1u << counters) - 1);
}

#endif
