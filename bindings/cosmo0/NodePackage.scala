package cosmo0.cosmoeval

import scala.scalajs.js
import scala.scalajs.js.annotation.JSImport

/** A record of cosmo-eval's contract. */
private type Record = js.Dynamic

/** The part of the `cosmo-eval` Node package that the binding uses. */
@js.native
@JSImport("cosmo-eval", "Evaluator")
private class Evaluator(@annotation.unused options: Record) extends js.Object:
  def evaluateSync(request: js.Any): Record = js.native
  def providers(): js.Array[Record] = js.native

/** An absent value is `undefined`, which JSON leaves out. */
private def record(fields: (String, js.Any)*): Record =
  js.Dictionary(fields*).asInstanceOf[Record]

private def optional[A](value: Option[A])(encode: A => js.Any): js.Any =
  value.fold[js.Any](js.undefined)(encode)

private def listed[A](values: List[A])(encode: A => js.Any): js.Any =
  js.Array(values.map(encode)*)

private def texts(values: List[String]): js.Any = js.Array(values*)

extension (value: Record)
  private def present: Option[Record] =
    if js.isUndefined(value) || value == null then None else Some(value)

  private def asText: String = value.asInstanceOf[String]

  private def asInt: Int = value.asInstanceOf[Int]

  private def isTrue: Boolean = value.present.exists(_.asInstanceOf[Boolean])

  private def asList: List[Record] =
    value.present.toList.flatMap(_.asInstanceOf[js.Array[Record]].toList)
