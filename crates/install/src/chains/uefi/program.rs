//! Where `pmuboot.efi` lies on the EFI system partition.

pub const APPLICATION: &str = "EFI/pmuboot/pmuboot.efi";
/// systemd-boot loads a driver only if its name ends with the architecture's.
pub const DRIVER: &str = "EFI/systemd/drivers/pmubootaa64.efi";
