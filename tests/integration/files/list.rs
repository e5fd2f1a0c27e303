use serde_json::json;

use super::*;

#[test]
fn ls_and_stat_describe_every_kind_of_entry() {
    everywhere(|place| {
        place.there(
            "mkdir -p d/sub; cd d; printf abc >.f; chmod 4750 .f; ln -s ../x//y link; mkfifo pipe",
        );
        place.there("TZ=UTC0 touch -t 200102030405.06 d/.f; mkdir -m 0 closed");
        assert_eq!(place.call(&["ls", "d"]).ok(), ".f\nlink\npipe\nsub/");

        let entries = place.json(&["ls", "d"])["entries"].take();
        let facts = ["type", "mode", "size", "user", "modified"].map(|key| &entries[0][key]);
        assert_eq!(json!(facts), json!(["file", "4750", 3, place.user, "2001-02-03T04:05:06Z"]));
        assert_eq!([&entries[1]["target"], &entries[2]["type"]], ["../x//y", "fifo"]);
        assert_eq!(place.json(&["ls", "d/.f"])["entries"], json!([entries[0]]));
        assert_eq!(place.json(&["stat", "d/link"])["target"], "../x//y");

        let first = place.json(&["ls", "d", "--limit", "1"]);
        assert_eq!(json!([first["entries"], first["stopped"]]), json!([[entries[0]], "limit"]));
        assert_eq!(place.refusal(&["stat", "-L", "d/link"]), "not_found");
        assert_eq!(place.refusal(&["ls", "gone"]), "not_found");
        assert_eq!(place.refusal(&["ls", "closed"]), "permission_denied");
    });
}

#[test]
fn odd_names_round_trip() {
    everywhere(|place| {
        let script = r#"set -e
            for name in $'caf\xe9' $'two\nlines' '$x "`id`"'"'" -rf; do
                printf %s "$name" | hopline write -- "$name"
                hopline edit --old "$name" --new "<$name>" -- "$name" >/dev/null
                [ "$(hopline read -- "$name")" = "<$name>" ]
            done
            hopline ls"#;
        let expected = b"$x \"`id`\"'\n-rf\ncaf\xe9\nsmall/\ntwo\nlines\n";
        assert_eq!(place.sh(script).exits(0).stdout, expected);
    });
}

#[test]
fn a_name_cannot_speak_to_the_terminal() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there(
        r#"name=$(printf 'x\033]0;t\007\302\233'); echo "$name" >"$name"; ln -s "$name" link"#,
    );
    for arguments in [
        &["ls"][..],
        &["ls", "-l"],
        &["stat", "link"],
        &["find", "x*"],
        &["grep", "x"],
        &["edit", "link", "--old", "x", "--new", "yx"],
        &["read", "x\x1b]0;t\x07\u{9b}/missing"],
    ] {
        let mut terminal = Pty::spawn(place.command(arguments));
        terminal.expect(r"x\x1b]0;t\x07\u{9b}");
        terminal.finish();
        assert!(!terminal.raw().contains(&0x1b), "{arguments:?}");
    }
}
