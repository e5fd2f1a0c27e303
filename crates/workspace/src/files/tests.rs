//! The tools on the local link. What needs other hosts and users is in the integration tests.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use futures::{StreamExt, stream};
use hopline_route::{Environment, Link};

use super::*;

const LIMITS: Limits = Limits { limit: 10_000, timeout_secs: 120 };
const ODD_NAMES: [&[u8]; 7] =
    [b"caf\xe9", b"two\nlines\n", b"$x `y` *", b"'q\"\\", b"-rf", b"a", b"a:1:b"];

struct Folder {
    root: tempfile::TempDir,
    files: Files,
    /// With no ripgrep on its path.
    plain: Files,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().as_os_str().as_bytes().to_vec();
        let files = |path: &str| {
            let env = Arc::new(Environment::from_iter([("PATH", path)]));
            let context = Context { link: Link::local(), cwd: cwd.clone(), env, umask: 0o027 };
            Files::new(context.clone(), None, context)
        };
        Self { files: files(&std::env::var("PATH").unwrap()), plain: files("/nowhere"), root }
    }

    fn path(&self, name: impl AsRef<[u8]>) -> PathBuf {
        self.root.path().join(OsStr::from_bytes(name.as_ref()))
    }

    fn put(&self, name: impl AsRef<[u8]>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn get(&self, name: impl AsRef<[u8]>) -> BString {
        fs::read(self.path(name)).unwrap().into()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.root).unwrap().count()
    }

    async fn read(&self, name: &[u8], range: Range) -> Result<BString, FileError> {
        Ok(self.files.read(name, range, false).await?.collect(usize::MAX).await?.unwrap().into())
    }

    async fn write(&self, name: &[u8], content: &'static str) -> Result<Written, FileError> {
        let options = WriteOptions { expected: None, versioned: true };
        self.files.write(name, stream::iter([Ok(content.into())]), &options).await
    }

    /// What both engines find, which must be the same.
    async fn find(&self, glob: &str, folder: &str) -> String {
        let found = self.files.find(glob, folder.as_bytes(), LIMITS).await.unwrap();
        assert_eq!(found, self.plain.find(glob, folder.as_bytes(), LIMITS).await.unwrap());
        printable(bstr::join(" ", found.results))
    }

    async fn grep(&self, query: Query, path: &str) -> Vec<Line> {
        let found = self.files.grep(&query, path.as_bytes(), LIMITS).await.unwrap();
        let plain = self.plain.grep(&query, path.as_bytes(), LIMITS).await.unwrap();
        assert_eq!(found, plain, "{query:?}");
        found.results
    }
}

fn query(pattern: &str) -> Query {
    Query { pattern: pattern.into(), ..Query::default() }
}

fn numbers(lines: &[Line]) -> Vec<u64> {
    lines.iter().map(|line| line.number).collect()
}

#[tokio::test]
async fn ranges_are_exact() {
    let folder = Folder::new();
    folder.put("f", "one\r\ntw\0o\nthree");
    for (range, expected) in [
        (Range::ALL, "one\r\ntw\0o\nthree"),
        (Range::Bytes { skip: 1, count: Some(3) }, "ne\r"),
        (Range::Bytes { skip: 10, count: Some(u64::MAX) }, "three"),
        (Range::Bytes { skip: 99, count: None }, ""),
        (Range::Bytes { skip: u64::MAX, count: None }, ""),
        (Range::Bytes { skip: 0, count: Some(0) }, ""),
        (Range::Lines { skip: 1, count: Some(1) }, "tw\0o\n"),
        (Range::Lines { skip: 1, count: Some(0) }, ""),
        (Range::Lines { skip: 2, count: None }, "three"),
        (Range::Lines { skip: 2, count: Some(u64::MAX) }, "three"),
        (Range::Lines { skip: 9, count: Some(9) }, ""),
        (Range::LastLines(2), "tw\0o\nthree"),
    ] {
        assert_eq!(folder.read(b"f", range).await.unwrap(), expected, "{range:?}");
    }
}

