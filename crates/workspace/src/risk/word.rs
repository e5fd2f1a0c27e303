//! A word of a command, as far as it can be known without running anything.

use tree_sitter::Node;

use super::syntax::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// The program gets exactly this text.
    Literal,
    /// It becomes any number of words, none of which is an option: `/var/log/*.gz`, `"./$name"`.
    Operands,
    /// It could become anything. A bare `*` can match a file named `-delete`.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    /// Without its quotes. Expansions stay as they were written.
    pub text: String,
    pub certainty: Certainty,
}

impl Word {
    pub fn of(node: Node, script: &str) -> Self {
        let mut word = Self { text: String::new(), certainty: Certainty::Literal };
        match node.kind() {
            "concatenation" => {
                node.children(&mut node.walk()).for_each(|part| word.push(part, script))
            }
            _ => word.push(node, script),
        }
        // `{a,-b}` and `{1..3}` expand, but `{}` does not.
        let source = text(node, script);
        let braces = source.contains('{') && (source.contains(',') || source.contains(".."));
        if braces && !matches!(node.kind(), "raw_string" | "string") {
            let before = word.text.split('{').next().unwrap_or_default();
            word.certainty = word.certainty.max(Self::after(before));
        }
        word
    }

    pub fn unknown() -> Self {
        Self { text: String::new(), certainty: Certainty::Unknown }
    }

    pub fn literal(&self) -> Option<&str> {
        (self.certainty == Certainty::Literal).then_some(&self.text)
    }

    pub fn could_start_with(&self, prefix: &str) -> bool {
        match self.certainty {
            Certainty::Unknown => true,
            // From find, it is the name of a file that exists.
            Certainty::Operands if self.text != "{}" => {
                let known = self.text.split(['$', '`', '*', '?', '[', '{']).next();
                known.is_some_and(|known| known.starts_with(prefix) || prefix.starts_with(known))
            }
            _ => self.text.starts_with(prefix),
        }
    }

    fn push(&mut self, part: Node, script: &str) {
        let source = text(part, script);
        let inside = source.get(1..source.len().saturating_sub(1)).unwrap_or_default();
        match part.kind() {
            "word" | "number" => self.push_unquoted(source),
            "raw_string" => self.text.push_str(inside),
            "string" if source.starts_with('"') => self.push_quoted(inside),
            // It becomes the name of a descriptor.
            "process_substitution" => {
                self.text.push_str("/dev/fd/");
                self.expands();
            }
            // Unquoted, its value is split into words.
            _ => {
                self.text.push_str(source);
                self.certainty = Certainty::Unknown;
            }
        }
    }

    fn push_unquoted(&mut self, source: &str) {
        let mut characters = source.chars();
        while let Some(character) = characters.next() {
            match character {
                '\\' => self.text.extend(characters.next()),
                '*' | '?' | '[' => {
                    self.expands();
                    self.text.push(character);
                }
                _ => self.text.push(character),
            }
        }
    }

    fn push_quoted(&mut self, source: &str) {
        let mut characters = source.chars().peekable();
        while let Some(character) = characters.next() {
            match (character, characters.peek()) {
                ('\\', Some('\n')) => _ = characters.next(),
                ('\\', Some('$' | '`' | '"' | '\\')) => self.text.extend(characters.next()),
                ('`', _) | ('$', Some(_)) => {
                    self.expands();
                    // "$@" is several words even in quotes.
                    if source.contains('@') {
                        self.certainty = Certainty::Unknown;
                    }
                    self.text.push(character);
                }
                _ => self.text.push(character),
            }
        }
    }

    /// From here on, the word's text is not known.
    fn expands(&mut self) {
        if self.certainty == Certainty::Literal {
            self.certainty = Self::after(&self.text);
        }
    }

    fn after(prefix: &str) -> Certainty {
        match prefix.chars().next() {
            None | Some('-' | '+') => Certainty::Unknown,
            Some(_) => Certainty::Operands,
        }
    }
}
