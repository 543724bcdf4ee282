//! A flat image as an ELF file, which Xilinx's bootgen takes its load address from.

use anyhow::Result;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Writer};
use object::{Endianness, elf};

const ALIGNMENT: u64 = 0x1000;

/// An AArch64 executable that loads `code` at `address` and starts at its first byte.
pub fn executable(code: &[u8], address: u64) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    writer.reserve_program_headers(1);
    let name = writer.add_section_name(b".text");
    writer.reserve_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();
    // Last, so that a truncated file always lacks bytes that a checksum covers.
    let offset = writer.reserve(code.len(), ALIGNMENT as usize) as u64;
    let size = code.len() as u64;

    writer.write_file_header(&FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_AARCH64,
        e_entry: address,
        e_flags: 0,
    })?;
    writer.write_align_program_headers();
    writer.write_program_header(&ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags: elf::PF_R | elf::PF_W | elf::PF_X,
        p_offset: offset,
        p_vaddr: address,
        p_paddr: address,
        p_filesz: size,
        p_memsz: size,
        p_align: ALIGNMENT,
    });
    writer.write_shstrtab();
    writer.write_null_section_header();
    writer.write_section_header(&SectionHeader {
        name: Some(name),
        sh_type: elf::SHT_PROGBITS,
        sh_flags: (elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR).into(),
        sh_addr: address,
        sh_offset: offset,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: ALIGNMENT,
        sh_entsize: 0,
    });
    writer.write_shstrtab_section_header();
    writer.pad_until(offset as usize);
    writer.write(code);
    Ok(file)
}
