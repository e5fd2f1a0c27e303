//! Monitors wake an agent when a trigger fires, and only then.

use serde_json::json;

use super::*;

#[test]
fn a_monitor_fires_on_a_question_whose_line_never_ends() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "printf 'Go on? [%s] ' y/N; read answer", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    let started =
        mcp.ok("monitor_start", json!({"terminal": id, "triggers": [{"literal": "[y/N]"}]}));
    let news = if started.contains("has fired") { started } else { mcp.news("has fired") };
    assert_holds(&news, "> Go on? [y/N]");
}

#[test]
fn a_monitor_wakes_only_on_its_trigger_and_logs_repeats() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "cat go; sleep 600", "mode": "dispatch"});
    let terminal = id_in(&mcp.ok("terminal_start", start), "live-");
    let triggers = json!([{"regex": r"disk (\d+)%", "above": 90}]);
    let monitor =
        mcp.ok("monitor_start", json!({"terminal": terminal, "triggers": triggers, "cooldown": 0}));
    std::fs::write(hopline.cwd().join("go"), "disk 50%\ndisk 95%\ndisk 95%\ndisk 99%\n").unwrap();

    let news = mcp.news("> disk 99%");
    assert_eq!([news.matches("disk 50%").count(), news.matches("disk 95%").count()], [0, 1]);
    let events =
        mcp.ok("monitor_events", json!({"id": id_in(&monitor, "monitor-"), "search": "95"}));
    assert_eq!(events.matches("disk 95%").count(), 2);
}

#[test]
fn a_remote_folder_and_a_polled_command_are_watched_as_root() {
    let _folder =
        BASTION.change("mkdir /root/watched && : >/root/watched/old", "rm -r /root/watched");
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let mut mcp = Mcp::start(&hopline);
    mcp.ok("monitor_start", json!({"path": "watched", "interval": 0.2, "cooldown": 0}));
    BASTION.write("/root/watched/new", "");
    mcp.news("> + /root/watched/new, 0 bytes");

    mcp.ok(
        "monitor_start",
        json!({"poll": "cat watched/old", "interval": 0.2, "triggers": [{"literal": "down"}]}),
    );
    BASTION.write("/root/watched/old", "web up\ndb down\n");
    assert!(!mcp.news("> + db down").contains("web up"));
}

#[test]
fn a_monitor_takes_a_path_as_the_file_tools_do() {
    let _folder = BASTION.change("install -d -o ops /home/ops/watched", "rm -r /home/ops/watched");
    let hopline = Hopline::new().walk(&["ssh bastion", "cd /"]);
    let mut mcp = Mcp::asking(&hopline);
    let watching = |path: &str| json!({"path": path, "interval": 0.2, "cooldown": 0});
    for (name, path) in
        ["~", "~ops/watched", "ssh://ops@bastion/home/ops/watched"].iter().enumerate()
    {
        let id = id_in(&mcp.ok("monitor_start", watching(path)), "monitor-");
        BASTION.write(&format!("/home/ops/watched/{name}"), "");
        mcp.news(&format!("> + /home/ops/watched/{name}, 0 bytes"));
        mcp.ok("terminal_close", json!({"id": id}));
    }
    let elsewhere = mcp.refused("monitor_start", watching("ssh://deploy@app/"));
    assert_holds(&elsewhere, "is not in the Active Workspace");

    mcp.begin("monitor_start", watching(&format!("file://{}", hopline.cwd().display())));
    assert_holds(&mcp.answer("accept", json!({})), "it reaches the local machine");
    mcp.result().unwrap();
    std::fs::write(hopline.cwd().join("here"), "").unwrap();
    mcp.news("/here, 0 bytes");
}

#[test]
fn no_line_of_a_key_is_an_event() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "cat go; sleep 600", "mode": "dispatch"});
    let terminal = id_in(&mcp.ok("terminal_start", start), "live-");
    mcp.ok("monitor_start", json!({"terminal": terminal, "cooldown": 0}));
    let key = "-----BEGIN PRIVATE KEY-----\nQQQQ==\n-----END PRIVATE KEY-----\nover\n";
    std::fs::write(hopline.cwd().join("go"), key).unwrap();
    assert!(!mcp.news("> over").contains("QQQQ"));
}

#[test]
fn news_keeps_a_result_within_bounds_and_says_what_was_dropped() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let mut mcp = Mcp::start(&hopline);
    let start =
        json!({"command": "cat go; printf '%-9000s.\\n' $(seq 25); sleep 600", "mode": "dispatch"});
    let terminal = id_in(&mcp.ok("terminal_start", start), "live-");
    let watch = json!({"terminal": terminal, "cooldown": 0, "max_events": 25});
    let monitor = id_in(&mcp.ok("monitor_start", watch), "monitor-");
    std::fs::write(hopline.cwd().join("go"), "").unwrap();
    // Another session, so that nothing is told to the first meanwhile.
    let mut other = Mcp::start(&hopline);
    wait_until("the monitor is over", || {
        let list = other.ok("terminal_list", json!({}));
        list.lines().any(|line| line.starts_with(&monitor) && line.ends_with("over"))
    });

    let results = [(); 4].map(|()| mcp.ok("status", json!({})));
    assert!(results.iter().all(|result| result.len() <= 50 << 10));
    assert_holds(&results[0], "5 earlier reports were dropped");
    assert_holds(&results[0], "[15 more reports wait");
    assert_eq!(results.concat().matches("has fired").count(), 20);
}
