//! A waiting step as an MCP form, and the form's answer as a decision.

use hopline_agent::approval::{Decision, Step};
use hopline_workspace::risk::Risk;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
};
use serde_json::Value;

const INSTEAD: &str = "instead";
const CONFIRM: &str = "confirm";

pub fn of(step: &Step) -> ElicitRequest {
    let mut form = ElicitationSchema::builder();
    if step.script.is_some() {
        form =
            form.optional_string_with(INSTEAD, |field| field.title("Run this instead (optional)"));
    }
    if step.risk == Risk::Destructive {
        form = form.required_bool_with(CONFIRM, |field| {
            field.title("This cannot be undone. Run it anyway")
        });
    }
    let (message, requested_schema) = (step.to_string(), form.build_unchecked());
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    })
}

/// Anything but a clear yes is a rejection.
pub fn decision(step: &Step, response: Option<Value>) -> Decision {
    let response =
        response.and_then(|response| serde_json::from_value::<ElicitResult>(response).ok());
    let Some(accepted) = response.filter(|response| response.action == ElicitationAction::Accept)
    else {
        return Decision::Reject { note: None };
    };
    let form = accepted.content.unwrap_or_default();
    let confirmed = form[CONFIRM] == true;
    match form[INSTEAD].as_str().filter(|script| !script.trim().is_empty() && step.script.is_some())
    {
        Some(script) => Decision::Edit { script: script.to_owned() },
        None if confirmed || step.risk < Risk::Destructive => Decision::Run { confirmed },
        None => Decision::Reject { note: Some("it was not confirmed".into()) },
    }
}
