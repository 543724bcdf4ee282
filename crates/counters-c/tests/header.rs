//! `include/pmuboot.h` is what cbindgen makes of the source. With `WRITE_HEADER=1`, this test makes it so.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_header_is_up_to_date() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    config.after_includes =
        Some(fs::read_to_string(folder.join("src/preamble.h")).unwrap().trim_end().into());
    let mut written = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut written);

    let header = folder.join("include/pmuboot.h");
    if env::var_os("WRITE_HEADER").is_some() {
        fs::write(&header, &written).unwrap();
    }
    assert!(fs::read(header).unwrap() == written, "the header is stale: run `make header`");
}
