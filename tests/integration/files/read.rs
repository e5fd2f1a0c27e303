use super::*;

#[test]
fn a_read_is_exact_and_never_stale() {
    everywhere(|place| {
        let content = noise(3 << 20);
        place.host.write(&format!("{FOLDER}/noise"), &content);
        assert!(place.call(&["read", "noise"]).exits(0).stdout == content);

        place.there("echo one >f; touch -r f time");
        let first = place.json(&["read", "f"]);
        place.there("echo two >f; touch -r time f");
        let second = place.json(&["read", "f"]);
        assert_eq!([&first["content"], &second["content"]], ["one\n", "two\n"]);
        assert_ne!(first["version"], second["version"]);

        place.there(r"printf 'caf\351' >latin");
        let latin = place.json(&["read", "latin"]);
        assert_eq!([&latin["encoding"], &latin["content"]], ["base64", "Y2Fm6Q=="]);
    });
}

/// Nothing could get through all of 4 TiB before the harness gives up.
#[test]
fn a_range_of_a_huge_file_costs_only_that_range() {
    everywhere(|place| {
        place.there(
            "seq 5 >small/huge; truncate -s 4398046511104 small/huge; (echo; seq 6 9) >>small/huge",
        );
        let read = |range: &[&str]| {
            place.json(&[&["read", "small/huge"], range].concat())["content"].take()
        };
        assert_eq!(read(&["--offset", "2", "--limit", "2"]), "2\n3\n");
        assert_eq!(read(&["--byte-offset", "4398046511105", "--bytes", "3"]), "6\n7");
        assert_eq!(read(&["--tail", "2"]), "8\n9\n");
        assert_eq!(place.refusal(&["edit", "small/huge", "--old", "1", "--new", "2"]), "too_large");
    });
}

#[test]
fn what_is_not_a_plain_file_is_read_or_refused() {
    everywhere(|place| {
        place.there("mkfifo fifo; ln -s gone dangling");
        place.root("echo >secret; chmod 600 secret; mkdir -m 700 closed");
        assert!(place.call(&["read", "/proc/version"]).ok().starts_with("Linux"));
        place.run("export LC_ALL=de_DE.UTF-8 LANGUAGE=de PATH=/nowhere:$PATH");
        for (path, code) in [
            ("fifo", "not_a_file"),
            ("/dev/zero", "not_a_file"),
            ("small", "is_a_directory"),
            ("dangling", "not_found"),
            ("secret", "permission_denied"),
            ("closed/x", "permission_denied"),
        ] {
            assert_eq!(place.refusal(&["read", path]), code, "{path}");
        }
        assert_eq!(place.refusal(&["write", "fifo"]), "not_a_file");
        assert_eq!(place.refusal(&["grep", "x", "fifo"]), "not_a_file");
        place.run("unset LC_ALL LANGUAGE");
    });
}

#[test]
fn an_interrupted_read_leaves_nothing_running() {
    everywhere(|place| {
        // With no line break in it, this is read for hours without a byte of output.
        place.there("truncate -s 4398046511104 small/huge");
        let reading = place.spawn(&["read", "small/huge", "--offset", "77"]);
        let open =
            || place.root("ls -l /proc/[0-9]*/fd 2>/dev/null | grep -c small/huge || true") != "0";
        wait_until("the file is being read", open);
        reading.interrupt();
        wait_until("the file is closed", || !open());
    });
}
