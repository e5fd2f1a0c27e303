//! Faults that every check must notice, made behind the person's back: a check that cannot fail
//! proves nothing.

use hopline_harness::{APP, LAPTOP, quote};

use crate::Soak;
use crate::person::Person;
use crate::steps::Step;

pub fn everything(soak: &Soak, person: &mut Person) {
    person.go_home();
    let home = quote(&person.route.here().folder);
    for tampering in ["rm", "chown root", "truncate -s 1"] {
        person.take(Step::Write);
        let name = person.file.take().expect("a local write to succeed");
        LAPTOP.root(&format!("cd {home}; {tampering} {name}"));
    }

    _ = person.call(&["exec", "sleep 999"]);
    // No fault explains why this cannot be read.
    person.take(Step::Write);
    LAPTOP.root(&format!("cd {home}; chmod 0 {}", person.file.as_ref().expect("a file")));
    person.take(Step::Read);

    APP.root("setsid sleep 200 >/dev/null 2>&1 &");
    // Each terminal holds descriptors, and a huge one many megabytes.
    soak.measured.call(&["term", "start", "-r", "500", "-c", "2000", "sleep 999"]).ok();
}
