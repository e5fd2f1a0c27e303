//! The tools. Each is a type: its fields are its parameters, and its comments are what a model reads.
//!
//! Those that Pi has too keep Pi's names, parameters and limits.

mod command;
mod files;
mod history;
pub(crate) mod jobs;
mod monitor;
mod search;
mod status;
mod terminal;

use hopline_workspace::Error;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Call, Reply};

/// The most that a tool can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Nature {
    ReadOnly,
    Destructive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Map<String, Value>,
    pub nature: Nature,
}

pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send {
    const NAME: &str;
    const NATURE: Nature;

    fn run(self, call: &Call) -> impl Future<Output = Result<Reply, Error>> + Send;
}

macro_rules! tools {
    ($($tool:ty,)*) => {
        pub fn definitions() -> Vec<Definition> {
            vec![$(define::<$tool>(),)*]
        }

        pub(crate) async fn run(call: &Call, name: &str, arguments: Value) -> Result<Reply, Error> {
            match name {
                $(<$tool>::NAME => Box::pin(parse::<$tool>(arguments)?.run(call)).await,)*
                _ => Err(Error::new(Error::INVALID, format!("there is no tool {name:?}"))),
            }
        }
    };
}

tools! {
    status::Status,
    status::Acknowledge,
    files::Read,
    files::Write,
    files::Edit,
    search::Ls,
    search::Find,
    search::Grep,
    command::Bash,
    command::Run,
    command::FullOutput,
    jobs::Start,
    jobs::List,
    jobs::Output,
    jobs::Kill,
    history::List,
    history::Output,
    terminal::Start,
    terminal::Send,
    terminal::Read,
    terminal::List,
    terminal::Close,
    monitor::Start,
    monitor::Events,
}

fn define<T: Tool>() -> Definition {
    let mut settings = SchemaSettings::draft07();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let schema = settings.with_transform(schemars::transform::RecursiveTransform(simplify));
    let mut schema = schema.into_generator().into_root_schema_for::<T>();
    let mut parameters = std::mem::take(schema.ensure_object());
    parameters.remove("title");
    parameters.entry("properties").or_insert_with(|| Map::new().into());
    let description = parameters.remove("description").unwrap_or_default();
    let description = description.as_str().unwrap_or_default().replace('\n', " ");
    Definition { name: T::NAME.to_owned(), description, parameters, nature: T::NATURE }
}

/// Some providers take neither a list of types nor Rust's number formats.
fn simplify(schema: &mut schemars::Schema) {
    schema.remove("format");
    if let Some(Value::Array(types)) = schema.get("type") {
        let first = types.first().cloned().unwrap_or_default();
        schema.insert("type".into(), first);
    }
}

fn parse<T: Tool>(arguments: Value) -> Result<T, Error> {
    let arguments = if arguments.is_null() { Map::new().into() } else { arguments };
    serde_json::from_value(arguments).map_err(|error| {
        Error::new(Error::INVALID, format!("the arguments of {}: {error}", T::NAME))
    })
}

/// A time limit that a model gave.
fn seconds(seconds: f64) -> Result<std::time::Duration, Error> {
    // Far enough to mean "no limit", and near enough to be added to a time.
    std::time::Duration::try_from_secs_f64(seconds.min(1e9))
        .map_err(|_| Error::new(Error::INVALID, format!("{seconds} is not a number of seconds")))
}
