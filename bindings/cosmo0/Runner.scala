package cosmo0
package cosmoeval

import scala.scalajs.js
import scala.scalajs.js.annotation.{JSExport, JSExportTopLevel}

/** Evaluates the requests of cosmo0's probe and of its call graph, for the package in `root`. */
@JSExportTopLevel("CosmoEvalRunner")
final class Runner(root: String)
    extends Cosmo0CteCompileProbeRunner
    with Cosmo0CteFunctionCallGraphRunner:

  def evaluate(request: CosmoEvalRequest): Cosmo0CteCompileProbeEvalOutcome =
    try
      val answer = Binding.evaluatorFor(root).evaluateSync(request.stableJson)
      Cosmo0CteCompileProbeEvalOutcome.Completed(result(answer))
    catch
      case error: js.JavaScriptException =>
        Cosmo0CteCompileProbeEvalOutcome.Unavailable(error.getMessage)

  /** For JavaScript: the value that the probe gives the alias `x`, or else its diagnostics. */
  @JSExport
  def probe(source: String): String =
    val options = Cosmo0CteCompileProbeOptions(enabled = true, Some(Runner.usualToolchain))
    shown(Cosmo0CteCompileProbe.check(source, options, this))(_.aliasValue("x"))

  /** For JavaScript: the value of a call in the call graph, or else its diagnostics. */
  @JSExport
  def call(source: String, function: String, arguments: js.Array[Int]): String =
    val entry = Cosmo0CteFunctionCallGraphEntry(function, arguments.toList.map(BigInt(_)))
    val options = Cosmo0CteFunctionCallGraphOptions(true, List(entry), Some(Runner.usualToolchain))
    shown(Cosmo0CteFunctionCallGraph.check(source, options, this))(_.resultValue(function))

  private def shown[A](checked: Result[A])(valueIn: A => Option[BigInt]): String =
    checked.value.flatMap(valueIn).fold(checked.diagnostics.map(_.message).mkString("\n"))(_.toString)

  private def result(answer: Record): CosmoEvalResult =
    val (cache, captured) = (answer.cacheSummary, answer.capturedOutput)
    CosmoEvalResult(
      CosmoEvalStatus.values.find(_.id == answer.status.asText).getOrElse(CosmoEvalStatus.Failed),
      answer.diagnostics.asList.map(it => CosmoEvalDiagnostic(severity(it), it.code.asText, it.message.asText)),
      answer.serializedOutput.present.map(_.asText),
      answer.requestedCppFacts.asList.map(it => if js.typeOf(it) == "string" then it.asText else js.JSON.stringify(it)),
      answer.supportBindingMetadata.asList.map(_.asText),
      answer.artifacts.asList.map(it => CosmoEvalArtifactSummary(it.kind.asText, it.path.asText, it.digest.asText)),
      CosmoEvalCacheSummary(
        cache.keyId.asText,
        CosmoEvalCacheState.values.find(_.id == cache.state.asText).getOrElse(CosmoEvalCacheState.Unknown),
        cache.artifactPath.asText,
        cache.message.asText,
      ),
      CosmoEvalCapturedOutputSummary(
        captured.stdoutBytes.asInt,
        captured.stderrBytes.asInt,
        captured.stdoutPreview.asText,
        captured.stderrPreview.asText,
      ),
    )

  private def severity(diagnostic: Record): DiagnosticSeverity = diagnostic.severity.asText match
    case "error"   => DiagnosticSeverity.Error
    case "warning" => DiagnosticSeverity.Warning
    case _         => DiagnosticSeverity.Info

object Runner:
  /** It selects nothing, so cosmo-eval chooses Clang as it does for macros. */
  val usualToolchain: CosmoEvalToolchainIdentity =
    CosmoEvalToolchainIdentity("", "", "", "", "", false, "", "", None)
