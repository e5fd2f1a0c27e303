//! Clearing passwords, tokens and keys out of terminal output that is bound for a model.
//!
//! It knows shapes and names, so it cannot find a secret that has neither. Line breaks are kept, so
//! that line numbers mean the same before and after. Part of a secret has lost its shape, so a page or
//! a tail is scrubbed together with the text around it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const REDACTED: &str = "[redacted]";
/// How far beyond a cut a secret is looked for: more than an RSA key of 8,192 bits.
pub(crate) const CONTEXT: usize = 8 << 10;

/// A value in quotes, or up to a blank or a delimiter.
const VALUE: &str = r#""(?:[^"\\\n]|\\.)+"|'[^'\n]+'|[^ \t\r\n"',;&]+"#;
const SECRET_NAME: &str = r"(?i-u:pass(?:word|wd|phrase)|[_.-]pass|_pwd|secret|token|(?:api|access|private|secret|signing|encryption|master|client)[_-]?key(?:[_-]?(?:base|data))?|credentials?)";

/// In each, the first group is what goes.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END |\z)".to_owned(),
        // A page can start in the middle of a key.
        r"(?m)^([A-Za-z0-9+/=]+)\r?\n-----END [A-Z ]*PRIVATE KEY".to_owned(),
        r"://[^ \t\r\n/:@]*:([^ \t\r\n/]+)@".to_owned(),
        r#"(?i-u:authorization|cookie)["']?: *["']?(?:(?i-u:basic|bearer|token) +)?([^\r\n"']+)"#.to_owned(),
        r"(?-u:\b)Bearer +([A-Za-z0-9._~+/=-]{16,})".to_owned(),
        format!(r#"{SECRET_NAME}["']?[ \t]*(?:=>|[=:])[ \t]*({VALUE})"#),
        format!(r"--(?:[a-z-]*-)?(?:password|passphrase|secret|token|api-key) +((?:{VALUE}))"),
        format!(r"(?:(?:mysql[a-z]*|mariadb[a-z-]*) (?:[^\n]* )?-p|sshpass +-p *|redis-cli (?:[^\n]* )?-a +|requirepass +)({VALUE})"),
        r#"curl (?:[^\n]* )?(?:-u|--user) *["']?[^ \n:]+:([^ \n"']+)"#.to_owned(),
        r"(?i-u:password|identified by) +('[^'\n]+')".to_owned(),
        r"(?-u:\b)login +[^ \n]+[ \n]+password +([^ \n]+)".to_owned(),
        r"(\$(?:[1567y]|2[aby]|apr1|argon2[a-z]*)\$[A-Za-z0-9./$=,+]{20,})".to_owned(),
        r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|sk-|[sr]k_(?:live|test)_|npm_|pypi-|hf_|hv[sb]\.|AIza|ya29\.|AGE-SECRET-KEY-)[A-Za-z0-9_.-]{20,}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)".to_owned(),
    ]
    .iter()
    .map(|pattern| Regex::new(pattern).expect("a pattern of ours is valid"))
    .collect()
});

/// What follows `password:` in a message, and is no password.
const NOT_SECRETS: &[&str] =
    &["no", "yes", "true", "false", "null", "none", "permission", "not", "error"];

pub fn scrub(text: &str) -> String {
    scrub_part(text, 0..text.len())
}

/// Scrubs a part of `text`, also of the secrets that reach into it from either side.
pub(crate) fn scrub_part(text: &str, part: Range<usize>) -> String {
    hide(text, part, &secrets(text))
}

fn hide(text: &str, part: Range<usize>, secrets: &[Range<usize>]) -> String {
    let (mut scrubbed, mut at) = (String::new(), part.start);
    let later = &secrets[secrets.partition_point(|secret| secret.end <= part.start)..];
    for secret in later.iter().take_while(|secret| secret.start < part.end) {
        let (start, end) = (secret.start.max(part.start), secret.end.min(part.end));
        if start < end {
            scrubbed += &text[at..start];
            scrubbed += &hidden(&text[start..end]);
            at = end;
        }
    }
    scrubbed + &text[at..part.end]
}

/// What came before a piece of text, in which a secret may have begun.
#[derive(Default)]
pub(crate) struct Context(String);

impl Context {
    pub fn of(text: &str) -> Self {
        Self(text[text.floor_char_boundary(text.len().saturating_sub(CONTEXT))..].to_owned())
    }

    pub fn push(&mut self, text: &str) {
        self.0 += text;
        // It is cut seldom, since a flood comes a line at a time.
        if self.0.len() > 2 * CONTEXT {
            *self = Self::of(&self.0);
        }
    }

    /// Scrubs the text that follows.
    pub fn scrub(&self, text: &str) -> String {
        scrub_part(&format!("{}{text}", self.0), self.0.len()..self.0.len() + text.len())
    }

