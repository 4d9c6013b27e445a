package cosmo0
package cosmoeval

import scala.collection.mutable
import scala.scalajs.js

/** The spans that one call's input has. Its output can name no others. */
private final class Spans(missing: MissingSpans):
  private val sent = mutable.Map.empty[String, SourceSpan]

  def encode(original: SourceSpan): Record =
    val span = missing.repaired(original)
    val encoded = record(
      "file" -> span.fileName,
      "line" -> span.start.line,
      "column" -> span.start.column,
      "endLine" -> span.end.line,
      "endColumn" -> span.end.column,
    )
    sent(key(encoded)) = span
    encoded

  def decode(span: Record): Option[SourceSpan] = span.present.flatMap(it => sent.get(key(it)))

  private def key(span: Record): String =
    s"${span.line}:${span.column}:${span.endLine}:${span.endColumn}:${span.file}"

/** cosmo0's parser gives calls, operators and attributes an empty span at line 1. Each of those
  * gets the span of its first part that has one, or else that of the node around it.
  */
private final class MissingSpans(module: UntypedModule):
  /** A JavaScript map tells equal spans apart by identity. */
  private lazy val replacements: js.Map[SourceSpan, SourceSpan] =
    val found = js.Map.empty[SourceSpan, SourceSpan]
    visit(module.decls, None, found)
    found

  def repaired(span: SourceSpan): SourceSpan =
    if isEmpty(span) then replacements.getOrElse(span, span) else span

  private def isEmpty(span: SourceSpan): Boolean = span.end.offset == 0

  /** Returns the first span in `node` that is not empty. */
  private def visit(
      node: Any,
      around: Option[SourceSpan],
      found: js.Map[SourceSpan, SourceSpan],
  ): Option[SourceSpan] =
    node match
      case _: SourceSpan  => None
      case items: List[?] => items.flatMap(visit(_, around, found)).headOption
      case product: Product =>
        val parts = product.productIterator.toList
        val (empty, own) = parts.collect { case span: SourceSpan => span }.partition(isEmpty)
        val first = visit(parts, own.headOption.orElse(around), found)
        for span <- empty; replacement <- first.orElse(around) do found(span) = replacement
        own.headOption.orElse(first)
      case _ => None
