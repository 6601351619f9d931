//! What `tests/plugins/echo` does, for Extism.

use extism_pdk::{FnResult, Json, plugin_fn};
use serde_json::Value;

#[plugin_fn]
pub fn echo(Json(mut arguments): Json<Value>) -> FnResult<Json<Value>> {
    Ok(Json(arguments["value"].take()))
}
