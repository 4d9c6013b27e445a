package cosmo0
package cosmoeval

import scala.collection.mutable
import scala.scalajs.js

/** Writes one macro's input as cosmo-eval's records. */
private final class Encoder(spans: Spans):
  private val numbered = mutable.ArrayBuffer.empty[UntypedMacroAttribute]

  /** Each attribute that was written, by its `id`. */
  def attributes: IndexedSeq[UntypedMacroAttribute] = numbered.toIndexedSeq

  def input(input: MacroFunctionInput): Record =
    placed(
      input.span,
      "providerIdentity" -> input.providerIdentity,
      "sourcePackageIdentity" -> input.sourcePackageIdentity,
      "invocationIdentity" -> input.invocationIdentity,
      "payload" -> optional(input.payload)(payload),
      "target" -> target(input.target),
      "selectedTrait" -> optional(input.selectedTrait)(selectedTrait),
    )

  private def placed(span: SourceSpan, fields: (String, js.Any)*): Record =
    val encoded = record(fields*)
    encoded.span = spans.encode(span)
    encoded

  private def node(kind: String, span: SourceSpan, fields: (String, js.Any)*): Record =
    val encoded = placed(span, fields*)
    encoded.kind = kind
    encoded

  /** Its `modulePath` is left out, since that is the name of a file which cosmo0 makes up. */
  private def target(target: MacroReflectionTarget): Record =
    if target.kind == MacroReflectionTargetKind.Expression then
      node("expression", target.span, "name" -> target.name)
    else
      node(
        target.kind.toString.toLowerCase,
        target.span,
        "name" -> target.name,
        "visibility" -> MacroStableDisplay.visibility(target.visibility),
        "attributes" -> listed(target.attributes)(attribute),
        "fields" -> listed(target.fields)(field),
        "variants" -> listed(target.variants)(variant),
        "functions" -> listed(target.functions)(function),
      )

  private def field(field: MacroReflectionField): Record =
    placed(
      field.span,
      "name" -> field.name,
      "type" -> field.ty,
      "default" -> optional(field.default)(payload),
      "visibility" -> MacroStableDisplay.visibility(field.visibility),
      "attributes" -> listed(field.attributes)(attribute),
    )

  private def variant(variant: MacroReflectionVariant): Record =
    placed(
      variant.span,
      "name" -> variant.name,
      "fields" -> listed(variant.fields)(it =>
        placed(it.span, "name" -> optional(it.name)(name => name), "type" -> it.ty),
      ),
      "attributes" -> listed(variant.attributes)(attribute),
    )

  private def function(function: MacroReflectionFunction): Record =
    placed(
      function.span,
      "name" -> function.name,
      "params" -> texts(function.params),
      "returnType" -> optional(function.returnType)(text => text),
      "visibility" -> MacroStableDisplay.visibility(function.visibility),
      "attributes" -> listed(function.attributes)(attribute),
    )

  private def selectedTrait(selected: MacroSelectedTrait): Record =
    placed(
      selected.span,
      "identity" -> selected.identity,
      "path" -> texts(selected.path.parts),
      "requirements" -> listed(selected.requirements)(it =>
        placed(
          it.span,
          "name" -> it.name,
          "params" -> texts(it.params),
          "returnType" -> it.returnType,
          "receiver" -> optional(it.receiver)(text => text),
        ),
      ),
    )

  private def attribute(attribute: UntypedMacroAttribute): Record =
    import UntypedMacroAttributeValue.*
    def value(argument: UntypedMacroAttributeArg): UntypedExpr = argument.value match
      case StringValue(value) => UntypedStringLiteral(value, argument.span)
      case IntValue(value)    => UntypedIntLiteral(value, argument.span)
      case BoolValue(value)   => UntypedBoolLiteral(value, argument.span)
      case PathValue(path)    => UntypedName(path, argument.span)
    numbered += attribute
    placed(
      attribute.span,
      "id" -> (numbered.length - 1),
      "path" -> texts(attribute.path.parts),
      "args" -> listed(attribute.args)(it => argument(it.name, value(it), it.span)),
    )

  private def argument(name: Option[String], value: UntypedExpr, span: SourceSpan): Record =
    placed(span, "name" -> optional(name)(text => text), "value" -> item(value))

  private def payload(payload: MacroExpr): Record = payload match
    case MacroExpr.UntypedSource(value)       => item(value)
    case MacroExpr.Block(block)               => item(block)
    case MacroExpr.Template(tag, parts, span) => item(UntypedTemplate(tag, parts, span))
    case MacroExpr.TypedArtifact(_, span)     => node("typed", span)
    case MacroExpr.Args(receiver, positional, named, span) =>
      node(
        "args",
        span,
        "receiver" -> optional(receiver)(item),
        "positional" -> listed(positional)(item),
        "named" -> listed(named)(it => argument(Some(it.name), it.value, it.span)),
      )

  private def item(source: UntypedBlockItem): Record =
    def as(kind: String, fields: (String, js.Any)*): Record = node(kind, source.span, fields*)
    source match
      case it: UntypedIntLiteral    => as("int", "value" -> it.value.toString)
      case it: UntypedFloatLiteral  => as("float", "value" -> it.value.toString)
      case it: UntypedStringLiteral => as("string", "value" -> it.value)
      case it: UntypedAsciiLiteral  => as("ascii", "value" -> it.value)
      case it: UntypedRuneLiteral   => as("rune", "value" -> it.value)
      case it: UntypedBoolLiteral   => as("bool", "value" -> it.value)
      case _: UntypedUnitLiteral    => as("unit")
      case _: UntypedBreak          => as("break")
      case _: UntypedContinue       => as("continue")
      case it: UntypedName          => as("name", "path" -> texts(it.path.parts))
      case it: UntypedSelect        => as("select", "receiver" -> item(it.recv), "field" -> it.field)
      case it: UntypedUnary         => as("unary", "op" -> it.op, "operand" -> item(it.expr))
      case it: UntypedReturn        => as("return", "value" -> item(it.value))
      case it: UntypedExprStmt      => as("statement", "value" -> item(it.expr))
      case it: UntypedBlock         => as("block", "statements" -> listed(it.items)(item))
      case it: UntypedTypeConstructor => as("typeConstructor", "type" -> typeTree(it.ty))
      case it: UntypedVariantConstructor =>
        as("variantConstructor", "owner" -> typeTree(it.owner), "variant" -> it.variant)
      case it: UntypedCall =>
        as("call", "callee" -> item(it.callee), "args" -> listed(it.args)(callArgument))
      case it: UntypedBlockCall =>
        as("blockCall", "callee" -> item(it.callee), "block" -> item(it.block))
      case it: UntypedBinary =>
        as("binary", "op" -> it.op, "left" -> item(it.left), "right" -> item(it.right))
      case it: UntypedAssign =>
        as("assign", "op" -> it.op, "target" -> item(it.target), "value" -> item(it.value))
      case it: UntypedIf =>
        val otherwise = optional(it.elseExp)(item)
        as("if", "condition" -> item(it.cond), "then" -> item(it.thenExp), "else" -> otherwise)
      case it: UntypedMatch =>
        as("match", "subject" -> item(it.scrut), "arms" -> listed(it.arms)(arm))
      case it: UntypedTemplate =>
        as("template", "tag" -> texts(it.tag.parts), "parts" -> listed(it.parts)(templatePart))
      case it: UntypedCompileTimeIntAlias =>
        as("localAlias", "name" -> it.name, "value" -> item(it.value))
      case it: UntypedLocal =>
        as(
          "local",
          "mutable" -> (it.kind == UntypedValueKind.Var),
          "name" -> it.name,
          "type" -> optional(it.ty)(typeTree),
          "init" -> optional(it.init)(item),
        )
      case it: UntypedLoop =>
        val body = "body" -> item(it.body)
        it.condition match
          case UntypedLoopCondition.Always(_) => as("loop", body)
          case UntypedLoopCondition.SourceCondition(condition) =>
            as("loop", "condition" -> item(condition), body)
          case UntypedLoopCondition.ForEach(name, iterable, _) =>
            as("for", "name" -> name, "iterable" -> item(iterable), body)

  private def callArgument(source: UntypedCallArg): Record = source match
    case UntypedCallArg.Positional(value, span)  => argument(None, value, span)
    case UntypedCallArg.Named(name, value, span) => argument(Some(name), value, span)

  private def templatePart(part: UntypedTemplatePart): Record =
    placed(
      part.hole.fold(part.span)(_.span),
      "text" -> part.text,
      "hole" -> optional(part.hole)(hole => item(hole.value)),
      "format" -> optional(part.hole.flatMap(_.format))(text => text),
    )

  private def arm(arm: UntypedMatchArm): Record =
    placed(arm.span, "pattern" -> pattern(arm.pat), "body" -> optional(arm.body)(item))

  private def pattern(source: UntypedPattern): Record = source match
    case literal: UntypedExpr              => item(literal)
    case UntypedWildcardPattern(span)      => node("wildcard", span)
    case UntypedBindingPattern(name, span) => node("binding", span, "name" -> name)
    case UntypedVariantPattern(constructor, args, span) =>
      node("variant", span, "constructor" -> item(constructor), "args" -> listed(args)(pattern))

  private def typeTree(source: UntypedType): Record = source match
    case UntypedNamedType(path, span) => node("named", span, "path" -> texts(path.parts))
    case UntypedRefType(target, isMutable, span) =>
      node("ref", span, "target" -> typeTree(target), "mutable" -> isMutable)
    case UntypedAppliedType(base, args, span) =>
      val named = typeTree(UntypedNamedType(base, base.span))
      node("applied", span, "base" -> named, "args" -> listed(args)(typeTree))