#[tokio::test]
async fn errors_have_codes_whatever_the_name_says() {
    let folder = Folder::new();
    folder.put("f", "");
    symlink("loop", folder.path("loop")).unwrap();
    for (name, code) in [
        (".", "is_a_directory"),
        ("f/x", "not_a_directory"),
        ("loop", "invalid_path"),
        (&"x".repeat(300), "invalid_path"),
        ("/dev/zero", "not_a_file"),
    ] {
        assert_eq!(folder.read(name.as_bytes(), Range::ALL).await.unwrap_err().code(), code);
        assert_eq!(folder.write(name.as_bytes(), "").await.unwrap_err().code(), code, "{name}");
    }
    let error = folder.read(b"\x1b: Permission denied\n", Range::ALL).await.unwrap_err();
    assert_eq!(error.code(), "not_found");
    assert!(error.to_string().ends_with(r"/\x1b: Permission denied\n: no such file or directory"));
    assert_eq!(folder.write(b"new/", "").await.unwrap_err().code(), "is_a_directory");
    assert_eq!(folder.count(), 2);
}

#[tokio::test]
async fn odd_names_pass_through_every_tool() {
    let folder = Folder::new();
    let mut sorted = ODD_NAMES.map(BString::from);
    sorted.sort();
    for name in ODD_NAMES {
        let path = [b"d/", name].concat();
        assert!(folder.write(&path, "needle").await.unwrap().created);
        assert_eq!(folder.read(&path, Range::ALL).await.unwrap(), "needle");
        symlink(OsStr::from_bytes(name), folder.path([&path, &b"~"[..]].concat())).unwrap();
        let link = folder.files.stat(&[&path, &b"~"[..]].concat(), false).await.unwrap();
        assert_eq!(&*link.entry.target.unwrap(), name);
        assert!(!folder.write(&link.path, "needle\n").await.unwrap().created);
    }
    let recursive = CopyOptions { recursive: true, ..CopyOptions::default() };
    assert_eq!(folder.files.copy(b"d", b"e", &recursive).await.unwrap().files, 14);

    let listing = folder.files.list(b"e", 100).await.unwrap();
    let (links, files): (Vec<_>, Vec<_>) =
        listing.results.into_iter().partition(|entry| entry.kind == Kind::Symlink);
    assert!(files.iter().map(|entry| entry.name.as_bstr()).eq(&sorted));
    assert!(files.iter().all(|entry| (entry.mode, entry.size) == (0o640, 7)));
    assert!(
        links.iter().all(|it| it.name.strip_suffix(b"~") == it.target.as_ref().map(|it| &it[..]))
    );

    let paths = sorted.map(|name| BString::from([b"e/", name.as_slice()].concat()));
    assert_eq!(folder.find("*", "e").await, printable(bstr::join(" ", &paths)));
    let lines = folder.grep(Query { context: 1, ..query("needle") }, "e").await;
    assert!(lines.iter().map(|line| line.path.as_bstr()).eq(&paths));
}

#[tokio::test]
async fn content_that_breaks_off_changes_nothing() {
    let folder = Folder::new();
    folder.put("f", "old");
    for name in ["f", "new/deep/f"] {
        let broken = FileError::Incomplete(name.into());
        let content =
            stream::iter([Ok(Bytes::from(vec![b'x'; 2 << 20])), Ok("x".into()), Err(broken)]);
        let result = folder.files.write(name.as_bytes(), content, &WriteOptions::default()).await;
        assert_eq!(result.unwrap_err().code(), "incomplete");
    }
    assert_eq!((folder.get("f"), folder.count()), ("old".into(), 1));
}

