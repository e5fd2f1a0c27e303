//! Terminal modes, in the portable form of RFC 4254, section 8.

use russh::Pty;
use rustix::termios::{InputModes, LocalModes, OutputModes, SpecialCodeIndex as Code, Termios};
use serde::{Deserialize, Serialize};

/// Opcodes and their values. The default is empty, which leaves a new terminal as it comes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalModes(Vec<(u8, u32)>);

/// On the wire, a disabled control character is 255.
const DISABLED: u32 = 255;
const DISABLED_HERE: u8 = if cfg!(target_os = "linux") { 0 } else { 255 };

enum Mode {
    Character(Code),
    Input(InputModes),
    Local(LocalModes),
    Output(OutputModes),
}

const MODES: &[(Pty, Mode)] = &[
    (Pty::VINTR, Mode::Character(Code::VINTR)),
    (Pty::VQUIT, Mode::Character(Code::VQUIT)),
    (Pty::VERASE, Mode::Character(Code::VERASE)),
    (Pty::VKILL, Mode::Character(Code::VKILL)),
    (Pty::VEOF, Mode::Character(Code::VEOF)),
    (Pty::VEOL, Mode::Character(Code::VEOL)),
    (Pty::VEOL2, Mode::Character(Code::VEOL2)),
    (Pty::VSTART, Mode::Character(Code::VSTART)),
    (Pty::VSTOP, Mode::Character(Code::VSTOP)),
    (Pty::VSUSP, Mode::Character(Code::VSUSP)),
    (Pty::VREPRINT, Mode::Character(Code::VREPRINT)),
    (Pty::VWERASE, Mode::Character(Code::VWERASE)),
    (Pty::VLNEXT, Mode::Character(Code::VLNEXT)),
    (Pty::VDISCARD, Mode::Character(Code::VDISCARD)),
    (Pty::IGNPAR, Mode::Input(InputModes::IGNPAR)),
    (Pty::PARMRK, Mode::Input(InputModes::PARMRK)),
    (Pty::INPCK, Mode::Input(InputModes::INPCK)),
    (Pty::ISTRIP, Mode::Input(InputModes::ISTRIP)),
    (Pty::INLCR, Mode::Input(InputModes::INLCR)),
    (Pty::IGNCR, Mode::Input(InputModes::IGNCR)),
    (Pty::ICRNL, Mode::Input(InputModes::ICRNL)),
    (Pty::IXON, Mode::Input(InputModes::IXON)),
    (Pty::IXANY, Mode::Input(InputModes::IXANY)),
    (Pty::IXOFF, Mode::Input(InputModes::IXOFF)),
    (Pty::IMAXBEL, Mode::Input(InputModes::IMAXBEL)),
    (Pty::IUTF8, Mode::Input(InputModes::IUTF8)),
    (Pty::ISIG, Mode::Local(LocalModes::ISIG)),
    (Pty::ICANON, Mode::Local(LocalModes::ICANON)),
    (Pty::ECHO, Mode::Local(LocalModes::ECHO)),
    (Pty::ECHOE, Mode::Local(LocalModes::ECHOE)),
    (Pty::ECHOK, Mode::Local(LocalModes::ECHOK)),
    (Pty::ECHONL, Mode::Local(LocalModes::ECHONL)),
    (Pty::NOFLSH, Mode::Local(LocalModes::NOFLSH)),
    (Pty::TOSTOP, Mode::Local(LocalModes::TOSTOP)),
    (Pty::IEXTEN, Mode::Local(LocalModes::IEXTEN)),
    (Pty::ECHOCTL, Mode::Local(LocalModes::ECHOCTL)),
    (Pty::ECHOKE, Mode::Local(LocalModes::ECHOKE)),
    (Pty::OPOST, Mode::Output(OutputModes::OPOST)),
    (Pty::ONLCR, Mode::Output(OutputModes::ONLCR)),
    (Pty::OCRNL, Mode::Output(OutputModes::OCRNL)),
    (Pty::ONOCR, Mode::Output(OutputModes::ONOCR)),
    (Pty::ONLRET, Mode::Output(OutputModes::ONLRET)),
];

