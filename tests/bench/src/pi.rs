//! The real Pi, with a model that does as it is told. `pi/test/bench.ts` is the other side.

use hopline_harness::{Dialogue, Hopline};
use serde_json::{Value, json};

pub struct Pi(Dialogue);

pub struct Called {
    pub text: String,
    /// Pi's own timing of the tool, in whole milliseconds.
    pub tool: f64,
    /// From the model's call to Pi's next request.
    pub turn: f64,
}

impl Pi {
    /// Joins the terminal `main`, and returns once the model has been asked something.
    pub fn start(hopline: &Hopline) -> Self {
        let mut node = hopline.program("node");
        node.arg(std::path::absolute("pi/test/bench.ts").expect("the checkout"));
        let pi = Self(Dialogue::start(node));
        pi.0.next();
        pi
    }

    pub fn call(&self, tool: &str, arguments: &Value) -> Called {
        self.0.send(&json!([tool, arguments]));
        let answer = self.0.next();
        assert!(answer["failed"] == false, "{answer}");
        Called { text: text(&answer), tool: number(&answer["tool"]), turn: number(&answer["turn"]) }
    }

    /// Lets Pi go idle, and then runs `event`. Gives the news with which the model is next asked, and
    /// the microseconds since 1970 at which it is.
    pub fn woken_by(&self, event: impl FnOnce()) -> (String, f64) {
        self.0.send(&json!("rest"));
        self.0.next();
        event();
        let answer = self.0.next();
        (text(&answer), number(&answer["at"]))
    }
}

impl Drop for Pi {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

fn text(answer: &Value) -> String {
    answer["text"].as_str().expect("text").to_owned()
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}
