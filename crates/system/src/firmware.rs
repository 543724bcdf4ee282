//! What pmuboot's firmware says about itself, in the device tree or in EFI variables.

use std::fmt;

use pmuboot_abi::Options;
use pmuboot_abi::block::{self, Block, Mode};
use pmuboot_abi::handover::{chosen, efi};

use crate::files::{entries, printable};
use crate::root::Root;
use crate::tree;

/// Where Linux shows them.
pub const EFI_VARIABLES: &str = "/sys/firmware/efi/efivars";
const BOOT_FOLDERS: [&str; 4] = ["/boot/firmware", "/boot/efi/EFI", "/efi/EFI", "/boot"];
/// The vendor of the variables that the UEFI specification defines.
pub const EFI_GLOBAL: &str = "8be4df61-93ca-11d2-aa0d-00e098032b8c";

/// The choices that an image was made with.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Its options.
    pub options: Options,
    /// How it works, beyond those.
    pub mode: Mode,
}

impl Image {
    fn decode(bytes: &[u8]) -> Result<Self, block::Error> {
        let bytes = bytes.try_into().map_err(|_| block::Error::Field)?;
        Ok(Self { options: Block::decode(bytes)?.options, mode: Mode::of(bytes) })
    }
}

/// As `pmuboot` takes them.
impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { access, latch, secure_counting, divider, lock, quiet, events } = self.options;
        let [latch, secure] = [latch, secure_counting].map(|on| if on { "on" } else { "off" });
        write!(f, "--access {} --latch {latch} --secure-counting {secure}", access.name())?;
        let (share, once) = (self.mode.has(Mode::SHARE), self.mode.has(Mode::ONCE));
        let flags = [("divider", divider), ("lock", lock), ("quiet", quiet), ("share", share), ("try", once)];
        flags.iter().filter(|(_, given)| *given).try_for_each(|(flag, _)| write!(f, " --{flag}"))?;
        events.as_slice().iter().try_for_each(|event| write!(f, " --event {event:#04x}"))
    }
}

/// What ran before Linux in this boot.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// The board's name, if its monitor stayed.
    pub board: Option<String>,
    /// Why it did not.
    pub declined: Option<String>,
    /// The release that made the image.
    pub version: Option<String>,
    /// `None` if it does not say, as the first release does not.
    pub image: Option<Result<Image, block::Error>>,
    /// A boot folder that holds files of pmuboot's.
    pub installed_in: Option<&'static str>,
    /// `None` unless UEFI started the kernel.
    pub uefi: Option<Uefi>,
}

/// The state of UEFI firmware.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uefi {
    /// Without them, pmuboot.efi cannot be seen.
    pub variables_mounted: bool,
    /// Whether it starts signed programs only.
    pub secure_boot: bool,
}

impl Boot {
    /// That of this machine.
    pub fn now() -> Self {
        Self::of(&Root::default())
    }

    pub(crate) fn of(root: &Root) -> Self {
        let uefi = root.has("/sys/firmware/efi").then(|| Uefi {
            variables_mounted: entries(root.path(EFI_VARIABLES)).next().is_some(),
            secure_boot: variable(root, "SecureBoot", EFI_GLOBAL).is_some_and(|value| value == [1]),
        });
        let in_tree =
            Self::told_by([chosen::BOARD, chosen::DECLINED, chosen::VERSION, chosen::OPTIONS], |name| {
                root.fact(&format!("{}/chosen/{name}", tree::ROOT))
            });
        let in_variables = Self::told_by([efi::BOARD, efi::DECLINED, efi::VERSION, efi::OPTIONS], |name| {
            variable(root, name, efi::GUID)
        });
        // Where both speak, pmuboot.efi's monitor lies above the other, and is the one that Linux meets.
        let from_efi =
            in_variables.board.is_some() || in_tree.board.is_none() && in_variables.declined.is_some();
        Self {
            uefi,
            installed_in: BOOT_FOLDERS.into_iter().find(|folder| holds_our_files(root, folder)),
            ..if from_efi { in_variables } else { in_tree }
        }
    }

    fn told_by(
        [board, declined, version, options]: [&str; 4],
        read: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Self {
        let text = |name| read(name).map(|bytes| printable(&bytes));
        let image = read(options).map(|bytes| Image::decode(&bytes));
        Self {
            board: text(board),
            declined: text(declined),
            version: text(version),
            image,
            ..Self::default()
        }
    }

    /// The options of the monitor that runs, if it tells them.
    pub fn options(&self) -> Option<Options> {
        Some(self.running_image()?.options)
    }

    /// Whether the monitor that runs was made with `--share`.
    pub fn shares(&self) -> bool {
        self.running_image().is_some_and(|image| image.mode.has(Mode::SHARE))
    }

    /// Whether the monitor that runs was started for this boot only.
    pub fn is_trial(&self) -> bool {
        self.running_image().is_some_and(|image| image.mode.has(Mode::ONCE))
    }

    fn running_image(&self) -> Option<Image> {
        self.board.as_ref().and(self.image?.ok())
    }
}

fn holds_our_files(root: &Root, folder: &str) -> bool {
    entries(root.path(folder)).any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"pmuboot"))
}

/// An EFI variable's value. In its file, the attributes come first.
pub fn variable(root: &Root, name: &str, vendor: &str) -> Option<Vec<u8>> {
    Some(root.fact(&format!("{EFI_VARIABLES}/{name}-{vendor}"))?.get(size_of::<u32>()..)?.to_vec())
}
