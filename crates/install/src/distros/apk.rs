//! apk, which runs each commit hook before a transaction and after its triggers.

use super::hooks::Hooks;

const SCRIPT: &str = r#"#!/bin/sh
# Written by `pmuboot install`.
[ -x /etc/pmuboot/hook ] || exit 0
case $1 in
pre-commit) exec /etc/pmuboot/hook packages ;;
post-commit) exec /etc/pmuboot/hook after ;;
esac
"#;

pub const HOOKS: Hooks =
    Hooks { sign: "/etc/apk", files: &[("/etc/apk/commit_hooks.d/zzz-pmuboot", SCRIPT)] };
