//! The JSON that a command wrote earlier.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{error, fmt};

use serde::de::DeserializeOwned;

const MAX_MEBIBYTES: u64 = 256;

/// Why a file cannot serve as a baseline.
#[derive(Debug)]
pub struct BaselineError {
    path: PathBuf,
    cause: String,
}

impl BaselineError {
    /// For a file that parses, but that its command cannot have written.
    pub fn damaged(path: &Path, cause: impl fmt::Display) -> Self {
        let cause = format!("it is damaged, or not what this command's --json writes: {cause}");
        Self { path: path.into(), cause }
    }
}

impl fmt::Display for BaselineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&format!("cannot use the baseline {}: {}", self.path.display(), self.cause)))
    }
}

impl error::Error for BaselineError {}

/// Reads at most 256 MiB of JSON, in UTF-8 or in the UTF-16 that PowerShell's `>` writes.
pub fn read_baseline<T: DeserializeOwned>(path: &Path) -> Result<T, BaselineError> {
    let refused = |cause| BaselineError { path: path.into(), cause };
    let bytes = read_at_most(path, MAX_MEBIBYTES).map_err(|error| refused(error.to_string()))?;
    let text = decode(bytes).ok_or_else(|| BaselineError::damaged(path, "it is not text"))?;
    match text.trim_start_matches('\u{feff}').trim_end() {
        "" => Err(refused("it is empty".into())),
        json => serde_json::from_str(json).map_err(|error| BaselineError::damaged(path, error)),
    }
}

fn read_at_most(path: &Path, mebibytes: u64) -> io::Result<Vec<u8>> {
    let (file, limit, mut bytes) = (File::open(path)?, mebibytes << 20, Vec::new());
    // A pipe or a device does not tell its length.
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {mebibytes} MiB")));
    }
    Ok(bytes)
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let unit = match bytes[..] {
        [0xFF, 0xFE, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).map(Result::ok).collect()
}

/// Says how a baseline was taken otherwise than this run, if it was.
pub fn difference(what: &str, before: &str, now: &str) -> Option<String> {
    (before != now)
        .then(|| printable(&format!("the baseline's {what} was {before}, and this run's is {now}")))
}

/// A baseline may come from elsewhere, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<u64>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_baseline(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let text = "\u{feff}\r\n[1,\r\n 2]\r\n\r\n";
        let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        for bytes in [b"[1,2]".to_vec(), text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            assert_eq!(read(&bytes), Ok(vec![1, 2]));
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_the_cause() {
        let cases: [(&[u8], _); 5] = [
            (b" \n", "it is empty"),
            (b"[1,", "damaged"),
            (b"[1][2]", "trailing characters"),
            (b"[-1]", "expected u64"),
            (b"\x7fELF\xff", "not text"),
        ];
        for (bytes, cause) in cases {
            let error = read(bytes).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
        let missing = read_baseline::<u64>(Path::new("missing.json")).unwrap_err().to_string();
        assert!(missing.contains("missing.json: No such file"), "{missing}");
        assert!(read_at_most(Path::new("/dev/zero"), 1).unwrap_err().to_string().contains("than 1 MiB"));
    }

    #[test]
    fn a_difference_is_named_without_escapes() {
        assert_eq!(difference("kernel", "6.1", "6.1"), None);
        let named = difference("kernel", "\x1b[2J", "6.1").unwrap();
        assert_eq!(named, "the baseline's kernel was ?[2J, and this run's is 6.1");
    }
}
