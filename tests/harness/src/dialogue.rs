//! A program that is talked to in JSON, a line at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use crate::PATIENCE;
use crate::process::{end, wait_within};

/// Dropping it kills the program.
pub struct Dialogue {
    child: Child,
    messages: Receiver<Value>,
}

impl Dialogue {
    #[track_caller]
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).expect("JSON")))
        });
        Self { child, messages }
    }

    #[track_caller]
    pub fn send(&self, message: &Value) {
        let mut input = self.child.stdin.as_ref().expect("a pipe");
        input.write_all(format!("{message}\n").as_bytes()).expect("a listener");
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("a message")
    }

    /// Ends the program's input, and gives it time to tidy up.
    pub fn hang_up(&mut self) {
        self.child.stdin = None;
        wait_within(&mut self.child, PATIENCE);
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        end(&mut self.child);
    }
}
