//! What a Linux program or library says that it needs.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, FileKind, elf};
use pmuboot_image::files::{self, IMAGE_LIMIT};

const DAMAGED: &str = "it is a truncated or damaged ELF file";

/// Which libraries a program can use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Abi {
    Arm64,
    HardFloat,
    SoftFloat,
}

impl Abi {
    pub fn is_64_bit(self) -> bool {
        self == Self::Arm64
    }

    /// What cross compilers and library folders are named after.
    pub fn triplet(self) -> &'static str {
        match self {
            Self::Arm64 => "aarch64-linux-gnu",
            Self::HardFloat => "arm-linux-gnueabihf",
            Self::SoftFloat => "arm-linux-gnueabi",
        }
    }
}

pub struct Elf {
    /// Where it is on the host, with no links in the way.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub abi: Abi,
    entry: u64,
    /// The dynamic linker.
    pub interpreter: Option<PathBuf>,
    pub needed: Vec<PathBuf>,
    /// DT_RUNPATH or DT_RPATH: lists of folders.
    pub run_paths: Vec<PathBuf>,
}

impl Elf {
    pub fn read_program(path: &Path) -> Result<Self> {
        let program = Self::read(path)?;
        let can_start = program.entry != 0 && (program.interpreter.is_some() || program.needed.is_empty());
        ensure!(can_start, "it is a shared library, not a program");
        Ok(program)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_to_limit(files::open(path, IMAGE_LIMIT)?, IMAGE_LIMIT)?;
        Self::describe(path, &bytes).map(|described| Self { bytes, ..described })
    }

    /// All but the bytes themselves.
    pub fn describe(path: &Path, bytes: &[u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), "it is empty");
        ensure!(
            !bytes.starts_with(b"#!"),
            "it is a script, and the machine has no shell: name an ELF program"
        );
        ensure!(bytes.starts_with(&elf::ELFMAG), "it is not a Linux program: it is no ELF file");
        let parsed = match FileKind::parse(bytes).ok().context(DAMAGED)? {
            FileKind::Elf32 => Self::parse::<elf::FileHeader32<Endianness>>(bytes),
            _ => Self::parse::<elf::FileHeader64<Endianness>>(bytes),
        }?;
        // A pipe has no path, and the machine needs one.
        let path = path.canonicalize().unwrap_or("/program".into());
        Ok(Self { path, ..parsed })
    }

    fn parse<H: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Self> {
        let header = H::parse(bytes).ok().context(DAMAGED)?;
        let endian = header.endian()?;
        let abi = abi(header, endian)?;
        ensure!(
            matches!(header.e_type(endian), elf::ET_EXEC | elf::ET_DYN),
            "it is an object file or a core dump, not a program"
        );
        let segments = header.program_headers(endian, bytes).ok().context(DAMAGED)?;
        ensure!(segments.iter().all(|segment| segment.data(endian, bytes).is_ok()), DAMAGED);

        // By its segments, as the dynamic linker reads it: a stripped file may have no sections.
        let interpreter = segments.iter().find_map(|segment| segment.interpreter(endian, bytes).ok()?);
        let tags =
            segments.iter().find_map(|segment| segment.dynamic(endian, bytes).ok()?).unwrap_or_default();
        let values = |wanted: u32| {
            let tags = tags.iter().take_while(move |tag| tag.tag32(endian) != Some(elf::DT_NULL));
            tags.filter(move |tag| tag.tag32(endian) == Some(wanted)).map(move |tag| tag.d_val(endian).into())
        };
        let at_address = |address: u64| {
            segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(|segment| {
                let offset = address.checked_sub(segment.p_vaddr(endian).into())?;
                segment
                    .data(endian, bytes)
                    .ok()?
                    .get(offset.try_into().ok()?..)
                    .filter(|rest| !rest.is_empty())
            })
        };
        let string = |offset: u64| {
            let table: u64 = values(elf::DT_STRTAB).next()?;
            Some(path_of(
                CStr::from_bytes_until_nul(at_address(table.checked_add(offset)?)?).ok()?.to_bytes(),
            ))
        };
        let strings = |tag| values(tag).map(string).collect::<Option<Vec<_>>>().context(DAMAGED);
        Ok(Self {
            path: PathBuf::new(),
            bytes: Vec::new(),
            abi,
            entry: header.e_entry(endian).into(),
            interpreter: interpreter.map(path_of),
            needed: strings(elf::DT_NEEDED)?,
            run_paths: [strings(elf::DT_RUNPATH)?, strings(elf::DT_RPATH)?].concat(),
        })
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn abi<H: FileHeader>(header: &H, endian: H::Endian) -> Result<Abi> {
    let other = match (header.e_machine(endian), header.is_class_64()) {
        (elf::EM_AARCH64 | elf::EM_ARM, _) if header.is_big_endian() => "big-endian ARM".into(),
        (elf::EM_AARCH64, true) => return Ok(Abi::Arm64),
        (elf::EM_ARM, false) if header.e_flags(endian) & elf::EF_ARM_SOFT_FLOAT != 0 => {
            return Ok(Abi::SoftFloat);
        }
        (elf::EM_ARM, false) => return Ok(Abi::HardFloat),
        (elf::EM_AARCH64, false) => "AArch64 with 32-bit pointers".into(),
        (elf::EM_X86_64, _) => "x86-64".into(),
        (elf::EM_386, _) => "x86 (i386)".into(),
        (elf::EM_RISCV, _) => "RISC-V".into(),
        (elf::EM_PPC | elf::EM_PPC64, _) => "PowerPC".into(),
        (elf::EM_MIPS, _) => "MIPS".into(),
        (elf::EM_S390, _) => "s390".into(),
        (elf::EM_LOONGARCH, _) => "LoongArch".into(),
        (number, _) => format!("ELF machine {number}"),
    };
    bail!(
        "it is for another architecture, {other}: build it for arm64 or armhf, as aarch64-linux-gnu-gcc does"
    )
}
