//! `cosmo-eval schema`: JSON Schemas, generated from the types.

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, schema_for};

use super::arguments::SchemaName;
use super::{Exit, ui};
use crate::wire::macros::{MacroFunctionInput, MacroFunctionOutput};

pub fn run(record: Option<SchemaName>) -> Exit {
    let named = |record: &SchemaName| {
        Some((record.to_possible_value()?.get_name().to_owned(), schema(*record).to_value()))
    };
    match record {
        Some(record) => ui::json(&schema(record)),
        None => ui::json(&serde_json::Map::from_iter(
            SchemaName::value_variants().iter().filter_map(named),
        )),
    }
    Exit::Success
}

fn schema(record: SchemaName) -> Schema {
    match record {
        SchemaName::Request => schema_for!(crate::CosmoEvalRequest),
        SchemaName::Result => as_written::<crate::CosmoEvalResult>(),
        SchemaName::MacroInput => schema_for!(MacroFunctionInput),
        SchemaName::MacroOutput => schema_for!(MacroFunctionOutput),
        SchemaName::Config => schema_for!(crate::resolve::config::Config),
        SchemaName::Case => schema_for!(super::cases::Case),
        SchemaName::TextCase => schema_for!(super::cases::TextCase),
        SchemaName::Options => schema_for!(crate::Options),
        SchemaName::WarmReport => as_written::<crate::WarmReport>(),
        SchemaName::Progress => as_written::<crate::Progress>(),
        SchemaName::Provider => as_written::<crate::ProviderInfo>(),
    }
}

/// For records that only we write, in which a field that is always present is required.
fn as_written<T: JsonSchema>() -> Schema {
    SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>()
}
