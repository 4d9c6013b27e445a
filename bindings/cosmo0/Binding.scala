package cosmo0
package cosmoeval

import scala.collection.mutable
import scala.scalajs.js

/** Type-checks a package with the macros that it and its dependencies declare. */
object Binding:
  /** An open evaluator sees edits, and does not keep Node alive. */
  private val evaluators = mutable.Map.empty[String, Evaluator]

  private[cosmoeval] def evaluatorFor(root: String): Evaluator =
    evaluators.getOrElseUpdate(root, Evaluator(record("workingDirectory" -> root)))

  /** Stands where the package pipeline would run the typer with no macros. */
  def check(root: String, module: UntypedModule, profile: CheckerProfile): Result[TypedModule] =
    open(root) match
      case Left(error) => Result.failure(Phase.Check, List(error))
      case Right((evaluator, declared)) =>
        val expander = Expander(evaluator, module)
        val providers = declared.map(Provider(_, expander))
        new MlttTyper(
          module,
          StandardGenericDescriptors.all,
          profile,
          MacroExpressionProviderRegistry(providers.flatMap(_.expressionEntries)),
          MacroDeriveProviderRegistry(providers.flatMap(_.deriveEntries)),
        ).check()

  private def open(root: String): Either[Diagnostic, (Evaluator, List[Record])] =
    try
      val evaluator = evaluatorFor(root)
      Right((evaluator, evaluator.providers().toList))
    catch
      case error: js.JavaScriptException =>
        val code = "cosmo.eval.invalid-config"
        Left(Diagnostic(Phase.Check, DiagnosticSeverity.Error, code, error.getMessage))

/** One `[provider.NAME]`, offered in each way that its `kind` allows. */
private final class Provider(declared: Record, expander: Expander):
  private val name = declared.identity.asText

  private def isOfferedAs(kind: String): Boolean =
    declared.kind.present.fold(kind != "method")(_.asText == kind)

  def expressionEntries: List[MacroExpressionProviderEntry] =
    import MacroExpressionProviderBinding.*
    val provider = new CompilerHostedExpressionProvider:
      def id: String = name
      def evaluate(input: MacroFunctionInput): MacroFunctionOutput = expander.expand(input)
    val receiver = declared.receiver.present.fold("")(_.asText)
    val bindings = List(
      "free" -> Free(name),
      "block" -> Block(name),
      "template" -> Template(name),
      "method" -> Method(receiver, name.split('.').last),
    )
    for (kind, binding) <- bindings if isOfferedAs(kind)
    yield MacroExpressionProviderEntry(binding, provider)

  def deriveEntries: List[MacroDeriveProviderEntry] =
    val provider = new CompilerHostedDeriveProvider:
      def id: String = name
      def evaluate(input: MacroFunctionInput): MacroFunctionOutput = expander.expand(input)
    if isOfferedAs("derive") then List(MacroDeriveProviderEntry(name, provider)) else Nil

/** Expands the macros of one compilation. */
private final class Expander(evaluator: Evaluator, module: UntypedModule):
  private val missingSpans = MissingSpans(module)
  private val shownWarnings = mutable.Set.empty[String]

  def expand(input: MacroFunctionInput): MacroFunctionOutput =
    val spans = Spans(missingSpans)
    val encoder = Encoder(spans)
    val result = evaluator.evaluateSync(
      record(
        "compilerId" -> "cosmo0",
        "providerIdentity" -> input.providerIdentity,
        "serializedInput" -> js.JSON.stringify(encoder.input(input)),
        "outputKind" -> "cosmo0",
      ),
    )
    val site = missingSpans.repaired(input.span)
    // cosmo0 fails a macro for any diagnostic, so it is given only the errors.
    val (errors, warnings) = result.diagnostics.asList.partition(_.severity.asText == "error")
    for warning <- warnings.map(_.rendered.asText) if shownWarnings.add(warning) do
      js.Dynamic.global.console.error(warning)
    if errors.nonEmpty then
      MacroFunctionOutput(Nil, None, Nil, errors.map(diagnostic(_, spans, site)), Nil)
    else Decoder(spans, encoder.attributes).output(js.JSON.parse(result.serializedOutput.asText), site)

  /** A place outside Cosmo code, such as one in the provider's source, is told in the message. */
  private def diagnostic(error: Record, spans: Spans, site: SourceSpan): Diagnostic =
    def placed(remark: Record): String =
      val place = remark.span.present.map(it => s"${it.file}:${it.line}:${it.column}: ")
      place.getOrElse("") + remark.message.asText
    val span = spans.decode(error.span)
    val message = if span.isEmpty then placed(error) else error.message.asText
    val lines = message :: error.notes.asList.map(placed)
    val severity = DiagnosticSeverity.Error
    Diagnostic(Phase.Check, severity, error.code.asText, lines.mkString("\n  "), span.orElse(Some(site)))
