package cosmo0
package cosmoeval

/** Reads one macro's output, which cosmo-eval has validated and put in the forms of cosmo0's tree.
  * A node without a span has that of the node around it.
  */
private final class Decoder(spans: Spans, attributes: IndexedSeq[UntypedMacroAttribute]):
  def output(output: Record, site: SourceSpan): MacroFunctionOutput =
    MacroFunctionOutput(
      output.generatedDeclarations.asList.map(implementation(_, site)),
      output.generatedExpr.present.map(it => MacroExpr.UntypedSource(expression(it, site))),
      output.consumedAttributes.asList.map(it => attributes(it.id.asInt)),
      Nil,
      output.generatedSourceSummary.asList.map(_.asText),
      output.nativeSupportBindings.asList.map(_.asText),
    )

  private def spanOf(node: Record, around: SourceSpan): SourceSpan =
    spans.decode(node.span).getOrElse(around)

  private def path(names: Record, span: SourceSpan): UntypedPath =
    UntypedPath(names.asList.map(_.asText), span)

  private def implementation(node: Record, site: SourceSpan): GeneratedDeclaration =
    val methods = node.methods.asList.map(method(_, site))
    val impl = UntypedImpl(path(node.`trait`, site), path(node.target, site), methods, site)
    GeneratedDeclaration.TraitImplementationAttachment(impl, site)

  private def method(node: Record, around: SourceSpan): UntypedFunction =
    val span = spanOf(node, around)
    val params = node.params.asList.map { it =>
      val default = it.default.present.map(expression(_, span))
      UntypedParam(it.name.asText, it.`type`.present.map(typeTree(_, span)), default, span)
    }
    val result = node.returnType.present.map(typeTree(_, span))
    UntypedFunction(node.name.asText, params, result, Some(expression(node.body, span)), span)

  private def item(node: Record, around: SourceSpan): UntypedBlockItem =
    val span = spanOf(node, around)
    node.kind.asText match
      case "statement"  => UntypedExprStmt(expression(node.value, span), span)
      case "localAlias" => UntypedCompileTimeIntAlias(node.name.asText, expression(node.value, span), span)
      case "local" =>
        val kind = if node.mutable.isTrue then UntypedValueKind.Var else UntypedValueKind.Val
        val declared = node.`type`.present.map(typeTree(_, span))
        UntypedLocal(kind, node.name.asText, declared, node.init.present.map(expression(_, span)), span)
      case _ => expression(node, around)

  private def block(node: Record, around: SourceSpan): UntypedBlock =
    val span = spanOf(node, around)
    UntypedBlock(node.statements.asList.map(item(_, span)), span)

  private def expression(node: Record, around: SourceSpan): UntypedExpr =
    val span = spanOf(node, around)
    def part(field: Record): UntypedExpr = expression(field, span)
    def loop(condition: UntypedLoopCondition): UntypedExpr =
      UntypedLoop(Nil, condition, part(node.body), Nil, span)
    node.kind.asText match
      case "unit"     => UntypedUnitLiteral(span)
      case "break"    => UntypedBreak(span)
      case "continue" => UntypedContinue(span)
      case "name"     => UntypedName(path(node.path, span), span)
      case "select"   => UntypedSelect(part(node.receiver), node.field.asText, span)
      case "unary"    => UntypedUnary(node.op.asText, part(node.operand), span)
      case "binary"   => UntypedBinary(node.op.asText, part(node.left), part(node.right), span)
      case "assign"   => UntypedAssign(part(node.target), part(node.value), node.op.asText, span)
      case "return"   => UntypedReturn(part(node.value), span)
      case "block"    => block(node, span)
      case "call"     => UntypedCall(part(node.callee), node.args.asList.map(argument(_, span)), span)
      case "blockCall"       => UntypedBlockCall(part(node.callee), block(node.block, span), span)
      case "typeConstructor" => UntypedTypeConstructor(typeTree(node.`type`, span), span)
      case "variantConstructor" =>
        UntypedVariantConstructor(typeTree(node.owner, span), node.variant.asText, span)
      case "if" =>
        UntypedIf(part(node.condition), part(node.`then`), node.`else`.present.map(part), span)
      case "loop" =>
        val condition = node.condition.present.map(it => UntypedLoopCondition.SourceCondition(part(it)))
        loop(condition.getOrElse(UntypedLoopCondition.Always(span)))
      case "for" => loop(UntypedLoopCondition.ForEach(node.name.asText, part(node.iterable), span))
      case "match" => UntypedMatch(part(node.subject), node.arms.asList.map(arm(_, span)), span)
      case "template" =>
        UntypedTemplate(path(node.tag, span), node.parts.asList.map(templatePart(_, span)), span)
      case _ => literal(node, span)

  private def literal(node: Record, span: SourceSpan): UntypedExpr & UntypedPattern =
    node.kind.asText match
      case "int"    => UntypedIntLiteral(BigInt(node.value.asText), span)
      case "float"  => UntypedFloatLiteral(BigDecimal(node.value.asText), span)
      case "string" => UntypedStringLiteral(node.value.asText, span)
      case "ascii"  => UntypedAsciiLiteral(node.value.asText, span)
      case "rune"   => UntypedRuneLiteral(node.value.asText, span)
      case "bool"   => UntypedBoolLiteral(node.value.isTrue, span)
      case other    => sys.error(s"cosmo-eval gave a node of kind $other, so update its binding")

  private def argument(node: Record, around: SourceSpan): UntypedCallArg =
    val value = expression(node.value, spanOf(node, around))
    val span = spanOf(node, value.span)
    node.name.present match
      case Some(name) => UntypedCallArg.Named(name.asText, value, span)
      case None       => UntypedCallArg.Positional(value, span)

  private def templatePart(node: Record, around: SourceSpan): UntypedTemplatePart =
    val span = spanOf(node, around)
    val format = node.format.present.map(_.asText)
    val hole = node.hole.present.map(it => UntypedTemplateHole(expression(it, span), format, span))
    UntypedTemplatePart(node.text.present.fold("")(_.asText), hole, span)

  private def arm(node: Record, around: SourceSpan): UntypedMatchArm =
    val span = spanOf(node, around)
    UntypedMatchArm(pattern(node.pattern, span), node.body.present.map(expression(_, span)), span)

  private def pattern(node: Record, around: SourceSpan): UntypedPattern =
    val span = spanOf(node, around)
    node.kind.asText match
      case "wildcard" => UntypedWildcardPattern(span)
      case "binding"  => UntypedBindingPattern(node.name.asText, span)
      case "variant" =>
        val args = node.args.asList.map(pattern(_, span))
        UntypedVariantPattern(expression(node.selectDynamic("constructor"), span), args, span)
      case _ => literal(node, span)

  private def typeTree(node: Record, around: SourceSpan): UntypedType =
    val span = spanOf(node, around)
    node.kind.asText match
      case "ref" => UntypedRefType(typeTree(node.target, span), node.mutable.isTrue, span)
      case "applied" =>
        UntypedAppliedType(path(node.base.path, span), node.args.asList.map(typeTree(_, span)), span)
      case _ => UntypedNamedType(path(node.path, span), span)
