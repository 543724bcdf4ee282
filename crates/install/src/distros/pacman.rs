//! pacman, which runs its hooks in the order of their names.

use super::hooks::Hooks;

macro_rules! hook {
    ($when:literal, $word:literal) => {
        concat!(
            "# Written by `pmuboot install`.\n",
            "[Trigger]\nOperation = Install\nOperation = Upgrade\nOperation = Remove\nType = Package\nTarget = *\n\n",
            "[Action]\nWhen = ",
            $when,
            "\nExec = /etc/pmuboot/hook ",
            $word,
            "\n"
        )
    };
}

pub const HOOKS: Hooks = Hooks {
    sign: "/etc/pacman.conf",
    files: &[
        ("/etc/pacman.d/hooks/00-pmuboot.hook", hook!("PreTransaction", "packages")),
        ("/etc/pacman.d/hooks/zzz-pmuboot.hook", hook!("PostTransaction", "after")),
    ],
};
