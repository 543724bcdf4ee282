//! dpkg and apt. These hooks see every package, and run after every trigger, such as flash-kernel's.

use super::hooks::Hooks;

const DPKG: &str = r#"# Written by `pmuboot install`. apt, which holds the front end's lock, runs dpkg several times.
pre-invoke=if [ -x /etc/pmuboot/hook ]; then /etc/pmuboot/hook packages; fi
post-invoke=if [ -x /etc/pmuboot/hook ] && [ -z "$DPKG_FRONTEND_LOCKED" ]; then /etc/pmuboot/hook after; fi
"#;

const APT: &str = r#"# Written by `pmuboot install`.
DPkg::Post-Invoke { "if [ -x /etc/pmuboot/hook ]; then /etc/pmuboot/hook after; fi"; };
"#;

pub const HOOKS: Hooks = Hooks {
    sign: "/var/lib/dpkg",
    files: &[("/etc/dpkg/dpkg.cfg.d/pmuboot", DPKG), ("/etc/apt/apt.conf.d/99pmuboot", APT)],
};
