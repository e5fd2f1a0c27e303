//! Each link of a chain is cut or killed, at a random moment, under load.
//!
//! `HOPLINE_TEST_ROUNDS` sets the number of rounds and `HOPLINE_TEST_SEED` their order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const CHAIN: [Host; 4] = [LAPTOP, BASTION, APP, DB];
/// Anyone on any host may write here, so an operation in the wrong place would leave its trace.
const TRACE: &str = "/tmp/storm";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Calls again and again. Each call must act on `db`, or be refused by Hopline.
fn load(hopline: &Hopline, stop: &AtomicBool, call: &[&str], expected: &[u8]) {
    while !stop.load(Ordering::Relaxed) {
        let output = hopline.call_with_input(call, "written");
        match output.status {
            0 => assert!(output.stdout.trim_ascii() == expected, "{call:?}: {}", output.out()),
            _ => output.refused(""),
        }
    }
}

#[test]
fn no_operation_lands_elsewhere_hangs_or_leaves_anything() {
    let baseline = Baseline::take(&CHAIN[1..]);
    let mut random = StdRng::seed_from_u64(setting("HOPLINE_TEST_SEED", 1));
    let hopline = Hopline::new().walk(&["ssh bastion", "ssh app", "ssh db"]);
    let (job, line) = (format!("touch {TRACE}; uname -n"), format!("touch {TRACE}"));
    let bulk = vec![b'x'; 2 << 20];
    let calls: [(&[&str], &[u8]); 5] = [
        (&["exec", &job], b"db"),
        (&["exec", "head -c 2M /dev/zero | tr '\\0' x"], &bulk),
        (&["read", "/etc/hostname"], b"db"),
        (&["write", TRACE], b""),
        (&["run", &line], b""),
    ];

    for round in 0..setting("HOPLINE_TEST_ROUNDS", 6) {
        let (from, to) = (CHAIN[round as usize % 3], CHAIN[round as usize % 3 + 1]);
        let (is_cut, pause) = (round / 3 % 2 == 0, random.random_range(0..250));
        println!("round {round}: {} to {}, cut {is_cut}, after {pause} ms", from.name, to.name);
        let connection = format!("sport = :22 dst $(address_of {})", from.name);
        let breakage = match is_cut {
            true => format!("ss -Kt {connection}"),
            // The two processes of sshd that serve this one connection. Either's end ends the other.
            false => {
                format!("kill -9 $(ss -Htp {connection} | grep -o 'pid=[0-9]*' | cut -c5-) || :")
            }
        };
        let stop = AtomicBool::new(false);
        let reason = std::thread::scope(|scope| {
            for (call, expected) in calls {
                scope.spawn(|| load(&hopline, &stop, call, expected));
            }
            let breaking = scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(pause));
                to.root(&breakage);
                await_loss(&hopline, "main")
            });
            let reason = breaking.join();
            stop.store(true, Ordering::Relaxed);
            reason.expect("the loss is noticed")
        });
        assert!(reason.contains(&format!("{}@{} is lost", to.login, to.name)), "{reason}");
        for host in &CHAIN[..3] {
            assert!(!host.exists(TRACE), "an operation ran on {}", host.name);
        }
        hopline.call(&["reconnect"]).ok();
        assert_eq!(hopline.exec("uname -n"), "db");
    }

    let _hopline = hopline.walk(&[&format!("rm -f {TRACE}"), "exit", "exit", "exit"]);
    baseline.assert_restored();
}
