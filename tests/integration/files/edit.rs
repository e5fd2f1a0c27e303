use super::*;

#[test]
fn an_edit_changes_only_what_it_names_and_shows_it() {
    everywhere(|place| {
        place.there(r"printf '\357\273\277a=1\r\ncaf\351\r\n-b=2\r\nend' >f");
        let edit = place.call(&["edit", "f", "--old", "-b=2\nend", "--new", "b=3\nc=4\nend"]);
        assert_eq!(place.content("f"), b"\xef\xbb\xbfa=1\r\ncaf\xe9\r\nb=3\r\nc=4\r\nend");
        assert!(edit.ok().contains("@@ -1,4 +1,5 @@"), "{edit:?}");
        assert!(edit.ok().contains("\n--b=2\r\n+b=3\r\n+c=4\r\n"), "{edit:?}");

        let edits = r#"[{"oldText": "3", "newText": "4"}, {"oldText": "4", "newText": "3"}]"#;
        place.call_with_input(&["edit", "f"], edits).ok();
        assert_eq!(place.content("f"), b"\xef\xbb\xbfa=1\r\ncaf\xe9\r\nb=4\r\nc=3\r\nend");
    });
}

#[test]
fn an_edit_in_doubt_changes_nothing() {
    everywhere(|place| {
        place.there("echo a b b >f");
        let both = |old| {
            place.refusal(&["edit", "f", "--old", "a", "--new", "x", "--old", old, "--new", "y"])
        };
        assert_eq!([both("b"), both("c"), both("a b")], ["not_unique", "no_match", "invalid_edit"]);

        let version = place.json(&["read", "f", "--limit", "1"])["version"].take();
        let version = version.as_str().unwrap();
        let held = |version| ["edit", "f", "--old", "a", "--new", "x", "--if-version", version];
        place.there("echo a c c >f");
        assert_eq!(place.refusal(&held(version)), "file_changed");
        assert_eq!(place.refusal(&["write", "f", "--if-version", version]), "file_changed");
        assert_eq!(place.content("f"), b"a c c\n");

        let current = place.json(&["stat", "f"])["version"].take();
        let next = place.json(&held(current.as_str().unwrap()))["version"].take();
        place.call(&["write", "f", "--if-version", next.as_str().unwrap()]).ok();
    });
}