#[tokio::test]
async fn less_than_the_announced_size_changes_nothing() {
    use tokio::io::AsyncWriteExt;

    let folder = Folder::new();
    folder.put("f", "old");
    let target = folder.files.locate(b"f").await.unwrap();
    let script = Script::new(&target).code("nonce=n announced=4").code(include_str!("put.sh"));
    let (mut input, mut running) = script.code(r#"put "$path""#).start_with_input().await.unwrap();
    input.write_all(b"new").await.unwrap();
    drop(input);
    assert_eq!(running.finish().await.unwrap_err().code(), "incomplete");
    assert_eq!((folder.get("f"), folder.count()), ("old".into(), 1));
}

#[tokio::test]
async fn a_range_that_proves_large_is_whole() {
    let folder = Folder::new();
    let text: String = (0..400_000).map(|line| format!("{line}\n")).collect();
    folder.put("f", &text);
    for range in [Range::ALL, Range::Lines { skip: 0, count: None }, Range::LastLines(400_000)] {
        assert!(folder.read(b"f", range).await.unwrap() == text, "{range:?}");
    }
}

#[tokio::test]
async fn a_refused_write_does_not_wait_for_its_content() {
    let folder = Folder::new();
    let result = folder.files.write(b".", stream::pending(), &WriteOptions::default()).await;
    assert_eq!(result.unwrap_err().code(), "is_a_directory");
}

#[tokio::test]
async fn a_change_during_a_write_is_noticed() {
    let folder = Folder::new();
    let expected = folder.write(b"f", "one").await.unwrap().version;
    assert_eq!(folder.files.stat(b"f", false).await.unwrap().version, expected);
    // More than is gathered, so the script is past its first checks when the file changes.
    let content = stream::iter([2 << 20, 2, 1]).map(|size| {
        if size == 1 {
            folder.put("f", "two");
        }
        Ok(Bytes::from(vec![b'x'; size]))
    });
    let result =
        folder.files.write(b"f", content, &WriteOptions { expected, versioned: false }).await;
    assert_eq!(result.unwrap_err().code(), "file_changed");
    assert_eq!((folder.get("f"), folder.count()), ("two".into(), 1));
}

#[tokio::test]
async fn edits_side_by_side_all_count() {
    let folder = Folder::new();
    folder.put("f", "a b c d e");
    let edits = ["a", "b", "c", "d", "e"].map(|old| {
        let replacement =
            Replacement { old: Vec::from(old).into(), new: Vec::from(old.to_uppercase()).into() };
        folder.files.edit(b"f", vec![replacement], None)
    });
    futures::future::try_join_all(edits).await.unwrap();
    assert_eq!(folder.get("f"), "A B C D E");
}

#[tokio::test]
async fn a_tree_keeps_long_names_and_links() {
    let folder = Folder::new();
    let long = ["n".repeat(200), "m".repeat(200)].join("/");
    folder.put(format!("from/{long}"), "text");
    fs::hard_link(folder.path(format!("from/{long}")), folder.path("from/hard")).unwrap();
    symlink(&long, folder.path("from/soft")).unwrap();
    let options = CopyOptions { recursive: true, ..CopyOptions::default() };
    folder.files.copy(b"from", b"new/to", &options).await.unwrap();
    assert_eq!(folder.get("new/to/soft"), "text");
    assert_eq!(fs::metadata(folder.path("new/to/hard")).unwrap().nlink(), 2);
    assert_eq!(options.progress.borrow().bytes, 4);
}

#[tokio::test]
async fn a_pattern_means_the_same_with_and_without_ripgrep() {
    let folder = Folder::new();
    let text = "\u{feff}port=22\r\nPORT = 8080\nexport x\nÉté ÉTÉ\na]b-c^d\\e\n\n{a|b}(c)*\r\nlast";
    folder.put("f", text);
    folder.put("binary", "\0port\n");
    for (pattern, expected) in [
        ("^port", &[1][..]),
        (r"\d$", &[1, 2]),
        (r"\r$", &[1, 7]),
        (r"(?i)\bport\b", &[1, 2]),
        (r"\s=\s\d{4}", &[2]),
        (r"^.{3} \w+?$", &[4]),
        ("(?i)été été", &[4]),
        (r"[\]^-][bcd][\\^-]", &[5]),
        (r"[-^]d", &[5]),
        (r"^[^a-zA-Z]", &[4, 7]),
        (r"\{a\|b\}\(c\)\*", &[7]),
        ("^(|ex)port|st$", &[1, 3, 8]),
        (r"\<x\>", &[3]),
        ("^$", &[6]),
        ("x{100}", &[]),
        ("", &[1, 2, 3, 4, 5, 6, 7, 8]),
    ] {
        assert_eq!(numbers(&folder.grep(query(pattern), ".").await), expected, "{pattern}");
    }
    let literal = Query { literal: true, ignore_case: true, ..query("(C)*") };
    assert_eq!(folder.grep(literal, "f").await[0].text.as_bstr(), "{a|b}(c)*");
    assert_eq!(folder.grep(query("^port"), "f").await[0].text.as_bstr(), "port=22");
    assert_eq!(folder.grep(query("port"), "binary").await[0].text.as_bstr(), "\0port");
    let around = Query { context: 1, ..query(r"\bport|last") };
    assert_eq!(numbers(&folder.grep(around, ".").await), [1, 2, 7, 8]);
    for pattern in ["(", "a\nb", r"a\nb", r"(a)\1"] {
        let error = folder.files.grep(&query(pattern), b".", LIMITS).await.unwrap_err();
        assert_eq!(error.code(), "invalid_pattern");
    }
}

#[tokio::test]
async fn a_long_line_is_cut_around_its_match() {
    let folder = Folder::new();
    folder.put(
        "f",
        format!("{0}needle{0}\n{1}needle\nneedle\n", "é".repeat(9999), "x".repeat(5 << 20)),
    );
    let lines = folder.grep(query("needle"), ".").await;
    assert_eq!(lines.iter().map(|line| line.clipped).collect::<Vec<_>>(), [true, true, false]);
    assert!(lines[0].text.len() < 1010 && lines[0].text.to_str().unwrap().contains("needle"));
}

#[tokio::test]
async fn gitignore_files_mean_the_same_with_and_without_ripgrep() {
    let folder = Folder::new();
    folder.put(".gitignore", "*.c\n");
    folder.put("repo/.git/info/exclude", "mine\n");
    folder.put("repo/.gitignore", "# note\r\n*.log\r\n/top\r\nbuild/\r\na/b/c/d/gone\r\n");
    folder.put("repo/a/b/c/.gitignore", "!keep.log\n");
    for file in "x.c x.log top mine .hidden a/top a/mine a/build/x a/b/build a/b/c/d/gone a/b/c/d/e/f/g/keep.log a/b/c/d/e/build/keep.log".split(' ') {
        folder.put(format!("repo/{file}"), "");
    }
    assert_eq!(
        folder.find("*", "repo").await.replace("repo/", ""),
        ".gitignore .hidden a/b/build a/b/c/.gitignore a/b/c/d/e/f/g/keep.log a/top x.c"
    );
    assert_eq!(folder.find("*.log", "repo/a/b/c/d").await, "repo/a/b/c/d/e/f/g/keep.log");
    assert_eq!(folder.find("{mine,gone}", "repo/a").await, "");
    assert_eq!(folder.find("*", "repo/a/build").await, "repo/a/build/x");

    folder.put("loose/x.c", "");
    folder.put("loose/x.h", "");
    assert_eq!(folder.find("x.*", "loose").await, "loose/x.h");
}

#[tokio::test]
async fn searches_stop_only_when_there_is_more() {
    let folder = Folder::new();
    for index in 0..600 {
        folder.put(format!("{index:0200}"), "x\n");
    }
    for files in [&folder.files, &folder.plain] {
        for (results, stopped) in [(600, None), (599, Some(Stop::Limit))] {
            let limits = Limits { limit: results, ..LIMITS };
            let found = files.find("*", b".", limits).await.unwrap();
            assert_eq!((found.results.len(), found.stopped), (results, stopped));
            let query = Query { globs: vec!["*".into()], ..query("x") };
            let found = files.grep(&query, b".", limits).await.unwrap();
            assert_eq!((found.results.len(), found.stopped), (results, stopped));
        }
    }
}
