use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use bstr::ByteSlice;
use tempfile::TempDir;

use super::*;

const SMALL: Limits = Limits { total: 1 << 20, output: 128 << 10 };

fn open(limits: Limits) -> (TempDir, History) {
    let dir = TempDir::new().unwrap();
    let history = History::open_with(dir.path().join("history"), limits).unwrap();
    (dir, history)
}

fn reopen(dir: &TempDir) -> History {
    History::open_with(dir.path().join("history"), Limits::default()).unwrap()
}

fn command(text: impl AsRef<[u8]>) -> Started {
    Started { terminal: "main".into(), command: text.as_ref().to_vec(), ..Started::default() }
}

fn record(history: &History, started: Started, output: impl AsRef<[u8]>, status: i32) {
    let mut recording = history.begin(started);
    output.as_ref().chunks(4001).for_each(|chunk| recording.append(chunk));
    recording.finish(Some(status));
}

fn seq(last: u64) -> String {
    (1..=last).map(|n| format!("{n}\r\n")).collect()
}

fn indexes(history: &History, query: Query) -> Vec<u64> {
    history.list(&query).unwrap().iter().map(|entry| entry.index).collect()
}

fn search(text: &str) -> Query {
    Query { search: Some(text.into()), ..Query::default() }
}

fn exact(history: &History, index: u64) -> Vec<u8> {
    let (mut bytes, mut offset) = (Vec::new(), 0);
    while let Some(chunk) = history.output(index, offset).unwrap() {
        offset = chunk.offset + chunk.bytes.len() as u64;
        bytes.extend(chunk.bytes);
    }
    bytes
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn keeps_commands_directories_and_output_as_bytes() {
    let (dir, history) = open(SMALL);
    let started = Started {
        workspace: 7,
        uri: "ssh://root@app/caf%E9".into(),
        route: vec!["ops@bastion".into(), "root@app".into()],
        cwd: b"/caf\xe9".to_vec(),
        ..command(b"cat \xff\nfalse")
    };
    record(&history, started.clone(), b"\x1b[1m\xff\0\r\n", 3);
    drop(history);

    let history = reopen(&dir);
    let entry = history.entry(1).unwrap();
    assert_eq!((entry.started, entry.exit_code, entry.output_complete), (started, Some(3), true));
    assert_eq!(exact(&history, 1), b"\x1b[1m\xff\0\r\n");
    assert!(matches!(history.entry(2), Err(HistoryError::NotFound(2))));
}

#[test]
fn every_page_is_right_across_segments() {
    let (_dir, history) = open(SMALL);
    record(&history, command("seq"), seq(12_000), 0);
    assert_eq!(exact(&history, 1), seq(12_000).as_bytes());
    let (mut text, mut offset) = (String::new(), Some(1));
    while let Some(line) = offset {
        let page = history.page(1, line, 701).unwrap();
        assert!(page.text.starts_with(&format!("{line}\n")));
        assert_eq!(page.total_lines, 12_000);
        text += &page.text;
        offset = page.next_offset;
    }
    assert_eq!(text, seq(12_000).replace('\r', ""));
    assert_eq!(history.page(1, u64::MAX, u64::MAX).unwrap().text, "");
}

#[test]
fn a_running_command_can_be_read_as_it_changes() {
    let (_dir, history) = open(SMALL);
    for (index, lines) in [(1, 3), (2, 5000)] {
        let mut recording = history.begin(command("build"));
        recording.append((seq(lines) + "a long progress bar").as_bytes());
        let page = history.page(index, lines + 1, 9).unwrap();
        assert_eq!((page.text.as_str(), page.entry.running), ("a long progress bar", true));
        recording.append(b"\r\x1b[Kdone");
        drop(recording);
        let Page { text, entry, .. } = history.page(index, lines + 1, 9).unwrap();
        assert_eq!((text.as_str(), entry.running, entry.exit_code), ("done", false, None));
    }
}

#[test]
fn a_huge_output_keeps_its_head_and_tail_and_their_line_numbers() {
    let (_dir, history) = open(SMALL);
    record(&history, command("seq"), seq(100_000), 0);
    let kept = exact(&history, 1);
    assert!((100 << 10..=128 << 10).contains(&kept.len()));
    assert!(kept.starts_with(seq(9000).as_bytes()) && kept.ends_with(b"99999\r\n100000\r\n"));
    assert_eq!(history.page(1, 99_999, 9).unwrap().text, "99999\n100000\n");
    let middle = history.page(1, 50_000, 1).unwrap();
    let resumes = middle.next_offset.unwrap();
    assert_eq!(middle.text, format!("[hopline: lines 50000 to {} were not kept]\n", resumes - 1));
    assert_eq!(history.page(1, resumes, 1).unwrap().text, format!("{resumes}\n"));
    assert!(!middle.entry.output_complete);
}

#[test]
fn floods_of_output_evict_old_transcripts_and_no_entry() {
    let (_dir, history) = open(SMALL);
    record(&history, command("echo"), "small", 0);
    for _ in 0..8 {
        record(&history, command("seq"), seq(15_000), 0);
    }
    let entries = history.list(&Query::default()).unwrap();
    let complete: Vec<bool> = entries.iter().map(|entry| entry.output_complete).collect();
    assert_eq!(complete, [true, false, false, false, false, true, true, true, true]);
    assert_eq!(exact(&history, 2), b"");
}

#[test]
fn a_full_database_loses_its_oldest_entries() {
    let (_dir, history) = open(SMALL);
    for _ in 0..100 {
        record(&history, command("cat"), [b'x'; 10_000], 0);
    }
    let kept = indexes(&history, Query::default());
    assert!(kept.len() < 52 && kept.ends_with(&[98, 99, 100]), "{kept:?}");
}

#[test]
fn a_stalled_disk_costs_output_but_not_memory_or_time() {
    let (_dir, history) = open(SMALL);
    let mut recording = history.begin(command("yes"));
    let stalled = history.store();
    // The alternate screen is the cheapest output to render.
    recording.append(b"start\r\n\x1b[?1049h");
    (0..500).for_each(|_| recording.append(&[b'y'; 64 << 10]));
    drop(stalled);
    history.flush();
    recording.append(b"end\r\n");
    recording.finish(Some(0));

    let page = history.page(1, 1, 9).unwrap();
    assert!(page.text.starts_with("start\n[hopline: ") && page.text.ends_with(" them]\nend\n"));
    assert_eq!(page.entry.output_bytes, 15 + 500 * (64 << 10) + 5);
    assert_eq!(history.output(1, 30 << 20).unwrap().unwrap().bytes, b"end\r\n");
}

#[test]
fn output_that_cannot_be_written_still_leaves_the_entry() {
    let (dir, history) = open(SMALL);
    record(&history, command("true"), "", 0);
    history.flush();
    fs::write(dir.path().join("history/transcripts"), "in the way").unwrap();
    record(&history, command("seq"), seq(9000), 4);
    let entry = history.entry(2).unwrap();
    assert_eq!((entry.exit_code, entry.output_complete), (Some(4), false));
}

#[test]
fn searches_by_text_host_terminal_and_failure_across_digests() {
    let (_dir, history) = open(Limits::default());
    let slow = history.begin(command("make ÉTÉ"));
    for n in 2..=1100 {
        let route =
            if n % 500 == 0 { vec!["ops@bastion".into(), "root@app".into()] } else { vec![] };
        record(
            &history,
            Started { route, ..command(format!("echo {n}%")) },
            "",
            i32::from(n == 1000),
        );
    }
    record(&history, Started { terminal: "other".into(), ..command("ls") }, "", 0);
    let failed = Query { failed: true, ..Query::default() };
    let host = |host: &str| Query { host: Some(host.into()), ..Query::default() };

    assert_eq!(indexes(&history, failed.clone()), [1000]);
    slow.finish(Some(2));
    assert_eq!(indexes(&history, failed), [1, 1000]);
    assert_eq!(indexes(&history, search("été")), [1]);
    assert_eq!(indexes(&history, search(" 51%")), [51]);
    assert_eq!(indexes(&history, search("main")), [0; 0]);
    assert_eq!(indexes(&history, host("app")), [500, 1000]);
    assert_eq!(indexes(&history, Query { failed: true, ..host("root@app") }), [1000]);
    assert_eq!(indexes(&history, host("bastion")), [0; 0]);
    assert_eq!(
        indexes(&history, Query { terminal: Some("other".into()), ..host("local") }),
        [1101]
    );
    let page = Query { before: Some(514), limit: Some(3), ..search("ECHO") };
    assert_eq!(indexes(&history, page), [511, 512, 513]);
    history.forget(&[499]).unwrap();
    assert_eq!(
        indexes(&history, search("echo 50")),
        [50, 500, 501, 502, 503, 504, 505, 506, 507, 508, 509]
    );
}

#[test]
fn what_is_forgotten_is_in_no_file_and_its_index_is_not_reused() {
    let (dir, history) = open(Limits::default());
    record(&history, command("echo hunter2"), "hunter2", 0);
    (0..520).for_each(|_| record(&history, command("true"), "", 0));
    let mut running = history.begin(command("cat"));
    running.append("hunter2\r\n".repeat(9000).as_bytes());

    assert!(matches!(history.forget(&[2, 999]), Err(HistoryError::NotFound(999))));
    assert_eq!(history.forget_matching(&search("hunter2")).unwrap(), 1);
    assert_eq!(history.forget(&[522, 522]).unwrap(), 1);
    running.append(b"hunter2");
    drop(running);
    record(&history, command("next"), "", 0);

    assert_eq!(indexes(&history, search("next")), [523]);
    assert_eq!(indexes(&history, Query::default()).len(), 521);
    for file in files(dir.path()) {
        assert!(!fs::read(&file).unwrap().contains_str("hunter2"), "{file:?}");
    }
}

#[test]
fn files_are_private() {
    let (dir, history) = open(SMALL);
    record(&history, command("seq"), seq(9000), 0);
    history.flush();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for file in files(dir.path()) {
        assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700), "{file:?}");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (dir, history) = open(SMALL);
    record(&history, command("seq"), seq(9000), 0);
    history.flush();
    let segment = dir.path().join("history/transcripts/1/text-0000000000000000");
    fs::write(segment, "hopline-transcript 2\n").unwrap();
    assert!(matches!(history.page(1, 1, 1), Err(HistoryError::NewerFormat { found: 2, .. })));
    drop(history);

    let path = dir.path().join("history/history.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 2).unwrap();
    let before = fs::read(&path).unwrap();
    let history = reopen(&dir);
    record(&history, command("true"), "", 0);
    let error = history.list(&Query::default()).unwrap_err().to_string();
    assert!(error.contains("has history format 2") && error.contains("upgrade"), "{error}");
    assert_eq!(fs::read(&path).unwrap(), before);
}
