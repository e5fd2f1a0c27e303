//! What a model is given, through `hopline mcp`.

mod approval;
mod live;
mod tools;

use hopline_harness::*;

fn configure(hopline: &Hopline, text: &str) {
    std::fs::write(hopline.home().join("config.toml"), text).expect("a config file");
}

#[track_caller]
fn assert_holds(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
