//! A Criterion benchmark as a library would have it, with nothing of pmuboot's.

use std::hint::black_box;

use criterion::Criterion;

/// The test changes these digits in the program's file, which makes `checksum` slower and saves a second build.
static LENGTH: [u8; 11] = *b"length=1000";

#[inline(never)]
fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum: u32, &byte| sum.rotate_left(5) ^ u32::from(byte))
}

fn main() {
    let length = str::from_utf8(&black_box(&LENGTH)[7..]).unwrap().parse().unwrap();
    let bytes = vec![7; length];
    let mut criterion = Criterion::default().configure_from_args();
    criterion.bench_function("checksum", |bencher| bencher.iter(|| checksum(black_box(&bytes))));
    criterion.final_summary();
}
