//! `cosmo-eval schema`: JSON Schemas, generated from the types.

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, schema_for};

use super::arguments::Record;
use super::{Exit, ui};
use crate::macros::{MacroFunctionInput, MacroFunctionOutput};

pub fn run(record: Option<Record>) -> Exit {
    let named = |record: &Record| {
        Some((record.to_possible_value()?.get_name().to_owned(), schema(*record).to_value()))
    };
    match record {
        Some(record) => ui::json(&schema(record)),
        None => {
            ui::json(&serde_json::Map::from_iter(Record::value_variants().iter().filter_map(named)))
        }
    }
    Exit::Success
}

fn schema(record: Record) -> Schema {
    match record {
        Record::Request => schema_for!(crate::CosmoEvalRequest),
        Record::Result => as_written::<crate::CosmoEvalResult>(),
        Record::MacroInput => schema_for!(MacroFunctionInput),
        Record::MacroOutput => schema_for!(MacroFunctionOutput),
        Record::Config => schema_for!(crate::config::Config),
        Record::Case => schema_for!(super::cases::Case),
        Record::Options => schema_for!(crate::Options),
        Record::WarmReport => as_written::<crate::WarmReport>(),
        Record::Provider => as_written::<crate::ProviderInfo>(),
    }
}

/// For records that only we write, in which a field that is always present is required.
fn as_written<T: JsonSchema>() -> Schema {
    SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>()
}
