use serde_json::json;

use super::*;

/// Runs `check` everywhere, with ripgrep where the host has it and then without.
fn with_each_engine(setup: &str, check: impl Fn(&Place)) {
    everywhere(|place| {
        place.there(setup);
        if place.host != BUSYBOX {
            place.there("mkdir small/bin; printf '#!/bin/sh\necho >>$0.used; exec /usr/bin/rg \"$@\"' >small/bin/rg; chmod +x small/bin/rg");
            place.run(&format!("usual=$PATH; PATH={FOLDER}/small/bin"));
            check(place);
            place.there("rm small/bin/rg.used small/bin/rg");
        }
        check(place);
        place.run("PATH=${usual:-$PATH}");
    });
}

#[test]
fn searches_give_one_answer_and_respect_gitignore() {
    let setup = r"mkdir -p t/.git t/build t/a/b/c/d; cd t
        printf 'build/\n*.log\n' >.gitignore; echo '!kept.log' >a/b/c/.gitignore
        for f in .git/x build/x x.log a/b/c/d/kept.log .env; do echo port=1 >$f; done
        printf 'before\r\nPort = 22\r\nafter\r\nexport=3\r\n' >a/crlf.conf
        printf '\0port=1\n' >binary; mkfifo fifo; ln -s /etc outside";
    with_each_engine(setup, |place| {
        let all =
            "t/.env\nt/.gitignore\nt/a/b/c/.gitignore\nt/a/b/c/d/kept.log\nt/a/crlf.conf\nt/binary";
        assert_eq!(place.call(&["find", "*", "t"]).ok(), all);
        assert_eq!(place.json(&["find", "*.log"])["paths"], json!(["t/a/b/c/d/kept.log"]));

        let found = place.call(&["grep", "-i", r"\bport\s?=\s?\d+$", "t"]).ok();
        assert_eq!(
            found,
            "t/.env:1:port=1\nt/a/b/c/d/kept.log:1:port=1\nt/a/crlf.conf:2:Port = 22"
        );
        let around = place.call(&["grep", "-C1", "-g", "*.conf", "-F", "t = 2"]).ok();
        assert_eq!(
            around,
            "t/a/crlf.conf-1-before\nt/a/crlf.conf:2:Port = 22\nt/a/crlf.conf-3-after"
        );
        let one = json!([{"path": "t/x.log", "line": 1, "text": "port=1"}]);
        assert_eq!(place.json(&["grep", "port", "t/x.log"])["matches"], one);
        place.call(&["grep", "nowhere", "t"]).exits(1);
    });
}

#[test]
fn searches_say_what_they_left_out() {
    let setup = "mkdir t; cd t; mkdir -m 0 closed; for f in 1 2 3; do seq 3 >$f; done";
    with_each_engine(setup, |place| {
        let found = place.json(&["find", "*", "t", "--limit", "2"]);
        assert_eq!(
            (found["paths"].as_array().unwrap().len(), &found["stopped"]),
            (2, &json!("limit"))
        );
        let cut = place.call(&["grep", ".", "t", "--limit", "4"]);
        assert!(cut.ok().lines().count() == 4 && cut.err().contains("--limit"), "{cut:?}");

        let whole = place.call(&["grep", ".", "t"]);
        assert!(whole.ok().lines().count() == 9 && whole.err().contains("closed"), "{whole:?}");
        assert_eq!(place.refusal(&["grep", ".", "t/closed"]), "permission_denied");
        assert_eq!(place.refusal(&["find", "*", "gone"]), "not_found");
    });
}

#[test]
fn a_search_that_runs_out_of_time_is_ended_on_the_host() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there(r#"printf '#!/bin/sh\ncase $* in */dev/null) exit 1;; esac; exec /bin/sleep 987' >rg; chmod +x rg"#);
    place.run(&format!("PATH={FOLDER}"));
    place.call(&["grep", "x", "--timeout", "1"]).exits(124);
    wait_until("the search has ended", || !BASTION.runs("sleep 987"));
}
