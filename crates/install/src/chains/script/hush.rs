//! As much of hush, U-Boot's shell, as it takes to find a script's commands and the places between them.

/// Words that may come before a command.
const KEYWORDS: [&str; 11] = ["if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "!"];

/// A line, with those that a backslash, a quotation or an operator joins to it. Others can be put before it.
#[derive(Debug, Default)]
pub struct Line {
    /// Its offset in the text.
    pub start: usize,
    /// How many `if`s and loops are open there.
    pub depth: usize,
    /// It has at least one.
    pub commands: Vec<Command>,
}

/// One command.
#[derive(Debug, Default)]
pub struct Command {
    /// What joins it to the one before it on its line.
    pub joint: Joint,
    pub keywords: Vec<&'static str>,
    /// As they are written, with their quotation marks.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Joint {
    /// `;`, or the start of the line.
    #[default]
    Sequence,
    And,
    Or,
}

impl Command {
    /// Its first word, or "".
    pub fn name(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    fn is_empty(&self) -> bool {
        self.keywords.is_empty() && self.words.is_empty()
    }
}

/// The lines that hold commands.
pub fn lines(text: &[u8]) -> Vec<Line> {
    let (mut lines, mut line, mut command) = (Vec::new(), Line::default(), Command::default());
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        let (length, joint) = match text[at..] {
            [b' ' | b'\t' | b'\r', ..] => (1, None),
            [b'\\', b'\n', ..] => (2, None),
            [b'#', ..] => (text[at..].iter().take_while(|byte| **byte != b'\n').count(), None),
            [b'\n', ..] if command.is_empty() && command.joint != Joint::Sequence => (1, None),
            [] | [b'\n' | b';', ..] => (1, Some(Joint::Sequence)),
            [b'&', b'&', ..] => (2, Some(Joint::And)),
            [b'|', b'|', ..] => (2, Some(Joint::Or)),
            _ => {
                let length = word_length(&text[at..]);
                let word = String::from_utf8_lossy(&text[at..][..length]);
                match KEYWORDS.into_iter().find(|keyword| *keyword == word && command.words.is_empty()) {
                    Some(keyword) => {
                        depth += usize::from(matches!(keyword, "if" | "for" | "while" | "until"));
                        depth = depth.saturating_sub(matches!(keyword, "fi" | "done").into());
                        command.keywords.push(keyword);
                    }
                    None => command.words.push(word.into()),
                }
                (length, None)
            }
        };
        if let Some(joint) = joint {
            let ended = std::mem::replace(&mut command, Command { joint, ..Command::default() });
            line.commands.extend(Some(ended).filter(|command| !command.is_empty()));
            if text.get(at).is_none_or(|byte| *byte == b'\n') {
                let ended = std::mem::replace(&mut line, Line { start: at + 1, depth, commands: Vec::new() });
                lines.extend(Some(ended).filter(|line| !line.commands.is_empty()));
            }
        }
        at += length;
        if at > text.len() {
            return lines;
        }
    }
}

/// At least 1. A quotation that never ends takes all that is left.
fn word_length(text: &[u8]) -> usize {
    let (mut at, mut quote) = (0, None);
    loop {
        match (quote, &text[at..]) {
            (_, []) => return at,
            (None, [b' ' | b'\t' | b'\r' | b'\n' | b';', ..]) => return at,
            (None, [b'&', b'&', ..] | [b'|', b'|', ..] | [b'\\', b'\n', ..]) => return at,
            (None | Some(b'"'), [b'\\', _, ..]) => at += 1,
            (None, [mark @ (b'"' | b'\''), ..]) => quote = Some(*mark),
            (Some(mark), [byte, ..]) if mark == *byte => quote = None,
            _ => {}
        }
        at += 1;
    }
}

/// A word without what only spells it differently: `"${a}"`, `${a}` and `$a` are all `$a`.
pub fn plain(word: &str) -> String {
    word.replace(['"', '{', '}'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line's depth, and its commands' words.
    fn outline(text: &str) -> Vec<String> {
        let commands = |line: &Line| line.commands.iter().map(|it| it.words.join("+")).collect::<Vec<_>>();
        lines(text.as_bytes())
            .iter()
            .map(|line| format!("{} {}", line.depth, commands(line).join("|")))
            .collect()
    }

    #[test]
    fn comments_and_quotations_hide_commands() {
        let text = "# booti a\nsetenv f '\n if booti b; then' # booti c\necho \"x;\\\"y\" a#b;booti d";
        assert_eq!(outline(text), ["0 setenv+f+'\n if booti b; then'", "0 echo+\"x;\\\"y\"+a#b|booti+d"]);
    }

    #[test]
    fn lines_are_joined_and_nested_as_hush_does() {
        let text =
            "for a in b\ndo\n if c; then d; else if e; then\n f \\\n && g &&\n h\n fi; fi\ndone\necho if";
        assert_eq!(outline(text), ["0 a+in+b", "1 ", "1 c|d|e|", "3 f|g|h", "3 |", "1 ", "0 echo+if"]);
    }

    #[test]
    fn any_text_gives_lines_that_start_after_a_newline() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: Vec<u8> =
                (0..rng.usize(..12)).map(|_| rng.choice(*b"a \n\\'\"#;&|\xff").unwrap()).collect();
            for line in lines(&text) {
                assert!(line.start == 0 || text[line.start - 1] == b'\n', "{text:?}");
            }
        }
    }
}