    /// Scrubs each of the pieces that follow, in one search.
    pub fn scrub_each(&self, pieces: &[String]) -> Vec<String> {
        let text = format!("{}{}", self.0, pieces.concat());
        let (secrets, mut end) = (secrets(&text), self.0.len());
        let scrub = |piece: &String| {
            end += piece.len();
            hide(&text, end - piece.len()..end, &secrets)
        };
        pieces.iter().map(scrub).collect()
    }
}

/// In order, and apart from each other.
fn secrets(text: &str) -> Vec<Range<usize>> {
    let harmless = |text: &str| {
        NOT_SECRETS.iter().any(|word| text.trim_end_matches(')').eq_ignore_ascii_case(word))
    };
    let found = SECRETS.iter().flat_map(|pattern| pattern.captures_iter(text));
    let found = found.filter_map(|found| found.get(1)).filter(|secret| !harmless(secret.as_str()));
    let mut secrets: Vec<_> = found.map(|secret| secret.range()).collect();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        secrets.extend(is_key_line(line).then_some(start..start + line.len()));
        start += line.len();
    }
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|next, secret| {
        let touches = next.start <= secret.end;
        if touches {
            secret.end = secret.end.max(next.end);
        }
        touches
    });
    secrets
}

fn hidden(secret: &str) -> String {
    let line = |line: &str| if line.trim().is_empty() { "" } else { REDACTED };
    secret.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// A full line of a PEM or OpenSSH key, wherever the page starts and ends.
fn is_key_line(line: &str) -> bool {
    let line = line.trim().as_bytes();
    matches!(line.len(), 64 | 70)
        && line.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
        && line.iter().any(u8::is_ascii_uppercase)
        && !line.iter().all(u8::is_ascii_hexdigit)
        && !line.starts_with(b"/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_names_stay() {
        let token = |prefix: &str| format!("{prefix}{}", "a1B2".repeat(9));
        for (text, expected) in [
            ("DB_PASSWORD=hunter2 DB_HOST=db", "DB_PASSWORD=[redacted] DB_HOST=db"),
            ("export AWS_SECRET_ACCESS_KEY='a b'", "export AWS_SECRET_ACCESS_KEY=[redacted]"),
            (r#"{"apiKey": "a\"b", "id": 7}"#, r#"{"apiKey": [redacted], "id": 7}"#),
            ("  client-key-data: TFMwdA==", "  client-key-data: [redacted]"),
            ("postgres://app:p@ss@db:5432/app", "postgres://app:[redacted]@db:5432/app"),
            ("> Authorization: Basic YTpi", "> Authorization: Basic [redacted]"),
            ("mysql -u root -phunter2 shop", "mysql -u root -p[redacted] shop"),
            ("tool --password hunter2 -v", "tool --password [redacted] -v"),
            ("curl -s -u me:hunter2 host", "curl -s -u me:[redacted] host"),
            ("ALTER ROLE app PASSWORD 'x y';", "ALTER ROLE app PASSWORD [redacted];"),
            ("root:$y$j9T$abcdefghijklmnop$qrstuv:20000:0", "root:[redacted]:20000:0"),
            (&format!("remote {}", token("ghp_")), "remote [redacted]"),
            (&format!("{0}.{0}.sig", token("eyJ")), "[redacted]"),
        ] {
            assert_eq!(scrub(text), expected);
        }
    }

    #[test]
    fn no_page_of_a_private_key_shows_any_of_it() {
        let body = "b3BlbnNzaC1r".repeat(6);
        let kind = "OPENSSH PRIVATE KEY-----";
        let key = format!("-----BEGIN {kind}\n{0}\n{0}\nb3Bl==\n-----END {kind}\n", &body[..70]);
        let lines: Vec<_> = key.split_inclusive('\n').collect();
        for page in [&lines[..], &lines[..2], &lines[1..3], &lines[3..]] {
            let scrubbed = scrub(&page.concat());
            assert!(!scrubbed.contains("b3Bl"), "{scrubbed}");
            assert_eq!(scrubbed.lines().count(), page.len());
        }
    }

    #[test]
    fn neither_side_of_a_cut_shows_a_secret() {
        let text = format!("a TOKEN=QQQQ b ghp_{} c\nlogin me\npassword QQ\n", "Q".repeat(30));
        for cut in 0..text.len() {
            let pages = scrub_part(&text, 0..cut) + &Context::of(&text[..cut]).scrub(&text[cut..]);
            assert_eq!(pages.replace(&REDACTED.repeat(2), REDACTED), scrub(&text));
            assert!(!pages.contains('Q'), "{pages}");
        }
    }

    #[test]
    fn ordinary_output_is_unchanged() {
        let text = format!(
            "Failed password for root from 10.0.0.1\n[sudo] password for ops: \nPWD=/srv\n\
             cat: /etc/secret: Permission denied\nAccess denied (using password: YES)\n{}\n\
             http://localhost:8080/a@b\ntask-runner-with-a-very-long-name\n",
            "0123456789abcdef".repeat(4)
        );
        assert_eq!(scrub(&text), text);
    }
}