impl TerminalModes {
    /// The modes of a local terminal.
    pub fn of(termios: &Termios) -> Self {
        let value = |mode: &Mode| match *mode {
            Mode::Character(code) if termios.special_codes[code] == DISABLED_HERE => DISABLED,
            Mode::Character(code) => termios.special_codes[code].into(),
            Mode::Input(flag) => termios.input_modes.contains(flag).into(),
            Mode::Local(flag) => termios.local_modes.contains(flag).into(),
            Mode::Output(flag) => termios.output_modes.contains(flag).into(),
        };
        Self(MODES.iter().map(|(opcode, mode)| (*opcode as u8, value(mode))).collect())
    }

    /// The modes of any host's terminal, from its `stty -a`. Unlike `stty -g`, that reads much the
    /// same on every system. What is not understood is left out.
    pub fn from_stty(report: &[u8]) -> Self {
        let report = String::from_utf8_lossy(report);
        let words: Vec<_> = report.split_ascii_whitespace().collect();
        let value = |opcode: &Pty, mode: &Mode| {
            let name = format!("{opcode:?}").to_lowercase();
            if !matches!(mode, Mode::Character(_)) {
                let word = words.iter().find(|word| word.trim_start_matches('-') == name)?;
                return Some((!word.starts_with('-')).into());
            }
            let is_named = |word| match (word, &name[1..]) {
                ("rprnt", "reprint") | ("flush", "discard") => true,
                (word, name) => word == name,
            };
            let setting = words.windows(3).find(|words| is_named(words[0]) && words[1] == "=")?;
            match setting[2].strip_suffix(';')?.as_bytes() {
                b"<undef>" => Some(DISABLED),
                [b'^', key] => Some((key ^ 0x40).into()),
                [key] => Some((*key).into()),
                _ => None,
            }
        };
        Self(MODES.iter().filter_map(|(op, mode)| Some((*op as u8, value(op, mode)?))).collect())
    }

    /// A new terminal's own modes, except that erasing a character knows UTF-8.
    pub fn utf8() -> Self {
        Self(vec![(Pty::IUTF8 as u8, 1)])
    }

    pub(crate) fn apply(&self, termios: &mut Termios) {
        for (_, mode, value) in self.known() {
            match *mode {
                Mode::Character(code) if value >= DISABLED => {
                    termios.special_codes[code] = DISABLED_HERE;
                }
                Mode::Character(code) => termios.special_codes[code] = value as u8,
                Mode::Input(flag) => termios.input_modes.set(flag, value != 0),
                Mode::Local(flag) => termios.local_modes.set(flag, value != 0),
                Mode::Output(flag) => termios.output_modes.set(flag, value != 0),
            }
        }
    }

    pub(crate) fn on_the_wire(&self) -> Vec<(Pty, u32)> {
        self.known().map(|(opcode, _, value)| (opcode, value)).collect()
    }

    fn known(&self) -> impl Iterator<Item = (Pty, &'static Mode, u32)> {
        self.0.iter().filter_map(|&(number, value)| {
            let (opcode, mode) = MODES.iter().find(|(opcode, _)| *opcode as u8 == number)?;
            Some((*opcode, mode, value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_stty_report_gives_characters_and_flags() {
        let report =
            b"speed 38400 baud; rows 24;\r\nintr = ^G; erase = ^?; eol = <undef>; kill = ;;\n\
                       rprnt = ^R; stop = M-x;\n-ixon iutf8 -echonl echo cs8";
        let expected = [
            (Pty::VINTR, 7),
            (Pty::VERASE, 127),
            (Pty::VKILL, 59),
            (Pty::VEOL, DISABLED),
            (Pty::VREPRINT, 18),
            (Pty::IXON, 0),
            (Pty::IUTF8, 1),
            (Pty::ECHO, 1),
            (Pty::ECHONL, 0),
        ];
        assert_eq!(TerminalModes::from_stty(report).on_the_wire(), expected);
    }
}
