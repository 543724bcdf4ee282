//! A root file system, which need not be this machine's.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::files::printable;

/// As many as Linux follows in one path.
const LINK_LIMIT: usize = 40;
/// No file that only tells something is longer.
const FACT_BYTES: u64 = 1 << 20;

/// Where a system's `/` is.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

/// The running system's.
impl Default for Root {
    fn default() -> Self {
        Self::at("/")
    }
}

impl Root {
    /// The system that is mounted at `folder`.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// Where it is mounted.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Whether this program runs in it.
    pub fn is_running(&self) -> bool {
        self.0 == Path::new("/")
    }

    /// Where the system's `name` is. Links are followed as the system would, so none leads out of it.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let (mut done, mut rest, mut links) = (self.0.clone(), name.as_ref().to_owned(), 0);
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return done };
            let mut next = parts.as_path().to_owned();
            match part {
                Component::RootDir | Component::Prefix(_) => done.clone_from(&self.0),
                Component::CurDir => {}
                Component::ParentDir => _ = done != self.0 && done.pop(),
                Component::Normal(part) => match fs::read_link(done.join(part)) {
                    Ok(target) if links < LINK_LIMIT => (next, links) = (target.join(next), links + 1),
                    // Left as it is, the host would follow the link by its own rules.
                    Ok(_) => return done.join("too many links"),
                    Err(_) => done.push(part),
                },
            }
            rest = next;
        }
    }

    /// Whether it has a file or folder.
    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// A small file that tells something, if it can be read.
    pub fn fact(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.path(name)).ok()?.take(FACT_BYTES).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Such a file's one line.
    pub fn line(&self, name: &str) -> Option<String> {
        self.fact(name).map(|bytes| printable(&bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_the_root() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for (link, target) in
            [("absolute", "/etc"), ("climbing", "../../../etc"), ("twice", "absolute/kernel")]
        {
            symlink(target, folder.join(link)).unwrap();
        }
        let root = Root::at(folder);
        for name in ["/absolute/kernel/a", "/climbing/kernel/a", "/twice/a", "/../etc/./kernel/a"] {
            assert_eq!(root.path(name), folder.join("etc/kernel/a"), "{name}");
        }
        symlink("endless", folder.join("endless")).unwrap();
        assert!(!root.has("/endless"));
    }

    #[test]
    fn nor_does_the_last_of_too_many() {
        let folder = tempfile::tempdir().unwrap();
        for link in 0..LINK_LIMIT {
            symlink((link + 1).to_string(), folder.path().join(link.to_string())).unwrap();
        }
        symlink("/etc", folder.path().join(LINK_LIMIT.to_string())).unwrap();
        assert!(!Root::at(folder.path()).has("0"));
    }
}
