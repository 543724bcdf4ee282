//! The folders whose programs Debian's kernel packages run, and `make install` on any system.

use super::hooks::Hooks;

const SCRIPT: &str = r#"#!/bin/sh
# Written by `pmuboot install`.
[ -x /etc/pmuboot/hook ] || exit 0
case $0 in */preinst.d/*) exec /etc/pmuboot/hook kernel ;; esac
# The kernel can still change until dpkg has finished, which has a hook of its own.
[ -n "$DPKG_RUNNING_VERSION$INITRAMFS_TOOLS_KERNEL_HOOK" ] || exec /etc/pmuboot/hook after
"#;

/// They run in the order of their names, and the distributions' last ones start with `zz-`.
pub const HOOKS: Hooks = Hooks {
    sign: "/",
    files: &[
        ("/etc/kernel/preinst.d/zzz-pmuboot", SCRIPT),
        ("/etc/kernel/postinst.d/zzz-pmuboot", SCRIPT),
        ("/etc/kernel/postrm.d/zzz-pmuboot", SCRIPT),
        ("/etc/initramfs/post-update.d/zzz-pmuboot", SCRIPT),
    ],
};
