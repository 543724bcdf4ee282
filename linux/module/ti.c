// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Wakes the debug domain of OMAP3 and AM335x, which drives the core's NIDEN wire. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/bits.h>
#include <linux/io.h>
#include <linux/iopoll.h>
#include <linux/of.h>

#include "ti.h"

#define MODE GENMASK(1, 0)
#define MODE_ON 2
#define CLKACTIVITY_EMU BIT(0)
#define IDLEST GENMASK(17, 16)
#define OPTFCLKEN_DBGSYSCLK BIT(19)
#define OPTCLK_DEBUG_CLKA BIT(30)

#define WAKE_POLL_US 100
#define WAKE_TIMEOUT_US 100000

struct field {
	phys_addr_t address;
	u32 mask;
	u32 value;
};

struct ti_soc {
	/* Written in order; an unused one has no mask. */
	struct field controls[3];
	struct field awake;
	phys_addr_t dbgauthstatus;
};

static const struct ti_soc omap3 = {
	.controls = { { 0x48005148, MODE, MODE_ON } },			/* CM_CLKSTCTRL_EMU */
	.awake = { 0x4800514c, CLKACTIVITY_EMU, CLKACTIVITY_EMU },	/* CM_CLKSTST_EMU */
	.dbgauthstatus = 0x54011fb8,
};

static const struct ti_soc am335x = {
	.controls = {
		{ 0x44e00418, MODE, MODE_ON },	/* CM_L3_AON_CLKSTCTRL, of DEBUGSS's clock domain */
		{ 0x44e000dc, MODE, MODE_ON },	/* CM_PER_L3_INSTR_CLKCTRL */
		{ 0x44e00414,			/* CM_WKUP_DEBUGSS_CLKCTRL */
		  MODE | OPTFCLKEN_DBGSYSCLK | OPTCLK_DEBUG_CLKA,
		  MODE_ON | OPTFCLKEN_DBGSYSCLK | OPTCLK_DEBUG_CLKA },
	},
	.awake = { 0x44e00414, IDLEST, 0 },
	.dbgauthstatus = 0x4b141fb8,
};

/* The controls that were changed, with the values that they had. */
static struct field found[ARRAY_SIZE(omap3.controls)];
static unsigned int changed;

const struct ti_soc *pmuboot_ti_soc(void)
{
	static const char *const omap3_names[] = {
		"ti,omap3", "ti,omap3430", "ti,omap34xx", "ti,omap3630", "ti,omap36xx",
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(omap3_names); i++)
		if (of_machine_is_compatible(omap3_names[i]))
			return &omap3;
	return of_machine_is_compatible("ti,am33xx") ? &am335x : NULL;
}

static int read_word(phys_addr_t address, u32 *value)
{
	void __iomem *reg = ioremap(address, sizeof(*value));

	if (!reg)
		return -ENOMEM;
	*value = readl(reg);
	iounmap(reg);
	return 0;
}

/* Writes the field, and leaves its old value in its place. */
static int exchange(struct field *field)
{
	void __iomem *reg = ioremap(field->address, sizeof(field->value));
	u32 old;

	if (!reg)
		return -ENOMEM;
	old = readl(reg);
	writel((old & ~field->mask) | field->value, reg);
	iounmap(reg);
	field->value = old & field->mask;
	return 0;
}

static bool is_awake(const struct ti_soc *soc)
{
	u32 status;

	return !read_word(soc->awake.address, &status) &&
	       (status & soc->awake.mask) == soc->awake.value;
}

void pmuboot_ti_wake(void)
{
	const struct ti_soc *soc = pmuboot_ti_soc();
	bool awake;

	if (!soc)
		return;
	for (; changed < ARRAY_SIZE(found) && soc->controls[changed].mask; changed++) {
		found[changed] = soc->controls[changed];
		if (exchange(&found[changed]))
			break;
	}
	if (read_poll_timeout(is_awake, awake, awake, WAKE_POLL_US, WAKE_TIMEOUT_US, false, soc))
		pr_warn("the debug domain did not wake: cycles will count, events will not\n");
}

void pmuboot_ti_restore(void)
{
	while (changed)
		exchange(&found[--changed]);
}

int pmuboot_ti_auth_status(u32 *status)
{
	const struct ti_soc *soc = pmuboot_ti_soc();

	if (!soc)
		return -ENODEV;
	/* Reading an unclocked block aborts. */
	return is_awake(soc) ? read_word(soc->dbgauthstatus, status) : -ENXIO;
}
