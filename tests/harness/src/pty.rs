//! A terminal with a person at it: types, reads the screen, and answers the program's queries.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::{self, ansi};
use parking_lot::{Condvar, Mutex};
use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::process::{end, tail, wait_within};
use crate::{PATIENCE, require_fleet};

const ROWS: u16 = 24;
const COLUMNS: u16 = 120;

/// A program on a PTY of 24 rows and 120 columns. Dropping it kills the program.
pub struct Pty {
    child: Child,
    keyboard: File,
    display: Arc<(Mutex<Display>, Condvar)>,
    /// How much of the text [`Self::expect`] has passed.
    seen: usize,
}

struct Display {
    raw: Vec<u8>,
    text: Text,
    term: Term<Answers>,
    closed: bool,
    discarding: bool,
}

impl Pty {
    /// Runs a line of `sh`, such as plain `ssh bastion` to compare Hopline with.
    #[track_caller]
    pub fn sh(line: &str) -> Self {
        require_fleet();
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        Self::spawn(command)
    }

    #[track_caller]
    pub fn spawn(mut command: Command) -> Self {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let master = File::from(open("/dev/ptmx", flags, Mode::empty()).expect("a PTY"));
        unlockpt(&master).expect("an unlocked PTY");
        set_size(&master, ROWS, COLUMNS);
        let name = ptsname(&master, Vec::new()).expect("the PTY's name");
        let slave = File::from(open(name, flags, Mode::empty()).expect("the PTY's other side"));
        command.stdin(duplicate(&slave)).stdout(duplicate(&slave)).stderr(slave);
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe { command.pre_exec(take_terminal) };
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));

        let size = TermSize::new(COLUMNS.into(), ROWS.into());
        let term = Term::new(Config::default(), &size, Answers(duplicate(&master)));
        let display = Display {
            raw: Vec::new(),
            text: Text::default(),
            term,
            closed: false,
            discarding: false,
        };
        let display = Arc::new((Mutex::new(display), Condvar::new()));
        let (source, sink) = (duplicate(&master), Arc::clone(&display));
        std::thread::spawn(move || show(source, &sink));
        Self { child, keyboard: master, display, seen: 0 }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Types exactly these bytes.
    pub fn send(&mut self, keys: impl AsRef<[u8]>) -> &mut Self {
        self.keyboard.write_all(keys.as_ref()).expect("a terminal to type into");
        self
    }

    /// Types a line and presses Enter.
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.send(format!("{line}\r"))
    }

    /// Waits for `text` in what was printed after the previous match, and returns what came
    /// between. Escape sequences and carriage returns are left out. Typed text is echoed, so wait
    /// for something that only running it prints: `echo $((6 * 7))`, then `42`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let seen = self.seen;
        let before = self.wait(&format!("{text:?}"), |display| {
            display.text.0[seen..].split_once(text).map(|(before, _)| before.to_owned())
        });
        self.seen += before.len() + text.len();
        before
    }

    /// Waits until the screen shows `text`, and returns the screen.
    #[track_caller]
    pub fn expect_screen(&self, text: &str) -> String {
        self.wait(&format!("{text:?} on the screen"), |display| {
            Some(display.screen()).filter(|screen| screen.contains(text))
        })
    }

    /// Waits until the terminal's modes satisfy `wanted`.
    #[track_caller]
    pub fn expect_modes(&self, wanted: impl Fn(TermMode) -> bool) {
        self.wait("other modes", |display| wanted(*display.term.mode()).then_some(()));
    }

    /// The visible rows.
    pub fn screen(&self) -> String {
        self.display.0.lock().screen()
    }

    /// Everything printed so far, as [`Self::expect`] sees it.
    pub fn text(&self) -> String {
        self.display.0.lock().text.0.clone()
    }

    /// Every byte printed so far.
    pub fn raw(&self) -> Vec<u8> {
        self.display.0.lock().raw.clone()
    }

    /// From now on, reads output as fast as it comes and keeps none of it.
    pub fn discard_output(&self) {
        self.display.0.lock().discarding = true;
    }

    pub fn resize(&mut self, rows: u16, columns: u16) {
        self.display.0.lock().term.resize(TermSize::new(columns.into(), rows.into()));
        set_size(&self.keyboard, rows, columns);
    }

    /// Waits for the program's end and its last output, and returns its status.
    #[track_caller]
    pub fn finish(&mut self) -> i32 {
        self.wait("the end", |display| display.closed.then_some(()));
        wait_within(&mut self.child, PATIENCE).expect("the program to end with its terminal")
    }

    /// Presses Ctrl+] and asserts that the attached `hopline` ends well.
    #[track_caller]
    pub fn detach(&mut self) {
        assert_eq!(self.send("\x1d").finish(), 0, "after Ctrl+]:\n{}", self.screen());
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, probe: impl Fn(&Display) -> Option<T>) -> T {
        let (display, changed) = &*self.display;
        let waiting = |display: &mut Display| !display.closed && probe(display).is_none();
        let mut display = display.lock();
        changed.wait_while_for(&mut display, waiting, PATIENCE);
        let Some(found) = probe(&display) else {
            let (passed, rest) = display.text.0.as_bytes().split_at(self.seen);
            let (passed, rest, screen) = (tail(passed), tail(rest), display.screen());
            drop(display);
            panic!(
                "never saw {what}\n--- passed:\n{passed}\n--- then:\n{rest}\n--- screen:\n{screen}"
            );
        };
        found
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        end(&mut self.child);
    }
}

impl Display {
    fn screen(&self) -> String {
        let first = Point::new(Line(0), Column(0));
        let last = Point::new(self.term.bottommost_line(), self.term.last_column());
        self.term.bounds_to_string(first, last).trim_end().to_owned()
    }
}

/// Feeds the display until the last program closes the terminal.
fn show(mut master: File, (display, changed): &(Mutex<Display>, Condvar)) {
    let mut screen_parser: ansi::Processor = ansi::Processor::new();
    let mut text_parser = vte::Parser::new();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = master.read(&mut buffer) {
        let (bytes, mut display) = (&buffer[..count], display.lock());
        if display.discarding {
            continue;
        }
        display.raw.extend_from_slice(bytes);
        text_parser.advance(&mut display.text, bytes);
        screen_parser.advance(&mut display.term, bytes);
        changed.notify_all();
    }
    display.lock().closed = true;
    changed.notify_all();
}

/// Printed characters, newlines and tabs.
#[derive(Default)]
struct Text(String);

impl vte::Perform for Text {
    fn print(&mut self, character: char) {
        self.0.push(character);
    }

    fn execute(&mut self, control: u8) {
        if matches!(control, b'\n' | b'\t') {
            self.0.push(control.into());
        }
    }
}

/// Types the terminal's answers to queries.
struct Answers(File);

impl EventListener for Answers {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(answer) = event {
            // The program that asked may be gone.
            (&self.0).write_all(answer.as_bytes()).ok();
        }
    }
}

fn set_size(master: &File, rows: u16, columns: u16) {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    tcsetwinsize(master, size).expect("a window size");
}

fn duplicate(file: &File) -> File {
    file.try_clone().expect("a free descriptor")
}
