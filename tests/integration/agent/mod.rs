//! What a model is given, through `hopline mcp`.

mod approval;
mod audit;
mod live;
mod monitors;
mod sharing;
mod tools;

use hopline_harness::*;

fn configure(hopline: &Hopline, text: &str) {
    std::fs::write(hopline.home().join("config.toml"), text).expect("a config file");
}

fn id_in(text: &str, kind: &str) -> String {
    text[text.find(kind).expect("an id")..][..kind.len() + 6].to_owned()
}

#[track_caller]
fn assert_holds(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
