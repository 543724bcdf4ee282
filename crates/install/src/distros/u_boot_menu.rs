//! Debian's `u-boot-update`, which writes `extlinux.conf` anew, and which people also run by hand.

use super::hooks::Hooks;

/// It reads its settings as shell code.
const SETTINGS: &str = r#"# Written by `pmuboot install`: adds pmuboot's lines to each new menu.
if [ -z "${DEB_MAINT_PARAMS:-}" ]; then
    trap '/etc/kernel/postrm.d/zzz-pmuboot || true' EXIT
fi
"#;

pub const HOOKS: Hooks =
    Hooks { sign: "/usr/sbin/u-boot-update", files: &[("/etc/u-boot-menu/conf.d/pmuboot.conf", SETTINGS)] };
