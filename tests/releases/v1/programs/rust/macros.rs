//! Names every field and variant of the macro records, with its type.

use cosmo_eval::Severity;
use cosmo_eval::macros::*;
use serde_json::{Map, Value};

use super::is;

pub fn of_origin(it: Origin) {
    let _: Option<Map<String, Value>> = it.span;
    let _: Option<String> = it.hygiene;
}

pub fn of_expr_kind(it: ExprKind) {
    match it {
        ExprKind::Int { value, .. } => {
            is::<String>(value);
        }
        ExprKind::Float { value, .. } => {
            is::<String>(value);
        }
        ExprKind::String { value, .. } => {
            is::<String>(value);
        }
        ExprKind::Ascii { value, .. } => {
            is::<String>(value);
        }
        ExprKind::Rune { value, .. } => {
            is::<String>(value);
        }
        ExprKind::Bool { value, .. } => {
            is::<bool>(value);
        }
        ExprKind::Unit => {}
        ExprKind::Name { path, .. } => {
            is::<Path>(path);
        }
        ExprKind::Select { receiver, field, .. } => {
            is::<Box<Expr>>(receiver);
            is::<String>(field);
        }
        ExprKind::Call { callee, args, .. } => {
            is::<Box<Expr>>(callee);
            is::<Vec<Argument>>(args);
        }
        ExprKind::BlockCall { callee, block, .. } => {
            is::<Box<Expr>>(callee);
            is::<Box<Expr>>(block);
        }
        ExprKind::Unary { op, operand, .. } => {
            is::<String>(op);
            is::<Box<Expr>>(operand);
        }
        ExprKind::Binary { op, left, right, .. } => {
            is::<String>(op);
            is::<Box<Expr>>(left);
            is::<Box<Expr>>(right);
        }
        ExprKind::Assign { op, target, value, .. } => {
            is::<String>(op);
            is::<Box<Expr>>(target);
            is::<Box<Expr>>(value);
        }
        ExprKind::TypeConstructor { r#type, .. } => {
            is::<Type>(r#type);
        }
        ExprKind::VariantConstructor { owner, variant, .. } => {
            is::<Reference>(owner);
            is::<String>(variant);
        }
        ExprKind::Local { mutable, name, r#type, init, .. } => {
            is::<bool>(mutable);
            is::<String>(name);
            is::<Option<Type>>(r#type);
            is::<Option<Box<Expr>>>(init);
        }
        ExprKind::If { condition, then, r#else, .. } => {
            is::<Box<Expr>>(condition);
            is::<Box<Expr>>(then);
            is::<Option<Box<Expr>>>(r#else);
        }
        ExprKind::Loop { condition, body, .. } => {
            is::<Option<Box<Expr>>>(condition);
            is::<Box<Expr>>(body);
        }
        ExprKind::Match { subject, arms, .. } => {
            is::<Box<Expr>>(subject);
            is::<Vec<Arm>>(arms);
        }
        ExprKind::Return { value, .. } => {
            is::<Option<Box<Expr>>>(value);
        }
        ExprKind::Break => {}
        ExprKind::Continue => {}
        ExprKind::Args { receiver, positional, named, .. } => {
            is::<Option<Box<Expr>>>(receiver);
            is::<Vec<Expr>>(positional);
            is::<Vec<Argument>>(named);
        }
        ExprKind::Block { receiver, statements, .. } => {
            is::<Option<Box<Expr>>>(receiver);
            is::<Vec<Expr>>(statements);
        }
        ExprKind::Template { tag, parts, .. } => {
            is::<Value>(tag);
            is::<Vec<TemplatePart>>(parts);
        }
        _ => {}
    }
}

pub fn of_pattern_kind(it: PatternKind) {
    match it {
        PatternKind::Wildcard => {}
        PatternKind::Binding { name, .. } => {
            is::<String>(name);
        }
        PatternKind::Variant { constructor, args, .. } => {
            is::<Constructor>(constructor);
            is::<Vec<Pattern>>(args);
        }
        PatternKind::Int { value, .. } => {
            is::<String>(value);
        }
        PatternKind::Float { value, .. } => {
            is::<String>(value);
        }
        PatternKind::String { value, .. } => {
            is::<String>(value);
        }
        PatternKind::Ascii { value, .. } => {
            is::<String>(value);
        }
        PatternKind::Rune { value, .. } => {
            is::<String>(value);
        }
        PatternKind::Bool { value, .. } => {
            is::<bool>(value);
        }
        PatternKind::Unit => {}
        _ => {}
    }
}

pub fn of_type_kind(it: TypeKind) {
    match it {
        TypeKind::Named { path, .. } => {
            is::<Path>(path);
        }
        TypeKind::Applied { base, args, .. } => {
            is::<Type>(base);
            is::<Vec<Type>>(args);
        }
        TypeKind::Ref { target, mutable, .. } => {
            is::<Type>(target);
            is::<bool>(mutable);
        }
        _ => {}
    }
}

pub fn of_declaration_kind(it: DeclarationKind) {
    match it {
        DeclarationKind::Impl { r#trait, target, methods, origin, .. } => {
            is::<Reference>(r#trait);
            is::<Reference>(target);
            is::<Vec<Function>>(methods);
            is::<Option<Value>>(origin);
        }
        DeclarationKind::Function(inner) => is::<Box<Function>>(inner),
        DeclarationKind::Class {
            name,
            type_parameters,
            fields,
            variants,
            functions,
            attributes,
            ..
        } => {
            is::<String>(name);
            is::<Vec<Value>>(type_parameters);
            is::<Vec<Field>>(fields);
            is::<Vec<Variant>>(variants);
            is::<Vec<Function>>(functions);
            is::<Vec<Attribute>>(attributes);
        }
        DeclarationKind::Value { name, mutable, r#type, init, .. } => {
            is::<String>(name);
            is::<bool>(mutable);
            is::<Option<Type>>(r#type);
            is::<Option<Box<Expr>>>(init);
        }
        DeclarationKind::Alias { name, type_parameters, r#type, .. } => {
            is::<String>(name);
            is::<Vec<Value>>(type_parameters);
            is::<Option<Type>>(r#type);
        }
        _ => {}
    }
}

pub fn of_type(it: Type) {
    match it {
        Type::Text(inner) => is::<String>(inner),
        Type::Tree(inner) => is::<Box<Node<TypeKind>>>(inner),
        _ => {}
    }
}

pub fn of_reference(it: Reference) {
    match it {
        Reference::Path(inner) => is::<Path>(inner),
        Reference::Type(inner) => is::<Type>(inner),
        _ => {}
    }
}

pub fn of_constructor(it: Constructor) {
    match it {
        Constructor::Path(inner) => is::<Path>(inner),
        Constructor::Expr(inner) => is::<Box<Expr>>(inner),
        _ => {}
    }
}

pub fn of_arm(it: Arm) {
    let _: Pattern = it.pattern;
    let _: Option<Expr> = it.body;
}

pub fn of_template_part(it: TemplatePart) {
    let _: String = it.text;
    let _: Option<Expr> = it.hole;
    let _: Option<String> = it.format;
}

pub fn of_macro_function_input(it: MacroFunctionInput) {
    let _: String = it.provider_identity;
    let _: String = it.source_package_identity;
    let _: String = it.invocation_identity;
    let _: Option<Expr> = it.payload;
    let _: Option<Target> = it.target;
    let _: Option<SelectedTrait> = it.selected_trait;
    let _: Option<Value> = it.cxx_context;
}

pub fn of_macro_function_output(it: MacroFunctionOutput) {
    let _: Vec<Declaration> = it.generated_declarations;
    let _: Option<Expr> = it.generated_expr;
    let _: Vec<Attribute> = it.consumed_attributes;
    let _: Vec<MacroDiagnostic> = it.diagnostics;
    let _: Vec<String> = it.generated_source_summary;
    let _: Vec<String> = it.native_support_bindings;
}

pub fn of_target(it: Target) {
    let _: TargetKind = it.kind;
    let _: String = it.name;
    let _: Path = it.module_path;
    let _: Option<String> = it.visibility;
    let _: Vec<Value> = it.type_parameters;
    let _: Vec<Field> = it.fields;
    let _: Vec<Variant> = it.variants;
    let _: Vec<Function> = it.functions;
    let _: Vec<Attribute> = it.attributes;
    let _: Option<String> = it.doc;
}

pub fn of_field(it: Field) {
    let _: Option<String> = it.name;
    let _: Type = it.r#type;
    let _: Option<Expr> = it.default;
    let _: Vec<Attribute> = it.attributes;
    let _: Option<String> = it.visibility;
    let _: Option<String> = it.doc;
}

pub fn of_variant(it: Variant) {
    let _: String = it.name;
    let _: Vec<Field> = it.fields;
    let _: Vec<Attribute> = it.attributes;
    let _: Option<String> = it.doc;
}

pub fn of_function(it: Function) {
    let _: String = it.name;
    let _: Vec<Parameter> = it.params;
    let _: Option<Type> = it.return_type;
    let _: Option<Expr> = it.body;
    let _: Vec<Attribute> = it.attributes;
    let _: Option<String> = it.visibility;
}

pub fn of_parameter(it: Parameter) {
    let _: String = it.name;
    let _: Option<Type> = it.r#type;
    let _: Option<Expr> = it.default;
}

pub fn of_attribute(it: Attribute) {
    let _: Path = it.path;
    let _: Vec<Argument> = it.args;
    let _: Option<Value> = it.id;
}

pub fn of_argument(it: Argument) {
    let _: Option<String> = it.name;
    let _: Expr = it.value;
}

pub fn of_selected_trait(it: SelectedTrait) {
    let _: String = it.identity;
    let _: Path = it.path;
    let _: Vec<Function> = it.requirements;
}

pub fn of_macro_diagnostic(it: MacroDiagnostic) {
    let _: Option<Severity> = it.severity;
    let _: Option<String> = it.code;
    let _: String = it.message;
    let _: Vec<MacroNote> = it.notes;
}

pub fn of_macro_note(it: MacroNote) {
    let _: String = it.message;
}

pub fn of_target_kind(it: TargetKind) {
    match it {
        TargetKind::Class => {}
        TargetKind::Function => {}
        TargetKind::Field => {}
        TargetKind::Variant => {}
        TargetKind::Expression => {}
        _ => {}
    }
}
