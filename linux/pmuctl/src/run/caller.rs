//! The user who called sudo. Root is for the tracer, not for the program.

use std::{env, fs};

use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::refusal::Refusal;

pub struct Caller {
    uid: Uid,
    gid: Gid,
    name: Option<String>,
}

impl Caller {
    pub fn of_sudo() -> Result<Option<Self>, Refusal> {
        if !geteuid().is_root() || env::var_os("SUDO_UID").is_none() {
            return Ok(None);
        }
        // To the kernel, the largest ID means "as it is", which would be root.
        let id = |name| {
            env::var(name).ok().and_then(|id| id.parse().ok()).filter(|&id| id != u32::MAX).ok_or_else(|| {
                let remedy = "to run the program as root, use `env -u SUDO_UID pmuctl run`";
                Refusal::new(format!("{name} does not say who called sudo"), remedy)
            })
        };
        let (uid, gid) = (Uid::from_raw(id("SUDO_UID")?), Gid::from_raw(id("SUDO_GID")?));
        Ok((!uid.is_root()).then(|| Self { uid, gid, name: env::var("SUDO_USER").ok() }))
    }

    /// Gives up root for good. A static program cannot ask a directory service, so only local groups are joined.
    pub fn assume(self) -> Result<(), Refusal> {
        let Self { uid, gid, name } = self;
        let file = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let mut groups = vec![gid];
        if let Some(name) = &name {
            groups.extend(groups_of(name, &file("/etc/group")));
            let home = env::var("SUDO_HOME").ok().or_else(|| home_of(name, &file("/etc/passwd")));
            for (variable, value) in [("USER", Some(name)), ("LOGNAME", Some(name)), ("HOME", home.as_ref())]
            {
                // SAFETY: pmuctl has one thread.
                value.inspect(|value| unsafe { env::set_var(variable, value) });
            }
        }
        set_thread_groups(&groups)
            .and_then(|()| set_thread_res_gid(gid, gid, gid))
            .and_then(|()| set_thread_res_uid(uid, uid, uid))
            .map_err(|error| Refusal::unexpected("become the caller of sudo", error))
    }
}

fn groups_of(user: &str, groups: &str) -> Vec<Gid> {
    let group = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        [_, _, id, members] if members.split(',').any(|member| member.trim() == user) => id.parse().ok(),
        _ => None,
    };
    groups.lines().filter_map(group).filter(|&id| id != u32::MAX).map(Gid::from_raw).collect()
}

fn home_of(user: &str, accounts: &str) -> Option<String> {
    let account = accounts.lines().find(|line| line.split(':').next() == Some(user))?;
    account.split(':').nth(5).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_match() {
        let groups = "root:x:0:\nvideo:x:44:anna,ann\r\n\nsudo:x:27:anna\nbad:x:y:ann\nann:x:1000:\n";
        assert_eq!(groups_of("ann", groups), [Gid::from_raw(44)]);
        let accounts = "anna:x:1:1::/home/anna:/bin/sh\nann:x:2:2::/home/ann:/bin/sh\n";
        assert_eq!([home_of("ann", accounts), home_of("an", accounts)], [Some("/home/ann".into()), None]);
    }
}
