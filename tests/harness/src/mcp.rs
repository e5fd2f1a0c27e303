//! A client of `hopline mcp`.

use serde_json::{Value, json};

use crate::{Dialogue, Hopline, eventually};

pub struct Mcp {
    server: Dialogue,
    /// What each request carries from protocol 2026-07-28 on, which has no handshake.
    meta: Option<Value>,
    last_id: u64,
}

impl Mcp {
    /// A client that cannot ask its user anything.
    pub fn start(hopline: &Hopline) -> Self {
        Self::greeting(hopline, json!({}))
    }

    pub fn asking(hopline: &Hopline) -> Self {
        Self::greeting(hopline, json!({"elicitation": {}}))
    }

    fn greeting(hopline: &Hopline, capabilities: Value) -> Self {
        let mut mcp = Self::spawn(hopline, None);
        let client = json!({"name": "tester", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client});
        mcp.request("initialize", hello);
        mcp.next();
        mcp.send(json!({"method": "notifications/initialized"}));
        mcp
    }

    pub fn spawn(hopline: &Hopline, meta: Option<Value>) -> Self {
        Self { server: Dialogue::start(hopline.command(&["mcp"])), meta, last_id: 0 }
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.server.send(&message);
    }

    pub fn request(&mut self, method: &str, mut params: Value) {
        self.last_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        self.server.next()
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    /// The text of the next result, as an error if it is one.
    #[track_caller]
    pub fn result(&self) -> Result<String, String> {
        let message = self.next();
        let Some(text) = message["result"]["content"][0]["text"].as_str() else {
            panic!("not a result: {message}")
        };
        if message["result"]["isError"] == true { Err(text.into()) } else { Ok(text.into()) }
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        self.result().expect("success")
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        self.result().expect_err("a refusal")
    }

    /// Answers the next question, and returns its text.
    #[track_caller]
    pub fn answer(&mut self, action: &str, form: Value) -> String {
        let question = self.next();
        assert_eq!(question["method"], "elicitation/create", "{question}");
        self.send(json!({"id": question["id"], "result": {"action": action, "content": form}}));
        question["params"]["message"].as_str().expect("a message").to_owned()
    }

    /// Waits for news that holds `text`, which comes with whatever result is next.
    #[track_caller]
    pub fn news(&mut self, text: &str) -> String {
        let mut heard = String::new();
        eventually(|| {
            heard += &self.ok("status", json!({}));
            heard
                .find("[Meanwhile")
                .filter(|_| heard.contains(text))
                .map(|at| heard[at..].to_owned())
                .ok_or_else(|| heard.clone())
        })
    }
}
