//! `hopline approve`: putting each waiting step to the person at this terminal.

use std::io::{self, IsTerminal};

use hopline_agent::approval::{Decision, Step};
use hopline_workspace::Error;
use hopline_workspace::risk::Risk;
use rustix::termios::{QueueSelector, tcflush};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};
use tokio::sync::watch;

use super::{Cli, print};
use crate::client::Received;
use crate::ops::agent::{Decide, Supervise};
use crate::wire;

pub async fn run(cli: &Cli) -> Result<u8, Error> {
    if !io::stdin().is_terminal() {
        return Err(Error::new("usage", "approving needs a person at a terminal"));
    }
    let mut exchange = cli.client().await?.start(&Supervise {}).await?;
    exchange.next().await?;
    print(b"Waiting for agents' steps. Ctrl+C stops.\n")?;
    let (steps, waiting) = watch::channel(Vec::new());
    let following = async {
        while let Received::Event(event) = exchange.next().await? {
            steps.send_replace(wire::from_json(event)?);
        }
        Ok(())
    };
    let person = Person { cli, lines: BufReader::new(tokio::io::stdin()).lines() };
    tokio::try_join!(following, person.serve(waiting)).map(|_| 0)
}

struct Person<'a> {
    cli: &'a Cli,
    lines: Lines<BufReader<Stdin>>,
}

impl Person<'_> {
    async fn serve(mut self, mut waiting: watch::Receiver<Vec<Step>>) -> Result<(), Error> {
        let mut decided = Vec::new();
        loop {
            let steps: Vec<_> = waiting
                .borrow_and_update()
                .iter()
                .filter(|step| !decided.contains(&step.id))
                .cloned()
                .collect();
            if steps.is_empty() {
                _ = waiting.changed().await;
                continue;
            }
            // An answer is for the step that was shown, even if another has since taken its place.
            for (step, decision) in self.ask(&steps).await? {
                decided.push(step);
                match self.cli.call(&Decide { step, decision, by: "hopline approve".into() }).await
                {
                    Err(error) if error.code == Error::NOT_FOUND => {
                        print(format!("{error}\n").as_bytes())?
                    }
                    outcome => outcome?,
                }
            }
        }
    }

    async fn ask(&mut self, steps: &[Step]) -> Result<Vec<(u64, Decision)>, Error> {
        let step = &steps[0];
        let safe: Vec<_> = steps.iter().filter(|step| step.risk < Risk::Destructive).collect();
        let several = safe.len() > 1 && step.risk < Risk::Destructive;
        let mut text = format!("\n{step}");
        for other in safe.iter().skip(1).filter(|_| several) {
            text += &format!("\nAlso waiting: {other}");
        }
        print(text.as_bytes())?;
        let edit = if step.script.is_some() { " [e]dit," } else { "" };
        let all = if several { format!(" run [a]ll {},", safe.len()) } else { String::new() };
        let decision = loop {
            match self
                .line(&format!("[r]un,{edit}{all} or re[j]ect? "))
                .await?
                .to_lowercase()
                .as_str()
            {
                "r" | "run" if step.risk < Risk::Destructive => {
                    break Decision::Run { confirmed: false };
                }
                "r" | "run"
                    if self.line("This cannot be undone. Type yes to run it: ").await? == "yes" =>
                {
                    break Decision::Run { confirmed: true };
                }
                "e" | "edit" if step.script.is_some() => match self.line("Run instead: ").await? {
                    script if script.is_empty() => {}
                    script => break Decision::Edit { script },
                },
                "a" | "all" if several => {
                    return Ok(safe
                        .iter()
                        .map(|step| (step.id, Decision::Run { confirmed: false }))
                        .collect());
                }
                "j" | "reject" | "n" | "no" => break Decision::Reject { note: None },
                "y" | "yes" => print(b"Type r to run it.\n")?,
                _ => {}
            }
        };
        Ok(vec![(step.id, decision)])
    }

    async fn line(&mut self, prompt: &str) -> Result<String, Error> {
        // What was typed before a question does not answer it.
        _ = tcflush(io::stdin(), QueueSelector::IFlush);
        print(prompt.as_bytes())?;
        let line = self.lines.next_line().await?;
        line.map(|line| line.trim().to_owned())
            .ok_or_else(|| Error::new("not_confirmed", "the input has ended"))
    }
}
