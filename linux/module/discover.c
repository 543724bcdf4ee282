// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Decides whether an SMC may be issued. One that nothing handles is fatal. */
#include <linux/acpi.h>
#include <linux/efi.h>
#include <linux/io.h>
#include <linux/of.h>
#include <linux/string.h>
#include <linux/uuid.h>

#include "backend.h"
#include "ti.h"

/* Boards without PSCI, where the monitor keeps its UID at a fixed address. */
static const struct {
	const char *compatible;
	phys_addr_t address;
	unsigned long mapping;
} uid_places[] = {
	{ "brcm,bcm2837", UID_ADDRESS_PI, MEMREMAP_WB },
	{ "brcm,bcm2711", UID_ADDRESS_PI, MEMREMAP_WB },
	{ "allwinner,sun4i-a10", UID_ADDRESS_CUBIEBOARD, MEMREMAP_WC },
};

static bool tree_has_psci_by_smc(void)
{
	static const struct of_device_id psci[] = {
		{ .compatible = "arm,psci" },
		{ .compatible = "arm,psci-0.2" },
		{ .compatible = "arm,psci-1.0" },
		{}
	};
	struct device_node *node = of_find_matching_node(NULL, psci);
	bool smc = node && of_device_is_available(node) &&
		   of_property_match_string(node, "method", "smc") == 0;

	of_node_put(node);
	return smc;
}

static bool acpi_has_psci_by_smc(void)
{
#ifdef CONFIG_ACPI
	u16 psci = acpi_gbl_FADT.arm_boot_flags & (ACPI_FADT_PSCI_COMPLIANT | ACPI_FADT_PSCI_USE_HVC);

	return !acpi_disabled && psci == ACPI_FADT_PSCI_COMPLIANT;
#else
	return false;
#endif
}

/* The loader leaves its mark only if the monitor stays. */
static bool tree_has_mark(void)
{
	struct device_node *chosen = of_find_node_by_path("/chosen");
	bool found = of_find_property(chosen, CHOSEN_BOARD, NULL);

	of_node_put(chosen);
	return found;
}

/* So does pmuboot.efi. A variable that outlives a reset is not its own, and proves nothing. */
static bool efi_has_mark(void)
{
#ifdef CONFIG_EFI
	static efi_char16_t name[] = L"" EFI_BOARD;
	char board[32];
	unsigned long size = sizeof(board);
	efi_guid_t vendor;
	u32 attributes;

	return efi_enabled(EFI_RUNTIME_SERVICES) && efi_rt_services_supported(EFI_RT_SUPPORTED_GET_VARIABLE) &&
	       !guid_parse(EFI_VENDOR, &vendor) &&
	       efi.get_variable(name, &vendor, &attributes, &size, board) == EFI_SUCCESS &&
	       !(attributes & EFI_VARIABLE_NON_VOLATILE);
#else
	return false;
#endif
}

static bool uid_is_at(phys_addr_t address, unsigned long mapping)
{
	static const u32 uid[] = { UID_0, UID_1, UID_2, UID_3 };
	void *words = memremap(address, sizeof(uid), mapping);
	bool found;

	if (!words)
		return false;
	found = !memcmp(words, uid, sizeof(uid));
	memunmap(words);
	return found;
}

bool pmuboot_smc_is_safe(void)
{
	unsigned int i;

	/* TI's ROM owns the monitor, whatever the tree says, and picks its service by r12. */
	if (pmuboot_ti_soc())
		return false;
	if (tree_has_psci_by_smc() || acpi_has_psci_by_smc() || tree_has_mark() || efi_has_mark())
		return true;
	for (i = 0; i < ARRAY_SIZE(uid_places); i++)
		if (of_machine_is_compatible(uid_places[i].compatible))
			return uid_is_at(uid_places[i].address, uid_places[i].mapping);
	return false;
}
