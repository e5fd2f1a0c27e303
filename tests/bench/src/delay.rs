//! Packet-level delay between the laptop and the bastion, for kernels with or without netem.
//!
//! Packets for the bastion are routed into a TUN device, held for the whole round trip, and handed
//! back to the kernel to be sent on. Delaying one direction by all of it is the same, to anything
//! that does not compare clocks, as delaying both by half. No packet is dropped or reordered.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use hopline_harness::{LAPTOP, Undo};
use rustix::ioctl::{Opcode, Updater, ioctl, opcode};

use crate::measure::{median, time};

const DEVICE: &str = "delay0";

pub struct Delay {
    pub milliseconds: u64,
    /// What a round trip was measured to take, in milliseconds.
    pub round_trip: f64,
    _route: Option<Undo>,
}

impl Delay {
    pub fn start(milliseconds: u64) -> Self {
        let bastion: Ipv4Addr = LAPTOP.root("address_of bastion").parse().expect("an address");
        let route =
            (milliseconds > 0).then(|| divert(bastion, Duration::from_millis(milliseconds)));
        // A closed port answers in one round trip, and wakes no program.
        let knock = |_| time(|| TcpStream::connect((bastion, 9)).ok()).0;
        Self { milliseconds, round_trip: median((0..9).map(knock).collect()), _route: route }
    }
}

fn divert(bastion: Ipv4Addr, delay: Duration) -> Undo {
    let rule = format!("iif lo to {bastion} lookup 7");
    let undo = LAPTOP.change(
        &format!(
            "ip tuntap add {DEVICE} mode tun user dev
             ip link set {DEVICE} txqueuelen 20000 up
             ip route add {bastion} dev {DEVICE} src \"$(address_of laptop)\" table 7
             ip rule add {rule}"
        ),
        &format!("ip rule delete {rule}; ip link delete {DEVICE}"),
    );

    // Both threads end when the device is deleted.
    let mut reader = attach();
    let mut writer = reader.try_clone().expect("a free descriptor");
    let (held, due) = mpsc::channel();
    thread::spawn(move || {
        let mut packet = [0; 2048];
        while let Ok(length) = reader.read(&mut packet) {
            held.send((Instant::now() + delay, packet[..length].to_vec())).ok();
        }
    });
    thread::spawn(move || {
        for (at, packet) in due {
            thread::sleep(at.saturating_duration_since(Instant::now()));
            writer.write_all(&packet).ok();
        }
    });
    undo
}

/// Linux's `struct ifreq`, as `TUNSETIFF` uses it.
#[repr(C, align(8))]
struct InterfaceRequest {
    name: [u8; 16],
    flags: i16,
    rest: [u8; 22],
}

fn attach() -> File {
    const TUNSETIFF: Opcode = opcode::write::<i32>(b'T', 202);
    const IFF_TUN: i16 = 0x0001;
    const IFF_NO_PI: i16 = 0x1000;

    let tun = File::options().read(true).write(true).open("/dev/net/tun").expect("/dev/net/tun");
    let mut request = InterfaceRequest { name: [0; 16], flags: IFF_TUN | IFF_NO_PI, rest: [0; 22] };
    request.name[..DEVICE.len()].copy_from_slice(DEVICE.as_bytes());
    // SAFETY: TUNSETIFF reads and writes one `struct ifreq`, which `request` is laid out as.
    unsafe { ioctl(&tun, Updater::<TUNSETIFF, _>::new(&mut request)) }.expect("the TUN device");
    tun
}
